// Package meter measures what a worker does, for Prometheus.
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

// Outcome is how a pass has ended.
type Outcome string

// The outcomes.
const (
	// Converged left nothing to change. For a composite, its provider has answered.
	Converged Outcome = "converged"
	Deleted   Outcome = "deleted"
	// Waiting is for a dependency, a running operation or the end of a freeze.
	Waiting Outcome = "waiting"
	// Failed is tried again, and Parked is not until something changes.
	Failed Outcome = "failed"
	Parked Outcome = "parked"
	// Deferred was overtaken, or had to make way.
	Deferred Outcome = "deferred"
)

// Meter holds a worker's metrics.
type Meter struct {
	passes, errors, checks, found, repaired *prometheus.CounterVec
	waits, durations, calls                 metrics.Timer
}

// New registers them.
func New(r metrics.Registry) *Meter {
	return &Meter{
		passes:    r.Counter("passes_total", "Passes that have ended.", "provider", "outcome"),
		errors:    r.Counter("provider_errors_total", "Errors that providers gave for one resource, or that kept them from answering.", "provider", "verb", "class"),
		checks:    r.Counter("drift_checks_total", "Resources that sweeps and hints have observed.", "provider"),
		found:     r.Counter("drift_found_total", "Things that were found changed or gone.", "provider"),
		repaired:  r.Counter("drift_repaired_total", "Things that were put back.", "provider"),
		waits:     r.Timer("queue_wait_seconds", "From when a pass came due until it was claimed.", "lane"),
		durations: r.Timer("pass_duration_seconds", "From a pass's claim until it is ready to report.", "provider"),
		calls:     r.Timer("provider_call_duration_seconds", "How long a pass waited for its provider's answer.", "provider", "verb"),
	}
}

// Queued counts the wait of a pass.
func (m *Meter) Queued(ctx context.Context, lane string, wait time.Duration) {
	m.waits.Observe(trace.SpanContextFromContext(ctx), wait, lane)
}

// Pass counts one that has ended.
func (m *Meter) Pass(ctx context.Context, provider string, outcome Outcome, took time.Duration) {
	m.passes.WithLabelValues(provider, string(outcome)).Inc()
	m.durations.Observe(trace.SpanContextFromContext(ctx), took, provider)
}

// Call counts a call for one resource, whose failure may be nil.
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
	if c := failure.GetClass(); c == providerv1.ErrorClass_ERROR_CLASS_RETRY || c == providerv1.ErrorClass_ERROR_CLASS_TERMINAL {
		class = strings.ToLower(strings.TrimPrefix(c.String(), "ERROR_CLASS_"))
	}
	m.errors.WithLabelValues(provider, verb, class).Inc()
}

// Checked counts resources that were observed outside a pass.
func (m *Meter) Checked(provider string, count int) {
	m.checks.WithLabelValues(provider).Add(float64(count))
}

// Drift counts what a pass has found and repaired. Each series exists from a provider's
// first pass on, so that its first drift shows as an increase.
func (m *Meter) Drift(provider string, found, repaired bool) {
	if c := m.found.WithLabelValues(provider); found {
		c.Inc()
	}
	if c := m.repaired.WithLabelValues(provider); repaired {
		c.Inc()
	}
}
