package upgrade

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// mapping gives one of the plugin's types a name, and leaves the other as its schema has it.
const mapping = `plugin: yard
grace: 0s
types:
  yard_tool_shed: {name: name}
`

// Installation is Setpoint with the providers that a fixture uses.
type Installation struct {
	*stack.Stack
	bin string
}

// Start starts the state service alone. bin is a folder with the programs setpoint and testplugin.
//
// The working directory becomes the installation's. The yard's ProviderConfig names its folder relative to that,
// so that a fixture holds no path of the machine that recorded it.
func Start(ctx context.Context, bin, databaseURL string) (*Installation, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	const century = "876000h" // A fixture ages, and its events and audit entries must not expire.
	s, err := stack.Start(ctx, stack.Options{
		Binary: filepath.Join(bin, "setpoint"), Dir: dir, DatabaseURL: databaseURL,
		Env: []string{
			"SETPOINT_SEAL_KEY=the-seal-key-of-the-upgrade-fixtures-and-of-nothing-else", "SETPOINT_POLL=1s",
			"SETPOINT_EVENT_RETENTION=" + century, "SETPOINT_AUDIT_RETENTION=" + century,
		},
	})
	if err != nil {
		return nil, err
	}
	return &Installation{Stack: s, bin: bin}, nil
}

// StartLoop starts the providers and then a worker. The Providers get their new addresses in between,
// so that no worker calls an address that a fixture has stored.
func (i *Installation) StartLoop(ctx context.Context) error {
	const plugin, mappingFile = "terraform-provider-yard_v1.2.3", "mapping.yaml"
	err := errors.Join(os.Symlink(filepath.Join(i.bin, "testplugin"), plugin),
		os.WriteFile(mappingFile, []byte(mapping), 0o600))
	if err != nil {
		return err
	}
	var providers []*apiv1.Resource
	for _, args := range [][]string{
		{"sim", "--journal", i.Journal(), "--grace", "1ms"},
		{"compose"},
		{"terraform", "--plugin", filepath.Join(i.Dir, plugin), "--mapping", mappingFile},
	} {
		p, err := i.Serve(ctx, append([]string{"provider"}, args...))
		if err != nil {
			return err
		}
		providers = append(providers, &apiv1.Resource{
			ApiVersion: "setpoint.dev/v1", Kind: "Provider", Metadata: &apiv1.Metadata{Name: args[0]},
			Spec: fmt.Sprintf(`{"address":%q}`, p.Address),
		})
	}
	if _, err := i.Client.Apply(ctx, &apiv1.ApplyRequest{Resources: providers}); err != nil {
		return err
	}
	if _, err := i.StartWorker(ctx); err != nil {
		return err
	}
	return i.Client.Wait(ctx, providers, client.UntilCondition("Ready", "True"))
}
