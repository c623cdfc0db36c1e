package binding

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/reference"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Contents finds the resources whose external resources are inside another one, and so are destroyed with it, as a
// schema is with its database. It reads the resources of each kind only once.
type Contents struct {
	tx rules.Reader
	// inUse has the names of the kinds that have resources. It is loaded on first use.
	inUse []string
	// named indexes resources by the kind of their container, and then by that container's target and name.
	named map[string]map[containerID][]*store.Record
}

// containerID is an external name on a target.
type containerID struct{ target, name string }

// NewContents returns a Contents over the resources as they are in tx now.
func NewContents(tx rules.Reader) *Contents {
	return &Contents{tx: tx, named: map[string]map[containerID][]*store.Record{}}
}

// Inside is a shorthand for a single call of Contents.Of.
func Inside(tx rules.Reader, r *store.Record) ([]*store.Record, error) { return NewContents(tx).Of(r) }

// Of returns the resources inside r: those with an identity field that refers to r, and those that Naming finds.
func (c *Contents) Of(r *store.Record) ([]*store.Record, error) {
	k := r.Key()
	inside := c.Naming(r)
	for _, user := range c.tx.Users([]string{k}, store.Filter{})[k] {
		within, err := isInside(c.tx, user, k)
		if err != nil {
			return nil, err
		}
		if within && !slices.ContainsFunc(inside, func(named *store.Record) bool { return named.UID() == user.UID() }) {
			inside = append(inside, user)
		}
	}
	return inside, nil
}

// Naming returns the resources that hold data and are bound inside r's external resource, whether or not they refer
// to r. It finds them by an identity field that is named after r's kind, such as a Schema's database.
func (c *Contents) Naming(r *store.Record) (inside []*store.Record) {
	kind, ledger := c.tx.KindOf(r), r.GetLedger()
	if !kind.HoldsData() || !r.HasExternal() {
		return nil
	}
	if c.named[kind.Name] == nil {
		c.named[kind.Name] = c.index(kind)
	}
	// Two containers with the same name may themselves be in different locations.
	own := gjson.Parse(ledger.GetLocation()).Map()
	for _, other := range c.named[kind.Name][containerID{ledger.GetTarget(), ledger.GetExternalName()}] {
		location := gjson.Parse(other.GetLedger().GetLocation()).Map()
		same := true
		for field, value := range own {
			same = same && location[field].Raw == value.Raw
		}
		if same {
			inside = append(inside, other)
		}
	}
	return inside
}

func (c *Contents) index(container *catalog.Kind) map[containerID][]*store.Record {
	if c.inUse == nil {
		c.inUse = c.tx.KindsInUse()
	}
	named := map[containerID][]*store.Record{}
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
				if r.HasExternal() {
					ledger := r.GetLedger()
					at := containerID{ledger.GetTarget(), gjson.Parse(ledger.GetLocation()).Map()[field].String()}
					named[at] = append(named[at], r)
				}
			}
		}
	}
	return named
}

// isInside reports whether an identity field of r refers to the resource with the key k.
func isInside(tx rules.Reader, r *store.Record, k string) (bool, error) {
	identityFields := tx.KindOf(r).IdentityFields()
	if len(identityFields) == 0 || !r.HasExternal() {
		return false, nil
	}
	_, forProvider, err := catalog.ParseSpec(r.Declared())
	return slices.ContainsFunc(identityFields, func(name string) bool {
		object, _ := forProvider[name].(map[string]any)
		ref, err := reference.Parse(object)
		return err == nil && r.Referent(ref.Spelling()) == k
	}), err
}

// LostWithContainer reports whether Setpoint created r's external resource and has since replaced its container.
// The consent to that replacement covered the loss of its contents.
func LostWithContainer(tx rules.Reader, r *store.Record) bool {
	if r.GetLedger().GetOrigin() != workerv1.Origin_ORIGIN_CREATED {
		return false
	}
	return slices.ContainsFunc(r.GetReferences(), func(ref *storev1.Reference) bool {
		container := tx.Get(ref.GetKey()).GetLedger()
		created := r.GetLedger().GetCreateSucceededTime().AsTime()
		if container.GetReplaceTime() == nil || !container.GetReplaceTime().AsTime().After(created) {
			return false
		}
		within, _ := isInside(tx, r, ref.GetKey()) // An unreadable spec counts as not inside.
		return within && (container.GetDeleted() || container.GetCreatePendingTime().AsTime().After(created))
	})
}

// InOwnContainer reports whether r refers to a container that Setpoint has created, in the identity field that is named
// after the container's kind.
func InOwnContainer(tx rules.Reader, r *store.Record) bool {
	for _, field := range tx.KindOf(r).IdentityFields() {
		value := gjson.Get(r.Declared(), "forProvider."+gjson.Escape(field)).Map()
		ref := reference.Reference{From: value["$from"].Str, Namespace: value["namespace"].Str}
		if ref.From == "" || !slices.Contains(containerPaths(field), value["path"].Str) {
			continue
		}
		container := tx.Get(r.Referent(ref.Spelling()))
		if container.GetLedger().GetOrigin() == workerv1.Origin_ORIGIN_CREATED && container.Namespace() == r.Namespace() &&
			strings.EqualFold(field, tx.KindOf(container).Title()) {
			return true
		}
	}
	return false
}

// containerPaths returns the paths at which a container shows its own name, as opposed to a value that anyone may set.
func containerPaths(field string) []string {
	return []string{"status.atProvider.id", "status.atProvider." + field}
}
