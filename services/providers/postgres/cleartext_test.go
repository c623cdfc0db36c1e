package postgres

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/libs/provider"
)

func TestByDefaultNoCredentialGoesToAnotherMachineInTheClear(t *testing.T) {
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	admin, err := pgx.Connect(t.Context(), pgtest.Server(t, nil).URL("postgres"))
	check(err)
	defer func() { _ = admin.Close(t.Context()) }()
	var rulesFile string
	check(admin.QueryRow(t.Context(), "SHOW hba_file").Scan(&rulesFile))
	check(os.WriteFile(rulesFile, []byte("host all by_text all password\nhost all by_md5 all md5\n"+
		"host all by_trust all trust\nhost all all all scram-sha-256\n"), 0o600))
	_, err = admin.Exec(t.Context(), `CREATE USER by_text PASSWORD 'word'; CREATE USER by_scram PASSWORD 'word';
		CREATE USER by_trust; SET password_encryption = md5; CREATE USER by_md5 PASSWORD 'word'; SELECT pg_reload_conf()`)
	check(err)

	logIn := func(host, mode, user string) error {
		c := config{Host: host, Port: admin.Config().Port, Username: user, SSLMode: mode, Database: "postgres"}
		check(c.Password.UnmarshalText([]byte("word")))
		pool, err := c.poolConfig()
		check(err)
		// Every name leads to the test's own server.
		pool.ConnConfig.LookupFunc = func(context.Context, string) ([]string, error) {
			return []string{admin.Config().Host}, nil
		}
		conn, err := pgx.ConnectConfig(t.Context(), pool.ConnConfig)
		if err != nil {
			return withStableMessage(err)
		}
		return conn.Close(t.Context())
	}
	const remote = "db.invalid"
	// This login works once the server has read the new rules.
	for deadline := time.Now().Add(time.Minute); logIn(remote, "prefer", "by_trust") != nil; {
		if time.Now().After(deadline) {
			t.Fatal("the server never accepted a trusted login")
		}
		time.Sleep(10 * time.Millisecond)
	}
	if err := logIn(remote, "prefer", "by_text"); !errors.Is(err, errCleartextPassword) {
		t.Errorf("a request for the password as text gave %v", err)
	}
	check(logIn(remote, "prefer", "by_scram"))
	check(logIn(remote, "prefer", "by_md5"))
	check(logIn(remote, "disable", "by_text"))
	check(logIn("localhost", "prefer", "by_text"))
	check(logIn("127.0.0.1", "", "by_text"))
	if err := logIn(remote, "", "by_scram"); !errors.Is(err, errNoTLS) {
		t.Errorf("a server without TLS gave %v", err)
	}
}

func TestSecretSettingsGoToAnotherMachineOnlyOverTLS(t *testing.T) {
	t.Parallel()
	secrets := secretSettings{declared: map[string]provider.Secret{"app.key": {}}}
	for mode, want := range map[string]bool{"disable": false, "prefer": false, "require": true, "verify-full": true} {
		statements, err := secrets.statements(config{Host: "db.invalid", SSLMode: mode}, "ROLE", "app", everything)
		if sent := len(statements) > 0; sent != want || !sent && !strings.Contains(err.Error(), "only over TLS") {
			t.Errorf("sslMode %s gave %q and %v", mode, statements, err)
		}
	}
}
