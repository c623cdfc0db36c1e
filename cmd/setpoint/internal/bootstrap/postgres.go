package bootstrap

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
)

// login is no superuser, as on a hosted Postgres.
const login = "setpoint"

// CreateLogin makes the playground's login on the server at url. One that exists
// stays as it is: its password may have been changed along with the Secret.
func CreateLogin(ctx context.Context, url, password string) error {
	return createOnce(ctx, url, "SELECT FROM pg_roles WHERE rolname = $1", login,
		"CREATE ROLE "+login+" LOGIN CREATEROLE CREATEDB PASSWORD '"+strings.ReplaceAll(password, "'", "''")+"'")
}

// CreateDatabase makes a database on the server at url, unless it exists.
func CreateDatabase(ctx context.Context, url, name string) error {
	return createOnce(ctx, url, "SELECT FROM pg_database WHERE datname = $1", name, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize())
}

// createOnce runs the statement create unless the query find has a row for name.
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
