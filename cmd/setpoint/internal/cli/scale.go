package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type scaleCommand struct {
	selection  selection
	dryRun     dryRun
	replicas   int
	deleteData bool
}

func newScale() *cobra.Command {
	var s scaleCommand
	cmd := withServer(&cobra.Command{
		Use:     "scale (KIND/NAME... | KIND --all | KIND -l SELECTOR | -f FILE) --replicas N",
		Short:   "Set spec.replicas of a Deployment, or of any kind that has that field",
		Example: "  setpoint scale deployment/web --replicas 5",
	}, s.run)
	s.selection.register(cmd)
	s.dryRun.register(cmd)
	registerDeleteData(cmd, &s.deleteData)
	cmd.Flags().IntVar(&s.replicas, "replicas", 0, "how many there should be")
	return cmd
}

func (s *scaleCommand) run(ctx context.Context, in *invocation, args []string) error {
	if !in.given("replicas") || s.replicas < 0 {
		return errors.New("say how many there should be, with --replicas and a number from 0")
	}
	q, err := s.selection.open(in, args)
	if err != nil {
		return err
	}
	resources, err := q.fetchAll(ctx, in.client)
	if err != nil {
		return err
	}
	if len(resources) == 0 {
		in.note("%s", q.nothing())
	}
	// All are tried first, so that one without the field leaves the others alone.
	for _, rehearsal := range []bool{true, false} {
		for _, r := range resources {
			response, err := in.client.Patch(ctx, &apiv1.PatchRequest{
				Ref: pinned(r), Patch: fmt.Sprintf(`{"spec":{"replicas":%d}}`, s.replicas),
				DeleteData: s.deleteData, ValidateOnly: rehearsal || bool(s.dryRun),
			})
			if err != nil {
				return input.Attribute(err, []string{manifest.ShortName(r)})
			}
			if !rehearsal {
				in.report(response.GetResult(), "scaled"+s.dryRun.suffix())
			}
		}
	}
	return nil
}
