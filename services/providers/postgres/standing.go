package postgres

import (
	"errors"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/libs/provider"
)

// standing is how an access compares with one reading of the server. Making it
// and asking it do no I/O.
type standing struct {
	*access
	demand
	fault *fault
	// lacking names a role, schema or database that does not exist. The rest is then empty.
	lacking error

	roleOID            uint32
	incarnation, place string
	lineage            lineage
	// inherited is what the role gets on new objects in every schema, if the access is about one schema's.
	inherited privileges
	// ours is what the access takes back: what it demands, or has demanded.
	ours privileges
	// managed is the memory's Managed.
	managed oidSet
	// covered are the objects in scope. Leaving have been, and still carry some of ours.
	covered, leaving []*securable
	// own are in scope and belong to the role, whose privileges on them are never touched.
	own []*securable
	// missing are names in the scope that no object has, and others those of the objects there are.
	missing, others []string
}

// stand compares an access with a reading, which is nil if its database does not exist.
func stand(a *access, read *acls, version int) (*standing, error) {
	st := &standing{access: a, managed: unpackOIDs(a.memory.Managed)}
	if st.demand, st.fault = a.demanded(version); st.fault != nil && a.memory.Place == "" {
		return nil, st.fault.err()
	}
	if read == nil {
		st.lacking = errNoDatabase
		return st, nil
	}
	if _, ambiguous := read.roles[public]; ambiguous && a.role == public {
		return nil, provider.Terminal(errors.New(`role: the server has a role called "PUBLIC", which cannot be managed; for everyone, write public in lower case`))
	}
	if st.lacking = read.lacks(a); st.lacking != nil {
		return st, nil //nolint:nilerr // To an observation it means absence; only a write fails on it.
	}
	container := read.containers[a.container()]
	st.roleOID = read.roles[a.role]
	// Privileges have no oid. They are another thing when what they join is, and
	// after each create.
	oids := fmt.Sprintf("%d/%d/%d/%d", read.databaseOID, container, st.roleOID, read.roles[a.creator])
	st.incarnation, st.place = oids+"/"+a.createKey, read.target+"/"+oids
	st.lineage = read.lineageOf(a)
	if st.ours = st.want; st.inCharge() {
		st.ours |= named(a.memory.Privileges...)
	}
	key := aclKey{a.defaults, a.objectType, container}
	if a.defaults {
		st.sortOut([]*securable{read.defaultsOf(key, a.creator)})
		if container != 0 {
			st.inherited = st.on(read.defaultsOf(aclKey{true, a.objectType, 0}, a.creator)).held
		}
	} else {
		st.demand.Objects = read.plainNames(a, st.demand.Objects)
		st.sortOut(read.securables[key])
	}
	return st, nil
}

