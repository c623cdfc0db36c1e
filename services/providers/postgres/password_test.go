package postgres_test

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// application creates a login whose generated password is "generated".
func (r *rig) application(name string) *resource {
	role := r.resource("Role", name, `{"login":true}`)
	role.GeneratedSecrets = map[string]string{"password": "generated"}
	return role.do("create")
}

func (res *resource) expectLockedOut(words string) *resource {
	res.t.Helper()
	if seen := res.observe(); seen.GetAvailability() != pb.Availability_AVAILABILITY_UNAVAILABLE ||
		!strings.Contains(seen.GetMessage(), words) {
		res.t.Errorf("want it unavailable with %q, and observed %v", words, seen)
	}
	return res
}

func (res *resource) expectPasswordRepair() {
	res.t.Helper()
	if !res.do("update").logsIn(res.ExternalName, "generated") {
		res.t.Error("the password was not put back")
	}
}

func TestASuperuserSeesAChangedPassword(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.exec("ALTER ROLE " + r.login + " SUPERUSER")
	role := r.application(unique("app"))
	for _, password := range []string{"'by hand'", "NULL"} {
		r.exec("ALTER ROLE " + role.ExternalName + " PASSWORD " + password)
		role.expectDiffs("password").expectLockedOut("password").expectPasswordRepair()
	}
	r.exec("ALTER ROLE " + role.ExternalName + " PASSWORD 'generated'")
	role.expectDiffs()

	r.exec("ALTER ROLE " + role.ExternalName + " PASSWORD 'left to others'")
	role.Ignored = []string{"password"}
	role.expectDiffs()
}

func TestAGeneratedPasswordIsSetOnceItsRoleMayLogIn(t *testing.T) {
	t.Parallel()
	for _, rights := range []string{"SUPERUSER", "NOSUPERUSER"} {
		r := newRig(t)
		r.exec("ALTER ROLE " + r.login + " " + rights)
		group := func() *resource {
			role := r.resource("Role", unique("group"), `{"login":false}`)
			role.GeneratedSecrets = map[string]string{"password": "generated"}
			role.do("create").expect("rolpassword IS NULL", "true")
			return role
		}
		group().edit(`{"login":true}`).expectPasswordRepair()

		restored := group()
		restored.Restored = true
		restored.expectDiffs().Restored = false
		restored.edit(`{"login":true}`).expectPasswordRepair()

		byHand := group().edit(`{}`)
		r.exec("ALTER ROLE " + byHand.ExternalName + " LOGIN")
		byHand.expectDiffs("password").expectPasswordRepair()

		r.resource("Role", unique("declared"), `{"login":false,"password":"mine"}`).do("create").
			expect("rolpassword IS NULL", "false")
	}
}

func TestAPollLogsInOnlyAfterARoleHasChanged(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, map[string]string{"log_connections": "on"})
	r := rigAt(t, server.URL("postgres"))
	role := r.application("app")
	role.expectDiffs().expectDiffs()
	if log := string(must(os.ReadFile(server.LogFile()))); strings.Contains(log, "user=app") {
		t.Errorf("the provider has logged in for no reason:\n%s", log)
	}
	// A check that finds it right must not cause a pass.
	before := role.seen
	role.Recheck = true
	if !proto.Equal(before, role.observe()) {
		t.Errorf("an unchanged role gave %v and then %v", before, role.seen)
	}
	role.Recheck = false
	r.exec("ALTER ROLE app PASSWORD 'by hand'")
	r.await("true", "pg_stat_force_next_flush()::text = '' AND pg_stat_get_tuples_updated('pg_authid'::regclass) > 1")
	role.expectDiffs("password").expectLockedOut("password").expectPasswordRepair()
}

func TestAPasswordThatCannotBeCheckedIsWrittenAgain(t *testing.T) {
	t.Parallel()
	pgtest.SkipIfShort(t)
	config := localpg.Config{Dir: t.TempDir(), Offline: true, Settings: map[string]string{"fsync": "off"}}
	server := must(localpg.Start(t.Context(), config))
	defer func() { _ = server.Stop() }()
	r := rigAt(t, server.URL("postgres"))
	role := r.application("app")
	r.exec("COPY (VALUES ('host template1 app all scram-sha-256'), ('host all app all reject'), " +
		"('host all all all scram-sha-256')) TO '" +
		r.query("current_setting('hba_file')") + "'")
	r.exec("ALTER ROLE app PASSWORD 'from a backup'")
	if err := server.Stop(); err != nil {
		t.Fatal(err)
	}
	config.Port = server.Port()
	server = must(localpg.Start(t.Context(), config))
	r.admin = r.connect("postgres")
	r.url.Path = "/template1"

	isWrittenOnce := func() {
		t.Helper()
		if len(role.expectDiffs().seen.GetUnverified()) != 1 {
			t.Fatalf("observed %v", role.seen)
		}
		role.mustUpdate().Recheck = false
		if !r.logsIn("app", "generated") || len(role.observe().GetUnverified()) > 0 {
			t.Errorf("the password does not work, or would be written again: %v", role.seen)
		}
	}
	isWrittenOnce()
	r.exec("ALTER ROLE app PASSWORD 'by hand'")
	role.Recheck = true
	isWrittenOnce()
}

