package postgres_test

import (
	"os"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const refuseComments = `
	CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE insufficient_privilege; END $$;
	CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('COMMENT') EXECUTE FUNCTION refuse()`

// racing starts a write while another session's statements are uncommitted, and commits those once it waits for them.
func (res *resource) racing(verb, database, statements string) *pb.Error {
	res.t.Helper()
	res.observe()
	other := res.inside(database)
	other.exec("BEGIN; " + statements)
	wait := res.start(verb)
	res.await("1", "SELECT count(*)"+blocked+" AND usename = $1", res.login)
	other.exec("COMMIT")
	return wait().GetError()
}

func TestAnOwnerChangeTakesOverGrantsOnlyWithConsent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	owner := `"owner":` + quote(s.role)
	for kind, specs := range map[string][2]string{
		"Database": {`{}`, "{" + owner + "}"}, "Schema": {s.spec(""), s.spec(owner)},
	} {
		res := s.resource(kind, unique("owned"), specs[0]).do("create")
		object := kind + " " + res.ExternalName
		s.exec("GRANT CREATE ON " + object + " TO pg_monitor")
		res.edit(specs[1]).expectNoLoss().do("update")
		res.edit(specs[0], "owner").expectNoLoss().do("update")

		res.edit(specs[1])
		expectError(t, res.racing("update", s.database, "GRANT CREATE ON "+object+" TO "+s.role), retry, "needs consent")
		res.expectLoss("owner", s.role, "CREATE on "+strings.ToLower(kind)).do("update")
		s.expectQuery("true", "has_"+kind+"_privilege('pg_monitor', $1::text, 'CREATE')", res.ExternalName)
	}
}

func TestWhatArrivesJustBeforeADropSurvives(t *testing.T) {
	t.Parallel()
	for host, setup := range map[string]string{"with comments": "SELECT", "without comments": refuseComments} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			schema := s.resource("Schema", "more", s.spec("")).do("create")
			hstore := s.resource("Extension", "hstore", s.spec("")).do("create")
			s.exec("CREATE MATERIALIZED VIEW sales.totals AS SELECT 1; " + setup)

			const tie = "ALTER MATERIALIZED VIEW sales.totals DEPENDS ON EXTENSION hstore"
			expectError(t, hstore.racing("delete", s.database, tie), retry, "sales.totals")
			s.expectQuery("1", "SELECT count(*) FROM sales.totals")

			expectError(t, schema.racing("delete", s.database, "CREATE TABLE more.kept AS SELECT 1"), retry, "more.kept")
			s.expectQuery("1", "SELECT count(*) FROM more.kept")

			swap := "DROP SCHEMA more CASCADE; CREATE SCHEMA more AUTHORIZATION " + s.login
			expectError(t, schema.racing("delete", s.database, swap), retry, "another has taken its name")
			s.expectQuery("more", "to_regnamespace('more')")
		})
	}
}

func TestAColumnGrantThatArrivesJustBeforeARevokeSurvives(t *testing.T) {
	s, on := tables(t)
	grant := s.resource("Grant", "g", on(`"objects":["a"]`)).do("create")
	s.exec(`CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql
		AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$;
		CREATE EVENT TRIGGER pause ON ddl_command_start WHEN TAG IN ('REVOKE') EXECUTE FUNCTION pause()`)
	statements := "SELECT pg_advisory_xact_lock(1); GRANT SELECT (n) ON sales.a TO " + s.role
	if err := grant.racing("delete", s.database, statements); err != nil {
		t.Fatal(err)
	}
	s.expectPrivileges("a: b: c:")
	s.expectQuery("true", "has_column_privilege($1::name, 'sales.a', 'n', 'SELECT')", s.role)
}

func TestADatabaseThatTakesTheNameAfterTheLastCheckSurvives(t *testing.T) {
	t.Parallel()
	r := rigAt(t, pgtest.Server(t, nil).URL("postgres"))
	live := r.resource("Database", "live", `{}`).do("create")
	restored := r.resource("Database", "restored", `{}`).do("create")

	// The delete stalls once it has locked the database, so that a swap of names can queue ahead of its DROP.
	staller, swapper := r.inside("postgres"), r.connect("postgres")
	staller.exec("BEGIN; LOCK pg_shdescription IN SHARE MODE")
	wait := live.start("delete")
	r.await("1", "SELECT count(*)"+blocked)
	swapped := make(chan error, 1)
	go func() {
		_, err := swapper.Exec(t.Context(), "ALTER DATABASE live RENAME TO old; ALTER DATABASE restored RENAME TO live")
		swapped <- err
	}()
	r.await("2", "SELECT count(*) FROM pg_locks WHERE NOT granted")
	staller.exec("ROLLBACK")

	expectError(t, wait().GetError(), retry, "lock timeout")
	if err := <-swapped; err != nil {
		t.Fatal(err)
	}
	live.expect("oid", restored.seen.GetIncarnation())
}

func TestANewDatabaseIsNeverOpenToPublic(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, map[string]string{"log_statement": "ddl"})
	r := rigAt(t, server.URL("postgres"))
	const access = "(datallowconn, has_database_privilege('public', oid, 'CONNECT, TEMPORARY'))"
	r.resource("Database", "shop", `{"revokePublicOnCreate":true}`).do("create").expect(access, "(t,f)")
	if log := string(must(os.ReadFile(server.LogFile()))); !strings.Contains(log,
		`CREATE DATABASE "shop" ALLOW_CONNECTIONS false`) {
		t.Errorf("it was not created closed:\n%s", log)
	}
	r.resource("Grant", "g", `{"role":"PUBLIC","database":"shop","objectType":"database","privileges":[]}`).do("create")
	r.resource("Database", "shut", `{"revokePublicOnCreate":true,"allowConnections":false}`).do("create").
		expect(access, "(f,f)")

	// This is what a provider leaves behind if it dies just after CREATE DATABASE.
	r.exec("CREATE DATABASE unfinished ALLOW_CONNECTIONS false OWNER " + r.login)
	unfinished := r.resource("Database", "unfinished", `{"revokePublicOnCreate":true}`).adopt()
	unfinished.expectDiffs("revokePublicOnCreate").do("update").expect(access, "(t,f)")
}
