package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

func createDatabase(ctx context.Context, s *server, m *databaseMutation) (done provider.Done, err error) {
	err = s.write(ctx, s.databaseWrites, "create database", m.ExternalName, func(conn *session) error {
		found, err := databases().read(ctx, conn, []string{m.ExternalName, "template1"})
		if err != nil {
			return err
		}
		// The server would refuse too, but only after the provider had joined the owner.
		if found[m.ExternalName] != nil {
			return provider.Retry(errors.New("it already exists"))
		}
		options, err := creationOptions(&m.Spec, found["template1"])
		if err != nil {
			return err
		}
		secrets := databaseSecrets(&m.Resource, nil)
		settings, err := allSettingStatements(s.config, "DATABASE", &m.Resource, secrets, everything)
		if err != nil {
			return err
		}
		if owner := m.Spec.Owner; owner != nil {
			if err := conn.joinNamed(ctx, "owner", *owner); err != nil {
				return err
			}
			options += " OWNER " + identifier(*owner)
		}
		if err := conn.exec(ctx, "CREATE DATABASE "+identifier(m.ExternalName)+options); err != nil {
			return err
		}
		done = provider.Done{
			Incarnation: s.finishCreate(ctx, conn, m, settings), PrivateState: rememberDatabase(&m.Resource, nil),
		}
		return nil
	})
	return done, err
}

// creationOptions returns the clauses of CREATE DATABASE, except for OWNER.
func creationOptions(spec *databaseSpec, template1 *object[databaseState]) (string, error) {
	initial := *spec
	if spec.RevokePublicOnCreate {
		initial.AllowConnections = new(false)
	}
	options := alterableOptions(&initial, databaseState{ConnectionLimit: -1, AllowConnections: true}, everything)
	var usual databaseState
	if template1 != nil {
		usual = template1.state
	}
	template := spec.Template
	for _, text := range []struct {
		keyword string
		desired *string
		usual   string
	}{
		{"ENCODING", spec.Encoding, usual.Encoding}, {"LC_COLLATE", spec.LCCollate, usual.LCCollate},
		{"LC_CTYPE", spec.LCCtype, usual.LCCtype},
	} {
		if text.desired == nil {
			continue
		}
		if strings.ContainsRune(*text.desired, 0) {
			return "", provider.Terminal(
				fmt.Errorf("the locale %q has a NUL character, which Postgres does not accept; choose another", *text.desired))
		}
		options += " " + text.keyword + " " + literal(*text.desired)
		// Only template0 may be copied into another encoding or locale.
		if template == nil && *text.desired != text.usual {
			template = new("template0")
		}
	}
	for _, name := range []struct {
		field   string
		desired *string
	}{{"template", template}, {"tablespace", spec.Tablespace}} {
		// Naming the default tablespace requires a privilege that leaving it out does not.
		if name.desired == nil || name.field == "tablespace" && spec.Template == nil && *name.desired == usual.Tablespace {
			continue
		}
		if err := checkField(name.field, *name.desired); err != nil {
			return "", err
		}
		options += " " + strings.ToUpper(name.field) + " " + identifier(*name.desired)
	}
	return options, nil
}

// finishCreate stamps a new database, finishes its setup and returns its incarnation, as far as it can. CREATE
// DATABASE is not transactional, so the database exists whatever happens here, and an error would only make
// Setpoint lose track of it. A step that fails here shows as a difference, and the update reports its error.
func (s *server) finishCreate(ctx context.Context, conn *session, m *databaseMutation, settings []string) string {
	reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), followUpTimeout)
	defer cancel()
	created, err := databases().get(reading, conn, m.ExternalName)
	if err != nil {
		if conn, err = s.session(reading, s.reads); err != nil {
			return ""
		}
		defer conn.release()
		created, _ = databases().get(reading, conn, m.ExternalName)
	}
	if created == nil {
		return ""
	}
	_ = conn.exec(ctx, stampStatement("DATABASE", m.ExternalName, m.UID))
	if m.Spec.RevokePublicOnCreate {
		_ = conn.transactSerially(ctx, func() error {
			same := *m
			same.Incarnation = created.incarnation()
			return alter(ctx, conn, databases(), &same, revokePublic(&m.Resource))
		})
	}
	_ = conn.execAll(ctx, settings...)
	return created.incarnation()
}

// revokePublic returns the SQL that takes away PUBLIC's privileges on a new database, and only then opens it.
func revokePublic(d *database) string {
	name := identifier(d.ExternalName)
	statements := "REVOKE ALL ON DATABASE " + name + " FROM PUBLIC"
	if !differs(d.Spec.AllowConnections, true) {
		statements += "; ALTER DATABASE " + name + " ALLOW_CONNECTIONS true"
	}
	return statements
}

