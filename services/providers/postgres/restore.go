package postgres

import (
	"cmp"
	"fmt"
)

// restoreIdentity tells what an access joins from namesakes, but not from itself once it has been restored from a
// dump, which keeps stamps and changes oids. Privileges have no stamp, and go by those of what they join.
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
	role, creator, container := read.roles[a.role], read.roles[a.creator], read.containers[a.container()]
	l := restoreIdentity{Roles: name(role, read.roleStamps[role]) + name(creator, read.roleStamps[creator])}
	if a.isOnDatabase() {
		l.Database, l.DatabaseAt = name(container, read.containerStamps[container]), name(container, "")
		return l
	}
	l.Database, l.DatabaseAt = name(read.databaseOID, read.databaseStamp), name(read.databaseOID, "")
	l.Schema = name(container, read.containerStamps[container])
	return l
}

// restoredFrom reports whether all that has a new oid since an earlier lineage has kept its stamp.
// A schema needs none if it came back with its database.
func (l restoreIdentity) restoredFrom(earlier restoreIdentity) bool {
	return l.Roles == earlier.Roles && l.Database == earlier.Database && (l.Schema == earlier.Schema || l.DatabaseAt != earlier.DatabaseAt)
}
