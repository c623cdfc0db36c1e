package policy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/test/e2e"
)

const (
	example = "../../../examples/policy.yaml"
	denial  = "policy/roles denies it: roles may not create other roles"
)

func (sp suite) badPolicies() {
	for spec, words := range map[string][]string{
		rule("Deny", "object.spec.a ==\n  && true"):                  {"spec.rules[0].when", "line 2, column 3"},
		rule("Deny", `effect.actoin == "delete"`):                    {"line 1, column 7", "effect.actoin"},
		rule("Deny", "1 + 1"):                                        {"must give a bool"},
		rule("Deny", "effect.destructive && oldObject == null"):      {"effect.paths"},
		rule("Forbid", "true"):                                       {"spec.rules[0].action", "RequireApproval"},
		"windows: {timeZone: Berlin, open: []}":                      {"spec.windows.timeZone"},
		`windows: {timeZone: UTC, open: [{from: "9", to: "17:00"}]}`: {"spec.windows.open[0].from"},
		"rules: []": {"needs rules"},
	} {
		sp.Mentions(sp.RunFailing(policyFor("bad", roleKind, spec), "apply", "-f", "-"), words...)
	}
	secrets := policyFor("bad", "apiVersion: v1, kind: Secret", rule("RequireApproval", "true"))
	sp.Mentions(sp.RunFailing(secrets, "apply", "-f", "-"), "spec.match.kinds[0]", "not a managed kind")
	editor := sp.token("no-admin", "--role", "editor")
	sp.Mentions(sp.RunFailing("", with(editor, "apply", "-f", example)...), "only an admin may")

	sp.Apply(policyFor("misspelt", "apiVersion: postgres.setpoint.dev/v1, kind: Rolle", rule("Deny", "true")))
	sp.Mentions(sp.AwaitSynced("policy/misspelt", "DependencyNotFound"), "Rolle")

	// A policy that matches everything and cannot be evaluated denies everything, but can still be removed.
	sp.Apply(e2e.Manifest("setpoint.dev/v1", "Policy", "broken", rule("Warn", "object.spec.absent")))
	sp.Mentions(sp.RunFailing(e2e.Role("any", "forProvider: {}"), "apply", "-f", "-"),
		"policy/broken denies it", "cannot be evaluated", "absent")
}

func (sp suite) everyCommand() {
	powerful := e2e.Role("edited", "forProvider: {createRole: true}")
	sp.Apply(powerful, "--wait")
	sp.Apply(e2e.Role("edited", "forProvider: {createRole: false}"), "--wait")
	sp.Run("apply", "-f", example, "--wait")
	generation := sp.Get("role/edited").GetMetadata().GetGeneration()

	editor := filepath.Join(sp.T.TempDir(), "editor")
	// The second run saves the refused file unchanged, which ends the edit.
	const script = `#!/bin/sh
sed 's/"createRole": false/"createRole": true/' "$1" > "$1.new" && mv "$1.new" "$1"`
	sp.Must(os.WriteFile(editor, []byte(script), 0o700))
	sp.Env = append(slices.Clone(sp.Env), "SETPOINT_EDITOR="+editor)
	for _, args := range [][]string{
		{"plan", "-f", "-"},
		{"apply", "-f", "-", "--dry-run"},
		{"apply", "-f", "-"},
		{"patch", "role/edited", "-p", `{"spec": {"forProvider": {"createRole": true}}}`},
		{"edit", "role/edited", "-o", "json"},
		{"rollback", "role/edited", "--to", "1"},
	} {
		sp.Mentions(sp.RunFailing(powerful, args...), denial)
	}
	sp.Apply(policyFor("names", roleKind, rule("Deny", `object.metadata.name.startsWith("root")`)))
	sp.Mentions(sp.RunFailing("", "move", "role/edited", "root"), "policy/names denies it")

	sp.Equal("the generation", fmt.Sprint(sp.Get("role/edited").GetMetadata().GetGeneration()), fmt.Sprint(generation))
	sp.Equal("rolcreaterole", sp.column("edited", "rolcreaterole")(), "false")
}

func (sp suite) references() {
	sp.Run("apply", "-f", example)
	source := func(value bool) string {
		return e2e.Widget("source", fmt.Sprintf("forProvider: {data: {may: %t}}", value))
	}
	user := e2e.Role("referring", "forProvider: {createRole: {$from: widget/source, path: status.atProvider.data.may}}")

	// The value is not known when both are applied together, so the rule is decided before the create.
	sp.Mentions(sp.RunWithInput(source(true)+user, "plan", "-f", "-"), "policy/roles warns", "known after apply")
	sp.Apply(source(true) + user)
	sp.Mentions(sp.AwaitSynced("role/referring", "PolicyDenied"), denial)
	sp.Equal("whether the role exists", fmt.Sprint(sp.server.HasRole("referring")), "false")

	second := e2e.Role("second", "forProvider: {createRole: {$from: widget/source, path: status.atProvider.data.may}}")
	sp.Mentions(sp.RunFailing(second, "apply", "-f", "-"), denial)

	sp.Apply(source(false))
	sp.Eventually("rolcreaterole", "false", sp.column("referring", "rolcreaterole"))
	sp.AwaitSynced("role/referring", "ReconcileSuccess")
	sp.Apply(source(true))
	sp.AwaitSynced("role/referring", "PolicyDenied")
	sp.Equal("rolcreaterole", sp.column("referring", "rolcreaterole")(), "false")
	sp.Run("delete", "role/referring")

	// Neither a Secret nor a built string hides a value from a rule, and no message shows it.
	const lookup = `{"a-long-password": false}[object.spec.forProvider.password]`
	sp.Apply(policyFor("passwords", roleKind, rule("Deny", lookup)))
	built := e2e.Role("built", `forProvider: {password: {$join: [{$from: secret/word, key: password}, "-password"]}}`)
	refusal := sp.RunFailing(e2e.Secret("word", "hunter2-hunter2")+built, "apply", "-f", "-")
	sp.Mentions(refusal, "policy/passwords denies it", "cannot be evaluated")
	sp.Lacks("the refusal", refusal, "hunter2-hunter2")
	sp.Apply(e2e.Secret("word", "a-long")+built, "--wait")
}

