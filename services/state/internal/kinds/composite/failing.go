package composite

import (
	"cmp"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// showFailure gives a parent that is not Ready the reason why it is failing, if it is: its
// controller has given up, or a child is failing.
func showFailure(tx *store.Tx, parent *store.Record, s *status.Status) {
	ready := s.Get(status.Ready)
	if c, stalled := health.Stalled(*s, parent.Generation()); stalled {
		ready.Reason, ready.Message = cmp.Or(c.Reason, c.Type), clip(cmp.Or(c.Message, ready.Message))
		s.Set(ready, tx.Now())
		return
	}
	for _, child := range graph.Children(tx, parent) {
		r := child.GetResource()
		if child.Deleting() || health.Of(r) != health.Failing || isJob(parent) && failedAttempt(child) {
			continue
		}
		ready.Reason = status.ChildFailing
		if _, why := health.Why(r); ready.Message == "" || !strings.Contains(ready.Message, why) {
			ready.Message = clip(manifest.ShortName(r) + ": " + health.Explain(r))
		}
		s.Set(ready, tx.Now())
		return
	}
}

// isJob reports whether a parent counts its Pods' failures against a limit of its own.
func isJob(parent *store.Record) bool { return parent.KindName() == "job.batch" }

// failedAttempt reports whether a failing child is a Pod that has ended, or that is being tried again.
func failedAttempt(child *store.Record) bool {
	r := child.GetResource()
	if key.KindOf(r) != catalog.Pod {
		return false
	}
	spec, _ := pod.ParseSpec(r.GetSpec()) // It has passed its schema.
	reason, _ := health.Why(r)
	return pod.ParseStatus(r.GetStatus()).Finished() || spec.RestartPolicy == pod.OnFailure && reason == pod.CrashLoopBackOff
}

// supersedeFailedPods stops the failed Pods that a complete Job keeps for their logs from counting as failing.
func supersedeFailedPods(tx *store.Tx, parent *store.Record) error {
	if !isJob(parent) {
		return nil
	}
	for _, child := range graph.Children(tx, parent) {
		r := child.GetResource()
		if key.KindOf(r) != catalog.Pod || child.Deleting() || pod.ParseStatus(r.GetStatus()).Phase != pod.Failed {
			continue
		}
		s, err := status.ParseOpen(r.GetStatus())
		if err != nil {
			return err
		}
		if ready := s.Get(status.Ready); ready.Reason != status.Superseded {
			ready.Type, ready.Status, ready.Reason = status.Ready, status.False, status.Superseded
			s.Set(ready, tx.Now())
			put(tx, child.Clone(), s)
		}
	}
	return nil
}
