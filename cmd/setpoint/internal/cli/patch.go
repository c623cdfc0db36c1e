package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type patchCommand struct {
	text, file, format string
	dryRun             dryRun
	deleteData         bool
}

func newPatch() *cobra.Command {
	var p patchCommand
	cmd := withServer(&cobra.Command{
		Use:   "patch KIND/NAME (-p PATCH | --patch-file FILE)",
		Short: "Change some fields of a resource",
		Example: `  setpoint patch role/app -p '{"spec":{"forProvider":{"connectionLimit":5}}}'
  setpoint patch role/app --type json -p '[{"op":"remove","path":"/spec/forProvider/connectionLimit"}]'`,
	}, p.run)
	cmd.Flags().StringVarP(&p.text, "patch", "p", "", "the `PATCH`, in JSON or YAML")
	cmd.Flags().StringVar(&p.file, "patch-file", "", "a `FILE` that holds the patch, or - for standard input")
	cmd.Flags().StringVar(&p.format, "type", "merge", "the `TYPE` of patch: merge (RFC 7386) or json (RFC 6902)")
	p.dryRun.register(cmd)
	registerDeleteData(cmd, &p.deleteData)
	return cmd
}

func (p *patchCommand) run(ctx context.Context, in *invocation, args []string) error {
	ref, err := parseRef(args, in.namespaceOrDefault())
	if err != nil {
		return err
	}
	request := &apiv1.PatchRequest{Ref: ref, ValidateOnly: bool(p.dryRun), DeleteData: p.deleteData}
	if request.Patch, err = p.read(in); err != nil {
		return err
	}
	switch isList := strings.HasPrefix(request.GetPatch(), "["); {
	case p.format == "json" && isList:
		request.Type = apiv1.PatchType_PATCH_TYPE_JSON
	case p.format == "merge" && strings.HasPrefix(request.GetPatch(), "{"):
		request.Type = apiv1.PatchType_PATCH_TYPE_MERGE
	case p.format == "json", p.format == "merge":
		return errors.New("a merge patch is an object, and a --type json patch is a list of operations; " +
			"this one does not fit its type")
	default:
		return fmt.Errorf("--type %s is not a type of patch; use merge or json", p.format)
	}
	if err := in.connect(); err != nil {
		return err
	}
	response, err := in.client.Patch(ctx, request)
	if err != nil {
		return input.Attribute(err, []string{subjectOf(ref)})
	}
	outcome := "patched"
	if response.GetResult().GetOutcome() == apiv1.Outcome_OUTCOME_UNCHANGED {
		outcome = "patched (no change)"
	}
	in.report(response.GetResult(), outcome+p.dryRun.suffix())
	return nil
}

func (p *patchCommand) read(in *invocation) (string, error) {
	switch {
	case (p.text == "") == (p.file == ""):
		return "", errors.New("give the patch with either -p or --patch-file")
	case p.file != "":
		return input.ReadValueFile(p.file, in.stdin)
	default:
		return input.ReadValue("--patch", []byte(p.text))
	}
}
