package postgres

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

// grace covers a commit that the server had begun when its deadline passed.
const grace = time.Second

type roleSpec struct {
	Login                  *bool             `json:"login" default:"false" description:"The role may log in."`
	ConnectionLimit        *int32            `json:"connectionLimit" default:"-1" minimum:"-1" description:"The most sessions it may have at once; -1 for no limit."`
	CreateDatabase         *bool             `json:"createDatabase" default:"false" description:"It may create databases."`
	CreateRole             *bool             `json:"createRole" default:"false" description:"It may create, alter and drop roles."`
	Inherit                *bool             `json:"inherit" default:"true" description:"It has the privileges of the roles that it is a member of."`
	Superuser              *bool             `json:"superuser" default:"false" description:"It passes every permission check."`
	Replication            *bool             `json:"replication" default:"false" description:"It may connect for replication."`
	BypassRowLevelSecurity *bool             `json:"bypassRowLevelSecurity" default:"false" description:"Row-level security does not apply to it."`
	ValidUntil             *expiry           `json:"validUntil" default:"infinity" setpoint:"nolateinit" pattern:"^(-?infinity|\\d{4}-\\d\\d-\\d\\d(T\\d\\d:\\d\\d:\\d\\d(\\.\\d+)?(Z|[+-]\\d\\d:\\d\\d))?)$" description:"When its password stops working: an RFC 3339 time, a date (midnight UTC) or infinity."`
	MemberOf               []string          `json:"memberOf" setpoint:"unordered" description:"Roles that it is a member of. One that leaves the list is revoked; one that was never in it is left alone."`
	Settings               map[string]string `json:"settings" description:"Defaults for its sessions, as in ALTER ROLE SET. A removed key is reset; one that was never declared is left alone."`
	Password               provider.Secret   `json:"password" description:"Its password. One is generated for a new role that declares none."`
	ConnectionDatabase     string            `json:"connectionDatabase" setpoint:"nodiff" minLength:"1" maxLength:"63" description:"The database that the connection secret names, in its keys database and url. It need not exist yet, and gives the role no right to it."`
}

type roleState struct {
	Name                   string            `json:"name" description:"The role's name in the server."`
	Login                  bool              `json:"login" description:"Whether it may log in."`
	ConnectionLimit        int32             `json:"connectionLimit" description:"The most sessions it may have at once; -1 for no limit."`
	CreateDatabase         bool              `json:"createDatabase" description:"Whether it may create databases."`
	CreateRole             bool              `json:"createRole" description:"Whether it may create, alter and drop roles."`
	Inherit                bool              `json:"inherit" description:"Whether it has the privileges of the roles that it is a member of."`
	Superuser              bool              `json:"superuser" description:"Whether it passes every permission check."`
	Replication            bool              `json:"replication" description:"Whether it may connect for replication."`
	BypassRowLevelSecurity bool              `json:"bypassRowLevelSecurity" description:"Whether it is exempt from row-level security."`
	ValidUntil             string            `json:"validUntil" description:"When its password stops working, in UTC, or infinity."`
	MemberOf               []string          `json:"memberOf" setpoint:"unordered" description:"Every role that it is a direct member of, declared or not."`
	Settings               map[string]string `json:"settings" description:"The values of the settings that are managed. Others are not shown, since they may hold secrets."`
	stored                 storedSettings
}

type (
	role         = provider.Resource[roleSpec]
	roleMutation = provider.Mutation[roleSpec]
)

func roleKind() provider.AnyKind[*server] {
	return provider.Kind[*server, roleSpec, roleState]{
		APIVersion:  apiVersion,
		Name:        "Role",
		Description: "A role in a Postgres server: a login or a group.",
		Traits: provider.Traits{
			FoundBy:              provider.FoundByName,
			StampsAtomically:     true,
			Grace:                grace,
			GeneratedSecrets:     []string{"password"},
			MaxExternalNameBytes: maxNameBytes,
		},
		ObserveBatch: observeRoles,
		Create:       createRole,
		Update:       updateRole,
		Delete:       deleteRole,
		List:         listRoles,
		Diff:         diffRole,
	}
}

