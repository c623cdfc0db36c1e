package postgres_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func TestAwkwardNamesAndPasswordsWork(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const password = `it's a \ "pass"; --`
	for _, name := range []string{
		"tenant-user", "MixedCase", `a"b`, "select", "çay", "current_user",
		`a\'b {c,d} $1`, "NULL", strings.Repeat("é", 31) + "x",
	} {
		role := r.resource("Role", name, `{"login":true,"password":`+string(must(json.Marshal(password)))+`}`).do("create")
		if !r.logsIn(name, password) {
			t.Errorf("%s cannot log in", name)
		}
		database := r.resource("Database", name, `{"owner":`+string(must(json.Marshal(name)))+`}`).do("create")
		database.expect("pg_get_userbyid(datdba)", name)

		role.edit(`{"connectionLimit":3}`).do("update").expect("rolconnlimit", "3")
		database.edit(`{"connectionLimit":4}`).do("update").expect("datconnlimit", "4")
		database.do("delete").expect("oid", "")
		role.do("delete").expect("oid", "")
	}
}

func TestANameThatPostgresWouldChangeIsRefusedAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	cut := unique("long") + strings.Repeat("x", 50)
	neighbour := r.resource("Role", cut, `{}`).do("create")
	for _, name := range []string{cut + "y", cut[:20] + "\x00"} {
		bad := r.resource("Role", name, `{}`)
		results := r.observeAll("Role", bad.Resource, neighbour.Resource)
		expectError(t, results[0].GetError(), terminal, "choose")
		if !results[1].GetObservation().GetExists() {
			t.Errorf("its neighbour got %v", results[1])
		}
		bad.seen = neighbour.seen
		for _, verb := range []string{"create", "update", "delete"} {
			expectError(t, bad.try(verb), terminal, "choose")
		}
	}
	owned := r.resource("Database", unique("db"), `{"owner":"`+cut+`y"}`)
	owned.observe()
	expectError(t, owned.try("create"), terminal, "owner", "63")
	neighbour.expect("rolname", cut)
}

func TestRemovedRoleFieldsReturnToTheirDefaults(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.exec("ALTER ROLE " + r.login + " SUPERUSER")
	const all = "(rolcanlogin, rolconnlimit, rolcreatedb, rolcreaterole, rolinherit, rolsuper, rolreplication, " +
		"rolbypassrls)"
	role := r.resource("Role", unique("app"), `{"login":true,"connectionLimit":5,"createDatabase":true,"createRole":true,
		"inherit":false,"superuser":true,"replication":true,"bypassRowLevelSecurity":true}`).do("create")
	role.expect(all, "(t,5,t,t,f,t,t,t)")

	role.edit(`{}`, "connectionLimit").do("update").expect(all, "(t,-1,t,t,f,t,t,t)")
	role.edit(`{}`, "login", "createDatabase", "createRole", "inherit",
		"superuser", "replication", "bypassRowLevelSecurity")
	role.do("update").expect(all, "(f,-1,f,f,t,f,f,f)")
}

func TestDriftIsReportedWithBothValuesAndOnlyItIsSent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	role := r.resource("Role", unique("app"),
		`{"connectionLimit":20,"superuser":false,"replication":false,"bypassRowLevelSecurity":false}`)
	role.GeneratedSecrets = map[string]string{"password": "generated"}
	if before := role.do("create").seen; !proto.Equal(before, role.observe()) {
		t.Errorf("an unchanged role gave %v and then %v", before, role.seen)
	}
	verifier := role.column("rolpassword")

	r.exec("ALTER ROLE " + role.ExternalName + " CONNECTION LIMIT 10 CREATEDB")
	want := &pb.Difference{Path: "connectionLimit", Desired: "20", Observed: "10"}
	if got := role.observe().GetDifferences(); len(got) != 1 || !proto.Equal(got[0], want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	role.do("update").expect("(rolconnlimit, rolcreatedb)", "(20,t)")
	role.expect("rolpassword", verifier)
}

func TestPasswordsReachTheServerOnlyAsVerifiers(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, map[string]string{"log_statement": "all"})
	r := rigAt(t, server.URL("postgres"))
	role := r.resource("Role", "app", `{"login":true}`)
	role.GeneratedSecrets = map[string]string{"password": "first-generated"}
	inForce := func(password string) {
		t.Helper()
		details := role.seen.GetConnectionDetails()
		if string(details["password"]) != password || !r.logsIn(string(details["username"]), password) {
			t.Errorf("%q does not log in, or is not in %q", password, details)
		}
		if address := string(details["host"]) + ":" + string(details["port"]); address != r.url.Host {
			t.Errorf("the details lead to %s", address)
		}
	}
	role.do("create")
	inForce("first-generated")

	role.rotated = []string{"password"}
	role.edit(`{"login":true,"password":"second-declared"}`).do("update")
	inForce("second-declared")

	role.rotated = nil
	role.edit(`{"login":true}`, "password").do("update")
	inForce("first-generated")

	log := string(must(os.ReadFile(server.LogFile())))
	if strings.Count(log, "SCRAM-SHA-256$4096:") != 3 || strings.Contains(log, "first-generated") ||
		strings.Contains(log, "second-declared") {
		t.Errorf("the server's log is:\n%s", log)
	}
	if !strings.Contains(role.seen.GetMessage(), "password cannot be observed") {
		t.Errorf("the message is %q", role.seen.GetMessage())
	}
}

