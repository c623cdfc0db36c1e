package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Controller defines a composite kind, whose resources produce other resources. Spec is a struct with the
// package's tags, and its defaults are filled in. Status is read and written by encoding/json.
type Controller[Spec, Status any] struct {
	// APIVersion is "group/version".
	APIVersion string
	Name       string
	// Plural is in lower case. It is derived from Name when empty.
	Plural      string
	Description string
	// Children are the kinds that Sync may return, and Related those that it may ask for.
	Children, Related []KindName
	Columns           []Column
	Sync              SyncFunc[Spec, Status]
}

// SyncFunc returns the desired children and status of a parent. It is called when the parent, a child or a related
// resource has changed, and for plans. It is called for many parents concurrently. It must have no side effects
// and use no clock or randomness: the same Parent must give the same result. After an error, the children stay as
// they are.
type SyncFunc[Spec, Status any] func(ctx context.Context, parent *Parent[Spec, Status]) (Desired[Status], error)

// KindName names a kind as a manifest does.
type KindName struct{ APIVersion, Kind string }

// Column is a field that a table of resources shows.
type Column struct {
	Name string
	// Path is the field's path in the manifest, such as status.readyReplicas.
	Path string
}

// Desired is the result of a SyncFunc.
type Desired[Status any] struct {
	// Children is the complete list. A child that is left out is deleted.
	Children []Child
	// Status is the parent's whole status. It may have conditions other than Ready and
	// Synced, which Setpoint sets.
	Status Status
	// Ready says that the parent is usable and its spec has been carried out. It takes effect only once the children
	// need no change. Message says why the parent is not ready.
	Ready   bool
	Message string
	// NotFound says that the parent is not ready because a resource or a value is missing, and nothing is creating
	// it. After a short time, that counts as a failure.
	NotFound bool
	// RequeueAfter, unless zero, asks for another call even if nothing changes.
	RequeueAfter time.Duration
}

// Child is a resource that a parent should have, in the parent's namespace. It is applied like a manifest: a field
// that the last Sync set and this one omits is removed.
type Child struct {
	KindName
	Name                string
	Labels, Annotations map[string]string
	Finalizers          []string
	// Spec is written by encoding/json. For a ConfigMap or a Secret it has the manifest's top-level fields, such as
	// data or type. A Secret's values go in StringData.
	Spec       any
	StringData map[string]string
	// Needs lists the indexes, in Desired.Children, of the children that must be deleted after this one. References
	// in the spec need not be repeated here.
	Needs []int
	// Keep leaves the child as it is, or absent. Only its kind, its name and WaitingFor are then read. WaitingFor
	// names the resource that the child is waiting for, such as "role/app", and is shown in plans.
	Keep       bool
	WaitingFor string
}

// Interpreter serves the kinds of the KindDefinitions that name its provider. Given a definition, it returns the
// function that syncs the definition's resources, or an error that says what is wrong and where. Numbers in the
// maps are [encoding/json.Number].
type Interpreter func(KindDefinition) (SyncFunc[map[string]any, map[string]any], error)

// KindDefinition is a kind that a user has defined.
type KindDefinition struct {
	KindName
	// Schema is the JSON Schema of spec, and Config the definition's spec.controller.config.
	Schema, Config    json.RawMessage
	Children, Related []KindName
}

// AnyController is a Controller with any type arguments, or an Interpreter.
type AnyController interface{ join(*Provider) error }

// NewControllers returns a provider that has only controllers. A provider that also has managed kinds lists its
// controllers in Definition.Controllers.
func NewControllers(controllers ...AnyController) (*Provider, error) {
	if len(controllers) == 0 {
		return nil, errors.New("define a provider: it needs at least one controller")
	}
	p := &Provider{description: &providerv1.DescribeResponse{Version: versionOr("")}}
	return p, p.addControllers(controllers)
}

func (p *Provider) addControllers(controllers []AnyController) error {
	p.controllers = map[kindName]syncer{}
	for _, c := range controllers {
		if err := c.join(p); err != nil {
			return err
		}
	}
	return nil
}

func (c Controller[Spec, Status]) join(p *Provider) error {
	name := kindName{c.APIVersion, c.Name}
	spec, err := typeOf[Spec]()
	switch group, version, _ := strings.Cut(c.APIVersion, "/"); {
	case err != nil:
	case c.Name == "" || group == "" || version == "" || c.Sync == nil:
		err = errors.New(`it needs a Name, an APIVersion of the form "group/version" and Sync`)
	case spec.Sensitive():
		err = errors.New("its spec has a Secret, whose value Sync would never see; take the name of one instead")
	case p.kinds[name] != nil || p.controllers[name] != nil:
		err = errors.New("it is given twice")
	}
	if err != nil {
		return fmt.Errorf("define the kind %q: %w", c.Name, err)
	}
	described := &providerv1.CompositeKind{
		ApiVersion: c.APIVersion, Kind: c.Name, Plural: c.Plural, Description: c.Description, SpecSchema: spec.Schema(),
		Children: wireKinds(c.Children), Related: wireKinds(c.Related),
	}
	for _, column := range c.Columns {
		described.Columns = append(described.Columns, &providerv1.Column{Name: column.Name, Path: column.Path})
	}
	p.description.CompositeKinds = append(p.description.CompositeKinds, described)
	p.controllers[name] = syncerOf(c.Sync, func(document map[string]any, into *Spec) error {
		return spec.Decode(document, into)
	})
	return nil
}

func (interpret Interpreter) join(p *Provider) error {
	if interpret == nil || p.interpreted != nil {
		return errors.New("define a provider: it can have one Interpreter, which must not be nil")
	}
	p.interpreted = &interpreted{interpret: interpret, latest: map[kindName]*interpretation{}}
	p.description.RunsDefinitions = true
	return nil
}

func (k KindName) wire() *providerv1.KindName {
	return &providerv1.KindName{ApiVersion: k.APIVersion, Kind: k.Kind}
}

func wireKinds(names []KindName) (wire []*providerv1.KindName) {
	for _, name := range names {
		wire = append(wire, name.wire())
	}
	return wire
}

func kindNames(wire []*providerv1.KindName) (names []KindName) {
	for _, name := range wire {
		names = append(names, KindName{name.GetApiVersion(), name.GetKind()})
	}
	return names
}
