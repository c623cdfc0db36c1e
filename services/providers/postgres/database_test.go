package postgres_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const blocked = " FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND application_name = 'setpoint'"

func TestANonSuperuserManagesADatabaseOfAnotherRole(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := r.resource("Role", unique("first"), `{"login":true}`).do("create")
	second := r.resource("Role", unique("second"), `{}`).do("create")
	const all = "(pg_get_userbyid(datdba), datconnlimit, datallowconn)"

	database := r.resource("Database", unique("orders"),
		`{"owner":"`+first.ExternalName+`","connectionLimit":50}`).do("create")
	database.expect(all, "("+first.ExternalName+",50,t)")
	if differences := first.observe().GetDifferences(); len(differences) > 0 {
		t.Errorf("the provider's membership shows as %v", differences)
	}
	database.edit(`{"owner":"` + second.ExternalName + `","connectionLimit":5,"allowConnections":false}`).do("update")
	database.expect(all, "("+second.ExternalName+",5,f)")
	database.edit(`{}`, "owner", "connectionLimit", "allowConnections").do("update").expect(all, "("+r.login+",-1,t)")

	third := r.resource("Role", unique("third"), `{}`).do("create")
	r.exec("ALTER DATABASE " + database.ExternalName + " OWNER TO " + third.ExternalName)
	database.edit(`{}`).do("delete").expect("oid", "")
	for _, role := range []*resource{first, second, third} {
		role.do("delete").expect("oid", "")
	}
}

func TestDatabasesOfOneNewOwnerAreCreatedAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	owner := r.resource("Role", unique("owner"), `{}`).do("create")
	var waits []func() *pb.Operation
	for range 4 {
		database := r.resource("Database", unique("db"), `{"owner":"`+owner.ExternalName+`"}`)
		database.seen = owner.seen
		waits = append(waits, database.start("create"))
	}
	for _, wait := range waits {
		if op := wait(); op.GetDone() == nil {
			t.Error(op)
		}
	}
}

func TestAnOwnerThatCannotBeUsedIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for owner, want := range map[string]struct {
		class pb.ErrorClass
		words string
	}{
		"nobody":           {retry, `role "nobody" does not exist`},
		"postgres":         {retry, "a member of the owner"},
		"pg_read_all_data": {terminal, "predefined role"},
	} {
		database := r.resource("Database", unique("db"), `{"owner":"`+owner+`"}`)
		database.observe()
		expectError(t, database.try("create"), want.class, want.words)
		database.expect("oid", "")
	}
}

func TestEncodingIsSetAtCreateAndNeverAfter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.exec("ALTER ROLE " + r.login + " SUPERUSER") // SQL_ASCII suits every locale, for a superuser.
	database := r.resource("Database", unique("db"), `{"encoding":"SQL_ASCII"}`).do("create")
	if differences := database.edit(`{"encoding":"UTF8"}`).observe().GetDifferences(); len(differences) != 1 ||
		!differences[0].GetRequiresReplace() {
		t.Errorf("got the differences %v", differences)
	}
	expectError(t, database.try("update"), terminal, "only a new database")
	database.expect("pg_encoding_to_char(encoding)", "SQL_ASCII")
}

func TestTemplatesAndTheMaintenanceDatabaseAreNeverDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.exec("ALTER ROLE " + r.login + " SUPERUSER")
	template := unique("template")
	r.exec("CREATE DATABASE " + template + " IS_TEMPLATE true")
	for name, words := range map[string]string{
		template: "a template", "template0": "a template", r.maintenance(): "maintenance database",
	} {
		database := r.resource("Database", name, `{}`)
		database.observe()
		expectError(t, database.try("delete"), terminal, words)
		database.expect("datname", name)
	}
	own := r.resource("Database", r.maintenance(), `{"connectionLimit":0}`)
	own.observe()
	expectError(t, own.try("update"), terminal, "lock the provider out")

	own.edit(`{"settings":{"default_transaction_read_only":"on"}}`).expectFailure("update",
		terminal, "lock the provider out")

	r.config["database"] = template
	expectError(t, own.tryObserve().GetError(), retry, "is a template")
}

func TestADatabaseInUseIsRefusedWithoutTryingToDropIt(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, map[string]string{"log_statement": "ddl"})
	r := rigAt(t, server.URL("postgres"))
	database := r.resource("Database", "busy", `{}`).do("create")
	client := r.connect("busy")
	expectError(t, database.try("delete"), retry, "is being accessed by other users", `"postgres"`, "delete --cancel")
	if strings.Contains(string(must(os.ReadFile(server.LogFile()))), "DROP DATABASE") {
		t.Error("the server was sent a DROP DATABASE, which keeps clients out while it waits")
	}
	if err := errors.Join(client.Ping(t.Context()), client.Close(t.Context())); err != nil {
		t.Errorf("its client was cut off: %v", err)
	}
	r.await("0", "SELECT count(*) FROM pg_stat_activity WHERE datname = 'busy'")
	database.do("delete").expect("oid", "")
}

