package postgres_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/test/e2e"
)

// startWithShop is StartWithPostgres with a role reader and a database shop. The database has a schema sales with the
// tables orders and refunds, all owned by manager.
func startWithShop(t *testing.T, env ...string) (*e2e.Setpoint, *e2e.Postgres) {
	t.Helper()
	sp, server := e2e.StartWithPostgres(t, env...)
	server.SQL("CREATE DATABASE shop OWNER manager")
	sqlInShop(server, `SET ROLE manager; CREATE ROLE reader; CREATE SCHEMA sales; GRANT USAGE ON SCHEMA sales TO reader;
		CREATE TABLE sales.orders (n int); CREATE TABLE sales.refunds (n int)`)
	return sp, server
}

// sqlInShop runs statements as the superuser in the database shop.
func sqlInShop(s *e2e.Postgres, statements string) string {
	s.T.Helper()
	return e2e.Query(s.T, s.URL("shop"), statements)
}

// actAs returns a function that runs a statement as a role in the database shop.
func actAs(s *e2e.Postgres, role string) func(statement string) error {
	s.T.Helper()
	conn, err := pgconn.Connect(s.T.Context(), s.URL("shop")+"&role="+role)
	if err != nil {
		s.T.Fatal(err)
	}
	s.T.Cleanup(func() { _ = conn.Close(context.Background()) })
	return func(statement string) error { return conn.Exec(s.T.Context(), statement).Close() }
}

// shopGrant returns a Grant in the database shop. The fields are the inside of a YAML flow mapping.
func shopGrant(name, fields string) string {
	return e2e.Manifest("postgres.setpoint.dev/v1", "Grant", name, "forProvider: {database: shop, "+fields+"}")
}

func readerGrant(name, fields string) string {
	return shopGrant(name, "role: reader, schema: sales, objectType: table, "+fields)
}

// readerHolds returns what reader has been granted on tables: "orders:INSERT orders:SELECT".
func readerHolds(s *e2e.Postgres) string {
	s.T.Helper()
	return sqlInShop(s, `SELECT string_agg(relname || ':' || privilege_type, ' ' ORDER BY relname, privilege_type)
		FROM pg_class, aclexplode(relacl) WHERE grantee = 'reader'::regrole`)
}

func TestPostgresExampleConvergesAndDeletesCleanly(t *testing.T) {
	t.Parallel()
	server := e2e.NewPostgres(t)
	sp := e2e.Start(t)
	sp.AddProvider("postgres")
	example, err := os.ReadFile("../../../examples/postgres.yaml")
	sp.Must(err)
	manifests := strings.NewReplacer("port: 5432", "port: "+strconv.Itoa(server.Port()), "change-me",
		strconv.Quote(server.Password())).Replace(string(example))
	sp.Apply(manifests, "--wait")

	// No worker is running to repair anything, so only the default privileges can grant access.
	sp.StopWorkers()
	sqlInShop(server, "CREATE TABLE sales.later AS SELECT 42 AS n")
	sp.Equal("what reporting reads", sqlInShop(server, "SET ROLE reporting; SELECT n FROM sales.later"), "42")
	sp.AddWorker()

	revision := sp.Revision()
	sent := len(server.Statements())
	sp.AwaitPolls(2)
	sp.Apply(manifests)
	sp.Equal("the revision", sp.Revision(), revision)
	sp.Equal("what was sent to the target", fmt.Sprint(server.Statements()[sent:]), "[]")

	sp.RunWithInput(manifests, "delete", "-f", "-", "--delete-data", "--wait=false")
	sp.Mentions(sp.AwaitSynced("schema/sales", "ReconcileError"), "table sales.later depends on schema sales")
	sp.Equal("the table in the schema", sqlInShop(server, "SELECT n FROM sales.later"), "42")
	sqlInShop(server, "DROP TABLE sales.later")
	sp.Eventually("the resources left", "0", func() string {
		return e2e.Query(t, sp.DatabaseURL,
			"SELECT count(*) FROM resources WHERE key LIKE '%postgres.setpoint.dev/default/%' OR key LIKE '%/prod-admin'")
	})
	sp.Equal("what is left in the orphaned database", sqlInShop(server,
		"SELECT to_regrole('reporting'), to_regnamespace('sales'), (SELECT count(*) FROM pg_default_acl)"), "||0")
}

