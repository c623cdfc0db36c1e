package ownership_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/kinds/managed"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func role(name string) *apiv1.Resource { return statetest.Managed("role/"+name, "") }

func newStore(t *testing.T) *statetest.Store {
	s := statetest.New(t, role("top"), statetest.Owned(role("middle"), "role/top"),
		statetest.Owned(role("leaf"), "role/middle"),
		role("deleting"), role("elsewhere@team"), statetest.Resource("app/a", `{}`))
	s.Sync("app/a", role("rendered"))
	s.Converge("role/deleting")
	s.MustDelete("role/deleting")
	return s
}

func TestFindOwner(t *testing.T) {
	s := newStore(t)
	for _, c := range []struct{ name, resource, owner, uid, want string }{
		{"accepts a resource of the same namespace", "role/new", "role/leaf", "", ""},
		{"does not look in another namespace", "role/new", "role/elsewhere", "", "does not exist"},
		{"refuses a namesake with another UID", "role/new", "role/top", "other", "does not exist with that UID"},
		{"refuses a cycle", "role/top", "role/leaf", "", "its own owner"},
		{"refuses a composite", "role/new", "app/a", "", "cannot name a App"},
		{"refuses an owner that is being deleted", "role/new", "role/deleting", "", "is being deleted"},
		{"refuses a cluster-scoped owner", "role/new", "provider/example", "", "must share a namespace"},
	} {
		t.Run(c.name, func(t *testing.T) {
			ref := statetest.Owned(role("any"), c.owner).GetMetadata().GetOwnerReferences()[0]
			ref.Uid = c.uid
			owner, problem := ownership.FindOwner(s, s.Find(c.resource), manifest.DefaultNamespace, ref)
			statetest.Expect(t, problem, c.want)
			statetest.Equal(t, "the owner was found", statetest.Names(owner) == c.owner, c.want == "")
		})
	}
}

func TestRelations(t *testing.T) {
	s := newStore(t)
	statetest.Equal(t, "descendants", statetest.Names(ownership.Descendants(s, s.Record("role/top"))...),
		"role/middle role/leaf")
	statetest.Equal(t, "lineage", statetest.Names(ownership.Lineage(s, s.Record("role/leaf"))...),
		"role/leaf role/middle role/top")
	statetest.Equal(t, "a rendered child is composed", ownership.Composed(s, s.Record("role/rendered")), true)
	statetest.Equal(t, "a user's child is composed", ownership.Composed(s, s.Record("role/leaf")), false)
}

func TestANewResourceWithAFormerChildsNameIsNoChild(t *testing.T) {
	s := newStore(t)
	s.MustDelete("role/leaf")
	s.MustApply(role("leaf"))
	statetest.Equal(t, "children", statetest.Names(ownership.Children(s, s.Record("role/middle"))...), "")
}

func TestAChildSecretIsNoConnectionSecret(t *testing.T) {
	s := statetest.New(t, role("r"), statetest.Owned(statetest.Secret("secret/child", "x"), "role/r"))
	s.Change("role/r", func(next *store.Record) {
		_, err := managed.WriteConnectionSecret(s.Writer, next, managed.Connection{Secret: "login"})
		statetest.Must(t, err)
	})
	statetest.Equal(t, "the owner of the connection secret",
		statetest.Names(ownership.SecretOwner(s, s.Record("secret/login"))), "role/r")
	statetest.Equal(t, "the owner of the child", statetest.Names(ownership.SecretOwner(s, s.Record("secret/child"))), "")
}
