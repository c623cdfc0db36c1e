package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

// extensionTimeout allows for a long install script.
const extensionTimeout = time.Minute

type extensionSpec struct {
	Database string  `json:"database" setpoint:"required,identity" minLength:"1" maxLength:"63" description:"The database that it is installed in."`
	Version  *string `json:"version" minLength:"1" pattern:"^[^\\x00]+$" description:"The version to install or update to. Without one, the server's default is installed and never updated. If the server later upgrades it, that is not drift."`
	Schema   *string `json:"schema" minLength:"1" maxLength:"63" description:"The schema for its objects; by default public, or the one that the extension requires."`
}

type extensionState struct {
	Name     string `json:"name" description:"The extension's name."`
	Database string `json:"database" description:"The database that it is installed in."`
	Version  string `json:"version" description:"The version that is installed."`
	Schema   string `json:"schema" description:"The schema that holds its objects."`
	owner    string
}

type (
	extension         = provider.Resource[extensionSpec]
	extensionMutation = provider.Mutation[extensionSpec]
)

func extensionKind() provider.AnyKind[*server] {
	return provider.Kind[*server, extensionSpec, extensionState]{
		APIVersion:  apiVersion,
		Name:        "Extension",
		Description: "An extension installed in a Postgres database. It is never dropped while other objects depend on it.",
		Traits: provider.Traits{
			FoundBy: provider.FoundByName,
			// Dropping an extension drops its tables, with any rows that people have added.
			HoldsData:            true,
			StampsAtomically:     true,
			Grace:                grace,
			Timeout:              extensionTimeout,
			MaxExternalNameBytes: maxNameBytes,
		},
		ObserveBatch: observeExtensions,
		Create:       createExtension,
		Update:       updateExtension,
		Delete:       deleteExtension,
		Diff:         diffExtension,
		List: func(ctx context.Context, s *server) ([]provider.Observation[extensionState], error) {
			return listLocal(ctx, s, extensions(), isSystemExtension)
		},
	}
}

// observeExtensions allows a vanished extension to be installed again, since most hold nothing but code.
func observeExtensions(
	ctx context.Context, s *server, batch []*extension,
) (func(*extension) (provider.Observation[extensionState], error), error) {
	lookup, err := observeLocal(ctx, s, extensions(), batch, func(spec *extensionSpec) string { return spec.Database })
	return func(e *extension) (provider.Observation[extensionState], error) {
		seen, err := lookup(e)
		seen.MayRecreate = true
		if seen.Exists && e.Owned && e.Spec.Version != nil {
			seen.PrivateState, seen.Message = compareVersion(e, seen.AtProvider.Version)
		}
		return seen, err
	}, err
}

// compareVersion returns an extension's private state and a message for its status. The private state is the
// declared version, once that has been installed.
func compareVersion(e *extension, installed string) (state []byte, message string) {
	switch {
	case installed == *e.Spec.Version:
		return []byte(installed), ""
	case advancedByServer(e, installed):
		return nil, fmt.Sprintf("the server has advanced it from version %s to %s", *e.Spec.Version, installed)
	default:
		return nil, ""
	}
}

// advancedByServer reports whether an extension has had its declared version, and has a later one now.
// Hosts update extensions by themselves, and a restore installs the server's default version.
func advancedByServer(e *extension, installed string) bool {
	declared := e.Spec.Version
	return declared != nil && *declared == string(e.PrivateState) &&
		slices.Compare(numbersIn(installed), numbersIn(*declared)) > 0
}

func numbersIn(version string) (numbers []int) {
	for digits := range strings.FieldsFuncSeq(version, func(r rune) bool { return r < '0' || r > '9' }) {
		number, _ := strconv.Atoi(digits) // One that is too large counts as the largest.
		numbers = append(numbers, number)
	}
	return numbers
}

func diffExtension(_ *server, e *extension, state extensionState, found []provider.Difference) []provider.Difference {
	return slices.DeleteFunc(found, func(d provider.Difference) bool {
		return d.Path == "version" && advancedByServer(e, state.Version)
	})
}

func isSystemExtension(name string) bool { return name == "plpgsql" }

func extensions() catalog[extensionState] {
	return catalog[extensionState]{
		noun: "extension",
		query: `
			SELECT extname, e.oid, coalesce(description, ''), extname, current_database(), extversion, nspname,
			       pg_get_userbyid(extowner)
			FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace
			LEFT JOIN pg_description ON objoid = e.oid AND classoid = 'pg_extension'::regclass`,
		nameColumn: "extname",
		state:      func(e *extensionState) []any { return []any{&e.Name, &e.Database, &e.Version, &e.Schema, &e.owner} },
		local:      true,
	}
}

