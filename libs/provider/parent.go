package provider

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Parent is the input of a SyncFunc for one composite resource.
type Parent[Spec, Status any] struct {
	Object
	Spec Spec
	// Status is what the last Sync returned. It is stored atomically with the children that were returned with it, so
	// a controller can keep state in it.
	Status Status
	// Children includes those that are being deleted. They are ordered by kind and name.
	Children []Object
	// Now is the time on Setpoint's clock, which also set the times in the objects.
	Now time.Time

	given map[Selection][]Object
	asked []Selection
}

// Selection selects resources in the parent's namespace, or resources of a cluster-scoped kind.
type Selection struct {
	KindName
	// Name and Labels, a label selector, narrow it unless they are empty.
	Name, Labels string
}

// Related returns other resources, ordered by name. A change to one of them then causes another Sync. The first
// time that a parent asks for a selection, Related returns nothing. The result of that Sync is discarded, and Sync
// is called again with the resources.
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
	// Manifest is the whole resource, including its status.
	Manifest json.RawMessage
}

// Decode reads the object's spec and status with encoding/json. Either may be nil.
func (o Object) Decode(spec, status any) error {
	var parts struct{ Spec, Status json.RawMessage }
	err := json.Unmarshal(o.Manifest, &parts)
	if manifest.TopLevelFields(o.APIVersion, o.Kind) != nil {
		parts.Spec = o.Manifest
	}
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

func readObject(text string) (Object, error) {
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
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		return Object{}, fmt.Errorf("read a manifest: %w", err)
	}
	meta := m.Metadata
	conditions := status.Status{Conditions: m.Status.Conditions}
	o := Object{
		KindName: m.KindName, Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, Labels: meta.Labels,
		Annotations: meta.Annotations,
		Generation:  meta.Generation, Created: meta.CreationTimestamp, Deleting: !meta.DeletionTimestamp.IsZero(),
		Manifest: json.RawMessage(text),
	}
	ready := conditions.Get(status.Ready)
	o.Ready = ready.Status == status.True && ready.ObservedGeneration >= o.Generation && !o.Deleting
	if o.Ready {
		o.ReadySince = ready.LastTransitionTime
	} else {
		o.Message = conditions.NotReadyMessage()
	}
	return o, nil
}

func readObjects(manifests []string) ([]Object, error) {
	objects := make([]Object, len(manifests))
	for i, text := range manifests {
		var err error
		if objects[i], err = readObject(text); err != nil {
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
