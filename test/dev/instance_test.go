package dev_test

import (
	"context"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// instance is a dev that is ready.
type instance struct {
	*process
	user *user
	// env is the env file, as a shell reads it.
	env map[string]string
}

func (u *user) startDev(args ...string) *process {
	u.t.Helper()
	p := u.start(u.setpoint, append([]string{"dev", "--listen", "127.0.0.1:0"}, args...)...)
	// In order, so that Postgres has left the folder before it is removed.
	u.t.Cleanup(func() {
		if !p.exited() {
			p.stop(syscall.SIGTERM)
		}
	})
	return p
}

func (u *user) dev(args ...string) *instance {
	u.t.Helper()
	d := &instance{process: u.startDev(args...), user: u, env: map[string]string{}}
	d.prints("Setpoint is running")
	for line := range strings.Lines(u.shell(". '" + u.data("env") + "'; env")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		d.env[name] = value
	}
	return d
}

// host returns the HOST:PORT of a URL in the env file.
func (d *instance) host(variable string) string {
	d.t.Helper()
	parsed, err := url.Parse(d.env[variable])
	check(d.t, err)
	return parsed.Host
}

// playground runs a statement as the superuser, and returns its one column of text.
func (d *instance) playground(statement string) []string {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, d.env["PLAYGROUND_POSTGRES_URL"])
	check(d.t, err)
	defer func() { _ = conn.Close(ctx) }()
	rows, err := conn.Query(ctx, statement, pgx.QueryExecModeSimpleProtocol)
	check(d.t, err)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	check(d.t, err)
	return values
}

// psql runs a statement in the quickstart's database, with nothing but what its
// connection secret says.
func (u *user) psql(statement string) string {
	u.t.Helper()
	key := func(name string) string {
		return u.run("get", "secret", "app-credentials", "--reveal", "-o", "jsonpath={.stringData."+name+"}")
	}
	login := url.URL{
		Scheme: "postgres", User: url.UserPassword(key("username"), key("password")),
		Host: net.JoinHostPort(key("host"), key("port")), Path: "orders",
	}
	return u.start(filepath.Join(programs.postgresBin, "psql"), "-XAtqc", statement, login.String()).succeeds()
}

// postgresRemains looks for a listener, and on Linux also for any process that
// works in the data folder, as each of Postgres's does.
func (d *instance) postgresRemains() bool {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if dir, _ := os.Readlink(link); strings.HasPrefix(dir, d.user.data()) {
			return true
		}
	}
	for _, variable := range []string{"SETPOINT_DATABASE_URL", "PLAYGROUND_POSTGRES_URL"} {
		if conn, err := net.Dial("tcp", d.host(variable)); err == nil {
			_ = conn.Close()
			return true
		}
	}
	return false
}
