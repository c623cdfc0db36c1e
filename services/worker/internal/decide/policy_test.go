package decide_test

import (
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
)

func policy(w *world) *workerv1.Policy {
	if w.Policy == nil {
		w.Policy = &workerv1.Policy{}
	}
	return w.Policy
}

func noCreate(w *world) { policy(w).NoCreate = true }
func noUpdate(w *world) { policy(w).NoUpdate = true }
func observeOnly(w *world) {
	noCreate(w)
	noUpdate(w)
	orphan(w)
	policy(w).ObserveOnly = true
}

func mayReplace(w *world)            { policy(w).Replace = true }
func hold(w *world)                  { policy(w).IfMissing = workerv1.IfMissing_IF_MISSING_HOLD }
func recreate(w *world)              { policy(w).IfMissing = workerv1.IfMissing_IF_MISSING_RECREATE }
func ignoresAll(w *world)            { policy(w).Ignored = []string{"size", "encoding", "password"} }
func frozen(w *world)                { w.Frozen = "everything is frozen" }
func cancelling(w *world)            { w.Deleting, w.Cancelling, w.Ledger.DeleteUnresolved = true, true, true }
func replacing(w *world)             { w.Ledger.Replacing, w.Ledger.Deleted = true, true }
func observable(w *world)            { w.Observable = true }
func partial(w *world)               { w.Partial = true }
func createdWithDifference(w *world) { w.Ledger.BornWith = decide.ReplacementDigest(w.Managed, w.got) }
func moved(w *world)                 { w.Ledger.Location, w.Location = `{"zone":"a"}`, `{"zone":"b"}` }
func moreParts(w *world)             { w.Ledger.Parts, w.got.Parts = []string{"a"}, []string{"a", "b"} }

func TestNextUnderPolicies(t *testing.T) {
	replace, paused := decide.Step{Action: decide.Delete, Replace: true}, halt(status.ReconcilePaused)
	checkRules(t, []providerv1.FoundBy{byName, byKey, byNothing}, []rule{
		{"observes someone else's without binding it", []fact{observeOnly, adopt, foreignStamp, differs}, do(decide.Rest)},
		{"reports drift that it may not repair", []fact{weCreated, stamped, differs, rotated, noUpdate}, do(decide.Rest)},
		{"needs adoption for any write", []fact{exists, noCreate, noUpdate}, halt(status.AlreadyExists)},
		{"creates nothing without the policy", []fact{weCreated, noCreate, recreate}, halt(status.Missing)},
		{"holds on request", []fact{weCreated, hold}, halt(status.Missing)},
		{"makes the first create despite Hold", []fact{hold}, do(decide.Create)},
		{"recreates what it adopted on request", []fact{weAdopted, recreate}, do(decide.Create)},
		{"leaves ignored fields", []fact{
			weCreated, stamped, differs, immutable, rotated, ignoresAll, mayReplace,
		}, do(decide.Rest)},
		{"claims new parts before it writes them", []fact{weCreated, stamped, differs, moreParts}, bind(created)},
		{"claims no new parts in order to delete", []fact{weCreated, stamped, moreParts, deleting}, do(decide.Delete)},
		{"observes while it waits", []fact{weCreated, waiting, observable, unobserved}, do(decide.Observe)},
		{"writes nothing while it waits", []fact{weCreated, waiting, observable}, halt(status.WaitingForDependency)},

		{"replaces on request", []fact{weCreated, stamped, immutable, mayReplace}, replace},
		{"replaces no data without consent", []fact{
			weCreated, stamped, immutable, mayReplace, holdsData,
		}, halt(status.AwaitingApproval)},
		{"replaces nothing adopted without consent", []fact{
			weAdopted, exists, immutable, mayReplace,
		}, halt(status.AwaitingApproval)},
		{"replaces data with consent", []fact{weCreated, stamped, immutable, mayReplace, holdsData, consent}, replace},
		{"deletes nothing that it could not create again", []fact{
			weCreated, stamped, immutable, mayReplace, noCreate,
		}, halt(status.ReconcileError)},
		{"replaces nothing without Update", []fact{weCreated, stamped, immutable, mayReplace, noUpdate}, do(decide.Rest)},
		{"makes no futile replacement", []fact{
			weCreated, stamped, immutable, mayReplace, createdWithDifference,
		}, halt(status.NotConverging)},
		{"finishes a replacement despite Hold", []fact{weAdopted, replacing, hold}, do(decide.Create)},

		{"abandons nothing when the location changes", []fact{weCreated, stamped, moved}, halt(status.ReconcileError)},
		{"leaves it on request", []fact{
			weCreated, stamped, moved, mayReplace, orphan, consent,
		}, decide.Step{Action: decide.Release, LeftBehind: true}},
		{"moves once the old one has gone", []fact{weCreated, moved}, do(decide.Release)},
		{"does not move if what it adopted has gone", []fact{weAdopted, moved}, halt(status.Missing)},
		{"mistakes no missing input for a move", []fact{weCreated, stamped, moved, partial, mayReplace}, do(decide.Rest)},

		{"observes under a freeze", []fact{frozen, unobserved}, do(decide.Observe)},
		{"rests under a freeze", []fact{frozen, weCreated, stamped}, do(decide.Rest)},
		{"creates nothing under a freeze", []fact{frozen}, paused},
		{"updates nothing under a freeze", []fact{frozen, weCreated, stamped, differs}, paused},
		{"replaces nothing under a freeze", []fact{frozen, weCreated, stamped, immutable, mayReplace}, paused},
		{"deletes nothing under a freeze", []fact{frozen, weCreated, stamped, deleting}, paused},

		{"sends no delete after a cancel", []fact{weCreated, stamped, cancelling, consent}, do(decide.Wait)},
		{"does not orphan after a cancel", []fact{weCreated, stamped, cancelling, orphan}, do(decide.Wait)},
		{"creates nothing after a cancel that came too late", []fact{weCreated, cancelling}, do(decide.Forget)},
	})
	checkRules(t, []providerv1.FoundBy{byName}, []rule{
		{"destroys nothing that its policies keep", []fact{
			weCreated, stamped, immutable, mayReplace, orphan, consent,
		}, halt(status.ReconcileError)},
		{"waits for a create that may complete at the old location", []fact{unresolved, moved}, do(decide.Wait)},
	})
}

func TestTheProviderIsSentTheBoundLocation(t *testing.T) {
	m := &workerv1.Managed{
		ForProvider: `{"room":2,"size":9007199254740993,"tags":{"a":1,"b":2},"zone":"b"}`, Location: `{"room":2,"zone":"b"}`,
		Policy: &workerv1.Policy{Withheld: []string{"tags.a"}},
	}
	if got := decide.ForProvider(m, true); got != m.GetForProvider() {
		t.Errorf("a create is told %s", got)
	}
	m.Ledger = &workerv1.Ledger{Origin: created, Location: `{"zone":"a"}`}
	if got, want := decide.ForProvider(m, false), `{"size":9007199254740993,"tags":{"b":2},"zone":"a"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
