package managed

import (
	"crypto/rand"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds/secret"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// missingValue is a key that a Secret lacks, and that a resource asks to have generated.
type missingValue struct{ secret, key string }

// missingValues returns what must be generated for an edit. Nothing is generated for an external resource that exists
// or may, since a new password would lock out whatever uses the present one. Such a resource waits for its Secret.
func missingValues(w *write.Writer, edit write.Saved) (missing []missingValue) {
	if len(edit.Generated) == 0 {
		return nil
	}
	r := w.Get(edit.Key)
	if r.Deleting() || !binding.ToBeCreated(w, r) {
		return nil
	}
	for _, ref := range edit.Generated {
		k := r.Referent(ref.Spelling())
		stored := w.Get(k)
		_, has := stored.GetValueGenerations()[ref.Key]
		// There is no key if the reference is in initProvider, and forProvider overrides it.
		if k != "" && !has && !stored.Deleting() && ownership.SecretOwner(w, stored) == nil {
			missing = append(missing, missingValue{k, ref.Key})
		}
	}
	return missing
}

// CheckEdits refuses to generate a value in a Secret that the caller may not write. A parent's children have been
// checked for the Secrets that they use.
func (strategy) CheckEdits(e *write.Editor, edits []write.Saved) {
	for _, edit := range edits {
		for _, missing := range missingValues(e.Writer, edit) {
			err := e.Principal.Check(identity.Write(e.Tx.DryRun()), missing.secret)
			if err != nil && !ownership.Composed(e, e.Get(edit.Key)) {
				e.Refuse(edit.Index, edit.Key, fault.Violation{Reason: fault.PermissionDenied, Problem: err.Error()})
			} else if secret.Immutable(e.Get(missing.secret)) {
				e.Refuse(edit.Index, edit.Key, fault.Field("spec", key.Short(missing.secret)+
					" is immutable, so its key "+missing.key+" cannot be generated; name another Secret"))
			}
		}
	}
}

// FinishEdits generates values once the Secrets of the same request are stored, so that those take precedence.
func (strategy) FinishEdits(e *write.Editor, edits []write.Saved) error {
	for _, edit := range edits {
		for _, missing := range missingValues(e.Writer, edit) {
			if err := generate(e.Writer, missing, e.Get(edit.Key)); err != nil {
				return err
			}
		}
	}
	return nil
}

// generate adds a random value to a Secret, which it creates if need be. The Secret is an ordinary one, so it outlives
// the resource, as a final snapshot with that password does.
func generate(w *write.Writer, missing missingValue, user *store.Record) (err error) {
	old := w.Get(missing.secret)
	next := old.Clone()
	var values map[string][]byte
	if old == nil {
		_, namespace, name := key.Split(missing.secret)
		next = w.NewRecord(w.Kinds().Get(catalog.Secret), namespace, name)
		next.GeneratedFor = user.UID()
	} else if values, err = secrets.Values(w.Keys, old); err != nil {
		return err
	}
	values = merge.Map(values, nil, map[string][]byte{missing.key: []byte(rand.Text())})
	changed, err := secrets.SetValues(w.Keys, w.Tx.SealKey(), next, values)
	if err != nil {
		return err
	}
	next.GeneratedValues = merge.Map(next.GetGeneratedValues(), nil, map[string]string{missing.key: user.KindName()})
	cause := write.Cause{Reason: "generated for " + user.ShortName(), NewGeneration: true}
	if err := w.Update(old, next, cause); err != nil {
		return err
	}
	w.Event(user, "Generated", "generated the key "+missing.key+" of "+key.Short(missing.secret))
	return secret.InvalidateUsers(w, map[string]secret.Change{missing.secret: {Keys: changed}})
}

// releaseGenerated makes ordinary values of those that r's external resource was created with, so that another resource
// may adopt it with them.
func releaseGenerated(w *write.Writer, r *store.Record) {
	if len(w.KindOf(r).Record.GetSpellings().GetGenerators()) == 0 ||
		r.GetLedger().GetOrigin() != workerv1.Origin_ORIGIN_CREATED {
		return
	}
	_, forProvider, _ := catalog.ParseSpec(r.Declared()) // It has passed its schema.
	used, _ := reference.Within(forProvider)
	for _, ref := range used {
		if stored := w.Get(r.Referent(ref.Spelling())); stored.GetGeneratedValues()[ref.Key] == r.KindName() {
			next := stored.Clone()
			delete(next.GetGeneratedValues(), ref.Key)
			w.UpdateStatus(next)
		}
	}
}
