package write

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// define registers a KindDefinition's kind. Its resources are judged by Finish, since
// the same write may bring them up to date.
func (e *Editor) define(index int, m *admission.Manifest) {
	var was *catalog.Kind
	if registered := e.Tx.Kinds().Of(m.Key); len(registered) > 0 {
		was = registered[0]
	}
	if was == nil || !proto.Equal(was.Record, m.Defines.Record) {
		e.redefined[index] = was
		e.Tx.SetKinds(m.Key, m.Defines)
	}
}

// checkDefinition returns what is wrong with the kind that a KindDefinition has
// registered in place of was, which may be nil.
func (e *Editor) checkDefinition(source string, was *catalog.Kind) (violations []fault.Violation) {
	kinds := e.Tx.Kinds()
	kind := kinds.Of(source)[0]
	for field, listed := range map[string][]*providerv1.KindName{"spec.children": kind.Record.GetChildren(), "spec.related": kind.Record.GetRelated()} {
		for i, name := range listed {
			if k, part, problem := kinds.Exact(name.GetApiVersion(), name.GetKind()); k == nil {
				violations = append(violations, fault.Field(fieldpath.Index(field, i)+"."+part, problem))
			} else if !k.Namespaced() && field == "spec.children" {
				violations = append(violations, fault.Field(fieldpath.Index(field, i), "has no namespace, and children live in their parent's"))
			}
		}
	}
	slices.SortFunc(violations, func(a, b fault.Violation) int { return strings.Compare(a.Field, b.Field) })
	if path := containing(kinds, kind, kind.Name, map[string]bool{}); path != "" {
		violations = append(violations, fault.Field("spec.children", "the kind would contain itself: "+path))
	}
	if was != nil {
		if err := CheckKinds(e.Tx, source, []*catalog.Kind{was}); err != nil {
			violations = append(violations, fault.Violation{Reason: fault.InUse, Field: "spec", Problem: err.Error()})
		}
	}
	return violations
}

// linkDefinitions makes each changed KindDefinition use what has registered the kinds of
// its children, so that those stay for as long as it does.
func (e *Editor) linkDefinitions() {
	for i := range e.redefined {
		next := e.Tx.Get(e.saved[i].key).Clone()
		next.References, next.Needs = next.GetReferences()[:len(next.GetReferences())-len(next.GetNeeds())], nil
		for _, listed := range e.Tx.Kinds().Of(e.saved[i].key)[0].Record.GetChildren() {
			if source := e.Tx.Kinds().Get(catalog.NameOf(listed)).Source(); source != "" && !slices.Contains(next.GetNeeds(), source) {
				next.Needs = append(next.Needs, source)
			}
		}
		referToNeeds(next)
		e.Tx.Put(next)
	}
}

// containing returns a chain of children from a kind to the one with a Name, or "".
func containing(kinds *catalog.Catalog, from *catalog.Kind, name string, visited map[string]bool) string {
	visited[from.Name] = true
	for _, listed := range from.Record.GetChildren() {
		var rest string
		switch child := kinds.Get(catalog.NameOf(listed)); {
		case child == nil:
		case child.Name == name:
			rest = listed.GetKind()
		case !visited[child.Name]:
			rest = containing(kinds, child, name, visited)
		}
		if rest != "" {
			return from.Title() + " → " + rest
		}
	}
	return ""
}

// maxChecked is the most kinds that a source may have for all their schemas to be compiled
// under the store's lock. Beyond it, a broken schema shows when its kind is first used.
const maxChecked = 100

// CheckKinds refuses the kinds that a source has just registered in place of before,
// if one is broken or its stored resources would not fit it.
func CheckKinds(tx *store.Tx, source string, before []*catalog.Kind) error {
	registered := tx.Kinds().Of(source)
	for _, k := range registered {
		if k.Managed() && len(registered) > maxChecked || slices.Contains(before, k) {
			continue
		}
		if err := k.CheckSchema(); err != nil {
			return fmt.Errorf("the schema of %s: %w", k.Name, err)
		}
	}
	for _, old := range before {
		switch k := tx.Kinds().Get(old.Name); {
		case k == nil && len(tx.OfKind(old.Name, store.Filter{Limit: 1})) > 0:
			return fmt.Errorf("it no longer serves %s, which still has resources", old.Name)
		case k != nil && k != old:
			if err := checkResources(tx, old, k); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkResources(tx *store.Tx, old, k *catalog.Kind) error {
	for _, r := range tx.OfKind(k.Name, store.Filter{}) {
		name := key.Located(r.Key())
		if old.Record.GetKind().GetClass() != k.Record.GetKind().GetClass() {
			return fmt.Errorf("%s would have another sort of controller than %s was created for", k.Name, name)
		}
		if old.Traits().GetFoundBy() != k.Traits().GetFoundBy() {
			return fmt.Errorf("%s would be found in another way than %s was created for", k.Name, name)
		}
		if old.Config() != k.Config() {
			return fmt.Errorf("%s would take another ProviderConfig than %s was created with", k.Name, name)
		}
		declared := proto.CloneOf(r.GetResource())
		declared.Spec = r.Declared()
		if _, violations := admission.Check(tx.Kinds(), declared); len(violations) > 0 {
			return fmt.Errorf("%s would no longer be valid as a %s: %s", name, manifest.KindName("", r.GetResource().GetKind()), violations[0])
		}
	}
	return nil
}

// renewInstances gives a new generation to each resource whose definition would render it
// anew. That holds a wait until it has been, and voids a Sync by the old definition.
func (e *Editor) renewInstances() error {
	tx := e.Tx
	renewed := map[string]bool{}
	for _, s := range e.saved {
		renewed[s.key] = tx.Get(s.key).Generation() != tx.Stored(s.key).Generation() && s.outcome != apiv1.Outcome_OUTCOME_UNCHANGED
	}
	for _, i := range slices.Sorted(maps.Keys(e.redefined)) {
		was, source := e.redefined[i], e.saved[i].key
		kind := tx.Kinds().Of(source)[0]
		if was == nil || !kind.Composite() || was.ProviderKey() == kind.ProviderKey() && proto.Equal(was.Definition(), kind.Definition()) {
			continue
		}
		renewal := graph.NewRenewal(tx, tx.Get(source), "a change of "+key.Short(source))
		for _, r := range tx.OfKind(kind.Name, store.Filter{Live: true}) {
			k := r.Key()
			r = tx.Get(k)
			cause := consent.ToUser(e.saved[i].cause, source, r)
			if renewed[k] {
				next := r.Clone()
				consent.NoteComposite(next, cause)
				renewal.Await(tx.Stored(k), next)
				tx.Put(next)
				continue
			}
			err := renewal.Renew(r, func(next *store.Record) {
				consent.NoteComposite(next, cause)
				// The request to adopt was for what the old definition would have taken over.
				next.Adopt = false
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
