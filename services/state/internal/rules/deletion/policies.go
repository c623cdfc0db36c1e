package deletion

import (
	"bytes"
	"crypto/sha256"

	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// PolicyDigest returns a digest of all that users have said which can decide whether a
// composite's children are to be kept.
func PolicyDigest(tx rules.Reader, r *store.Record) []byte {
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
func Unconfirmed(tx rules.Reader, r *store.Record) *store.Record {
	if r.GetComposite() == nil || !tx.KindOf(r).Composite() || bytes.Equal(r.GetComposite().GetPolicyDigest(), PolicyDigest(tx, r)) {
		return nil
	}
	for _, below := range ownership.Descendants(tx, r) {
		if !below.HasExternal() || below.GetDeleteData() {
			continue
		}
		if v := consent.JudgeDelete(holds.Subject(tx, below), &consent.Cause{Type: consent.Delete}); v.Needed && v.Source == consent.ByPolicy {
			return below
		}
	}
	return nil
}
