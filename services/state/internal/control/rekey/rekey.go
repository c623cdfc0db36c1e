// Package rekey moves a store to a new sealing key while replicas serve it.
//
// A run may be interrupted and repeated at any point. The store requires the earlier keys until a whole run has
// completed. A run makes no new revision.
package rekey

import (
	"context"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Run encrypts every sealed value with the newest key, and returns how many were encrypted with another.
func Run(ctx context.Context, s *store.Store, pipeline *write.Pipeline) (found int, err error) {
	keys := pipeline.Keys
	current := func(r *store.Record) bool {
		return len(r.GetSealed()) == 0 || seal.KeyOf(r.GetSealed()) == keys.Newest()
	}
	reseal := func(tx *store.Tx, r *store.Record) (err error) {
		if current(r) {
			return nil
		}
		if r.Sealed, err = keys.Reseal(tx.SealKey(), r.UID(), r.GetSealed()); err != nil {
			return fmt.Errorf("%s: %w; delete that resource, or restore a backup", key.ShortWithNamespace(r.Key()), err)
		}
		pipeline.Begin(tx, identity.Principal{}).UpdateStatus(r)
		return nil
	}
	err = s.RotateKey(ctx, func() error {
		failpoint.Hit("rotate/after-switch")
		return s.Walk(ctx, func(page []*store.Record) error {
			page = slices.DeleteFunc(page, current)
			found += len(page)
			return s.Rewrite(ctx, page, reseal)
		})
	})
	return found, err
}