func TestGrantOfAllInAnyOrderIsWrittenOnce(t *testing.T) {
	t.Parallel()
	sp, server := startWithShop(t, "SETPOINT_POLL=300ms")
	sent := len(server.Statements())
	sp.Apply(readerGrant("all", "objects: [refunds, orders], privileges: [ALL]"), "--wait")
	sp.Apply(readerGrant("all", "objects: [orders, refunds], privileges: [SELECT, ALL]"), "--wait")
	revision := sp.Revision()
	sp.AwaitPolls(10)
	sp.Equal("the revision", sp.Revision(), revision)
	if writes := server.Statements()[sent:]; len(writes) != 1 {
		t.Errorf("the target was sent %q", writes)
	}
	sp.Mentions(readerHolds(server), "orders:TRUNCATE", "refunds:SELECT")
}

func TestNarrowingAGrantNeverInterruptsWhatItKeeps(t *testing.T) {
	t.Parallel()
	sp, server := startWithShop(t)
	sp.Apply(readerGrant("orders", "objects: [orders, refunds], privileges: [SELECT, INSERT]"), "--wait")
	reader, writer := actAs(server, "reader"), actAs(server, "reader")
	sp.Must(writer("INSERT INTO sales.orders VALUES (1)"))

	reading, stop := context.WithCancel(t.Context())
	defer stop()
	failure := make(chan error, 1)
	go func() {
		var err error
		for done := false; err == nil && !done; err = reader("SELECT FROM sales.orders") {
			done = reading.Err() != nil
		}
		failure <- err
	}()
	sp.Apply(readerGrant("orders", "objects: [orders], privileges: [SELECT]"), "--wait")
	stop()
	sp.Must(<-failure)
	sp.Mentions(fmt.Sprint(writer("INSERT INTO sales.orders VALUES (2)")), "permission denied")
	sp.Equal("the privileges", readerHolds(server), "orders:SELECT")
}

func TestGrantsOfAnEmptySchemaAForeignTableAndTheSameObject(t *testing.T) {
	t.Parallel()
	sp, server := startWithShop(t)
	sqlInShop(server,
		`CREATE SCHEMA empty AUTHORIZATION manager; CREATE TABLE sales.theirs (); GRANT SELECT ON sales.theirs TO manager`)

	sp.Apply(shopGrant("empty", "role: reader, schema: empty, objectType: table, allObjects: true, privileges: [SELECT]"),
		"--wait")
	sqlInShop(server, "SET ROLE manager; CREATE TABLE empty.first ()")
	sp.Eventually("the privileges", "first:SELECT", func() string { return readerHolds(server) })
	sqlInShop(server, "DROP TABLE empty.first")
	sp.Run("delete", "grant/empty")

	sp.Apply(readerGrant("theirs", "objects: [theirs], privileges: [SELECT]"))
	sp.Mentions(sp.AwaitSynced("grant/theirs", "ReconcileError"), `did not grant SELECT on table "theirs"`)
	sp.Run("delete", "grant/theirs")

	sp.Apply(readerGrant("first", "objects: [orders], privileges: [SELECT]")+
		readerGrant("beside", "objects: [refunds], privileges: [INSERT]"), "--wait")
	sp.Apply(readerGrant("second", "allObjects: true, privileges: [DELETE]"), "--adopt")
	sp.Mentions(sp.AwaitSynced("grant/second", "AlreadyExists"), "has an owner")
	sp.Run("delete", "grant/second")

	// An edit that would overlap is refused too, and undoing it revokes nothing from the other Grant.
	sp.Apply(readerGrant("first", "objects: [orders, refunds], privileges: [SELECT]"))
	sp.Mentions(sp.AwaitSynced("grant/first", "AlreadyExists"), "grant/beside")
	sp.Apply(readerGrant("first", "objects: [orders], privileges: [SELECT]"), "--wait")
	sp.Equal("the privileges", readerHolds(server), "orders:SELECT refunds:INSERT")
}

func TestPublicIsShutOutWithoutAdoptionAndOtherPrivilegesNeedIt(t *testing.T) {
	t.Parallel()
	sp, server := startWithShop(t)
	const mayConnect = "SELECT has_database_privilege('reader', 'shop', 'CONNECT')"
	sp.Apply(shopGrant("closed", "role: PUBLIC, objectType: database, privileges: []"), "--wait")
	sp.Equal("whether anyone may connect", server.SQL(mayConnect), "f")
	server.SQL("GRANT CONNECT ON DATABASE shop TO PUBLIC")
	sp.Eventually("whether anyone may connect", "f", server.Asking(mayConnect))
	sp.Run("delete", "grant/closed")
	sp.Equal("whether anyone may connect", server.SQL(mayConnect), "f")

	sqlInShop(server, "GRANT INSERT ON sales.orders TO reader")
	manifest := readerGrant("orders", "objects: [orders], privileges: [SELECT]")
	sp.Apply(manifest)
	sp.AwaitSynced("grant/orders", "AlreadyExists")
	sp.Run("delete", "grant/orders")
	sp.Equal("the privileges", readerHolds(server), "orders:INSERT")
	sp.Apply(manifest, "--adopt")
	sp.Mentions(sp.AwaitSynced("grant/orders", "AwaitingApproval"), `INSERT on table "orders"`)
	sp.Equal("the privileges", readerHolds(server), "orders:INSERT")
	sp.Apply(manifest, "--delete-data", "--wait")
	sp.Equal("the privileges", readerHolds(server), "orders:SELECT")
}

