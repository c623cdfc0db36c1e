package postgres

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

// grace covers a commit that the server had begun when its deadline passed.
const grace = time.Second

type roleSpec struct {
	Login                  *bool                      `json:"login" default:"false" description:"The role may log in."`
	ConnectionLimit        *int32                     `json:"connectionLimit" default:"-1" minimum:"-1" description:"The most sessions it may have at once; -1 for no limit."`
	CreateDatabase         *bool                      `json:"createDatabase" default:"false" description:"It may create databases."`
	CreateRole             *bool                      `json:"createRole" default:"false" description:"It may create, alter and drop roles."`
	Inherit                *bool                      `json:"inherit" default:"true" description:"It has the privileges of the roles that it is a member of."`
	Superuser              *bool                      `json:"superuser" default:"false" description:"It passes every permission check."`
	Replication            *bool                      `json:"replication" default:"false" description:"It may connect for replication."`
	BypassRowLevelSecurity *bool                      `json:"bypassRowLevelSecurity" default:"false" description:"Row-level security does not apply to it."`
	ValidUntil             *expiry                    `json:"validUntil" default:"infinity" setpoint:"nolateinit" pattern:"^(-?infinity|\\d{4}-\\d\\d-\\d\\d(T\\d\\d:\\d\\d:\\d\\d(\\.\\d+)?(Z|[+-]\\d\\d:\\d\\d))?)$" description:"When its password stops working: an RFC 3339 time, a date (midnight UTC) or infinity."`
	MemberOf               []string                   `json:"memberOf" setpoint:"unordered" description:"Roles that it is a member of. One that leaves the list is revoked, unless the role had that membership before it was listed. Revoking one that was listed when the role was adopted needs approval."`
	Settings               map[string]string          `json:"settings" description:"Defaults for its sessions, as in ALTER ROLE SET. A removed key is reset; one that was never declared is left alone."`
	SecretSettings         map[string]provider.Secret `json:"secretSettings" description:"Custom settings, such as app.key, whose values come from Secrets and are never shown. Otherwise as settings."`
	Password               provider.Secret            `json:"password" description:"Its password. One is generated for a new role that declares none. A change made in the server is reverted."`
	ConnectionDatabase     string                     `json:"connectionDatabase" setpoint:"nodiff" minLength:"1" maxLength:"63" description:"The database that the connection secret names, in its keys database and url. It need not exist yet, and gives the role no right to it."`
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
	// inheriting and notInheriting are its memberships by their INHERIT option, from Postgres 16 on.
	inheriting, notInheriting []string
	expired, wrongPassword    bool
	server                    serverFacts
	// locksOut says that the provider's login is in rds_iam because it has joined this role.
	locksOut bool
}

