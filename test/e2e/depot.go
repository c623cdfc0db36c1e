package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

// Depot is a fake external system that a test can read, change and block, and that logs every call. It has three
// kinds. A Crate is found by its name within a zone, and holds data. A Sack is found in the same way, but is not
// stamped atomically. A Tag gets its ID from the depot.
type Depot struct {
	mu     sync.Mutex
	Crates map[string]Crate // By "zone/name", or by id.
	made   int
	calls  []DepotCall
	// intercept, if set, runs before each call, and fails it by returning an error.
	intercept func(ctx context.Context, c DepotCall) error
}

type DepotCall struct {
	At                 time.Time
	Region, Verb, Name string
}

type crateSpec struct {
	Zone  *string `json:"zone" default:"a" setpoint:"identity"`
	Shape *string `json:"shape" default:"cube" setpoint:"immutable"`
	Size  *int    `json:"size" default:"1"`
	Note  *string `json:"note" default:""`
	Label *string `json:"label"`
	Bays  []bay   `json:"bays" default:"[]"`
}

type bay struct {
	Name string `json:"name"`
	Load int    `json:"load"`
}

type Crate struct {
	ID    string `json:"id"`
	Zone  string `json:"zone"`
	Shape string `json:"shape"`
	Size  int    `json:"size"`
	Note  string `json:"note"`
	Label string `json:"label,omitempty"`
	Bays  []bay  `json:"bays"`

	stamp string
}

type (
	crateResource = provider.Resource[crateSpec]
	crateMutation = provider.Mutation[crateSpec]
)

func DepotConfig(name, more string) string {
	return Manifest("depot.example.com/v1", "ProviderConfig", name, "region: "+name+", "+more)
}
func CrateManifest(name, spec string) string {
	return Manifest("depot.example.com/v1", "Crate", name, spec)
}
func TagManifest(name, spec string) string {
	return Manifest("depot.example.com/v1", "Tag", name, spec)
}

// StartWithDepot is Start with a provider for a new Depot.
func StartWithDepot(t *testing.T, env ...string) (*Setpoint, *Depot) {
	t.Helper()
	sp := Start(t, env...)
	d := &Depot{Crates: map[string]Crate{}}
	sp.ServeProvider("depot", d.Provider(sp))
	return sp, d
}

func (d *Depot) Provider(sp *Setpoint) *provider.Provider {
	sp.T.Helper()
	kind := func(name string, traits provider.Traits) provider.AnyKind[Region] {
		k := depotKind{d, traits.FoundBy == provider.FoundByName}
		return provider.Kind[Region, crateSpec, Crate]{
			APIVersion: "depot.example.com/v1", Name: name, Traits: traits, Observe: k.observe,
			Create: k.create, Update: k.update, Delete: k.delete,
		}
	}
	p, err := provider.New(provider.Definition[CloudSettings, Region]{
		ConfigOptional: true,
		Connect: func(_ context.Context, settings CloudSettings) (Region, error) {
			return Region(settings.Region), nil
		},
		Kinds: []provider.AnyKind[Region]{
			kind("Crate", provider.Traits{FoundBy: provider.FoundByName, HoldsData: true, StampsAtomically: true}),
			kind("Sack", provider.Traits{FoundBy: provider.FoundByName}),
			kind("Tag", provider.Traits{FoundBy: provider.FoundByNothing}),
		},
	})
	sp.Must(err)
	return p
}

type depotKind struct {
	*Depot
	byName bool
}

func valueOr[T any](declared *T, otherwise T) T {
	if declared != nil {
		return *declared
	}
	return otherwise
}

func (k depotKind) address(r *crateResource) string {
	if k.byName {
		return valueOr(r.Spec.Zone, "a") + "/" + r.ExternalName
	}
	return r.ExternalName
}

