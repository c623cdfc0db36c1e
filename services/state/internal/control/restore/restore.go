// Package restore makes a store that was loaded from a backup safe to serve.
//
// Such a store is out of date in ways that it cannot detect. Its pending writes may have been made or cancelled since,
// and the external resources that it knows may be gone. So a restore keeps the declared resources, and withdraws every
// pending delete and consent to destroy. It marks each ledger as restored, and the worker's next pass does the rest.
//
// A restore may be interrupted and repeated. No replica serves the store until one has finished.
package restore

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/platform/failpoint"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const freezeReason = "the store was restored from a backup; " +
	"apply your current files, and check `setpoint drift` and `setpoint plan` first"

const tokenSuspended = "the token is suspended, since it may have been revoked after the backup; " +
	"if it was not, run `setpoint token reinstate NAME` with the admin token"

// Report says what a restore found.
type Report struct {
	Epoch     string
	Resources int
	Findings  []Finding
}

// Finding is a warning, with the resources or tokens that it concerns.
type Finding struct {
	Message   string
	Resources []string
}

// Run restores a store that was opened with Options.Restoring.
func Run(ctx context.Context, s *store.Store, pipeline *write.Pipeline) (Report, error) {
	if err := s.Walk(ctx, func(page []*store.Record) error { return checkSealed(pipeline.Keys, page) }); err != nil {
		return Report{}, err
	}
	if err := s.BeginEpoch(ctx); err != nil {
		return Report{}, err
	}
	if err := s.Do(ctx, store.Op{Run: freeze}); err != nil {
		return Report{}, err
	}
	// These are sets, since a batch may run twice.
	all := map[string]bool{}
	affected := map[risk]map[string]bool{}
	err := s.Walk(ctx, func(page []*store.Record) error {
		return s.Rewrite(ctx, page, func(tx *store.Tx, r *store.Record) error {
			w := pipeline.Begin(tx, identity.Principal{})
			all[r.UID()] = true
			for _, d := range risksOf(tx, r) {
				if affected[d] == nil {
					affected[d] = map[string]bool{}
				}
				affected[d][key.ShortWithNamespace(r.Key())] = true
				w.Warn(r, "Restored", string(d))
			}
			return restoreRecord(w, r)
		})
	})
	if err != nil {
		return Report{}, err
	}
	failpoint.Hit("restore/before-finish")
	report := Report{Epoch: s.Epoch(), Resources: len(all)}
	for _, d := range allRisks() {
		if len(affected[d]) > 0 {
			report.Findings = append(report.Findings, Finding{string(d), slices.Sorted(maps.Keys(affected[d]))})
		}
	}
	// People may have signed out after the backup.
	if err := s.EndAllSessions(ctx); err != nil {
		return Report{}, err
	}
	suspended, err := suspendTokens(ctx, s)
	if err != nil {
		return Report{}, err
	}
	if len(suspended) > 0 {
		report.Findings = append(report.Findings, Finding{tokenSuspended, suspended})
	}
	return report, s.FinishRestore(ctx)
}

// suspendTokens suspends every stored token that is neither revoked nor expired, and returns their names.
func suspendTokens(ctx context.Context, s *store.Store) (suspended []string, err error) {
	tokens, err := s.Tokens(ctx, "", math.MaxInt32)
	if err != nil {
		return nil, err
	}
	for _, t := range tokens {
		if t.GetRevokeTime() == nil && t.GetExpireTime().AsTime().After(time.Now()) {
			suspended = append(suspended, t.GetName())
		}
	}
	return suspended, s.Do(ctx, store.Op{Run: func(tx *store.Tx) error {
		for _, name := range suspended {
			stored := tx.Token(name)
			token := proto.CloneOf(stored.Token)
			token.SuspendTime = timestamppb.New(tx.Now())
			tx.PutToken(&store.Token{Token: token, Digest: stored.Digest})
		}
		return nil
	}})
}

// checkSealed fails if a sealed value cannot be decrypted. It runs before any change, so that another backup can be
// tried.
func checkSealed(keys *seal.Ring, page []*store.Record) error {
	for _, r := range page {
		if err := keys.Open(r.UID(), r.GetSealed(), &emptypb.Empty{}); err != nil {
			return fmt.Errorf("%s: %w; give every key that was in use, or load another backup",
				key.ShortWithNamespace(r.Key()), err)
		}
	}
	return nil
}

// freeze freezes everything. It keeps the narrower freezes, so that they still apply when this one is lifted.
func freeze(tx *store.Tx) error {
	narrower := slices.DeleteFunc(tx.Freezes(), func(f *apiv1.Freeze) bool { return f.GetScope().GetAll() })
	return tx.SetFreezes(append(narrower, &apiv1.Freeze{
		Scope:  &apiv1.FreezeScope{Scope: &apiv1.FreezeScope_All{All: true}},
		Reason: freezeReason, Actor: tx.Actor(), Time: timestamppb.New(tx.Now()), ByAdmin: true,
	}))
}
