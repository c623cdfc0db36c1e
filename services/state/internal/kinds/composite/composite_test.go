package composite_test

import (
	"slices"
	"strings"
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

func role(name string) *apiv1.Resource { return statetest.Managed("role/"+name, "") }

func database(name string) *apiv1.Resource {
	return statetest.Annotated(statetest.Managed("database/"+name, "", `"deletionPolicy":"Delete"`),
		manifest.ExternalName, "shop")
}

// newApp returns a store in which app/a has the children database/d and role/r.
func newApp(t *testing.T) *statetest.Store {
	s := statetest.New(t, statetest.Resource("app/a", `{}`), role("stranger"))
	s.Sync("app/a", database("d"), role("r"))
	s.Converge("database/d", "role/r")
	s.Sync("app/a", database("d"), role("r"))
	return s
}

// liveChildren lists the children of app/a that are not being deleted.
func liveChildren(s *statetest.Store) string {
	return statetest.Names(slices.DeleteFunc(ownership.Children(s, s.Record("app/a")), (*store.Record).Deleting)...)
}

func TestSync(t *testing.T) {
	const unchanged = "database/d role/r"
	list := func(children ...*apiv1.Resource) []*apiv1.Resource { return children }
	for _, c := range []struct {
		name                      string
		deleteData                bool
		answer                    []*apiv1.Resource
		children, reason, message string
	}{
		{"creates a child", false, list(database("d"), role("r"), role("x")),
			unchanged + " role/x", status.ReconcileSuccess, ""},
		{"drops a child without data", false, list(database("d")), "database/d", status.ReconcileSuccess, ""},
		{"changes no child while a protected drop is held", false, list(role("x")),
			unchanged, status.AwaitingApproval, "database/d: the delete is held"},
		{"drops a protected child with consent", true, list(role("r")), "role/r", status.ReconcileSuccess, ""},
		{"moves a renamed child instead of dropping it", false, list(database("e"), role("r")),
			"database/e role/r", status.ReconcileSuccess, ""},
		{"changes no child if one is invalid", false, list(database("d"), role("x"), statetest.Managed("role/y", `"limt":1`)),
			unchanged, status.ReconcileError, "did you mean limit?"},
		{"does not take over an existing resource", false, list(database("d"), role("x"), role("stranger")),
			unchanged, status.ReconcileError, "exists and is not its child"},
		{"refuses a kind that is not listed", false, list(database("d"), statetest.Resource("ticket/t", `{}`)),
			unchanged, status.ReconcileError, "not among the children"},
		{"refuses another namespace", false, list(database("d"), role("x@team")),
			unchanged, status.ReconcileError, "its parent's namespace"},
		{"refuses a duplicate", false, list(database("d"), role("r"), role("r")), unchanged, status.ReconcileError, "twice"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newApp(t)
			_, err := s.ApplyWith(s.Cause(consent.Edit, c.deleteData), write.ApplyOptions{},
				statetest.Resource("app/a", `{"size":2}`))
			statetest.Must(t, err)
			s.Sync("app/a", c.answer...)
			statetest.Equal(t, "the children", liveChildren(s), c.children)
			synced := s.Record("app/a").Condition(status.Synced)
			statetest.Equal(t, "the reason", synced.Reason, c.reason)
			statetest.Expect(t, synced.Message, c.message)
		})
	}
}

func TestAnAnswerThatCannotBeTrustedDeletesNoChild(t *testing.T) {
	none := &providerv1.SyncResult{Result: &providerv1.SyncResult_Desired{Desired: &providerv1.Desired{}}}
	failed := &providerv1.SyncResult{Result: &providerv1.SyncResult_Error{Error: &providerv1.Error{Message: "broken"}}}
	for _, c := range []struct {
		name       string
		generation int64
		result     *providerv1.SyncResult
		problem    string
	}{
		{"an empty answer", 2, &providerv1.SyncResult{}, "answer is empty"},
		{"an error", 2, failed, "broken"},
		{"an answer for an earlier generation", 1, none, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newApp(t)
			_, err := s.ApplyWith(s.Cause(consent.Edit, true), write.ApplyOptions{}, statetest.Resource("app/a", `{"size":2}`))
			statetest.Must(t, err)
			statetest.Expect(t, s.Answer("app/a", c.generation, c.result).Problem, c.problem)
			statetest.Equal(t, "the children", liveChildren(s), "database/d role/r")
		})
	}
}

