package policy_test

import (
	"fmt"
	"time"

	"github.com/setpoint/setpoint/test/e2e"
)

const held = "AwaitingApproval"

func limited(name string, limit int) string {
	return e2e.Role(name, fmt.Sprintf("forProvider: {connectionLimit: %d}", limit))
}

func (sp suite) driftRepair() {
	const repairs = `effect.cause == "drift repair" && "connectionLimit" in effect.paths`
	sp.Apply(policyFor("repairs", roleKind, rule("RequireApproval", repairs))+limited("drifting", 5), "--wait")
	sp.Apply(limited("drifting", 6), "--wait")
	limit := sp.column("drifting", "rolconnlimit")

	// An approval is for one repair.
	for range 2 {
		sp.server.SQL("ALTER ROLE drifting CONNECTION LIMIT 50")
		sp.Mentions(sp.RunWithInput(limited("drifting", 6), "plan", "-f", "-"), "policy/repairs requires", "held")
		sp.Mentions(sp.AwaitSynced("role/drifting", held), "policy/repairs", "drift repair")
		sp.Mentions(sp.Run("approvals"), "update of connectionLimit", "policy/repairs")
		sp.Equal("the limit", limit(), "50")
		sp.Run("approve", "role/drifting", "--wait")
		sp.Equal("the limit", limit(), "6")
	}

	sp.Apply(policyFor("repairs", roleKind, rule("Deny", repairs)))
	sp.server.SQL("ALTER ROLE drifting CONNECTION LIMIT 50")
	sp.Mentions(sp.AwaitSynced("role/drifting", "PolicyDenied"), "policy/repairs denies it")
	plan, _, err := sp.Try(limited("drifting", 6), "plan", "-f", "-")
	sp.Mentions(fmt.Sprint(plan, err), "policy/repairs denies it", "exit status 1")
	sp.RunFailing("", "approve", "role/drifting")
	sp.Equal("the limit", limit(), "50")
	sp.Run("delete", "policy/repairs")
	sp.Eventually("the limit", "6", limit)
}

func (sp suite) secondPerson() {
	sp.Run("apply", "-f", example)
	alice := sp.token("alice", "--role", "admin", "--for", "alice@example.com")
	laptop := sp.token("alice-laptop", "--role", "editor", "--for", "Alice@example.com")
	script := sp.token("alice-script", with(alice, "--role", "editor")...)
	bob := sp.token("bob", "--role", "editor")
	sp.Apply(e2e.Role("production", "forProvider: {}"), "--wait")
	sp.Run("label", "role/production", "env=prod")
	sp.Mentions(sp.RunFailing("", "label", "role/production", "env-"), "keeps its label")
	_, warned, err := sp.Try("", "delete", "role/production", "--dry-run")
	sp.Must(err)
	sp.Mentions(warned, "the delete of role/production", "takes a second person")

	sp.Mentions(sp.RunFailing("", with(alice, "delete", "role/production")...),
		"deleting a production role takes a second person", "setpoint approve role/production")
	for _, own := range [][]string{alice, laptop, script} {
		sp.Mentions(sp.RunFailing("", with(own, "approve", "role/production")...), "an author of the change")
		sp.Mentions(sp.Run(with(own, "approvals", "-o", "yaml")...), "mayApprove: false", "action: RequireApproval")
	}
	sp.RunFailing("", with(alice, "approve", "role/production", "--override", "because")...)
	sp.RunFailing("", with(alice, "delete", "role/production", "--delete-data")...)
	sp.AwaitSynced("role/production", held)
	sp.Equal("whether the role exists", fmt.Sprint(sp.server.HasRole("production")), "true")

	sp.Run(with(bob, "approve", "role/production", "--wait")...)
	sp.Equal("whether the role exists", fmt.Sprint(sp.server.HasRole("production")), "false")
	sp.Mentions(sp.Run("audit", "role/production"), "bob", "approved", "policy/roles", "by alice")
}

func (sp suite) approvedEdit() {
	const raises = "oldObject != null && " +
		"object.spec.forProvider.connectionLimit > oldObject.spec.forProvider.connectionLimit"
	sp.Apply(policyFor("raises", roleKind, rule("RequireApproval", raises))+limited("raised", 5), "--wait")
	carol, dave, erin := sp.token("carol", "--role", "editor"), sp.token("dave", "--role", "editor"),
		sp.token("erin", "--role", "editor")
	limit := sp.column("raised", "rolconnlimit")
	id := func() string { return sp.Run("approvals", "role/raised", "-o", "jsonpath={.items[0].id}") }

	sp.Mentions(sp.RunWithInput(limited("raised", 50), "plan", "-f", "-"), "policy/raises requires")
	sp.Apply(limited("raised", 50), carol...)
	sp.AwaitSynced("role/raised", held)
	first := id()

	// Neither a later edit that needs no approval by itself nor --delete-data gets the first one through.
	sp.Run(with(dave, "patch", "role/raised", "-p", `{"spec": {"forProvider": {"inherit": false}}}`, "--delete-data")...)
	sp.AwaitSynced("role/raised", held)
	sp.Equal("whether the step has its old id", fmt.Sprint(id() == first), "false")
	sp.RunFailing("", with(carol, "approve", "role/raised")...)
	sp.RunFailing("", with(dave, "approve", "role/raised")...)
	sp.Equal("the limit", limit(), "5")
	sp.Run(with(erin, "approve", "role/raised", "--wait")...)
	sp.Equal("the limit", limit(), "50")

	// An edit that is undone needs no approval, and leaves none behind for the next.
	sp.Apply(limited("raised", 60), carol...)
	sp.AwaitSynced("role/raised", held)
	sp.Apply(limited("raised", 50), with(carol, "--wait")...)
	sp.Apply(limited("raised", 7), with(carol, "--wait")...)
	sp.Equal("the limit", limit(), "7")
}

