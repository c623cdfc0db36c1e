package composite

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const (
	// After maxRewrites Syncs in a row have each rewritten a child, the next one waits for rewriteBackoff.
	maxRewrites    = 50
	rewriteBackoff = 10 * time.Second
)

// Outcome is the result of recording an answer.
type Outcome struct {
	// Again says that the Sync was not given all the related resources that it needs, and must be called again at
	// once.
	Again bool
	// Problem says why no child was changed. Retry says that the problem may go away without a wake-up.
	Problem string
	Retry   bool
	// Recheck, if positive, is the time until another Sync is due.
	Recheck time.Duration
	// Results has an entry for each child that was applied or pruned.
	Results []*apiv1.Result
	Waiting []Waiting
	// Moved maps the new key of each renamed child to its old key.
	Moved map[string]string

	// Blocker says why a child cannot be created or deleted yet.
	Blocker string

	// planning says that the answer is for a plan, which continues past a hold to show what would follow the approval.
	planning bool
	// childDeleted says that a child was deleted after the answer was computed.
	childDeleted bool
	// stale says that an existing child was left unchanged because a value that it needs is missing.
	stale bool
	// postponed has the keys of the children that a later Sync is to change or drop.
	postponed []string
	// drops has the deletes that need an approval, by UID. held describes those that are not approved yet. If there
	// are any, no child was changed.
	drops map[string]*storev1.Hold
	held  string
}

// Waiting is a child that cannot be rendered until another resource has a value.
type Waiting struct{ Key, For string }

// Begin returns the outcome of an answer before any child has been examined. It reports false if the answer is out
// of date. In that case, the change that outdated it has already requested another pass.
func (a *Answer) Begin(r *store.Record) (outcome Outcome, current bool) {
	if a.synced.GetGeneration() != r.Generation() || r.GetPaused() || r.Deleting() {
		return Outcome{}, false
	}
	outcome.planning = a.Planning
	result := a.synced.GetResult()
	if failure := result.GetError(); failure != nil {
		outcome.Problem = cmp.Or(failure.GetMessage(), "the provider failed and gave no reason")
		outcome.Retry = failure.GetClass() != providerv1.ErrorClass_ERROR_CLASS_TERMINAL
	} else if result.GetDesired() == nil {
		// An empty answer must never be taken to mean that there are no children.
		outcome.Problem = "the provider's answer is empty"
		outcome.Retry = true
	}
	return outcome, true
}

// Record stores the answer for a composite resource, all or nothing.
func (strategy) Record(w *write.Writer, r *store.Record, a *Answer) (Outcome, error) {
	outcome, current := a.Begin(r)
	if !current {
		return outcome, nil
	}
	if a.kinds != w.Kinds() {
		inputs := func() []byte { return fmt.Appendf(nil, "answer %p %p", a, w.Kinds()) }
		read := func() (*Answer, error) { return Read(w.Pipeline, w.Kinds(), a.synced), nil }
		reread, err := store.Precomputed(w.Tx, len(a.children) > store.SmallOp, inputs, read)
		if err != nil {
			return outcome, err
		}
		a = reread
	}
	if a.badSelection != nil {
		outcome.Problem = a.badSelection.Error()
		outcome.Retry = true
	} else if r, outcome.Again = subscribe(w, r, a); outcome.Again {
		return Outcome{Again: true}, nil
	}
	if outcome.Problem == "" {
		if err := apply(w, r, a, &outcome); err != nil {
			return outcome, err
		}
	}
	err := show(w, w.ByUID(r.UID()), a, &outcome)
	return outcome, err
}

// subscribe stores the selections of related resources that an answer asks for. It reports whether any of them is
// new, in which case the Sync ran without those resources.
func subscribe(w *write.Writer, r *store.Record, a *Answer) (_ *store.Record, lacking bool) {
	next := r.Clone()
	result := a.synced.GetResult()
	next.Composite = cmp.Or(next.GetComposite(), &storev1.CompositeState{})
	lacking = slices.ContainsFunc(result.GetRelated(), func(asked *providerv1.Selection) bool {
		same := func(given *providerv1.Selection) bool { return proto.Equal(asked, given) }
		return !slices.ContainsFunc(r.GetComposite().GetRelated(), same)
	})
	// A failed Sync does not say what the parent depends on, so the earlier selections stay.
	if result.GetDesired() != nil || lacking {
		next.Composite.Related, next.Topics = result.GetRelated(), a.topics
	}
	if lacking {
		countRewrite(w, next.GetComposite())
	}
	w.UpdateStatus(next)
	return next, lacking
}

// apply changes the children, or records in outcome why the changes were refused or held.
func apply(w *write.Writer, r *store.Record, a *Answer, outcome *Outcome) error {
	err := a.problem
	if err == nil {
		err = w.Tx.Try(func() error { return applyChildren(w, r, a.children, outcome) })
		if outcome.planning && err == nil {
			return nil
		}
		if err == nil || errors.Is(err, errHeld) {
			held, err := holdDrops(w, r.UID(), outcome.drops)
			outcome.held = holds.Describe(r, held)
			return err
		}
		if _, refused := errors.AsType[*fault.Error](err); !refused {
			return err
		}
	}
	*outcome = Outcome{Problem: strings.ReplaceAll(err.Error(), "\n", "; "), Retry: true}
	return nil
}

func countRewrite(w *write.Writer, composite *storev1.CompositeState) {
	composite.Rewrites = min(composite.GetRewrites()+1, maxRewrites)
	if composite.GetRewrites() == maxRewrites {
		composite.BackoffUntil = timestamppb.New(w.Now().Add(rewriteBackoff))
	}
}
