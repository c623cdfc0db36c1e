package bootstrap

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
)

// login is the playground's role. As on a hosted Postgres, it is not a superuser.
const login = "setpoint"

// CreateLogin creates the playground's role on the server at url. An existing role is not changed, because the
// user may have changed its password together with the Secret.
func CreateLogin(ctx context.Context, url, password string) error {
	return createOnce(ctx, url, "SELECT FROM pg_roles WHERE rolname = $1", login,
		"CREATE ROLE "+login+" LOGIN CREATEROLE CREATEDB PASSWORD '"+strings.ReplaceAll(password, "'", "''")+"'")
}

// CreateDatabase creates a database on the server at url, unless it exists.
func CreateDatabase(ctx context.Context, url, name string) error {
	return createOnce(ctx, url, "SELECT FROM pg_database WHERE datname = $1", name,
		"CREATE DATABASE "+pgx.Identifier{name}.Sanitize())
}

// createOnce runs the statement create, unless the query find returns a row for name.
func createOnce(ctx context.Context, url, find, name, create string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	found, err := conn.Exec(ctx, find, name)
	if err == nil && found.RowsAffected() == 0 {
		_, err = conn.Exec(ctx, create)
	}
	return err
}