func (sp suite) replacement() {
	encoded := func(encoding string) string {
		return e2e.Database("replaced", "replacePolicy: Replace, forProvider: {encoding: "+encoding+"}")
	}
	sp.Apply(encoded("UTF8"), "--wait")
	sp.Apply(policyFor("all", e2e.DatabaseKind, rule("RequireApproval", `effect.action != "update"`)))
	encoding := sp.server.Asking("SELECT pg_encoding_to_char(encoding) FROM pg_database WHERE datname = 'replaced'")
	frank := sp.token("frank", "--role", "editor")
	sp.Mentions(sp.RunFailing(encoded("SQL_ASCII"), with(frank, "apply", "-f", "-", "--delete-data", "--wait")...),
		"policy/all", "would lose")
	sp.Apply(encoded("SQL_ASCII"), with(frank, "--delete-data")...)
	sp.AwaitSynced("database/replaced", held)
	sp.Equal("the encoding", encoding(), "UTF8")
	sp.Run("approve", "database/replaced", "--wait")
	sp.Equal("the encoding", encoding(), "SQL_ASCII")
}

func (sp suite) windows() {
	// The window lasts for four hours, from some hours after now.
	window := func(hours int, writes string) string {
		from := time.Now().UTC().Add(time.Duration(hours+9) * time.Hour)
		return policyFor("hours", roleKind, fmt.Sprintf(
			`windows: {timeZone: Asia/Tokyo, writes: %s, open: [{from: %q, to: %q}]}`,
			writes, from.Format("15:04"), from.Add(4*time.Hour).Format("15:04")))
	}
	sp.Apply(window(-2, "All")+limited("timed", 1), "--wait")
	limit := sp.column("timed", "rolconnlimit")

	sp.Apply(window(2, "All"))
	sp.Mentions(sp.RunWithInput(limited("timed", 2), "plan", "-f", "-"), "policy/hours makes it wait until")
	sp.Apply(limited("timed", 2))
	sp.Mentions(sp.AwaitSynced("role/timed", held), "no change window is open", "--override")
	sp.RunFailing("", "approve", "role/timed")
	sp.RunFailing("", with(sp.token("grace", "--role", "editor"), "approve", "role/timed", "--override", "I say so")...)
	sp.Equal("the limit", limit(), "1")
	sp.Run("approve", "role/timed", "--override", "incident 7", "--wait")
	sp.Equal("the limit", limit(), "2")
	sp.Mentions(sp.Run("audit", "role/timed"), "overrode", "incident 7")

	sp.Apply(limited("timed", 3))
	sp.AwaitSynced("role/timed", held)
	sp.Apply(window(2, "Destructive"))
	sp.Eventually("the limit", "3", limit)
}

func (sp suite) budget() {
	sp.AddWorker()
	var databases string
	for i := range 5 {
		databases += e2e.Database(fmt.Sprint("budgeted", i), "deletionPolicy: Delete, forProvider: {}")
	}
	budget := func(steps int) string {
		return policyFor("budget", e2e.DatabaseKind, fmt.Sprintf("budget: {destructiveStepsPerHour: %d}", steps))
	}
	sp.Apply(budget(2)+databases, "--wait")
	left := sp.server.Asking("SELECT count(*) FROM pg_database WHERE datname ~ '^budgeted'")
	awaitHeld := func(count string) {
		sp.Eventually("the held steps", count, func() string { return sp.Run("status", "-o", "jsonpath={.heldSteps}") })
		sp.Eventually("the databases", count, left)
	}
	sp.RunWithInput(databases, "delete", "-f", "-", "--wait=false")
	awaitHeld("3")
	sp.Mentions(sp.Run("approvals"), "policy/budget makes it wait until", "2 an hour")

	// A higher budget still counts the steps that have been made.
	sp.Apply(budget(3))
	awaitHeld("2")
	sp.Run("approve", "database", "--all", "--override", "the migration has to finish", "--wait")
	sp.Equal("the databases", left(), "0")
}
