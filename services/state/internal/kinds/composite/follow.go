package composite

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/policies"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// maxSources limits how many changed related resources are recorded on a parent that does not become Ready.
const maxSources = 2 * limits.Children

// ReadRelated returns the resources that each of a parent's selections matches.
//
// A change to a related resource does not give the parent a new generation. So ReadRelated records which ones have
// changed, and a wait for them then also waits for the parent.
func ReadRelated(w *write.Writer, r *store.Record) (read [][]*store.Record, err error) {
	before := r.GetComposite().GetRelatedVersions()
	versions := map[string]string{}
	var changed []string
	var authors []*consent.Cause
	tracksAuthors, lastRead := len(w.Kinds().Policies()) > 0, r.GetComposite().GetRelatedTime().AsTime()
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
			versions[uid] = version
			if before[uid] == version {
				continue
			}
			changed = append(changed, ownership.OwnerUIDs(w, related)...)
			switch {
			case !tracksAuthors:
			case before[uid] != "":
				// Its status may have changed long after the edit that led to that.
				authors = append(append(authors, policies.EditsSince(related, lastRead)...), consent.Latest(related))
			default:
				// Whoever edited a resource before the parent began to read it has not changed the parent.
				since := r.GetAuthorship().GetTime().AsTime().Add(time.Nanosecond)
				authors = append(authors, policies.EditsSince(related, since)...)
			}
		}
	}
	var unselected []string
	for uid := range before {
		if _, stillSelected := versions[uid]; !stillSelected {
			unselected = append(unselected, uid)
		}
	}
	changed = append(changed, unselected...)
	if tracksAuthors {
		w.Load(store.Needs{UIDs: unselected})
		for _, uid := range unselected {
			authors = append(authors, policies.EditsSince(w.ByUID(uid), lastRead)...)
		}
	}
	if len(changed) == 0 {
		return read, nil
	}
	next := r.Clone()
	next.Composite.RelatedVersions, next.Composite.RelatedTime = versions, timestamppb.New(w.Now())
	policies.AddAuthors(w, next, authors...)
	if r.Ready() || r.GetUpstream().GetPending() && len(r.GetUpstream().GetSources()) < maxSources {
		write.AwaitSources(next, changed)
	}
	w.UpdateStatus(next)
	return read, nil
}
