package postgres

import (
	"fmt"
	"slices"
	"strings"
)

// privileges is a set. Bit n stands for privilegeNames[n].
type privileges uint16

var privilegeNames = [...]string{
	"CONNECT", "CREATE", "DELETE", "EXECUTE", "INSERT", "MAINTAIN", "REFERENCES", "SELECT",
	"TEMPORARY", "TRIGGER", "TRUNCATE", "UPDATE", "USAGE",
}

// privilegesNamed returns a set of privileges. One that a later Postgres adds is left out,
// and so is neither seen nor revoked.
func privilegesNamed(names ...string) (set privileges) {
	for _, name := range names {
		if n := slices.Index(privilegeNames[:], name); n >= 0 {
			set |= 1 << n
		}
	}
	return set
}

// names never returns nil, which would read as undeclared.
func (p privileges) names() []string {
	names := []string{}
	for n, name := range privilegeNames {
		if p&(1<<n) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (p privileges) String() string { return strings.Join(p.names(), ", ") }

// The types of object that have privileges.
const (
	onDatabase = "database"
	onSchema   = "schema"
	onTable    = "table"
	onSequence = "sequence"
	onFunction = "function"
	onType     = "type"
)

// allPrivileges returns what ALL means for a type of object in a version of Postgres.
func allPrivileges(objectType string, version int) privileges {
	switch objectType {
	case onDatabase:
		return privilegesNamed("CONNECT", "CREATE", "TEMPORARY")
	case onSchema:
		return privilegesNamed("CREATE", "USAGE")
	case onTable:
		all := privilegesNamed("SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER")
		if version >= 17_00_00 {
			all |= privilegesNamed("MAINTAIN")
		}
		return all
	case onSequence:
		return privilegesNamed("SELECT", "UPDATE", "USAGE")
	case onFunction:
		return privilegesNamed("EXECUTE")
	case onType:
		return privilegesNamed("USAGE")
	default:
		return 0
	}
}

// publicByDefault returns what Postgres grants to PUBLIC on every new object.
func publicByDefault(objectType string) privileges {
	switch objectType {
	case onDatabase:
		return privilegesNamed("CONNECT", "TEMPORARY")
	case onFunction:
		return privilegesNamed("EXECUTE")
	case onType:
		return privilegesNamed("USAGE")
	default:
		return 0
	}
}

// parsePrivileges returns what a spec's list means.
func parsePrivileges(names []string, objectType string, version int) (set privileges, _ error) {
	all := allPrivileges(objectType, version)
	for _, name := range names {
		one := privilegesNamed(name)
		switch name {
		case "ALL":
			one = all
		case "TEMP":
			one = privilegesNamed("TEMPORARY")
		}
		if one&all == 0 {
			return 0, fmt.Errorf("a %s has no privilege %q in Postgres %d; use %s or ALL",
				objectType, name, version/1_00_00, all)
		}
		set |= one
	}
	return set, nil
}