func updateDatabase(ctx context.Context, s *server, m *databaseMutation) (provider.Done, error) {
	if m.Changed("owner") {
		if err := s.leaveIAMRoles(ctx); err != nil {
			return provider.Done{}, err
		}
	}
	return provider.Done{}, s.write(ctx, s.databaseWrites, "alter database", m.ExternalName, func(conn *session) error {
		current, err := requireObserved(ctx, conn, databases(), m)
		if err != nil {
			return err
		}
		for _, d := range m.Differences {
			if d.RequiresReplace {
				return provider.Terminal(fmt.Errorf("its %s is %s, and only a new database can have another; declare that one",
					d.Path, d.Observed))
			}
		}
		secrets := databaseSecrets(&m.Resource, current.state.stored)
		statements, err := allSettingStatements(s.config, "DATABASE", &m.Resource, secrets, m.Changed)
		if err != nil {
			return err
		}
		if awaitsRevoke(&m.Spec, current.state) {
			statements = append(statements, revokePublic(&m.Resource))
		}
		if options := alterableOptions(&m.Spec, current.state, m.Changed); options != "" {
			statements = append(statements, "ALTER DATABASE "+identifier(m.ExternalName)+options)
		}
		if len(statements) > 0 && m.ExternalName == conn.database {
			return provider.Terminal(errors.New("it is the provider's maintenance database, and changing its limits or " +
				"settings could lock the provider out; name another database in the ProviderConfig"))
		}
		steps := conn.steps(ctx, statements...)
		var notJoined error
		if owner := s.ownerOf(m.Spec.Owner, m.Removed); differs(owner, current.state.Owner) && m.Changed("owner") {
			notJoined = conn.joinNamed(ctx, "owner", *owner)
			if notJoined == nil {
				change := ownerChange{database: m.ExternalName, owner: *owner}
				steps = append(steps, func() error { return change.apply(ctx, conn, m.Differences) })
			}
		}
		if len(steps) == 0 {
			return notJoined
		}
		if err := conn.join(ctx, current.state.Owner); err != nil {
			return err
		}
		err = conn.transactSerially(ctx, func() error {
			if err := runSteps(steps); err != nil {
				return err
			}
			return alter(ctx, conn, databases(), m)
		})
		if isPartialRefusal(err) && !hasCode(err, dataException) && len(steps) > 1 {
			_ = conn.transactSerially(ctx, func() error { // The first refusal is reported.
				return cmp.Or(conn.attemptEach(ctx, steps), alter(ctx, conn, databases(), m))
			})
		}
		return cmp.Or(err, notJoined)
	})
}

// alterableOptions returns the clauses that bring a database in line with its spec, for the fields that wanted
// selects.
func alterableOptions(spec *databaseSpec, current databaseState, wanted fieldTest) string {
	options := ""
	if limit := spec.ConnectionLimit; differs(limit, current.ConnectionLimit) && wanted("connectionLimit") {
		options += " CONNECTION LIMIT " + strconv.Itoa(int(*limit))
	}
	if allow := spec.AllowConnections; differs(allow, current.AllowConnections) && wanted("allowConnections") {
		options += " ALLOW_CONNECTIONS " + strconv.FormatBool(*allow)
	}
	if template := spec.IsTemplate; differs(template, current.IsTemplate) && wanted("isTemplate") {
		options += " IS_TEMPLATE " + strconv.FormatBool(*template)
	}
	return options
}

func deleteDatabase(ctx context.Context, s *server, m *databaseMutation) error {
	return s.write(ctx, s.databaseWrites, "drop database", m.ExternalName, func(conn *session) error {
		current, err := findObserved(ctx, conn, databases(), m)
		switch {
		case current == nil:
			return err
		case m.ExternalName == conn.database:
			return provider.Terminal(errors.New(
				"it is the provider's maintenance database, which the provider never drops; set deletionPolicy: Orphan to keep it"))
		case isTemplate(current):
			return provider.Terminal(errors.New("it is a template, which the provider never drops; " +
				"set deletionPolicy: Orphan to keep it, or make it an ordinary database first"))
		}
		if err := checkUnused(ctx, conn, current.oid); err != nil {
			return err
		}
		if err := conn.join(ctx, current.state.Owner); err != nil {
			return err
		}
		return s.dropDatabase(ctx, conn, m)
	})
}

// checkUnused refuses to drop a database that has clients. DROP DATABASE would refuse too, but only after blocking
// new clients for five seconds, and it would go ahead if the old ones left meanwhile. The provider's own sessions
// end within that wait, and the server ends autovacuum's, which have no user.
func checkUnused(ctx context.Context, conn *session, oid uint32) error {
	const query = `
		SELECT ARRAY(
			SELECT DISTINCT usename::text FROM pg_stat_activity
			WHERE datid = $1 AND usename IS NOT NULL
			      AND NOT (usename = session_user AND application_name = current_setting('application_name'))
			ORDER BY 1 LIMIT 5)`
	var users []string
	if err := conn.QueryRow(ctx, query, oid).Scan(&users); err != nil || len(users) == 0 {
		return asRefusal(err)
	}
	// The message has no count, so that it stays the same from one attempt to the next.
	return provider.Retry(fmt.Errorf("it is being accessed by other users (connected as %s), "+
		"and the provider never ends a session; close them, or keep the database with `setpoint delete --cancel`",
		quotedList(users)))
}
