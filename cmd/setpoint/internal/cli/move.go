package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type moveCommand struct {
	namespace string
	dryRun    dryRun
}

func newMove() *cobra.Command {
	var m moveCommand
	cmd := withServer(&cobra.Command{
		Use:   "move KIND/NAME NEWNAME [--to-namespace NAMESPACE]",
		Short: "Rename a resource without changing its external resource",
		Example: `  setpoint move role/app shop
  setpoint move role/app app --to-namespace payments`,
		ValidArgsFunction: completeWith(oneResource(anyKind)),
	}, m.run)
	m.dryRun.register(cmd)
	cmd.Flags().StringVar(&m.namespace, "to-namespace", "", "the `NAMESPACE` to move it to; NEWNAME may then be left out")
	return cmd
}

func (m *moveCommand) run(ctx context.Context, in *invocation, args []string) error {
	source, name, err := m.split(in, args)
	if err != nil {
		return err
	}
	ref, err := openOne(in, source)
	if err != nil {
		return err
	}
	response, err := in.client.Move(ctx, &apiv1.MoveRequest{
		Ref: ref, Name: name, Namespace: m.namespace, ValidateOnly: bool(m.dryRun),
	})
	if err != nil {
		return input.Attribute(err, []string{subjectOf(ref)})
	}
	moved := response.GetResource()
	kind, destination, _ := strings.Cut(manifest.FullName(moved), "/")
	if m.namespace != "" {
		destination += " in " + moved.GetMetadata().GetNamespace()
	}
	in.printResult("%s/%s moved to %s%s", kind, ref.GetName(), destination, m.dryRun.suffix())
	for _, user := range response.GetRewritten() {
		in.printResult("%s configured%s", manifest.FullName(user), m.dryRun.suffix())
	}
	if !m.dryRun {
		in.printNote("Make the same change in your manifests before you apply them again.")
	}
	return nil
}

// split separates the arguments that name the resource from its new name.
func (m *moveCommand) split(in *invocation, args []string) (source []string, name string, err error) {
	words := 2
	if len(args) > 0 && strings.Contains(args[0], "/") {
		words = 1
	}
	switch {
	case in.given("to-namespace") && m.namespace == "":
		return nil, "", errors.New("--to-namespace is empty; name a namespace, or leave it out")
	case len(args) == words && m.namespace != "":
		return args, "", nil
	case len(args) != words+1 || args[words] == "":
		return nil, "", errors.New("name a resource and its new name: setpoint move KIND/NAME NEWNAME")
	case strings.Contains(args[words], "/"):
		return nil, "", errors.New("a move keeps the kind, so write the new name alone; --to-namespace changes the namespace")
	default:
		return args[:words], args[words], nil
	}
}
