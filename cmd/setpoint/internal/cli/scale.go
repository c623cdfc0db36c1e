package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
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
		Short:   "Set the number of replicas of a Deployment, or of any kind with spec.replicas",
		Example: "  setpoint scale deployment/web --replicas 5",
	}, s.run)
	s.selection.register(cmd)
	s.dryRun.register(cmd)
	registerDeleteData(cmd, &s.deleteData)
	cmd.Flags().IntVar(&s.replicas, "replicas", 0, "the number of replicas")
	return cmd
}

func (s *scaleCommand) run(ctx context.Context, in *invocation, args []string) error {
	if !in.given("replicas") || s.replicas < 0 {
		return errors.New("pass --replicas with a number that is 0 or more")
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
		in.printNote("%s", q.emptyMessage())
	}
	patch := func(dryRun bool) func(context.Context, *apiv1.Resource) (*apiv1.Result, error) {
		return func(ctx context.Context, r *apiv1.Resource) (*apiv1.Result, error) {
			response, err := in.client.Patch(ctx, &apiv1.PatchRequest{
				Ref: client.RefOf(r), Patch: fmt.Sprintf(`{"spec":{"replicas":%d}}`, s.replicas),
				DeleteData: s.deleteData, ValidateOnly: dryRun,
			})
			return response.GetResult(), input.Attribute(err, []string{manifest.ShortName(r)})
		}
	}
	// Do a dry run on all of them first, so that nothing changes if one lacks the field.
	if _, failures := callEach(ctx, resources, patch(true)); cmp.Or(failures...) != nil {
		return cmp.Or(failures...)
	}
	return patchEach(ctx, in, resources, patch(bool(s.dryRun)),
		func(*apiv1.Result) string { return "scaled" + s.dryRun.suffix() })
}
