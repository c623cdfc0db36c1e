package policies

import (
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/services/state/internal/model/policy"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// AddAuthors records in next that the actors of some causes have made changes to it, and reports whether it has changed
// next. It does so for a managed resource that a policy matches, and for a composite resource, whose children may be
// matched.
func AddAuthors(tx rules.Reader, next *store.Record, causes ...*consent.Cause) bool {
	if len(causes) == 0 || len(tx.Kinds().Policies()) == 0 {
		return false
	}
	if kind := tx.KindOf(next); !kind.Composite() && (!kind.Managed() || len(For(tx, next)) == 0) {
		return false
	}
	before := next.GetAuthors()
	next.Authors = withAuthors(before, causes)
	return !slices.EqualFunc(before, next.GetAuthors(), (*consent.Cause).EqualVT)
}

// withAuthors returns a list of authors with the actors of some causes at its end. Each credential is listed once, with
// the time of its first change.
func withAuthors(authors, causes []*consent.Cause) []*consent.Cause {
	authors = slices.Clone(authors)
	for _, cause := range causes {
		if cause.GetActor() == "" {
			continue
		}
		author := &consent.Cause{
			Actor: cause.GetActor(), People: cause.GetPeople(), Action: cause.GetAction(), Time: cause.GetTime(),
		}
		if i := slices.IndexFunc(authors, sameCaller(author)); i >= 0 {
			if earlier := authors[i].GetTime(); earlier.AsTime().Before(author.GetTime().AsTime()) {
				author.Time = earlier
			}
			authors = slices.Delete(authors, i, i+1)
		}
		authors = append(authors, author)
	}
	return authors
}

// sameCaller returns a test for the causes that have the same credential as one. Each run of a CI job has another name,
// but the same people.
func sameCaller(cause *consent.Cause) func(*consent.Cause) bool {
	return func(other *consent.Cause) bool {
		return slices.Equal(other.GetPeople(), cause.GetPeople()) &&
			(len(cause.GetPeople()) > 0 || other.GetActor() == cause.GetActor())
	}
}

// maxEdits is how many callers' edits are kept on a resource that composite resources may read.
const maxEdits = 50

// NoteEdit records a request in next, a resource that composite resources may read.
func NoteEdit(next *store.Record, request *consent.Cause) {
	edits := append(slices.DeleteFunc(next.GetEdits(), sameCaller(request)), request)
	next.Edits = edits[max(0, len(edits)-maxEdits):]
}

// EditsSince returns the known changes of r, which may be nil, from a time on.
func EditsSince(r *store.Record, since time.Time) []*consent.Cause {
	if r == nil {
		return nil
	}
	return slices.DeleteFunc(append(slices.Clone(r.GetEdits()), consent.Latest(r)), func(edit *consent.Cause) bool {
		return edit.GetTime().AsTime().Before(since)
	})
}

// AnyRequiresApproval reports whether any policy has a rule that asks who the authors of a step are.
func AnyRequiresApproval(tx rules.Reader) bool {
	return slices.ContainsFunc(tx.Kinds().Policies(), func(p *policy.Policy) bool {
		return slices.ContainsFunc(p.Spec.Rules, policy.Rule.RequiresApproval)
	})
}

// PendingCauses returns the causes of the pending changes of r, which may be nil.
func PendingCauses(r *store.Record) (causes []*consent.Cause) {
	for _, change := range r.GetPending() {
		causes = append(causes, change.GetCause())
	}
	return causes
}

// Authors returns who has made any of the changes that the step may carry out.
func (s Step) Authors(tx rules.Reader) []*consent.Cause {
	r := s.Record
	causes := append([]*consent.Cause{s.Cause}, PendingCauses(r)...)
	if s.Intent.GetEffect() == effect.Delete {
		for _, dropped := range ownership.Lineage(tx, r) {
			if dropped.GetDroppedByParent() {
				causes = append(causes, ownership.Parent(tx, dropped).GetAuthors()...)
			}
		}
		return withAuthors(nil, causes)
	}
	if r.GetLedger().GetConvergedGeneration() < r.Generation() && len(r.GetPending()) > 0 {
		// A change of a value does not become a pending change of a resource that is still converging.
		for _, ref := range r.GetReferences() {
			if used := tx.Get(ref.GetKey()); used != nil && ref.GetSpelling() != "" {
				if latest := consent.Latest(used); !latest.GetTime().AsTime().Before(causes[1].GetTime().AsTime()) {
					causes = append(causes, latest)
				}
			}
		}
	}
	return withAuthors(r.GetAuthors(), causes)
}

// EffectiveCause returns the cause of the step as rules see it. A step that carries out someone's change is no drift
// repair, even if that change has lost its consent, and its cause with it.
func (s Step) EffectiveCause() *consent.Cause {
	r, authors := s.Record, s.Record.GetAuthors()
	if s.Cause.GetActor() != "" || len(authors) == 0 || s.Intent.GetEffect() == effect.Delete ||
		r.GetLedger().GetConvergedGeneration() >= r.Generation() {
		return s.Cause
	}
	return authors[len(authors)-1]
}
