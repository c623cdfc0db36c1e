package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/testbin"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/test/e2e"
)

// panel is a fake external system whose dials all exist already, and whose calls a test can block.
type panel struct {
	mu       sync.Mutex
	settings map[string]int
	// polled has the quiet dials that have been observed since it was last cleared.
	polled map[string]bool
	// Until these are closed, observations of quiet dials and updates wait.
	polls, updates chan struct{}
	heldPolls      int
	heldUpdates    int
}

type dial struct {
	Setting int  `json:"setting"`
	Quiet   bool `json:"quiet" setpoint:"nodiff"`
}

func (p *panel) with(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// count returns a function that reads a number under the lock, for use with Eventually.
func (p *panel) count(read func() int) func() string {
	return func() (text string) {
		p.with(func() { text = strconv.Itoa(read()) })
		return text
	}
}

func (p *panel) pass(ctx context.Context, barrier *chan struct{}, held *int) error {
	var open chan struct{}
	p.with(func() { open = *barrier })
	if open == nil {
		return nil
	}
	p.with(func() { *held++ })
	defer p.with(func() { *held-- })
	select {
	case <-open:
		return nil
	case <-ctx.Done():
		return provider.Retry(ctx.Err())
	}
}

func (p *panel) kind() provider.AnyKind[e2e.Region] {
	unexpected := provider.Terminal(errors.New("dials are neither made nor removed"))
	return provider.Kind[e2e.Region, dial, dial]{
		APIVersion: "panel.example.com/v1", Name: "Dial", Traits: provider.Traits{FoundBy: provider.FoundByName},
		Observe: func(ctx context.Context, _ e2e.Region, r *provider.Resource[dial]) (provider.Observation[dial], error) {
			if r.Spec.Quiet {
				if err := p.pass(ctx, &p.polls, &p.heldPolls); err != nil {
					return provider.Observation[dial]{}, err
				}
				p.with(func() { p.polled[r.Name] = true })
			}
			seen := provider.Observation[dial]{Exists: true, Stamp: r.UID}
			p.with(func() { seen.AtProvider.Setting = p.settings[r.Name] })
			return seen, nil
		},
		Update: func(ctx context.Context, _ e2e.Region, m *provider.Mutation[dial]) (provider.Done, error) {
			err := p.pass(ctx, &p.updates, &p.heldUpdates)
			if err == nil {
				p.with(func() { p.settings[m.Name] = m.Spec.Setting })
			}
			return provider.Done{}, err
		},
		Create: func(context.Context, e2e.Region, *provider.Mutation[dial]) (provider.Done, error) {
			return provider.Done{}, unexpected
		},
		Delete: func(context.Context, e2e.Region, *provider.Mutation[dial]) error { return unexpected },
	}
}

func applyDials(sp *e2e.Setpoint, prefix string, from, count int, forProvider string) {
	sp.T.Helper()
	request := &apiv1.ApplyRequest{}
	for i := from; i < from+count; i++ {
		request.Resources = append(request.Resources, &apiv1.Resource{
			ApiVersion: "panel.example.com/v1", Kind: "Dial", Metadata: &apiv1.Metadata{Name: fmt.Sprint(prefix, i)},
			Spec: `{"forProvider":` + forProvider + `}`,
		})
	}
	_, err := sp.Client.Apply(sp.T.Context(), request)
	sp.Must(err)
}

func TestEditsAndPollsDoNotStarveEachOther(t *testing.T) {
	t.Parallel()
	const quiet, slots, edits = 10_000, 128, 4 * 128
	// Polls come due only when the test says so.
	s, err := stack.Start(t.Context(), stack.Options{
		Binary: testbin.Setpoint(t), Dir: t.TempDir(), DatabaseURL: pgtest.Database(t), Env: []string{"SETPOINT_POLL=8000h"},
	})
	if err != nil {
		t.Fatal(err)
	}
	sp := &e2e.Setpoint{Stack: s, T: t}
	p := &panel{settings: map[string]int{}, polled: map[string]bool{}}
	t.Cleanup(sp.StopAndCheckLogs)
	// With no limit for each target, this one target can use every slot of a lane.
	sp.AddWorker(fmt.Sprint("SETPOINT_SLOTS=", slots), fmt.Sprint("SETPOINT_TARGET_SLOTS=", slots), "SETPOINT_LEASE=1m")
	served, err := provider.New(provider.Definition[e2e.CloudSettings, e2e.Region]{
		ConfigOptional: true, Kinds: []provider.AnyKind[e2e.Region]{p.kind()},
		Connect: func(context.Context, e2e.CloudSettings) (e2e.Region, error) { return "panel", nil },
	})
	sp.Must(err)
	sp.ServeProvider("panel", served)
	busy := func(which string) func() string {
		return func() string {
			return e2e.Query(t, sp.DatabaseURL, "SELECT count(*) FROM work WHERE due <= now() AND id "+which+" 'sweep/%'")
		}
	}
	sweeps, passes, polled := busy("LIKE"), busy("NOT LIKE"), p.count(func() int { return len(p.polled) })
	pollAll := func() {
		sp.Eventually("the number of sweeps under way", "0", sweeps)
		p.with(func() { clear(p.polled) })
		e2e.Query(t, sp.DatabaseURL, "UPDATE work SET due = now() WHERE id LIKE 'sweep/%'")
	}
	applyDials(sp, "quiet", 0, quiet, `{"quiet":true}`)
	applyDials(sp, "edited", 0, 1, `{"setting":0}`)
	sp.Eventually("the number of passes that are due", "0", passes)

	barrier := make(chan struct{})
	p.with(func() { p.polls = barrier })
	pollAll()
	sp.Eventually("the number of sweeps that have yet to start", "0", func() string {
		return e2e.Query(t, sp.DatabaseURL, "SELECT count(*) FROM work WHERE id LIKE 'sweep/%' AND holder = ''")
	})
	sp.Eventually("whether polls have reached the target", "1", p.count(func() int { return min(p.heldPolls, 1) }))
	applyDials(sp, "edited", 0, 1, `{"setting":1}`)
	sp.Eventually("the edited setting", "1", p.count(func() int { return p.settings["edited0"] }))
	sp.Equal("the number of polls that went ahead of the edit", polled(), "0")
	close(barrier)
	sp.Eventually("the number of dials polled", fmt.Sprint(quiet), polled)

	barrier = make(chan struct{})
	p.with(func() { p.updates = barrier })
	for from := 0; from < edits; from += 16 {
		applyDials(sp, "flood", from, 16, `{"setting":2}`)
	}
	sp.Eventually("whether edits fill the shared slots", fmt.Sprint(slots/2),
		p.count(func() int { return min(p.heldUpdates, slots/2) }))
	pollAll()
	sp.Eventually("the number of dials polled during the flood", fmt.Sprint(quiet), polled)
	set := p.count(func() int { return len(p.settings) - 1 })
	sp.Equal("the number of edits that went ahead of the polls", set(), "0")
	close(barrier)
	sp.Eventually("the number of edits carried out", fmt.Sprint(edits), set)
}
