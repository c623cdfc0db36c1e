package postgres

import (
	"context"

	"github.com/setpoint/setpoint/libs/provider"
)

type grantSpec struct {
	Role            string   `json:"role" setpoint:"required,identity" minLength:"1" maxLength:"63" description:"The role that holds the privileges, or PUBLIC for everyone."`
	Database        string   `json:"database" setpoint:"required,identity" minLength:"1" maxLength:"63" description:"The database that the privileges are on, or that their objects are in."`
	Schema          string   `json:"schema" setpoint:"identity" minLength:"1" maxLength:"63" description:"The schema that the privileges are on, or that their objects are in. Required for every objectType except database."`
	ObjectType      string   `json:"objectType" setpoint:"required,identity" enum:"database,schema,table,sequence,function" description:"What the privileges are on. Views count as tables, and procedures as functions."`
	Objects         []string `json:"objects" setpoint:"unordered" minItems:"1" description:"The tables, sequences or functions, whose names need no quotes. A function may be spelled in any way that GRANT accepts, such as add(int, int). One that leaves the list loses the privileges."`
	AllObjects      bool     `json:"allObjects" setpoint:"nolateinit" description:"In place of objects: every one in the schema, now and at each poll, except for those of extensions."`
	Privileges      []string `json:"privileges" setpoint:"required,unordered" enum:"ALL,CONNECT,CREATE,DELETE,EXECUTE,INSERT,MAINTAIN,REFERENCES,SELECT,TEMP,TEMPORARY,TRIGGER,TRUNCATE,UPDATE,USAGE" description:"Exactly what the role holds on each object. Any other privilege is revoked, with approval if it was there before the Grant managed that object. An empty list means none."`
	WithGrantOption *bool    `json:"withGrantOption" default:"false" description:"The role may grant these privileges to others."`
}

type grantState struct {
	Role            string   `json:"role" description:"The role that holds the privileges."`
	Database        string   `json:"database" description:"The database that the privileges are on, or that their objects are in."`
	Schema          *string  `json:"schema" description:"The schema that the privileges are on, or that their objects are in."`
	ObjectType      string   `json:"objectType" description:"What the privileges are on."`
	Objects         []string `json:"objects" setpoint:"unordered" description:"The listed objects to which the Grant has been applied. Empty with allObjects."`
	AllObjects      *bool    `json:"allObjects" description:"With allObjects: whether the Grant has been applied to every object in the schema."`
	Privileges      []string `json:"privileges" setpoint:"unordered" description:"What the role holds on every object to which the Grant has been applied, with ALL spelled out."`
	WithGrantOption *bool    `json:"withGrantOption" description:"Whether the role may grant all that it holds to others."`
	differences     []provider.Difference
}

type (
	grant         = provider.Resource[grantSpec]
	grantMutation = provider.Mutation[grantSpec]
)

func grantKind() provider.AnyKind[*server] {
	return provider.Kind[*server, grantSpec, grantState]{
		APIVersion: apiVersion,
		Name:       "Grant",
		Description: "The privileges of one role on a database, on a schema, or on tables, " +
			"sequences or functions in a schema.",
		Traits: provider.Traits{FoundBy: provider.FoundByName, Grace: grace},
		ObserveBatch: func(
			ctx context.Context, s *server, batch []*grant,
		) (func(*grant) (provider.Observation[grantState], error), error) {
			return observeAccesses(ctx, s, batch, grantAccess, showGrant)
		},
		Create: func(ctx context.Context, s *server, m *grantMutation) (provider.Done, error) {
			return createAccess(ctx, s, grantAccess(&m.Resource))
		},
		Update: func(ctx context.Context, s *server, m *grantMutation) (provider.Done, error) {
			return updateAccess(ctx, s, grantAccess(&m.Resource), m)
		},
		Delete: func(ctx context.Context, s *server, m *grantMutation) error {
			return deleteAccess(ctx, s, grantAccess(&m.Resource), m.Incarnation)
		},
		List: listGrants,
		Diff: func(_ *server, _ *grant, state grantState, _ []provider.Difference) []provider.Difference {
			return state.differences
		},
	}
}

func grantAccess(r *grant) *access {
	spec := &r.Spec
	return &access{
		role: spec.Role, database: spec.Database, schema: spec.Schema, objectType: spec.ObjectType,
		scope: scope{spec.Objects, spec.AllObjects}, privileges: spec.Privileges, withGrantOption: spec.WithGrantOption,
		owned: r.Owned, uid: r.UID, createKey: r.IdempotencyKey, removed: r.Removed, ignored: r.Ignored,
		record: decodePrivateState[accessRecord](r.PrivateState),
	}
}

// grantStateOf returns the state of a Grant that matches an access.
func grantStateOf(a *access) grantState {
	return grantState{
		Role: a.role, Database: a.database, Schema: optional(a.schema), ObjectType: a.objectType,
		Objects: a.Objects, Privileges: a.privileges, WithGrantOption: a.withGrantOption,
	}
}

func showGrant(st *accessState, sum summary) grantState {
	state := grantStateOf(st.access)
	state.Objects = nil
	state.Privileges = sum.common.names()
	state.WithGrantOption = &sum.withGrantOption
	state.differences = sum.differences
	if st.desiredAccess.AllObjects {
		state.AllObjects = &sum.complete
	} else if st.usesScope() {
		state.Objects = sum.reached
	}
	return state
}

func listGrants(ctx context.Context, s *server) ([]provider.Observation[grantState], error) {
	var accesses []*access
	err := s.read(ctx, func(ctx context.Context, conn *session) error {
		all, err := databases().all(ctx, conn)
		if err != nil {
			return err
		}
		containers := map[uint32]string{}
		for _, o := range all {
			if !isTemplate(o) {
				containers[o.oid] = o.name
			}
		}
		accesses, err = listAccesses(ctx, conn, containers, databaseACLs)
		return err
	})
	var inside []*access
	if err == nil {
		inside, err = listAccessesInside(ctx, s, schemaACLs, relationACLs, functionACLs)
	}
	return listedAccesses(append(accesses, inside...), grantStateOf), failedTo("list the server's grants", err)
}

// optional returns nil for no name.
func optional(name string) *string {
	if name == "" {
		return nil
	}
	return &name
}
