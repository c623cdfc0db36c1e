package binding

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/reference"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Contents finds the resources whose external resources lie within another's, and so go with it.
// It reads the resources of a kind once, however often it is asked.
type Contents struct {
	tx rules.Reader
	// inUse has the names of the kinds that have resources, once it is needed.
	inUse []string
	// named has, by the name of a container's kind, the resources that name a container of it.
	named map[string]map[place][]*store.Record
}

// place is an external name on a target.
type place struct{ target, name string }

// NewContents returns a Contents over the resources as they are in tx now.
func NewContents(tx rules.Reader) *Contents {
	return &Contents{tx: tx, named: map[string]map[place][]*store.Record{}}
}

// Inside is Contents.Of for one resource.
func Inside(tx rules.Reader, r *store.Record) ([]*store.Record, error) { return NewContents(tx).Of(r) }

// Of returns the resources that take their place from r by a reference, and those that hold data and name it.
func (c *Contents) Of(r *store.Record) ([]*store.Record, error) {
	k, inside := r.Key(), c.Naming(r)
	for _, user := range c.tx.Users([]string{k}, store.Filter{})[k] {
		within, err := liesInside(c.tx, user, k)
		if err != nil {
			return nil, err
		}
		if within && !slices.ContainsFunc(inside, func(named *store.Record) bool { return named.UID() == user.UID() }) {
			inside = append(inside, user)
		}
	}
	return inside, nil
}

// Naming returns the resources that hold data and are bound inside r's external resource, with or without a
// reference to r. They have an identity field that is named after r's kind, as a Schema's database is.
func (c *Contents) Naming(r *store.Record) (inside []*store.Record) {
	kind, ledger := c.tx.KindOf(r), r.GetLedger()
	if !kind.HoldsData() || !r.HasExternal() {
		return nil
	}
	if c.named[kind.Name] == nil {
		c.named[kind.Name] = c.index(kind)
	}
	// Containers of one name may lie in different places themselves.
	own := gjson.Parse(ledger.GetLocation()).Map()
	for _, other := range c.named[kind.Name][place{ledger.GetTarget(), ledger.GetExternalName()}] {
		location, same := gjson.Parse(other.GetLedger().GetLocation()).Map(), true
		for field, value := range own {
			same = same && location[field].Raw == value.Raw
		}
		if same {
			inside = append(inside, other)
		}
	}
	return inside
}

func (c *Contents) index(container *catalog.Kind) map[place][]*store.Record {
	if c.inUse == nil {
		c.inUse = c.tx.KindsInUse()
	}
	named := map[place][]*store.Record{}
	for _, name := range c.inUse {
		kind := c.tx.Kinds().Get(name)
		if kind == nil || kind.Group() != container.Group() || !kind.HoldsData() {
			continue
		}
		for _, field := range kind.IdentityFields() {
			if !strings.EqualFold(field, container.Title()) {
				continue
			}
			for _, r := range c.tx.OfKind(name, store.Filter{}) {
				if ledger := r.GetLedger(); r.HasExternal() {
					at := place{ledger.GetTarget(), gjson.Parse(ledger.GetLocation()).Map()[field].String()}
					named[at] = append(named[at], r)
				}
			}
		}
	}
	return named
}

// liesInside reports whether r's external resource takes its place from the resource with a key.
func liesInside(tx rules.Reader, r *store.Record, k string) (bool, error) {
	changed := tx.KindOf(r).IdentityFields()
	if len(changed) == 0 || !r.HasExternal() {
		return false, nil
	}
	_, forProvider, err := catalog.ParseSpec(r.Declared())
	return slices.ContainsFunc(changed, func(name string) bool {
		object, _ := forProvider[name].(map[string]any)
		ref, err := reference.Parse(object)
		return err == nil && r.Referent(ref.From) == k
	}), err
}

// LostWithContainer reports whether Setpoint has created r's external resource, and has since
// replaced the one that it lay inside. The consent to that replacement covered its loss.
func LostWithContainer(tx rules.Reader, r *store.Record) bool {
	if r.GetLedger().GetOrigin() != workerv1.Origin_ORIGIN_CREATED {
		return false
	}
	return slices.ContainsFunc(r.GetReferences(), func(ref *storev1.Reference) bool {
		container, created := tx.Get(ref.GetKey()).GetLedger(), r.GetLedger().GetCreateSucceededTime().AsTime()
		if container.GetReplaceTime() == nil || !container.GetReplaceTime().AsTime().After(created) {
			return false
		}
		within, _ := liesInside(tx, r, ref.GetKey()) // What cannot be read lies inside nothing.
		return within && (container.GetDeleted() || container.GetCreatePendingTime().AsTime().After(created))
	})
}
