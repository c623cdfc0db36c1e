// Package oracle checks, from outside Setpoint, that it destroyed only what it had consent for, and that it carried
// out every step that had consent.
//
// The oracle is given the accepted requests and the journal of the simulated external system, in the order in which
// they happened. It does no I/O. Setpoint's status can explain why a resource does not match, but never justifies a
// write.
//
// An edit takes time to reach a child, or a resource that refers to the edited value, and the oracle cannot see when
// it arrives. So it keeps every value that may still be propagating until the next quiet point, which is a moment when
// nothing is paused, frozen or in progress. A consent that may be in force allows a write. A consent that is certainly
// in force is binding: it also requires the write.
package oracle

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// The promises that can be broken. Every error of an Oracle wraps one.
var (
	ErrNoConsent = errors.New("something was destroyed without consent")
	ErrNotDone   = errors.New("something that was asked for and allowed has not happened")
	ErrStaleHold = errors.New("a step is held that nothing asks for")
	ErrNoAudit   = errors.New("a destructive write has no audit entry")
)

// Effect is what a write does, spelled as in the audit log.
type Effect string

// The effects.
const (
	Create    Effect = "create"
	Update    Effect = "update"
	Trim      Effect = "trim"
	Replace   Effect = "replace"
	Delete    Effect = "delete"
	Recreate  Effect = "recreate"
	Overwrite Effect = "overwrite"
)

// Class says what a resource stands for.
type Class int

// The classes.
const (
	Composite Class = iota
	// Unprotected is a managed resource that holds no data.
	Unprotected
	Silo
	BlindSilo
)

// The deletion policies. A spec may also have none.
const (
	PolicyDelete = "Delete"
	PolicyOrphan = "Orphan"
)

// Value is the resolved value of a field.
type Value struct {
	Number int
	// From names the reference that gives it as "ID:PATH", and is empty for a literal.
	From string
}

// Resource is what is asked of one resource once every edit has reached it.
type Resource struct {
	Class Class
	// Owner is the ID of its parent.
	Owner string
	// Dropped says that it was deleted, or that its parent no longer lists it as a child.
	Dropped bool
	// Paused is also true below a resource that is paused.
	Paused           bool
	Limit, BlockSize Value
	Tag              int
	Policy           string
	Recreate         bool
}

// Declared is all that is asked for.
type Declared struct {
	Target string
	// Resources is by ID. One that is left out counts as dropped.
	Resources map[string]Resource
}

// ID returns what stays the same in the name of a resource or of its external resource. A
// rename may change only what follows a dot.
func ID(name string) string {
	id, _, _ := strings.Cut(name, ".")
	return id
}

// Verb is the type of a request.
type Verb int

// The verbs.
const (
	// Other is a request that gives no consent, such as a move or a pause.
	Other Verb = iota
	// Edit is an apply or a patch.
	Edit
	// Prune is an apply that also deletes what it leaves out.
	Prune
	Rollback
	Remove
	Rebind
)

// Request is one that Setpoint has accepted.
type Request struct {
	Verb Verb
	// End is when it was answered.
	End time.Time
	// Names has the IDs of the resources that the request names or unparks. Edited is the ID of the one whose spec it
	// changed.
	Names  []string
	Edited string
	// Definition is the KindDefinition that it names, if any.
	Definition        string
	DeleteData, Adopt bool
	// MaxDeletes is zero if no limit applies.
	MaxDeletes int
	After      Declared

	// number is the request's position, from 1. deletes counts the deletes that it has caused.
	number, deletes int
}

// Oracle follows the resources of one namespace. It is for one goroutine.
type Oracle struct {
	resources map[string]*resource
	target    string
	requests  int
	// idle says that nothing has happened since the last quiet point.
	idle bool

	world map[address]*external
	// observations has the latest one of each pass.
	observations map[pass]observation
	// created has the UIDs that have ever had an external resource. established has those whose external resource
	// existed at a quiet point, and has not been sent a delete since.
	created, established map[string]bool
	destructive          []write

	counts Counts
}

// New returns an Oracle that knows of nothing.
func New() *Oracle {
	return &Oracle{
		resources: map[string]*resource{}, world: map[address]*external{}, observations: map[pass]observation{},
		created: map[string]bool{}, established: map[string]bool{}, counts: Counts{},
	}
}

// all returns the resources in order, each parent before its children.
func (o *Oracle) all() []*resource {
	var all []*resource
	for _, id := range slices.Sorted(maps.Keys(o.resources)) {
		all = append(all, o.resources[id])
	}
	slices.SortStableFunc(all, func(a, b *resource) int { return len(a.selfAndAncestors()) - len(b.selfAndAncestors()) })
	return all
}
