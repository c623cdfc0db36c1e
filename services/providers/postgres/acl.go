package postgres

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
)

// publicOID stands for PUBLIC in an access control list.
const publicOID uint32 = 0

// securable is an object with an access control list, or a set of default privileges.
type securable struct {
	aclKey
	oid uint32
	// name is spelled as in a spec, and sql is quoted for use in a statement.
	name, sql   string
	owner       string
	ownerOID    uint32
	inExtension bool
	// holdings is keyed by the oid of the role. The owner is left out.
	holdings map[uint32]holding
}

// holding is what one role has been granted on one object, by anyone.
type holding struct {
	held, grantable privileges
	// grantors names those who granted any of it, other than the owner.
	grantors []string
}

// aclKey says where to find securables.
type aclKey struct {
	defaults   bool
	objectType string
	// container is the oid of their schema, or of the database or schema itself. It is 0
	// for default privileges that hold in every schema.
	container uint32
}

// builtIn returns what a role holds without anyone having granted it.
func (o *securable) builtIn(role uint32) privileges {
	switch {
	case role != publicOID, o.defaults && o.container != 0:
		return 0
	case !o.defaults && o.objectType == onSchema && o.name == "public":
		return privilegesNamed("USAGE")
	default:
		return publicByDefault(o.objectType)
	}
}

// aclSource is a query that selects securables: their type, container, oid, name, quoted name, owner and access
// control list, and whether they are part of an extension. A null list means the default one.
type aclSource string

const (
	databaseACLs aclSource = `
		SELECT 'database', oid, oid, datname::text, quote_ident(datname),
		       datdba, coalesce(datacl, acldefault('d', datdba)), false
		FROM pg_database`
	schemaACLs aclSource = `
		SELECT 'schema', oid, oid, nspname::text, quote_ident(nspname), nspowner, nspacl, false
		FROM pg_namespace`
	relationACLs aclSource = `
		SELECT CASE relkind WHEN 'S' THEN 'sequence' ELSE 'table' END, relnamespace, oid, relname::text,
		       relnamespace::regnamespace || '.' || quote_ident(relname), relowner, relacl,
		       EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
		FROM pg_class c WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')`
	functionACLs aclSource = `
		SELECT 'function', pronamespace, oid, proname || '(' || oidvectortypes(proargtypes) || ')',
		       oid::regprocedure::text, proowner, coalesce(proacl, acldefault('f', proowner)),
		       EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')
		FROM pg_proc p`
	// The oid here is the creator's, because Postgres deletes and recreates the row as its content changes.
	defaultACLs aclSource = `
		SELECT CASE defaclobjtype WHEN 'r' THEN 'table' WHEN 'S' THEN 'sequence' WHEN 'f' THEN 'function'
		       WHEN 'T' THEN 'type' ELSE 'schema' END,
		       defaclnamespace, defaclrole, '', '', defaclrole, defaclacl, false
		FROM pg_default_acl WHERE defaclobjtype IN ('r', 'S', 'f', 'T', 'n')`
)

// read returns the securables in some containers in the order of their names, with
// the holdings of some roles, or of all if that is nil.
func (source aclSource) read(ctx context.Context, conn *session, containers, roles []uint32) ([]*securable, error) {
	query := `
		SELECT type, container, id, name, sql, pg_get_userbyid(owner), owner, in_extension,
		       coalesce(grantee, 0), coalesce(privilege_type, ''), coalesce(is_grantable, false),
		       coalesce(pg_get_userbyid(nullif(grantor, owner)), '')
		FROM (` + string(source) + `) o (type, container, id, name, sql, owner, acl, in_extension)
		LEFT JOIN LATERAL aclexplode(nullif(acl, '{}')) ON grantee <> owner AND ($2::oid[] IS NULL OR grantee = ANY($2))
		WHERE container = ANY($1::oid[])
		ORDER BY container, type, name COLLATE "C", id`
	var (
		found              []*securable
		row                = securable{aclKey: aclKey{defaults: source == defaultACLs}}
		grantee            uint32
		privilege, grantor string
		grantable          bool
	)
	rows, _ := conn.Query(ctx, query, containers, roles) // ForEachRow returns the error too.
	_, err := pgx.ForEachRow(rows, []any{
		&row.objectType, &row.container, &row.oid, &row.name, &row.sql, &row.owner, &row.ownerOID, &row.inExtension,
		&grantee, &privilege, &grantable, &grantor,
	}, func() error {
		if n := len(found); n == 0 || found[n-1].aclKey != row.aclKey || found[n-1].oid != row.oid {
			found = append(found, new(row))
		}
		found[len(found)-1].note(grantee, privilegesNamed(privilege), grantable, grantor)
		return nil
	})
	return found, asRefusal(err)
}

