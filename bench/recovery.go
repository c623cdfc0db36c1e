package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/platform/loop"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	trickle, killAt = 300, 100
	tricklePause    = 20 * time.Millisecond
	// createTime is long enough that each worker holds several creates at any moment.
	createTime = 300 * time.Millisecond
)

// measureRecovery kills a worker during a slow stream of creates. It measures when the last create from before the
// kill is Ready, and how long the slowest later one takes beyond the provider's own time.
func (r *rig) measureRecovery(ctx context.Context, f *figures) error {
	l := load{namespace: "trickle", more: fmt.Sprintf(`"latency":%q,`, createTime)}
	group, running := errgroup.WithContext(ctx)
	seen, err := watch(running, r.Client, l.selector())
	if err != nil {
		return err
	}
	defer seen.stop()
	group.Go(func() error { return seen.await(trickle) })
	sent := make([]time.Time, trickle)
	var killed time.Time
	group.Go(func() error {
		for i := range sent {
			loop.Sleep(running, tricklePause)
			if i == killAt {
				killed = time.Now()
				r.running[0].Kill()
			}
			sent[i] = time.Now()
			if _, err := r.Client.Apply(running, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{l.widget(i)}}); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	for i := range sent {
		if ready := seen.ready[l.name(i)]; i < killAt {
			f.ResumeSeconds = max(f.ResumeSeconds, ready.Sub(killed).Seconds())
		} else {
			f.othersMs = max(f.othersMs, (ready.Sub(sent[i])-createTime).Seconds()*1000)
		}
	}
	rescued, err := metric(ctx, r.State, "claims_rescued_total")
	if err == nil && rescued == 0 {
		err = errors.New("the worker held no claim when it was killed")
	}
	if err != nil {
		return err
	}
	fmt.Printf("setpoint: the killed worker's %.0f claims were done after %.1f s; the slowest later apply took %.0f ms\n",
		rescued, f.ResumeSeconds, f.othersMs)
	return r.verify(writes{creates: trickle})
}
