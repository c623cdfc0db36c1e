// Package metrics has the parts of the services' Prometheus metrics that they share.
//
// A label takes its values from a fixed list or from the registered Providers, and never
// from a resource, a namespace or a kind. Nothing here is global, since `setpoint dev` runs
// many services in one process.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/internal/platform/version"
)

const prefix = "setpoint_"

// Registry holds one service's metrics.
type Registry struct{ *prometheus.Registry }

// New returns a registry with the metrics of the process.
func New() Registry {
	r := Registry{prometheus.NewRegistry()}
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: prefix + "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()},
		}, func() float64 { return 1 }))
	return r
}

// Handler serves the metrics, with exemplars if the scraper accepts them.
func (r Registry) Handler() http.Handler {
	const scrapes = 4
	return promhttp.HandlerFor(r, promhttp.HandlerOpts{EnableOpenMetrics: true, MaxRequestsInFlight: scrapes})
}

// Counter registers counters.
func (r Registry) Counter(name, help string, labels ...string) *prometheus.CounterVec {
	c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	r.MustRegister(c)
	return c
}

// Gauge registers a value that is read at each scrape.
func (r Registry) Gauge(name, help string, read func() float64) {
	r.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, read))
}

// CounterFunc registers a counter that is read at each scrape.
func (r Registry) CounterFunc(name, help string, read func() float64) {
	r.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: prefix + name, Help: help}, read))
}

// Flag registers a gauge that is 1 while a check returns nil.
func (r Registry) Flag(name, help string, check func() error) {
	r.Gauge(name, help, func() float64 {
		if check() != nil {
			return 0
		}
		return 1
	})
}

// Describe returns the descriptor of a metric for a custom collector.
func Describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}

// Timer is a set of histograms of durations.
type Timer struct{ histograms *prometheus.HistogramVec }

// Timer registers a Timer. Its buckets range from the time of a commit to that of creating a cloud database.
func (r Registry) Timer(name, help string, labels ...string) Timer {
	buckets := []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800}
	h := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
	r.MustRegister(h)
	return Timer{h}
}

// Observe records a duration, with the span's trace as an exemplar if it is sampled.
func (t Timer) Observe(span trace.SpanContext, d time.Duration, labels ...string) {
	h := t.histograms.WithLabelValues(labels...)
	seconds := max(d, 0).Seconds()
	if withExemplar, ok := h.(prometheus.ExemplarObserver); ok && span.IsSampled() {
		withExemplar.ObserveWithExemplar(seconds, prometheus.Labels{"trace_id": span.TraceID().String()})
	} else {
		h.Observe(seconds)
	}
}