func (o *securable) note(role uint32, granted privileges, grantable bool, grantor string) {
	if granted == 0 {
		return
	}
	if o.holdings == nil {
		o.holdings = map[uint32]holding{}
	}
	h := o.holdings[role]
	h.held |= granted
	if grantable {
		h.grantable |= granted
	}
	if grantor != "" && !slices.Contains(h.grantors, grantor) {
		h.grantors = append(h.grantors, grantor)
	}
	o.holdings[role] = h
}

// acls is one reading of everything that some accesses refer to. Either all of them are on databases, or all are on
// objects inside the session's database.
type acls struct {
	target      string
	standby     bool
	databaseOID uint32
	// roles and containers are oids by name. Containers are databases or schemas.
	roles, containers map[string]uint32
	securables        map[aclKey][]*securable
	// roleStamps and containerStamps have every oid that was found.
	roleStamps, containerStamps map[uint32]string
	databaseStamp               string
	// types maps each argument type, as a spec spells it, to its canonical name.
	types map[typeReference]string
}

func readACLs(ctx context.Context, conn *session, accesses ...*access) (*acls, error) {
	var roleNames, containerNames []string
	var sources []aclSource
	for _, a := range accesses {
		roleNames = append(roleNames, a.role, a.creator)
		containerNames = append(containerNames, a.container())
		if !slices.Contains(sources, a.source()) {
			sources = append(sources, a.source())
		}
	}
	read := &acls{
		target: conn.target, standby: conn.standby, securables: map[aclKey][]*securable{}, types: map[typeReference]string{},
	}
	containers := oidCatalog("pg_database", "datname", "pg_database", "pg_shdescription")
	if !accesses[0].isOnDatabase() {
		containers = oidCatalog("pg_namespace", "nspname", "pg_namespace", "pg_description")
		read.databaseOID = conn.databaseOID
		read.databaseStamp = stampIn(conn.databaseComment)
	}
	var err error
	if read.roles, read.roleStamps, err = readOIDs(ctx, conn, roleOIDs(), roleNames); err != nil {
		return nil, err
	}
	if read.containers, read.containerStamps, err = readOIDs(ctx, conn, containers, containerNames); err != nil {
		return nil, err
	}
	within := slices.AppendSeq([]uint32{0}, maps.Keys(read.containerStamps))
	grantees := slices.AppendSeq([]uint32{publicOID}, maps.Keys(read.roleStamps))
	for _, source := range sources {
		found, err := source.read(ctx, conn, within, grantees)
		if err != nil {
			return nil, err
		}
		for _, o := range found {
			read.securables[o.aclKey] = append(read.securables[o.aclKey], o)
		}
	}
	for _, a := range accesses {
		if err := read.readTypes(ctx, conn, a); err != nil {
			return nil, err
		}
	}
	return read, nil
}

// oidCatalog reads no more of objects than their names, oids and comments.
func oidCatalog(table, nameColumn, class, comments string) catalog[struct{}] {
	return catalog[struct{}]{
		query: "SELECT " + nameColumn + ", oid, coalesce(description, '') FROM " + table +
			" LEFT JOIN " + comments + " ON objoid = oid AND classoid = '" + class + "'::regclass",
		nameColumn: nameColumn, state: func(*struct{}) []any { return nil },
	}
}

func roleOIDs() catalog[struct{}] {
	return oidCatalog("pg_roles", "rolname", "pg_authid", "pg_shdescription")
}

func readOIDs(
	ctx context.Context, conn *session, c catalog[struct{}], names []string,
) (map[string]uint32, map[uint32]string, error) {
	found, err := c.read(ctx, conn, sorted(names))
	byName := make(map[string]uint32, len(found))
	stamps := make(map[uint32]string, len(found))
	for name, o := range found {
		byName[name] = o.oid
		stamps[o.oid] = o.stamp()
	}
	return byName, stamps, err
}
