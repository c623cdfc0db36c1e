package view

import (
	"context"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/present/passes"
)

const shownPasses = 20

// Passes is the page of a resource's recent passes, newest first.
type Passes struct {
	Heading
	Passes []Pass
}

// Pass is one pass, drawn as a waterfall chart.
type Pass struct {
	passes.Pass
	// Problem is its error, unless the event's message says the same.
	Problem string
	// TraceURL may be empty.
	TraceURL string
	Bars     []Bar
}

// Bar is a step of a pass.
type Bar struct {
	Name string
	Took time.Duration
	// Start and Width are in percent of the pass.
	Start, Width float64
}

// Passes reads the page of a resource's passes.
func (s Source) Passes(ctx context.Context, name Name) (v Passes, err error) {
	if v.Heading, err = s.heading(ctx, name, "passes"); err != nil {
		return v, err
	}
	events, err := s.readEvents(ctx, v.ref())
	recent := passes.Recent(events)
	for _, p := range recent[:min(len(recent), shownPasses)] {
		shown := Pass{Pass: p, TraceURL: s.traceURL(p.GetTraceId()), Bars: bars(p)}
		if !strings.HasPrefix(p.Event.GetMessage(), p.GetError()) {
			shown.Problem = p.GetError()
		}
		v.Passes = append(v.Passes, shown)
	}
	return v, err
}

// bars returns a bar for each step, wide enough to see even if the step was very short.
func bars(p passes.Pass) (all []Bar) {
	const least = 0.5
	percent := func(d time.Duration) float64 { return 100 * float64(d) / float64(max(p.Duration(), 1)) }
	for _, step := range p.GetSteps() {
		took := step.GetDuration().AsDuration()
		width := min(max(percent(took), least), 100)
		all = append(all, Bar{step.GetName(), took, min(max(percent(step.GetOffset().AsDuration()), 0), 100-width), width})
	}
	return all
}
