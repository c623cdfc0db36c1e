package write

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/policies"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// noteAuthors records in next who is behind an update, so that they cannot approve the steps that it leads to.
func (w *Writer) noteAuthors(old, next *store.Record, cause Cause) {
	if len(w.Kinds().Policies()) == 0 {
		return
	}
	authors := cause.authors
	if cause.Origin == admission.Requested {
		request := w.requestAs(cause.Reason)
		authors = append(slices.Clip(authors), request)
		if w.Kinds().Followed(next.KindName()) {
			policies.NoteEdit(next, request)
		}
	}
	// Metadata causes no step of a managed resource, but a parent may copy its own into a child's spec.
	if !GenerationChanged(old, next) && w.KindOf(next).Managed() {
		return
	}
	authors = slices.Concat(policies.PendingCauses(old), policies.PendingCauses(next), authors)
	if policies.AddAuthors(w, next, authors...) && !GenerationChanged(old, next) && next.GetComposite() != nil {
		// A Sync that is under way has not seen the change, and must not clear its author.
		next.Composite.ChildrenOutdated = true
	}
}

// noteRemover makes whoever has deleted r an author of the composite resources that read it. They could not find that
// out by themselves, because r's record is removed.
func (w *Writer) noteRemover(r *store.Record) {
	cause := r.GetDeletion()
	if cause.GetActor() == "" || !w.Kinds().Followed(r.KindName()) || !policies.AnyRequiresApproval(w) {
		return
	}
	for _, followers := range w.Users(topicsOf(r), store.Filter{Live: true}) {
		for _, follower := range followers {
			next := w.ByUID(follower.UID()).Clone()
			if _, reads := next.GetComposite().GetRelatedVersions()[r.UID()]; reads {
				policies.AddAuthors(w, next, cause)
				next.Composite.ChildrenOutdated = true
				w.UpdateStatus(next)
			}
		}
	}
}

// requestAs returns the transaction's request as the cause of an action. It has no actor if there is no request.
func (w *Writer) requestAs(action string) *consent.Cause {
	return &consent.Cause{
		Actor: w.Principal.Name, People: w.Principal.People, Action: action, Time: timestamppb.New(w.Now()),
	}
}

// authorsOf returns who is behind a change of source that is being passed on to its users.
func (w *Writer) authorsOf(source *store.Record, action string) []*consent.Cause {
	switch {
	case len(w.Kinds().Policies()) == 0:
		return nil
	case w.Principal.Name != "":
		return []*consent.Cause{w.requestAs(action)}
	default:
		return append(slices.Clip(w.Stored(source.Key()).GetAuthors()), consent.Latest(source))
	}
}
