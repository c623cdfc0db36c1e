package holds_test

import (
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func TestApproval(t *testing.T) {
	trim := &workerv1.Intent{Effect: effect.Trim, Id: "one"}
	for _, c := range []struct {
		name     string
		approval *storev1.Consent
		want     bool
	}{
		{"no approval covers nothing", nil, false},
		{"an approval covers its step", &storev1.Consent{Effect: effect.Trim, Id: "one"}, true},
		{"an approval does not cover a changed step", &storev1.Consent{Effect: effect.Trim, Id: "two"}, false},
		{"an approval does not cover another effect", &storev1.Consent{Effect: effect.Delete, Id: "one"}, false},
		{"an approval without an id covers its effect", &storev1.Consent{Effect: effect.Trim}, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			approval := holds.Approval(statetest.New(t), &store.Record{Consent: c.approval}, trim)
			statetest.Equal(t, "approved", approval != nil, c.want)
		})
	}
}

func TestAHoldSaysHowToGoOn(t *testing.T) {
	s := statetest.New(t, statetest.Managed("database/d", ""))
	s.Converge("database/d")
	edit := consent.ForResource(s.Cause(consent.Edit, false), statetest.Key("database/d"))
	remove := consent.ForResource(s.Cause(consent.Delete, false), statetest.Key("database/d"))
	for _, c := range []struct {
		name           string
		effect         apiv1.Effect
		cause          *consent.Cause
		undo, forecast string
	}{
		{"an edit can be undone", effect.Trim, edit, "to keep it, undo that change", " without --delete-data"},
		{"drift has no edit to undo", effect.Trim, consent.Unrequested("drift repair"), "change the spec to match", ""},
		{"a delete can be cancelled", effect.Delete, remove, "--cancel", " without --delete-data"},
		{"a dropped child can be orphaned", effect.Delete, edit, "deletionPolicy to Orphan", " without --delete-data"},
		{"an overwrite needs --adopt", effect.Overwrite, edit, "--abandon", " without --adopt"},
	} {
		t.Run(c.name, func(t *testing.T) {
			hold := &storev1.Hold{Intent: &workerv1.Intent{Effect: c.effect, Loss: "12 rows"}, Cause: c.cause}
			for _, part := range []string{"would lose 12 rows", "setpoint approve", c.undo} {
				statetest.Expect(t, holds.Message(s.Record("database/d"), hold), part)
			}
			statetest.Equal(t, "the forecast", holds.Forecast(hold), "it would be held for approval"+c.forecast)
		})
	}
}

func TestShow(t *testing.T) {
	for _, c := range []struct{ name, before, droppedBy, shown, afterHide string }{
		{"replaces an error", status.ReconcileError, "", status.AwaitingApproval, ""},
		{"keeps a dropped child parked", status.AlreadyExists, "parent", status.AlreadyExists, status.AlreadyExists},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := &store.Record{Resource: statetest.Managed("database/d", ""), Hold: &storev1.Hold{DroppedBy: c.droppedBy}}
			synced := status.Condition{Type: status.Synced, Status: status.False, Reason: c.before}
			r.Resource.Status = status.Status{Conditions: []status.Condition{synced}}.String()
			statetest.Must(t, holds.Show(r))
			statetest.Equal(t, "the reason", r.Condition(status.Synced).Reason, c.shown)
			statetest.Must(t, holds.Hide(r))
			statetest.Equal(t, "the reason after the hold", r.Condition(status.Synced).Reason, c.afterHide)
		})
	}
}

func TestFirstKept(t *testing.T) {
	for _, c := range []struct {
		name     string
		resource *apiv1.Resource
		want     string
	}{
		{"ordinary data is not kept", statetest.Managed("database/d", ""), ""},
		{"Orphan keeps data", statetest.Managed("database/d", "", `"deletionPolicy":"Orphan"`), "database/d"},
		{"observing keeps data", statetest.Managed("database/d", "", `"managementPolicies":["Observe"]`), "database/d"},
		{"a pause keeps data", statetest.Annotated(statetest.Managed("database/d", ""), manifest.Paused, "true"),
			"database/d"},
		{"a kind without data has none to keep", statetest.Managed("role/r", "", `"deletionPolicy":"Orphan"`), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, c.resource)
			statetest.Equal(t, "kept", statetest.Names(holds.FirstKept(s, []*store.Record{s.Get(key.Of(c.resource))})), c.want)
		})
	}
}
