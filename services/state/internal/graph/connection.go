package graph

import (
	"fmt"
	"maps"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Owns reports whether secret is the connection secret of the resource with a UID.
func Owns(uid string, secret *store.Record) bool {
	return secret.GetParent() == "" && slices.ContainsFunc(secret.Meta().GetOwnerReferences(),
		func(o *apiv1.OwnerReference) bool { return o.GetUid() == uid })
}

// MayWrite reports whether secret is owner's connection secret, or was that of the
// same thing and may become it again.
func MayWrite(tx *store.Tx, owner, secret *store.Record) bool {
	if Owns(owner.UID(), secret) {
		return true
	}
	// What a resource reads, it cannot also write.
	return secret.GetReleasedFrom() == thingName(tx, owner) && !slices.Contains(owner.ReferenceKeys(), secret.Key())
}

// thingName names the thing of a managed resource as its manifest does.
func thingName(tx *store.Tx, r *store.Record) string {
	kind := tx.KindOf(r)
	return fmt.Sprintf("%s %s %q", kind.Name, r.ConfigKey(), ExternalName(kind, r))
}

// OwnerReference returns the mark that owner leaves on its connection secret or its child.
func OwnerReference(owner *store.Record) []*apiv1.OwnerReference {
	o := owner.GetResource()
	return []*apiv1.OwnerReference{{ApiVersion: o.GetApiVersion(), Kind: o.GetKind(), Name: o.GetMetadata().GetName(), Uid: owner.UID()}}
}

// WriteConnectionSecret brings the connection secret of owner, which has yet to
// be Put, in line with a name (or none) and its values. It reports false, and does
// nothing, if that name is taken by another Secret.
func WriteConnectionSecret(tx *store.Tx, k *seal.Ring, owner *store.Record, name string, values map[string][]byte, keepOthers bool) (bool, error) {
	var secret *store.Record
	if name != "" {
		if secret = tx.Get(SecretKey(owner, name)); secret != nil && !MayWrite(tx, owner, secret) {
			return false, nil
		}
	}
	if owner.GetConnectionSecret() != name {
		// A Secret that is merely dropped from the spec may be a password's only copy
		// in a user's reach, so it goes only when another takes its place.
		ReleaseConnectionSecret(tx, owner, name == "")
	}
	if owner.ConnectionSecret = name; name == "" {
		return true, nil
	}
	isNew := !Owns(owner.UID(), secret)
	if secret = secret.Clone(); secret == nil {
		secret = NewRecord(tx, tx.Kinds().Get(catalog.Secret), owner.Namespace(), name)
	}
	if isNew {
		secret.Resource.Metadata.OwnerReferences, secret.ReleasedFrom = OwnerReference(owner), ""
		secret.InheritedKeys = slices.Sorted(maps.Keys(secret.GetValueGenerations()))
	}
	kept := secret.GetInheritedKeys()
	if keepOthers {
		kept = slices.Collect(maps.Keys(secret.GetValueGenerations()))
	}
	values, err := withKept(k, secret, kept, values)
	if err != nil {
		return true, err
	}
	changed, err := SetValues(tx, k, secret, values)
	if err != nil || len(changed) == 0 && !isNew {
		return true, err
	}
	tx.Renew(secret, "written for "+owner.ShortName())
	if err := ShowStored(tx, secret); err != nil {
		return true, err
	}
	tx.Put(secret)
	tx.WakeUsers(SecretKey(owner, name), workerv1.Lane_LANE_BULK)
	return true, Rotate(tx, map[string]Rotation{SecretKey(owner, name): {Keys: changed, Cause: consent.Outgoing(owner)}})
}

// withKept adds to values those of a Secret's keys that are to stay.
func withKept(k *seal.Ring, secret *store.Record, kept []string, values map[string][]byte) (map[string][]byte, error) {
	if len(kept) == 0 {
		return values, nil
	}
	old, err := Values(k, secret)
	all := map[string][]byte{}
	for _, name := range kept {
		all[name] = old[name]
	}
	maps.Copy(all, values)
	return all, err
}

// ReleaseConnectionSecret removes owner's connection secret. One that is to be
// kept, or that something holds up, becomes an ordinary Secret instead.
func ReleaseConnectionSecret(tx *store.Tx, owner *store.Record, keep bool) {
	if owner.GetConnectionSecret() == "" {
		return
	}
	secret := tx.Get(SecretKey(owner, owner.GetConnectionSecret()))
	if !Owns(owner.UID(), secret) {
		return
	}
	if !keep && len(Children(tx, secret)) == 0 && holdup(tx, secret, Users(tx, []*store.Record{secret}, store.Filter{Limit: 1})[secret.UID()]) == "" {
		tx.Remove(secret)
		return
	}
	secret = secret.Clone()
	secret.Resource.Metadata.OwnerReferences, secret.ReleasedFrom, secret.InheritedKeys = nil, thingName(tx, owner), nil
	tx.Put(secret)
}
