package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
)

const ManagerPassword = "manager-s3cret-login"

// Postgres is a server that Setpoint manages through a login that is not a superuser.
type Postgres struct {
	*localpg.Server
	T *testing.T
}

// NewPostgres starts a server that has the login "manager" and logs its DDL statements.
func NewPostgres(t *testing.T) *Postgres {
	t.Helper()
	s := &Postgres{Server: pgtest.Server(t, map[string]string{"log_statement": "ddl"}), T: t}
	s.SQL("CREATE ROLE manager LOGIN CREATEROLE CREATEDB " + pgtest.QuickPassword(t, ManagerPassword))
	return s
}

// StartWithPostgres is Start with the postgres provider, a new server, and a default ProviderConfig for that server.
func StartWithPostgres(t *testing.T, env ...string) (*Setpoint, *Postgres) {
	t.Helper()
	server := NewPostgres(t)
	sp := Start(t, env...)
	sp.AddProvider("postgres")
	sp.Apply(server.Config("default", ManagerPassword))
	return sp, server
}

// Config returns a ProviderConfig for the target, and its Secret NAME-login.
func (s *Postgres) Config(name, password string) string {
	return Secret(name+"-login", password) + fmt.Sprintf(`---
apiVersion: postgres.setpoint.dev/v1
kind: ProviderConfig
metadata: {name: %s}
spec: {host: 127.0.0.1, port: %d, username: manager, sslMode: disable,
    password: {$from: secret/%[1]s-login, key: password}}
`, name, s.Port())
}

// SQL runs a statement as the superuser.
func (s *Postgres) SQL(statement string) string {
	s.T.Helper()
	return Query(s.T, s.URL("postgres"), statement)
}

// Asking returns a function that runs the statement, for use with Eventually.
func (s *Postgres) Asking(statement string) func() string {
	return func() string { return s.SQL(statement) }
}

func (s *Postgres) HasRole(name string) bool {
	return s.SQL("SELECT count(*) FROM pg_roles WHERE rolname = "+SQLLiteral(name)) == "1"
}

func (s *Postgres) HasDatabase(name string) bool {
	return s.SQL("SELECT count(*) FROM pg_database WHERE datname = "+SQLLiteral(name)) == "1"
}

// Statements returns the DDL that the server has been sent, in order.
func (s *Postgres) Statements() []string {
	s.T.Helper()
	log, err := os.ReadFile(s.LogFile())
	if err != nil {
		s.T.Fatal(err)
	}
	var statements []string
	for line := range strings.Lines(string(log)) {
		if _, entry, ok := strings.Cut(line, "LOG:  "); ok &&
			(strings.HasPrefix(entry, "statement: ") || strings.HasPrefix(entry, "execute ")) {
			_, statement, _ := strings.Cut(entry, ": ")
			statements = append(statements, strings.TrimSpace(statement))
		}
	}
	return statements
}

// CountStatements counts the statements that contain a text.
func (s *Postgres) CountStatements(text string) string {
	return strconv.Itoa(strings.Count(strings.Join(s.Statements(), "\n"), text))
}

// Psql logs in with the values of a connection secret, and returns current_user or the error message.
func (s *Postgres) Psql(login map[string]string, database string) string {
	cmd := exec.Command(filepath.Join(s.BinDir(), "psql"), "-XAtwc", "SELECT current_user")
	cmd.Env = append(stack.Environ(), "PGHOST="+login["host"], "PGPORT="+login["port"], "PGUSER="+login["username"],
		"PGPASSWORD="+login["password"], "PGDATABASE="+database, "PGCLIENTENCODING=UTF8")
	out, _ := cmd.CombinedOutput() // A failure shows in the output.
	return strings.TrimSpace(string(out))
}
