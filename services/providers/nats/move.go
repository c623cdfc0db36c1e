package nats

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/libs/provider"
)

const (
	// moveWait is how long an update waits for an earlier move before it reports that as an error.
	moveWait = 10 * time.Second
	movePoll = 250 * time.Millisecond
)

// moveOrScale returns the first of two updates, for a cluster that cannot move and scale a stream at once. The
// stream is moved while it has the smaller number of replicas, which both placements can hold.
func moveOrScale(current, next settings) settings {
	first := maps.Clone(next)
	if valueOf[int](next, "num_replicas") > valueOf[int](current, "num_replicas") {
		first.set("num_replicas", valueOf[int](current, "num_replicas"))
	} else {
		first.set("placement", valueOf[settings](current, "placement"))
	}
	return first
}

// retryDuringMove repeats an update that is refused because the stream's replicas are still being moved or scaled.
// It does not repeat one that writes other fields too, because the check of their losses would be out of date.
func retryDuringMove(ctx context.Context, differences []provider.Difference, update func() error) error {
	writesMore := slices.ContainsFunc(differences, func(d provider.Difference) bool {
		return d.Path != "replicas" && !fieldpath.Within(d.Path, "placement")
	})
	waiting, cancel := context.WithTimeout(ctx, moveWait)
	defer cancel()
	for {
		err := update()
		if !hasCode(err, codeMoving, codeReconfiguring) {
			return err
		}
		if writesMore || !loop.Sleep(waiting, movePoll) {
			return fmt.Errorf(
				"%w; NATS changes replicas and placement one at a time, and this follows when it has finished", err)
		}
	}
}
