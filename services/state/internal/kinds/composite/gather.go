// Package composite is the state service's half of a composite resource's pass: what its
// Sync is told, and how the answer becomes children and a status. A plan does the same
// in a view.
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
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
	"github.com/setpoint/setpoint/services/state/internal/model/selector"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Gather describes a composite resource for its Sync, or a KindDefinition for its check.
// It returns nil for a definition without a controller.
func Gather(tx *store.Tx, r *store.Record) (*workerv1.Composite, error) {
	k, kind := r.Key(), tx.KindOf(r)
	isDefinition := kind.Name == catalog.Definition
	if isDefinition {
		if kind = tx.Kinds().Of(k)[0]; !kind.Composite() {
			return nil, nil
		}
	}
	c := &workerv1.Composite{
		Ref: key.Ref(k), Generation: r.Generation(), Definition: kind.Definition(), Parent: &providerv1.Parent{Now: timestamppb.New(tx.Now())},
		Provider: kind.Record.GetKind().GetProvider(),
	}
	provider := tx.Get(kind.ProviderKey())
	if provider == nil {
		c.Problem = "waiting for " + key.Short(kind.ProviderKey()) + ", which does not exist"
		return c, nil
	}
	var err error
	if c.Address, err = catalog.Address(provider.GetResource().GetSpec()); err != nil || isDefinition {
		return c, err
	}
	if err := describe(tx, forgetGone(tx, r), kind, c.GetParent()); err != nil {
		c.Parent, c.Problem = nil, err.Error()
	}
	return c, nil
}

// forgetGone drops from r's inventory the children that have gone. One that is listed
// and absent by the time of the report has therefore gone during the pass.
func forgetGone(tx *store.Tx, r *store.Record) *store.Record {
	if len(graph.Children(tx, r)) == len(r.GetFamily().GetChildren()) {
		return r
	}
	next := r.Clone()
	maps.DeleteFunc(next.GetFamily().GetChildren(), func(_, uid string) bool { return tx.ByUID(uid).GetParent() != r.UID() })
	tx.Put(next)
	return next
}

func describe(tx *store.Tx, r *store.Record, kind *catalog.Kind, parent *providerv1.Parent) error {
	doc, err := manifest.Encode(r.GetResource())
	s, schemaErr := kind.Schema()
	if err != nil || schemaErr != nil {
		return cmp.Or(err, schemaErr)
	}
	// The kind may have gained a field since the resource was stored.
	s.Shape.FillDefaults(doc["spec"])
	parent.Manifest = jsondoc.Encode(doc)
	if parent.Children, err = manifests(tx, graph.Children(tx, r)); err != nil {
		return err
	}
	read, err := Follow(tx, r)
	if err != nil {
		return err
	}
	for i, selection := range r.GetFamily().GetRelated() {
		related := &providerv1.Related{Selection: selection}
		if related.Manifests, err = manifests(tx, read[i]); err != nil {
			return err
		}
		parent.Related = append(parent.Related, related)
	}
	if proto.Size(parent) > limits.RequestBytes {
		return errors.New("its children and related resources are past the limit of 32 MiB together")
	}
	return nil
}

func manifests(tx *store.Tx, records []*store.Record) ([]string, error) {
	texts := make([]string, len(records))
	for i, r := range records {
		doc, err := manifest.Encode(redact.Resource(tx.Kinds(), r.GetResource()))
		if err != nil {
			return nil, err
		}
		texts[i] = jsondoc.Encode(doc)
	}
	return texts, nil
}

// selected returns what a parent's selection matches, ordered by name.
func selected(tx *store.Tx, parent *store.Record, s *providerv1.Selection) ([]*store.Record, error) {
	kind := tx.Kinds().Get(catalog.NameOf(s.GetKind()))
	if kind == nil || !lists(tx.KindOf(parent).Record.GetRelated(), kind) {
		return nil, nil // The answer that asks for it again is refused.
	}
	labels, err := selector.Parse(s.GetLabels())
	if err != nil {
		return nil, err
	}
	namespace := kind.Namespace(parent.Namespace())
	records := []*store.Record{tx.Get(key.New(kind.Name, namespace, s.GetName()))}
	if s.GetName() == "" {
		records = tx.WithPrefix(key.New(kind.Name, namespace, ""), store.Filter{Limit: limits.RequestResources + 1})
	}
	looked := len(records)
	records = slices.DeleteFunc(records, func(r *store.Record) bool {
		return r == nil || !labels.Matches(r.Meta().GetLabels())
	})
	if looked > limits.RequestResources || len(records) > limits.Children {
		return nil, fmt.Errorf("it asks for more resources of the kind %s than the limit of 1,000, out of 10,000; ask for them by name", kind.Name)
	}
	slices.SortFunc(records, func(a, b *store.Record) int { return strings.Compare(a.Key(), b.Key()) })
	return records, nil
}

func lists(listed []*providerv1.KindName, kind *catalog.Kind) bool {
	return slices.ContainsFunc(listed, func(name *providerv1.KindName) bool { return catalog.NameOf(name) == kind.Name })
}

// WakeInstances asks for a pass over the composite resources of the kinds that a
// Provider or a KindDefinition has registered.
func WakeInstances(tx *store.Tx, source *store.Record) {
	for _, kind := range tx.Kinds().Of(source.Key()) {
		if kind.Composite() {
			for _, r := range tx.OfKind(kind.Name, store.Filter{Live: true}) {
				tx.Wake(r.UID(), workerv1.Lane_LANE_BULK)
			}
		}
	}
}
