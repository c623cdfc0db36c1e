package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// columnGrant is a privilege on one column. No access manages those.
type columnGrant struct {
	Grantor uint32
	// Statement would grant it again.
	Statement string
}

// applyChanges runs the statements for changes in the open transaction. When Postgres revokes a privilege on a
// table it also revokes it on each column, so those are granted again before the commit.
func (st *accessState) applyChanges(ctx context.Context, conn *session, changes []change) error {
	tables := st.revokedTables(changes)
	before, err := readColumnGrants(ctx, conn, tables, st.roleOID)
	if err != nil {
		return err
	}
	if err := conn.execAll(ctx, combine(st.statements(changes))...); err != nil || len(tables) == 0 {
		return err
	}
	var wroteColumns bool
	const query = `SELECT pg_stat_get_xact_tuples_updated('pg_attribute'::regclass) > 0`
	if err := conn.QueryRow(ctx, query).Scan(&wroteColumns); err != nil {
		return asRefusal(err)
	}
	if wroteColumns {
		// No lock kept anyone from granting more since the first read. Now the rows that were written are locked.
		err = conn.readCommitted(ctx, func(other *session) (err error) {
			before, err = readColumnGrants(ctx, other, tables, st.roleOID)
			return err
		})
	}
	if err != nil || len(before) == 0 {
		return err
	}
	after, err := readColumnGrants(ctx, conn, tables, st.roleOID)
	if err != nil {
		return err
	}
	var statements []string
	for _, grant := range before {
		if !slices.Contains(after, grant) {
			statements = append(statements, grant.Statement)
		}
	}
	return conn.execAll(ctx, statements...)
}

// revokedTables returns the oids of the tables on which the changes revoke something.
func (st *accessState) revokedTables(changes []change) (tables []uint32) {
	for _, c := range changes {
		revokes := c.from.held&^c.to.held|c.from.grantable&^c.to.grantable != 0
		if revokes && st.objectType == onTable && !st.defaults {
			tables = append(tables, c.object.oid)
		}
	}
	return tables
}

func readColumnGrants(ctx context.Context, conn *session, tables []uint32, role uint32) ([]columnGrant, error) {
	if len(tables) == 0 {
		return nil, nil
	}
	const query = `
		SELECT grantor, format('GRANT %s (%I) ON %s TO %s%s', privilege_type, attname, attrelid::regclass,
		       CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
		       CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
		FROM pg_attribute, aclexplode(nullif(attacl, '{}'))
		WHERE attrelid = ANY($1::oid[]) AND grantee = $2 AND NOT attisdropped`
	rows, _ := conn.Query(ctx, query, tables, role) // CollectRows returns the error too.
	grants, err := pgx.CollectRows(rows, pgx.RowToStructByPos[columnGrant])
	return grants, asRefusal(err)
}
