package e2e

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// shopWorld is a postgresWorld whose target has a database shop, with a schema sales
// and its tables orders and refunds, all the manager's, and a role reader.
func shopWorld(t *testing.T) (*world, *target) {
	t.Helper()
	w, server := postgresWorld(t)
	server.sql("CREATE DATABASE shop OWNER manager")
	server.inShop(`SET ROLE manager; CREATE ROLE reader; CREATE SCHEMA sales; GRANT USAGE ON SCHEMA sales TO reader;
		CREATE TABLE sales.orders (n int); CREATE TABLE sales.refunds (n int)`)
	return w, server
}

// inShop runs statements as the superuser in the database shop.
func (s *target) inShop(statements string) string {
	s.t.Helper()
	return query(s.t, s.URL("shop"), statements)
}

// actAs returns a function that runs a statement as a role in the database shop.
func (s *target) actAs(role string) func(statement string) error {
	s.t.Helper()
	conn, err := pgconn.Connect(s.t.Context(), s.URL("shop")+"&role="+role)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return func(statement string) error { return conn.Exec(s.t.Context(), statement).Close() }
}

// shopGrant returns a Grant in the database shop. The fields are the inside of a YAML flow mapping.
func shopGrant(name, fields string) string {
	return managed("postgres.setpoint.dev/v1", "Grant", name, "forProvider: {database: shop, "+fields+"}")
}

func readerGrant(name, fields string) string {
	return shopGrant(name, "role: reader, schema: sales, objectType: table, "+fields)
}

// readerHolds returns what reader has been granted on tables: "orders:INSERT orders:SELECT".
func (s *target) readerHolds() string {
	s.t.Helper()
	return s.inShop(`SELECT string_agg(relname || ':' || privilege_type, ' ' ORDER BY relname, privilege_type)
		FROM pg_class, aclexplode(relacl) WHERE grantee = 'reader'::regrole`)
}

func TestPostgresExampleConvergesAndDeletesCleanly(t *testing.T) {
	t.Parallel()
	server, w := newTarget(t), newWorld(t)
	w.startProvider("postgres")
	example, err := os.ReadFile("../../examples/postgres.yaml")
	w.check(err)
	manifests := strings.NewReplacer("port: 5432", "port: "+strconv.Itoa(server.Port()), "change-me", strconv.Quote(server.Password())).Replace(string(example))
	w.apply(manifests, "--wait")

	// With no worker to repair anything, only the default privileges can let it in.
	w.stopWorkers()
	server.inShop("CREATE TABLE sales.later AS SELECT 42 AS n")
	w.equal("what reporting reads", server.inShop("SET ROLE reporting; SELECT n FROM sales.later"), "42")
	w.startWorker()

	revision, sent := w.revision(), len(server.statements())
	w.awaitPolls(2)
	w.apply(manifests)
	w.equal("the revision", w.revision(), revision)
	w.equal("what was sent to the target", fmt.Sprint(server.statements()[sent:]), "[]")

	w.feed(manifests, "delete", "-f", "-", "--delete-data", "--wait=false")
	w.mentions(w.awaitSynced("schema/sales", "ReconcileError"), "table sales.later depends on schema sales")
	w.equal("the table in the schema", server.inShop("SELECT n FROM sales.later"), "42")
	server.inShop("DROP TABLE sales.later")
	w.eventually("the resources left", "0", func() string {
		return query(t, w.DatabaseURL, "SELECT count(*) FROM resources WHERE key LIKE '%postgres.setpoint.dev/default/%' OR key LIKE '%/prod-admin'")
	})
	w.equal("what is left in the orphaned database", server.inShop(
		"SELECT to_regrole('reporting'), to_regnamespace('sales'), (SELECT count(*) FROM pg_default_acl)"), "||0")
}

func TestGrantOfAllInAnyOrderIsWrittenOnce(t *testing.T) {
	t.Parallel()
	w, server := shopWorld(t)
	sent := len(server.statements())
	w.apply(readerGrant("all", "objects: [refunds, orders], privileges: [ALL]"), "--wait")
	w.apply(readerGrant("all", "objects: [orders, refunds], privileges: [SELECT, ALL]"), "--wait")
	revision := w.revision()
	w.awaitPolls(10)
	w.equal("the revision", w.revision(), revision)
	if writes := server.statements()[sent:]; len(writes) != 1 {
		t.Errorf("the target was sent %q", writes)
	}
	w.mentions(server.readerHolds(), "orders:TRUNCATE", "refunds:SELECT")
}

