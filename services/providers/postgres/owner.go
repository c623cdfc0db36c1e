package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/setpoint/setpoint/libs/provider"
)

// ownerOf returns the owner that an object is meant to have, or nil for any. The
// default depends on the config, so no tag can give it.
func (s *server) ownerOf(declared *string, removed fieldTest) *string {
	if declared == nil && removed("owner") {
		return &s.login
	}
	return declared
}

// diffOwner adds the difference of a removed owner that has yet to return to its default.
func (s *server) diffOwner(
	declared *string, removed fieldTest, current string, found []provider.Difference,
) []provider.Difference {
	if owner := s.ownerOf(declared, removed); declared == nil && differs(owner, current) {
		return append(found, difference("owner", owner, current))
	}
	return found
}

// join makes the provider's login a member of role, which Postgres requires for creating, altering or dropping what
// the role owns. The membership is kept, because another replica's write may depend on it. It must not be called in
// a transaction.
func (s *session) join(ctx context.Context, role string) error {
	if joined, err := s.hasJoined(ctx, role); err != nil || joined {
		return err
	}
	if isPredefined(role) {
		return provider.Terminal(
			fmt.Errorf("the provider would have to join the predefined role %q and gain its powers; choose another owner", role))
	}
	grant := "GRANT " + identifier(role) + " TO CURRENT_USER"
	if s.version >= 16_00_00 {
		grant += " WITH INHERIT TRUE, SET TRUE"
	}
	err := s.inMaintenanceDatabase(ctx, func(conn *session) error {
		return conn.transact(ctx, func() error { return conn.grantMembership(ctx, grant) })
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errJoinsIAM):
		return provider.Retry(errIAMOwner(role))
	}
	// If two writers grant it at once, one of them fails although the membership now exists.
	if joined, _ := s.hasJoined(ctx, role); joined {
		return nil
	}
	return provider.Retry(fmt.Errorf("make %q a member of the owner %q: %w", s.login, role, err))
}

// hasJoined reports whether the login can act for a role.
func (s *session) hasJoined(ctx context.Context, role string) (joined bool, _ error) {
	query := `SELECT pg_has_role($1::name, 'USAGE')`
	if s.version >= 16_00_00 {
		// From 16 on, a role's creator is a member that may grant it and not use it.
		query += ` AND pg_has_role($1::name, 'SET')`
	}
	err := s.QueryRow(ctx, query, role).Scan(&joined)
	return joined, asRefusal(err)
}

// inMaintenanceDatabase runs f in the maintenance database: in this session if possible, and otherwise in another.
func (s *session) inMaintenanceDatabase(ctx context.Context, f func(*session) error) error {
	if s.server == nil {
		return f(s)
	}
	conn, err := s.server.session(ctx, s.server.roleWrites)
	if err != nil {
		return err
	}
	defer conn.release()
	return f(conn)
}

// joinNamed is join for a role that a field of the spec names.
func (s *session) joinNamed(ctx context.Context, field, role string) error {
	if err := checkField(field, role); err != nil {
		return err
	}
	return s.join(ctx, role)
}

// resolveOwner returns the real owner of an object in the session's database. The public schema belongs to
// pg_database_owner, which stands for the database's owner.
func (s *session) resolveOwner(owner string) string {
	if owner == "pg_database_owner" {
		return s.databaseOwner
	}
	return owner
}

// ensureCreatePrivilege joins the owner of the session's database, unless the login already has CREATE on it.
func (s *session) ensureCreatePrivilege(ctx context.Context) error {
	var may bool
	const query = `SELECT has_database_privilege($1::oid, 'CREATE')`
	if err := s.QueryRow(ctx, query, s.databaseOID).Scan(&may); err != nil || may {
		return asRefusal(err)
	}
	return s.join(ctx, s.databaseOwner)
}
