package provider

import (
	"context"
	"net/http"
	"time"
)

// Metrics receives the measurements of a provider. Its methods are called concurrently.
type Metrics interface {
	// CallEnded records a gRPC call that has just ended.
	CallEnded(ctx context.Context, fullMethod string, began time.Time, err error)
	// Observed records that a number of resources have been observed.
	Observed(resources int)
	// Handler returns the handler of /metrics, or nil for none.
	Handler() http.Handler
}

type noMetrics struct{}

func (noMetrics) CallEnded(context.Context, string, time.Time, error) {}
func (noMetrics) Observed(int)                                        {}
func (noMetrics) Handler() http.Handler                               { return nil }