func TestNarrowingAGrantNeverInterruptsWhatItKeeps(t *testing.T) {
	t.Parallel()
	w, server := shopWorld(t)
	w.apply(readerGrant("orders", "objects: [orders, refunds], privileges: [SELECT, INSERT]"), "--wait")
	reader, writer := server.actAs("reader"), server.actAs("reader")
	w.check(writer("INSERT INTO sales.orders VALUES (1)"))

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
	w.apply(readerGrant("orders", "objects: [orders], privileges: [SELECT]"), "--wait")
	stop()
	w.check(<-failure)
	w.mentions(fmt.Sprint(writer("INSERT INTO sales.orders VALUES (2)")), "permission denied")
	w.equal("the privileges", server.readerHolds(), "orders:SELECT")
}

func TestGrantsOfAnEmptySchemaAForeignTableAndTheSameObject(t *testing.T) {
	t.Parallel()
	w, server := shopWorld(t)
	server.inShop(`CREATE SCHEMA empty AUTHORIZATION manager; CREATE TABLE sales.theirs (); GRANT SELECT ON sales.theirs TO manager`)

	w.apply(shopGrant("empty", "role: reader, schema: empty, objectType: table, allObjects: true, privileges: [SELECT]"), "--wait")
	server.inShop("SET ROLE manager; CREATE TABLE empty.first ()")
	w.eventually("the privileges", "first:SELECT", server.readerHolds)
	server.inShop("DROP TABLE empty.first")
	w.run("delete", "grant/empty")

	w.apply(readerGrant("theirs", "objects: [theirs], privileges: [SELECT]"))
	w.mentions(w.awaitSynced("grant/theirs", "ReconcileError"), `did not grant SELECT on table "theirs"`)
	w.run("delete", "grant/theirs")

	w.apply(readerGrant("first", "objects: [orders], privileges: [SELECT]")+readerGrant("beside", "objects: [refunds], privileges: [INSERT]"), "--wait")
	w.apply(readerGrant("second", "allObjects: true, privileges: [DELETE]"), "--adopt")
	w.mentions(w.awaitSynced("grant/second", "AlreadyExists"), "has an owner")
	w.run("delete", "grant/second")

	// An edit that would overlap is refused too, and taking it back takes nothing from the other.
	w.apply(readerGrant("first", "objects: [orders, refunds], privileges: [SELECT]"))
	w.mentions(w.awaitSynced("grant/first", "AlreadyExists"), "grant/beside")
	w.apply(readerGrant("first", "objects: [orders], privileges: [SELECT]"), "--wait")
	w.equal("the privileges", server.readerHolds(), "orders:SELECT refunds:INSERT")
}

func TestPublicIsShutOutWithoutAdoptionAndOtherPrivilegesNeedIt(t *testing.T) {
	t.Parallel()
	w, server := shopWorld(t)
	const mayConnect = "SELECT has_database_privilege('reader', 'shop', 'CONNECT')"
	w.apply(shopGrant("closed", "role: PUBLIC, objectType: database, privileges: []"), "--wait")
	w.equal("whether anyone may connect", server.sql(mayConnect), "f")
	server.sql("GRANT CONNECT ON DATABASE shop TO PUBLIC")
	w.eventually("whether anyone may connect", "f", server.asks(mayConnect))
	w.run("delete", "grant/closed")
	w.equal("whether anyone may connect", server.sql(mayConnect), "f")

	server.inShop("GRANT INSERT ON sales.orders TO reader")
	manifest := readerGrant("orders", "objects: [orders], privileges: [SELECT]")
	w.apply(manifest)
	w.awaitSynced("grant/orders", "AlreadyExists")
	w.run("delete", "grant/orders")
	w.equal("the privileges", server.readerHolds(), "orders:INSERT")
	w.apply(manifest, "--adopt")
	w.mentions(w.awaitSynced("grant/orders", "AwaitingApproval"), `INSERT on table "orders"`)
	w.equal("the privileges", server.readerHolds(), "orders:INSERT")
	w.apply(manifest, "--delete-data", "--wait")
	w.equal("the privileges", server.readerHolds(), "orders:SELECT")
}

