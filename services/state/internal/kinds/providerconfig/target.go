package providerconfig

import (
	"slices"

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
	if hasUserBoundTo(w, config, config.GetTarget()) {
		// A rebind exempts this one resource, and leaves the config's target unchanged.
		return r.GetRebinding()
	}
	setTarget(w, config, target)
	return true
}

func hasUserBoundTo(w *write.Writer, config *store.Record, target string) bool {
	among := func(filter store.Filter) bool {
		return slices.ContainsFunc(w.Users([]string{config.Key()}, filter)[config.Key()], func(user *store.Record) bool {
			return user.GetLedger().GetTarget() == target
		})
	}
	// The oldest users nearly always settle it, and there may be a million.
	return target != "" && (among(store.Filter{Limit: store.SmallOp}) || among(store.Filter{}))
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
