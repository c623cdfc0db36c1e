// Package definition is the strategy for the built-in kind KindDefinition.
//
// A definition registers its kind in the transaction that stores it. An edit is refused if a stored instance would
// no longer be valid, and otherwise gives a new generation to every instance that it may render differently.
package definition

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Registration registers the kind.
func Registration() write.Registration {
	return write.Registration{
		Builtin: &catalog.Builtin{
			Kind: &apiv1.Kind{
				Group: catalog.OwnGroup, Version: "v1", Kind: "KindDefinition", Plural: "kinddefinitions",
				Class:       apiv1.KindClass_KIND_CLASS_SYSTEM,
				Description: "A kind of your own, which exists as soon as this is stored.",
				SpecSchema:  specSchema,
			},
			Right: apiv1.Right_RIGHT_DEFINITIONS,
			// These fields describe other specs, so a $from in them is not a reference of the definition itself.
			OpaquePaths: []string{"schema", "controller.config"},
		},
		New: func() write.Strategy { return strategy{} },
	}
}

type strategy struct{ write.Defaults }

// Check builds the kind that the definition registers.
func (strategy) Check(c *admission.Checker) {
	defined, invalid := catalog.FromDefinition(c.Name, c.Spec)
	if invalid != nil {
		c.Refuse(invalid.Path, invalid.Problem)
		return
	}
	if other := c.Kinds.WithFullName(defined.Name); other != nil && other.Source() != c.Key {
		c.Refuse("spec.kind", fmt.Sprintf("%s is registered already, by %s", defined.Name, key.Short(other.Source())))
	}
	c.Defines = defined
	if defined.Composite() {
		c.Refuse("spec.controller.provider", names.Problem(defined.Record.GetKind().GetProvider()))
		provider := defined.ProviderKey()
		c.References = append(c.References, &storev1.Reference{Key: provider, Spelling: key.Short(provider)})
	}
}

// Complete registers the kind at once, since the rest of the request may be of that kind.
func (strategy) Complete(w *write.Writer, edit write.Edit, _ *store.Record) error {
	w.Tx.SetKinds(edit.Wanted.Key, edit.Wanted.Defines)
	return nil
}

func (strategy) AfterRemove(w *write.Writer, r *store.Record, _ bool) error {
	w.Tx.SetKinds(r.Key())
	return nil
}

// definedBy returns the kind that the definition with a key has registered, or nil.
func definedBy(kinds *catalog.Catalog, k string) *catalog.Kind {
	if registered := kinds.Of(k); len(registered) > 0 {
		return registered[0]
	}
	return nil
}

// redefinition is an edit that has changed a kind. The field before is nil if the kind is new.
type redefinition struct {
	write.Saved
	before, after *catalog.Kind
}

func redefinitions(e *write.Editor, edits []write.Saved) (all []redefinition) {
	for _, edit := range edits {
		before, after := definedBy(e.KindsBefore, edit.Key), definedBy(e.Kinds(), edit.Key)
		if before == nil || !proto.Equal(before.Record, after.Record) {
			all = append(all, redefinition{edit, before, after})
		}
	}
	return all
}

// CheckEdits validates the kinds once the whole request is saved, because the same request may also define the
// kinds of their children and update their instances.
func (strategy) CheckEdits(e *write.Editor, edits []write.Saved) {
	for _, d := range redefinitions(e, edits) {
		e.Refuse(d.Index, d.Key, checkListedKinds(e.Kinds(), d.after)...)
		if d.before == nil {
			continue
		}
		if err := e.CheckKinds(d.Key, []*catalog.Kind{d.before}); err != nil {
			e.Refuse(d.Index, d.Key, fault.Violation{Reason: fault.InUse, Field: "spec", Problem: err.Error()})
		}
	}
}

// checkListedKinds validates the kinds that a definition lists as its children and as related.
func checkListedKinds(kinds *catalog.Catalog, kind *catalog.Kind) (violations []fault.Violation) {
	check := func(field string, listed []*providerv1.KindName, namespaced bool) {
		for i, name := range listed {
			path := fieldpath.Index(field, i)
			if k, part, problem := kinds.Exact(name.GetApiVersion(), name.GetKind()); k == nil {
				violations = append(violations, fault.Field(path+"."+part, problem))
			} else if namespaced && !k.Namespaced() {
				violations = append(violations, fault.Field(path, "has no namespace, and children live in their parent's"))
			}
		}
	}
	check("spec.children", kind.Record.GetChildren(), true)
	check("spec.related", kind.Record.GetRelated(), false)
	if path := pathTo(kinds, kind, kind.Name, map[string]bool{}); path != "" {
		violations = append(violations, fault.Field("spec.children", "the kind would contain itself: "+path))
	}
	return violations
}

// pathTo returns a chain of child kinds from one kind to the kind with a full name, or "".
func pathTo(kinds *catalog.Catalog, from *catalog.Kind, name string, visited map[string]bool) string {
	visited[from.Name] = true
	for _, listed := range from.Record.GetChildren() {
		var rest string
		switch child := kinds.Listed(listed); {
		case child == nil:
		case child.Name == name:
			rest = listed.GetKind()
		case !visited[child.Name]:
			rest = pathTo(kinds, child, name, visited)
		}
		if rest != "" {
			return from.Title() + " → " + rest
		}
	}
	return ""
}

func (strategy) FinishEdits(e *write.Editor, edits []write.Saved) error {
	for _, d := range redefinitions(e, edits) {
		dependOnChildKinds(e.Writer, d)
		if err := invalidateInstances(e.Writer, d); err != nil {
			return err
		}
	}
	return nil
}

// dependOnChildKinds makes a definition use the Providers and definitions of its children's kinds, so that they
// cannot be deleted before it.
func dependOnChildKinds(w *write.Writer, d redefinition) {
	var needs []string
	for _, listed := range d.after.Record.GetChildren() {
		if source := w.Kinds().Listed(listed).Source(); source != "" && !slices.Contains(needs, source) {
			needs = append(needs, source)
		}
	}
	next := w.Get(d.Key).Clone()
	inSpec := next.GetReferences()[:len(next.GetReferences())-len(next.GetNeeds())]
	write.SetReferences(next, inSpec, needs)
	w.UpdateStatus(next)
}

// invalidateInstances gives a new generation to each instance that the edit may render differently. A wait then
// blocks until the instance has been rendered again, and the answer of a Sync with the old definition is discarded.
func invalidateInstances(w *write.Writer, d redefinition) error {
	if d.before == nil || !d.after.Composite() {
		return nil
	}
	if d.before.ProviderKey() == d.after.ProviderKey() && proto.Equal(d.before.Definition(), d.after.Definition()) {
		return nil
	}
	return w.PassToInstances(d.after, &storev1.FanOut{Cause: d.Cause})
}

// Reach passes the edit of a definition on to one instance.
func (strategy) Reach(
	w *write.Writer, invalidation *write.Invalidation, change *storev1.FanOut, definition, instance *store.Record,
) error {
	cause := consent.ToUser(change.GetCause(), definition.Key(), instance)
	// The same request may have edited the instance too, and one new generation is enough for both.
	if w.EditedNow(instance) {
		next := instance.Clone()
		consent.NoteComposite(next, cause)
		invalidation.Await(w.Stored(instance.Key()), next)
		w.UpdateStatus(next)
		return nil
	}
	return invalidation.Invalidate(instance, func(next *store.Record) {
		consent.NoteComposite(next, cause)
		// An earlier --adopt applied only to the children of the old definition.
		next.Adopt = false
	})
}
