package postgres

import (
	"errors"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/libs/provider"
)

// accessState compares an access with one reading of the server. Its constructor and methods do no I/O.
type accessState struct {
	*access
	desiredAccess
	invalid *fieldError
	// missingParent is set if the role, schema or database does not exist. The fields below are then empty.
	missingParent error

	roleOID            uint32
	incarnation, place string
	lineage            restoreIdentity
	// inherited is what the role gets on new objects in every schema, if the access is about one schema's.
	inherited privileges
	// declared has the privileges that the spec asks for now or did earlier. Only those are revoked on a delete.
	declared privileges
	// managed is the record's Managed, unpacked.
	managed oidSet
	// covered has the objects in scope. leaving has those that have left the scope and still carry declared
	// privileges.
	covered, leaving []*securable
	// ownedByRole has the objects in scope that the role owns. An owner's privileges are never changed.
	ownedByRole []*securable
	// missing has the listed names that match no object, and others the names of the objects outside the scope.
	missing, others []string
}

// newAccessState compares an access with a reading, which is nil if its database does not exist.
func newAccessState(a *access, read *acls, version int) (*accessState, error) {
	st := &accessState{access: a, managed: unpackOIDs(a.record.Managed)}
	st.desiredAccess, st.invalid = a.desired(version)
	if st.invalid != nil && a.record.Place == "" {
		return nil, st.invalid.err()
	}
	if read == nil {
		st.missingParent = errNoDatabase
		return st, nil
	}
	if _, ambiguous := read.roles[public]; ambiguous && a.role == public {
		return nil, provider.Terminal(errors.New(
			`role: the server has a role called "PUBLIC", which cannot be managed; for everyone, write public in lower case`))
	}
	st.missingParent = read.missingParent(a)
	if st.missingParent != nil {
		return st, nil //nolint:nilerr // To an observation it means absence; only a write fails on it.
	}
	container := read.containers[a.container()]
	st.roleOID = read.roles[a.role]
	// Privileges have no oid. They get a new incarnation when their role, schema or database does, and at each create.
	oids := fmt.Sprintf("%d/%d/%d/%d", read.databaseOID, container, st.roleOID, read.roles[a.creator])
	st.incarnation = oids + "/" + a.createKey
	st.place = read.target + "/" + oids
	st.lineage = read.restoreIdentityOf(a)
	st.declared = st.want
	if st.wasOwned() {
		st.declared |= privilegesNamed(a.record.Privileges...)
	}
	key := aclKey{a.defaults, a.objectType, container}
	if a.defaults {
		st.classify([]*securable{read.defaultsOf(key, a.creator)})
		if container != 0 {
			st.inherited = st.holdingOn(read.defaultsOf(aclKey{true, a.objectType, 0}, a.creator)).held
		}
	} else {
		st.desiredAccess.Objects = read.canonicalNames(a, st.desiredAccess.Objects)
		st.classify(read.securables[key])
	}
	return st, nil
}

func (read *acls) missingParent(a *access) error {
	switch {
	case a.isOnDatabase() && read.containers[a.database] == 0:
		return errNoDatabase
	case a.schema != "" && read.containers[a.schema] == 0:
		return fmt.Errorf("schema %q does not exist", a.schema)
	case !a.toPublic() && read.roles[a.role] == 0:
		return fmt.Errorf("role %q does not exist", a.role)
	case a.defaults && read.roles[a.creator] == 0:
		return fmt.Errorf("role %q does not exist", a.creator)
	default:
		return nil
	}
}

// defaultsOf returns a creator's default privileges, which have no row while they
// are the built-in ones.
func (read *acls) defaultsOf(key aclKey, creator string) *securable {
	oid := read.roles[creator]
	for _, o := range read.securables[key] {
		if o.ownerOID == oid {
			return o
		}
	}
	o := &securable{aclKey: key, oid: oid, owner: creator, ownerOID: oid}
	o.note(publicOID, o.builtIn(publicOID), false, "")
	return o
}

func (st *accessState) classify(objects []*securable) {
	exists := make(map[string]bool, len(st.desiredAccess.Objects))
	for _, o := range objects {
		inScope := !st.usesScope() || st.desiredAccess.covers(o)
		switch {
		case inScope && o.ownerOID == st.roleOID:
			st.ownedByRole = append(st.ownedByRole, o)
		case inScope:
			st.covered = append(st.covered, o)
		case st.owned && st.recordMatches() && st.record.covers(o) &&
			st.holdingOn(o).held&st.declared != 0 && st.mayRevoke(o):
			st.leaving = append(st.leaving, o)
		}
		if inScope {
			exists[o.name] = true
		} else {
			st.others = append(st.others, o.name)
		}
	}
	st.missing = slices.DeleteFunc(slices.Clone(st.desiredAccess.Objects), func(name string) bool { return exists[name] })
}

