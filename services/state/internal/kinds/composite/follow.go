package composite

import (
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// maxSources bounds what changes in related resources add to a parent that does not settle.
const maxSources = 2 * limits.Children

// ReadRelated returns what each of a parent's selections matches. Those resources change without giving the parent a
// new generation, so it notes which have changed: a wait for them covers the parent until it has settled.
func ReadRelated(w *write.Writer, r *store.Record) (read [][]*store.Record, err error) {
	before, now := r.GetComposite().GetRelatedVersions(), map[string]string{}
	var changed []string
	for _, selection := range r.GetComposite().GetRelated() {
		records, err := selected(w, r, selection)
		if err != nil {
			return nil, err
		}
		read = append(read, records)
		for _, related := range records {
			uid, version := related.UID(), related.Meta().GetResourceVersion()
			if related.GetParent() == r.UID() {
				continue // The parent's own Ready covers its children.
			}
			if now[uid] = version; before[uid] != version {
				changed = append(changed, ownership.OwnerUIDs(w, related)...)
			}
		}
	}
	for uid := range before {
		if _, still := now[uid]; !still {
			changed = append(changed, uid)
		}
	}
	if len(changed) == 0 {
		return read, nil
	}
	next := r.Clone()
	next.Composite.RelatedVersions = now
	if r.Ready() || r.GetUpstream().GetPending() && len(r.GetUpstream().GetSources()) < maxSources {
		write.AwaitSources(next, changed)
	}
	w.UpdateStatus(next)
	return read, nil
}
