package postgres

import (
	"context"
	"errors"

	"github.com/setpoint/setpoint/libs/provider"
)

type schemaSpec struct {
	Database string  `json:"database" setpoint:"required,identity" minLength:"1" maxLength:"63" description:"The database that it is in."`
	Owner    *string `json:"owner" minLength:"1" maxLength:"63" description:"The role that owns it; by default, the provider's login. A change needs approval if the new owner has been granted privileges on it."`
}

type schemaState struct {
	Name     string `json:"name" description:"The schema's name in its database."`
	Database string `json:"database" description:"The database that it is in."`
	Owner    string `json:"owner" description:"The role that owns it."`
}

type (
	schema         = provider.Resource[schemaSpec]
	schemaMutation = provider.Mutation[schemaSpec]
)

func schemaKind() provider.AnyKind[*server] {
	return provider.Kind[*server, schemaSpec, schemaState]{
		APIVersion:  apiVersion,
		Name:        "Schema",
		Description: "A schema in a Postgres database. It is dropped only if it is empty.",
		Traits: provider.Traits{
			FoundBy:              provider.FoundByName,
			HoldsData:            true,
			StampsAtomically:     true,
			Grace:                grace,
			MaxExternalNameBytes: maxNameBytes,
		},
		ObserveBatch: func(
			ctx context.Context, s *server, batch []*schema,
		) (func(*schema) (provider.Observation[schemaState], error), error) {
			return observeLocal(ctx, s, schemas(), batch, func(spec *schemaSpec) string { return spec.Database })
		},
		Create: createSchema,
		Update: updateSchema,
		Delete: deleteSchema,
		Loss:   schemaLoss,
		List: func(ctx context.Context, s *server) ([]provider.Observation[schemaState], error) {
			return listLocal(ctx, s, schemas(), isSystemSchema)
		},
		Diff: func(s *server, r *schema, state schemaState, found []provider.Difference) []provider.Difference {
			return s.diffOwner(r.Spec.Owner, r.Removed, state.Owner, found)
		},
	}
}

func schemas() catalog[schemaState] {
	return catalog[schemaState]{
		noun: "schema",
		query: `
			SELECT nspname, n.oid, coalesce(description, ''), nspname, current_database(), pg_get_userbyid(nspowner)
			FROM pg_namespace n LEFT JOIN pg_description ON objoid = n.oid AND classoid = 'pg_namespace'::regclass`,
		nameColumn: "nspname",
		state:      func(s *schemaState) []any { return []any{&s.Name, &s.Database, &s.Owner} },
		local:      true,
	}
}

func createSchema(ctx context.Context, s *server, m *schemaMutation) (done provider.Done, err error) {
	err = s.writeLocal(ctx, m.Spec.Database, "create schema", m.ExternalName, func(conn *session) error {
		if err := checkFree(ctx, conn, schemas(), m.ExternalName); err != nil {
			return err
		}
		if err := conn.ensureCreatePrivilege(ctx); err != nil {
			return err
		}
		statement := "CREATE SCHEMA " + identifier(m.ExternalName)
		if owner := m.Spec.Owner; owner != nil {
			if err := conn.joinNamed(ctx, "owner", conn.resolveOwner(*owner)); err != nil {
				return err
			}
			statement += " AUTHORIZATION " + identifier(*owner)
		}
		return conn.transact(ctx, func() error {
			if err := conn.exec(ctx, statement); err != nil {
				return err
			}
			if err := conn.comment(ctx, stampStatement("SCHEMA", m.ExternalName, m.UID)); err != nil {
				return err
			}
			created, err := getCreated(ctx, conn, schemas(), m.ExternalName)
			if err == nil {
				done.Incarnation = created.incarnation()
			}
			return err
		})
	})
	return done, err
}

func updateSchema(ctx context.Context, s *server, m *schemaMutation) (provider.Done, error) {
	return provider.Done{}, s.writeLocal(ctx, m.Spec.Database, "alter schema", m.ExternalName, func(conn *session) error {
		current, err := requireObserved(ctx, conn, schemas(), m)
		if err != nil {
			return err
		}
		owner := s.ownerOf(m.Spec.Owner, m.Removed)
		if !differs(owner, current.state.Owner) || !m.Changed("owner") {
			return nil
		}
		if err := joinSchemaOwner(ctx, conn, current); err != nil {
			return err
		}
		if err := conn.joinNamed(ctx, "owner", conn.resolveOwner(*owner)); err != nil {
			return err
		}
		if err := conn.ensureCreatePrivilege(ctx); err != nil {
			return err
		}
		return conn.transactSerially(ctx, func() error {
			change := ownerChange{database: m.Spec.Database, schema: m.ExternalName, owner: *owner}
			if err := change.apply(ctx, conn, m.Differences); err != nil {
				return err
			}
			return alter(ctx, conn, schemas(), m)
		})
	})
}

func deleteSchema(ctx context.Context, s *server, m *schemaMutation) error {
	err := s.writeLocal(ctx, m.Spec.Database, "drop schema", m.ExternalName, func(conn *session) error {
		current, err := findObserved(ctx, conn, schemas(), m)
		if current == nil {
			return err
		}
		if err := joinSchemaOwner(ctx, conn, current); err != nil {
			return err
		}
		return drop(ctx, conn, schemas(), m, nil)
	})
	return ignoreMissingDatabase(err)
}

// joinSchemaOwner gains the right to alter or drop a schema.
func joinSchemaOwner(ctx context.Context, conn *session, o *object[schemaState]) error {
	if isSystemSchema(o.name) {
		return provider.Terminal(errors.New(
			"it is a system schema, which the provider never alters or drops; only observe it, and set deletionPolicy: Orphan"))
	}
	return conn.join(ctx, conn.resolveOwner(o.state.Owner))
}