func TestAdoptedLoginKeepsAllThatIsNotDeclared(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	server.sql(`SET ROLE manager; CREATE ROLE staff; CREATE ROLE legacy LOGIN CREATEDB NOINHERIT PASSWORD 'by hand' VALID UNTIL '2099-01-01' IN ROLE staff;
		ALTER ROLE legacy SET work_mem = '8MB'`)
	rest := func(name string) string {
		return server.sql(`SELECT to_jsonb(r) - 'rolconnlimit', shobj_description(oid, 'pg_authid'),
			ARRAY(SELECT m FROM pg_auth_members m WHERE member = r.oid ORDER BY roleid), ARRAY(SELECT s FROM pg_db_role_setting s WHERE setrole = r.oid)
			FROM pg_authid r WHERE rolname = ` + literal(name))
	}
	legacy, manager := rest("legacy"), rest("manager")

	w.apply(role(named("old", "legacy"), "forProvider: {connectionLimit: 7}"), "--wait")
	w.apply(role(named("own", "manager"), "forProvider: {connectionLimit: 7}"))
	w.mentions(w.awaitSynced("role/own", "ReconcileError"), "provider's own login")
	w.awaitPolls(1)
	w.equal("the limits", server.sql("SELECT rolconnlimit FROM pg_roles WHERE rolname IN ('legacy', 'manager') ORDER BY rolname"), "7\n-1")
	w.equal("the rest of the role", rest("legacy"), legacy)
	w.equal("the provider's login", rest("manager"), manager)
}

func TestMembershipsAndSettingsThatLeaveTheSpecAreTakenBack(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	server.sql("SET ROLE manager; CREATE ROLE a; CREATE ROLE b; CREATE ROLE by_hand")
	has := server.asks(`SELECT ARRAY(SELECT roleid::regrole::text FROM pg_auth_members WHERE member = r.oid ORDER BY 1), rolconfig FROM pg_roles r WHERE rolname = 'app'`)
	w.apply(role("app", "forProvider: {memberOf: [b, a], settings: {search_path: 'x,y'}, validUntil: 2099-01-01T00:00:00Z}"), "--wait")
	server.sql("GRANT by_hand TO app; ALTER ROLE app SET jit = off")
	w.apply(role("app", "forProvider: {memberOf: [a], settings: {search_path: 'x,y'}}"), "--wait")
	w.equal("the role", has(), `{a,by_hand}|{"search_path=x, y",jit=off}`)
	w.apply(role("app", "forProvider: {}"), "--wait")
	w.equal("the role", has(), "{by_hand}|{jit=off}")
}

func TestDiscoveredPostgresObjectsApplyAsTheyAreWithoutAWrite(t *testing.T) {
	t.Parallel()
	w, server := shopWorld(t)
	server.inShop(`SET ROLE manager; CREATE ROLE "Odd ""One" IN ROLE reader; CREATE EXTENSION "uuid-ossp";
		GRANT SELECT ON sales.orders TO reader, "Odd ""One"; GRANT ALL ON sales.refunds TO reader WITH GRANT OPTION;
		ALTER DEFAULT PRIVILEGES IN SCHEMA sales GRANT SELECT ON TABLES TO reader`)
	sent := len(server.statements())
	for kind, count := range map[string]string{"role": "2", "database": "1", "schema": "1", "extension": "1", "grant": "4", "defaultprivileges": "1"} {
		found := w.run("discover", kind)
		w.equal("the number of the kind "+kind, strconv.Itoa(strings.Count(found, "forProvider:")), count)
		w.apply(found, "--wait")
		w.run("wait", "--for=condition=UpToDate", kind, "--all")
		w.equal("what is left to discover", strconv.Itoa(strings.Count(w.run("discover", kind), "forProvider:")), "0")
	}
	w.equal("what was sent to the target", fmt.Sprint(server.statements()[sent:]), "[]")
}
