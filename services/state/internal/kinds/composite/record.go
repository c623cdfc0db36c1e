package composite

import (
	"cmp"
	"errors"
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
	// After maxRewrites Syncs in a row that each rewrote a child, the next waits for rest.
	maxRewrites = 50
	rest        = 10 * time.Second
)

// Outcome is what became of an answer.
type Outcome struct {
	// Again says that Sync lacked related resources, and must be called again at once.
	Again bool
	// Problem is why no child was changed. Retry says that it may pass without a wake-up.
	Problem string
	Retry   bool
	// Recheck, if positive, is when another Sync is due without a wake-up.
	Recheck time.Duration
	// Results are those of the children that were applied or pruned.
	Results []*apiv1.Result
	Waiting []Waiting
	// Moved has the former key of each child that was renamed, by its new one.
	Moved map[string]string

	// Holdup is what keeps a child from being made or dropped for now.
	Holdup string

	// planning says that the answer is for a plan, which goes on past a hold to show what would follow the approval.
	planning bool
	// changed says that a child has gone which the answer rests on.
	changed bool
	// stale says that a child has stayed as it is for want of a value.
	stale bool
	// postponed has the keys of the children that a later Sync is to change or drop.
	postponed []string
	// drops has, by UID, the deletes that need an approval. Held describes those that lack it,
	// in which case no child was changed.
	drops map[string]*storev1.Hold
	held  string
}

// Waiting is a child that cannot be worked out without another.
type Waiting struct{ Key, For string }

// Begin returns the outcome of an answer before any child has been looked at. It reports false if the answer is out
// of date. Whatever has overtaken it has asked for another pass.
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
		outcome.Problem, outcome.Retry = "the provider's answer is empty", true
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
		a = Read(w.Pipeline, w.Kinds(), a.synced)
	}
	if a.badSelection != nil {
		outcome.Problem, outcome.Retry = a.badSelection.Error(), true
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

// follow stores what a parent has asked for, and reports whether it was not given all of that.
func subscribe(w *write.Writer, r *store.Record, a *Answer) (_ *store.Record, lacking bool) {
	next, result := r.Clone(), a.synced.GetResult()
	next.Composite = cmp.Or(next.GetComposite(), &storev1.CompositeState{})
	lacking = slices.ContainsFunc(result.GetRelated(), func(asked *providerv1.Selection) bool {
		return !slices.ContainsFunc(r.GetComposite().GetRelated(), func(given *providerv1.Selection) bool { return proto.Equal(asked, given) })
	})
	// A call that failed says nothing of what the parent depends on.
	if result.GetDesired() != nil || lacking {
		next.Composite.Related, next.Topics = result.GetRelated(), a.topics
	}
	if lacking {
		countRewrite(w, next.GetComposite())
	}
	w.UpdateStatus(next)
	return next, lacking
}

// apply changes the children, or else notes in outcome why they were refused or held.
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

func countRewrite(w *write.Writer, family *storev1.CompositeState) {
	if family.Rewrites = min(family.GetRewrites()+1, maxRewrites); family.GetRewrites() == maxRewrites {
		family.BackoffUntil = timestamppb.New(w.Now().Add(rest))
	}
}
