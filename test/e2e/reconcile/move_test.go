package reconcile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestMoveKeepsTheExternalResourceAndItsPassword(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.Apply(e2e.Role("app", "forProvider: {login: true}, writeConnectionSecretToRef: {name: login}")+
		e2e.Database("orders", "forProvider: {owner: {$from: role/app, path: status.atProvider.name}}"), "--wait")
	uid := sp.Field("role/app", ".metadata.uid")
	login := sp.Get("secret/login").GetStringData()
	statements := len(server.Statements())

	sp.Run("move", "role/app", "shop")
	sp.Run("move", "providerconfig/default", "prod")
	sp.Run("move", "secret/default-login", "prod-login")
	sp.RunFailing("", "get", "role/app")
	sp.Equal("the UID and the owner", sp.Field("role/shop", ".metadata.uid")+
		sp.Field("secret/login", ".metadata.ownerReferences[0].name"), uid+"shop")
	sp.Mentions(sp.Get("database/orders").GetSpec(), "role/shop", `"providerConfigRef":{"name":"prod"}`)
	sp.Mentions(sp.Run("events", "role/shop"), "CreatedExternalResource", "Moved")
	sp.Run("wait", "--for=condition=Ready", "role/shop", "database/orders")

	sp.Mentions(sp.RunFailing("", "move", "role/shop", "shop", "--to-namespace", "team"), "in use by database/orders")
	sp.Mentions(sp.RunFailing("", "move", "database/orders", "orders", "--to-namespace", "team"),
		"providerconfig/prod in namespace team")
	sp.Apply(server.Config("prod", e2e.ManagerPassword), "-n", "team")
	sp.Run("move", "database/orders", "orders", "--to-namespace", "team")
	sp.Run("move", "role/shop", "shop", "--to-namespace", "team")
	sp.Run("wait", "--for=condition=Ready", "role/shop", "database/orders", "-n", "team")
	sp.Mentions(sp.Run("get", "secret/login", "-n", "team", "--reveal", "-o", "yaml"), login["password"])
	sp.Equal("the statements", fmt.Sprint(server.Statements()[statements:]), "[]")

	server.SQL("ALTER ROLE app NOLOGIN")
	sp.Eventually("the login", "app", func() string { return server.Psql(login, "orders") })
}

func TestRollbackIsANewGeneration(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	first := e2e.CrateManifest("box", "forProvider: {size: 2, note: hello}")
	second := e2e.CrateManifest("box", "forProvider: {size: 3}")
	sp.Apply(first, "--wait")
	sp.Apply(second, "--wait")
	sp.Run("rollback", "crate/box", "--wait")
	sp.Equal("the crate", d.Size("box")()+d.Crate("a/box").Note+sp.Field("crate/box", ".metadata.generation"), "2hello3")
	sp.Mentions(sp.Run("history", "crate/box"), "admin", "apply", "rollback to 1", "spec.forProvider.size")
	sp.Mentions(sp.Apply(first), "unchanged")
	sp.Apply(second, "--wait")
	sp.Equal("the crate", d.Size("box")()+d.Crate("a/box").Note, "3")
}

func TestDiscoveredResourcesCanBeAppliedAsPrinted(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	sp.Apply(e2e.Widget(e2e.WithExternalName("a", "Mixed Case"), "forProvider: {data: {n: 9007199254740993}}")+
		e2e.Widget(e2e.WithExternalName("b", "mixed_case"), "")+
		e2e.Widget(e2e.WithExternalName("c", "çğ"), "")+e2e.Widget("owned", ""), "--wait")
	sp.Run("delete", "widget/a", "widget/b", "widget/c", "--abandon")
	found := sp.Run("discover", "widgets")
	sp.Mentions(found, "9007199254740993", "Observe", "name: mixed-case\n")
	sp.Equal("what is created", fmt.Sprint(strings.Count(sp.Apply(found, "--wait"), "created")), "3")
	sp.Equal("what is left to discover", sp.Run("discover", "widgets"), "")
	sp.Equal("the writes", sp.SimWrites("mixed_case"), "create {}")
}

func TestDiscoverUsesAClusterScopedProviderConfig(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	const through = "providerConfigRef: {name: all, namespace: setpoint-system}"
	sp.Apply(e2e.Manifest("sim.setpoint.dev/v1", "ProviderConfig", "all, namespace: setpoint-system",
		`target: all, sharedWith: {namespaces: ["*"]}`)+e2e.Widget("a", through), "--wait")
	sp.Run("delete", "widget/a", "--abandon")
	found := sp.Run("discover", "widgets", "--provider-config", "all")
	sp.Mentions(sp.Apply(found, "--wait"), "widget.sim.setpoint.dev/a created")

	team := strings.TrimSpace(sp.Run("token", "create", "team", "--role", "editor", "-n", "default"))
	sp.Mentions(sp.RunFailing("", "discover", "widgets", "--provider-config", "all", "--token", team), "not found")
}
