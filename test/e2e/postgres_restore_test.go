package e2e

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
)

// stockShop has Setpoint manage one of each kind, some of them made by hand and without a stamp, and returns the manifests.
func (w *world) stockShop(server *target) string {
	w.t.Helper()
	inShop := func(kind, name, fields string) string {
		return managed("postgres.setpoint.dev/v1", kind, name, "dependsOn: [database/shop, role/app], forProvider: {database: shop"+fields+"}")
	}
	server.sql("SET ROLE manager; CREATE ROLE reader; CREATE ROLE legacy LOGIN PASSWORD 'theirs'")
	all := role("app", appLogin) + role("legacy", "forProvider: {login: true}") + database("shop", "forProvider: {}") +
		inShop("Schema", "sales", "") + inShop("Extension", "hstore", `, version: "1.7"`)
	w.apply(all, "--adopt", "--wait")
	server.inShop("SET ROLE manager; CREATE TABLE sales.orders AS SELECT 1 AS n")
	grants := inShop("Grant", "app", ", role: app, schema: sales, objectType: table, objects: [orders], privileges: [ALL]") +
		inShop("Grant", "reader", ", role: reader, schema: sales, objectType: table, allObjects: true, privileges: [SELECT]") +
		inShop("Grant", "connect", ", role: app, objectType: database, privileges: [CONNECT]") +
		inShop("DefaultPrivileges", "app", ", role: app, creator: manager, objectType: table, privileges: [SELECT]")
	w.apply(grants, "--wait")
	return all + grants
}

// recoverShop rebinds to a copy of stockShop's server, and checks that all is managed there.
func (w *world) recoverShop(server *target, manifests string) {
	w.t.Helper()
	const rebind = "setpoint resolve providerconfig.postgres.setpoint.dev/default --rebind"
	message := w.awaitSynced("database/shop", "TargetChanged")
	w.mentions(message, "upgraded or restored copy", rebind)
	w.run(strings.Fields(rebind)[1:]...)
	w.feed(manifests, "wait", "--for=condition=Ready", "-f", "-")
	w.equal("the login", server.psql(w.get("secret/app").GetStringData(), "shop"), "app")
	w.equal("the orders", server.inShop("SELECT count(*) FROM sales.orders"), "1")

	server.inShop("GRANT DELETE ON sales.orders TO reader; REVOKE INSERT ON sales.orders FROM app; ALTER ROLE legacy NOLOGIN")
	w.run("reconcile", "grant/app", "grant/reader", "role/legacy")
	w.equal("the repairs", server.inShop(`SELECT has_table_privilege('reader', 'sales.orders', 'DELETE'),
		has_table_privilege('app', 'sales.orders', 'INSERT'), rolcanlogin FROM pg_roles WHERE rolname = 'legacy'`), "f|t|t")
}

// tool runs one of the server's programs as its superuser, and returns the output.
func (s *target) tool(input []byte, name string, args ...string) []byte {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), filepath.Join(s.BinDir(), name), args...)
	cmd.Env = append(stack.Environ(), "PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", s.Port()), "PGUSER=postgres", "PGPASSWORD="+s.Password())
	var problems bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &problems
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", name, err, &problems)
	}
	return out
}

func TestOneRebindRecoversAServerRestoredFromADump(t *testing.T) {
	t.Parallel()
	w, first := postgresWorld(t)
	manifests := w.stockShop(first)
	var dump []byte
	for line := range bytes.Lines(first.tool(nil, "pg_dumpall")) {
		if !bytes.Contains(line, []byte(" ROLE postgres")) {
			dump = append(dump, line...)
		}
	}
	w.run("rotate-password", "role/app")

	second := &target{Server: pgtest.Server(t, nil), t: t}
	second.tool(dump, "psql", "-Xq", "-v", "ON_ERROR_STOP=1")
	w.apply(second.config("default", managerPassword))
	w.recoverShop(second, manifests)
}

func TestADatabaseRestoredInPlaceKeepsItsGrants(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	manifests := w.stockShop(server)
	dump := server.tool(nil, "pg_dump", "--create", "shop")
	w.run("freeze", "--all")
	server.sql("DROP DATABASE shop WITH (FORCE)")
	w.stopWorkers()
	server.tool(dump, "psql", "-Xq", "-v", "ON_ERROR_STOP=1")
	server.inShop("REVOKE INSERT ON sales.orders FROM app")
	w.startWorker()
	w.run("unfreeze", "--all")
	w.feed(manifests, "reconcile", "-f", "-")
	w.equal("the repair", server.inShop("SELECT has_table_privilege('app', 'sales.orders', 'INSERT')"), "t")
}

func TestARebindToAnUnrelatedServerTakesNothingOver(t *testing.T) {
	t.Parallel()
	w, first := shopWorld(t)
	w.apply(role("app", appLogin)+readerGrant("read", "objects: [orders], privileges: [SELECT]"), "--wait")
	second := newTarget(t)
	second.sql("CREATE DATABASE shop OWNER manager")
	second.inShop(`SET ROLE manager; CREATE ROLE app; CREATE ROLE reader; CREATE SCHEMA sales;
		CREATE TABLE sales.orders (); GRANT INSERT ON sales.orders TO reader`)
	w.apply(second.config("default", managerPassword))
	w.mentions(w.awaitSynced("role/app", "TargetChanged"), "point it back")
	w.run("resolve", "providerconfig/default", "--rebind")
	w.awaitSynced("role/app", "AlreadyExists")
	w.awaitSynced("grant/read", "AlreadyExists")
	w.equal("the privileges on both servers", first.readerHolds()+" "+second.readerHolds(), "orders:SELECT orders:INSERT")
}
