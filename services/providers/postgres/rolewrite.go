package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

// recordPasswordWrite returns the private state after a write of a role's password, if it has one.
func (s *server) recordPasswordWrite(m *roleMutation, state roleState, password passwordRecord) []byte {
	if password.Digest != "" {
		password.Started = state.server.started
		s.logins.record(&m.Resource, state.server, unchecked)
	}
	return rememberRole(&m.Resource, state, "", password)
}

func updateRole(ctx context.Context, s *server, m *roleMutation) (done provider.Done, err error) {
	if m.Changed("memberOf") {
		if err := s.leaveIAMRoles(ctx); err != nil {
			return done, err
		}
	}
	err = s.write(ctx, s.roleWrites, "alter role", m.ExternalName, func(conn *session) error {
		if err := checkNotOwnLogin(conn, m.ExternalName); err != nil {
			return err
		}
		current, err := requireObserved(ctx, conn, roles(), m)
		if err != nil {
			return err
		}
		u, err := s.planRoleUpdate(m, current.state)
		if err != nil {
			return err
		}
		err = conn.transact(ctx, func() error {
			if err := runSteps(u.allSteps(ctx, conn)); err != nil {
				return err
			}
			return alter(ctx, conn, roles(), m)
		})
		if parts := u.stepsAfterRefusal(ctx, conn, err); len(parts) > 0 {
			_ = conn.transact(ctx, func() error { // The first refusal is reported.
				return cmp.Or(conn.attemptEach(ctx, parts), alter(ctx, conn, roles(), m))
			})
		}
		if err == nil && u.password != "" {
			done.PrivateState = s.recordPasswordWrite(m, current.state, u.record)
		}
		return err
	})
	return done, s.suggestPlainPasswords(err)
}

// roleUpdate is what an update of a role has to send.
type roleUpdate struct {
	role *role
	// options and password are clauses of ALTER ROLE.
	options     []string
	password    string
	record      passwordRecord
	statements  []string
	join, leave []string
}

func (s *server) planRoleUpdate(m *roleMutation, current roleState) (u roleUpdate, err error) {
	u.role = &m.Resource
	u.options = roleOptions(m, current, m.Changed)
	// No observation shows that a removed password is still in force.
	if !passwordOf(u.role).IsZero() && (m.Changed("password") || m.Removed("password") || passwordIsDue(u.role)) {
		if u.password, u.record, err = s.passwordClause(u.role); err != nil {
			return u, err
		}
	}
	if m.Changed("memberOf") {
		u.join, u.leave = membershipChanges(u.role, current.MemberOf)
	}
	if loss := membershipLoss(u.role, u.leave); loss != "" && !announcesLoss(m.Differences, "memberOf") {
		return u, errUnannounced(loss)
	}
	u.statements, err = allSettingStatements(s.config, "ROLE", u.role, roleSecrets(u.role, current.stored), m.Changed)
	if m.Changed("inherit") {
		for _, group := range inheritChanges(u.role, current) {
			u.statements = append(u.statements,
				"GRANT "+identifier(group)+" TO "+identifier(m.ExternalName)+" WITH INHERIT "+strconv.FormatBool(*m.Spec.Inherit))
		}
	}
	return u, err
}

// alter returns a statement for each set of clauses that is not empty.
func (u roleUpdate) alter(clauses ...string) (statements []string) {
	for _, clause := range clauses {
		if clause != "" {
			statements = append(statements, "ALTER ROLE "+identifier(u.role.ExternalName)+clause)
		}
	}
	return statements
}

// allSteps returns the steps of the update. Memberships come last, because from Postgres 16 on a new membership
// copies the role's INHERIT option.
func (u roleUpdate) allSteps(ctx context.Context, conn *session) []func() error {
	statements := slices.Concat(u.statements, u.alter(strings.Join(u.options, "")+u.password))
	return append(conn.steps(ctx, statements...), membershipSteps(ctx, conn, u.role, u.join, u.leave)...)
}

// stepsAfterRefusal returns the steps to try one by one after the whole update returned err. It returns none unless
// err is a partial refusal.
func (u roleUpdate) stepsAfterRefusal(ctx context.Context, conn *session, err error) []func() error {
	if !isPartialRefusal(err) {
		return nil
	}
	// A new password reaches the connection secret only after a complete update, so only a known one is restored.
	var repair []string
	if u.record.Digest == declaredBefore(u.role).Password.Digest {
		repair = u.alter(u.password)
	}
	if hasCode(err, dataException) {
		return conn.steps(ctx, repair...)
	}
	// The role that could not be joined may be meant to take the place of one that is left.
	leave := u.leave
	if len(u.join) > 0 {
		leave = nil
	}
	statements := slices.Concat(repair, u.statements, u.alter(u.options...))
	return append(conn.steps(ctx, statements...), membershipSteps(ctx, conn, u.role, u.join, leave)...)
}

func deleteRole(ctx context.Context, s *server, m *roleMutation) error {
	return s.write(ctx, s.roleWrites, "drop role", m.ExternalName, func(conn *session) error {
		if err := checkNotOwnLogin(conn, m.ExternalName); err != nil {
			return err
		}
		if current, err := findObserved(ctx, conn, roles(), m); current == nil {
			return err
		}
		s.logins.forget(m.ExternalName)
		return drop(ctx, conn, roles(), m, nil)
	})
}

func checkNotOwnLogin(conn *session, name string) error {
	if name == conn.login || name == conn.sessionLogin {
		return provider.Terminal(errors.New("it is the provider's own login, which the provider never alters or drops; " +
			"manage it through a ProviderConfig with another login"))
	}
	return nil
}

// roleOptions returns the clauses that bring a role in line with its spec, for the fields that wanted selects. It
// leaves out attributes that are already right, because a login that is not a superuser is refused even
// NOSUPERUSER.
func roleOptions(m *roleMutation, current roleState, wanted fieldTest) (options []string) {
	spec := &m.Spec
	for _, attribute := range []struct {
		field, keyword string
		desired        *bool
		current        bool
	}{
		{"login", "LOGIN", spec.Login, current.Login},
		{"createDatabase", "CREATEDB", spec.CreateDatabase, current.CreateDatabase},
		{"createRole", "CREATEROLE", spec.CreateRole, current.CreateRole},
		{"inherit", "INHERIT", spec.Inherit, current.Inherit},
		{"superuser", "SUPERUSER", spec.Superuser, current.Superuser},
		{"replication", "REPLICATION", spec.Replication, current.Replication},
		{"bypassRowLevelSecurity", "BYPASSRLS", spec.BypassRowLevelSecurity, current.BypassRowLevelSecurity},
	} {
		switch {
		case !differs(attribute.desired, attribute.current) || !wanted(attribute.field):
		case *attribute.desired:
			options = append(options, " "+attribute.keyword)
		default:
			options = append(options, " NO"+attribute.keyword)
		}
	}
	if differs(spec.ConnectionLimit, current.ConnectionLimit) && wanted("connectionLimit") {
		options = append(options, " CONNECTION LIMIT "+strconv.Itoa(int(*spec.ConnectionLimit)))
	}
	if until := spec.ValidUntil; until != nil && until.text != current.ValidUntil && wanted("validUntil") {
		options = append(options, " VALID UNTIL "+literal(until.text))
	}
	return options
}
