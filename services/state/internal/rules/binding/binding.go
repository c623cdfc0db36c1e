// Package binding says which external resource a managed resource is bound to, and which external resources are
// inside which. Its identities let the store keep two resources from managing the same external resource.
package binding

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// allParts stands for every part of an external resource that several resources can share.
const allParts = "*"

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawStdEncoding.EncodeToString(sum[:18])
}

// Identities returns the ids under which the ownership of a ledger's external resource is recorded: one for the
// whole, or one for each part. They are unique across kinds and targets. It returns nil if the ledger is not bound.
func Identities(kind string, l *workerv1.Ledger) []string {
	if l.GetIdentity() == "" {
		return nil
	}
	whole := digest(kind + strconv.Quote(l.GetTarget()) + l.GetIdentity())
	switch {
	case len(l.GetParts()) == 0:
		return []string{whole}
	case slices.Contains(l.GetParts(), allParts):
		return []string{whole + "/"}
	}
	identities := make([]string, len(l.GetParts()))
	for i, part := range l.GetParts() {
		identities[i] = whole + "/" + digest(part)
	}
	return identities
}

// OtherOwner returns a resource that owns any part of the external resource which a ledger names, or nil. It
// ignores the resource with the given UID.
func OtherOwner(tx rules.Reader, kind, uid string, l *workerv1.Ledger) *store.Record {
	identities := Identities(kind, l)
	var owners []string
	if len(identities) > 0 && len(l.GetParts()) > 0 {
		everyPart := &workerv1.Ledger{Target: l.GetTarget(), Identity: l.GetIdentity(), Parts: []string{allParts}}
		whole := Identities(kind, everyPart)[0]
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

// OtherOwnerName names, for r's status, the other owner of r's external resource. Anyone who can read r's namespace
// can read that status, so an owner in another namespace is not named.
func OtherOwnerName(r, owner *store.Record) string {
	namespace := owner.Namespace()
	if namespace != "" && namespace != r.Namespace() {
		return "a resource of another namespace"
	}
	return key.ShortWithNamespace(owner.Key())
}

// ExternalName returns the name or id of a managed resource's external resource. It returns "" if the target
// assigns the id and has not done so yet.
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

// NamedToAdopt reports whether r's external-name annotation is a request to adopt the external resource with that
// name. A name that a parent has rendered is never such a request, even after the parent has been deleted.
func NamedToAdopt(tx rules.Reader, r *store.Record) bool {
	return r.Meta().GetAnnotations()[manifest.ExternalName] != "" &&
		!r.GetLedger().GetEstablished() && !r.GetDerivedName() && !ownership.Composed(tx, r)
}

// NameInField returns the name of r's external resource, given the field of forProvider that has it. It returns "" if
// there is no such field, no external resource or no r.
func NameInField(r *store.Record, field string) string {
	if field == "" || !r.HasExternal() {
		return ""
	}
	field = gjson.Escape(field)
	return cmp.Or(gjson.Get(r.Declared(), "forProvider."+field).Str, gjson.Get(r.Status(), "atProvider."+field).Str)
}

// ToBeCreated reports whether r can get an external resource only by creating one, and has none yet.
func ToBeCreated(tx rules.Reader, r *store.Record) bool {
	envelope, _ := catalog.ParseEnvelope(r.Declared()) // It has passed its schema.
	return !r.HasExternal() && !r.GetAdopt() && !NamedToAdopt(tx, r) && envelope.May(catalog.Create)
}