func (st *accessState) holdingOn(o *securable) holding { return o.holdings[st.roleOID] }

// recordMatches reports whether the record is about this role, schema and database, and not earlier ones with their
// names.
func (st *accessState) recordMatches() bool {
	return st.missingParent == nil && st.record.Place == st.place
}

// restored reports whether the resource owned the access before its role, schema and database were restored or
// upgraded.
func (st *accessState) restored() bool {
	if st.recordMatches() {
		return st.owned && st.record.Restored
	}
	return st.owned && st.lineage.restoredFrom(st.record.Lineage)
}

// granted returns what the role holds on an object. For an access that asks for no
// privileges, those that nobody granted do not count.
func (st *accessState) granted(o *securable) privileges {
	if st.want == 0 {
		return st.holdingOn(o).held &^ o.builtIn(st.roleOID)
	}
	return st.holdingOn(o).held
}

// alreadyGranted returns an object on which the role has been granted something already.
func (st *accessState) alreadyGranted() *securable {
	for _, o := range st.covered {
		if st.granted(o) != 0 {
			return o
		}
	}
	return nil
}

func (st *accessState) exists() bool {
	switch {
	case st.missingParent != nil:
		return false
	case st.owned && (st.recordMatches() || st.record.Place == ""):
		return true
	case st.recordMatches() && st.record.Owned:
		// The access has been deleted. What others granted remains, and does not count.
		return len(st.revocations(st.covered)) > 0
	default:
		return st.alreadyGranted() != nil
	}
}

// parts returns the objects that the access claims. They include those that are leaving, so that another Grant
// cannot take one over just before its privileges are revoked.
func (st *accessState) parts() []string {
	switch {
	case st.defaults:
		return nil
	case !st.usesScope(), st.desiredAccess.AllObjects, st.record.AllObjects && len(st.leaving) > 0:
		return []string{"*"}
	default:
		return append(namesOf(st.leaving), st.desiredAccess.Objects...)
	}
}

// nextRecord returns the private state after an observation or a write. Only a write widens the recorded scope. An
// edit may still be refused for overlapping another Grant, whose objects must never count as leaving this one.
func (st *accessState) nextRecord(written bool) []byte {
	if st.invalid != nil {
		return nil
	}
	next := accessRecord{
		Place: st.place, Lineage: st.lineage, Restored: st.restored(), scope: st.desiredAccess.scope, Written: written,
	}
	next.Owned = written || st.owned || st.recordMatches() && st.record.Owned
	if st.owned && st.recordMatches() && !written {
		next.Written = st.record.Written
		next.scope = st.narrowed()
	}
	if written {
		next.Objects = slices.DeleteFunc(slices.Clone(next.Objects), st.isPendingName)
	}
	if written && len(st.leaving) > 0 {
		next.Objects = sorted(append(namesOf(st.leaving), next.Objects...))
	}
	var held privileges
	for _, o := range slices.Concat(st.covered, st.leaving) {
		held |= st.holdingOn(o).held
	}
	next.Privileges = (st.want | st.declared&held).names()
	st.recordManaged(&next, written)
	return encodePrivateState(next)
}

// narrowed returns the recorded scope without the objects that have left it and have nothing left to revoke.
func (st *accessState) narrowed() scope {
	switch {
	case st.record.AllObjects && len(st.leaving) == 0:
		return st.desiredAccess.scope
	case st.record.AllObjects, st.desiredAccess.AllObjects:
		return st.record.scope
	default:
		kept := sorted(append(namesOf(st.leaving), st.desiredAccess.Objects...))
		return scope{Objects: slices.DeleteFunc(kept, func(name string) bool { return !st.record.lists(name) })}
	}
}

// widened reports whether the scope has objects that the recorded scope lacks.
func (st *accessState) widened() bool {
	if !st.usesScope() || !st.recordMatches() || st.record.AllObjects {
		return false
	}
	return st.desiredAccess.AllObjects || slices.ContainsFunc(st.desiredAccess.Objects, func(name string) bool {
		return !st.record.lists(name) && !st.isPendingName(name)
	})
}

// isPendingName reports whether an edit has listed a name that has matched no object since. It may be a misspelling
// of an object that has just left the list, so nothing is revoked until it is resolved.
func (st *accessState) isPendingName(name string) bool {
	return st.wasOwned() && !st.record.lists(name) && slices.Contains(st.missing, name)
}

func namesOf(objects []*securable) []string {
	names := make([]string, len(objects))
	for i, o := range objects {
		names[i] = o.name
	}
	return names
}
