package client

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Key is a resource's kind, namespace and name. Names are reused, so over time one Key may identify resources with
// different UIDs. A resource's Key changes if it is applied under another name of its kind, which an Informer reports
// as an edit.
type Key struct {
	// Kind is in the form that KeyOf returns: "role.postgres.setpoint.dev", "pod.core".
	Kind      string
	Namespace string
	Name      string
}

// KeyOf returns r's key.
func KeyOf(r *apiv1.Resource) Key {
	ref := manifest.Ref(r)
	return Key{Kind: ref.GetKind(), Namespace: ref.GetNamespace(), Name: ref.GetName()}
}

// RefOf returns a reference to r that includes its UID, so it never matches a later resource with the same name.
func RefOf(r *apiv1.Resource) *apiv1.ResourceRef {
	ref := manifest.Ref(r)
	ref.Uid = r.GetMetadata().GetUid()
	return ref
}

func compareKeys(a, b Key) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Namespace, b.Namespace),
		strings.Compare(a.Name, b.Name))
}

type transition struct{ before, after *apiv1.Resource }

// cache is an Informer's local copy of the resources.
type cache struct {
	mu        sync.RWMutex
	resources resourcesByKey
	// kinds has the Kind of each resource's key, which changes if it is applied under another name of its kind.
	kinds   map[instance]string
	indexes []index
}

// instance identifies a resource for as long as it keeps its name.
type instance struct{ uid, namespace, name string }

func instanceOf(r *apiv1.Resource) instance {
	meta := r.GetMetadata()
	return instance{meta.GetUid(), meta.GetNamespace(), meta.GetName()}
}

// keyFor returns the key under which r is cached, or else its own.
func (c *cache) keyFor(r *apiv1.Resource) Key {
	key := KeyOf(r)
	key.Kind = cmp.Or(c.kinds[instanceOf(r)], key.Kind)
	return key
}

type resourcesByKey map[Key]*apiv1.Resource

func (m resourcesByKey) keys() []Key { return slices.SortedFunc(maps.Keys(m), compareKeys) }

func (m resourcesByKey) sorted() []*apiv1.Resource {
	resources := make([]*apiv1.Resource, 0, len(m))
	for _, key := range m.keys() {
		resources = append(resources, m[key])
	}
	return resources
}

func newCache() *cache { return &cache{resources: resourcesByKey{}, kinds: map[instance]string{}} }

func (c *cache) get(key Key) *apiv1.Resource {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.resources[key]
}

func (c *cache) list() []*apiv1.Resource {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.resources.sorted()
}

// replace replaces the cache's contents with the result of a list, and returns what changed.
func (c *cache) replace(listed []*apiv1.Resource) (done []transition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh := resourcesByKey{}
	for _, r := range listed {
		fresh[c.keyFor(r)] = r
	}
	for _, key := range c.resources.keys() {
		if fresh[key] == nil {
			done = append(done, c.set(key, nil)...)
		}
	}
	for _, key := range fresh.keys() {
		if had := c.resources[key]; had == nil || versionOf(had) != versionOf(fresh[key]) {
			done = append(done, c.set(key, fresh[key])...)
		}
	}
	return done
}

// apply applies changes from a watch, and skips those that the list already included. There can be such changes
// because a list's later pages are read after the cursor from which the watch starts.
func (c *cache) apply(changes []*apiv1.Change) (done []transition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, change := range changes {
		r := change.GetResource()
		key := c.keyFor(r)
		switch had := c.resources[key]; {
		case had == nil && change.GetType() != apiv1.ChangeType_CHANGE_TYPE_ADDED:
		case had != nil && isAtLeast(versionOf(had), versionOf(r)):
		case change.GetType() == apiv1.ChangeType_CHANGE_TYPE_DELETED:
			done = append(done, c.set(key, nil)...)
		default:
			done = append(done, c.set(key, r)...)
		}
	}
	return done
}

// set replaces the resource with a key. After, which may be nil, is cached under its own key.
func (c *cache) set(key Key, after *apiv1.Resource) []transition {
	before := c.resources[key]
	delete(c.resources, key)
	delete(c.kinds, instanceOf(before))
	for _, x := range c.indexes {
		x.move(key, before, nil)
	}
	if after != nil {
		key = KeyOf(after)
		c.resources[key], c.kinds[instanceOf(after)] = after, key.Kind
		for _, x := range c.indexes {
			x.move(key, nil, after)
		}
	}
	if before != nil && after != nil && before.GetMetadata().GetUid() != after.GetMetadata().GetUid() {
		return []transition{{before, nil}, {nil, after}}
	}
	return []transition{{before, after}}
}

func versionOf(r *apiv1.Resource) string { return r.GetMetadata().GetResourceVersion() }

// isAtLeast reports whether version is known to be the same as other, or later. Versions are opaque to users. If a
// server uses a format other than EPOCH-REVISION, every change is applied, and the cache is still correct in the end.
func isAtLeast(version, other string) bool {
	epoch, digits, _ := strings.Cut(version, "-")
	otherEpoch, otherDigits, _ := strings.Cut(other, "-")
	revision, err := strconv.ParseUint(digits, 10, 64)
	otherRevision, otherErr := strconv.ParseUint(otherDigits, 10, 64)
	return err == nil && otherErr == nil && epoch == otherEpoch && revision >= otherRevision
}

type index struct {
	valuesOf func(*apiv1.Resource) []string
	byValue  map[string]resourcesByKey
}

func (c *cache) addIndex(valuesOf func(*apiv1.Resource) []string) func(string) []*apiv1.Resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	x := index{valuesOf: valuesOf, byValue: map[string]resourcesByKey{}}
	for key, r := range c.resources {
		x.move(key, nil, r)
	}
	c.indexes = append(c.indexes, x)
	return func(value string) []*apiv1.Resource {
		c.mu.RLock()
		defer c.mu.RUnlock()
		return x.byValue[value].sorted()
	}
}

func (x index) move(key Key, before, after *apiv1.Resource) {
	if before != nil {
		for _, value := range x.valuesOf(before) {
			delete(x.byValue[value], key)
			if len(x.byValue[value]) == 0 {
				delete(x.byValue, value)
			}
		}
	}
	if after != nil {
		for _, value := range x.valuesOf(after) {
			if x.byValue[value] == nil {
				x.byValue[value] = resourcesByKey{}
			}
			x.byValue[value][key] = after
		}
	}
}
