package postgres

import (
	"errors"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/libs/provider"
)

const public = "PUBLIC"

// access is the spec of a Grant or a DefaultPrivileges in one common form: a role should hold exactly these
// privileges on these objects.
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

// lists reports whether Objects, which must be sorted, contains the name.
func (s scope) lists(name string) bool {
	_, found := slices.BinarySearch(s.Objects, name)
	return found
}

// covers reports whether an object is in the scope. An extension's objects are in it only if they are listed by
// name, because the extension manages them and most belong to a superuser.
func (s scope) covers(o *securable) bool { return s.lists(o.name) || s.AllObjects && !o.inExtension }

// accessRecord is the private state of an access. It records what to revoke when the spec narrows or the resource
// is deleted, because privileges cannot carry a stamp.
type accessRecord struct {
	// Place identifies the target and the oids of the role, database and schema that this record is about.
	Place string `json:"place"`
	// Lineage identifies the same objects by their stamps, where they have any.
	Lineage restoreIdentity `json:"lineage,omitzero"`
	// Restored says that the access was recognised by its Lineage after a restore, and counts as stamped since.
	Restored bool `json:"restored,omitempty"`
	scope
	Privileges []string `json:"privileges,omitempty"`
	// Owned says that the resource has created or adopted the privileges, and has not only observed them.
	Owned bool `json:"owned,omitempty"`
	// Written says that a create or an update produced this record, and not an adoption.
	Written bool `json:"written,omitempty"`
	// Managed is the packed oidSet of the objects on which any further privilege is drift.
	Managed []byte `json:"managed,omitzero"`
	// ManagesOptions says that any further grant option on them is drift too.
	ManagesOptions bool `json:"managesOptions,omitempty"`
}

func (a *access) toPublic() bool { return a.role == public || a.role == "public" }

// isOnDatabase reports whether the privileges are on a database itself. Those are stored in a shared catalog,
// outside the database.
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

// checkIdentityFields refuses a role, database, schema, creator or objectType that cannot identify any privileges.
func (a *access) checkIdentityFields() error {
	switch noSchema := a.isOnDatabase() || a.defaults && a.objectType == onSchema; {
	case allPrivileges(a.objectType, 0) == 0:
		return provider.Terminal(fmt.Errorf("objectType: %q is not a type of object; see setpoint explain", a.objectType))
	case noSchema && a.schema != "":
		return provider.Terminal(fmt.Errorf("schema: a %s is not inside a schema; leave the field out", a.objectType))
	case !noSchema && !a.defaults && a.schema == "":
		return provider.Terminal(fmt.Errorf("schema: objectType %s needs one; name it", a.objectType))
	}
	for _, name := range []struct {
		field, value string
		needed       bool
	}{
		{"role", a.role, true}, {"database", a.database, true}, {"schema", a.schema, a.schema != ""},
		{"creator", a.creator, a.defaults},
	} {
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

// desiredAccess is the editable part of an access, after validation.
type desiredAccess struct {
	scope
	want privileges
}

// desired returns what the spec asks for. The record supplies any field that was not sent, as in a delete. It
// supplies all of them if the spec is invalid, so that a bad edit cannot make a resource impossible to delete.
func (a *access) desired(version int) (desiredAccess, *fieldError) {
	recorded := desiredAccess{a.record.scope, privilegesNamed(a.record.Privileges...)}
	hasRecord := a.record.Place != ""
	d := desiredAccess{scope: scope{sorted(a.Objects), a.AllObjects}}
	var err error
	if d.want, err = parsePrivileges(a.privileges, a.objectType, version); err != nil {
		return recorded, &fieldError{"privileges", err}
	}
	if a.privileges == nil {
		d.want = recorded.want
	}
	if a.usesScope() && a.Objects == nil && !a.AllObjects && !a.removed("objects") && !a.removed("allObjects") {
		d.scope = recorded.scope
	}
	switch {
	case a.privileges == nil && !hasRecord:
		return recorded, &fieldError{"privileges", errors.New("it is missing; list them, or write [] for none")}
	case !a.usesScope() && !d.empty():
		return recorded, &fieldError{
			"objects", fmt.Errorf("objectType %s takes neither objects nor allObjects; leave them out", a.objectType),
		}
	case a.usesScope() && (d.empty() || a.AllObjects && len(a.Objects) > 0):
		return recorded, &fieldError{
			"objects", fmt.Errorf("objectType %s needs either objects or allObjects: true; give one of them", a.objectType),
		}
	case a.toPublic() && differs(a.withGrantOption, false):
		return recorded, &fieldError{
			"withGrantOption", errors.New("only a role can have the grant option, not PUBLIC; leave the field out"),
		}
	default:
		return d, nil
	}
}
