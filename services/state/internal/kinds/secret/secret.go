// Package secret is the strategy for the built-in kind Secret.
//
// A Secret's values are stored only in sealed form. When one changes, every bound resource that uses it gets a new
// generation.
package secret

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/reference"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/rules/conditions"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/policies"
	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Registration registers the kind.
func Registration() write.Registration {
	return write.Registration{
		Builtin: &catalog.Builtin{Kind: &apiv1.Kind{
			Version: "v1", Kind: "Secret", Plural: "secrets", Class: apiv1.KindClass_KIND_CLASS_DATA, Namespaced: true,
			Description: "Values that are sealed in the store and reach only the calls that need them.",
			SpecSchema:  catalog.SchemaOf[spec](),
		}},
		New: func() write.Strategy { return strategy{} },
	}
}

type strategy struct{ write.Defaults }

func (strategy) Check(c *admission.Checker) {
	s := parseSpec(c.Spec)
	c.Refuse("type", s.typeProblem())
	c.Spec = s.String()
	if c.Given == "{}" {
		c.Given = ""
	}
}

// Merge keeps the values that others have added. A manifest without values keeps all of them, since a Secret is
// exported without its values. It also keeps the type and immutable, which cannot be taken back.
func (strategy) Merge(w *write.Writer, live *store.Record, given, merged *admission.Manifest) (err error) {
	merged.Spec = parseSpec(live.Declared(), given.Given).String()
	merged.Values, err = secrets.Values(w.Keys, live)
	if len(given.Values) > 0 {
		merged.Values = merge.Map(merged.Values, live.GetApplied().GetSecretKeys(), given.Values)
	}
	return err
}

// Validate requires the keys of the Secret's type. It refuses to change the type, an immutable Secret or a connection
// secret.
func (strategy) Validate(w *write.Writer, edit write.Edit) ([]fault.Violation, error) {
	live, wanted := parseSpec(edit.Live.Declared()), parseSpec(edit.Wanted.Spec)
	owner := ownership.SecretOwner(w, edit.Live)
	sameValues := true
	if owner != nil || live.Immutable {
		values, err := secrets.Values(w.Keys, edit.Live)
		if err != nil {
			return nil, err
		}
		sameValues = maps.EqualFunc(values, edit.Wanted.Values, bytes.Equal)
	}
	const advice = "; delete the Secret first, or use another name"
	var violation fault.Violation
	switch {
	case owner != nil && !sameValues:
		violation = fault.Field("stringData",
			fmt.Sprintf("is the connection secret of %s, which alone writes its values", owner.ShortName()))
	case edit.Live != nil && wanted.Type != live.Type:
		violation = fault.Field("type", "cannot change from "+cmp.Or(live.Type, opaque)+advice)
	case owner != nil && wanted.Immutable:
		violation = fault.Field("immutable", "cannot be set on the connection secret of "+owner.ShortName())
	case live.Immutable && (!wanted.Immutable || !sameValues):
		violation = fault.Field("immutable", "is true, so the Secret cannot be changed"+advice)
	default:
		return wanted.checkKeys(edit.Wanted.Values), nil
	}
	return []fault.Violation{violation}, nil
}

// Declare seals the values. Changing any of them starts a new generation.
func (strategy) Declare(w *write.Writer, edit write.Edit, next *store.Record) (bool, error) {
	changed, err := secrets.SetValues(w.Keys, w.Tx.SealKey(), next, edit.Wanted.Values)
	if len(changed) > 0 || edit.SpecChanged() {
		// Once a user has written a former connection secret, its resource cannot take it back.
		next.ReleasedFrom = ""
	}
	return len(changed) > 0, err
}

func (strategy) Prepare(w *write.Writer, _, next *store.Record) error {
	return conditions.ShowStored(w, next)
}

func (strategy) AfterUpdate(w *write.Writer, old, next *store.Record) {
	if write.GenerationChanged(old, next) && old.Deleting() == next.Deleting() {
		w.Tx.WakeUsers(next.Key(), workerv1.Lane_LANE_BULK)
	}
}

// AfterRemove wakes the owner of a connection secret, which then writes it again.
func (strategy) AfterRemove(w *write.Writer, r *store.Record, _ bool) error {
	if owner := ownership.SecretOwner(w, r); owner != nil {
		w.Tx.Wake(owner.UID(), workerv1.Lane_LANE_EDIT)
	}
	return nil
}

func (strategy) CheckEdits(*write.Editor, []write.Saved) {}

// FinishEdits invalidates the users of all the Secrets of a request together.
func (strategy) FinishEdits(e *write.Editor, edits []write.Saved) error {
	changes := map[string]Change{}
	for _, edit := range edits {
		if changed := secrets.ChangedKeys(edit.Old, e.Get(edit.Key)); len(changed) > 0 {
			changes[edit.Key] = Change{Keys: changed, Cause: edit.Cause}
		}
	}
	return InvalidateUsers(e.Writer, changes)
}

// Change is a change of some of a Secret's values.
type Change struct {
	Keys  []string
	Cause *consent.Cause
}

// InvalidateUsers gives a new generation to each managed resource that has been sent one of the changed values, so
// that a wait blocks until the new value has taken effect. The map's keys are those of the Secrets.
func InvalidateUsers(w *write.Writer, changes map[string]Change) error {
	fanOuts := make(map[string]*storev1.FanOut, len(changes))
	for k, change := range changes {
		fanOuts[k] = &storev1.FanOut{Cause: change.Cause, SecretKeys: change.Keys}
	}
	return w.PassToUsers(fanOuts)
}

// Reach invalidates one user of a Secret, if it uses one of the changed values.
func (strategy) Reach(
	w *write.Writer, invalidation *write.Invalidation, change *storev1.FanOut, secret, user *store.Record,
) error {
	// A create that a policy has judged or held needs a new generation too, so that neither covers the new value.
	if !user.Bound() && (w.EditedNow(user) || len(policies.For(w, user)) == 0) {
		return nil
	}
	affected, err := fieldsUsing(user, secret.Key(), change.GetSecretKeys())
	if err != nil || len(affected) == 0 {
		return err
	}
	return invalidation.Invalidate(user, func(next *store.Record) {
		consent.NoteFields(next, affected, consent.ToUser(change.GetCause(), secret.Key(), next))
	})
}

// fieldsUsing returns the top-level fields of user's forProvider that refer to any of the given keys of a Secret.
func fieldsUsing(user *store.Record, secret string, valueKeys []string) (names []string, err error) {
	_, forProvider, err := catalog.ParseSpec(user.Declared())
	for name, value := range forProvider {
		reference.Replace(value, func(_ string, r reference.Reference) (any, bool) {
			if user.Referent(r.Spelling()) == secret && r.Takes(valueKeys) {
				names = append(names, name)
			}
			return nil, false
		})
	}
	return merge.Set(names, nil, nil), err
}
