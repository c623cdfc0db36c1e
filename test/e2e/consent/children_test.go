package consent_test

import (
	"fmt"
	"strings"
	"testing"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

// oneEach returns a definition that gives each name in its spec a child of a kind.
func oneEach(kind, childKind, childSpec string) string {
	return e2e.ComposedOf(kind, "{"+childKind+"}",
		`{id: it, forEach: {name: "${self.spec.names}"}, template: {`+childKind+
			`, metadata: {name: "${name}"}, spec: {`+childSpec+`}}}`)
}

const childPolicy = `deletionPolicy: "${self.spec.policy}", forProvider: {}`

func (sp consentSuite) count(table, column, pattern string) func() string {
	return sp.server.Asking(fmt.Sprintf("SELECT count(*) FROM %s WHERE %s ~ '^%s$'", table, column, pattern))
}

func (sp consentSuite) definitionEdit() {
	shops := func(suffix string) string {
		return e2e.ComposedOf("Shop", "{"+e2e.DatabaseKind+"}",
			`{id: it, template: {`+e2e.DatabaseKind+`, metadata: {name: "${self.metadata.name}`+
				suffix+`"}, spec: {`+childPolicy+`}}}`)
	}
	names := []string{"shop1", "shop2", "shop3"}
	instances := ""
	for _, name := range names {
		instances += e2e.InstanceOf("Shop", name, "")
	}
	sp.Apply(shops("")+instances, "--wait")
	for _, name := range names {
		sp.fill(name)
	}
	sp.Mentions(sp.RunWithInput(shops("-db"), "plan", "-f", "-"),
		"database.postgres.setpoint.dev/shop1", "held for approval")

	sp.Apply(shops("-db"))
	sp.awaitHeld("shop", 3)
	sp.Mentions(sp.AwaitSynced("shop/shop1", "AwaitingApproval"), "setpoint approve database/shop1")
	sp.Mentions(sp.AwaitSynced("database/shop1", "AwaitingApproval"),
		"apply of kinddefinition/shops.example.com by admin, through shop/shop1")
	// Further passes do not change what is held.
	sp.RunFailing("", "reconcile", "database/shop2")
	sp.AwaitPolls(1)
	sp.awaitHeld("shop", 3)
	sp.Equal("the new databases", sp.count("pg_database", "datname", "shop.-db")(), "0")

	sp.Apply(shops("")+instances, "--wait")
	sp.awaitHeld("shop", 0)
	sp.AwaitSynced("database/shop1", "ReconcileSuccess")
	sp.expectFilled(true, names...)

	sp.Apply(shops("-db"))
	sp.awaitHeld("shop", 3)
	sp.Run("approve", "shop/shop1")
	sp.Eventually("the old databases", "2", sp.count("pg_database", "datname", "shop."))
	sp.expectFilled(true, "shop2", "shop3")
	sp.Apply(shops("-db"), "--delete-data")
	sp.Eventually("the old databases", "0", sp.count("pg_database", "datname", "shop."))
	sp.Eventually("the new databases", "3", sp.count("pg_database", "datname", "shop.-db"))
}

func (sp consentSuite) renamedChild() {
	const schemaKind = "apiVersion: postgres.setpoint.dev/v1, kind: Schema"
	stores := func(name string) string {
		return e2e.ComposedOf("Store", "{"+e2e.DatabaseKind+"}, {"+schemaKind+"}", fmt.Sprintf(`
  {id: db, template: {%s, metadata: {name: %s, annotations: {setpoint.dev/external-name: moved}}, spec: {%s}}},
  {id: inner, when: "${db != null}", template: {%s,
    metadata: {name: %[2]s, annotations: {setpoint.dev/external-name: app}},
    spec: {deletionPolicy: Delete, forProvider: {database: {$from: database/%[2]s, path: status.atProvider.name}}}}}`,
			e2e.DatabaseKind, name, childPolicy, schemaKind))
	}
	sp.Apply(stores("before")+e2e.InstanceOf("Store", "s", ""), "--wait")
	sp.fill("moved")
	uids := func(name string) string {
		return sp.Get("database/"+name).GetMetadata().GetUid() + " " + sp.Get("schema/"+name).GetMetadata().GetUid()
	}
	was := uids("before")
	drops := sp.server.CountStatements("DROP")

	plan := sp.RunWithInput(stores("after"), "plan", "-f", "-")
	if !strings.Contains(plan, "moved from database/before") ||
		strings.Contains(plan, "database.postgres.setpoint.dev/before") {
		sp.T.Errorf("the plan does not show one move of the database:\n%s", plan)
	}
	// The third move repeats the event of the first.
	for _, name := range []string{"after", "before", "after"} {
		sp.Apply(stores(name)+e2e.InstanceOf("Store", "s", ""), "--wait")
	}
	sp.Equal("the UIDs", uids("after"), was)
	sp.Equal("the drops", sp.server.CountStatements("DROP"), drops)
	sp.expectFilled(true, "moved")
	sp.Mentions(sp.RunFailing("", "get", "database/before"), "not found")
}

func (sp consentSuite) parentEdit() {
	tenant := func(spec string) string { return e2e.InstanceOf("Tenant", "t", spec) }
	sp.Apply(oneEach("Tenant", e2e.DatabaseKind, childPolicy)+tenant("names: [ta, tb, tc]"), "--wait")
	sp.fill("tb")
	sp.fill("tc")

	sp.Mentions(sp.RunFailing(tenant("names: [ta, tc], policy: Orphan"), "apply", "-f", "-", "--wait"),
		"setpoint approve database/tb")
	sp.Run("patch", "database/tb", "-p", `{"spec": {"deletionPolicy": "Orphan"}}`)
	sp.Run("wait", "--for=delete", "database/tb")
	sp.Apply(tenant("names: [ta, tc]"), "--wait")

	sp.Run("pause", "tenant/t")
	sp.Apply(tenant("names: [ta, tc], policy: Orphan"))
	sp.Apply(tenant("names: [ta], policy: Orphan"))
	sp.Run("resume", "tenant/t")
	sp.AwaitSynced("database/tc", "AwaitingApproval")
	sp.Apply(tenant("names: [ta, tc]"), "--wait")
	sp.expectFilled(true, "tb", "tc")

	sp.Apply(tenant("names: [ta]"), "--delete-data", "--wait")
	sp.Equal("whether the database is left", fmt.Sprint(sp.server.HasDatabase("tc")), "false")
}

func (sp consentSuite) outdatedApproval() {
	lease := func(name, names string) string { return e2e.InstanceOf("Lease", name, "names: ["+names+"]") }
	approveWhilePaused := func() {
		sp.AwaitSynced("database/leased", "AwaitingApproval")
		sp.Run("pause", "lease/first")
		sp.Run("approve", "database/leased")
	}
	sp.Apply(oneEach("Lease", e2e.DatabaseKind, childPolicy)+lease("first", "leased"), "--wait")
	sp.fill("leased")
	sp.Apply(lease("first", ""))

	approveWhilePaused()
	sp.Apply(lease("first", "leased"))
	sp.Apply(lease("first", ""))
	sp.Run("resume", "lease/first")

	approveWhilePaused()
	sp.Run("delete", "lease/first", "--cascade=orphan", "--wait=false")
	_, _, _ = sp.Try("", "resume", "lease/first") // It may have gone already.
	sp.Run("wait", "--for=delete", "lease/first")
	sp.Apply(lease("second", "leased"), "--adopt", "--wait")
	sp.Mentions(sp.RunFailing(lease("second", ""), "apply", "-f", "-", "--wait"), "setpoint approve database/leased")
	sp.expectFilled(true, "leased")

	sp.Run("pause", "lease/second")
	sp.Run("approve", "database/leased")
	sp.Run("resume", "lease/second")
	sp.Eventually("the databases", "0", sp.count("pg_database", "datname", "leased"))
}

func (sp consentSuite) releasedContents() {
	sp.Apply(e2e.Database("outer", "forProvider: {}"), "--wait")
	sp.Apply(e2e.Manifest("postgres.setpoint.dev/v1", "Schema", "paused", "forProvider: {database: outer}"), "--wait")
	sp.Run("pause", "database/outer")
	sp.Run("delete", "database/outer", "--delete-data", "--wait=false")
	sp.Run("pause", "schema/paused")
	sp.Run("resume", "database/outer")
	sp.Mentions(sp.AwaitSynced("database/outer", "AwaitingApproval"), "schema/paused")

	sp.Run("delete", "schema/paused", "--abandon")
	sp.Eventually("the databases", "0", sp.count("pg_database", "datname", "outer"))
}

func (sp consentSuite) nested() {
	inner := e2e.ComposedOf("Inner", "{"+e2e.DatabaseKind+"}",
		`{id: it, template: {`+e2e.DatabaseKind+`, metadata: {name: "${self.metadata.name}"}, spec: {`+childPolicy+`}}}`)
	outer := func(names string) string { return e2e.InstanceOf("Outer", "o", "names: ["+names+"]") }
	sp.Apply(inner+oneEach("Outer", "apiVersion: example.com/v1, kind: Inner", "")+outer("na, nb, nc"), "--wait")
	sp.fill("nb")

	sp.Mentions(sp.RunFailing(outer("na, nc"), "apply", "-f", "-", "--wait"), "setpoint approve database/nb")
	sp.expectFilled(true, "nb")
	sp.Run("approve", "database/nb")
	sp.Run("wait", "--for=delete", "inner/nb")
	sp.Apply(outer("na"), "--delete-data", "--wait")
	sp.Equal("the databases", sp.count("pg_database", "datname", "n[abc]")(), "1")
	sp.Mentions(sp.Run("audit", "database/nc"), "delete", "apply of outer/o by admin, through inner/nc")
}

func (sp consentSuite) nestedUndo() {
	entry := func(kind, name, spec string) string {
		return `{id: it, template: {` + kind + `, metadata: {name: "` + name + `"}, spec: {` + spec + `}}}`
	}
	const shelfKind = "apiVersion: example.com/v1, kind: Shelf"
	shelf := e2e.ComposedOf("Shelf", "{"+e2e.DatabaseKind+"}",
		entry(e2e.DatabaseKind, "${self.spec.names[0]}", childPolicy))
	cabinet := e2e.ComposedOf("Cabinet", "{"+shelfKind+"}",
		entry(shelfKind, "${self.metadata.name}", `names: "${self.spec.names}"`))
	sp.Apply(shelf+cabinet+e2e.InstanceOf("Cabinet", "c", "names: [shelved]"), "--wait")
	sp.fill("shelved")

	sp.Mentions(sp.RunFailing(e2e.InstanceOf("Cabinet", "c", "names: [other]"), "apply", "-f", "-", "--wait"),
		"setpoint approve database/shelved")
	sp.Apply(e2e.InstanceOf("Cabinet", "c", "names: [shelved]"), "--wait")
	sp.expectFilled(true, "shelved")
}

func (sp consentSuite) limitedDefinition() {
	logins := func(when string) string {
		return e2e.ComposedOf("Login", "{"+e2e.RoleKind+"}",
			`{id: it, when: "${`+when+`}", template: {`+e2e.RoleKind+
				`, metadata: {name: "${self.metadata.name}"}, spec: {forProvider: {}}}}`)
	}
	all := logins("true")
	roles := sp.count("pg_roles", "rolname", "login.")
	for i := range 4 {
		all += e2e.InstanceOf("Login", fmt.Sprint("login", i), "")
	}
	sp.Apply(all, "--wait")

	sp.Apply(logins("false"), "--max-deletes", "1")
	sp.awaitHeld("login", 3)
	sp.Eventually("the roles", "3", roles)
	sp.Mentions(sp.Run("audit", "role"), "apply of kinddefinition/logins.example.com by admin")
	held := sp.heldSteps("login")[0].GetResource().GetName()
	sp.Mentions(sp.AwaitSynced("role/"+held, "AwaitingApproval"), "--max-deletes 1")
	sp.Run("approve", "role/"+held)
	sp.Eventually("the roles", "2", roles)

	drops := sp.server.CountStatements("DROP ROLE")
	sp.Apply(logins("true"))
	sp.awaitHeld("login", 0)
	sp.Eventually("the roles", "4", roles)
	sp.Equal("the drops since the undo", sp.server.CountStatements("DROP ROLE"), drops)
}

func (sp consentSuite) limitedPrune() {
	stays := e2e.Widget("stays", "forProvider: {}")
	sp.Apply(oneEach("Crew", e2e.RoleKind, "forProvider: {}"), "--wait")
	sp.Apply(stays+e2e.InstanceOf("Crew", "c", "names: [crew1, crew2, crew3]"), "--set", "crews", "--wait")
	roles := sp.count("pg_roles", "rolname", "crew.")

	// The parent is the first of the two deletes.
	sp.Apply(stays, "--set", "crews", "--prune", "--max-deletes", "2")
	sp.awaitHeld("crew", 2)
	sp.Eventually("the roles", "2", roles)
	sp.Mentions(sp.AwaitSynced("crew/c", "AwaitingApproval"), "setpoint approve role/crew")
	sp.Run("approve", "crew/c")
	sp.Eventually("the roles", "0", roles)
}

func (sp consentSuite) whoMayApprove() {
	locker := func(names string) string { return e2e.InstanceOf("Locker", "l", "names: ["+names+"]") }
	sp.Apply(oneEach("Locker", e2e.DatabaseKind, childPolicy)+locker("la, lb"), "--wait")
	sp.fill("lb")
	as := func(flags ...string) []string {
		return []string{"--token", strings.TrimSpace(sp.Run(append([]string{"token", "create"}, flags...)...))}
	}

	// A definition affects every namespace, but its author's consent covers only the author's own.
	outsider := as("--role", "editor", "-n", "other", "--grant", "definitions")
	empty := e2e.ComposedOf("Locker", "{"+e2e.DatabaseKind+"}",
		`{id: it, when: "${false}", template: {`+e2e.DatabaseKind+`, metadata: {name: none}, spec: {forProvider: {}}}}`)
	sp.Apply(empty, append(outsider, "--delete-data")...)
	sp.awaitHeld("locker", 2)
	sp.Apply(empty, append(outsider, "--delete-data")...)
	sp.Apply(oneEach("Locker", e2e.DatabaseKind, childPolicy) + locker("la"))
	sp.awaitHeld("locker", 1)

	for _, token := range [][]string{
		outsider, as("--role", "viewer"), as("--role", "planner"), as("--role", "editor", "--kind", "widget"),
	} {
		sp.RunFailing("", append([]string{"approve", "locker/l", "-n", "default"}, token...)...)
	}
	sp.expectFilled(true, "lb")
	sp.Run(append([]string{"approve", "locker/l"}, as("--role", "editor", "--kind", "locker")...)...)
	sp.Eventually("the databases", "1", sp.count("pg_database", "datname", "l[ab]"))
}

func TestAWaitDoesNotFailOnAHoldThatItsEditUndoes(t *testing.T) {
	t.Parallel()
	sp, _ := e2e.StartWithPostgres(t)
	sp.AddProvider("compose")
	shops := func(encoding string) string {
		return oneEach("Shop", e2e.DatabaseKind, "replacePolicy: Replace, forProvider: {encoding: "+encoding+"}")
	}
	sp.Apply(shops("UTF8")+e2e.InstanceOf("Shop", "s", "names: [orders]"), "--wait")
	sp.Apply(shops("SQL_ASCII"))
	sp.AwaitSynced("shop/s", "AwaitingApproval")

	sp.StopWorkers()
	sp.Apply(shops("UTF8"))
	left, err := sp.Client.ListDependants(t.Context(),
		&apiv1.ListDependantsRequest{Uids: []string{sp.UID("kinddefinition/shops.example.com")}})
	sp.Must(err)
	sp.Equal("the dependants", fmt.Sprint(len(left.GetResources()), " ", left.GetResources()[0].GetKind()), "1 Shop")

	sp.AddWorker()
	sp.Apply(shops("UTF8"), "--wait")
}
