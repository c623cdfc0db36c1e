package e2e

import (
	"context"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func revisionNumber(version string) int {
	_, digits, _ := strings.Cut(version, "-")
	n, _ := strconv.Atoi(digits)
	return n
}

// History returns every change after a cursor, up to now.
func (sp *Setpoint) History(cursor string) []*apiv1.Change {
	sp.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var changes []*apiv1.Change
	head := revisionNumber(sp.Revision())
	for response, err := range sp.Client.Watch(ctx, &apiv1.WatchRequest{Cursor: cursor}) {
		sp.Must(err)
		changes = append(changes, response.GetChanges()...)
		if revisionNumber(response.GetCursor()) >= head {
			break
		}
	}
	return changes
}

// checkHistory checks every change that the test has caused against the invariants of revisions and status.
func (sp *Setpoint) checkHistory(first string) {
	if epoch, _, _ := strings.Cut(first, "-"); !strings.HasPrefix(sp.Revision(), epoch) {
		return // A restore has dropped the log.
	}
	last := map[string]*apiv1.Resource{}
	gone := map[string]bool{}
	for i, change := range sp.History(first) {
		r := change.GetResource()
		meta := r.GetMetadata()
		before := last[meta.GetUid()]
		ready := client.ConditionOf(r, "Ready")
		upToDate := client.ConditionOf(r, "UpToDate")
		advanced := before != nil && ready.ObservedGeneration > client.ConditionOf(before, "Ready").ObservedGeneration
		for rule, broken := range map[string]bool{
			"revisions have no gap": revisionNumber(
				meta.GetResourceVersion()) != revisionNumber(first)+i+1,
			"a resource's first change, and no other, is an add": (before == nil ||
				gone[meta.GetUid()]) != (change.GetType() == apiv1.ChangeType_CHANGE_TYPE_ADDED),
			"the generation never falls":             meta.GetGeneration() < before.GetMetadata().GetGeneration(),
			"Ready is never ahead of the generation": ready.ObservedGeneration > meta.GetGeneration(),
			"Ready's generation never falls": before != nil &&
				ready.ObservedGeneration < client.ConditionOf(before, "Ready").ObservedGeneration,
			"Ready advances only when nothing may change": advanced && upToDate.Status == "False" &&
				upToDate.Reason != "NotReset" && mayUpdate(r),
			"drift shows exactly while something differs": (upToDate.Status == "False") != strings.Contains(r.GetStatus(),
				`"drift":[`),
			"a resource that is being deleted is not Ready": meta.GetDeletionTimestamp() != nil && ready.Status == "True",
			"a Secret's values never reach the watcher":     len(r.GetStringData())+len(r.GetData()) > 0,
		} {
			if broken {
				sp.T.Errorf("broken rule: %s: %v", rule, r)
			}
		}
		last[meta.GetUid()] = r
		gone[meta.GetUid()] = change.GetType() == apiv1.ChangeType_CHANGE_TYPE_DELETED
	}
}

func mayUpdate(r *apiv1.Resource) bool {
	_, policies, limited := strings.Cut(r.GetSpec(), `"managementPolicies":[`)
	policies, _, _ = strings.Cut(policies, "]")
	return !limited || strings.Contains(policies, "Update") || strings.Contains(policies, "*")
}