func TestAnAdoptedRoleKeepsItsPassword(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	role := r.resource("Role", unique("legacy"), `{"connectionLimit":7}`)
	r.exec("SET ROLE " + r.login + "; CREATE ROLE " + role.ExternalName + " LOGIN PASSWORD 'by hand'; COMMENT ON ROLE " +
		role.ExternalName + " IS 'ask Ana'; RESET ROLE")
	role.Removed = []string{"password"}
	role.do("update").expect("shobj_description(oid, 'pg_authid')", "ask Ana")
	if _, known := role.seen.GetConnectionDetails()["password"]; known ||
		role.seen.GetStamp() != "" || !r.logsIn(role.ExternalName, "by hand") {
		t.Errorf("its password changed, or it was observed as %v", role.seen)
	}
}

func TestAnEmptyPasswordIsRefused(t *testing.T) {
	t.Parallel()
	role := newRig(t).resource("Role", unique("app"), `{"password":""}`)
	role.observe()
	expectError(t, role.try("create"), terminal, "empty")
	role.expect("oid", "")
}

func TestARoleThatOwnsATableElsewhereIsNotDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	role := r.resource("Role", unique("app"), `{}`).do("create")
	database := r.resource("Database", unique("ledger"), `{}`).do("create")
	inside := r.connect(database.ExternalName)
	must(inside.Exec(t.Context(), "CREATE TABLE kept AS SELECT 1 AS n; ALTER TABLE kept OWNER TO "+role.ExternalName))
	r.exec("COMMENT ON ROLE " + role.ExternalName + " IS 'ask Ana'")

	expectError(t, role.try("delete"), retry, "cannot be dropped because some objects depend on it",
		"1 object in database "+database.ExternalName)
	role.expect("shobj_description(oid, 'pg_authid')", "ask Ana")
	if rows := must(inside.Exec(t.Context(), "SELECT FROM kept")).RowsAffected(); rows != 1 {
		t.Errorf("the table has %d rows", rows)
	}
}

func TestTheProvidersOwnLoginIsNeverChanged(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.exec("ALTER ROLE " + r.login + " SUPERUSER")
	own := r.resource("Role", r.login, `{"login":false}`)
	own.observe()
	expectError(t, own.try("update"), terminal, "own login")
	expectError(t, own.try("delete"), terminal, "own login")
	own.expect("rolcanlogin", "true")
}

func TestANamesakeIsNeverTouched(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for kind, limit := range map[string]string{"Role": "rolconnlimit", "Database": "datconnlimit"} {
		res := r.resource(kind, unique("reused"), `{}`).do("create").edit(`{"connectionLimit":1}`)
		res.observe()
		r.exec("DROP " + kind + " " + res.ExternalName)
		if err := res.try("delete"); err != nil {
			t.Errorf("deleting a %s that is gone: %v", kind, err)
		}
		expectError(t, res.try("update"), retry, "no longer exists")

		r.exec("CREATE " + kind + " " + res.ExternalName)
		expectError(t, res.try("create"), retry, "already exists")
		for _, incarnation := range []string{res.seen.GetIncarnation(), ""} {
			res.seen.Incarnation = incarnation
			expectError(t, res.try("update"), retry, "another has taken its name")
			expectError(t, res.try("delete"), retry, "another has taken its name")
		}
		res.expect(limit, "-1")
		if stamp := res.observe().GetStamp(); stamp != "" {
			t.Errorf("the other %s was stamped %q", kind, stamp)
		}
	}
}

func TestARoleIsNotMadeWithoutItsStamp(t *testing.T) {
	t.Parallel()
	r := rigAt(t, pgtest.Server(t, nil).URL("postgres"))
	role := r.resource("Role", "app", `{}`)
	role.observe()
	holder := r.connect("postgres")
	must(holder.Exec(t.Context(), "BEGIN; LOCK pg_shdescription IN SHARE MODE"))

	wait := role.start("create")
	r.await("true", "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query "+
		"LIKE '%COMMENT ON ROLE%'")
	expectError(t, wait().GetError(), retry, "terminating connection")
	role.expect("oid", "")
}

func TestValidUntilIsComparedAsATime(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.exec("ALTER ROLE " + r.login + " SET timezone = 'Asia/Tokyo'; ALTER ROLE " + r.login + " SET datestyle = 'German'")
	role := r.resource("Role", unique("app"), `{"validUntil":"2040-01-02T03:00:00+03:00"}`).do("create")
	role.expect("rolvaliduntil = '2040-01-02 00:00Z'", "true")
	role.edit(`{"validUntil":"2040-01-02"}`).expectDiffs()
	role.edit(`{"validUntil":"2040-01-02T00:00:10.1234567Z"}`).expectDiffs("validUntil").do("update")
	role.expect("rolvaliduntil = '2040-01-02 00:00:10.123456Z'", "true")
	role.edit(`{}`, "validUntil").do("update").expect("rolvaliduntil", "infinity")
}
