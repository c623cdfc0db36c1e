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
func (th *thing) racing(verb, database, statements string) *pb.Error {
	th.t.Helper()
	th.observe()
	other := th.inside(database)
	other.exec("BEGIN; " + statements)
	wait := th.start(verb)
	th.await("1", "SELECT count(*)"+blocked+" AND usename = $1", th.login)
	other.exec("COMMIT")
	return wait().GetError()
}

func TestAnOwnerChangeTakesOverGrantsOnlyWithConsent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	owner := `"owner":` + quote(s.role)
	for kind, specs := range map[string][2]string{"Database": {`{}`, "{" + owner + "}"}, "Schema": {s.spec(""), s.spec(owner)}} {
		th := s.thing(kind, unique("owned"), specs[0]).do("create")
		object := kind + " " + th.ExternalName
		s.exec("GRANT CREATE ON " + object + " TO pg_monitor")
		th.edit(specs[1]).takesNothing().do("update")
		th.edit(specs[0], "owner").takesNothing().do("update")

		th.edit(specs[1])
		expectError(t, th.racing("update", s.database, "GRANT CREATE ON "+object+" TO "+s.role), retry, "needs consent")
		th.takes("owner", s.role, "CREATE on "+strings.ToLower(kind)).do("update")
		s.is("true", "has_"+kind+"_privilege('pg_monitor', $1::text, 'CREATE')", th.ExternalName)
	}
}

func TestWhatArrivesJustBeforeADropSurvives(t *testing.T) {
	t.Parallel()
	for host, setup := range map[string]string{"with comments": "SELECT", "without comments": refuseComments} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			schema := s.thing("Schema", "more", s.spec("")).do("create")
			hstore := s.thing("Extension", "hstore", s.spec("")).do("create")
			s.exec("CREATE MATERIALIZED VIEW sales.totals AS SELECT 1; " + setup)

			const tie = "ALTER MATERIALIZED VIEW sales.totals DEPENDS ON EXTENSION hstore"
			expectError(t, hstore.racing("delete", s.database, tie), retry, "sales.totals")
			s.is("1", "SELECT count(*) FROM sales.totals")

			expectError(t, schema.racing("delete", s.database, "CREATE TABLE more.kept AS SELECT 1"), retry, "more.kept")
			s.is("1", "SELECT count(*) FROM more.kept")

			swap := "DROP SCHEMA more CASCADE; CREATE SCHEMA more AUTHORIZATION " + s.login
			expectError(t, schema.racing("delete", s.database, swap), retry, "another has taken its name")
			s.is("more", "to_regnamespace('more')")
		})
	}
}

func TestAColumnGrantThatArrivesJustBeforeARevokeSurvives(t *testing.T) {
	s, on := tables(t)
	grant := s.thing("Grant", "g", on(`"objects":["a"]`)).do("create")
	s.exec(`CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$;
		CREATE EVENT TRIGGER pause ON ddl_command_start WHEN TAG IN ('REVOKE') EXECUTE FUNCTION pause()`)
	statements := "SELECT pg_advisory_xact_lock(1); GRANT SELECT (n) ON sales.a TO " + s.role
	if err := grant.racing("delete", s.database, statements); err != nil {
		t.Fatal(err)
	}
	s.holds("a: b: c:")
	s.is("true", "has_column_privilege($1::name, 'sales.a', 'n', 'SELECT')", s.role)
}

func TestADatabaseThatTakesTheNameAfterTheLastCheckSurvives(t *testing.T) {
	t.Parallel()
	r := rigAt(t, pgtest.Server(t, nil).URL("postgres"))
	live := r.thing("Database", "live", `{}`).do("create")
	restored := r.thing("Database", "restored", `{}`).do("create")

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
	r.thing("Database", "shop", `{"revokePublicOnCreate":true}`).do("create").expect(access, "(t,f)")
	if log := string(must(os.ReadFile(server.LogFile()))); !strings.Contains(log, `CREATE DATABASE "shop" ALLOW_CONNECTIONS false`) {
		t.Errorf("it was not created closed:\n%s", log)
	}
	r.thing("Grant", "g", `{"role":"PUBLIC","database":"shop","objectType":"database","privileges":[]}`).do("create")
	r.thing("Database", "shut", `{"revokePublicOnCreate":true,"allowConnections":false}`).do("create").expect(access, "(f,f)")

	// This is what a provider leaves behind if it dies just after CREATE DATABASE.
	r.exec("CREATE DATABASE unfinished ALLOW_CONNECTIONS false OWNER " + r.login)
	unfinished := r.thing("Database", "unfinished", `{"revokePublicOnCreate":true}`).adopt()
	unfinished.differs("revokePublicOnCreate").do("update").expect(access, "(t,f)")
}
