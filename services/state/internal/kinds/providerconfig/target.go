package providerconfig

import (
	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// JoinTarget reports whether r may be bound to a target, and if so records that target on r's ProviderConfig. It
// refuses while other users of the config are bound to a different target. Otherwise a mistyped address would
// create new external resources on a second server.
func JoinTarget(w *write.Writer, r *store.Record, target string) bool {
	config := w.Get(r.ConfigKey())
	if config == nil || config.GetTarget() == target {
		return true
	}
	if former := config.GetTarget(); former != "" {
		for _, user := range w.Users([]string{config.Key()}, store.Filter{})[config.Key()] {
			if user.GetLedger().GetTarget() == former {
				// A rebind exempts this one resource, and leaves the config's target unchanged.
				return r.GetRebinding()
			}
		}
	}
	setTarget(w, config, target)
	return true
}

// ForgetTarget clears the target that is recorded on a ProviderConfig, so that it accepts the next one that it
// connects to.
func ForgetTarget(w *write.Writer, config *store.Record) {
	if config.GetTarget() != "" {
		setTarget(w, config, "")
	}
}

func setTarget(w *write.Writer, config *store.Record, target string) {
	next := config.Clone()
	next.Target = target
	w.UpdateStatus(next)
}

// NoteCopy records that a ProviderConfig, which may be nil, points at a copy of a target, such as a restored
// server. It wakes all the config's users, because those without a stamp need this record to recognise their
// external resources in the copy.
func NoteCopy(w *write.Writer, config *store.Record, found *workerv1.TargetCopy) {
	if config == nil || proto.Equal(config.GetCopy(), found) {
		return
	}
	next := config.Clone()
	next.Copy = found
	w.UpdateStatus(next)
	w.Tx.WakeUsers(config.Key(), workerv1.Lane_LANE_BULK)
}
