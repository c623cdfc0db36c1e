package metrics

import (
	"context"
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/status"
)

// Calls measures the calls that a gRPC server answers. Only registered methods are counted, so callers cannot
// create arbitrary labels.
type Calls struct {
	ended     *prometheus.CounterVec
	durations Timer
}

// Calls registers the metrics of a gRPC server.
func (r Registry) Calls() Calls {
	return Calls{
		ended: r.Counter("rpc_calls_total", "Calls that this server has answered.", "method", "code"),
		durations: r.Timer("rpc_duration_seconds",
			"How long this server took over a call. A watch counts when it ends.", "method"),
	}
}

// Count counts a call that has just ended.
func (c Calls) Count(ctx context.Context, fullMethod string, began time.Time, err error) {
	method := path.Base(fullMethod)
	c.ended.WithLabelValues(method, status.Code(err).String()).Inc()
	c.durations.Observe(trace.SpanContextFromContext(ctx), time.Since(began), method)
}
