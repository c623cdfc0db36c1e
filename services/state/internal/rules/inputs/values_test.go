package inputs_test

import (
	"slices"
	"strings"
	"testing"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
)

const (
	limitOfReady = `{"$from":"role/ready","path":"spec.forProvider.limit"}`
	fromSecret   = `{"$from":"secret/s","key":"password"}`
)

func withReadyRole(t *testing.T, more ...*apiv1.Resource) *statetest.Store {
	s := statetest.New(t, append(more, statetest.Secret("secret/s", `hunter"2`), statetest.Managed("role/ready",
		`"limit":5,"members":["a","b"]`, `"sharedWith":{"namespaces":["team"]}`))...)
	s.Converge("role/ready")
	return s
}

func TestBuiltStrings(t *testing.T) {
	members := `{"$from":"role/ready","path":"spec.forProvider.members"}`
	for _, c := range []struct{ name, given, forProvider, waiting, problem string }{
		{"$join has strings, numbers and booleans", `"note":{"$join":["n=",` + limitOfReady + `,true,1.50]}`,
			`{"note":"n=5true1.50"}`, "", ""},
		{"$json has whole values", `"note":{"$json":{"b":` + members + `,"a":[` + limitOfReady + `,null]}}`,
			`{"note":"{\"a\":[5,null],\"b\":[\"a\",\"b\"]}"}`, "", ""},
		{"they nest", `"members":[{"$join":["<",{"$json":[{"$join":["x",` + limitOfReady + `]}]},">"]}]`,
			`{"members":["<[\"x5\"]>"]}`, "", ""},
		{"a missing part leaves out the whole field",
			`"limit":1,"note":{"$json":["a",{"$from":"role/absent","path":"metadata.name"}]}`,
			`{"limit":1}`, "role/absent, which does not exist", ""},
		{"$join takes no list", `"note":{"$join":[` + members + `]}`, `{}`, "", "note: a part of $join must be"},
		{"nesting cannot multiply the size",
			`"note":` + strings.Repeat(`{"$json":`, 30) + `"\""` + strings.Repeat(`}`, 30), `{}`, "", "past the limit of 1 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := withReadyRole(t, statetest.Managed("role/r", c.given))
			m := inputs.New(s, s.Keys, nil).Managed(s.Record("role/r"))
			statetest.Equal(t, "forProvider", m.GetForProvider(), c.forProvider)
			statetest.Expect(t, m.GetWaiting(), c.waiting)
			statetest.Expect(t, m.GetProblem(), c.problem)
		})
	}
}

func TestABuiltStringWithASecretIsASecret(t *testing.T) {
	version := func(s *statetest.Store, prefix string) string {
		s.MustApply(statetest.Managed("role/r", `"password":{"$join":["`+prefix+`",{"$json":`+fromSecret+`}]}`))
		m := inputs.New(s, s.Keys, nil).Managed(s.Record("role/r"))
		statetest.Equal(t, "it is masked whole", slices.Contains(m.GetSecretValues(), prefix+`"hunter\"2"`), true)
		return m.GetInputVersions()["password"]
	}
	s := withReadyRole(t)
	first := version(s, "one:")
	statetest.Equal(t, "the same string has the same version", version(s, "one:"), first)
	statetest.Equal(t, "another literal part gives another version", version(s, "two:") != first, true)
	s.MustApply(statetest.Secret("secret/s", "other"), statetest.Secret("secret/s2", "x"))
	s.MustApply(statetest.Secret("secret/s", `hunter"2`))
	statetest.Equal(t, "a new value gives another version", version(s, "one:") != first, true)
}

func TestValuesThatAreRefused(t *testing.T) {
	for given, problem := range map[string]string{
		`"note":{"$join":["a",` + fromSecret + `]}`:                         "is not a sensitive field",
		`"note":{"$json":{"deep":[` + fromSecret + `]}}`:                    "is not a sensitive field",
		`"password":{"$join":["plain",` + limitOfReady + `]}`:               "must come from a Secret",
		`"limit":{"$join":["1"]}`:                                           "is not a string",
		`"note":{"$join":"a"}`:                                              "takes a list of parts",
		`"note":{"$join":["a",null]}`:                                       "a part of $join must be",
		`"note":{"$join":["a"],"separator":","}`:                            "must be the only field",
		`"note":{"$json":{"$from":"role/ready"}}`:                           "needs a path",
		`"note":{"$join":[{"$from":"role/r","path":"metadata.name"}]}`:      "cycle",
		`"password":{"$from":"secret/s","namespace":"team","key":"k"}`:      "cannot be read from another namespace",
		`"note":{"$from":"role/a","namespace":"A B","path":"metadata.uid"}`: "namespace must be",
	} {
		t.Run(problem, func(t *testing.T) {
			statetest.ExpectError(t, withReadyRole(t).Apply(statetest.Managed("role/r", given)), problem)
		})
	}
}

func TestAValueCrossesNamespacesOnlyWhileItIsShared(t *testing.T) {
	reader := func(name, from string) *apiv1.Resource {
		return statetest.Managed(name, `"limit":{"$from":"`+from+`","namespace":"default","path":"spec.forProvider.limit"}`)
	}
	s := withReadyRole(t, statetest.Resource("providerconfig/default@team", "{}"))
	statetest.ExpectError(t, s.Apply(reader("role/r@other", "role/ready")), "is not shared with the namespace other")
	s = withReadyRole(t, statetest.Resource("providerconfig/default@team", "{}"))
	statetest.ExpectError(t, s.Apply(reader("role/r@team", "role/absent")), "is not shared with the namespace team")

	s = withReadyRole(t, statetest.Resource("providerconfig/default@team", "{}"))
	s.MustApply(reader("role/r@team", "role/ready"))
	statetest.Equal(t, "the shared value",
		inputs.New(s, s.Keys, nil).Managed(s.Record("role/r@team")).GetForProvider(), `{"limit":5}`)

	s.MustApply(statetest.Managed("role/ready", `"limit":6`))
	m := inputs.New(s, s.Keys, nil).Managed(s.Record("role/r@team"))
	statetest.Equal(t, "the value that is no longer shared", m.GetForProvider(), `{}`)
	statetest.Expect(t, m.GetWaiting(), "is not shared with the namespace team")
}
