package compose

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

const testSpec = `{"n": 9007199254740993, "text": "${1 + 1}", "rules": [{"port": 1}], "free":
	{"huge": 123456789012345678901234567890, "unsigned": 18446744073709551615,
	"whole": 3.0, "half": 0.5, "digits": "007", "null": null}}`

func renderValue(t *testing.T, text string) (string, error) {
	t.Helper()
	r := newRig(t, "resources:"+entry("a", "A", "x", fmt.Sprintf("v: %q", text)))
	r.spec = testSpec
	desired, err := r.try()
	if err != nil {
		if len(desired.Children) > 0 {
			t.Error("an error came with children")
		}
		return "", err
	}
	if v, there := desired.Children[0].Spec.(object)["v"]; there {
		return encode(v), nil
	}
	return "left out", nil
}

func TestValues(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, text, want string }{
		{"one expression keeps its type", "${[1, true, null, {'a': 1.5}]}", `[1,true,null,{"a":1.5}]`},
		{"parts are joined as text", "${1}${true} ${'x'} ${0.5}", `"1true x 0.5"`},
		{"an empty string stays", "", `""`},
		{"an integer keeps every digit", "${self.spec.n}", "9007199254740993"},
		{"also in sums and in text", "n=${self.spec.n + 2}", `"n=9007199254740995"`},
		{"also past 64 bits", "${self.spec.free.huge} ${self.spec.free.unsigned}",
			`"123456789012345678901234567890 18446744073709551615"`},
		{"also in JSON text", "${json.encode({'n': self.spec.n, 'a': '<'})}", `"{\"a\":\"<\",\"n\":9007199254740993}"`},
		{"an object passes through", "${self.spec.free}",
			`{"digits":"007","half":0.5,"huge":123456789012345678901234567890,"null":null,` +
				`"unsigned":18446744073709551615,"whole":3}`},
		{"a whole number is an integer however it is spelled", "${lists.range(self.spec.free.whole)}", "[0,1,2]"},
		{"a spec's text is not evaluated", "${self.spec.text}!", `"${1 + 1}!"`},
		{"a literal", "$${HOME} $HOME $$ ${'$'}${1}", `"${HOME} $HOME $$ $1"`},
		{"braces and quotes", `${{'}': "{'"}['}'] + r'\' + '\'}' + """}"}"""}`, `"{'\\'}}\"}"`},
		{"a comment", "${1 // it's }\n}", "1"},
		{"an absent optional is left out", "${self.spec.?on}", "left out"},
		{"a present one is its value", "${self.spec.?rules[0].port}", "1"},
		{"also inside values", "${{'a': optional.none(), 'b': [optional.none(), optional.of(1)]}}", `{"b":[1]}`},
		{"a map's keys come in order", "${{'d': 1, 'b': 2, 'c': 3, 'a': 4, 'e': 5}.map(k, k).join()}", `"abcde"`},
		{"also with their values", "${self.spec.free.transformMap(k, v, 1).transformList(k, v, k)}",
			`["digits","half","huge","null","unsigned","whole"]`},
		{"a macro's variable hides self", "${[{'x': 1}].map(self, self.x)}", "[1]"},
		{"the hash never changes", "${hash('abc')}", `"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"`},
		{"the extensions", "${[base64.encode(b'a'), sets.contains([1, 2], [1]), 'A-b'.lowerAscii().split('-'), [2, 1, " +
			"2].distinct().sort(), '%d'.format([1]), ['bb', 'a'].sortBy(s, size(s)), 'ab'.matches('^a'), 1 != 2, 1 in [1]]}",
			`["YQ==",true,["a","b"],[1,2],"1",["a","bb"],true,true,true]`},
		{"a long loop is affordable", "${size(lists.range(20000).map(i, string(i)))}", "20000"},
		{"times are text", "${[duration('90s'), timestamp('2020-01-01T00:00:00Z')]}", `["90s","2020-01-01T00:00:00Z"]`},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := renderValue(t, c.text)
			if err != nil {
				t.Fatal(err)
			}
			equal(t, got, c.want)
		})
	}
}

