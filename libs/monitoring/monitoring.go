// Package monitoring gives a provider Prometheus metrics and exports its traces over OTLP:
//
//	provider.Main(p, monitoring.Enable)
//
// It is separate from the package provider so that only the programs that use it depend on those libraries.
package monitoring

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/internal/platform/traceexport"
	"github.com/setpoint/setpoint/libs/provider"
)

// Enable is a [provider.MainOption]. It serves /metrics on the health listener, and exports traces if the standard
// OTEL_* variables ask for that.
func Enable(ctx context.Context, name string, options *provider.ServeOptions) (func(context.Context) error, error) {
	tracing, flush, err := traceexport.New(ctx, name)
	if err != nil {
		return nil, err
	}
	options.TracerProvider = tracing
	options.Metrics = NewMetrics()
	return flush, nil
}

// NewMetrics returns Prometheus metrics for [provider.ServeOptions], in a registry of their own.
func NewMetrics() provider.Metrics {
	registry := metrics.New()
	observed := registry.Counter("observations_total", "Resources that this provider has answered an Observe for.")
	return prometheusMetrics{registry: registry, calls: registry.Calls(), observed: observed.WithLabelValues()}
}

type prometheusMetrics struct {
	registry metrics.Registry
	calls    metrics.Calls
	observed prometheus.Counter
}

func (m prometheusMetrics) CallEnded(ctx context.Context, fullMethod string, began time.Time, err error) {
	m.calls.Count(ctx, fullMethod, began, err)
}

func (m prometheusMetrics) Observed(resources int) { m.observed.Add(float64(resources)) }

func (m prometheusMetrics) Handler() http.Handler { return m.registry.Handler() }
