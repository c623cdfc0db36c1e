// Package meter defines a worker's Prometheus metrics. Their labels come from small, fixed sets and provider names,
// so the number of series does not grow with the number of resources.
package meter

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/internal/platform/metrics"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Outcome is how a pass ended.
type Outcome string

// The outcomes.
const (
	// Converged means that nothing was left to change. For a composite, it means that its provider answered.
	Converged Outcome = "converged"
	Deleted   Outcome = "deleted"
	// Waiting means that the pass waits for a dependency, a running operation or the end of a freeze.
	Waiting Outcome = "waiting"
	// A Failed pass is retried. A Parked one is not, until something changes.
	Failed Outcome = "failed"
	Parked Outcome = "parked"
	// Deferred means that the pass was interrupted, or was postponed by a limit.
	Deferred Outcome = "deferred"
)

// Meter holds a worker's metrics.
type Meter struct {
	passes, errors, checks, found, repaired *prometheus.CounterVec
	waits, durations, calls                 metrics.Timer
}

// New registers the metrics.
func New(r metrics.Registry) *Meter {
	return &Meter{
		passes: r.Counter("passes_total", "Passes that have ended.", "provider", "outcome"),
		errors: r.Counter("provider_errors_total",
			"Errors that providers returned for one resource, or that kept them from answering.", "provider", "verb", "class"),
		checks:    r.Counter("drift_checks_total", "Resources that sweeps and hints have observed.", "provider"),
		found:     r.Counter("drift_found_total", "External resources that were found changed or gone.", "provider"),
		repaired:  r.Counter("drift_repaired_total", "External resources whose drift was repaired.", "provider"),
		waits:     r.Timer("queue_wait_seconds", "Time from when a pass became due until it was claimed.", "lane"),
		durations: r.Timer("pass_duration_seconds", "Time from a pass's claim until it is ready to report.", "provider"),
		calls: r.Timer("provider_call_duration_seconds",
			"How long a pass waited for its provider's answer.", "provider", "verb"),
	}
}

// Queued records how long a pass waited to be claimed.
func (m *Meter) Queued(ctx context.Context, lane string, wait time.Duration) {
	m.waits.Observe(trace.SpanContextFromContext(ctx), wait, lane)
}

// Pass records a pass that has ended.
func (m *Meter) Pass(ctx context.Context, provider string, outcome Outcome, took time.Duration) {
	m.passes.WithLabelValues(provider, string(outcome)).Inc()
	m.durations.Observe(trace.SpanContextFromContext(ctx), took, provider)
}

// Call records a provider call for one resource. The failure may be nil.
func (m *Meter) Call(ctx context.Context, provider, verb string, took time.Duration, failure *providerv1.Error) {
	m.calls.Observe(trace.SpanContextFromContext(ctx), took, provider, verb)
	m.Failure(provider, verb, failure)
}

// Failure counts an error, unless it is nil.
func (m *Meter) Failure(provider, verb string, failure *providerv1.Error) {
	if failure == nil {
		return
	}
	// A provider may send any number as a class.
	class := "unknown"
	switch c := failure.GetClass(); c {
	case providerv1.ErrorClass_ERROR_CLASS_RETRY, providerv1.ErrorClass_ERROR_CLASS_TERMINAL:
		class = strings.ToLower(strings.TrimPrefix(c.String(), "ERROR_CLASS_"))
	}
	m.errors.WithLabelValues(provider, verb, class).Inc()
}

// Checked counts resources that were observed outside a pass.
func (m *Meter) Checked(provider string, count int) {
	m.checks.WithLabelValues(provider).Add(float64(count))
}

// Drift counts the drift that a pass has found and repaired. Both series exist from a provider's first pass, so that
// the first drift shows as an increase.
func (m *Meter) Drift(provider string, found, repaired bool) {
	foundTotal := m.found.WithLabelValues(provider)
	if found {
		foundTotal.Inc()
	}
	repairedTotal := m.repaired.WithLabelValues(provider)
	if repaired {
		repairedTotal.Inc()
	}
}
