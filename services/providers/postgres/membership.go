package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// usable holds for a row m of pg_auth_members that gives its member something. From
// Postgres 16 on a role's creator gets a row that only lets it administer the role.
// JSON lets one query name columns that older servers lack.
const usable = `NOT to_jsonb(m) @> '{"inherit_option": false, "set_option": false}'`

// membershipChanges returns the roles that r has to join and to leave. It leaves
// only those that its spec once declared, and none while memberOf is not managed.
func membershipChanges(r *role, held []string) (join, leave []string) {
	if r.Spec.MemberOf == nil && !r.Removed("memberOf") {
		return nil, nil
	}
	for _, group := range sorted(r.Spec.MemberOf) {
		if !slices.Contains(held, group) {
			join = append(join, group)
		}
	}
	for _, group := range declaredBefore(r).MemberOf {
		if slices.Contains(held, group) && !slices.Contains(r.Spec.MemberOf, group) {
			leave = append(leave, group)
		}
	}
	return join, leave
}

func changeMemberships(ctx context.Context, conn *session, r *role, held []string) error {
	join, leave := membershipChanges(r, held)
	for _, group := range leave {
		if err := revokeMembership(ctx, conn, group, r.ExternalName); err != nil {
			return fmt.Errorf("take it out of %q: %w", group, err)
		}
	}
	for _, group := range join {
		if err := checkField("memberOf", group); err != nil {
			return err
		}
		statement := "GRANT " + identifier(group) + " TO " + identifier(r.ExternalName)
		if conn.version >= 16_00_00 {
			// It is the default, but must be said to revive a row that is not usable.
			statement += " WITH SET TRUE"
		}
		err := conn.grantMembership(ctx, statement)
		if errors.Is(err, errJoinsIAM) {
			err = fmt.Errorf("%w, since it is a member of this role; let IAM users log in as another role that is a member of this one, "+
				"or first revoke the membership of %q", err, conn.sessionLogin)
		}
		if err != nil {
			return fmt.Errorf("make it a member of %q: %w", group, err)
		}
	}
	return nil
}

func revokeMembership(ctx context.Context, conn *session, group, member string) error {
	statement := "REVOKE " + identifier(group) + " FROM " + identifier(member)
	if conn.version < 16_00_00 {
		return conn.exec(ctx, statement)
	}
	// Each grantor has a row of its own. A plain REVOKE would only warn of another's;
	// naming the grantor works or fails aloud.
	const query = `
		SELECT ARRAY(
			SELECT pg_get_userbyid(grantor)::text FROM pg_auth_members m
			WHERE roleid = to_regrole($1) AND member = to_regrole($2) AND ` + usable + ` ORDER BY 1)`
	var grantors []string
	if err := conn.QueryRow(ctx, query, identifier(group), identifier(member)).Scan(&grantors); err != nil {
		return refused(err)
	}
	for _, grantor := range grantors {
		if err := conn.exec(ctx, statement+" GRANTED BY "+identifier(grantor)); err != nil {
			return err
		}
	}
	return nil
}
