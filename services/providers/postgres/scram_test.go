package postgres

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/internal/platform/scram"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

func TestVerifiersAreThoseThatTheServerWouldMake(t *testing.T) {
	t.Parallel()
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	if _, err := conn.Exec(t.Context(),
		"BEGIN; SET password_encryption = 'scram-sha-256'; CREATE ROLE scram_oracle"); err != nil {
		t.Fatal(err)
	}
	for _, password := range []string{
		`plain 'ASCII' \`, "tab\there",
		"c\u0327ay", "\u2168", "\uff21\ufb01", // Normalised.
		"a\u00a0b", "a\u200bb", "I\u00adX", "a\u1806b", // Mapped.
		"\u00ad", "\u00aa\u0007", "\u00aa\U0001F600", "e\u0340", "\u00aa\u1d2c", // Prohibited or unassigned.
		"\u0627\u00a0\u0628", "\u0627\u00a01", "\u0627\u00aa\u0628", "\u0627\u2122\u0628", // Right to left.
	} {
		var want string
		if _, err := conn.Exec(t.Context(), "ALTER ROLE scram_oracle PASSWORD "+literal(password)); err != nil {
			t.Fatal(err)
		}
		if err := conn.QueryRow(t.Context(), "SELECT rolpassword FROM pg_authid WHERE rolname = 'scram_oracle'").
			Scan(&want); err != nil {
			t.Fatal(err)
		}
		if !scram.Verifies(want, password) || scram.Verifies(want, password+"x") {
			t.Errorf("%+q does not give the server's verifier %s, or another password does too", password, want)
		}
	}
}