func TestRenderErrorsGiveTheirLocation(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"${self.spec.on}":                   "no such key: on, at column 10 of ${self.spec.on}",
		"x${1 / (self.spec.n * 0)}":         "division by zero, at column 3 of ${1 / (self.spec.n * 0)}",
		"${self.spec.n * self.spec.n}":      "integer overflow, at column 13 of ${self.spec.n * self.spec.n}",
		"${self.spec.free.huge + 1}":        "no such overload: _+_, at column 21 of ${self.spec.free.huge + 1}",
		"x${self.spec.rules}":               "a list cannot be part of a string, in ${self.spec.rules}",
		"x${self.spec.?on}":                 "an optional without a value cannot be part of a string, in ${self.spec.?on}",
		"${{1: 2}}":                         "the keys of an object must be strings, not of the type int, in ${{1: 2}}",
		"${{'b': int, 'a': 1.0 / 0.0}}":     "JSON has no number +Inf, in ${{'b': int, 'a': 1.0 / 0.0}}",
		"${{'b': 1, 'a': 2}.map(k, {}[k])}": "no such key: a, at column 27 of ${{'b': 1, 'a': 2}.map(k, {}[k])}",
	} {
		_, err := renderValue(t, text)
		equal(t, fmt.Sprint(err), "spec.controller.config.resources[0].template.spec.v: "+want)
	}
}

// doubled binds x to seed, and then that many times to step.
func doubled(seed, step string, times int, result string) string {
	steps := strings.Repeat("cel.bind(x, "+step+", ", times)
	return "${cel.bind(x, " + seed + ", " + steps + result + strings.Repeat(")", times+1) + "}"
}

// It is not parallel, since it measures what the process allocates.
func TestLimitsApplyBeforeMemoryIsAllocated(t *testing.T) {
	text := func(result string) string { return doubled("dyn('aaaaaaaa')", "x + x", 14, result) }
	tree := func(result string) string { return doubled("dyn([1])", "[x, x, x, x]", 20, result) }
	for name, expression := range map[string]string{
		"range":         "${lists.range(self.spec.n)}",
		"nested loops":  "${lists.range(2000).map(a, lists.range(2000).map(b, 1))}",
		"doubled text":  doubled("self.spec.text", "x + x", 40, "size(x)"),
		"doubled list":  doubled("self.spec.rules", "x + x", 40, "size(x)"),
		"replace":       text("size(x.replace('a', x))"),
		"empty replace": text("size(x.replace('', x))"),
		"join":          text("size(lists.range(20000).map(i, '').join(x))"),
		"search":        text("x.indexOf(x + 'b')"),
		"pattern":       text("x.matches('(a?){1000}b')"),
		"sets":          "${sets.equivalent(lists.range(200000), lists.range(200000))}",
		"distinct":      "${lists.range(200000).distinct()}",
		"a map":         "${size(lists.range(50000).transformMap(i, v, v))}",
		"flatten":       tree("size(x.flatten(30))"),
		"format":        tree("size('%s'.format([x]))"),
		"encode":        tree("size(json.encode(x))"),
		"compare":       tree("x == x"),
		"output":        tree("x"),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := renderValue(t, expression)
		runtime.ReadMemStats(&after)
		fails(t, err, "resources[0].template.spec.v: ", "more than the limit")
		if taken := (after.TotalAlloc - before.TotalAlloc) >> 20; taken > 400 {
			t.Errorf("%s allocated %d MiB in all", name, taken)
		}
	}
}

func TestLimitsOfOneSync(t *testing.T) {
	t.Parallel()
	each := func(n int) string { return fmt.Sprintf(`forEach: {i: "${lists.range(%d)}"}`, n) }
	for _, c := range []struct{ resources, want string }{
		{entry("a", "A", "x${i}", "", each(1001)), "resources[0].forEach.i: gives 1001 items, past the limit of 1000"},
		{entry("a", "A", "x", "", `forEach: {i: "${lists.range(900)}", j: "${lists.range(900)}"}`),
			"forEach.j: gives 810000 items"},
		{entry("a", "A", "x${i}", "", each(600)) + entry("b", "B", "x${i}", "", each(600)),
			"resources[1]: gives more than the limit of 1000 children"},
		{entry("a", "A", "x${i}", "v: "+strings.Repeat("x", 20_000), each(1000)),
			"template.spec.v: the templates give more than the limit of 16 MiB"},
		{entry("a", "A", "x${i}", `v: "${size(lists.range(100000))}"`, each(1000)),
			"the expressions together cost more than the limit"},
	} {
		_, err := newRig(t, "resources:"+c.resources).try()
		fails(t, err, c.want)
	}
}
