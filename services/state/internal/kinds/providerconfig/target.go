package providerconfig

import (
	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// JoinTarget reports whether r may be bound to a target, and if so records that target on r's ProviderConfig. It may
// not while other users of that config are bound to the target that it led to before. Otherwise a mistyped address
// would spread new external resources over a second server.
func JoinTarget(w *write.Writer, r *store.Record, target string) bool {
	config := w.Get(r.ConfigKey())
	if config == nil || config.GetTarget() == target {
		return true
	}
	if former := config.GetTarget(); former != "" {
		for _, user := range w.Users([]string{config.Key()}, store.Filter{})[config.Key()] {
			if user.GetLedger().GetTarget() == former {
				// A rebind frees that one resource, and leaves the config's target as it is.
				return r.GetRebinding()
			}
		}
	}
	setTarget(w, config, target)
	return true
}

// ForgetTarget lets a ProviderConfig accept whichever target it leads to next.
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

// NoteCopy records that a ProviderConfig, which may be nil, leads to a copy of a target, such as a restored server.
// It wakes all its users, because that is how those without a stamp of their own are recognised there.
func NoteCopy(w *write.Writer, config *store.Record, found *workerv1.TargetCopy) {
	if config == nil || proto.Equal(config.GetCopy(), found) {
		return
	}
	next := config.Clone()
	next.Copy = found
	w.UpdateStatus(next)
	w.Tx.WakeUsers(config.Key(), workerv1.Lane_LANE_BULK)
}
