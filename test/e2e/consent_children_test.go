package e2e

import (
	"fmt"
	"strings"
)

const (
	databaseKind = "apiVersion: postgres.setpoint.dev/v1, kind: Database"
	roleKind     = "apiVersion: postgres.setpoint.dev/v1, kind: Role"
)

// composedOf returns the definition of a kind whose spec has a list of names and a policy. Children and entries are flow YAML.
func composedOf(kind, children, entries string) string {
	return fmt.Sprintf(`---
{apiVersion: setpoint.dev/v1, kind: KindDefinition, metadata: {name: %ss.example.com}, spec: {apiVersion: example.com/v1, kind: %s,
  schema: {type: object, properties: {names: {type: array, items: {type: string}}, policy: {type: string, default: Delete}}},
  children: [%s], controller: {provider: compose, config: {resources: [%s]}}}}
`, strings.ToLower(kind), kind, children, entries)
}

// oneEach returns a definition that gives each name in its spec a child of a kind.
func oneEach(kind, childKind, childSpec string) string {
	return composedOf(kind, "{"+childKind+"}",
		`{id: it, forEach: {name: "${self.spec.names}"}, template: {`+childKind+`, metadata: {name: "${name}"}, spec: {`+childSpec+`}}}`)
}

const childPolicy = `deletionPolicy: "${self.spec.policy}", forProvider: {}`

func instanceOf(kind, name, spec string) string { return managed("example.com/v1", kind, name, spec) }

func (w consentWorld) count(table, column, pattern string) func() string {
	return w.server.asks(fmt.Sprintf("SELECT count(*) FROM %s WHERE %s ~ '^%s$'", table, column, pattern))
}

func (w consentWorld) definitionEdit() {
	shops := func(suffix string) string {
		return composedOf("Shop", "{"+databaseKind+"}",
			`{id: it, template: {`+databaseKind+`, metadata: {name: "${self.metadata.name}`+suffix+`"}, spec: {`+childPolicy+`}}}`)
	}
	names, instances := []string{"shop1", "shop2", "shop3"}, ""
	for _, name := range names {
		instances += instanceOf("Shop", name, "")
	}
	w.apply(shops("")+instances, "--wait")
	for _, name := range names {
		w.fill(name)
	}
	w.mentions(w.feed(shops("-db"), "plan", "-f", "-"), "database.postgres.setpoint.dev/shop1", "held for approval")

	w.apply(shops("-db"))
	w.awaitHeld("shop", 3)
	w.mentions(w.awaitSynced("shop/shop1", "AwaitingApproval"), "setpoint approve database/shop1")
	w.mentions(w.awaitSynced("database/shop1", "AwaitingApproval"), "apply of kinddefinition/shops.example.com by admin, through shop/shop1")
	// Passes go on, and leave the hold as it is.
	w.refused("", "reconcile", "database/shop2")
	w.awaitPolls(1)
	w.awaitHeld("shop", 3)
	w.equal("the new databases", w.count("pg_database", "datname", "shop.-db")(), "0")

	w.apply(shops("")+instances, "--wait")
	w.awaitHeld("shop", 0)
	w.awaitSynced("database/shop1", "ReconcileSuccess")
	w.expectFilled(true, names...)

	w.apply(shops("-db"))
	w.awaitHeld("shop", 3)
	w.run("approve", "shop/shop1")
	w.eventually("the old databases", "2", w.count("pg_database", "datname", "shop."))
	w.expectFilled(true, "shop2", "shop3")
	w.apply(shops("-db"), "--delete-data")
	w.eventually("the old databases", "0", w.count("pg_database", "datname", "shop."))
	w.eventually("the new databases", "3", w.count("pg_database", "datname", "shop.-db"))
}

