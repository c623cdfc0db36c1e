package graph

import (
	"bytes"
	"crypto/sha256"

	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Rendering returns a digest of all that users have said which can decide whether a
// composite's children are to be kept.
func Rendering(tx *store.Tx, r *store.Record) []byte {
	kind := tx.KindOf(r)
	said := kind.FixedPolicies()
	if said == "" {
		said = r.Declared() + "\n" + kind.Record.GetConfig()
	}
	sum := sha256.Sum256([]byte(said))
	return sum[:]
}

// Unconfirmed returns a protected resource below r whose policy would let a delete destroy
// it, if r's latest spec has yet to reach its children: that spec may say to keep it.
func Unconfirmed(tx *store.Tx, r *store.Record) *store.Record {
	if r.GetFamily() == nil || !tx.KindOf(r).Composite() || bytes.Equal(r.GetFamily().GetRendered(), Rendering(tx, r)) {
		return nil
	}
	for _, below := range Descendants(tx, r) {
		if !below.HasExternal() || below.GetDeleteData() {
			continue
		}
		if v := consent.JudgeDelete(Subject(tx, below), &consent.Cause{Type: consent.Delete}); v.Needed && v.Source == consent.ByPolicy {
			return below
		}
	}
	return nil
}