func roles() catalog[roleState] {
	return catalog[roleState]{
		noun: "role",
		query: `
			SELECT rolname, r.oid, coalesce(description, ''),
			       rolcanlogin, rolconnlimit, rolcreatedb, rolcreaterole, rolinherit, rolsuper, rolreplication, rolbypassrls,
			       ` + expiryColumn + `, ARRAY(SELECT DISTINCT pg_get_userbyid(roleid)::text FROM pg_auth_members m WHERE member = r.oid AND ` + usable + `),
			       rolconfig
			FROM pg_roles r LEFT JOIN pg_shdescription ON objoid = r.oid AND classoid = 'pg_authid'::regclass`,
		nameColumn: "rolname",
		state: func(r *roleState) []any {
			return []any{
				&r.Login, &r.ConnectionLimit, &r.CreateDatabase, &r.CreateRole, &r.Inherit, &r.Superuser, &r.Replication, &r.BypassRowLevelSecurity,
				&r.ValidUntil, &r.MemberOf, (*[]string)(&r.stored),
			}
		},
	}
}

func observeRoles(ctx context.Context, s *server, batch []*role) (func(*role) (provider.Observation[roleState], error), error) {
	return observeBatch(ctx, s, roles(), batch, func(r *role, state roleState) provider.Observation[roleState] {
		before := declaredBefore(r)
		state.Name, state.Settings = r.ExternalName, state.stored.managed(r.Spec.Settings, before.Settings, r.Removed)
		return provider.Observation[roleState]{
			AtProvider:        state,
			ConnectionDetails: connectionDetails(s.config, r),
			PrivateState:      rememberRole(r, state),
			Message:           "the password cannot be observed, so a change made in the server is not noticed",
		}
	})
}

func rememberRole(r *role, state roleState) []byte {
	before := declaredBefore(r)
	return declarations{
		MemberOf: stillDeclared(r.Spec.MemberOf, before.MemberOf, func(group string) bool { return slices.Contains(state.MemberOf, group) }),
		Settings: state.stored.remember(r.Spec.Settings, before.Settings),
	}.replacing(r.PrivateState)
}

// diffRole compares memberships in its own way, since undeclared ones are no drift.
func diffRole(_ *server, r *role, state roleState, found []provider.Difference) []provider.Difference {
	found = slices.DeleteFunc(found, func(d provider.Difference) bool { return d.Path == "memberOf" })
	if join, leave := membershipChanges(r, state.MemberOf); len(join)+len(leave) > 0 {
		found = append(found, difference("memberOf", sorted(r.Spec.MemberOf), sorted(state.MemberOf)))
	}
	return found
}

func listRoles(ctx context.Context, s *server) ([]provider.Observation[roleState], error) {
	return listShared(ctx, s, roles(), func(conn *session, o *object[roleState]) (roleState, bool) {
		state := o.state
		state.Name, state.Settings = o.name, state.stored.public()
		return state, !o.builtIn() && !isPredefined(o.name) && checkNotOwnLogin(conn, o.name) == nil
	})
}

// passwordOf returns the password that a role is meant to have. An adopted role
// that declares none has no such password, and keeps its own.
func passwordOf(r *role) provider.Secret {
	if !r.Spec.Password.IsZero() {
		return r.Spec.Password
	}
	return r.GeneratedSecrets["password"]
}