func createExtension(ctx context.Context, s *server, m *extensionMutation) (done provider.Done, err error) {
	err = s.writeLocal(ctx, m.Spec.Database, "create extension", m.ExternalName, func(conn *session) error {
		statement := "CREATE EXTENSION " + identifier(m.ExternalName)
		if schema := m.Spec.Schema; schema != nil {
			if err := checkField("schema", *schema); err != nil {
				return err
			}
			statement += " SCHEMA " + identifier(*schema)
		}
		if version := m.Spec.Version; version != nil {
			statement += " VERSION " + literal(*version)
		}
		if err := checkFree(ctx, conn, extensions(), m.ExternalName); err != nil {
			return err
		}
		create := func() error {
			// With the provider's own search path, the default schema would be pg_catalog.
			err := conn.execAll(ctx, "SET LOCAL search_path = public", statement, "SET LOCAL search_path TO DEFAULT")
			if err != nil {
				return err
			}
			created, err := getCreated(ctx, conn, extensions(), m.ExternalName)
			if err != nil {
				return err
			}
			done.Incarnation = created.incarnation()
			return restamp(ctx, conn, created, m.UID)
		}
		return retryWithRights(func() error { return conn.transact(ctx, create) },
			func() error { return conn.ensureCreatePrivilege(ctx) })
	})
	return done, err
}

// restamp appends the stamp to the comment that an extension comes with.
func restamp(ctx context.Context, conn *session, o *object[extensionState], uid string) error {
	return conn.comment(ctx,
		"COMMENT ON EXTENSION "+identifier(o.name)+" IS "+literal(strings.TrimSpace(o.comment+" "+stampPrefix+uid)))
}

func updateExtension(ctx context.Context, s *server, m *extensionMutation) (provider.Done, error) {
	err := s.writeLocal(ctx, m.Spec.Database, "alter extension", m.ExternalName, func(conn *session) error {
		current, err := requireObserved(ctx, conn, extensions(), m)
		if err != nil {
			return err
		}
		prefix := "ALTER EXTENSION " + identifier(m.ExternalName)
		var statements []string
		if version := m.Spec.Version; differs(version, current.state.Version) && m.Changed("version") {
			statements = append(statements, prefix+" UPDATE TO "+literal(*version))
		}
		if schema := m.Spec.Schema; differs(schema, current.state.Schema) && m.Changed("schema") {
			if err := checkField("schema", *schema); err != nil {
				return err
			}
			statements = append(statements, prefix+" SET SCHEMA "+identifier(*schema))
		}
		if len(statements) == 0 {
			return nil
		}
		update := func() error {
			if err := conn.execAll(ctx, statements...); err != nil {
				return err
			}
			updated, err := requireObserved(ctx, conn, extensions(), m)
			// An update script may write a new description.
			if err == nil && current.stamp() == m.UID && updated.stamp() == "" {
				return restamp(ctx, conn, updated, m.UID)
			}
			return err
		}
		return changeExtension(ctx, conn, current, func() error { return conn.transact(ctx, update) })
	})
	return provider.Done{}, err
}

func deleteExtension(ctx context.Context, s *server, m *extensionMutation) error {
	err := s.writeLocal(ctx, m.Spec.Database, "drop extension", m.ExternalName, func(conn *session) error {
		current, err := findObserved(ctx, conn, extensions(), m)
		if current == nil {
			return err
		}
		return changeExtension(ctx, conn, current, func() error {
			return drop(ctx, conn, extensions(), m, checkNoDependants)
		})
	})
	return ignoreMissingDatabase(err)
}

// checkNoDependants refuses an extension that others' objects are tied to with DEPENDS ON EXTENSION.
// The server would drop those along with it, even under RESTRICT.
func checkNoDependants(ctx context.Context, conn *session, oid uint32) error {
	const query = `
		SELECT ARRAY(
			SELECT pg_describe_object(classid, objid, objsubid) FROM pg_depend d
			WHERE refclassid = 'pg_extension'::regclass AND refobjid = $1 AND deptype = 'x' AND NOT EXISTS (
				SELECT FROM pg_depend WHERE (classid, objid, refobjid, deptype) = (d.classid, d.objid, $1, 'e'))
			ORDER BY 1)`
	var dependants []string
	if err := conn.QueryRow(ctx, query, oid).Scan(&dependants); err != nil || len(dependants) == 0 {
		return asRefusal(err)
	}
	return provider.Retry(
		fmt.Errorf("%s would be dropped with it; drop that first, or alter it with NO DEPENDS ON EXTENSION",
			quotedList(dependants)))
}

// changeExtension runs a write that alters or drops an extension, and joins the owner if it must.
func changeExtension(ctx context.Context, conn *session, o *object[extensionState], write func() error) error {
	if isSystemExtension(o.name) {
		return provider.Terminal(errors.New("it comes with the server, and the provider never alters or drops it; " +
			"only observe it, and set deletionPolicy: Orphan"))
	}
	return retryWithRights(write, func() error { return conn.join(ctx, o.state.owner) })
}

// retryWithRights tries a write, and if it is denied calls gain and tries again. The write comes first because
// hosting services run statements on extensions as their own superuser, whom no one can join, and require none of
// the usual privileges.
func retryWithRights(write, gain func() error) error {
	err := write()
	if !hasCode(err, insufficientPrivilege) {
		return err
	}
	if notGained := gain(); notGained != nil {
		return fmt.Errorf("%w (%s)", err, notGained.Error())
	}
	return write()
}