// call logs a call, and runs f under the lock unless it is intercepted.
func (d *Depot) call(ctx context.Context, in Region, verb string, r *crateResource, f func() error) error {
	c := DepotCall{time.Now(), string(in), verb, r.Name}
	d.mu.Lock()
	d.calls = append(d.calls, c)
	intercept := d.intercept
	d.mu.Unlock()
	if intercept != nil {
		if err := intercept(ctx, c); err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return f()
}

func (k depotKind) observe(
	ctx context.Context, in Region, r *crateResource,
) (seen provider.Observation[Crate], err error) {
	err = k.call(ctx, in, "observe", r, func() error {
		seen.AtProvider, seen.Exists = k.Crates[k.address(r)]
		seen.Identity = k.address(r)
		seen.Stamp = seen.AtProvider.stamp
		seen.Incarnation = seen.AtProvider.ID
		return nil
	})
	return seen, err
}

func (k depotKind) create(ctx context.Context, in Region, m *crateMutation) (done provider.Done, err error) {
	err = k.call(ctx, in, "create", &m.Resource, func() error {
		k.made++
		done.Incarnation = fmt.Sprint("id-", k.made)
		address := k.address(&m.Resource)
		if !k.byName {
			address, done.ExternalName = done.Incarnation, done.Incarnation
		} else if _, taken := k.Crates[address]; taken {
			return provider.Retry(errors.New("the name is taken"))
		}
		// The depot silently makes a cube in place of a sphere, so that such a spec never converges.
		shape := strings.Replace(valueOr(m.Spec.Shape, "cube"), "sphere", "cube", 1)
		k.Crates[address] = Crate{
			done.Incarnation, valueOr(m.Spec.Zone, "a"), shape, valueOr(m.Spec.Size, 1), valueOr(m.Spec.Note, ""),
			valueOr(m.Spec.Label, ""), m.Spec.Bays, m.UID,
		}
		return nil
	})
	return done, err
}

// update writes every field that it is sent, changed or not, as a careless provider would.
func (k depotKind) update(ctx context.Context, in Region, m *crateMutation) (provider.Done, error) {
	return provider.Done{}, k.call(ctx, in, "update", &m.Resource, func() error {
		c := k.Crates[k.address(&m.Resource)]
		c.Size, c.Note = valueOr(m.Spec.Size, c.Size), valueOr(m.Spec.Note, c.Note)
		if m.Spec.Bays != nil {
			c.Bays = m.Spec.Bays
		}
		k.Crates[k.address(&m.Resource)] = c
		return nil
	})
}

func (k depotKind) delete(ctx context.Context, in Region, m *crateMutation) error {
	return k.call(ctx, in, "delete", &m.Resource, func() error {
		delete(k.Crates, k.address(&m.Resource))
		return nil
	})
}

// Edit changes the depot behind Setpoint's back.
func (d *Depot) Edit(f func(crates map[string]Crate)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f(d.Crates)
}

// Put makes a crate in zone a by hand, or changes the size of the one that is there.
func (d *Depot) Put(name string, size int) {
	d.Edit(func(crates map[string]Crate) {
		c, exists := crates["a/"+name]
		if !exists {
			c = Crate{ID: "by-hand", Zone: "a", Shape: "cube"}
		}
		c.Size = size
		crates["a/"+name] = c
	})
}

func (d *Depot) Remove(address string) {
	d.Edit(func(crates map[string]Crate) { delete(crates, address) })
}

// OnCall sets a function that runs before each call, and fails the call by returning an error. Nil removes it.
func (d *Depot) OnCall(intercept func(context.Context, DepotCall) error) {
	d.Edit(func(map[string]Crate) { d.intercept = intercept })
}

func (d *Depot) Crate(address string) (c Crate) {
	d.Edit(func(crates map[string]Crate) { c = crates[address] })
	return c
}

// Size returns a function that tells the size of a crate in zone a, or "none".
func (d *Depot) Size(name string) func() string {
	return func() string {
		if c := d.Crate("a/" + name); c.ID != "" {
			return fmt.Sprint(c.Size)
		}
		return "none"
	}
}

// Addresses lists the addresses of all crates, in order.
func (d *Depot) Addresses() (all string) {
	d.Edit(func(crates map[string]Crate) { all = strings.Join(slices.Sorted(maps.Keys(crates)), " ") })
	return all
}

func (d *Depot) CallsWhere(wanted func(DepotCall) bool) (calls []DepotCall) {
	d.Edit(func(map[string]Crate) {
		calls = slices.DeleteFunc(slices.Clone(d.calls), func(c DepotCall) bool { return !wanted(c) })
	})
	return calls
}

// Writes returns the verbs of the writes for the resource with a name.
func (d *Depot) Writes(name string) string {
	var verbs []string
	for _, c := range d.CallsWhere(func(c DepotCall) bool { return c.Name == name && c.Verb != "observe" }) {
		verbs = append(verbs, c.Verb)
	}
	return strings.Join(verbs, " ")
}

// CallsFor returns the number of calls for the resource with a name.
func (d *Depot) CallsFor(name string) string {
	return fmt.Sprint(len(d.CallsWhere(func(c DepotCall) bool { return c.Name == name })))
}