func TestALoginThatIsShutOutByHandIsUnavailable(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	role := r.application(unique("app"))
	role.Recheck = true
	r.exec("ALTER ROLE " + role.ExternalName + " VALID UNTIL '2020-01-01'")
	role.expectDiffs().expectLockedOut("expired")
	r.exec("ALTER ROLE " + role.ExternalName + " VALID UNTIL 'infinity' CONNECTION LIMIT 0")
	role.expectDiffs().expectLockedOut("connection limit")
	if seen := role.edit(`{"connectionLimit":0}`).
		observe(); seen.GetAvailability() != pb.Availability_AVAILABILITY_AVAILABLE {
		t.Errorf("with the limit declared: %v", seen)
	}
}

// refuseVerifiers returns the port of a proxy that answers a hashed password as Neon does.
func refuseVerifiers(t *testing.T, address string) int {
	const refusal = `DO $$ BEGIN RAISE internal_error USING MESSAGE =
		'Received HTTP code 400 from control plane: {"error":"Neon only supports being given plaintext passwords"}'; END $$`
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return
		}
		var answers sync.WaitGroup
		answers.Go(func() { _, _ = io.Copy(client, server) })
		// The provider waits for each answer, so a read holds one whole query.
		for buffer := make([]byte, 1<<16); err == nil; {
			var size int
			size, err = client.Read(buffer)
			sent := buffer[:size]
			if size > 0 && (sent[0] == 'Q' || sent[0] == 'P') && strings.Contains(string(sent), "SCRAM-SHA-256$") {
				sent = must((&pgproto3.Query{String: refusal}).Encode(nil))
			}
			_, failed := server.Write(sent)
			err = errors.Join(err, failed)
		}
		_, _ = server.Close(), client.Close()
		answers.Wait()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestPlainPasswordsAreSuggestedAndGoOnlyOverTLS(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, map[string]string{"log_statement": "ddl"})
	r := rigAt(t, server.URL("postgres"))
	const password = `it's \ plain`
	role := r.resource("Role", "app", `{"login":true,"password":`+quote(password)+`}`)
	r.config["port"] = refuseVerifiers(t, r.url.Host)
	role.expectFailure("create", retry, "plaintext passwords", "set plainPasswords: true")

	r.config["port"], r.config["plainPasswords"] = server.Port(), true
	for _, mode := range []string{"disable", "prefer"} {
		r.config["sslMode"] = mode
		expectError(t, role.tryObserve().GetError(), terminal, "only over TLS")
	}
	r.config["sslMode"] = "require"
	expectError(t, role.tryObserve().GetError(), retry, "TLS")

	r.enableTLS()
	role.do("create")
	if log := string(must(os.ReadFile(server.LogFile()))); !r.logsIn("app", password) ||
		strings.Contains(log, "SCRAM-SHA-256$4096:") {
		t.Errorf("the password does not work, or was sent hashed:\n%s", log)
	}
	r.resource("Role", "other", `{"password":"md5`+strings.Repeat("0", 32)+`"}`).expectFailure("create",
		terminal, "for a hash")
}

func TestOnlyServerWideFailuresAreReportedOnTheConfig(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	schema, role := s.resource("Schema", "sales", s.spec("")), s.resource("Role", s.role, `{}`)
	s.inside(s.maintenance()).exec("ALTER DATABASE " + s.database + " ALLOW_CONNECTIONS false")
	if failure := schema.tryObserve().GetError(); failure == nil || failure.GetConnectFailed() {
		t.Errorf("a closed database gave %v", failure)
	}
	s.exec("ALTER ROLE " + s.login + " PASSWORD 'another'")
	s.exec("SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity WHERE usename = '" + s.login + "'")
	if failure := role.tryObserve().GetError(); !failure.GetConnectFailed() {
		t.Errorf("a changed password gave %v", failure)
	}
}
