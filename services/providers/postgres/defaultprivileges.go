package postgres

import (
	"context"

	"github.com/setpoint/setpoint/libs/provider"
)

type defaultsSpec struct {
	Role            string   `json:"role" setpoint:"required,identity" minLength:"1" maxLength:"63" description:"The role that gets the privileges, or PUBLIC for everyone."`
	Database        string   `json:"database" setpoint:"required,identity" minLength:"1" maxLength:"63" description:"The database that the new objects are in."`
	Schema          string   `json:"schema" setpoint:"identity" minLength:"1" maxLength:"63" description:"The schema that the new objects are in; without one, any. A schema's defaults only add to the database's."`
	Creator         string   `json:"creator" setpoint:"required,identity" minLength:"1" maxLength:"63" description:"The role whose new objects are covered."`
	ObjectType      string   `json:"objectType" setpoint:"required,identity" enum:"table,sequence,function,type,schema" description:"The type of new object. Views count as tables, and procedures as functions."`
	Privileges      []string `json:"privileges" setpoint:"required,unordered" enum:"ALL,CREATE,DELETE,EXECUTE,INSERT,MAINTAIN,REFERENCES,SELECT,TRIGGER,TRUNCATE,UPDATE,USAGE" description:"Exactly what the role gets on each new object. An empty list means none. It is refused for one schema while the defaults of the whole database give the role any."`
	WithGrantOption *bool    `json:"withGrantOption" default:"false" description:"The role may grant these privileges to others."`
}

type defaultsState struct {
	Role            string   `json:"role" description:"The role that gets the privileges."`
	Database        string   `json:"database" description:"The database that the new objects are in."`
	Schema          *string  `json:"schema" description:"The schema that the new objects are in, unless it is any."`
	Creator         string   `json:"creator" description:"The role whose new objects are covered."`
	ObjectType      string   `json:"objectType" description:"The type of new object."`
	Privileges      []string `json:"privileges" setpoint:"unordered" description:"What the role gets on each new object, with ALL spelled out."`
	WithGrantOption *bool    `json:"withGrantOption" description:"Whether the role may grant all of that to others."`
	differences     []provider.Difference
}

type (
	defaultPrivileges = provider.Resource[defaultsSpec]
	defaultsMutation  = provider.Mutation[defaultsSpec]
)

func defaultPrivilegesKind() provider.AnyKind[*server] {
	return provider.Kind[*server, defaultsSpec, defaultsState]{
		APIVersion:  apiVersion,
		Name:        "DefaultPrivileges",
		Plural:      "defaultprivileges",
		Description: "The privileges that one role gets on the objects that another creates from now on.",
		Traits:      provider.Traits{FoundBy: provider.FoundByName, Grace: grace},
		ObserveBatch: func(
			ctx context.Context, s *server, batch []*defaultPrivileges,
		) (func(*defaultPrivileges) (provider.Observation[defaultsState], error), error) {
			return observeAccesses(ctx, s, batch, defaultsAccess, showDefaults)
		},
		Create: func(ctx context.Context, s *server, m *defaultsMutation) (provider.Done, error) {
			return createAccess(ctx, s, defaultsAccess(&m.Resource))
		},
		Update: func(ctx context.Context, s *server, m *defaultsMutation) (provider.Done, error) {
			return updateAccess(ctx, s, defaultsAccess(&m.Resource), m)
		},
		Delete: func(ctx context.Context, s *server, m *defaultsMutation) error {
			return deleteAccess(ctx, s, defaultsAccess(&m.Resource), m.Incarnation)
		},
		List: func(ctx context.Context, s *server) ([]provider.Observation[defaultsState], error) {
			accesses, err := listAccessesInside(ctx, s, defaultACLs)
			return listedAccesses(accesses, defaultsStateOf), failedTo("list the server's default privileges", err)
		},
		Diff: func(_ *server, _ *defaultPrivileges, state defaultsState, _ []provider.Difference) []provider.Difference {
			return state.differences
		},
	}
}

func defaultsAccess(r *defaultPrivileges) *access {
	spec := &r.Spec
	return &access{
		role: spec.Role, database: spec.Database, schema: spec.Schema,
		objectType: spec.ObjectType, creator: spec.Creator, defaults: true,
		privileges: spec.Privileges, withGrantOption: spec.WithGrantOption,
		owned: r.Owned, uid: r.UID, createKey: r.IdempotencyKey, removed: r.Removed, ignored: r.Ignored,
		record: decodePrivateState[accessRecord](r.PrivateState),
	}
}

// defaultsStateOf returns the state of default privileges that match an access.
func defaultsStateOf(a *access) defaultsState {
	return defaultsState{
		Role: a.role, Database: a.database, Schema: optional(a.schema), Creator: a.creator, ObjectType: a.objectType,
		Privileges: a.privileges, WithGrantOption: a.withGrantOption,
	}
}

func showDefaults(st *accessState, sum summary) defaultsState {
	state := defaultsStateOf(st.access)
	state.Privileges = sum.common.names()
	state.WithGrantOption = &sum.withGrantOption
	state.differences = sum.differences
	return state
}