func TestAHeldDropEndsWithAnUndoOrAnApproval(t *testing.T) {
	s := newApp(t)
	s.Sync("app/a", role("r"))
	statetest.Equal(t, "held", s.Record("database/d").GetHold() != nil, true)
	s.Sync("app/a", database("d"), role("r"))
	statetest.Equal(t, "held after the undo", s.Record("database/d").GetHold() != nil, false)
	statetest.Equal(t, "Ready after the undo", s.Record("app/a").Ready(), true)

	s.Sync("app/a", role("r"))
	statetest.Must(t, s.Approve(s.Record("database/d"), s.Cause(consent.Other, false), "approved"))
	s.Sync("app/a", role("r"))
	statetest.Equal(t, "the children after the approval", liveChildren(s), "role/r")
}

func TestAnApprovedDropOutlastsTheApprovalOfAnotherStep(t *testing.T) {
	s := statetest.New(t, statetest.Resource("app/a", `{}`))
	s.Sync("app/a", statetest.Managed("database/d", ""))
	s.Converge("database/d")
	approve := func() {
		statetest.Must(t, s.Approve(s.Record("database/d"), s.Cause(consent.Other, false), "approved"))
	}
	s.Sync("app/a")
	approve()
	s.Change("database/d", func(next *store.Record) {
		decision, err := s.Authorize(next, &workerv1.Intent{Effect: effect.Trim, Id: "trim"}, nil)
		hold := decision.Hold
		statetest.Must(t, err)
		statetest.Equal(t, "the trim is held", hold != nil, true)
	})
	approve()
	s.Sync("app/a")
	statetest.Equal(t, "the child is being deleted", s.Record("database/d").Deleting(), true)
}

func TestAProviderIsNotSentAReferenceThatAStatusHolds(t *testing.T) {
	s := newApp(t)
	s.MustApply(statetest.Resource("ticket/t", `{}`))
	related := []*providerv1.Selection{{Kind: &providerv1.KindName{ApiVersion: "example.com/v1", Kind: "Ticket"}}}
	s.Answer("app/a", 1, &providerv1.SyncResult{Related: related})
	const values = `{"login":{"$from":"secret/admin","key":"password"},"url":"kept"}`
	s.Change("ticket/t", func(next *store.Record) { next.Resource.Status = values })
	s.Change("role/r", func(next *store.Record) { next.Resource.Status = `{"atProvider":` + values + `}` })

	sent := s.Gather("app/a")
	statetest.Expect(t, sent.GetRelated()[0].GetManifests()[0], `"status":{"url":"kept"}`)
	statetest.Expect(t, sent.GetChildren()[1], `"atProvider":{"url":"kept"}`)
}

func TestASyncDoesNotUndoAPatchThatOrphansAChild(t *testing.T) {
	s := newApp(t)
	live := s.Record("database/d")
	orphaned := strings.Replace(live.Declared(), `"Delete"`, `"Orphan"`, 1)
	wanted, violations := s.Check(s.Kinds(), write.WithSpec(live, orphaned))
	statetest.Equal(t, "the violations", len(violations), 0)
	editor := s.EditFor(s.Cause(consent.Edit, false))
	statetest.Must(t, editor.Save(0, write.Edit{Live: live, Wanted: wanted, Applied: write.LastApplied(live)}))
	_, err := editor.Finish()
	statetest.Must(t, err)

	for range 2 {
		s.Sync("app/a", database("d"), role("r"))
		statetest.Equal(t, "the child's spec", s.Record("database/d").Declared(), orphaned)
	}
}
