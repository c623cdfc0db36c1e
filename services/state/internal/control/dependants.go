package control

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// maxDependants is the most resources that one ListDependants returns.
const maxDependants = 50

// ListDependants returns the resources that are affected by changes to the given ones and have not converged since.
func (s *Service) ListDependants(
	ctx context.Context, c Caller, request *apiv1.ListDependantsRequest,
) (*apiv1.ListDependantsResponse, error) {
	if err := checkUIDs(request.GetUids(), limits.RequestResources); err != nil {
		return nil, err
	}
	since, err := strconv.ParseInt(cmp.Or(request.GetCursor(), strconv.Itoa(math.MaxInt64)), 10, 64)
	if err != nil {
		return nil, fault.New(fault.Invalid, "cursor is not one that ListDependants returned")
	}
	response := &apiv1.ListDependantsResponse{}
	hidden := func(d store.Dependant) bool { return !c.May(identity.Read, d.Key) }
	return response, s.Store.View(ctx, store.Needs{}, func(tx *store.Tx) error {
		pending := unfinished(tx, slices.DeleteFunc(tx.Identify(request.GetUids()), hidden), since)
		response.Unfinished = int64(len(pending))
		response.Cursor = cmp.Or(request.GetCursor(), cursorAfter(pending))
		idle := !slices.ContainsFunc(pending, func(d store.Dependant) bool { return d.Scheduled })

		pending = slices.DeleteFunc(pending, func(d store.Dependant) bool { return d.Undecided })
		slices.SortFunc(pending, func(a, b store.Dependant) int {
			return cmp.Or(cmp.Compare(b.Health, a.Health), cmp.Compare(a.Key, b.Key))
		})
		visible := slices.DeleteFunc(slices.Clone(pending), hidden)
		worst := withBlockers(tx, pending[:min(len(pending), maxDependants)])
		response.Stuck = idle && slices.ContainsFunc(worst, func(r *store.Record) bool { return hasStopped(tx, r) })
		for _, r := range withBlockers(tx, visible[:min(len(visible), maxDependants)]) {
			if c.Sees(r.GetResource()) && len(response.GetResources()) < maxDependants {
				response.Resources = append(response.Resources, r.GetResource())
			}
		}
		return nil
	})
}

// cursorAfter returns the serial number of the latest wake-up that the users of ProviderConfigs must have had a pass
// for. It returns "" while anything else is pending, since that may still change a config and wake its users again.
func cursorAfter(pending []store.Dependant) string {
	var latest int64
	for _, d := range pending {
		if d.Woken == 0 {
			return ""
		}
		latest = max(latest, d.Woken)
	}
	return strconv.FormatInt(latest, 10)
}

// withBlockers returns the records of some dependants. Each is followed by its first descendant that is failing or
// paused and has not converged on its own edit.
func withBlockers(tx *store.Tx, dependants []store.Dependant) (records []*store.Record) {
	var needs store.Needs
	for _, d := range dependants {
		needs.UIDs = append(needs.UIDs, d.UID)
	}
	tx.Load(needs)
	for _, uid := range needs.UIDs {
		r := tx.ByUID(uid)
		if r == nil {
			continue
		}
		records = append(records, r)
		for _, below := range ownership.Descendants(tx, r) {
			blocks := tx.KindOf(below).Managed() && !below.Ready() && !below.Deleting() &&
				health.Of(below.GetResource()) >= health.Paused && !awaitsParent(tx, below)
			if blocks && !slices.Contains(needs.UIDs, below.UID()) {
				records = append(records, below)
				break
			}
		}
	}
	return records
}

// awaitsParent reports whether one of r's ancestors has an edit that it has yet to carry out. That edit may be the one
// that mends r.
func awaitsParent(tx *store.Tx, r *store.Record) bool {
	return slices.ContainsFunc(ownership.Lineage(tx, r)[1:], func(ancestor *store.Record) bool {
		return tx.KindOf(ancestor).Composite() && !ancestor.GetPaused() &&
			ancestor.Condition(status.Synced).ObservedGeneration < ancestor.Generation()
	})
}

// hasStopped reports whether the last pass over a resource failed at its current generation, and no other is scheduled.
// That is never so for a ProviderConfig, because its users keep trying it.
func hasStopped(tx *store.Tx, r *store.Record) bool {
	s, _ := status.ParseOpen(r.Status()) // A status that cannot be parsed counts as having no failure.
	synced := s.Get(status.Synced)
	if synced.Status != status.False || synced.ObservedGeneration < r.Generation() || tx.KindOf(r).IsConfig() {
		return false
	}
	_, scheduled := tx.Work(work.PassOf(r.UID()))
	return !scheduled && synced.Reason != status.WaitingForDependency && synced.Reason != status.ReconcilePaused
}

func checkUIDs(uids []string, limit int) error {
	if len(uids) > limit {
		return fault.New(fault.LimitExceeded, "%d UIDs are past the limit of %d for one request", len(uids), limit)
	}
	for i, uid := range uids {
		if parsed, err := uuid.Parse(uid); err != nil || parsed.String() != uid {
			return fault.New(fault.Invalid, "uids[%d] is not the UID of a resource", i)
		}
	}
	return nil
}
