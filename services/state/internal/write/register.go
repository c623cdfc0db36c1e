package write

import (
	"bytes"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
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
		// A definition's schema has been checked with its manifest.
		checked := slices.Contains(before, kind) || kind.Record.GetKind().GetDefinition() != ""
		if checked || kind.Managed() && len(registered) > maxCompiledKinds {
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

// checkResources returns an error if a stored resource of the kind old would not be valid as a resource of kind.
func (w *Writer) checkResources(old, kind *catalog.Kind) error {
	sameSchema := old.Record.GetKind().GetSpecSchema() == kind.Record.GetKind().GetSpecSchema() &&
		bytes.Equal(old.Record.GetForProviderSchema(), kind.Record.GetForProviderSchema())
	sameClass := old.Record.GetKind().GetClass() == kind.Record.GetKind().GetClass()
	if sameSchema && sameClass && old.APIVersion() == kind.APIVersion() && old.Config() == kind.Config() &&
		proto.Equal(old.Traits(), kind.Traits()) && proto.Equal(old.Record.GetSpellings(), kind.Record.GetSpellings()) {
		return nil
	}
	if len(w.OfKind(kind.Name, store.Filter{Limit: 1})) == 0 {
		return nil
	}
	// A rehearsal checks all resources without the lock. Its result is reused even if resources have changed since, so
	// the run under the lock checks those again, along with the ones that failed.
	inputs := func() []byte { return fmt.Appendf(nil, "resources of %p", kind) }
	scan, err := store.Precomputed(w.Tx, true, inputs, func() (kindScan, error) { return w.scanKind(old, kind), nil })
	if err != nil {
		return err
	}
	suspects, known := w.Tx.ChangedSince(scan.revision, key.Prefix(kind.Name, ""))
	if !known {
		suspects = w.scanKind(old, kind).invalid
	}
	suspects = merge.Set(suspects, nil, scan.invalid)
	w.Load(store.Needs{UIDs: suspects})
	for _, uid := range suspects {
		if r := w.ByUID(uid); r != nil {
			if err := w.checkResource(old, kind, r); err != nil {
				return err
			}
		}
	}
	return nil
}

// kindScan lists the UIDs of the resources that were not valid at a revision.
type kindScan struct {
	revision int64
	invalid  []string
}

func (w *Writer) scanKind(old, kind *catalog.Kind) kindScan {
	scan := kindScan{revision: w.Tx.Revision()}
	for _, r := range w.OfKind(kind.Name, store.Filter{}) {
		if w.checkResource(old, kind, r) != nil {
			scan.invalid = append(scan.invalid, r.UID())
		}
	}
	return scan
}

func (w *Writer) checkResource(old, kind *catalog.Kind, r *store.Record) error {
	name := key.ShortWithNamespace(r.Key())
	switch {
	case old.Record.GetKind().GetClass() != kind.Record.GetKind().GetClass():
		return fmt.Errorf("%s would have another sort of controller than %s was created for", kind.Name, name)
	case old.Traits().GetFoundBy() != kind.Traits().GetFoundBy():
		return fmt.Errorf("%s would be found in another way than %s was created for", kind.Name, name)
	case old.Config() != kind.Config():
		return fmt.Errorf("%s would take another ProviderConfig than %s was created with", kind.Name, name)
	}
	_, violations, err := w.CheckEdited(kind, WithSpec(r, r.Declared()))
	if len(violations) > 0 {
		title := manifest.KindName("", r.GetResource().GetKind())
		return fmt.Errorf("%s would no longer be valid as a %s: %s", name, title, violations[0])
	}
	return err
}
