// Package providerconfig is the strategy for ProviderConfigs, which say where a provider's target is and how to log
// in to it.
//
// A change to a config wakes all its users. While resources are bound to one target through a config, no other
// resource is bound to a different target through it.
package providerconfig

import (
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/conditions"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Registration registers the strategy.
func Registration() write.Registration {
	return write.Registration{Serves: (*catalog.Kind).Data, New: func() write.Strategy { return strategy{} }}
}

type strategy struct{ write.Defaults }

func (strategy) Declare(_ *write.Writer, edit write.Edit, next *store.Record) (bool, error) {
	next.RateLimit, next.Sharing = edit.Wanted.RateLimit, edit.Wanted.Sharing
	return false, nil
}

// Prepare shows a changed config as Ready, until a pass fails to connect through it.
func (strategy) Prepare(w *write.Writer, _, next *store.Record) error { return showReady(w, next) }

func showReady(w *write.Writer, next *store.Record) error {
	next.Unreachable = next.GetUnreachable() && next.Deleting()
	return conditions.ShowStored(w, next)
}

func (strategy) AfterUpdate(w *write.Writer, old, next *store.Record) {
	if write.Moved(old, next) || write.GenerationChanged(old, next) && old.Deleting() == next.Deleting() {
		w.Tx.WakeUsers(next.Key(), workerv1.Lane_LANE_BULK)
		ReopenHints(w, next)
		if next.Namespace() == catalog.ClusterNamespace {
			// These have named no ProviderConfig, and may be waiting for one.
			w.Tx.WakeUsers(key.Topic(key.Split(next.Key())), workerv1.Lane_LANE_BULK)
		}
	}
}

func (strategy) AfterRemove(w *write.Writer, r *store.Record, _ bool) error {
	ReopenHints(w, r) // The stream ends when it finds that the config has been deleted.
	return nil
}

// Reconcile runs when one of the config's inputs has changed. Its users then try to connect again.
func (strategy) Reconcile(w *write.Writer, r *store.Record) (write.Requeue, error) {
	w.Tx.WakeUsers(r.Key(), workerv1.Lane_LANE_BULK)
	ReopenHints(w, r)
	return write.Requeue{}, ShowConnection(w, r, "")
}

// ReopenHints restarts the stream of hints for a ProviderConfig, if its provider has one.
func ReopenHints(w *write.Writer, config *store.Record) {
	if w.KindOf(config).Record.GetWatches() {
		w.Tx.WakeWork(work.ID{Type: work.Hints, Subject: config.UID()}, workerv1.Lane_LANE_RETRY)
	}
}

// ShowConnection stores on a ProviderConfig, which may be nil, why a pass could not connect through it. An empty
// problem clears that error. It wakes no user, since each retries by itself.
func ShowConnection(w *write.Writer, config *store.Record, problem string) error {
	if config == nil || config.Deleting() || problem == "" && !config.GetUnreachable() {
		return nil
	}
	next := config.Clone()
	var err error
	if problem == "" {
		err = showReady(w, next)
	} else {
		err = showUnreachable(w, next, problem)
	}
	if err == nil {
		w.UpdateStatus(next)
	}
	return err
}

func showUnreachable(w *write.Writer, next *store.Record, problem string) error {
	s, err := status.Parse(next.Status())
	if err != nil {
		return err
	}
	failed := status.Condition{Status: status.False, Message: problem, ObservedGeneration: next.Generation()}
	failed.Type, failed.Reason = status.Synced, status.ReconcileError
	s.Set(failed, w.Now())
	failed.Type, failed.Reason = status.Ready, status.Unavailable
	s.Set(failed, w.Now())
	if !next.GetUnreachable() {
		w.Warn(next, "CannotConnect", problem)
	}
	next.Unreachable = true
	next.Resource.Status = s.String()
	return nil
}
