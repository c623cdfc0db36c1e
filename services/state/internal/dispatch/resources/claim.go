// Package resources handles the passes over managed resources: what a claim tells the worker, the Mark that the worker
// needs before each external write, and what its report changes. No Mark is accepted for a destructive write without
// consent.
package resources

import (
	"go.opentelemetry.io/otel/trace"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/dispatch"
	"github.com/setpoint/setpoint/services/state/internal/kinds/managed"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Handler is the dispatch.Handler of managed resources.
type Handler struct {
	Store    *store.Store
	Pipeline *write.Pipeline
	Tracer   trace.Tracer
}

// Claim describes each resource, with its references filled in.
func (Handler) Claim(b *dispatch.Batch) error {
	in := inputs.New(b, b.Keys, nil)
	matcher := references.NewMatcher(b)
	var route *workerv1.Route
	for item := range b.Undecided() {
		r := item.Record
		if r == nil || r.GetPaused() || !item.Kind.Managed() {
			continue
		}
		r, err := b.Choose(matcher, r)
		if err != nil {
			return err
		}
		// Its ProviderConfig may have gained or lost a rate limit.
		if managed.SweepOf(b, r) != work.Parse(r.GetSweep()) {
			r = r.Clone()
			managed.JoinSweep(b.Writer, r)
			b.UpdateStatus(r)
		}
		m := in.Managed(r)
		if m.GetProblem() == "" {
			route = inputs.OmitRepeatedRoute(m, route)
		}
		b.Assign(item, &workerv1.Claim{Work: &workerv1.Claim_Managed{Managed: m}})
	}
	return nil
}
