package write

import (
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// maxCompiledKinds is the largest number of kinds for which all of a Provider's schemas are compiled under the
// store's lock. With more kinds, a broken schema is found when its kind is first used.
const maxCompiledKinds = 100

// CheckKinds validates the kinds that a Provider or a KindDefinition has just registered in place of before. It
// fails if a schema is broken, or if a stored resource would no longer be valid.
func (w *Writer) CheckKinds(source string, before []*catalog.Kind) error {
	registered := w.Kinds().Of(source)
	for _, kind := range registered {
		if kind.Managed() && len(registered) > maxCompiledKinds || slices.Contains(before, kind) {
			continue
		}
		if err := kind.CheckSchema(); err != nil {
			return fmt.Errorf("the schema of %s: %w", kind.Name, err)
		}
	}
	for _, old := range before {
		switch kind := w.Kinds().Get(old.Name); {
		case kind == nil && len(w.OfKind(old.Name, store.Filter{Limit: 1})) > 0:
			return fmt.Errorf("it no longer serves %s, which still has resources", old.Name)
		case kind != nil && kind != old:
			if err := w.checkResources(old, kind); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer) checkResources(old, kind *catalog.Kind) error {
	for _, r := range w.OfKind(kind.Name, store.Filter{}) {
		name := key.ShortWithNamespace(r.Key())
		switch {
		case old.Record.GetKind().GetClass() != kind.Record.GetKind().GetClass():
			return fmt.Errorf("%s would have another sort of controller than %s was created for", kind.Name, name)
		case old.Traits().GetFoundBy() != kind.Traits().GetFoundBy():
			return fmt.Errorf("%s would be found in another way than %s was created for", kind.Name, name)
		case old.Config() != kind.Config():
			return fmt.Errorf("%s would take another ProviderConfig than %s was created with", kind.Name, name)
		}
		if _, violations := w.Check(w.Kinds(), WithSpec(r, r.Declared())); len(violations) > 0 {
			title := manifest.KindName("", r.GetResource().GetKind())
			return fmt.Errorf("%s would no longer be valid as a %s: %s", name, title, violations[0])
		}
	}
	return nil
}