func (w consentWorld) renamedChild() {
	const schemaKind = "apiVersion: postgres.setpoint.dev/v1, kind: Schema"
	stores := func(name string) string {
		return composedOf("Store", "{"+databaseKind+"}, {"+schemaKind+"}", fmt.Sprintf(`
  {id: db, template: {%s, metadata: {name: %s, annotations: {setpoint.dev/external-name: moved}}, spec: {%s}}},
  {id: inner, when: "${db != null}", template: {%s, metadata: {name: %[2]s, annotations: {setpoint.dev/external-name: app}},
    spec: {deletionPolicy: Delete, forProvider: {database: {$from: database/%[2]s, path: status.atProvider.name}}}}}`,
			databaseKind, name, childPolicy, schemaKind))
	}
	w.apply(stores("before")+instanceOf("Store", "s", ""), "--wait")
	w.fill("moved")
	uids := func(name string) string {
		return w.get("database/"+name).GetMetadata().GetUid() + " " + w.get("schema/"+name).GetMetadata().GetUid()
	}
	was, drops := uids("before"), w.server.sent("DROP")

	plan := w.feed(stores("after"), "plan", "-f", "-")
	if !strings.Contains(plan, "moved from database/before") || strings.Contains(plan, "database.postgres.setpoint.dev/before") {
		w.t.Errorf("the plan does not show one move of the database:\n%s", plan)
	}
	// The third move repeats the event of the first.
	for _, name := range []string{"after", "before", "after"} {
		w.apply(stores(name)+instanceOf("Store", "s", ""), "--wait")
	}
	w.equal("the UIDs", uids("after"), was)
	w.equal("the drops", w.server.sent("DROP"), drops)
	w.expectFilled(true, "moved")
	w.mentions(w.refused("", "get", "database/before"), "not found")
}

func (w consentWorld) parentEdit() {
	tenant := func(spec string) string { return instanceOf("Tenant", "t", spec) }
	w.apply(oneEach("Tenant", databaseKind, childPolicy)+tenant("names: [ta, tb, tc]"), "--wait")
	w.fill("tb")
	w.fill("tc")

	w.mentions(w.refused(tenant("names: [ta, tc], policy: Orphan"), "apply", "-f", "-", "--wait"), "setpoint approve database/tb")
	w.run("patch", "database/tb", "-p", `{"spec": {"deletionPolicy": "Orphan"}}`)
	w.run("wait", "--for=delete", "database/tb")
	w.apply(tenant("names: [ta, tc]"), "--wait")

	w.run("pause", "tenant/t")
	w.apply(tenant("names: [ta, tc], policy: Orphan"))
	w.apply(tenant("names: [ta], policy: Orphan"))
	w.run("resume", "tenant/t")
	w.awaitSynced("database/tc", "AwaitingApproval")
	w.apply(tenant("names: [ta, tc]"), "--wait")
	w.expectFilled(true, "tb", "tc")

	w.apply(tenant("names: [ta]"), "--delete-data", "--wait")
	w.equal("whether the database is left", fmt.Sprint(w.server.hasDatabase("tc")), "false")
}

func (w consentWorld) nested() {
	inner := composedOf("Inner", "{"+databaseKind+"}", `{id: it, template: {`+databaseKind+`, metadata: {name: "${self.metadata.name}"}, spec: {`+childPolicy+`}}}`)
	outer := func(names string) string { return instanceOf("Outer", "o", "names: ["+names+"]") }
	w.apply(inner+oneEach("Outer", "apiVersion: example.com/v1, kind: Inner", "")+outer("na, nb, nc"), "--wait")
	w.fill("nb")

	w.mentions(w.refused(outer("na, nc"), "apply", "-f", "-", "--wait"), "setpoint approve database/nb")
	w.expectFilled(true, "nb")
	w.run("approve", "database/nb")
	w.run("wait", "--for=delete", "inner/nb")
	w.apply(outer("na"), "--delete-data", "--wait")
	w.equal("the databases", w.count("pg_database", "datname", "n[abc]")(), "1")
	w.mentions(w.run("audit", "database/nc"), "delete", "apply of outer/o by admin, through inner/nc")
}

