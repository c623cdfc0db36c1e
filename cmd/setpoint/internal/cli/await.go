package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// goal is what a command waits for.
type goal struct {
	// verb is the word in a progress line, such as "ready" in "2 of 5 ready".
	verb  string
	check client.Check
	// announce returns the result line of a resource that is done. It may be nil.
	announce func(*apiv1.Resource) string
}

// await waits for a goal and prints progress. After a timeout, its error says why each resource is not done.
func await(ctx context.Context, in *invocation, resources []*apiv1.Resource, g goal, timeout time.Duration) error {
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel()
	progress := output.StartProgress(in.stderr, g.verb, displayNames(resources))
	stopWarning := in.warnOfProblems(ctx, progress.Note)
	err := in.client.Wait(ctx, resources, g.tracked(in, resources, progress))
	stopWarning()
	return waitError(err, timeout, g.verb, len(resources), progress.Stop())
}

// tracked returns g's check, wrapped so that it updates progress.
func (g goal) tracked(in *invocation, resources []*apiv1.Resource, progress *output.Progress) client.Check {
	index := make(map[*apiv1.Resource]int, len(resources))
	for i, r := range resources {
		index[r] = i
	}
	return func(given, now *apiv1.Resource) (bool, error) {
		done, err := g.check(given, now)
		switch {
		case err != nil:
		case !done:
			progress.Waiting(index[given], output.Explain(now))
		case g.announce != nil:
			progress.Done(index[given], in.stdout, g.announce(given))
		default:
			progress.Done(index[given], in.stdout, "")
		}
		return done, err
	}
}

// awaitApplied waits until the pruned resources are gone, the others are Ready, and so is every resource that
// their changes affect. It returns the latest state of the resources that were not pruned. It fails at once if a
// resource needs a person to act.
func awaitApplied(
	ctx context.Context, in *invocation, results []*apiv1.Result, timeout time.Duration,
) ([]*apiv1.Resource, error) {
	ctx, cancel := withTimeout(ctx, timeout) // All the waits share it.
	defer cancel()
	// A definition does not say which instance it is waiting for, so wait for the instances first.
	ready, err := awaitResults(ctx, in, results, timeout, updatesInstances)
	if err != nil {
		return nil, err
	}
	waited, err := awaitDependants(ctx, in, ready, timeout)
	if err != nil {
		return nil, err
	}
	if waited || slices.ContainsFunc(ready, updatesInstances) {
		return awaitResults(ctx, in, results, timeout, func(*apiv1.Resource) bool { return false })
	}
	return ready, nil
}

// updatesInstances reports whether r is a KindDefinition that only waits for its instances.
func updatesInstances(r *apiv1.Resource) bool {
	checked := client.ConditionOf(r, status.Synced).ObservedGeneration >= r.GetMetadata().GetGeneration()
	return checked && client.ConditionOf(r, status.Ready).Reason == status.UpdatingInstances
}

// awaitResults waits until the pruned resources are gone and the others are Ready or excused, and returns the others.
func awaitResults(
	ctx context.Context, in *invocation, results []*apiv1.Result, timeout time.Duration,
	excused func(*apiv1.Resource) bool,
) ([]*apiv1.Resource, error) {
	verb := "ready"
	untilReady := client.UntilCondition(status.Ready, status.True)
	applied := make([]*apiv1.Resource, len(results))
	pruned := map[*apiv1.Resource]bool{}
	for i, result := range results {
		applied[i] = result.GetResource()
		if result.GetOutcome() == apiv1.Outcome_OUTCOME_PRUNED {
			verb = "ready or pruned"
			pruned[applied[i]] = true
		}
	}
	latest := map[*apiv1.Resource]*apiv1.Resource{}
	err := await(ctx, in, applied, goal{verb: verb, check: func(given, now *apiv1.Resource) (bool, error) {
		latest[given] = now
		generation := given.GetMetadata().GetGeneration()
		if err := checkBlocked(ctx, in.client, now, generation); err != nil {
			return false, err
		}
		if pruned[given] {
			return now == nil, nil
		}
		if now.GetMetadata().GetGeneration() >= generation && excused(now) {
			return true, nil
		}
		return untilReady(given, now)
	}}, timeout)
	if err != nil {
		return nil, err
	}
	var ready []*apiv1.Resource
	for _, r := range applied {
		if !pruned[r] {
			ready = append(ready, latest[r])
		}
	}
	return ready, nil
}

func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}

// waitError converts the error of a wait to the command's error. left has a line for each resource that is not done.
func waitError(err error, timeout time.Duration, verb string, total int, left []string) error {
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	const shown = 50
	heading := fmt.Sprintf("after %s with %d of %d %s", timeout, total-len(left), total, verb)
	lines := append([]string{heading}, left[:min(len(left), shown)]...)
	if len(left) > shown {
		lines = append(lines, fmt.Sprintf(`and %d more; "setpoint get managed -o wide" shows each`, len(left)-shown))
	}
	if outage, ok := errors.AsType[*client.Error](err); ok {
		lines = append(lines, "this may be out of date: "+outage.Message)
	}
	return fmt.Errorf("%w %s", errTimedOut, strings.Join(lines, "\n  "))
}
