package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const appLogin = "forProvider: {login: true}, writeConnectionSecretToRef: {name: app}"

func (w *world) appPassword() string { return w.get("secret/app").GetStringData()["password"] }

// appLogsIn returns who the server takes the holder of secret/app for.
func (w *world) appLogsIn(server *target) string {
	return server.psql(w.get("secret/app").GetStringData(), "postgres")
}

func TestAPasswordChangedInTheServerIsPutRight(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t, "SETPOINT_POLL=1h")
	w.apply(role("app", appLogin), "--wait")
	w.run("reconcile", "role/app")
	w.equal("the verifiers sent while it was right", server.sent("SCRAM-SHA-256$"), "1")

	server.sql("ALTER ROLE app PASSWORD 'by-hand'")
	w.run("reconcile", "role/app")
	w.equal("the login", w.appLogsIn(server), "app")
	w.awaitEvent("role/app", "corrected drift in password")

	w.run("annotate", "role/app", "setpoint.dev/poll-interval=1s")
	server.sql("ALTER ROLE app PASSWORD 'by-hand'")
	w.eventually("the login after a poll", "app", func() string { return w.appLogsIn(server) })

	// While it may not be put right, the Role is not Ready.
	w.run("freeze", "--all")
	server.sql("ALTER ROLE app PASSWORD 'by-hand'")
	w.run("wait", "--for=condition=Ready=False", "role/app")
}

func TestRotatePasswordReachesTheServerTheSecretAndItsUsers(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.apply(role("app", appLogin)+role("twin", "forProvider: {login: true, password: {$from: secret/app, key: password}}"), "--wait")
	old := w.get("secret/app").GetStringData()
	w.mentions(w.run("rotate-password", "role/app"), "app password rotated")
	login := w.get("secret/app").GetStringData()
	w.equal("the login", server.psql(login, "postgres"), "app")
	w.mentions(server.psql(old, "postgres"), "password authentication failed")
	login["username"] = "twin"
	w.equal("the login of the secret's user", server.psql(login, "postgres"), "twin")
	w.mentions(w.run("audit", "role/app"), "RotatePassword")
	for _, shown := range []string{w.run("describe", "role/app"), w.run("history", "role/app"), w.decompressed()} {
		if strings.Contains(shown, login["password"]) {
			t.Error("the new password can be read outside its Secret")
		}
	}

	w.mentions(w.refused("", "rotate-password", "role/twin"), "not generated", "change that Secret")
	w.mentions(w.refused("", "rotate-password", "secret/app"), "generates no password for the kind Secret")
	w.run("pause", "role/app")
	w.mentions(w.refused("", "rotate-password", "role/app"), "paused")
	w.run("resume", "role/app")

	// Neither an apply nor a later edit rotates it again.
	w.apply(role("app", strings.Replace(appLogin, "true", "true, connectionLimit: 9", 1)), "--wait")
	w.equal("the password", w.appPassword(), login["password"])
	w.equal("the login", w.appLogsIn(server), "app")
}

func TestARotationOutlivesItsWorker(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.apply(role("app", appLogin), "--wait")
	for _, failpoint := range []string{"worker/before-update", "worker/after-update"} {
		old := w.appPassword()
		w.crashAt(failpoint, func() {
			w.mentions(w.refused("", "rotate-password", "role/app", "--timeout", "1s"), "timed out", "finishes it")
		})
		w.run("wait", "--for=condition=Ready", "role/app")
		w.equal("whether the password is new", fmt.Sprint(w.appPassword() != old), "true")
		w.equal("the login", w.appLogsIn(server), "app")
	}
}

func TestAnAdoptedRoleGetsAPasswordOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	const byHand = "SET ROLE manager; CREATE ROLE app LOGIN PASSWORD 'theirs'"
	theirs := map[string]string{"host": "127.0.0.1", "port": fmt.Sprint(server.Port()), "username": "app", "password": "theirs"}
	server.sql(byHand)
	w.apply(role("app", appLogin), "--adopt", "--wait")
	w.run("rotate-password", "role/app")
	w.equal("the login", w.appLogsIn(server), "app")

	// The rotation was meant for that role, and not for a later one of its name.
	server.sql("DROP ROLE app; " + byHand)
	w.awaitSynced("role/app", "AlreadyExists")
	w.run("resolve", "role/app", "--external-name", "app")
	w.run("wait", "--for=condition=Ready", "role/app")
	w.equal("their login", server.psql(theirs, "postgres"), "app")
}
