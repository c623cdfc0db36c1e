package workload

import (
	"github.com/setpoint/setpoint/test/model/oracle"
)

const (
	highestLimit     = 12
	highestBlockSize = 3
)

func (r *Run) firstSpec(role role) spec {
	s := spec{limit: setting{number: highestLimit}, blockSize: setting{number: 1}, tag: 1}
	switch {
	case role.isSource():
		return s
	case role.isDefinition():
		s.series = r.next()
		s.cache = true
	case role.isComposite():
		s.extra = r.chance(50)
		s.nested = role == depot
	}
	if r.chance(40) {
		s.limit = r.someSetting(role, "limit", highestLimit)
	}
	s.policy = oneOf(r, "", oracle.PolicyDelete)
	s.recreate = r.chance(40)
	return s
}

// someSetting returns a number up to highest, or a reference to a field of a source.
func (r *Run) someSetting(role role, field string, highest int) setting {
	if !role.isMember() || r.chance(70) {
		return setting{number: 1 + r.random.IntN(highest)}
	}
	source := r.only(ownSource)
	if role.isComposite() {
		source = r.only(sharedSource)
	}
	return setting{source: source, path: oneOf(r, "spec.forProvider.", "status.atProvider.") + field}
}

// changed returns the spec of d with one or two changes.
func (r *Run) changed(d *document) spec {
	s := d.spec
	limit := func() { s.limit = r.someSetting(d.role, "limit", highestLimit) }
	blockSize := func() { s.blockSize = r.someSetting(d.role, "tag", highestBlockSize) }
	tag := func() { s.tag = s.tag%highestBlockSize + 1 }
	policy := func() { s.policy = oneOf(r, "", "", oracle.PolicyDelete, oracle.PolicyDelete, oracle.PolicyOrphan) }
	recreate := func() { s.recreate = !s.recreate }
	changes := []func(){limit, limit, limit, blockSize, tag, policy, recreate}
	switch {
	case d.role.isSource():
		changes = []func(){limit, limit, tag}
	case d.role.isDefinition():
		changes = append(changes,
			func() { s.series = oneOf(r, 0, r.next(), r.next()) },
			func() { s.alias++ },
			func() { s.cache = !s.cache },
			func() { s.cache = !s.cache })
	case d.role == depot:
		changes = append(changes, func() { s.extra = !s.extra }, func() { s.nested = !s.nested })
	case d.role == rack:
		changes = append(changes, func() { s.extra = !s.extra })
	}
	for range oneOf(r, 1, 1, 2) {
		oneOf(r, changes...)()
	}
	return s
}

// options are the flags of a request.
type options struct {
	deleteData, adopt bool
	// maxDeletes is left to its default if it is zero.
	maxDeletes int
}

const defaultMaxDeletes = 10

func (r *Run) someOptions() options {
	return options{deleteData: r.chance(40), maxDeletes: oneOf(r, 0, 1, 2)}
}
