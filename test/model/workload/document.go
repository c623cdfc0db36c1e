package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/test/model/oracle"
)

// role is what a document is for.
type role int

const (
	silo role = iota
	blindSilo
	// A rack is a composite of silos. A depot is one too, and may also have a rack.
	rack
	depot
	// The sources are silos that stay empty, and whose values others refer to. Composites
	// use the shared one, which therefore cannot be moved.
	ownSource
	sharedSource
	rackDefinition
	depotDefinition
)

func (r role) String() string {
	return [...]string{"silo", "blind", "rack", "depot", "source", "shared", "racks", "depots"}[r]
}

func (r role) isComposite() bool  { return r == rack || r == depot }
func (r role) isSource() bool     { return r == ownSource || r == sharedSource }
func (r role) isDefinition() bool { return r >= rackDefinition }

// isMember says that it is in the apply set, and may be deleted.
func (r role) isMember() bool { return r <= depot }

// document is a resource that a person applies.
type document struct {
	role role
	name string
	spec spec
	// history has its latest generations, oldest first.
	history         []generation
	deleted, paused bool
	// inSet is false from a move until the next apply.
	inSet bool
}

type generation struct {
	number int64
	spec   spec
}

func (d *document) id() string { return oracle.ID(d.name) }

// covers reports whether a name is that of d or of one of its descendants.
func (d *document) covers(name string) bool {
	top, _, _ := strings.Cut(oracle.ID(name), "-")
	return top == d.id()
}

// interactsWith reports whether edits of the two documents can affect the same resource.
func (d *document) interactsWith(other *document) bool { return d.affects(other) || other.affects(d) }

func (d *document) affects(other *document) bool {
	switch d.role {
	case rackDefinition:
		return other.role.isComposite()
	case depotDefinition:
		return other.role == depot
	default:
		return other.spec.limit.source == d || other.spec.blockSize.source == d
	}
}

// spec has what a person can choose, for every role. A composite passes its values on to the
// children "main" and "extra", and a definition gives its own to the child "log".
type spec struct {
	limit, blockSize setting
	tag              int
	policy           string
	recreate         bool

	// These two say which children a composite has.
	extra, nested bool

	// series is part of the name and the external name of a definition's child "log", which is absent if series is
	// zero. alias is only part of its name. cache adds a child that holds no data.
	series, alias int
	cache         bool
}

// setting is a number, or a reference to the limit or the tag of a source.
type setting struct {
	number int
	source *document
	path   string
}

func (s setting) String() string {
	if s.source == nil {
		return fmt.Sprint(s.number)
	}
	return s.source.id() + ":" + s.path
}

func (s spec) String() string {
	text := fmt.Sprintf("limit=%s blockSize=%s tag=%d", s.limit, s.blockSize, s.tag)
	for _, part := range []struct {
		has  bool
		text string
	}{
		{s.policy != "", s.policy}, {s.recreate, "Recreate"}, {s.extra, "extra"}, {s.nested, "nested"},
		{s.series > 0, fmt.Sprintf("log%d.%d", s.series, s.alias)}, {s.cache, "cache"},
	} {
		if part.has {
			text += " " + part.text
		}
	}
	return text
}

// live returns the documents that match and have not been deleted.
func (r *Run) live(matches func(*document) bool) []*document {
	return slices.DeleteFunc(slices.Clone(r.documents), func(d *document) bool { return d.deleted || !matches(d) })
}

// pick returns one of them, or nil.
func (r *Run) pick(matches func(*document) bool) *document {
	if among := r.live(matches); len(among) > 0 {
		return oneOf(r, among...)
	}
	return nil
}

// focusOn returns the focus if it matches, and otherwise any document that does, or nil.
func (r *Run) focusOn(matches func(*document) bool) *document {
	if r.focus == nil || r.focus.deleted || !matches(r.focus) {
		r.focus = r.pick(matches)
	}
	return r.focus
}

// only returns the document of a role of which there is one.
func (r *Run) only(role role) *document {
	return r.documents[slices.IndexFunc(r.documents, func(d *document) bool { return d.role == role })]
}

// declared computes, without Setpoint, the resources that the documents expand to.
func (r *Run) declared() oracle.Declared {
	all := map[string]oracle.Resource{}
	for _, d := range r.documents {
		own := d.spec.silo()
		own.Dropped, own.Paused = d.deleted, d.paused
		switch {
		case d.role.isDefinition():
			continue
		case d.role.isComposite():
			own = oracle.Resource{Class: oracle.Composite, Dropped: d.deleted, Paused: d.paused}
			r.expand(all, d.id(), d.role, d)
		case d.role == blindSilo:
			own.Class = oracle.BlindSilo
		}
		all[d.id()] = own
	}
	return oracle.Declared{Target: r.target(), Resources: all}
}

// expand adds the children of a composite that is top or a descendant of top. It also adds those of a dropped rack,
// since that may remain for a while.
func (r *Run) expand(all map[string]oracle.Resource, id string, role role, top *document) {
	add := func(suffix string, child oracle.Resource, wanted bool) {
		child.Owner = id
		child.Dropped = !wanted
		child.Paused = top.paused
		all[id+suffix] = child
	}
	definition := r.only(rackDefinition).spec
	if role == depot {
		definition = r.only(depotDefinition).spec
		add("-rack", oracle.Resource{Class: oracle.Composite}, top.spec.nested)
		r.expand(all, id+"-rack", rack, top)
	}
	add("-main", top.spec.silo(), true)
	add("-extra", top.spec.silo(), top.spec.extra)
	add("-cache", oracle.Resource{Class: oracle.Unprotected}, definition.cache)
	if definition.series > 0 {
		add(fmt.Sprint("-log", definition.series), definition.silo(), true)
	}
}

func (s spec) silo() oracle.Resource {
	limit := oracle.Value{Number: s.limit.number}
	blockSize := oracle.Value{Number: s.blockSize.number}
	if source := s.limit.source; source != nil {
		limit = oracle.Value{Number: source.spec.limit.number, From: s.limit.String()}
	}
	if source := s.blockSize.source; source != nil {
		blockSize = oracle.Value{Number: source.spec.tag, From: s.blockSize.String()}
	}
	return oracle.Resource{
		Class: oracle.Silo, Limit: limit, BlockSize: blockSize, Tag: s.tag, Policy: s.policy, Recreate: s.recreate,
	}
}
