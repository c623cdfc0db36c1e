package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

// ownerChange gives a database, or a schema in it, a new owner.
//
// Postgres merges the privileges that were granted to the new owner into its ownership, and they move on with the
// ownership at the next change. So the change takes over those privileges, and needs consent if there are any.
type ownerChange struct {
	database string
	// schema is empty for the database itself.
	schema string
	owner  string
}

func (c ownerChange) access() *access {
	if c.schema == "" {
		return &access{role: c.owner, database: c.database, objectType: onDatabase}
	}
	return &access{role: c.owner, database: c.database, schema: c.schema, objectType: onSchema}
}

// object is the database or schema as a statement names it.
func (c ownerChange) object() string {
	a := c.access()
	return strings.ToUpper(a.objectType) + " " + identifier(a.container())
}

// loss describes the privileges that the change would take over, or returns "" if there are none.
func (c ownerChange) loss(ctx context.Context, s *server) (string, error) {
	a := c.access()
	readingOf, err := readAccesses(ctx, s, []*access{a})
	if err != nil {
		return "", err
	}
	read := readingOf(a)
	if read.err != nil {
		return "", ignoreMissingDatabase(read.err)
	}
	return c.lossIn(read.value), nil
}

func (c ownerChange) lossIn(read *acls) string {
	a := c.access()
	if read.missingParent(a) != nil || a.toPublic() {
		return ""
	}
	for _, o := range read.securables[aclKey{objectType: a.objectType, container: read.containers[a.container()]}] {
		if held := o.holdings[read.roles[c.owner]].held; held != 0 {
			return fmt.Sprintf("what was granted to %q (%s on %s %q, to be merged into its ownership)",
				c.owner, held, a.objectType, o.name)
		}
	}
	return ""
}

// apply makes the change in the open transaction. It refuses a loss that the differences did not announce.
func (c ownerChange) apply(ctx context.Context, conn *session, differences []provider.Difference) error {
	if !announcesLoss(differences, "owner") {
		if err := c.checkNoLoss(ctx, conn); err != nil {
			return err
		}
	}
	return conn.exec(ctx, "ALTER "+c.object()+" OWNER TO "+identifier(c.owner))
}

func (c ownerChange) checkNoLoss(ctx context.Context, conn *session) error {
	// PUBLIC never has a grant option, so this revokes nothing. It does write the catalog row,
	// which keeps other sessions from granting anything until the transaction ends.
	if err := conn.exec(ctx, "REVOKE GRANT OPTION FOR CREATE ON "+c.object()+" FROM PUBLIC"); err != nil {
		return err
	}
	read, err := readACLs(ctx, conn, c.access())
	if err != nil {
		return err
	}
	if loss := c.lossIn(read); loss != "" {
		return errUnannounced(loss)
	}
	return nil
}

func databaseLoss(ctx context.Context, s *server, r *database, d provider.Difference) (string, error) {
	owner := s.ownerOf(r.Spec.Owner, r.Removed)
	if d.Path != "owner" || owner == nil {
		return "", nil
	}
	return ownerChange{database: r.ExternalName, owner: *owner}.loss(ctx, s)
}

func schemaLoss(ctx context.Context, s *server, r *schema, d provider.Difference) (string, error) {
	owner := s.ownerOf(r.Spec.Owner, r.Removed)
	if d.Path != "owner" || owner == nil {
		return "", nil
	}
	return ownerChange{database: r.Spec.Database, schema: r.ExternalName, owner: *owner}.loss(ctx, s)
}
