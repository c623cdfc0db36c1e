package compose

import (
	"fmt"
	"strings"
	"testing"
)

func TestErrorsOfADefinition(t *testing.T) {
	t.Parallel()
	a := func(spec string, rest ...string) string { return "resources:" + entry("a", "A", "x", spec, rest...) }
	value := func(text string) string { return a(fmt.Sprintf("v: %q", text)) }
	template := func(inside string) string { return "resources: [{id: a, template: {" + inside + "}}]" }
	const v = ".resources[0].template.spec.v: "
	for _, c := range []struct{ config, want string }{
		{"{}", ".resources: is required"},
		{"{resources: [], zeta: 1, resource: 1}",
			".resource: unknown field; the fields here are variables, resources, status"},
		{"resources: {}", ".resources: must be a list, not an object"},
		{"{resources: [], status: x}", ".status: must be an object, not a string"},
		{"resources: [{}]", ".resources[0].id: is required"},
		{"resources: [{id: a}]", ".resources[0]: must have either template or read"},
		{a("", "foreach: {}"), ".resources[0].foreach: unknown field"},
		{a("") + entry("a", "B", "y", ""), ".resources[1].id: a is taken by spec.controller.config.resources[0].id"},
		{"variables: {a: 1}\n" + a(""), ".resources[0].id: a is taken by spec.controller.config.variables.a"},
		{"variables: {b: '${a}'}\n" + a(""), ".variables.b: undeclared reference to 'a'"},
		{"resources: [{id: self}]", ".resources[0].id: self is reserved"},
		{"resources: [{id: lists}]", ".resources[0].id: lists is reserved"},
		{"resources: [{id: my-db}]", `.resources[0].id: "my-db" cannot be the name of a variable`},
		{a("", "forEach: {a: []}"), ".resources[0].forEach.a: a is taken"},
		{a("", "forEach: {}"), ".resources[0].forEach: must name a variable"},
		{a("", `forEach: {i: "${3}"}`), ".resources[0].forEach.i: must be a list, not of the type int"},
		{a("", "when: [true, self.spec.on]"),
			".resources[0].when[1]: must be a boolean, or one ${…} that gives one, not a string"},
		{a("", `readyWhen: "${1}"`), ".resources[0].readyWhen: must be a boolean, not of the type int"},
		{template("apiVersion: v1, kind: Other"),
			".resources[0].template.kind: spec.children does not list {apiVersion: v1, kind: Other}"},
		{"resources: [{id: a, read: {apiVersion: v1, kind: A}}]", ".resources[0].read.kind: spec.related does not list"},
		{"resources: [{id: a, read: {apiVersion: v1, kind: Other, name: x, selector: y}}]",
			".resources[0].read: may have name or selector, but not both"},
		{template("apiVersion: v1, kind: A"), ".resources[0].template.metadata.name: is required"},
		{template("apiVersion: v1, kind: A, metadata: {name: x, namespace: y}"),
			".resources[0].template.metadata.namespace: unknown field"},
		{value("${1 +}"), v + "Syntax error: "},
		{value("${'}"), v + "a brace or a quote is not closed in ${'}"},
		{value("${ }"), v + "${} has no expression in it"},
		{value("${1 + nope}"), v + "undeclared reference to 'nope', at column 5 of ${1 + nope}"},
		{value("${1 +\n nope}"), v + "undeclared reference to 'nope', at line 2, column 2 of ${1 +  nope}"},
		{value("${1 + 'a'}"), v + "found no matching overload for '_+_'"},
		{value("${self.spec.txet}"), v + "self.spec has no field txet (it has either, free, n, on, open, rules, text), " +
			"at column 10 of ${self.spec.txet}"},
		{value("${has(self.spec.txet)}"), v + "self.spec has no field txet"},
		{value("${self.?spec['txet']}"), v + "self.spec has no field txet"},
		{value("${[1].map(i, self.spec.rules[i].?prot)}"), v + "self.spec.rules[…] has no field prot"},
		{value("${self.spec.text.size}"), v + "self.spec.text is of the type string, and has no field size"},
		{value("${self.metadata.title}"), v + "self.metadata has no field title"},
		{a(`"${'k'}": 1`), `.resources[0].template.spec["${'k'}"]: a key cannot hold an expression`},
		{a(`z: "${z}", b: "${b}", m: "${m}"`), ".resources[0].template.spec.b: "},
		{a("", "forEach: {i: [1]}") + entry("b", "B", "x${i}", ""),
			".resources[1].template.metadata.name: undeclared reference to 'i'"},
		{value("${a.status}"), ".resources[0]: it would wait for itself: a reads a"},
		{value("${b.x}") + entry("b", "B", "y", "", `when: "${c.x}"`) + entry("c", "B", "${a.x}", ""),
			".resources[0]: it would wait for itself: a reads b reads c reads a"},
		{value(strings.Repeat("${1}", maxExpressions+1)), v + "the definition has more than the limit"},
	} {
		if _, err := define(c.config); !strings.HasPrefix(fmt.Sprint(err), string(configLocation)+c.want) {
			t.Errorf("got %v\nwant %s", err, c.want)
		}
	}
}

func TestFieldsThatTheSchemaMayHavePass(t *testing.T) {
	t.Parallel()
	newRig(t, `{resources: [], status: {v: "${[self.spec.free.x.y, self.spec.open.b, self.spec.either.b, `+
		`self.spec[self.spec.text].z, self.status.x]}"}}`)
}
