package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// dependantNoteInterval is how often a wait says what it is still waiting for, if that has changed.
const dependantNoteInterval = 2 * time.Second

// awaitDependants waits until every resource that is affected by changes to the given resources is Ready again. It
// reports whether it had to wait for any.
func awaitDependants(
	ctx context.Context, in *invocation, resources []*apiv1.Resource, timeout time.Duration,
) (waited bool, err error) {
	var left *apiv1.ListDependantsResponse
	noted := ""
	notedAt := time.Now()
	err = in.client.WaitForDependants(ctx, resources, func(now *apiv1.ListDependantsResponse) error {
		left = now
		for _, r := range now.GetResources() {
			if err := checkBlocked(ctx, in.client, r, r.GetMetadata().GetGeneration()); err != nil {
				return inNamespace(r, err)
			}
		}
		if now.GetStuck() {
			return fmt.Errorf("the change has failed, with %s", describeDependants(now, len(now.GetResources())))
		}
		const few = 3
		if text := describeDependants(now, few); text != noted && time.Since(notedAt) > dependantNoteInterval {
			noted = text
			notedAt = time.Now()
			for line := range strings.Lines("waiting: " + text) {
				in.printNote("%s", strings.TrimSuffix(line, "\n"))
			}
		}
		return nil
	})
	switch {
	case !errors.Is(err, context.DeadlineExceeded):
		return left != nil, err
	case left == nil:
		return false, fmt.Errorf("%w after %s while checking what depends on the change", errTimedOut, timeout)
	default:
		return true, fmt.Errorf("%w after %s with %s", errTimedOut, timeout,
			describeDependants(left, len(left.GetResources())))
	}
}

// describeDependants returns the number of remaining dependants, and a line for each of the first most.
func describeDependants(left *apiv1.ListDependantsResponse, most int) string {
	lines := []string{fmt.Sprintf("%d of its dependants not ready", left.GetUnfinished())}
	shown := left.GetResources()[:min(most, len(left.GetResources()))]
	for i, name := range displayNames(shown) {
		lines = append(lines, name+": "+output.Explain(shown[i]))
	}
	if len(left.GetResources()) == 0 {
		lines = append(lines, "they have had no pass yet, or this token cannot see them")
	}
	return strings.Join(lines, "\n  ")
}

// inNamespace adds r's namespace to an error about r, because it may differ from the command's namespace.
func inNamespace(r *apiv1.Resource, err error) error {
	if namespace := r.GetMetadata().GetNamespace(); namespace != manifest.DefaultNamespace {
		return fmt.Errorf("in the namespace %s, %w", namespace, err)
	}
	return err
}