func TestADatabaseIsCopiedFromItsTemplate(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	template := r.resource("Database", unique(`Tem"plate`),
		`{"isTemplate":true,"encoding":"LATIN1","lcCollate":"C","lcCtype":"C","tablespace":"pg_default"}`).do("create")
	template.expect("(datistemplate, pg_encoding_to_char(encoding), datcollate, datctype)", "(t,LATIN1,C,C)")
	original := r.resource("Schema", "sales", `{"database":`+quote(template.ExternalName)+`}`).do("create")

	copied := r.resource("Database", unique("copy"),
		`{"template":`+quote(template.ExternalName)+`,"encoding":"LATIN1"}`).do("create")
	if seen := r.resource("Schema", "sales", `{"database":"`+copied.ExternalName+`"}`).observe(); !seen.GetExists() ||
		seen.GetIncarnation() == original.seen.GetIncarnation() {
		t.Errorf("the copy of %v is %v", original.seen, seen)
	}
	template.expectFailure("delete", terminal, "a template")
	template.edit(`{}`, "isTemplate").do("update").do("delete")
}

func TestABadSettingDoesNotLoseANewDatabase(t *testing.T) {
	t.Parallel()
	database := newRig(t).resource("Database", unique("db"), `{"settings":{"work_mem":"much"}}`)
	database.observe()
	if op := database.start("create")(); op.GetDone().GetIncarnation() != database.column("oid") {
		t.Fatal(op)
	}
	database.expectDiffs("settings.work_mem").expectFailure("update", terminal, "invalid value")
}

func TestADatabaseThatTakesTheNameDuringADeleteSurvives(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	live := r.resource("Database", unique("live"), `{}`).do("create")
	restored := r.resource("Database", unique("restored"), `{}`).do("create")
	swapper := r.connect(r.maintenance())
	must(swapper.Exec(t.Context(), "BEGIN; ALTER DATABASE "+live.ExternalName+" RENAME TO "+unique("old")+
		"; ALTER DATABASE "+restored.ExternalName+" RENAME TO "+live.ExternalName))

	wait := live.start("delete")
	r.await("1", "SELECT count(*)"+blocked+" AND usename = $1", r.login)
	must(swapper.Exec(t.Context(), "COMMIT"))
	expectError(t, wait().GetError(), retry, "another has taken its name")
	if seen := live.observe(); seen.GetIncarnation() != restored.seen.GetIncarnation() || seen.GetStamp() != restored.Uid {
		t.Errorf("the database that took the name is now %v", seen)
	}
}

func TestAHalfDroppedDatabaseIsUnavailableAndCanBeDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	database := r.resource("Database", unique("db"), `{"connectionLimit":5}`).do("create")
	r.exec("UPDATE pg_database SET datconnlimit = -2 WHERE datname = '" + database.ExternalName + "'")
	if seen := database.observe(); seen.GetAvailability() != pb.Availability_AVAILABILITY_UNAVAILABLE ||
		len(seen.GetDifferences()) > 0 {
		t.Errorf("observed %v", seen)
	}
	database.do("delete")
}

// These hold locks that stall every CREATE DATABASE, so they have their own server.
func TestStalledCreates(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, nil)
	stall := func(t *testing.T, statement string) (r *rig, release func()) {
		r = rigAt(t, server.URL("postgres"))
		r.await("0", "SELECT count(*)"+blocked)
		holder := r.connect("postgres")
		must(holder.Exec(t.Context(), "BEGIN; "+statement))
		return r, func() { must(holder.Exec(t.Context(), "ROLLBACK")) }
	}
	begin := func(r *rig, timeout time.Duration) (*resource, func() *pb.Operation) {
		database := r.resource("Database", unique("db"), `{}`)
		database.timeout = timeout
		database.observe()
		return database, database.start("create")
	}
	const lockTemplate = "COMMENT ON DATABASE template1 IS 'locked'"

	t.Run("starve neither observations nor roles, on few connections", func(t *testing.T) {
		r, release := stall(t, lockTemplate)
		var waits []func() *pb.Operation
		for range 5 {
			_, wait := begin(r, time.Minute)
			waits = append(waits, wait)
		}
		r.await("2", "SELECT count(*)"+blocked)
		r.resource("Role", unique("app"), `{}`).do("create")
		if got := r.query("SELECT count(*) <= 6 AND bool_and(datname = 'postgres') FROM pg_stat_activity WHERE usename = $1",
			r.login); got != "true" {
			t.Error("the provider has too many sessions, or one in another database")
		}
		release()
		for _, wait := range waits {
			if op := wait(); op.GetDone() == nil {
				t.Error(op)
			}
		}
	})
	t.Run("are given up by the server at their deadline", func(t *testing.T) {
		r, release := stall(t, lockTemplate)
		database, wait := begin(r, time.Second)
		if op := wait(); op.GetError() == nil {
			t.Fatal(op)
		}
		r.await("0", "SELECT count(*)"+blocked)
		release()
		database.expect("oid", "")
	})
	t.Run("have an unknown outcome when their connection breaks", func(t *testing.T) {
		r, _ := stall(t, lockTemplate)
		_, wait := begin(r, time.Minute)
		r.await("true", "SELECT pg_terminate_backend(pid)"+blocked)
		expectError(t, wait().GetError(), unknown, "terminating connection")
	})
	t.Run("are done, with their incarnation, when only the stamp fails", func(t *testing.T) {
		r, release := stall(t, "LOCK pg_shdescription IN SHARE MODE")
		database, wait := begin(r, time.Minute)
		r.await("true", "SELECT pg_terminate_backend(pid)"+blocked)
		if op := wait(); op.GetDone().GetIncarnation() == "" || op.GetDone().GetIncarnation() != database.column("oid") {
			t.Errorf("got %v", op)
		}
		release()
		if seen := database.observe(); seen.GetStamp() != "" ||
			!strings.Contains(seen.GetAtProvider(), database.ExternalName) {
			t.Errorf("observed %v", seen)
		}
	})
}
