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
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	// After maxRewrites Syncs in a row that each rewrote a child, the next waits for rest.
	maxRewrites = 50
	rest        = 10 * time.Second
)

// Store stores the answers of Syncs.
type Store struct {
	Tx       *store.Tx
	Key      *seal.Ring
	Schedule sweep.Schedule
	// Planning says that Tx is a plan's view.
	Planning bool
}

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

// Record stores the answer for a composite resource or a KindDefinition, all or nothing.
func (s Store) Record(r *store.Record, a *Answer) (Outcome, error) {
	tx, result := s.Tx, a.synced.GetResult()
	// Whatever has overtaken the answer has asked for another pass.
	if a.synced.GetGeneration() != r.Generation() || r.GetPaused() || r.Deleting() {
		return Outcome{}, nil
	}
	if a.catalog != tx.Kinds() {
		a = Read(tx.Kinds(), a.synced)
	}
	var outcome Outcome
	if failure := result.GetError(); failure != nil {
		outcome.Problem = cmp.Or(failure.GetMessage(), "the provider failed and gave no reason")
		outcome.Retry = failure.GetClass() != providerv1.ErrorClass_ERROR_CLASS_TERMINAL
	} else if result.GetDesired() == nil {
		// An empty answer must never pass for "it has no children".
		outcome.Problem, outcome.Retry = "the provider's answer is empty", true
	}
	if tx.KindOf(r).Name == catalog.Definition {
		return outcome, ShowDefinition(tx, r, outcome.Problem)
	}
	if a.badSelection != nil {
		outcome.Problem, outcome.Retry = a.badSelection.Error(), true
	} else if r, outcome.Again = s.follow(r, a); outcome.Again {
		return Outcome{Again: true}, nil
	}
	if outcome.Problem == "" {
		if err := s.apply(r, a, &outcome); err != nil {
			return outcome, err
		}
	}
	err := s.show(tx.ByUID(r.UID()), a, &outcome)
	return outcome, err
}

// follow stores what a parent has asked for, and reports whether it was not given all of that.
func (s Store) follow(r *store.Record, a *Answer) (_ *store.Record, lacking bool) {
	next, result := r.Clone(), a.synced.GetResult()
	next.Family = cmp.Or(next.GetFamily(), &storev1.Family{})
	lacking = slices.ContainsFunc(result.GetRelated(), func(asked *providerv1.Selection) bool {
		return !slices.ContainsFunc(r.GetFamily().GetRelated(), func(given *providerv1.Selection) bool { return proto.Equal(asked, given) })
	})
	// A call that failed says nothing of what the parent depends on.
	if result.GetDesired() != nil || lacking {
		next.Family.Related, next.Topics = result.GetRelated(), a.topics
	}
	if lacking {
		countRewrite(s.Tx, next.GetFamily())
	}
	s.Tx.Put(next)
	return next, lacking
}

// apply changes the children, or else notes in outcome why they were refused or held.
func (s Store) apply(r *store.Record, a *Answer, outcome *Outcome) error {
	err := a.problem
	if err == nil {
		err = s.Tx.Try(func() error { return s.applyChildren(r, a.children, outcome) })
		if s.Planning && err == nil {
			return nil
		}
		if err == nil || errors.Is(err, errHeld) {
			held, err := holdDrops(s.Tx, r.UID(), outcome.drops)
			outcome.held = graph.DescribeHeld(r, held)
			return err
		}
		if _, refused := errors.AsType[*fault.Error](err); !refused {
			return err
		}
	}
	*outcome = Outcome{Problem: strings.ReplaceAll(err.Error(), "\n", "; "), Retry: true}
	return nil
}

func countRewrite(tx *store.Tx, family *storev1.Family) {
	if family.Rewrites = min(family.GetRewrites()+1, maxRewrites); family.GetRewrites() == maxRewrites {
		family.RestingUntil = timestamppb.New(tx.Now().Add(rest))
	}
}
