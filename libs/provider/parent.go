package provider

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Parent is what a SyncFunc is told about one composite resource.
type Parent[Spec, Status any] struct {
	Object
	Spec Spec
	// Status is what the last Sync returned. It is stored in the same step as the
	// children that came with it, so it can serve as a memory.
	Status Status
	// Children includes those that are being deleted. They are ordered by kind and name.
	Children []Object
	// Now is Setpoint's clock, which gave the times in the objects.
	Now time.Time

	given map[Selection][]Object
	asked []Selection
}

// Selection picks resources of the parent's namespace, or of a kind that has none.
type Selection struct {
	KindName
	// Name and Labels, a label selector, narrow it unless they are empty.
	Name, Labels string
}

// Related returns other resources, ordered by name, and makes a change to them cause
// another Sync. The first time that a parent asks for a selection it gets nothing;
// what Sync then returns is passed over, and it is called again.
func (p *Parent[Spec, Status]) Related(s Selection) []Object {
	if !slices.Contains(p.asked, s) {
		p.asked = append(p.asked, s)
	}
	return p.given[s]
}

// Object is a stored resource. A Secret has none of its values.
type Object struct {
	KindName
	Namespace, Name, UID string
	Labels, Annotations  map[string]string
	Generation           int64
	Created              time.Time
	Deleting             bool
	// Ready says that it is Ready at its current generation, and ReadySince since when.
	// Otherwise Message says why not, if anything is known.
	Ready      bool
	ReadySince time.Time
	Message    string
	// Manifest is all of it, with its status.
	Manifest json.RawMessage
}

// Decode reads the object's spec and status with encoding/json. Either may be nil.
func (o Object) Decode(spec, status any) error {
	var parts struct{ Spec, Status json.RawMessage }
	err := json.Unmarshal(o.Manifest, &parts)
	if err == nil && spec != nil && parts.Spec != nil {
		err = json.Unmarshal(parts.Spec, spec)
	}
	if err == nil && status != nil && parts.Status != nil {
		err = json.Unmarshal(parts.Status, status)
	}
	if err != nil {
		return fmt.Errorf("read the %s %s: %w", o.Kind, o.Name, err)
	}
	return nil
}

// Keep returns a Child that leaves the object as it is.
func (o Object) Keep() Child { return Child{KindName: o.KindName, Name: o.Name, Keep: true} }

func readObject(manifest string) (Object, error) {
	var m struct {
		KindName
		Metadata struct {
			Namespace, Name, UID                 string
			Labels, Annotations                  map[string]string
			Generation                           int64
			CreationTimestamp, DeletionTimestamp time.Time
		}
		Status struct{ Conditions []status.Condition }
	}
	if err := json.Unmarshal([]byte(manifest), &m); err != nil {
		return Object{}, fmt.Errorf("read a manifest: %w", err)
	}
	meta, conditions := m.Metadata, status.Status{Conditions: m.Status.Conditions}
	o := Object{
		KindName: m.KindName, Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, Labels: meta.Labels, Annotations: meta.Annotations,
		Generation: meta.Generation, Created: meta.CreationTimestamp, Deleting: !meta.DeletionTimestamp.IsZero(), Manifest: json.RawMessage(manifest),
	}
	ready := conditions.Get(status.Ready)
	if o.Ready = ready.Status == status.True && ready.ObservedGeneration >= o.Generation && !o.Deleting; o.Ready {
		o.ReadySince = ready.LastTransitionTime
	} else {
		o.Message = conditions.NotReadyMessage()
	}
	return o, nil
}

func readObjects(manifests []string) ([]Object, error) {
	objects := make([]Object, len(manifests))
	for i, manifest := range manifests {
		var err error
		if objects[i], err = readObject(manifest); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (s Selection) wire() *providerv1.Selection {
	return &providerv1.Selection{Kind: s.KindName.wire(), Name: s.Name, Labels: s.Labels}
}

func selectionOf(wire *providerv1.Selection) Selection {
	return Selection{KindName{wire.GetKind().GetApiVersion(), wire.GetKind().GetKind()}, wire.GetName(), wire.GetLabels()}
}
