package postgres

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/libs/provider"
)

// maxNameBytes is the length at which Postgres truncates a name, with only a notice.
const maxNameBytes = 63

// checkName refuses a name that would reach the server as some other name.
func checkName(name string) error {
	switch {
	case name == "", strings.ContainsRune(name, 0):
		return provider.Terminal(
			fmt.Errorf("the name %q is empty or has a NUL character, which Postgres does not accept; choose another", name))
	case len(name) > maxNameBytes:
		return provider.Terminal(fmt.Errorf("the name %q has %d bytes, and Postgres keeps only %d; choose a shorter one",
			name, len(name), maxNameBytes))
	default:
		return nil
	}
}

// checkField is checkName for a name that a field of the spec holds.
func checkField(field, name string) error { return failedTo(field, checkName(name)) }

// qualified quotes names and joins them with dots, which also gives an identity that no other names share.
func qualified(names ...string) string { return pgx.Identifier(names).Sanitize() }

func isSystemSchema(name string) bool {
	return strings.HasPrefix(name, "pg_") || name == "information_schema"
}

func isPredefined(role string) bool { return strings.HasPrefix(role, "pg_") }

// identifier quotes a name that has passed checkName.
func identifier(name string) string { return qualified(name) }

// literal quotes text as an escape string, which does not depend on standard_conforming_strings.
func literal(text string) string {
	return `E'` + strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `'`, `''`) + `'`
}
