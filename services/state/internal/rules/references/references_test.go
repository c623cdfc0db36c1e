package references_test

import (
	"testing"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func dependsOn(name, other string) *apiv1.Resource {
	return statetest.Managed(name, "", `"dependsOn":["`+other+`"]`)
}

func TestUsers(t *testing.T) {
	s := statetest.New(t, statetest.Managed("role/owner", ""), statetest.Managed("role/unused", ""),
		statetest.Resource("ticket/t", `{}`),
		statetest.Managed("role/base", ""), dependsOn("role/next", "role/base"),
		statetest.Managed("role/reader", `"password":{"$from":"secret/login","key":"password"}`))
	s.Change("role/owner", func(next *store.Record) { next.ConnectionSecret = "login" })
	for _, c := range []struct{ name, resource, want string }{
		{"an unused resource has none", "role/unused", ""},
		{"a dependency is in use", "role/base", "role/next"},
		{"a reader of a connection secret uses its owner", "role/owner", "role/reader"},
		{"an instance uses its definition", "kinddefinition/tickets.example.com", "ticket/t"},
	} {
		t.Run(c.name, func(t *testing.T) {
			users := references.Users(s, s.Records(c.resource), store.Filter{})[s.Record(c.resource).UID()]
			statetest.Equal(t, "the users", statetest.Names(users...), c.want)
		})
	}
}

func TestCycles(t *testing.T) {
	for _, c := range []struct {
		name string
		edit *apiv1.Resource
		want string
	}{
		{"a second path to a resource is no cycle", dependsOn("role/c", "role/a"), ""},
		{"a resource cannot need itself", dependsOn("role/a", "role/a"), "cycle: role/a → role/a"},
		{"a longer cycle is named in full", dependsOn("role/a", "role/b"), "cycle: role/a → role/b → role/a"},
		{"a child may use a plain owner", statetest.Owned(dependsOn("role/c", "role/a"), "role/a"), ""},
		{"a cycle may lead through a composite", dependsOn("role/a", "app/x"), "role/a → app/x → role/child → role/a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Managed("role/a", ""),
				dependsOn("role/b", "role/a"), statetest.Resource("app/x", `{}`))
			s.Sync("app/x", dependsOn("role/child", "role/a"))
			statetest.ExpectError(t, s.Apply(c.edit), c.want)
		})
	}
}

func TestSharing(t *testing.T) {
	const onlyApps = `{"namespaces":["team"],"through":[{"apiVersion":"example.com/v1","kind":"App"}]}`
	for _, c := range []struct {
		name, sharedWith, config string
		asChild                  bool
		want                     string
	}{
		{"a listed namespace may use a config", `{"namespaces":["team"]}`, "shared", false, ""},
		{"a star lists every namespace", `{"namespaces":["*"]}`, "shared", false, ""},
		{"another namespace may not", `{"namespaces":["other"]}`, "shared", false, "not shared with the namespace team"},
		{"a missing config reads as unshared", `{"namespaces":["*"]}`, "absent", false, "not shared with the namespace team"},
		{"a listed kind may use it for a child", onlyApps, "shared", true, ""},
		{"a direct use is then refused", onlyApps, "shared", false, "shared only with what is made by: app.example.com"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Resource("providerconfig/shared", `{"sharedWith":`+c.sharedWith+`}`),
				statetest.Resource("app/a@team", `{}`))
			user := statetest.Managed("role/r@team", "", `"providerConfigRef":{"namespace":"default","name":"`+c.config+`"}`)
			if c.asChild {
				statetest.Expect(t, s.Sync("app/a@team", user).Problem, c.want)
			} else {
				statetest.ExpectError(t, s.Apply(user), c.want)
			}
			statetest.Equal(t, "the user exists", s.Find("role/r@team") != nil, c.want == "")
		})
	}
}

func TestRenameInSpec(t *testing.T) {
	for _, c := range []struct{ name, spelling, spec, want string }{
		{"rewrites a value", "role/a", `{"x":[{"$from":"role/a","path":"spec.y"}]}`,
			`{"x":[{"$from":"role/z","path":"spec.y"}]}`},
		{"rewrites only the matching dependency", "role/a", `{"dependsOn":["role/a","role/b"]}`,
			`{"dependsOn":["role/z","role/b"]}`},
		{"leaves text alone", "role/a", `{"note":"role/a"}`, `{"note":"role/a"}`},
		{"names a config that was the default", "", `{}`, `{"providerConfigRef":{"name":"z"}}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := references.RenameInSpec(c.spec, map[string]string{c.spelling: "role/z"}, "z")
			statetest.Must(t, err)
			statetest.Equal(t, "the spec", got, c.want)
		})
	}
}
