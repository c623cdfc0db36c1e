package main

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// bulkClients is enough to have one large apply waiting while another is stored.
const bulkClients = 2

// load is a set of Widgets in their own namespace.
type load struct {
	namespace                  string
	widgets, perApply, clients int
	// version is increased to change the spec. more has further fields of forProvider, each followed by a comma.
	version int
	more    string
	labels  func(i int) map[string]string
}

func (s settings) singly(namespace string, widgets int) load {
	return load{namespace: namespace, widgets: widgets, perApply: 1, clients: s.clients}
}

func (s settings) inBulk(namespace string, widgets int) load {
	return load{namespace: namespace, widgets: widgets, perApply: s.bulk, clients: bulkClients}
}

func (l load) name(i int) string { return fmt.Sprintf("%s-%d", l.namespace, i) }

// widget has a spec of about 300 bytes.
func (l load) widget(i int) *apiv1.Resource {
	w := &apiv1.Resource{
		ApiVersion: "sim.setpoint.dev/v1", Kind: "Widget", Metadata: &apiv1.Metadata{Namespace: l.namespace, Name: l.name(i)},
		Spec: fmt.Sprintf(`{"forProvider":{%s"data":{"serial":%d,"colour":"blue","replicas":%d,`+
			`"tags":{"env":"prod","team":"platform"},"notes":%q}}}`,
			l.more, i, 3+l.version, notes(i)),
	}
	if l.labels != nil {
		w.Metadata.Labels = l.labels(i)
	}
	return w
}

// notes fills a spec with letters that do not compress.
func notes(serial int) string {
	random := rand.NewPCG(uint64(serial), 0)
	letters := make([]byte, 180)
	for i := range letters {
		letters[i] = 'a' + byte(random.Uint64()%26)
	}
	return string(letters)
}

// readiness follows resources through a watch.
type readiness struct {
	next  func() (*apiv1.WatchResponse, error, bool)
	stop  func()
	ready map[string]time.Time
}

// watch returns once the watch has started.
func watch(ctx context.Context, c *client.Client, selector *apiv1.Selector) (*readiness, error) {
	r := &readiness{ready: map[string]time.Time{}}
	r.next, r.stop = iter.Pull2(c.Watch(ctx, &apiv1.WatchRequest{Selector: selector}))
	if _, err, _ := r.next(); err != nil {
		r.stop()
		return nil, err
	}
	return r, nil
}

func (l load) selector() *apiv1.Selector {
	return &apiv1.Selector{Kind: "widget", Namespace: l.namespace}
}

// await returns when that many have been seen Ready with their latest edit.
func (r *readiness) await(count int) error {
	for len(r.ready) < count {
		response, err, _ := r.next()
		if err != nil {
			return fmt.Errorf("%d of %d are Ready: %w", len(r.ready), count, err)
		}
		now := time.Now()
		for _, change := range response.GetChanges() {
			// The clients share the cores, so they parse only what could be Ready.
			if w := change.GetResource(); strings.Contains(w.GetStatus(), `"Available"`) &&
				client.IsReady(w) && r.ready[w.GetMetadata().GetName()].IsZero() {
				r.ready[w.GetMetadata().GetName()] = now
			}
		}
	}
	return nil
}

// throughput returns Widgets a second, from the first Apply until a watch has seen them all Ready.
func (r *rig) throughput(ctx context.Context, l load) (float64, error) {
	group, ctx := errgroup.WithContext(ctx)
	seen, err := watch(ctx, r.Client, l.selector())
	if err != nil {
		return 0, err
	}
	defer seen.stop()
	clients, closeAll, err := r.connect(l.clients)
	if err != nil {
		return 0, err
	}
	defer closeAll()

	var taken atomic.Int64
	began := time.Now()
	for _, c := range clients {
		group.Go(func() error {
			for {
				end := int(taken.Add(int64(l.perApply)))
				request := &apiv1.ApplyRequest{}
				for i := end - l.perApply; i < min(end, l.widgets); i++ {
					request.Resources = append(request.Resources, l.widget(i))
				}
				if len(request.GetResources()) == 0 {
					return nil
				}
				if _, err := c.Apply(ctx, request); err != nil {
					return err
				}
			}
		})
	}
	group.Go(func() error { return seen.await(l.widgets) })
	err = group.Wait()
	return float64(l.widgets) / time.Since(began).Seconds(), err
}

// latencies applies one Widget at a time, with a pause before each, until next returns nil.
// It returns how long each took from Apply to Ready.
func (r *rig) latencies(
	ctx context.Context, l load, pause time.Duration, next func(i int) *apiv1.Resource,
) ([]time.Duration, error) {
	clients, closeAll, err := r.connect(1)
	if err != nil {
		return nil, err
	}
	defer closeAll()
	seen, err := watch(ctx, clients[0], l.selector())
	if err != nil {
		return nil, err
	}
	defer seen.stop()
	var all []time.Duration
	for w := next(0); w != nil; w = next(len(all)) {
		loop.Sleep(ctx, pause)
		clear(seen.ready)
		began := time.Now()
		if _, err := clients[0].Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{w}}); err != nil {
			return nil, err
		}
		if err := seen.await(1); err != nil {
			return nil, err
		}
		all = append(all, time.Since(began))
	}
	return all, nil
}
