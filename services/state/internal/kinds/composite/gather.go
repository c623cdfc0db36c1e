package composite

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/reference"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
	"github.com/setpoint/setpoint/services/state/internal/model/selector"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Gather describes a composite resource for its Sync.
func (strategy) Gather(w *write.Writer, r *store.Record) (*workerv1.Composite, error) {
	kind := w.KindOf(r)
	c, err := Address(w, r, kind)
	if err != nil || c.GetProblem() != "" {
		return c, err
	}
	if err := describe(w, refreshInventory(w, r), kind, c.GetParent()); err != nil {
		c.Parent, c.Problem = nil, err.Error()
	}
	return c, nil
}

// Address returns a Sync request for r that has the address of the kind's provider, and no parent manifest yet.
func Address(w *write.Writer, r *store.Record, kind *catalog.Kind) (c *workerv1.Composite, err error) {
	c = &workerv1.Composite{
		Ref: key.Ref(r.Key()), Generation: r.Generation(), Definition: kind.Definition(),
		Provider: kind.Record.GetKind().GetProvider(), Parent: &providerv1.Parent{Now: timestamppb.New(w.Now())},
	}
	provider := w.Get(kind.ProviderKey())
	if provider == nil {
		c.Problem = "waiting for " + key.Short(kind.ProviderKey()) + ", which does not exist"
		return c, nil
	}
	c.Address, err = catalog.Address(provider.Declared())
	return c, err
}

// refreshInventory removes deleted children from r's inventory, and clears its children_outdated. So if a listed child
// is absent when the answer arrives, or the flag is set, that happened during the pass.
func refreshInventory(w *write.Writer, r *store.Record) *store.Record {
	state := r.GetComposite()
	if len(ownership.Children(w, r)) == len(state.GetChildren()) && !state.GetChildrenOutdated() {
		return r
	}
	next := r.Clone()
	next.Composite.ChildrenOutdated = false
	maps.DeleteFunc(next.GetComposite().GetChildren(), func(_, uid string) bool {
		return w.ByUID(uid).GetParent() != r.UID()
	})
	w.UpdateStatus(next)
	return next
}

func describe(w *write.Writer, r *store.Record, kind *catalog.Kind, parent *providerv1.Parent) error {
	doc, err := manifest.Encode(r.GetResource())
	s, schemaErr := kind.Schema()
	if err != nil || schemaErr != nil {
		return cmp.Or(err, schemaErr)
	}
	// The kind may have gained a field since the resource was stored.
	s.Shape.FillDefaults(doc["spec"])
	parent.Manifest = jsondoc.Encode(doc)
	if parent.Children, err = manifests(w, ownership.Children(w, r), kind.Record.GetChildren()...); err != nil {
		return err
	}
	read, err := ReadRelated(w, r)
	if err != nil {
		return err
	}
	for i, selection := range r.GetComposite().GetRelated() {
		related := &providerv1.Related{Selection: selection}
		if related.Manifests, err = manifests(w, read[i], selection.GetKind()); err != nil {
			return err
		}
		parent.Related = append(parent.Related, related)
	}
	if proto.Size(parent) > limits.RequestBytes {
		return errors.New("its children and related resources are past the limit of 32 MiB together")
	}
	return nil
}

// manifests returns the records as a provider may see them, and under the names by which it has listed their kinds.
func manifests(w *write.Writer, records []*store.Record, listed ...*providerv1.KindName) ([]string, error) {
	texts := make([]string, len(records))
	for i, r := range records {
		doc, err := manifest.Encode(redact.Shown(w.Kinds(), r.GetResource()))
		if err != nil {
			return nil, err
		}
		useListedName(w, r, doc, listed)
		// Any status but a composite's comes from a target or a client, and no one has checked the references in it.
		// A template that copied one into a child could give that child any Secret of the namespace.
		if !w.KindOf(r).Composite() && reference.MayOccurIn(r.Status()) {
			doc["status"] = reference.Replace(doc["status"], func(string, reference.Reference) (any, bool) {
				return nil, false
			})
		}
		texts[i] = jsondoc.Encode(doc)
	}
	return texts, nil
}

// useListedName gives the manifest of r a listed name of its kind, if it has another. A provider that did not recognise
// a child after its definition had changed to another name of the same kind would drop that child.
func useListedName(w *write.Writer, r *store.Record, doc map[string]any, listed []*providerv1.KindName) {
	kind := w.KindOf(r)
	isShown := func(name *providerv1.KindName) bool {
		return name.GetApiVersion() == doc["apiVersion"] && name.GetKind() == doc["kind"]
	}
	if kind.Record.GetSpellings() == nil || slices.ContainsFunc(listed, isShown) {
		return
	}
	ofKind := func(name *providerv1.KindName) bool { return w.Kinds().Listed(name) == kind }
	if i := slices.IndexFunc(listed, ofKind); i >= 0 {
		doc["apiVersion"], doc["kind"] = listed[i].GetApiVersion(), listed[i].GetKind()
	}
}

// selected returns the resources that a parent's selection matches, ordered by name.
func selected(w *write.Writer, parent *store.Record, s *providerv1.Selection) ([]*store.Record, error) {
	kind := w.Kinds().Listed(s.GetKind())
	if kind == nil || !listsKind(w.Kinds(), w.KindOf(parent).Record.GetRelated(), kind) {
		return nil, nil // If the next answer still asks for this kind, it is refused.
	}
	labels, err := selector.Parse(s.GetLabels())
	if err != nil {
		return nil, err
	}
	namespace := kind.Namespace(parent.Namespace())
	prefix, filter := key.New(kind.Name, namespace, ""), store.Filter{Limit: limits.RequestResources + 1}
	var records []*store.Record
	switch required, _ := labels.Narrowest(); {
	case s.GetName() != "":
		records = append(records, w.Get(prefix+s.GetName()))
	case required.Values != nil:
		records = w.Tx.WithLabel(prefix, required.Key, required.Values, filter)
	default:
		records = w.Tx.WithPrefix(prefix, filter)
	}
	scanned := len(records)
	records = slices.DeleteFunc(records, func(r *store.Record) bool {
		return r == nil || !labels.Matches(r.Meta().GetLabels())
	})
	if scanned > limits.RequestResources || len(records) > limits.Children {
		return nil, fmt.Errorf("it asks for more resources of the kind %s than the limit of 1,000, out of 10,000; "+
			"ask for them by name, or by the value of a label", kind.Name)
	}
	slices.SortFunc(records, func(a, b *store.Record) int { return strings.Compare(a.Key(), b.Key()) })
	return records, nil
}

func listsKind(kinds *catalog.Catalog, listed []*providerv1.KindName, kind *catalog.Kind) bool {
	return slices.ContainsFunc(listed, func(name *providerv1.KindName) bool { return kinds.Listed(name) == kind })
}

// WakeInstances requests a pass for every composite resource whose kind was registered by source, which is a
// Provider or a KindDefinition.
func WakeInstances(w *write.Writer, source *store.Record) {
	for _, kind := range w.Kinds().Of(source.Key()) {
		if !kind.Composite() {
			continue
		}
		instances := w.OfKind(kind.Name, store.Filter{Live: true, Limit: write.Slice + 1})
		if len(instances) > write.Slice {
			w.Tx.StartFanOut(key.Prefix(kind.Name, ""))
			continue
		}
		for _, r := range instances {
			w.Tx.Wake(r.UID(), workerv1.Lane_LANE_BULK)
		}
	}
}
