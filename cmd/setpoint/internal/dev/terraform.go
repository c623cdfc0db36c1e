package dev

import (
	"context"
	"fmt"

	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/terraform"
)

// openPlugins reads the schemas of the Terraform plugins, if there are any.
func (d *instance) openPlugins(ctx context.Context) (err error) {
	if len(d.terraform.Plugins) == 0 {
		return nil
	}
	d.terraform.Log = d.log.of("provider-terraform")
	if d.bridge, err = terraform.Open(ctx, d.terraform); err != nil {
		return fmt.Errorf("--terraform-plugin: %w", err)
	}
	return nil
}

// bridged returns a separate Provider for each plugin, so that starting without one plugin does not block the others.
func (d *instance) bridged() (all []builtIn) {
	if d.bridge == nil {
		return nil
	}
	if d.ports.Terraform == nil {
		d.ports.Terraform = map[string]*int{}
	}
	for _, name := range d.bridge.Names() {
		if d.ports.Terraform[name] == nil {
			d.ports.Terraform[name] = new(int)
		}
		build := func() (*provider.Provider, error) { return d.bridge.Provider(name) }
		all = append(all, builtIn{"terraform-" + name, d.ports.Terraform[name], d.bridgeTier, build})
	}
	return all
}
