package postgres

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

// Postgres does not record who asked for a privilege, so the provider decides by when it appeared. What a role had
// on an object before the access managed that object is someone else's. What it gets there afterwards is drift.

// oidSet holds sorted oids. It is stored as the gaps between them, since a schema may have very many objects.
type oidSet []uint32

func (set oidSet) has(oid uint32) bool {
	_, found := slices.BinarySearch(set, oid)
	return found
}

// packed never returns nil.
func (set oidSet) packed() []byte {
	packed := []byte{}
	last := uint32(0)
	for _, oid := range set {
		packed = binary.AppendUvarint(packed, uint64(oid-last))
		last = oid
	}
	return packed
}

func unpackOIDs(packed []byte) (set oidSet) {
	for last := uint32(0); ; {
		gap, size := binary.Uvarint(packed)
		if size <= 0 {
			return set
		}
		last += uint32(gap) //nolint:gosec // It was a uint32 when it was packed.
		packed = packed[size:]
		set = append(set, last)
	}
}

// wasOwned reports whether the record describes this access, and the resource owns or has owned it.
func (st *accessState) wasOwned() bool { return st.recordMatches() && (st.owned || st.record.Owned) }

// newlyInScope reports whether an edit has added an object to the scope, and no write has followed.
func (st *accessState) newlyInScope(o *securable) bool {
	return st.usesScope() && st.wasOwned() && !st.record.covers(o)
}

// manages reports whether the access has ever seen the object free of other people's privileges. A record from
// before Managed existed manages its whole scope.
func (st *accessState) manages(o *securable) bool {
	if st.record.Managed == nil {
		return st.wasOwned() && !st.newlyInScope(o)
	}
	return st.wasOwned() && st.managed.has(o.oid)
}

// mayRevoke reports whether the declared privileges on an object can have been granted by this access.
func (st *accessState) mayRevoke(o *securable) bool {
	return !st.wasOwned() || st.manages(o) || st.foreign(o) == 0
}

// undeclared returns the privileges on an object that someone has granted, and the access never asked for.
func (st *accessState) undeclared(o *securable) privileges {
	return st.holdingOn(o).held &^ st.declared &^ o.builtIn(st.roleOID)
}

// foreign returns someone else's privileges on an object that an update would revoke. On an object
// that an edit adds they all count, since undoing the edit would revoke those that the update keeps.
func (st *accessState) foreign(o *securable) privileges {
	switch joining, manages := st.newlyInScope(o), st.manages(o); {
	case joining && !manages:
		return st.granted(o)
	case joining || !manages:
		return st.undeclared(o)
	default:
		return 0
	}
}

// foreignOptions returns someone else's grant options on an object that an update would revoke.
func (st *accessState) foreignOptions(o *securable) privileges {
	managesOptions := st.record.ManagesOptions || st.record.Managed == nil
	if !differs(st.withGrantOption, true) || st.manages(o) && managesOptions {
		return 0
	}
	return st.holdingOn(o).grantable & st.want
}

// recordManaged records the objects on which nothing is someone else's any longer.
func (st *accessState) recordManaged(next *accessRecord, written bool) {
	var managed oidSet
	next.ManagesOptions = st.withGrantOption != nil && next.Owned
	for _, o := range slices.Concat(st.covered, st.leaving) {
		options := st.foreignOptions(o)
		if options != 0 && st.manages(o) {
			next.ManagesOptions = false
		}
		free := st.foreign(o) == 0 || written && st.undeclared(o) == 0
		if next.Owned && free && (options == 0 || st.manages(o)) {
			managed = append(managed, o.oid)
		}
	}
	slices.Sort(managed)
	next.Managed = managed.packed()
}

// scopeField is the field of the spec that picks the objects.
func (st *accessState) scopeField() string {
	if st.desiredAccess.AllObjects {
		return "allObjects"
	}
	return "objects"
}

// losses describes the privileges of others that an update would take over, keyed by the field that causes it.
func (st *accessState) losses() map[string]string {
	lost := map[string][]string{}
	for _, o := range st.covered {
		foreign := st.foreign(o)
		options := st.foreignOptions(o)
		privilegesField := "privileges"
		optionsField := "withGrantOption"
		if st.newlyInScope(o) {
			privilegesField = st.scopeField()
			optionsField = st.scopeField()
		}
		if foreign != 0 {
			lost[privilegesField] = append(lost[privilegesField], fmt.Sprintf("%s on %s", foreign, st.describe(o)))
		}
		if options != 0 {
			lost[optionsField] = append(lost[optionsField],
				fmt.Sprintf("the grant option for %s on %s", options, st.describe(o)))
		}
	}
	losses := map[string]string{}
	for field, all := range lost {
		shown := strings.Join(all[:min(len(all), maxListed)], "; ")
		if len(all) > maxListed {
			shown += fmt.Sprintf("; and %d more", len(all)-maxListed)
		}
		losses[field] = fmt.Sprintf("what someone else granted to %q (%s)", st.role, shown)
	}
	return losses
}

// checkAnnounced refuses an update that would take more from others than its differences said.
func (st *accessState) checkAnnounced(differences []provider.Difference) error {
	for field, loss := range st.losses() {
		i := slices.IndexFunc(differences, func(d provider.Difference) bool { return d.Path == field })
		// The other fields are written only if they differed, but every write records the scope.
		if i >= 0 && !differences[i].Destructive || i < 0 && field == st.scopeField() {
			return errUnannounced(loss)
		}
	}
	return nil
}
