package postgres

import (
	"cmp"
	"fmt"
)

// restoreIdentity identifies the roles, database and schema of an access in a way that survives a restore from a
// dump, which keeps stamps and changes oids. It still tells them from other objects with the same names.
type restoreIdentity struct {
	// Roles has the grantee and the creator. Each of these is a stamp, or else the target and an oid.
	Roles    string `json:"roles,omitempty"`
	Database string `json:"database,omitempty"`
	Schema   string `json:"schema,omitempty"`
	// DatabaseAt is the target and the oid of the database, even if it has a stamp.
	DatabaseAt string `json:"databaseAt,omitempty"`
}

func (read *acls) restoreIdentityOf(a *access) restoreIdentity {
	name := func(oid uint32, stamp string) string {
		if oid == 0 {
			return ""
		}
		return digest(cmp.Or(stamp, fmt.Sprintf("%s/%d", read.target, oid)))
	}
	role := read.roles[a.role]
	creator := read.roles[a.creator]
	container := read.containers[a.container()]
	l := restoreIdentity{Roles: name(role, read.roleStamps[role]) + name(creator, read.roleStamps[creator])}
	if a.isOnDatabase() {
		l.Database = name(container, read.containerStamps[container])
		l.DatabaseAt = name(container, "")
		return l
	}
	l.Database = name(read.databaseOID, read.databaseStamp)
	l.DatabaseAt = name(read.databaseOID, "")
	l.Schema = name(container, read.containerStamps[container])
	return l
}

// restoredFrom reports whether every object whose oid has changed since earlier has kept its stamp. A schema needs
// no stamp if it was restored with its database.
func (l restoreIdentity) restoredFrom(earlier restoreIdentity) bool {
	return l.Roles == earlier.Roles && l.Database == earlier.Database &&
		(l.Schema == earlier.Schema || l.DatabaseAt != earlier.DatabaseAt)
}
