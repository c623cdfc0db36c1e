// Package postgres is the provider of roles, databases, schemas, extensions and privileges in a Postgres server.
//
// It writes only to the server and the object that were observed, changes only what differs, and sends no password
// as text unless its config asks for that. It never alters or drops its own login, and never drops its maintenance
// database or a template. It never uses CASCADE or FORCE: if the server refuses a drop, the object stays and the
// server's error is reported.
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
