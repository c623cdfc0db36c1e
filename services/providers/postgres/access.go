package postgres

import (
	"errors"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/libs/provider"
)

const public = "PUBLIC"

// access is what a Grant or a DefaultPrivileges asks for: that one role hold exactly
// some privileges on some objects.
type access struct {
	role, database, schema, objectType string
	// creator is set for default privileges.
	creator  string
	defaults bool
	scope
	privileges      []string
	withGrantOption *bool

	owned            bool
	uid, createKey   string
	removed, ignored fieldTest
	record           accessRecord
}

// scope picks tables, sequences or functions in a schema.
type scope struct {
	Objects    []string `json:"objects,omitempty"`
	AllObjects bool     `json:"allObjects,omitempty"`
}

func (s scope) empty() bool { return !s.AllObjects && len(s.Objects) == 0 }

// lists needs sorted Objects.
func (s scope) lists(name string) bool {
	_, found := slices.BinarySearch(s.Objects, name)
	return found
}

// covers takes in an extension's objects only by name. The extension looks after
// them, and most belong to a superuser.
func (s scope) covers(o *securable) bool { return s.lists(o.name) || s.AllObjects && !o.inExtension }

// accessRecord is the private state of an access: what it has to take back when its
// spec narrows or it is deleted. Privileges have no place for a stamp.
type accessRecord struct {
	// Place is the target and the oids that the rest is true of.
	Place string `json:"place"`
	// Lineage names the same by their stamps, where they have any.
	Lineage restoreIdentity `json:"lineage,omitzero"`
	// Restored says that the access has been recognised by its lineage, and so counts as stamped from then on.
	Restored bool `json:"restored,omitempty"`
	scope
	Privileges []string `json:"privileges,omitempty"`
	// Owned says that the resource has had the thing, and has not only looked at it.
	Owned bool `json:"owned,omitempty"`
	// Written says that a create or an update made this memory, and not an adoption.
	Written bool `json:"written,omitempty"`
	// Managed is the packed oidSet of the objects on which any further privilege is drift.
	Managed []byte `json:"managed,omitzero"`
	// ManagesOptions says that any further grant option on them is drift too.
	ManagesOptions bool `json:"managesOptions,omitempty"`
}

func (a *access) toPublic() bool { return a.role == public || a.role == "public" }

// isOnDatabase reports whether the access is to a database, whose privileges are kept
// outside it.
func (a *access) isOnDatabase() bool { return !a.defaults && a.objectType == onDatabase }

// usesScope reports whether the access picks its objects with a scope.
func (a *access) usesScope() bool {
	return !a.defaults && a.objectType != onDatabase && a.objectType != onSchema
}

func (a *access) container() string {
	if a.isOnDatabase() {
		return a.database
	}
	return a.schema
}

func (a *access) source() aclSource {
	switch {
	case a.defaults:
		return defaultACLs
	case a.objectType == onDatabase:
		return databaseACLs
	case a.objectType == onSchema:
		return schemaACLs
	case a.objectType == onFunction:
		return functionACLs
	default:
		return relationACLs
	}
}

func (a *access) identity() string {
	role := a.role
	if a.toPublic() {
		role = public
	}
	if a.defaults {
		return qualified(role, a.database, a.schema, a.objectType, a.creator)
	}
	return qualified(role, a.database, a.schema, a.objectType)
}

// String names the access in a message.
func (a *access) String() string {
	place := fmt.Sprintf("database %q", a.database)
	if a.schema != "" {
		place = fmt.Sprintf("schema %q of %s", a.schema, place)
	}
	switch {
	case a.defaults:
		return fmt.Sprintf("the privileges of %q on new %ss of %q in %s", a.role, a.objectType, a.creator, place)
	case a.usesScope():
		return fmt.Sprintf("the privileges of %q on %ss in %s", a.role, a.objectType, place)
	default:
		return fmt.Sprintf("the privileges of %q on %s", a.role, place)
	}
}

// checkIdentityFields refuses identity fields that name no place.
func (a *access) checkIdentityFields() error {
	switch noSchema := a.isOnDatabase() || a.defaults && a.objectType == onSchema; {
	case allPrivileges(a.objectType, 0) == 0:
		return provider.Terminal(fmt.Errorf("objectType: %q is no type of object; see setpoint explain", a.objectType))
	case noSchema && a.schema != "":
		return provider.Terminal(fmt.Errorf("schema: a %s is in no schema; leave the field out", a.objectType))
	case !noSchema && !a.defaults && a.schema == "":
		return provider.Terminal(fmt.Errorf("schema: objectType %s needs one; name it", a.objectType))
	}
	for _, name := range []struct {
		field, value string
		needed       bool
	}{{"role", a.role, true}, {"database", a.database, true}, {"schema", a.schema, a.schema != ""}, {"creator", a.creator, a.defaults}} {
		if err := checkField(name.field, name.value); err != nil && name.needed {
			return err
		}
	}
	return nil
}

// fieldError is what is wrong with a field of a spec.
type fieldError struct {
	field string
	cause error
}

func (f *fieldError) err() error { return provider.Terminal(failedTo(f.field, f.cause)) }

// desiredAccess is the part of an access that can be edited, checked and completed.
type desiredAccess struct {
	scope
	want privileges
}

// desired returns what the spec asks for. Memory stands in for a field that is not
// sent, as in a delete, and for all of them if the spec has a fault: a bad edit
// must not make a resource impossible to delete.
func (a *access) desired(version int) (desiredAccess, *fieldError) {
	remembered, remembers := desiredAccess{a.record.scope, privilegesNamed(a.record.Privileges...)}, a.record.Place != ""
	d := desiredAccess{scope: scope{sorted(a.Objects), a.AllObjects}}
	var err error
	if d.want, err = parsePrivileges(a.privileges, a.objectType, version); err != nil {
		return remembered, &fieldError{"privileges", err}
	}
	if a.privileges == nil {
		d.want = remembered.want
	}
	if a.usesScope() && a.Objects == nil && !a.AllObjects && !a.removed("objects") && !a.removed("allObjects") {
		d.scope = remembered.scope
	}
	switch {
	case a.privileges == nil && !remembers:
		return remembered, &fieldError{"privileges", errors.New("it is missing; list them, or write [] for none")}
	case !a.usesScope() && !d.empty():
		return remembered, &fieldError{"objects", fmt.Errorf("objectType %s takes neither objects nor allObjects; leave them out", a.objectType)}
	case a.usesScope() && (d.empty() || a.AllObjects && len(a.Objects) > 0):
		return remembered, &fieldError{"objects", fmt.Errorf("objectType %s needs either objects or allObjects: true; give one of them", a.objectType)}
	case a.toPublic() && differs(a.withGrantOption, false):
		return remembered, &fieldError{"withGrantOption", errors.New("only a role can have the grant option, not PUBLIC; leave the field out")}
	default:
		return d, nil
	}
}
