// Package effect defines what is protected, and which external writes are destructive.
//
// The apply, the plan, the worker and the Mark all use these definitions.
package effect

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// The effects of a step.
const (
	Create    = apiv1.Effect_EFFECT_CREATE
	Update    = apiv1.Effect_EFFECT_UPDATE
	Trim      = apiv1.Effect_EFFECT_TRIM
	Replace   = apiv1.Effect_EFFECT_REPLACE
	Delete    = apiv1.Effect_EFFECT_DELETE
	Recreate  = apiv1.Effect_EFFECT_RECREATE
	Overwrite = apiv1.Effect_EFFECT_OVERWRITE
)

const idBytes = 12

// Name spells an effect in lower case.
func Name(e apiv1.Effect) string { return strings.ToLower(strings.TrimPrefix(e.String(), "EFFECT_")) }

// Protection says why an external resource is protected, or returns "" if it is not.
func Protection(traits *providerv1.Traits, l *workerv1.Ledger) string {
	switch {
	case traits.GetHoldsData():
		return "holds data"
	case l.GetOrigin() == workerv1.Origin_ORIGIN_ADOPTED:
		return "was adopted"
	default:
		return ""
	}
}

// Destructive reports whether a write needs consent. The ledger is the one from before the write.
func Destructive(intent *workerv1.Intent, traits *providerv1.Traits, l *workerv1.Ledger) bool {
	switch intent.GetEffect() {
	case Trim, Overwrite:
		return true
	case Replace, Delete:
		return Protection(traits, l) != "" || intent.GetOverwrites()
	default:
		return false
	}
}

// OfDelete returns the intent to delete the external resource of a ledger.
func OfDelete(traits *providerv1.Traits, l *workerv1.Ledger) *workerv1.Intent {
	return &workerv1.Intent{Effect: Delete, Id: ID(Delete, l), Loss: Loss(traits, l)}
}

// Loss describes what is lost when the external resource of a ledger is deleted.
func Loss(traits *providerv1.Traits, l *workerv1.Ledger) string {
	name := cmp.Or(l.GetLoss(), strconv.Quote(l.GetExternalName()))
	switch {
	case traits.GetHoldsData() && l.GetLoss() != "":
		return name
	case traits.GetHoldsData():
		return name + " and all the data in it"
	case Protection(traits, l) != "":
		return name + ", which was adopted"
	default:
		return name
	}
}

// ID returns the id of an effect on the external resource of a ledger. The details distinguish it from other
// effects of the same type.
func ID(e apiv1.Effect, l *workerv1.Ledger, details ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q %q", e, l.GetTarget(),
		l.GetIdentity(), l.GetIncarnation(), details))
	return hex.EncodeToString(sum[:idBytes])
}