func TestAdoptedLoginKeepsAllThatIsNotDeclared(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	server.SQL(`SET ROLE manager; CREATE ROLE staff;
		CREATE ROLE legacy LOGIN CREATEDB NOINHERIT PASSWORD 'by hand' VALID UNTIL '2099-01-01' IN ROLE staff;
		ALTER ROLE legacy SET work_mem = '8MB'`)
	rest := func(name string) string {
		return server.SQL(`SELECT to_jsonb(r) - 'rolconnlimit', shobj_description(oid, 'pg_authid'),
			ARRAY(SELECT m FROM pg_auth_members m WHERE member = r.oid ORDER BY roleid),
				ARRAY(SELECT s FROM pg_db_role_setting s WHERE setrole = r.oid)
			FROM pg_authid r WHERE rolname = ` + e2e.SQLLiteral(name))
	}
	legacy, manager := rest("legacy"), rest("manager")

	sp.Apply(e2e.Role(e2e.WithExternalName("old", "legacy"), "forProvider: {connectionLimit: 7}"), "--wait")
	sp.Apply(e2e.Role(e2e.WithExternalName("own", "manager"), "forProvider: {connectionLimit: 7}"))
	sp.Mentions(sp.AwaitSynced("role/own", "ReconcileError"), "provider's own login")
	sp.AwaitPolls(1)
	sp.Equal("the limits",
		server.SQL("SELECT rolconnlimit FROM pg_roles WHERE rolname IN ('legacy', 'manager') ORDER BY rolname"), "7\n-1")
	sp.Equal("the rest of the role", rest("legacy"), legacy)
	sp.Equal("the provider's login", rest("manager"), manager)
}

func TestMembershipsAndSettingsThatLeaveTheSpecAreTakenBack(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	server.SQL("SET ROLE manager; CREATE ROLE a; CREATE ROLE b; CREATE ROLE by_hand")
	has := server.Asking(`SELECT ARRAY(SELECT roleid::regrole::text FROM pg_auth_members WHERE member = r.oid ORDER BY 1),
		rolconfig FROM pg_roles r WHERE rolname = 'app'`)
	sp.Apply(e2e.Role("app",
		"forProvider: {memberOf: [b, a], settings: {search_path: 'x,y'}, validUntil: 2099-01-01T00:00:00Z}"), "--wait")
	server.SQL("GRANT by_hand TO app; ALTER ROLE app SET jit = off")
	sp.Apply(e2e.Role("app", "forProvider: {memberOf: [a, by_hand], settings: {search_path: 'x,y'}}"), "--wait")
	sp.Equal("the role", has(), `{a,by_hand}|{"search_path=x, y",jit=off}`)
	sp.Apply(e2e.Role("app", "forProvider: {}"), "--wait")
	sp.Equal("the role", has(), "{by_hand}|{jit=off}")
}

func TestDiscoveredPostgresObjectsApplyAsTheyAreWithoutAWrite(t *testing.T) {
	t.Parallel()
	sp, server := startWithShop(t)
	sqlInShop(server, `SET ROLE manager; CREATE ROLE "Odd ""One" IN ROLE reader; CREATE EXTENSION "uuid-ossp";
		GRANT SELECT ON sales.orders TO reader, "Odd ""One"; GRANT ALL ON sales.refunds TO reader WITH GRANT OPTION;
		ALTER DEFAULT PRIVILEGES IN SCHEMA sales GRANT SELECT ON TABLES TO reader`)
	sent := len(server.Statements())
	for kind, count := range map[string]string{
		"role": "2", "database": "1", "schema": "1", "extension": "1", "grant": "4", "defaultprivileges": "1",
	} {
		found := sp.Run("discover", kind)
		sp.Equal("the number of the kind "+kind, strconv.Itoa(strings.Count(found, "forProvider:")), count)
		sp.Apply(found, "--wait")
		sp.Run("wait", "--for=condition=UpToDate", kind, "--all")
		sp.Equal("what is left to discover", strconv.Itoa(strings.Count(sp.Run("discover", kind), "forProvider:")), "0")
	}
	sp.Equal("what was sent to the target", fmt.Sprint(server.Statements()[sent:]), "[]")
}
