package deletion_test

import (
	"strings"
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const inDatabase = `"database":{"$from":"database/shop","path":"metadata.name"}`

func newStore(t *testing.T) *statetest.Store {
	s := statetest.New(t,
		statetest.Managed("role/plain", ""), statetest.Managed("role/adopted", ""),
		statetest.Managed("role/used", ""), statetest.Managed("role/user", "", `"dependsOn":["role/used"]`),
		statetest.Managed("database/data", ""), statetest.Managed("database/uncreated", ""),
		statetest.Managed("database/orphan", "", `"deletionPolicy":"Orphan"`),
		statetest.Managed("database/scratch", "", `"deletionPolicy":"Delete"`),
		statetest.Managed("database/shop", ""), statetest.Managed("schema/kept", inDatabase, `"deletionPolicy":"Orphan"`),
		statetest.Resource("app/a", `{}`), statetest.Resource("app/edited", `{}`),
	)
	s.Sync("app/a", statetest.Managed("database/child", ""))
	s.Sync("app/edited", statetest.Managed("database/unsynced", "", `"deletionPolicy":"Delete"`))
	s.Converge("role/plain", "role/adopted", "role/used", "role/user", "database/data", "database/orphan",
		"database/scratch", "database/shop", "schema/kept", "database/child", "database/unsynced")
	s.Change("role/adopted", func(next *store.Record) { next.Ledger.Origin = workerv1.Origin_ORIGIN_ADOPTED })
	s.MustApply(statetest.Resource("app/edited", `{"size":2}`))
	return s
}

func TestCheck(t *testing.T) {
	s := newStore(t)
	for _, c := range []struct{ name, resources, flag, want string }{
		{"allows a resource without data", "role/plain", "", ""},
		{"protects data", "database/data", "", "is protected, because it holds data"},
		{"protects an adopted resource", "role/adopted", "", "because it was adopted"},
		{"does not protect what was never created", "database/uncreated", "", ""},
		{"takes the flag as consent", "database/data", "--delete-data", ""},
		{"takes the policy as consent", "database/scratch", "", ""},
		{"needs no consent to orphan", "database/orphan", "", ""},
		{"needs no consent to abandon", "database/data", "--abandon", ""},
		{"protects the data of a child", "app/a", "", "owns database/child, which is protected"},
		{"needs no consent to release the children", "app/a", "--cascade=orphan", ""},
		{"distrusts a child's policy until the parent is synced", "app/edited", "", "has not reached database/unsynced"},
		{"refuses a resource in use, even with consent", "role/used", "--delete-data", "is in use by role/user"},
		{"allows a resource together with its user", "role/used role/user", "", ""},
		{"never destroys the container of kept data", "database/shop schema/kept", "--delete-data", "of schema/kept"},
	} {
		t.Run(c.name, func(t *testing.T) {
			request := deletion.Requested(s.Cause(consent.Delete, c.flag == "--delete-data"))
			request.Abandon = c.flag == "--abandon"
			request.OrphanChildren = c.flag == "--cascade=orphan"
			err := request.Check(s, s.Records(strings.Fields(c.resources)...), func(*store.Record) string { return "" })
			statetest.ExpectError(t, err, c.want)
		})
	}
}

func TestUnusedLeavesOutWhatARemainingResourceNeeds(t *testing.T) {
	s := newStore(t)
	free, blocker := deletion.Unused(s, s.Records("role/used", "role/plain"))
	statetest.Equal(t, "the unused resources", statetest.Names(free...), "role/plain")
	statetest.Equal(t, "the blocker", blocker, "role/used is in use by role/user")
}

func TestBlocker(t *testing.T) {
	withFinalizer := statetest.Managed("role/finalized", "")
	withFinalizer.Metadata.Finalizers = []string{"example.com/backup"}
	s := statetest.New(t, withFinalizer,
		statetest.Annotated(statetest.Managed("role/paused", ""), manifest.Paused, "true"),
		statetest.Managed("role/r", ""), statetest.Owned(statetest.Managed("role/child", ""), "role/r"),
		statetest.Managed("role/foreign@team", ""))
	for _, c := range []struct{ name, resource, users, want string }{
		{"Setpoint's own finalizer does not block", "role/r", "", ""},
		{"a user's finalizer blocks", "role/finalized", "", "example.com/backup"},
		{"a pause blocks", "role/paused", "", "it is paused"},
		{"a user blocks", "role/r", "role/paused", "its users to go: role/paused"},
		{"a child that uses its owner does not block", "role/r", "role/child", ""},
		{"a user in another namespace is not named", "role/r", "role/foreign@team", "go: a resource of another namespace"},
	} {
		t.Run(c.name, func(t *testing.T) {
			statetest.Expect(t, deletion.Blocker(s, s.Record(c.resource), s.Records(strings.Fields(c.users)...)), c.want)
		})
	}
}

func TestAwaitedChildrenExplainsAFailureBeforeAWait(t *testing.T) {
	s := statetest.New(t, statetest.Resource("app/a", `{}`))
	s.Sync("app/a", statetest.Managed("role/a", "", `"dependsOn":["role/base"]`),
		statetest.Managed("role/b", ""), statetest.Managed("role/base", ""))
	for name, reason := range map[string]string{"role/a": status.WaitingForDependency, "role/b": status.ReconcileError} {
		s.Change(name, func(next *store.Record) {
			synced := status.Condition{Type: status.Synced, Status: status.False, Reason: reason, Message: reason}
			next.Resource.Status = status.Status{Conditions: []status.Condition{synced}}.String()
		})
	}
	statetest.Expect(t, deletion.AwaitedChildren(s, s.Record("app/a")), "to go: role/a, role/b; role/b: ")
}
