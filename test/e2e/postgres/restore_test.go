package postgres_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/test/e2e"
)

// stockShop has Setpoint manage one resource of each kind, and returns the manifests. Some were created by hand, and
// have no stamp.
func stockShop(sp *e2e.Setpoint, server *e2e.Postgres) string {
	sp.T.Helper()
	inShop := func(kind, name, fields string) string {
		return e2e.Manifest("postgres.setpoint.dev/v1", kind, name,
			"dependsOn: [database/shop, role/app], forProvider: {database: shop"+fields+"}")
	}
	server.SQL("SET ROLE manager; CREATE ROLE reader; CREATE ROLE legacy LOGIN PASSWORD 'theirs'")
	all := e2e.Role("app", appLogin) + e2e.Role("legacy", "forProvider: {login: true}") +
		e2e.Database("shop", "forProvider: {}") +
		inShop("Schema", "sales", "") + inShop("Extension", "hstore", `, version: "1.7"`)
	sp.Apply(all, "--adopt", "--wait")
	sqlInShop(server, "SET ROLE manager; CREATE TABLE sales.orders AS SELECT 1 AS n")
	grants := inShop("Grant", "app",
		", role: app, schema: sales, objectType: table, objects: [orders], privileges: [ALL]") +
		inShop("Grant", "reader",
			", role: reader, schema: sales, objectType: table, allObjects: true, privileges: [SELECT]") +
		inShop("Grant", "connect", ", role: app, objectType: database, privileges: [CONNECT]") +
		inShop("DefaultPrivileges", "app", ", role: app, creator: manager, objectType: table, privileges: [SELECT]")
	sp.Apply(grants, "--wait")
	return all + grants
}

// recoverShop rebinds to a copy of stockShop's server, and checks that all is managed there.
func recoverShop(sp *e2e.Setpoint, server *e2e.Postgres, manifests string) {
	sp.T.Helper()
	const rebind = "setpoint resolve providerconfig.postgres.setpoint.dev/default --rebind"
	message := sp.AwaitSynced("database/shop", "TargetChanged")
	sp.Mentions(message, "upgraded or restored copy", rebind)
	sp.Run(strings.Fields(rebind)[1:]...)
	sp.RunWithInput(manifests, "wait", "--for=condition=Ready", "-f", "-")
	sp.Equal("the login", server.Psql(sp.Get("secret/app").GetStringData(), "shop"), "app")
	sp.Equal("the orders", sqlInShop(server, "SELECT count(*) FROM sales.orders"), "1")

	sqlInShop(server,
		"GRANT DELETE ON sales.orders TO reader; REVOKE INSERT ON sales.orders FROM app; ALTER ROLE legacy NOLOGIN")
	sp.Run("reconcile", "grant/app", "grant/reader", "role/legacy")
	sp.Equal("the repairs", sqlInShop(server, `SELECT has_table_privilege('reader', 'sales.orders', 'DELETE'),
		has_table_privilege('app', 'sales.orders', 'INSERT'), rolcanlogin FROM pg_roles WHERE rolname = 'legacy'`), "f|t|t")
}

// runTool runs one of the server's programs as its superuser, and returns the output.
func runTool(s *e2e.Postgres, input []byte, name string, args ...string) []byte {
	s.T.Helper()
	cmd := exec.CommandContext(s.T.Context(), filepath.Join(s.BinDir(), name), args...)
	cmd.Env = append(stack.Environ(), "PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", s.Port()),
		"PGUSER=postgres", "PGPASSWORD="+s.Password())
	var problems bytes.Buffer
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = &problems
	out, err := cmd.Output()
	if err != nil {
		s.T.Fatalf("%s: %v\n%s", name, err, &problems)
	}
	return out
}

func TestOneRebindRecoversAServerRestoredFromADump(t *testing.T) {
	t.Parallel()
	sp, first := e2e.StartWithPostgres(t)
	manifests := stockShop(sp, first)
	var dump []byte
	for line := range bytes.Lines(runTool(first, nil, "pg_dumpall")) {
		if !bytes.Contains(line, []byte(" ROLE postgres")) {
			dump = append(dump, line...)
		}
	}
	sp.Run("rotate-password", "role/app")

	second := &e2e.Postgres{Server: pgtest.Server(t, nil), T: t}
	runTool(second, dump, "psql", "-Xq", "-v", "ON_ERROR_STOP=1")
	sp.Apply(second.Config("default", e2e.ManagerPassword))
	recoverShop(sp, second, manifests)
}

func TestADatabaseRestoredInPlaceKeepsItsGrants(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	manifests := stockShop(sp, server)
	dump := runTool(server, nil, "pg_dump", "--create", "shop")
	sp.Run("freeze", "--all")
	server.SQL("DROP DATABASE shop WITH (FORCE)")
	sp.StopWorkers()
	runTool(server, dump, "psql", "-Xq", "-v", "ON_ERROR_STOP=1")
	sqlInShop(server, "REVOKE INSERT ON sales.orders FROM app")
	sp.AddWorker()
	sp.Run("unfreeze", "--all")
	sp.RunWithInput(manifests, "reconcile", "-f", "-")
	sp.Equal("the repair", sqlInShop(server, "SELECT has_table_privilege('app', 'sales.orders', 'INSERT')"), "t")
}

func TestARebindToAnUnrelatedServerTakesNothingOver(t *testing.T) {
	t.Parallel()
	sp, first := startWithShop(t)
	sp.Apply(e2e.Role("app", appLogin)+readerGrant("read", "objects: [orders], privileges: [SELECT]"), "--wait")
	second := e2e.NewPostgres(t)
	second.SQL("CREATE DATABASE shop OWNER manager")
	sqlInShop(second, `SET ROLE manager; CREATE ROLE app; CREATE ROLE reader; CREATE SCHEMA sales;
		CREATE TABLE sales.orders (); GRANT INSERT ON sales.orders TO reader`)
	sp.Apply(second.Config("default", e2e.ManagerPassword))
	sp.Mentions(sp.AwaitSynced("role/app", "TargetChanged"), "point it back")
	sp.Run("resolve", "providerconfig/default", "--rebind")
	sp.AwaitSynced("role/app", "AlreadyExists")
	sp.AwaitSynced("grant/read", "AlreadyExists")
	sp.Equal("the privileges on both servers", readerHolds(first)+" "+readerHolds(second), "orders:SELECT orders:INSERT")
}
