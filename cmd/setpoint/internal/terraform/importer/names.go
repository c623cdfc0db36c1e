package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfstate"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// maxNameBytes leaves space for a suffix, and for the names of the resource's Secrets.
const maxNameBytes = 150

// chooseNames names the instances. One that was imported before keeps its resource, even if that has been renamed.
// If a name is taken, it gets a suffix that depends only on the address and the state.
func (im *importer) chooseNames(ctx context.Context) error {
	importable := slices.DeleteFunc(slices.Clone(im.instances), func(in *instance) bool { return !in.canBeImported() })
	for _, ofKind := range takeover.Groups(importable, kindOf) {
		existing, err := im.list(ctx, ofKind[0].kind.fullName())
		if err != nil {
			return err
		}
		taken := map[string]bool{}
		for _, r := range existing {
			taken[r.GetMetadata().GetName()] = true
		}
		im.findEarlier(ofKind, slices.DeleteFunc(existing, func(r *apiv1.Resource) bool { return !im.owns(r) }))
		for _, in := range ofKind {
			in.name = in.existing.GetMetadata().GetName()
			if in.name == "" {
				in.name = nameOf(in.Resource.Path, in.Resource.Name, in.Key)
				if taken[in.name] {
					in.name += "-" + digest(im.lineage+in.Address())
				}
				taken[in.name] = true
			}
		}
	}
	return nil
}

// owns reports whether a resource was imported from this state.
func (im *importer) owns(r *apiv1.Resource) bool {
	return r.GetMetadata().GetLabels()[LineageLabel] == im.lineage
}

func (im *importer) list(ctx context.Context, kind string) ([]*apiv1.Resource, error) {
	return takeover.List(ctx, im.client, kind, im.namespace)
}

// nameOf turns module.app["blue"].aws_subnet.private[0] into app-blue-private-0. The name "this", which modules give
// their main resource, is left out where there is more.
func nameOf(modules tfstate.ModulePath, name string, key any) string {
	if name == "this" && len(modules) > 0 {
		name = ""
	}
	var text string
	for _, step := range append(slices.Clip(modules), tfstate.ModuleStep{Name: name, Key: key}) {
		text += " " + step.Name
		if step.Key != nil {
			text += " " + fmt.Sprint(step.Key)
		}
	}
	words := strings.FieldsFunc(strings.ToLower(text), func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < '0' || c > '9')
	})
	text = strings.Join(words, "-")
	return cmp.Or(strings.TrimSuffix(text[:min(len(text), maxNameBytes)], "-"), "unnamed")
}

// spelling returns the instance's resource as a reference names it.
func (in *instance) spelling() string { return in.kind.spelling + "/" + in.name }

// secretName returns the name of one of the instance's Secrets. It has the type, since names are unique only in a kind.
func (in *instance) secretName(purpose string) string {
	return in.name + "." + nameOf(nil, in.kind.served.GetForeignType(), nil) + "." + purpose
}

// The purposes of an instance's Secrets.
const (
	valuesSecret     = "values"
	connectionSecret = "connection"
	// suppliedSecret is for a person to create, with the values that neither the state nor the configuration has.
	suppliedSecret = "supplied"
)
