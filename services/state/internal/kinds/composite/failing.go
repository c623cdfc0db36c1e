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

// Attempt is implemented by the strategy of a kind whose resources a parent may try again after a failure, as a Job
// does with Pods.
type Attempt interface {
	// Retried reports whether parent counts the failure of child against a limit of its own.
	Retried(parent, child *store.Record) bool
	// Superseded reports whether child is a failed attempt that parent keeps although it has succeeded.
	Superseded(parent, child *store.Record) bool
}

// showFailure gives a parent that is not Ready the reason why it is failing, if it is: its controller has given up,
// or a child is failing.
func showFailure(w *write.Writer, parent *store.Record, s *status.Status) {
	ready := s.Get(status.Ready)
	if c, stalled := health.Stalled(*s, parent.Generation()); stalled {
		ready.Reason, ready.Message = cmp.Or(c.Reason, c.Type), clip(cmp.Or(c.Message, ready.Message))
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

// supersedeAttempts stops the failed attempts of a parent that has succeeded from counting as failing.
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
