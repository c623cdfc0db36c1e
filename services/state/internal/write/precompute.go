package write

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/rules/fields"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// slowBytes is the size from which specs are not parsed under the store's lock.
const slowBytes = 32 << 10

// Precomputed returns the result of compute, which may depend only on the kinds, on r and on text. If those are large,
// or r's kind has validation rules, the result is computed without the store's lock; see store.Precomputed. The name
// tells one computation from another. The record r may be nil, and the caller must not modify the result.
func Precomputed[T any](
	w *Writer, name string, kind *catalog.Kind, r *store.Record, text string, compute func() (T, error),
) (T, error) {
	s, err := kind.Schema()
	slow := len(r.GetResource().GetSpec())+len(r.Status())+len(text) > slowBytes || err == nil && s.HasRules()
	inputs := func() []byte {
		prefix := fmt.Appendf(nil, "%s %p %d %s", name, kind, len(text), text)
		// The error can be ignored, because a record that cannot be encoded fails when it is stored.
		all, _ := proto.MarshalOptions{Deterministic: true}.MarshalAppend(prefix, r)
		return all
	}
	return store.Precomputed(w.Tx, slow, inputs, compute)
}

// checked is the result of Pipeline.Check.
type checked struct {
	manifest   *admission.Manifest
	violations []fault.Violation
}

// CheckEdited is Check for a manifest that was made of stored ones of a kind, as by a merge or a rollback.
func (w *Writer) CheckEdited(kind *catalog.Kind, r *apiv1.Resource) (*admission.Manifest, []fault.Violation, error) {
	return w.checkAgain(kind, r, admission.Stored)
}

// CheckPatched is Check for a manifest that a client's patch has made of a stored resource of a kind.
func (w *Writer) CheckPatched(kind *catalog.Kind, r *apiv1.Resource) (*admission.Manifest, []fault.Violation, error) {
	return w.checkAgain(kind, r, admission.Written)
}

func (w *Writer) checkAgain(
	kind *catalog.Kind, r *apiv1.Resource, form admission.Form,
) (*admission.Manifest, []fault.Violation, error) {
	name := fmt.Sprint("check ", form)
	c, err := Precomputed(w, name, kind, &store.Record{Resource: r}, "", func() (c checked, _ error) {
		c.manifest, c.violations = w.check(w.Kinds(), r, form)
		return c, nil
	})
	return c.manifest, c.violations, err
}

// CheckTransition enforces the immutable fields and the transition rules of the schema of an edit's kind.
func (w *Writer) CheckTransition(edit Edit) ([]fault.Violation, error) {
	m := edit.Wanted
	if !edit.SpecChanged() {
		return nil, nil
	}
	return Precomputed(w, "transition of "+m.Key, m.Kind, edit.Live, m.Spec, func() ([]fault.Violation, error) {
		return fields.CheckTransition(m.Kind, m.Key, edit.Live.Declared(), m.Spec)
	})
}
