package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
)

const managerPassword = "manager-s3cret-login"

// target is a Postgres server that Setpoint manages, through a login that is no superuser.
type target struct {
	*localpg.Server
	t *testing.T
}

func newTarget(t *testing.T) *target {
	t.Helper()
	s := &target{Server: pgtest.Server(t, map[string]string{"log_statement": "ddl"}), t: t}
	s.sql("CREATE ROLE manager LOGIN CREATEROLE CREATEDB PASSWORD '" + managerPassword + "'")
	return s
}

// postgresWorld is a world whose default ProviderConfig leads to a target.
func postgresWorld(t *testing.T, env ...string) (*world, *target) {
	t.Helper()
	server, w := newTarget(t), newWorld(t, env...)
	w.startProvider("postgres")
	w.apply(server.config("default", managerPassword))
	return w, server
}

// config returns a ProviderConfig for the target, and its Secret NAME-login.
func (s *target) config(name, password string) string {
	return secret(name+"-login", password) + fmt.Sprintf(`---
apiVersion: postgres.setpoint.dev/v1
kind: ProviderConfig
metadata: {name: %s}
spec: {host: 127.0.0.1, port: %d, username: manager, sslMode: disable, password: {$from: secret/%[1]s-login, key: password}}
`, name, s.Port())
}

func secret(name, password string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {password: %q}\n", name, password)
}

// managed returns a manifest. The spec is the inside of a YAML flow mapping.
func managed(apiVersion, kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", apiVersion, kind, name, spec)
}

func role(name, spec string) string { return managed("postgres.setpoint.dev/v1", "Role", name, spec) }

func database(name, spec string) string {
	return managed("postgres.setpoint.dev/v1", "Database", name, spec)
}

func widget(name, spec string) string { return managed("sim.setpoint.dev/v1", "Widget", name, spec) }

// named adds an external name to a resource's name, for one of the functions above.
func named(name, externalName string) string {
	return fmt.Sprintf("%s, annotations: {setpoint.dev/external-name: %q}", name, externalName)
}

// query returns the rows of a statement, with "|" between columns, as psql -At does.
func query(t *testing.T, url, sql string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		var columns []string
		for _, column := range row {
			columns = append(columns, string(column))
		}
		lines = append(lines, strings.Join(columns, "|"))
	}
	return strings.Join(lines, "\n")
}

// sql runs a statement as the superuser.
func (s *target) sql(statement string) string {
	s.t.Helper()
	return query(s.t, s.URL("postgres"), statement)
}

func (s *target) asks(statement string) func() string {
	return func() string { return s.sql(statement) }
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (s *target) hasRole(name string) bool {
	return s.sql("SELECT count(*) FROM pg_roles WHERE rolname = "+literal(name)) == "1"
}

func (s *target) hasDatabase(name string) bool {
	return s.sql("SELECT count(*) FROM pg_database WHERE datname = "+literal(name)) == "1"
}

// statements returns the DDL that the server has been sent, in order.
func (s *target) statements() []string {
	s.t.Helper()
	log, err := os.ReadFile(s.LogFile())
	if err != nil {
		s.t.Fatal(err)
	}
	var statements []string
	for line := range strings.Lines(string(log)) {
		if _, entry, ok := strings.Cut(line, "LOG:  "); ok && (strings.HasPrefix(entry, "statement: ") || strings.HasPrefix(entry, "execute ")) {
			_, statement, _ := strings.Cut(entry, ": ")
			statements = append(statements, strings.TrimSpace(statement))
		}
	}
	return statements
}

// sent counts the statements that contain a text.
func (s *target) sent(text string) string {
	return strconv.Itoa(strings.Count(strings.Join(s.statements(), "\n"), text))
}

// psql logs in with the values of a connection secret, and returns who it then is.
func (s *target) psql(login map[string]string, database string) string {
	cmd := exec.Command(filepath.Join(s.BinDir(), "psql"), "-XAtwc", "SELECT current_user")
	cmd.Env = append(stack.Environ(), "PGHOST="+login["host"], "PGPORT="+login["port"], "PGUSER="+login["username"],
		"PGPASSWORD="+login["password"], "PGDATABASE="+database, "PGCLIENTENCODING=UTF8")
	out, _ := cmd.CombinedOutput() // A failure shows in the output.
	return strings.TrimSpace(string(out))
}