func (w consentWorld) nestedUndo() {
	entry := func(kind, name, spec string) string {
		return `{id: it, template: {` + kind + `, metadata: {name: "` + name + `"}, spec: {` + spec + `}}}`
	}
	const shelfKind = "apiVersion: example.com/v1, kind: Shelf"
	shelf := composedOf("Shelf", "{"+databaseKind+"}", entry(databaseKind, "${self.spec.names[0]}", childPolicy))
	cabinet := composedOf("Cabinet", "{"+shelfKind+"}", entry(shelfKind, "${self.metadata.name}", `names: "${self.spec.names}"`))
	w.apply(shelf+cabinet+instanceOf("Cabinet", "c", "names: [shelved]"), "--wait")
	w.fill("shelved")

	w.mentions(w.refused(instanceOf("Cabinet", "c", "names: [other]"), "apply", "-f", "-", "--wait"), "setpoint approve database/shelved")
	w.apply(instanceOf("Cabinet", "c", "names: [shelved]"), "--wait")
	w.expectFilled(true, "shelved")
}

func (w consentWorld) limitedDefinition() {
	logins := func(when string) string {
		return composedOf("Login", "{"+roleKind+"}",
			`{id: it, when: "${`+when+`}", template: {`+roleKind+`, metadata: {name: "${self.metadata.name}"}, spec: {forProvider: {}}}}`)
	}
	all, roles := logins("true"), w.count("pg_roles", "rolname", "login.")
	for i := range 4 {
		all += instanceOf("Login", fmt.Sprint("login", i), "")
	}
	w.apply(all, "--wait")

	w.apply(logins("false"), "--max-deletes", "1")
	w.awaitHeld("login", 3)
	w.eventually("the roles", "3", roles)
	w.mentions(w.run("audit", "role"), "apply of kinddefinition/logins.example.com by admin")
	held := w.heldSteps("login")[0].GetResource().GetName()
	w.mentions(w.awaitSynced("role/"+held, "AwaitingApproval"), "--max-deletes 1")
	w.run("approve", "role/"+held)
	w.eventually("the roles", "2", roles)

	drops := w.server.sent("DROP ROLE")
	w.apply(logins("true"))
	w.awaitHeld("login", 0)
	w.eventually("the roles", "4", roles)
	w.equal("the drops since the undo", w.server.sent("DROP ROLE"), drops)
}

func (w consentWorld) limitedPrune() {
	stays := widget("stays", "forProvider: {}")
	w.apply(oneEach("Crew", roleKind, "forProvider: {}"), "--wait")
	w.apply(stays+instanceOf("Crew", "c", "names: [crew1, crew2, crew3]"), "--set", "crews", "--wait")
	roles := w.count("pg_roles", "rolname", "crew.")

	// The parent is the first of the two deletes.
	w.apply(stays, "--set", "crews", "--prune", "--max-deletes", "2")
	w.awaitHeld("crew", 2)
	w.eventually("the roles", "2", roles)
	w.mentions(w.awaitSynced("crew/c", "AwaitingApproval"), "setpoint approve role/crew")
	w.run("approve", "crew/c")
	w.eventually("the roles", "0", roles)
}

func (w consentWorld) whoMayApprove() {
	locker := func(names string) string { return instanceOf("Locker", "l", "names: ["+names+"]") }
	w.apply(oneEach("Locker", databaseKind, childPolicy)+locker("la, lb"), "--wait")
	w.fill("lb")
	as := func(flags ...string) []string {
		return []string{"--token", strings.TrimSpace(w.run(append([]string{"token", "create"}, flags...)...))}
	}

	// A definition reaches every namespace, and its author's consent does not.
	outsider := as("--role", "editor", "-n", "other", "--grant", "definitions")
	empty := composedOf("Locker", "{"+databaseKind+"}", `{id: it, when: "${false}", template: {`+databaseKind+`, metadata: {name: none}, spec: {forProvider: {}}}}`)
	w.apply(empty, append(outsider, "--delete-data")...)
	w.awaitHeld("locker", 2)
	w.apply(empty, append(outsider, "--delete-data")...)
	w.apply(oneEach("Locker", databaseKind, childPolicy) + locker("la"))
	w.awaitHeld("locker", 1)

	for _, token := range [][]string{outsider, as("--role", "viewer"), as("--role", "planner"), as("--role", "editor", "--kind", "widget")} {
		w.refused("", append([]string{"approve", "locker/l", "-n", "default"}, token...)...)
	}
	w.expectFilled(true, "lb")
	w.run(append([]string{"approve", "locker/l"}, as("--role", "editor", "--kind", "locker")...)...)
	w.eventually("the databases", "1", w.count("pg_database", "datname", "l[ab]"))
}
