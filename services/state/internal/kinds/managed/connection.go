package managed

import (
	"errors"
	"maps"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Connection is what a pass has learned about how to connect to an external resource.
type Connection struct {
	// Secret is the name of the connection secret, or "" for none.
	Secret string
	Values map[string][]byte
	// Partial says that Values has only some of the keys, and that the other stored values must be kept.
	Partial bool
}

// ErrSecretTaken says that a connection secret's name belongs to another Secret.
var ErrSecretTaken = errors.New("the name of the connection secret is taken")

// WriteConnectionSecret updates the connection secret of owner, and returns the keys whose values have changed. The
// caller stores owner, and then invalidates the users of those keys. If the error is ErrSecretTaken, nothing has
// changed.
func WriteConnectionSecret(w *write.Writer, owner *store.Record, c Connection) (changed []string, err error) {
	var old *store.Record
	if c.Secret != "" {
		old = w.Get(references.SecretKey(owner, c.Secret))
	}
	if old != nil && !binding.MayWriteSecret(w, owner, old) {
		return nil, ErrSecretTaken
	}
	if owner.GetConnectionSecret() != c.Secret {
		// The old Secret may hold the only copy of a password that a user can read. So it is deleted only if another one
		// replaces it, and kept if the spec merely stops naming it.
		if err := releaseConnectionSecret(w, owner, c.Secret == ""); err != nil {
			return nil, err
		}
	}
	owner.ConnectionSecret = c.Secret
	if c.Secret == "" {
		return nil, nil
	}

	next := old.Clone()
	if old == nil {
		_, namespace, name := key.Split(references.SecretKey(owner, c.Secret))
		next = w.NewRecord(w.Kinds().Get(catalog.Secret), namespace, name)
	}
	newlyOwned := !ownership.OwnsSecret(owner.UID(), old)
	if newlyOwned {
		next.Meta().OwnerReferences = ownership.ReferenceTo(owner)
		next.ReleasedFrom = ""
		next.InheritedKeys = slices.Sorted(maps.Keys(next.GetValueGenerations()))
	}
	kept := next.GetInheritedKeys()
	if c.Partial {
		kept = slices.Collect(maps.Keys(next.GetValueGenerations()))
	}
	values, err := withKept(w.Keys, next, kept, c.Values)
	if err != nil {
		return nil, err
	}
	changed, err = secrets.SetValues(w.Keys, w.Tx.SealKey(), next, values)
	if err != nil || len(changed) == 0 && !newlyOwned {
		return nil, err
	}
	return changed, w.Update(old, next, write.Cause{Reason: "written for " + owner.ShortName(), NewGeneration: true})
}

// withKept returns values together with the stored values of the keys in kept.
func withKept(
	keys *seal.Ring, secret *store.Record, kept []string, values map[string][]byte,
) (map[string][]byte, error) {
	if len(kept) == 0 {
		return values, nil
	}
	stored, err := secrets.Values(keys, secret)
	all := map[string][]byte{}
	for _, name := range kept {
		all[name] = stored[name]
	}
	maps.Copy(all, values)
	return all, err
}

// connectionSecret returns the connection secret that owner has written, or nil.
func connectionSecret(w *write.Writer, owner *store.Record) *store.Record {
	if name := owner.GetConnectionSecret(); name != "" {
		if secret := w.Get(references.SecretKey(owner, name)); ownership.OwnsSecret(owner.UID(), secret) {
			return secret
		}
	}
	return nil
}

// releaseConnectionSecret removes owner's connection secret. If keep is set, or if its delete would be blocked, it
// becomes an ordinary Secret instead.
func releaseConnectionSecret(w *write.Writer, owner *store.Record, keep bool) error {
	secret := connectionSecret(w, owner)
	if secret == nil {
		return nil
	}
	if !keep && len(ownership.Children(w, secret)) == 0 {
		users := references.Users(w, []*store.Record{secret}, store.Filter{Limit: 1})[secret.UID()]
		if deletion.Blocker(w, secret, users) == "" {
			return w.Remove(secret, false)
		}
	}
	next := secret.Clone()
	next.Meta().OwnerReferences = nil
	next.InheritedKeys = nil
	next.ReleasedFrom = binding.Describe(w, owner)
	return w.Update(secret, next, write.Cause{})
}

// moveConnectionSecret makes the connection secret follow its owner, which is being moved.
func moveConnectionSecret(w *write.Writer, old, next *store.Record) error {
	secret := connectionSecret(w, old)
	if secret == nil {
		return nil
	}
	// It stays where it is if the spec says so.
	envelope, _ := catalog.ParseEnvelope(next.Declared()) // It has passed its schema.
	if envelope.WriteConnectionSecretToRef.Namespace != "" || secret.Namespace() != old.Namespace() {
		next.ConnectionSecret = catalog.NameRef{Name: secret.Name(), Namespace: secret.Namespace()}.From(next.Namespace())
	}
	to := references.SecretKey(next, next.GetConnectionSecret())
	if to != secret.Key() && w.Get(to) != nil {
		return write.MoveError(old, fault.NameTaken,
			"its connection secret cannot follow, since %s exists already", key.ShortWithNamespace(to))
	}
	moved := secret.Clone()
	_, moved.Meta().Namespace, _ = key.Split(to)
	moved.Meta().OwnerReferences = ownership.ReferenceTo(next)
	w.Tx.WakeUsers(to, workerv1.Lane_LANE_BULK)
	return w.Update(secret, moved, write.Cause{})
}