func (read *acls) lacks(a *access) error {
	switch {
	case a.shared() && read.containers[a.database] == 0:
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

func (st *standing) sortOut(objects []*securable) {
	exists := make(map[string]bool, len(st.demand.Objects))
	for _, o := range objects {
		inScope := !st.plural() || st.demand.covers(o)
		switch {
		case inScope && o.ownerOID == st.roleOID:
			st.own = append(st.own, o)
		case inScope:
			st.covered = append(st.covered, o)
		case st.owned && st.known() && st.memory.covers(o) && st.on(o).held&st.ours != 0 && st.mayTakeBack(o):
			st.leaving = append(st.leaving, o)
		}
		if inScope {
			exists[o.name] = true
		} else {
			st.others = append(st.others, o.name)
		}
	}
	st.missing = slices.DeleteFunc(slices.Clone(st.demand.Objects), func(name string) bool { return exists[name] })
}

func (st *standing) on(o *securable) holding { return o.holdings[st.roleOID] }

// known reports whether the memory is of this very role and place, and not of namesakes.
func (st *standing) known() bool { return st.lacking == nil && st.memory.Place == st.place }

// restored reports whether the access was the resource's own before its role and place were restored or upgraded.
func (st *standing) restored() bool {
	if st.known() {
		return st.owned && st.memory.Restored
	}
	return st.owned && st.lineage.restoredFrom(st.memory.Lineage)
}

// granted returns what the role holds on an object. For an access that asks for no
// privileges, those that nobody granted do not count.
func (st *standing) granted(o *securable) privileges {
	if st.want == 0 {
		return st.on(o).held &^ o.builtIn(st.roleOID)
	}
	return st.on(o).held
}

// taken returns an object on which the role has been granted something already.
func (st *standing) taken() *securable {
	for _, o := range st.covered {
		if st.granted(o) != 0 {
			return o
		}
	}
	return nil
}

func (st *standing) exists() bool {
	switch {
	case st.lacking != nil:
		return false
	case st.owned && (st.known() || st.memory.Place == ""):
		return true
	case st.known() && st.memory.Owned:
		// It has been deleted, which leaves what others granted.
		return len(st.takeBack(st.covered)) > 0
	default:
		return st.taken() != nil
	}
}

// parts include the objects that are leaving, so that no other Grant takes one
// over only to have it revoked.
func (st *standing) parts() []string {
	switch {
	case st.defaults:
		return nil
	case !st.plural(), st.demand.AllObjects, st.memory.AllObjects && len(st.leaving) > 0:
		return []string{"*"}
	default:
		return append(namesOf(st.leaving), st.demand.Objects...)
	}
}

// remember returns the private state after an observation, or after a write. Only a
// write widens the scope of an access that has one: an edit may yet be refused for
// overlapping another Grant, whose objects must never count as leaving this one.
func (st *standing) remember(written bool) []byte {
	if st.fault != nil {
		return nil
	}
	next := accessMemory{Place: st.place, Lineage: st.lineage, Restored: st.restored(), scope: st.demand.scope, Written: written}
	next.Owned = written || st.owned || st.known() && st.memory.Owned
	if st.owned && st.known() && !written {
		next.Written, next.scope = st.memory.Written, st.narrowed()
	}
	if written {
		next.Objects = slices.DeleteFunc(slices.Clone(next.Objects), st.awaits)
	}
	if written && len(st.leaving) > 0 {
		next.Objects = sorted(append(namesOf(st.leaving), next.Objects...))
	}
	var held privileges
	for _, o := range slices.Concat(st.covered, st.leaving) {
		held |= st.on(o).held
	}
	next.Privileges = (st.want | st.ours&held).names()
	st.rememberManaged(&next, written)
	return memorize(next)
}

// narrowed returns the remembered scope without the objects that have left it for good.
func (st *standing) narrowed() scope {
	switch {
	case st.memory.AllObjects && len(st.leaving) == 0:
		return st.demand.scope
	case st.memory.AllObjects, st.demand.AllObjects:
		return st.memory.scope
	default:
		kept := sorted(append(namesOf(st.leaving), st.demand.Objects...))
		return scope{Objects: slices.DeleteFunc(kept, func(name string) bool { return !st.memory.lists(name) })}
	}
}

// widened reports whether the scope has objects that the remembered one lacks.
func (st *standing) widened() bool {
	if !st.plural() || !st.known() || st.memory.AllObjects {
		return false
	}
	return st.demand.AllObjects || slices.ContainsFunc(st.demand.Objects, func(name string) bool {
		return !st.memory.lists(name) && !st.awaits(name)
	})
}

// awaits reports whether an edit has listed a name that no object has had since. It may be a mistake
// for an object that is leaving, so nothing leaves meanwhile.
func (st *standing) awaits(name string) bool {
	return st.inCharge() && !st.memory.lists(name) && slices.Contains(st.missing, name)
}

func namesOf(objects []*securable) []string {
	names := make([]string, len(objects))
	for i, o := range objects {
		names[i] = o.name
	}
	return names
}
