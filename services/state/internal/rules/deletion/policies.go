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

// PolicyDigest returns a digest of the inputs that can affect the deletion policies of a composite resource's children.
func PolicyDigest(tx rules.Reader, r *store.Record) []byte {
	kind := tx.KindOf(r)
	inputs := kind.FixedPolicies()
	if inputs == "" {
		inputs = r.Declared() + "\n" + kind.Record.GetConfig()
	}
	sum := sha256.Sum256([]byte(inputs))
	return sum[:]
}

// Unconfirmed returns a protected descendant of r whose deletionPolicy of Delete may be out of date, or nil. That
// is the case while r's latest spec, which may say to keep it, has not reached r's children.
func Unconfirmed(tx rules.Reader, r *store.Record) *store.Record {
	if r.GetComposite() == nil || !tx.KindOf(r).Composite() {
		return nil
	}
	if bytes.Equal(r.GetComposite().GetPolicyDigest(), PolicyDigest(tx, r)) {
		return nil
	}
	for _, descendant := range ownership.Descendants(tx, r) {
		if !descendant.HasExternal() || descendant.GetDeleteData() {
			continue
		}
		verdict := consent.JudgeDelete(holds.Subject(tx, descendant), &consent.Cause{Type: consent.Delete})
		if verdict.Needed && verdict.Source == consent.ByPolicy {
			return descendant
		}
	}
	return nil
}
