package composite

import (
	"cmp"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Attempt is implemented by the strategy of a kind whose resources a parent may retry after a failure, as a Job
// does with Pods.
type Attempt interface {
	// Retried reports whether parent handles the failure of child itself, by counting it against a retry limit.
	Retried(parent, child *store.Record) bool
	// Superseded reports whether child is a failed attempt that parent still keeps after it has succeeded.
	Superseded(parent, child *store.Record) bool
}

// showFailure puts the reason why a parent is failing into its Ready condition: its controller has given up, or a
// child is failing. It changes nothing if the parent is merely not Ready yet.
func showFailure(w *write.Writer, parent *store.Record, s *status.Status) {
	ready := s.Get(status.Ready)
	if c, stalled := health.Stalled(*s, parent.Generation()); stalled {
		ready.Reason = cmp.Or(c.Reason, c.Type)
		ready.Message = clip(cmp.Or(c.Message, ready.Message))
		s.Set(ready, w.Now())
		return
	}
	for _, child := range ownership.Children(w, parent) {
		r := child.GetResource()
		if child.Deleting() || health.Of(r) != health.Failing {
			continue
		}
		if attempt, ok := w.Strategy(w.KindOf(child)).(Attempt); ok && attempt.Retried(parent, child) {
			continue
		}
		ready.Reason = status.ChildFailing
		if _, why := health.Why(r); ready.Message == "" || !strings.Contains(ready.Message, why) {
			ready.Message = clip(child.ShortName() + ": " + health.Explain(r))
		}
		s.Set(ready, w.Now())
		return
	}
}

// supersedeAttempts is for a parent that has succeeded. It stops its failed attempts from counting as failing.
func supersedeAttempts(w *write.Writer, parent *store.Record) error {
	for _, child := range ownership.Children(w, parent) {
		attempt, ok := w.Strategy(w.KindOf(child)).(Attempt)
		if !ok || child.Deleting() || !attempt.Superseded(parent, child) {
			continue
		}
		s, err := status.ParseOpen(child.Status())
		if err != nil {
			return err
		}
		if ready := s.Get(status.Ready); ready.Reason != status.Superseded {
			ready.Type, ready.Status, ready.Reason = status.Ready, status.False, status.Superseded
			s.Set(ready, w.Now())
			StoreStatus(w, child.Clone(), s)
		}
	}
	return nil
}
