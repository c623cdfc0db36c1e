package references

import (
	"slices"
	"strings"

	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
)

// CycleFinder looks for cycles of references. It visits each resource only once, however often it is called.
type CycleFinder struct {
	tx      rules.Reader
	onPath  map[string]bool
	visited map[string]bool
}

// NewCycleFinder returns a finder over the resources as they are in tx now.
func NewCycleFinder(tx rules.Reader) *CycleFinder {
	return &CycleFinder{tx: tx, onPath: map[string]bool{}, visited: map[string]bool{}}
}

// From returns a path from the key start that ends in a cycle, or "".
func (f *CycleFinder) From(start string) string {
	path := f.walk(start)
	slices.Reverse(path)
	return strings.Join(path, " → ")
}

// WouldFormCycle reports whether a new reference from the key user to one of some keys would form a cycle.
func WouldFormCycle(tx rules.Reader, user string, keys []string) bool {
	f := NewCycleFinder(tx)
	f.onPath[user] = true
	return slices.ContainsFunc(keys, func(k string) bool { return f.walk(k) != nil })
}

func (f *CycleFinder) walk(k string) []string {
	if f.onPath[k] {
		return []string{key.Short(k)}
	}
	if f.visited[k] {
		return nil
	}
	f.visited[k], f.onPath[k] = true, true
	defer delete(f.onPath, k)
	r := f.tx.Get(k)
	next := r.ReferenceKeys()
	// A child may refer to its owner, unless that is a composite resource, which waits for the child to be Ready.
	if parent := ownership.Parent(f.tx, r); parent != nil && !ownership.Composed(f.tx, r) {
		next = slices.DeleteFunc(next, func(k string) bool { return k == parent.Key() })
	}
	if owner := ownership.SecretOwner(f.tx, r); owner != nil {
		next = append(next, owner.Key())
	}
	// A user of a parent is deleted before the parent's children are, so it depends on them too.
	for _, child := range ownership.Children(f.tx, r) {
		next = append(next, child.Key())
	}
	for _, n := range next {
		if path := f.walk(n); path != nil {
			return append(path, key.Short(k))
		}
	}
	return nil
}
