package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// usableMembership is a condition on a row m of pg_auth_members: the membership gives its member some privileges.
// From Postgres 16 on, a role's creator gets a row that only lets it administer the role. Going through JSON lets
// one query name columns that older servers lack.
const usableMembership = `NOT to_jsonb(m) @> '{"inherit_option": false, "set_option": false}'`

// membershipChanges returns the roles that r has to join and to leave. It leaves
// only managed memberships, and none while memberOf is not managed.
func membershipChanges(r *role, held []string) (join, leave []string) {
	if r.Spec.MemberOf == nil && !r.Removed("memberOf") {
		return nil, nil
	}
	for _, group := range sorted(r.Spec.MemberOf) {
		if !slices.Contains(held, group) {
			join = append(join, group)
		}
	}
	before := declaredBefore(r)
	for _, group := range slices.Concat(before.MemberOf, before.AdoptedMemberOf) {
		if slices.Contains(held, group) && !slices.Contains(r.Spec.MemberOf, group) {
			leave = append(leave, group)
		}
	}
	return join, leave
}

// managedMemberships returns the memberships to revoke once they leave the spec, given those that the role holds.
//
// A membership is Setpoint's own if it was declared before the role had it. That is recorded ahead of the GRANT, whose
// answer may be lost. One that the role had when it was adopted, and that was declared then, is adopted with it. Any
// other was granted by someone else before it was listed, and outlasts its place in the list.
func managedMemberships(r *role, held []string, stamp string) (own, adopted []string) {
	before := declaredBefore(r)
	firstSeen := len(r.PrivateState) == 0
	for _, group := range sorted(slices.Concat(r.Spec.MemberOf, before.MemberOf, before.AdoptedMemberOf)) {
		switch {
		case !slices.Contains(held, group):
			if slices.Contains(r.Spec.MemberOf, group) {
				own = append(own, group)
			}
		case slices.Contains(before.MemberOf, group), firstSeen && stamp == r.UID:
			own = append(own, group)
		case slices.Contains(before.AdoptedMemberOf, group), firstSeen, !r.Owned:
			adopted = append(adopted, group)
		}
	}
	return own, adopted
}

// membershipLoss describes the adopted memberships among those that r has to leave, or returns "" if there are none.
func membershipLoss(r *role, leave []string) string {
	adopted := slices.DeleteFunc(declaredBefore(r).AdoptedMemberOf, func(group string) bool {
		return !slices.Contains(leave, group)
	})
	if len(adopted) == 0 {
		return ""
	}
	return fmt.Sprintf("what someone else granted to %q (its membership of %s)", r.ExternalName, quotedList(adopted))
}

// membershipsThatInherit returns an SQL expression that lists the memberships of row r of pg_roles with that
// INHERIT option. The list is empty before Postgres 16, where the option is on the role and not on its memberships.
func membershipsThatInherit(option string) string {
	return `ARRAY(SELECT pg_get_userbyid(roleid)::text FROM pg_auth_members m
		WHERE member = r.oid AND to_jsonb(m) @> '{"inherit_option": ` + option + `}' AND ` + usableMembership + `)`
}

// inheritChanges returns the declared memberships on which the declared inherit is not in force.
func inheritChanges(r *role, state roleState) []string {
	if r.Spec.Inherit == nil {
		return nil
	}
	return slices.DeleteFunc(sorted(r.Spec.MemberOf), func(group string) bool {
		inherits := slices.Contains(state.inheriting, group)
		return inherits == *r.Spec.Inherit || !inherits && !slices.Contains(state.notInheriting, group)
	})
}

// membershipSteps returns a step for each role that r has to leave or to join.
func membershipSteps(ctx context.Context, conn *session, r *role, join, leave []string) (steps []func() error) {
	for _, group := range leave {
		steps = append(steps, func() error {
			return failedTo(fmt.Sprintf("take it out of %q", group), revokeMembership(ctx, conn, group, r.ExternalName))
		})
	}
	for _, group := range join {
		steps = append(steps, func() error { return addMembership(ctx, conn, group, r.ExternalName) })
	}
	return steps
}

func addMembership(ctx context.Context, conn *session, group, member string) error {
	if err := checkField("memberOf", group); err != nil {
		return partError{err}
	}
	statement := "GRANT " + identifier(group) + " TO " + identifier(member)
	if conn.version >= 16_00_00 {
		// SET TRUE is the default for a new row, but must be explicit to make an existing row usable.
		statement += " WITH SET TRUE"
	}
	err := conn.grantMembership(ctx, statement)
	if errors.Is(err, errJoinsIAM) {
		err = fmt.Errorf(
			"%w, since it is a member of this role; let IAM users log in as another role that is a member of this one, "+
				"or first revoke the membership of %q", err, conn.sessionLogin)
	}
	return failedTo(fmt.Sprintf("make it a member of %q", group), err)
}

func revokeMembership(ctx context.Context, conn *session, group, member string) error {
	statement := "REVOKE " + identifier(group) + " FROM " + identifier(member)
	if conn.version < 16_00_00 {
		return conn.exec(ctx, statement)
	}
	// Each grantor has its own row. A plain REVOKE would only warn about another grantor's, whereas naming the grantor
	// either works or returns an error.
	const query = `
		SELECT ARRAY(
			SELECT pg_get_userbyid(grantor)::text FROM pg_auth_members m
			WHERE roleid = to_regrole($1) AND member = to_regrole($2) AND ` + usableMembership + ` ORDER BY 1)`
	var grantors []string
	if err := conn.QueryRow(ctx, query, identifier(group), identifier(member)).Scan(&grantors); err != nil {
		return asRefusal(err)
	}
	for _, grantor := range grantors {
		if err := conn.exec(ctx, statement+" GRANTED BY "+identifier(grantor)); err != nil {
			return err
		}
	}
	return nil
}
