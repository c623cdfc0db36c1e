// Package binding says which external resource a managed resource is bound to, and keeps two resources
// from managing the same one.
package binding

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strconv"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// allParts stands for every part of a shared thing.
const allParts = "*"

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawStdEncoding.EncodeToString(sum[:18])
}

// Identities names, across all targets, what a ledger of a kind is bound to: a
// thing, or each of its parts. It is empty if there is nothing.
func Identities(kind string, l *workerv1.Ledger) []string {
	if l.GetIdentity() == "" {
		return nil
	}
	thing := digest(kind + strconv.Quote(l.GetTarget()) + l.GetIdentity())
	switch {
	case len(l.GetParts()) == 0:
		return []string{thing}
	case slices.Contains(l.GetParts(), allParts):
		return []string{thing + "/"}
	}
	identities := make([]string, len(l.GetParts()))
	for i, part := range l.GetParts() {
		identities[i] = thing + "/" + digest(part)
	}
	return identities
}

// OtherOwner returns a resource, other than the one with a UID, that holds any of what a
// ledger of a kind names, or nil.
func OtherOwner(tx rules.Reader, kind, uid string, l *workerv1.Ledger) *store.Record {
	identities := Identities(kind, l)
	var owners []string
	if len(identities) > 0 && len(l.GetParts()) > 0 {
		whole := Identities(kind, &workerv1.Ledger{Target: l.GetTarget(), Identity: l.GetIdentity(), Parts: []string{allParts}})[0]
		if identities[0] == whole {
			owners = tx.OwnersUnder(whole)
		}
		identities = append(identities, whole)
		tx.Load(store.Needs{Identities: identities})
	}
	for _, identity := range identities {
		owners = append(owners, tx.Owner(identity))
	}
	for _, owner := range owners {
		if owner != "" && owner != uid {
			return tx.ByUID(owner)
		}
	}
	return nil
}

// OtherOwnerName names, for r's status, the resource that owns the external resource which r names.
// Whoever can read r's namespace reads this, so it names nothing of another.
func OtherOwnerName(r, rival *store.Record) string {
	namespace := rival.Namespace()
	if namespace != "" && namespace != r.Namespace() {
		return "a resource of another namespace"
	}
	return key.ShortWithNamespace(rival.Key())
}

// ExternalName returns the name or id that a managed resource's thing goes by, or
// "" while the target has yet to choose one.
func ExternalName(kind *catalog.Kind, r *store.Record) string {
	meta := r.Meta()
	switch named := meta.GetAnnotations()[manifest.ExternalName]; {
	case r.Bound():
		return r.GetLedger().GetExternalName()
	case kind.Traits().GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME:
		return cmp.Or(named, r.GetOriginalName(), meta.GetName())
	default:
		return named
	}
}

// NamedToAdopt reports whether r's external name asks to take over a thing that has it. A
// name that a parent has worked out is no person's consent, even once that parent has gone.
func NamedToAdopt(tx rules.Reader, r *store.Record) bool {
	return r.Meta().GetAnnotations()[manifest.ExternalName] != "" &&
		!r.GetLedger().GetEstablished() && !r.GetDerivedName() && !ownership.Composed(tx, r)
}