func createRole(ctx context.Context, s *server, m *roleMutation) (done provider.Done, err error) {
	err = s.write(ctx, s.roleWrites, "create role", m.ExternalName, func(conn *session) error {
		options, err := roleOptions(m, roleState{Inherit: true, ConnectionLimit: -1, ValidUntil: never}, func(string) bool { return true })
		if err != nil {
			return err
		}
		settings, err := settingStatements("ROLE", &m.Resource, m.Spec.Settings, nil, everything)
		if err != nil {
			return err
		}
		statements := append([]string{"CREATE ROLE " + identifier(m.ExternalName) + options, stampStatement("ROLE", m.ExternalName, m.UID)}, settings...)
		return conn.transact(ctx, func() error {
			if err := conn.execAll(ctx, statements...); err != nil {
				return err
			}
			if err := changeMemberships(ctx, conn, &m.Resource, nil); err != nil {
				return err
			}
			created, err := justCreated(ctx, conn, roles(), m.ExternalName)
			if err == nil {
				done = provider.Done{Incarnation: created.incarnation(), PrivateState: rememberRole(&m.Resource, created.state)}
			}
			return err
		})
	})
	return done, err
}

func updateRole(ctx context.Context, s *server, m *roleMutation) (provider.Done, error) {
	return provider.Done{}, s.write(ctx, s.roleWrites, "alter role", m.ExternalName, func(conn *session) error {
		if err := checkNotOwnLogin(conn, m.ExternalName); err != nil {
			return err
		}
		current, err := stillThere(ctx, conn, roles(), m)
		if err != nil {
			return err
		}
		options, err := roleOptions(m, current.state, func(field string) bool {
			// No observation shows that a removed password is still in force.
			return m.Changed(field) || field == "password" && m.Removed(field)
		})
		if err != nil {
			return err
		}
		statements, err := settingStatements("ROLE", &m.Resource, m.Spec.Settings, current.state.stored, m.Changed)
		if err != nil {
			return err
		}
		if options != "" {
			statements = append(statements, "ALTER ROLE "+identifier(m.ExternalName)+options)
		}
		return conn.transact(ctx, func() error {
			if err := conn.execAll(ctx, statements...); err != nil {
				return err
			}
			// After INHERIT, which from Postgres 16 on counts only when a membership is granted.
			if m.Changed("memberOf") {
				if err := changeMemberships(ctx, conn, &m.Resource, current.state.MemberOf); err != nil {
					return err
				}
			}
			_, err := stillThere(ctx, conn, roles(), m)
			return err
		})
	})
}

func deleteRole(ctx context.Context, s *server, m *roleMutation) error {
	return s.write(ctx, s.roleWrites, "drop role", m.ExternalName, func(conn *session) error {
		if err := checkNotOwnLogin(conn, m.ExternalName); err != nil {
			return err
		}
		if current, err := observed(ctx, conn, roles(), m); current == nil {
			return err
		}
		return drop(ctx, conn, roles(), m)
	})
}

func checkNotOwnLogin(conn *session, name string) error {
	if name == conn.login || name == conn.sessionLogin {
		return provider.Terminal(errors.New("it is the provider's own login, which the provider never alters or drops; manage it through a ProviderConfig with another login"))
	}
	return nil
}

// roleOptions returns the clauses that take a role from current to its spec, for
// the fields that wanted picks. It names no attribute that is right already,
// because a login that is not a superuser is refused even NOSUPERUSER.
func roleOptions(m *roleMutation, current roleState, wanted func(field string) bool) (string, error) {
	spec, options := &m.Spec, ""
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
			options += " " + attribute.keyword
		default:
			options += " NO" + attribute.keyword
		}
	}
	if differs(spec.ConnectionLimit, current.ConnectionLimit) && wanted("connectionLimit") {
		options += " CONNECTION LIMIT " + strconv.Itoa(int(*spec.ConnectionLimit))
	}
	if until := spec.ValidUntil; until != nil && until.text != current.ValidUntil && wanted("validUntil") {
		options += " VALID UNTIL " + literal(until.text)
	}

	password := passwordOf(&m.Resource)
	if password.IsZero() || !wanted("password") {
		return options, nil
	}
	if password.Reveal() == "" || strings.ContainsRune(password.Reveal(), 0) {
		return "", provider.Terminal(errors.New("the password is empty or has a NUL character, so no one could log in with it; change its Secret"))
	}
	hashed, err := newVerifier(password.Reveal())
	return options + " PASSWORD " + literal(hashed), provider.Retry(err)
}
