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

// Key is a resource's name in full. Names are reused, so over time one Key may stand
// for resources with different UIDs.
type Key struct {
	// Kind is spelled as KeyOf spells it: "role.postgres.setpoint.dev", "pod.core".
	Kind      string
	Namespace string
	Name      string
}

// KeyOf returns r's key.
func KeyOf(r *apiv1.Resource) Key {
	ref := manifest.Ref(r)
	return Key{Kind: ref.GetKind(), Namespace: ref.GetNamespace(), Name: ref.GetName()}
}

// RefOf returns a reference to r that no namesake answers to.
func RefOf(r *apiv1.Resource) *apiv1.ResourceRef {
	ref := manifest.Ref(r)
	ref.Uid = r.GetMetadata().GetUid()
	return ref
}

func compareKeys(a, b Key) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

type transition struct{ before, after *apiv1.Resource }

// cache is an Informer's copy.
type cache struct {
	mu        sync.RWMutex
	resources resourcesByKey
	indexes   []index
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

func newCache() *cache { return &cache{resources: resourcesByKey{}} }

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

// replace makes the cache hold what a list returned.
func (c *cache) replace(listed []*apiv1.Resource) (done []transition) {
	fresh := resourcesByKey{}
	for _, r := range listed {
		fresh[KeyOf(r)] = r
	}
	c.mu.Lock()
	defer c.mu.Unlock()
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

// apply passes over the changes that the list had shown already: its later pages are
// read after the cursor from which the watch starts.
func (c *cache) apply(changes []*apiv1.Change) (done []transition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, change := range changes {
		r := change.GetResource()
		key := KeyOf(r)
		switch had := c.resources[key]; {
		case had == nil && change.GetType() != apiv1.ChangeType_CHANGE_TYPE_ADDED:
		case had != nil && includes(versionOf(had), versionOf(r)):
		case change.GetType() == apiv1.ChangeType_CHANGE_TYPE_DELETED:
			done = append(done, c.set(key, nil)...)
		default:
			done = append(done, c.set(key, r)...)
		}
	}
	return done
}

func (c *cache) set(key Key, after *apiv1.Resource) []transition {
	before := c.resources[key]
	if c.resources[key] = after; after == nil {
		delete(c.resources, key)
	}
	for _, x := range c.indexes {
		x.move(key, before, after)
	}
	if before != nil && after != nil && before.GetMetadata().GetUid() != after.GetMetadata().GetUid() {
		return []transition{{before, nil}, {nil, after}}
	}
	return []transition{{before, after}}
}

func versionOf(r *apiv1.Resource) string { return r.GetMetadata().GetResourceVersion() }

// includes reports whether version is known to be other, or later. Versions are opaque
// to users. Should a server spell them otherwise than EPOCH-REVISION, every change is
// applied, and the cache still ends up right.
func includes(version, other string) bool {
	epoch, digits, _ := strings.Cut(version, "-")
	otherEpoch, otherDigits, _ := strings.Cut(other, "-")
	revision, err := strconv.ParseUint(digits, 10, 64)
	otherRevision, otherErr := strconv.ParseUint(otherDigits, 10, 64)
	return err == nil && otherErr == nil && epoch == otherEpoch && revision >= otherRevision
}

type index struct {
	valuesOf func(*apiv1.Resource) []string
	filed    map[string]resourcesByKey
}

func (c *cache) addIndex(valuesOf func(*apiv1.Resource) []string) func(string) []*apiv1.Resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	x := index{valuesOf: valuesOf, filed: map[string]resourcesByKey{}}
	for key, r := range c.resources {
		x.move(key, nil, r)
	}
	c.indexes = append(c.indexes, x)
	return func(value string) []*apiv1.Resource {
		c.mu.RLock()
		defer c.mu.RUnlock()
		return x.filed[value].sorted()
	}
}

func (x index) move(key Key, before, after *apiv1.Resource) {
	if before != nil {
		for _, value := range x.valuesOf(before) {
			if delete(x.filed[value], key); len(x.filed[value]) == 0 {
				delete(x.filed, value)
			}
		}
	}
	if after != nil {
		for _, value := range x.valuesOf(after) {
			if x.filed[value] == nil {
				x.filed[value] = resourcesByKey{}
			}
			x.filed[value][key] = after
		}
	}
}
