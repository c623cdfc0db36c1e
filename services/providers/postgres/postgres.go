// Package postgres is the provider of roles, databases, schemas, extensions and
// privileges in a Postgres server.
//
// It writes only to the server and the object that were observed, changes only
// what differs, and sends no password as text unless its config asks for that. It never alters or drops its own
// login, never drops its maintenance database or a template, and never widens a
// drop: what the server refuses stays, and the server's words say why.
package postgres

import "github.com/setpoint/setpoint/libs/provider"

const apiVersion = "postgres.setpoint.dev/v1"

// New returns the provider.
func New() (*provider.Provider, error) {
	return provider.New(provider.Definition[config, *server]{
		Connect: connect,
		Kinds: []provider.AnyKind[*server]{
			roleKind(), databaseKind(), schemaKind(), extensionKind(), grantKind(), defaultPrivilegesKind(),
		},
	})
}
