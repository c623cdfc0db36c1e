package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/libs/provider"
)

// On Amazon RDS a member of rds_iam, directly or not, can no longer log in with a password.
// So no membership that the provider grants may lead from its own login to that role. If someone
// else makes one lead there, the Role or Database concerned shows a difference, and its update ends that membership.

// membershipLock is the advisory lock "setp", "role".
const membershipLock = "1936028784, 1919904869"

// iamChain starts a query in which chain has rds_iam and all its members, direct or not.
const iamChain = `
	WITH RECURSIVE chain (role, inherits) AS (
		SELECT to_regrole('rds_iam')::oid, true
		UNION
		SELECT m.member, inherits AND NOT to_jsonb(m) @> '{"inherit_option": false}'
		FROM chain JOIN pg_auth_members m ON m.roleid = chain.role WHERE ` + usableMembership + `)`

// joinedIAMRoles selects the roles that the login has joined by itself and that someone has since put in rds_iam.
// It selects none if the login is in rds_iam in some other way too, which means that it is meant to be.
const joinedIAMRoles = iamChain + `, routes AS (
		SELECT roleid, grantor = member AND NOT admin_option AND pg_get_userbyid(roleid) <> 'rds_iam' AS joined
		FROM pg_auth_members m
		WHERE roleid IN (SELECT role FROM chain) AND pg_get_userbyid(member) = session_user AND ` + usableMembership + `)
	SELECT roleid FROM routes WHERE (SELECT bool_and(joined) FROM routes)`

var errJoinsIAM = errors.New(
	"the provider's login would become a member of rds_iam, which on Amazon RDS ends its password logins")

func errIAMOwner(owner string) error {
	return fmt.Errorf("to act for the owner %q, %w; choose an owner that is not in rds_iam, and make %[1]q a member of it",
		owner, errJoinsIAM)
}

// iamMemberships returns each role's level of membership in rds_iam: 0 for none, 1 if it may only SET ROLE, and 2
// if it inherits from it. Unlike pg_has_role, it does not count every superuser as a member.
func (s *session) iamMemberships(ctx context.Context) (map[string]int, error) {
	const query = iamChain + `
		SELECT rolname::text, max(inherits::int) + 1 FROM chain JOIN pg_roles ON oid = role GROUP BY 1`
	var (
		found = map[string]int{}
		role  string
		level int
	)
	rows, _ := s.Query(ctx, query) // ForEachRow returns the error too.
	_, err := pgx.ForEachRow(rows, []any{&role, &level}, func() error {
		found[role] = level
		return nil
	})
	return found, asRefusal(err)
}

// grantMembership runs the GRANT of a role in the open transaction, which must be in the maintenance
// database. After errJoinsIAM the transaction must be rolled back, and no one has seen the membership.
func (s *session) grantMembership(ctx context.Context, statement string) error {
	var onRDS bool
	if err := s.QueryRow(ctx, `SELECT to_regrole('rds_iam') IS NOT NULL`).Scan(&onRDS); err != nil {
		return asRefusal(err)
	}
	if !onRDS {
		return s.exec(ctx, statement)
	}
	// Two grants that are harmless alone could form a chain together, so writers take a lock.
	if err := s.advisoryLock(ctx, membershipLock); err != nil {
		return err
	}
	before, err := s.iamMemberships(ctx)
	if err != nil {
		return err
	}
	if err := s.exec(ctx, statement); err != nil {
		return err
	}
	after, err := s.iamMemberships(ctx)
	if err == nil && after[s.sessionLogin] > before[s.sessionLogin] {
		return provider.Retry(errJoinsIAM)
	}
	return err
}

// iamOwners reports which of the owners the login would have to join but may not, because they are in rds_iam.
func (s *server) iamOwners(ctx context.Context, owners []string) (map[string]bool, error) {
	forbidden := map[string]bool{}
	if len(owners) == 0 {
		return forbidden, nil
	}
	return forbidden, s.read(ctx, func(ctx context.Context, conn *session) error {
		members, err := conn.iamMemberships(ctx)
		if err != nil || members[conn.sessionLogin] > 0 {
			return err
		}
		for _, owner := range sorted(owners) {
			if members[owner] == 0 {
				continue
			}
			joined, err := conn.hasJoined(ctx, owner)
			if err != nil {
				return err
			}
			forbidden[owner] = !joined
		}
		return nil
	})
}

func lockedOutMessage(role string) string {
	return fmt.Sprintf("%q has been put in rds_iam, so the provider's login has to leave it to keep its password", role)
}

// leaveIAMRoles takes the login out of the joinedIAMRoles. No new connection can be opened until then,
// so it uses the pool whose connections have just served the observation.
func (s *server) leaveIAMRoles(ctx context.Context) error {
	return failedTo("take the provider's login out of rds_iam", s.writeWith(ctx, s.reads, func(conn *session) error {
		var joined []string
		const query = `SELECT ARRAY(SELECT rolname::text FROM pg_roles WHERE oid IN (` + joinedIAMRoles + `))`
		if err := conn.QueryRow(ctx, query).Scan(&joined); err != nil {
			return asRefusal(err)
		}
		for _, role := range joined {
			if err := conn.exec(ctx, "REVOKE "+identifier(role)+" FROM SESSION_USER"); err != nil {
				return err
			}
		}
		return nil
	}))
}
