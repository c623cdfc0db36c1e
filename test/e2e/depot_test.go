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

// depot is a target that a test can read, change and hold up, and that logs every call.
// A Crate is found by its name within a zone, and holds data. A Sack is found so too, but
// may lack its stamp. A Tag gets its id from the depot.
type depot struct {
	mu     sync.Mutex
	things map[string]crate // By "zone/name", or by id.
	made   int
	calls  []depotCall
	// intercept, if set, runs before each call, and fails it by returning an error.
	intercept func(ctx context.Context, c depotCall) error
}

type depotCall struct {
	at                 time.Time
	region, verb, name string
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

type crate struct {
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

func depotConfig(name, more string) string {
	return managed("depot.example.com/v1", "ProviderConfig", name, "region: "+name+", "+more)
}
func crateOf(name, spec string) string { return managed("depot.example.com/v1", "Crate", name, spec) }
func tagOf(name, spec string) string   { return managed("depot.example.com/v1", "Tag", name, spec) }

func depotWorld(t *testing.T, env ...string) (*world, *depot) {
	t.Helper()
	w, d := newWorld(t, env...), &depot{things: map[string]crate{}}
	w.serve("depot", d.provider(w))
	return w, d
}

func (d *depot) provider(w *world) *provider.Provider {
	w.t.Helper()
	kind := func(name string, traits provider.Traits) provider.AnyKind[region] {
		k := depotKind{d, traits.FoundBy == provider.FoundByName}
		return provider.Kind[region, crateSpec, crate]{
			APIVersion: "depot.example.com/v1", Name: name, Traits: traits, Observe: k.observe, Create: k.create, Update: k.update, Delete: k.delete,
		}
	}
	p, err := provider.New(provider.Definition[cloudSettings, region]{
		ConfigOptional: true,
		Connect:        func(_ context.Context, settings cloudSettings) (region, error) { return region(settings.Region), nil },
		Kinds: []provider.AnyKind[region]{
			kind("Crate", provider.Traits{FoundBy: provider.FoundByName, HoldsData: true, StampsAtomically: true}),
			kind("Sack", provider.Traits{FoundBy: provider.FoundByName}),
			kind("Tag", provider.Traits{FoundBy: provider.FoundByNothing}),
		},
	})
	w.check(err)
	return p
}

type depotKind struct {
	*depot
	byName bool
}

func or[T any](declared *T, otherwise T) T {
	if declared != nil {
		return *declared
	}
	return otherwise
}

func (k depotKind) address(r *crateResource) string {
	if k.byName {
		return or(r.Spec.Zone, "a") + "/" + r.ExternalName
	}
	return r.ExternalName
}

// call logs a call, and runs f under the lock unless it is intercepted.
func (d *depot) call(ctx context.Context, in region, verb string, r *crateResource, f func() error) error {
	c := depotCall{time.Now(), string(in), verb, r.Name}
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

func (k depotKind) observe(ctx context.Context, in region, r *crateResource) (seen provider.Observation[crate], err error) {
	err = k.call(ctx, in, "observe", r, func() error {
		seen.AtProvider, seen.Exists = k.things[k.address(r)]
		seen.Identity, seen.Stamp, seen.Incarnation = k.address(r), seen.AtProvider.stamp, seen.AtProvider.ID
		return nil
	})
	return seen, err
}

func (k depotKind) create(ctx context.Context, in region, m *crateMutation) (done provider.Done, err error) {
	err = k.call(ctx, in, "create", &m.Resource, func() error {
		k.made++
		done.Incarnation = fmt.Sprint("id-", k.made)
		address := k.address(&m.Resource)
		if !k.byName {
			address, done.ExternalName = done.Incarnation, done.Incarnation
		} else if _, taken := k.things[address]; taken {
			return provider.Retry(errors.New("the name is taken"))
		}
		// The depot knows no spheres, and says nothing.
		shape := strings.Replace(or(m.Spec.Shape, "cube"), "sphere", "cube", 1)
		k.things[address] = crate{
			done.Incarnation, or(m.Spec.Zone, "a"), shape, or(m.Spec.Size, 1), or(m.Spec.Note, ""),
			or(m.Spec.Label, ""), m.Spec.Bays, m.UID,
		}
		return nil
	})
	return done, err
}

// update writes every field that it is told of, as a careless provider would.
func (k depotKind) update(ctx context.Context, in region, m *crateMutation) (provider.Done, error) {
	return provider.Done{}, k.call(ctx, in, "update", &m.Resource, func() error {
		c := k.things[k.address(&m.Resource)]
		c.Size, c.Note = or(m.Spec.Size, c.Size), or(m.Spec.Note, c.Note)
		if m.Spec.Bays != nil {
			c.Bays = m.Spec.Bays
		}
		k.things[k.address(&m.Resource)] = c
		return nil
	})
}

func (k depotKind) delete(ctx context.Context, in region, m *crateMutation) error {
	return k.call(ctx, in, "delete", &m.Resource, func() error {
		delete(k.things, k.address(&m.Resource))
		return nil
	})
}

// edit changes the depot behind Setpoint's back.
func (d *depot) edit(f func(things map[string]crate)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f(d.things)
}

// put makes a crate in zone a by hand, or changes the size of the one that is there.
func (d *depot) put(name string, size int) {
	d.edit(func(things map[string]crate) {
		c, exists := things["a/"+name]
		if !exists {
			c = crate{ID: "by-hand", Zone: "a", Shape: "cube"}
		}
		c.Size = size
		things["a/"+name] = c
	})
}

func (d *depot) remove(address string) {
	d.edit(func(things map[string]crate) { delete(things, address) })
}

func (d *depot) onCall(intercept func(context.Context, depotCall) error) {
	d.edit(func(map[string]crate) { d.intercept = intercept })
}

func (d *depot) thing(address string) (c crate) {
	d.edit(func(things map[string]crate) { c = things[address] })
	return c
}

// size returns a function that tells the size of a crate in zone a, or "none".
func (d *depot) size(name string) func() string {
	return func() string {
		if c := d.thing("a/" + name); c.ID != "" {
			return fmt.Sprint(c.Size)
		}
		return "none"
	}
}

func (d *depot) addresses() (all string) {
	d.edit(func(things map[string]crate) { all = strings.Join(slices.Sorted(maps.Keys(things)), " ") })
	return all
}

func (d *depot) log(wanted func(depotCall) bool) (calls []depotCall) {
	d.edit(func(map[string]crate) {
		calls = slices.DeleteFunc(slices.Clone(d.calls), func(c depotCall) bool { return !wanted(c) })
	})
	return calls
}

// writes returns the verbs of the writes for the resource with a name.
func (d *depot) writes(name string) string {
	var verbs []string
	for _, c := range d.log(func(c depotCall) bool { return c.name == name && c.verb != "observe" }) {
		verbs = append(verbs, c.verb)
	}
	return strings.Join(verbs, " ")
}

func (d *depot) callsFor(name string) string {
	return fmt.Sprint(len(d.log(func(c depotCall) bool { return c.name == name })))
}