func (sp suite) children() {
	sp.Run("apply", "-f", example)
	sp.Apply(e2e.ComposedOf("Team", "{"+roleKind+"}", `{id: it, template: {`+roleKind+`, metadata: {name: child},
    spec: {forProvider: {createRole: "${self.spec.policy == 'strong'}"}}}}`), "--wait")
	strong := e2e.InstanceOf("Team", "t", "policy: strong")
	stdout, stderr, _ := sp.Try(strong, "plan", "-f", "-")
	sp.Mentions(stdout+stderr, denial)
	sp.Apply(strong)
	sp.AwaitStatus("team/t", denial)
	sp.Equal("whether the child exists", fmt.Sprint(sp.Exists("role/child"), sp.server.HasRole("child")), "false false")
	sp.Apply(e2e.InstanceOf("Team", "t", "policy: weak"), "--wait")
	sp.Equal("rolcreaterole", sp.column("child", "rolcreaterole")(), "false")

	sp.Apply(policyFor("deletes", roleKind, rule("Deny", `effect.action == "delete"`)))
	for flag, warns := range map[string]bool{"--wait": true, "--abandon": false, "--cascade=orphan": false} {
		_, warned, err := sp.Try("", "delete", "team/t", "--dry-run", flag)
		sp.Must(err)
		sp.Equal("whether "+flag+" warns", fmt.Sprint(strings.Contains(warned, "policy/deletes denies")), fmt.Sprint(warns))
	}
}

func (sp suite) laterRule() {
	old := "---\n{" + roleKind + `, metadata: {name: old, finalizers: [example.com/keep]},
  spec: {deletionPolicy: Orphan, forProvider: {createRole: true}}}`
	sp.Apply(old, "--wait")
	sp.Run("apply", "-f", example, "--wait")
	sp.Equal("the violations", sp.Field("policy/roles", ".status.violations"), "1")
	sp.Mentions(sp.Run("get", "policy"), "VIOLATIONS")
	sp.AwaitEvent("role/old", "PolicyViolation", "roles may not create other roles")

	_, warned, err := sp.Try(old, "apply", "-f", "-")
	sp.Must(err)
	sp.Mentions(warned, "policy/roles warns")
	sp.Mentions(sp.RunFailing("", "patch", "role/old", "-p", `{"spec": {"forProvider": {"inherit": false}}}`), denial)

	sp.Run("patch", "role/old", "-p", `{"spec": {"deletionPolicy": "Delete"}}`)
	sp.Run("delete", "role/old", "--wait=false")
	sp.Run("patch", "role/old", "-p", `{"metadata": {"finalizers": null}}`)
	sp.Eventually("whether the role exists", "false", func() string { return fmt.Sprint(sp.server.HasRole("old")) })
}

func (sp suite) warnings() {
	sp.Apply(policyFor("objects", roleKind, rule("Warn", "!has(object.metadata.labels.team)")) +
		policyFor("effects", roleKind, rule("Warn", `effect.action == "create"`)))
	role := e2e.Role("warned", "forProvider: {}")
	sp.Mentions(sp.RunWithInput(role, "plan", "-f", "-"), "policy/objects warns: not so", "policy/effects warns: not so")
	_, warned, err := sp.Try(role, "apply", "-f", "-", "--wait")
	sp.Must(err)
	sp.Mentions(warned, "policy/objects warns")
	sp.AwaitEvent("role/warned", "PolicyWarning", "policy/effects")
	sp.Equal("whether the role exists", fmt.Sprint(sp.server.HasRole("warned")), "true")
}

func (sp suite) quota() {
	sp.Apply(e2e.Manifest("setpoint.dev/v1", "Policy", "small", "match: {namespaces: [small]}, quota: {resources: 2}"))
	secret := func(name string) string { return e2e.Secret(name, "irrelevant-value") }
	sp.Apply(secret("a"), "-n", "small")
	sp.Mentions(sp.RunFailing(secret("b")+e2e.Widget("c", "forProvider: {}"), "apply", "-f", "-", "-n", "small"),
		"policy/small", "would have 3", "quota of 2")
	sp.Apply(secret("a")+secret("b"), "-n", "small")
	sp.Apply(secret("outside"))
	sp.Mentions(sp.RunFailing("", "move", "secret/outside", "outside", "--to-namespace", "small"), "quota of 2")
	sp.Run("move", "secret/a", "renamed", "-n", "small")
	sp.Run("delete", "secret/b", "-n", "small")
	sp.Run("move", "secret/outside", "outside", "--to-namespace", "small")
}
