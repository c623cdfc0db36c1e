package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

const appLogin = "forProvider: {login: true}, writeConnectionSecretToRef: {name: app}"

func appPassword(sp *e2e.Setpoint) string { return sp.Get("secret/app").GetStringData()["password"] }

// appLogsIn logs in with secret/app, and returns current_user or the error message.
func appLogsIn(sp *e2e.Setpoint, server *e2e.Postgres) string {
	return server.Psql(sp.Get("secret/app").GetStringData(), "postgres")
}

func TestAPasswordChangedInTheServerIsRestored(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t, "SETPOINT_POLL=1h")
	sp.Apply(e2e.Role("app", appLogin), "--wait")
	sp.Run("reconcile", "role/app")
	sp.Equal("the verifiers sent while it was right", server.CountStatements("SCRAM-SHA-256$4096:"), "1")

	server.SQL("ALTER ROLE app PASSWORD 'by-hand'")
	sp.Run("reconcile", "role/app")
	sp.Equal("the login", appLogsIn(sp, server), "app")
	sp.AwaitEvent("role/app", "corrected drift in password")

	sp.Run("annotate", "role/app", "setpoint.dev/poll-interval=1s")
	server.SQL("ALTER ROLE app PASSWORD 'by-hand'")
	sp.Eventually("the login after a poll", "app", func() string { return appLogsIn(sp, server) })

	// While a freeze prevents the repair, the Role is not Ready.
	sp.Run("freeze", "--all")
	server.SQL("ALTER ROLE app PASSWORD 'by-hand'")
	sp.Run("wait", "--for=condition=Ready=False", "role/app")
}

func TestRotatePasswordReachesTheServerTheSecretAndItsUsers(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.Apply(e2e.Role("app", appLogin)+
		e2e.Role("twin", "forProvider: {login: true, password: {$from: secret/app, key: password}}"), "--wait")
	old := sp.Get("secret/app").GetStringData()
	sp.Mentions(sp.Run("rotate-password", "role/app"), "app password rotated")
	login := sp.Get("secret/app").GetStringData()
	sp.Equal("the login", server.Psql(login, "postgres"), "app")
	sp.Mentions(server.Psql(old, "postgres"), "password authentication failed")
	login["username"] = "twin"
	sp.Equal("the login of the secret's user", server.Psql(login, "postgres"), "twin")
	sp.Mentions(sp.Run("audit", "role/app"), "RotatePassword")
	for _, shown := range []string{sp.Run("describe", "role/app"), sp.Run("history", "role/app"), sp.DecompressedLog()} {
		if strings.Contains(shown, login["password"]) {
			t.Error("the new password can be read outside its Secret")
		}
	}

	sp.Mentions(sp.RunFailing("", "rotate-password", "role/twin"), "not generated", "change that Secret")
	sp.Mentions(sp.RunFailing("", "rotate-password", "secret/app"), "generates no password for the kind Secret")
	sp.Run("pause", "role/app")
	sp.Mentions(sp.RunFailing("", "rotate-password", "role/app"), "paused")
	sp.Run("resume", "role/app")

	// Neither an apply nor a later edit rotates it again.
	sp.Apply(e2e.Role("app", strings.Replace(appLogin, "true", "true, connectionLimit: 9", 1)), "--wait")
	sp.Equal("the password", appPassword(sp), login["password"])
	sp.Equal("the login", appLogsIn(sp, server), "app")
}

func TestARotationOutlivesItsWorker(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.Apply(e2e.Role("app", appLogin), "--wait")
	for _, failpoint := range []string{"worker/before-update", "worker/after-update"} {
		old := appPassword(sp)
		sp.CrashAt(failpoint, func() {
			sp.Mentions(sp.RunFailing("", "rotate-password", "role/app", "--timeout", "1s"), "timed out", "finishes it")
		})
		sp.Run("wait", "--for=condition=Ready", "role/app")
		sp.Equal("whether the password is new", fmt.Sprint(appPassword(sp) != old), "true")
		sp.Equal("the login", appLogsIn(sp, server), "app")
	}
}

func TestAnAdoptedRoleGetsAPasswordOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	const byHand = "SET ROLE manager; CREATE ROLE app LOGIN PASSWORD 'theirs'"
	theirs := map[string]string{
		"host": "127.0.0.1", "port": fmt.Sprint(server.Port()), "username": "app", "password": "theirs",
	}
	server.SQL(byHand)
	sp.Apply(e2e.Role("app", appLogin), "--adopt", "--wait")
	sp.Run("rotate-password", "role/app")
	sp.Equal("the login", appLogsIn(sp, server), "app")

	// The rotation was meant for that role, and not for a later one of its name.
	server.SQL("DROP ROLE app; " + byHand)
	sp.AwaitSynced("role/app", "AlreadyExists")
	sp.Run("resolve", "role/app", "--external-name", "app")
	sp.Run("wait", "--for=condition=Ready", "role/app")
	sp.Equal("their login", server.Psql(theirs, "postgres"), "app")
}
