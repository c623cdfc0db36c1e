package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const scopeUsage = "PROVIDERCONFIG/NAME | -n NAMESPACE | --all"

// freezeCommand implements freeze and unfreeze.
type freezeCommand struct {
	reason    string
	format    dataFormat
	all, list bool
}

func newFreeze() *cobra.Command {
	var f freezeCommand
	cmd := withServer(&cobra.Command{
		Use:   "freeze (" + scopeUsage + " | --list)",
		Short: "Stop external writes for a ProviderConfig, a namespace or everything",
		Long: `Stop external writes for a ProviderConfig, a namespace or everything. Once the command returns,
no write starts. Setpoint keeps observing, and still stores what you apply.`,
		Example: `  setpoint freeze providerconfig.postgres/default --reason "failover"
  setpoint freeze -n payments
  setpoint freeze --list`,
		ValidArgsFunction: completeWith(oneResource(isConfig)),
	}, f.freeze)
	cmd.Flags().BoolVar(&f.all, "all", false, "freeze everything, in every namespace")
	cmd.Flags().StringVar(&f.reason, "reason", "", "a `TEXT` that explains the freeze to others")
	cmd.Flags().BoolVar(&f.list, "list", false, "list the active freezes")
	f.format.register(cmd)
	return cmd
}

func newUnfreeze() *cobra.Command {
	var f freezeCommand
	cmd := withServer(&cobra.Command{
		Use:               "unfreeze (" + scopeUsage + ")",
		Short:             "Remove the freeze of a ProviderConfig, a namespace or everything",
		Example:           "  setpoint unfreeze -n payments",
		ValidArgsFunction: completeWith(oneResource(isConfig)),
	}, f.unfreeze)
	cmd.Flags().BoolVar(&f.all, "all", false, "remove the freeze of everything; narrower freezes remain")
	cmd.Flags().StringVar(&f.reason, "reason", "", "a `TEXT` that is accepted for symmetry with freeze, and not stored")
	return cmd
}

// open parses the scope and then connects. There is no default scope, so that an unset shell variable cannot
// freeze or unfreeze anything.
func (f *freezeCommand) open(in *invocation, args []string) (*apiv1.FreezeScope, error) {
	scope := &apiv1.FreezeScope{}
	switch {
	case f.all && (len(args) > 0 || in.given("namespace")):
		return nil, errors.New("--all covers every namespace; leave out the name and -n, or else --all")
	case f.all:
		scope.Scope = &apiv1.FreezeScope_All{All: true}
	case len(args) > 0:
		ref, err := parseRef(args, in.namespaceOrDefault())
		if err != nil {
			return nil, err
		}
		scope.Scope = &apiv1.FreezeScope_ProviderConfig{ProviderConfig: ref}
	case in.namespace != "":
		scope.Scope = &apiv1.FreezeScope_Namespace{Namespace: in.namespace}
	default:
		return nil, fmt.Errorf("say what to %s: a ProviderConfig as KIND/NAME, -n NAMESPACE, or --all", in.command.Name())
	}
	return scope, in.connect()
}

func (f *freezeCommand) freeze(ctx context.Context, in *invocation, args []string) error {
	switch {
	case f.list && (len(args) > 0 || in.firstGiven("all", "namespace", "reason") != ""):
		return errors.New("--list shows every freeze and makes none; leave out the scope and --reason, or else --list")
	case f.list:
		return f.show(ctx, in)
	case f.format != "":
		return errors.New("-o works only with --list")
	}
	scope, err := f.open(in, args)
	if err != nil {
		return err
	}
	response, err := in.client.Freeze(ctx, &apiv1.FreezeRequest{Scope: scope, Reason: f.reason})
	if err != nil {
		return err
	}
	in.printResult("%s frozen", output.Scope(response.GetFreeze().GetScope()))
	for _, write := range response.GetRunning() {
		in.printNote("warning: a write that began earlier is still running: %s", output.Clean(write))
	}
	return nil
}

func (f *freezeCommand) show(ctx context.Context, in *invocation) error {
	encode, err := f.format.encoder()
	if err != nil {
		return err
	}
	if err := in.connect(); err != nil {
		return err
	}
	switch response, err := in.client.ListFreezes(ctx, &apiv1.ListFreezesRequest{}); {
	case err != nil:
		return err
	case encode != nil:
		return encode.Typed(in.stdout, output.List(output.FreezesOf(response.GetFreezes())))
	case len(response.GetFreezes()) == 0:
		in.printNote("Nothing is frozen.")
		return nil
	default:
		return output.FreezeTable(in.stdout, response.GetFreezes())
	}
}

func (f *freezeCommand) unfreeze(ctx context.Context, in *invocation, args []string) error {
	scope, err := f.open(in, args)
	if err != nil {
		return err
	}
	response, err := in.client.Unfreeze(ctx, &apiv1.UnfreezeRequest{Scope: scope})
	if err != nil {
		return err
	}
	if lifted := response.GetLifted(); lifted != nil {
		in.printResult("%s unfrozen", output.Scope(lifted.GetScope()))
	} else {
		in.printResult("%s had no freeze of its own", output.Scope(scope))
	}
	for _, other := range response.GetRemaining() {
		in.printNote("still frozen: %s", output.FreezeLine(other))
	}
	return nil
}