// serverFacts says how passwords can be checked, and whether any may have changed.
type serverFacts struct {
	started string
	// roleUpdates counts the changes to all roles. Anyone may read it.
	roleUpdates    int64
	showsVerifiers bool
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
			       ` + expiryColumn + `,
			       ARRAY(SELECT DISTINCT pg_get_userbyid(roleid)::text FROM pg_auth_members m
			             WHERE member = r.oid AND ` + usableMembership + `),
			       rolconfig, ` + membershipsThatInherit("true") + `, ` + membershipsThatInherit("false") + `,
			       coalesce(rolvaliduntil < now(), false), extract(epoch FROM pg_postmaster_start_time())::text,
			       (SELECT pg_stat_get_tuples_updated('pg_authid'::regclass)),
			       (SELECT has_column_privilege('pg_authid'::regclass, 'rolpassword', 'SELECT')),
			       r.oid IN (` + joinedIAMRoles + `)
			FROM pg_roles r LEFT JOIN pg_shdescription ON objoid = r.oid AND classoid = 'pg_authid'::regclass`,
		nameColumn: "rolname",
		state: func(r *roleState) []any {
			return []any{
				&r.Login, &r.ConnectionLimit, &r.CreateDatabase, &r.CreateRole, &r.Inherit,
				&r.Superuser, &r.Replication, &r.BypassRowLevelSecurity,
				&r.ValidUntil, &r.MemberOf, (*[]string)(&r.stored), &r.inheriting, &r.notInheriting,
				&r.expired, &r.server.started, &r.server.roleUpdates, &r.server.showsVerifiers, &r.locksOut,
			}
		},
	}
}

func observeRoles(
	ctx context.Context, s *server, batch []*role,
) (func(*role) (provider.Observation[roleState], error), error) {
	lookup, err := observeBatch(ctx, s, roles(), batch, func(_ *role, state roleState) provider.Observation[roleState] {
		return provider.Observation[roleState]{AtProvider: state}
	})
	if err != nil {
		return nil, err
	}
	checks := map[*role]*passwordCheck{}
	for _, r := range batch {
		if seen, _ := lookup(r); seen.Exists { // An error concerns only this role, and is returned below.
			if c := newPasswordCheck(r, seen.AtProvider, s.login); c != nil {
				checks[r] = c
			}
		}
	}
	s.checkPasswords(ctx, slices.Collect(maps.Values(checks)))
	return func(r *role) (provider.Observation[roleState], error) {
		seen, err := lookup(r)
		if !seen.Exists {
			return seen, err
		}
		state := &seen.AtProvider
		before := declaredBefore(r)
		state.Name = r.ExternalName
		state.Settings = roleSecrets(r, state.stored).without().managed(r.Spec.Settings, before.Settings, r.Removed)
		if checks[r] != nil {
			before.Password = checks[r].record
		}
		seen.ConnectionDetails = connectionDetails(s.config, r)
		seen.PrivateState = rememberRole(r, *state, seen.Stamp, before.Password)
		showLogin(&seen, r, checks[r])
		if state.locksOut {
			seen.Message = lockedOutMessage(r.ExternalName)
		}
		return seen, nil
	}, nil
}

// rememberRole never returns nil, so that a role without private state is one that is seen for the first time.
func rememberRole(r *role, state roleState, stamp string, password passwordRecord) []byte {
	next := declarations{Settings: state.stored.remember(r.Spec.Settings, declaredBefore(r).Settings), Password: password}
	next.SecretSettings = roleSecrets(r, state.stored).remember()
	next.MemberOf, next.AdoptedMemberOf = managedMemberships(r, state.MemberOf, stamp)
	return encodePrivateState(next)
}

// diffRole compares memberships in its own way, since undeclared ones are no drift.
func diffRole(_ *server, r *role, state roleState, found []provider.Difference) []provider.Difference {
	found = slices.DeleteFunc(found, func(d provider.Difference) bool { return d.Path == "memberOf" })
	if inherit := r.Spec.Inherit; len(inheritChanges(r, state)) > 0 && *inherit == state.Inherit {
		found = append(found, difference("inherit", *inherit, !*inherit))
	}
	if join, leave := membershipChanges(r, state.MemberOf); len(join)+len(leave) > 0 {
		d := difference("memberOf", sorted(r.Spec.MemberOf), sorted(state.MemberOf))
		d.Loss = membershipLoss(r, leave)
		d.Destructive = d.Loss != ""
		found = append(found, d)
	}
	if state.locksOut {
		found = withDifference(found, "memberOf", sorted(state.MemberOf))
	}
	if state.wrongPassword {
		found = append(found, provider.Difference{Path: "password"})
	}
	return append(found, roleSecrets(r, state.stored).differences()...)
}

func listRoles(ctx context.Context, s *server) ([]provider.Observation[roleState], error) {
	return listShared(ctx, s, roles(), func(conn *session, o *object[roleState]) (roleState, bool) {
		state := o.state
		state.Name = o.name
		state.Settings = state.stored.public()
		return state, !o.builtIn() && !isPredefined(o.name) && checkNotOwnLogin(conn, o.name) == nil
	})
}
