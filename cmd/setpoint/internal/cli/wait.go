package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/internal/resource/suggest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type waitCommand struct {
	selection selection
	until     string
	timeout   time.Duration
}

func newWait() *cobra.Command {
	var w waitCommand
	cmd := withServer(&cobra.Command{
		Use:   "wait --for=condition=TYPE[=False]|--for=delete (KIND/NAME... | KIND --all | -f FILE)",
		Short: "Wait until resources have a condition or are deleted",
		Example: `  setpoint wait --for=condition=Ready database/orders
  setpoint wait --for=delete -f app.yaml --timeout 2m`,
	}, w.run)
	w.selection.register(cmd)
	cmd.Flags().StringVar(&w.until, "for", "",
		"`WHAT` to wait for: condition=Ready, condition=Synced=False and the like, or delete")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 30*time.Second,
		"how long to wait; 0 checks once, and a negative value means no limit")
	return cmd
}

func (w *waitCommand) run(ctx context.Context, in *invocation, args []string) error {
	g, err := parseGoal(w.until)
	if err != nil {
		return err
	}
	g.check = unlessHeld(g.check)
	g.announce = func(r *apiv1.Resource) string { return manifest.FullName(r) + " condition met" }
	q, err := w.selection.open(in, args)
	if err != nil {
		return err
	}
	resources, err := w.awaited(ctx, in, q)
	if err == nil {
		err = w.checkType(ctx, in, resources)
	}
	switch {
	case err != nil:
		return err
	case w.timeout == 0:
		return checkOnce(ctx, in, resources, g)
	default:
		return await(ctx, in, resources, g, w.timeout)
	}
}

func (w *waitCommand) awaited(ctx context.Context, in *invocation, q query) ([]*apiv1.Resource, error) {
	if q.documents != nil {
		// Wait looks the resources up by name. A UID in an exported manifest may come from another store.
		resources := input.Resources(q.documents)
		for _, r := range resources {
			r.Metadata.Uid = ""
		}
		return resources, nil
	}
	f, err := q.fetch(ctx, in.client, false)
	switch {
	case err != nil, strings.EqualFold(w.until, "delete"):
		return f.resources, err
	case f.missing == nil && len(f.resources) == 0:
		return nil, errors.New("no matching resources found, so there is nothing to wait for")
	default:
		return f.resources, f.missing
	}
}

// checkType refuses a condition type that a resource cannot have, because such a typo would make the command wait
// for the whole timeout. Kinds with a controller can have any type.
func (w *waitCommand) checkType(ctx context.Context, in *invocation, resources []*apiv1.Resource) error {
	condition, isCondition := strings.CutPrefix(w.until, "condition=")
	conditionType, _, _ := strings.Cut(condition, "=")
	types := []string{status.Ready, status.Synced, status.UpToDate}
	if !isCondition || slices.ContainsFunc(types, func(t string) bool { return strings.EqualFold(t, conditionType) }) {
		return nil
	}
	response, err := in.client.ListKinds(ctx, &apiv1.ListKindsRequest{})
	kinds := manifest.IndexKinds(response.GetKinds())
	for _, r := range resources {
		if k := kinds.Of(r); k != nil && !hasController(k) {
			return fmt.Errorf("there is no condition %q, only %s%s", conditionType,
				strings.Join(types, ", "), suggest.DidYouMean(conditionType, types))
		}
	}
	return err
}

func checkOnce(ctx context.Context, in *invocation, resources []*apiv1.Resource, g goal) error {
	progress := output.StartProgress(in.stderr, g.verb, displayNames(resources))
	check := g.tracked(in, resources, progress)
	err := in.client.Wait(ctx, resources, func(given, now *apiv1.Resource) (bool, error) {
		_, err := check(given, now)
		return true, err
	})
	left := progress.Stop()
	if err == nil && len(left) > 0 {
		err = context.DeadlineExceeded
	}
	return waitError(err, 0, g.verb, len(resources), left)
}

func parseGoal(text string) (goal, error) {
	if strings.EqualFold(text, "delete") {
		return goal{verb: "deleted", check: client.UntilDeleted()}, nil
	}
	condition, ok := strings.CutPrefix(text, "condition=")
	if !ok {
		return goal{}, errors.New("say what to wait for: --for=condition=Ready, --for=condition=TYPE=False or --for=delete")
	}
	conditionType, value, hasValue := strings.Cut(condition, "=")
	if !hasValue {
		value = status.True
	}
	if !strings.EqualFold(value, status.True) && !strings.EqualFold(value, status.False) {
		return goal{}, fmt.Errorf("a condition is True or False, not %q", value)
	}
	return goal{verb: "at " + conditionType + "=" + value, check: client.UntilCondition(conditionType, value)}, nil
}
