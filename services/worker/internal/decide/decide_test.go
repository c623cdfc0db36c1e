package decide_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
)

const (
	byName    = providerv1.FoundBy_FOUND_BY_NAME
	byKey     = providerv1.FoundBy_FOUND_BY_KEY
	byNothing = providerv1.FoundBy_FOUND_BY_NOTHING

	created = workerv1.Origin_ORIGIN_CREATED
	adopted = workerv1.Origin_ORIGIN_ADOPTED
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world holds the inputs of Next. It starts as a new resource whose external resource is absent.
type world struct {
	*workerv1.Managed
	got *providerv1.Observation
	// consents is true if the Mark would allow a destructive write.
	consents bool
}

type fact func(*world)

func next(foundBy providerv1.FoundBy, facts ...fact) decide.Step {
	w := &world{got: &providerv1.Observation{Target: "server"}, Managed: &workerv1.Managed{
		Uid: "uid", Kind: "role.example.com", Namespace: "default", Name: "app",
		Ledger: &workerv1.Ledger{}, Route: &workerv1.Route{Traits: &providerv1.Traits{FoundBy: foundBy}},
	}}
	if foundBy == byName {
		w.ExternalName = "app"
	}
	for _, f := range facts {
		f(w)
	}
	return atTheMark(w.Managed, w.got, decide.Next(w.Managed, w.got, now), w.consents)
}

// atTheMark returns what becomes of a step once the state service has checked its intent for consent.
func atTheMark(m *workerv1.Managed, got *providerv1.Observation, step decide.Step, consents bool) decide.Step {
	if !consents && effect.Destructive(decide.Intent(m, got, step), m.GetRoute().GetTraits(), m.GetLedger()) {
		return halt(status.AwaitingApproval)
	}
	return step
}

// Facts about the resource.
func deleting(w *world)     { w.Deleting = true }
func orphan(w *world)       { w.Orphan = true }
func consent(w *world)      { w.consents = true }
func adopt(w *world)        { w.Adopt, w.ExternalName = true, "app" }
func waiting(w *world)      { w.Waiting = "waiting for role/other" }
func broken(w *world)       { w.Problem = "cannot be read" }
func rotated(w *world)      { w.InputVersions = map[string]string{"password": "2"} }
func holdsData(w *world)    { w.Route.Traits.HoldsData = true }
func alwaysStamps(w *world) { w.Route.Traits.StampsAtomically = true }

// Facts about its ledger.
func weCreated(w *world) {
	w.ExternalName = "app"
	w.Ledger = &workerv1.Ledger{Target: "server", Identity: "app", ExternalName: "app", Origin: created, Established: true}
}
func weAdopted(w *world) {
	weCreated(w)
	w.Ledger.Origin = adopted
}

func unresolved(w *world)    { w.Ledger = &workerv1.Ledger{Target: "server", CreateUnresolved: true} }
func rebound(w *world)       { w.Ledger.Target, w.Ledger.Identity = "", "" }
func inGrace(w *world)       { w.Ledger.DoubtAbsenceUntil = timestamppb.New(now.Add(time.Nanosecond)) }
func pastGrace(w *world)     { w.Ledger.DoubtAbsenceUntil = timestamppb.New(now) }
func mayTakeEffect(w *world) { w.Ledger.HoldUntil = timestamppb.New(now.Add(time.Nanosecond)) }
func settled(w *world)       { w.Ledger.HoldUntil = timestamppb.New(now) }

// Facts about the observation.
func unobserved(w *world) { w.got = nil }
func exists(w *world)     { w.got.Exists, w.got.ExternalName = true, "app" }
func stamped(w *world) {
	exists(w)
	w.got.Stamp = "uid"
}

func foreignStamp(w *world) {
	exists(w)
	w.got.Stamp = "another uid"
}

func replaced(w *world) {
	exists(w)
	w.Ledger.Incarnation = "1"
	w.got.Incarnation = "2"
}

func sameRow(w *world) {
	exists(w)
	w.Ledger.Incarnation = "1"
	w.got.Incarnation = "1"
}

func elsewhere(w *world) { w.got.Target = "another server" }
func starting(w *world)  { w.got.Availability = providerv1.Availability_AVAILABILITY_CREATING }
func stopping(w *world)  { w.got.Availability = providerv1.Availability_AVAILABILITY_DELETING }
func differs(w *world)   { w.got.Differences = []*providerv1.Difference{{Path: "size"}} }
func immutable(w *world) {
	w.got.Differences = append(w.got.Differences, &providerv1.Difference{
		Path: "encoding", Desired: `"UTF8"`, Observed: `"C"`, RequiresReplace: true,
	})
}

func do(action decide.Action) decide.Step { return decide.Step{Action: action} }
func halt(reason string) decide.Step      { return decide.Step{Action: decide.Halt, Reason: reason} }
func bind(origin workerv1.Origin) decide.Step {
	return decide.Step{Action: decide.Bind, Origin: origin}
}

type rule struct {
	name  string
	facts []fact
	want  decide.Step
}

func checkRules(t *testing.T, ways []providerv1.FoundBy, rules []rule) {
	t.Helper()
	for _, r := range rules {
		for _, foundBy := range ways {
			t.Run(r.name+"/"+foundBy.String(), func(t *testing.T) {
				got := next(foundBy, r.facts...)
				got.Message = ""
				if got != r.want {
					t.Errorf("got %+v, want %+v", got, r.want)
				}
			})
		}
	}
}

func TestNextForEveryFoundBy(t *testing.T) {
	leave := decide.Step{Action: decide.Forget, LeftBehind: true}
	checkRules(t, []providerv1.FoundBy{byName, byKey, byNothing}, []rule{
		{"observes before anything else", []fact{weCreated, unobserved}, do(decide.Observe)},
		{"creates what is absent", nil, do(decide.Create)},
		{"waits for a dependency", []fact{waiting}, halt(status.WaitingForDependency)},
		{"writes nothing with broken inputs", []fact{broken}, do(decide.Fail)},
		{"rests on a match", []fact{weCreated, stamped}, do(decide.Rest)},
		{"repairs drift", []fact{weCreated, stamped, differs}, do(decide.Update)},
		{"writes a rotated secret", []fact{weCreated, stamped, rotated}, do(decide.Update)},
		{"waits for a create to finish", []fact{weCreated, stamped, differs, starting}, do(decide.Wait)},
		{"never replaces by itself", []fact{weCreated, stamped, differs, immutable}, halt(status.ReconcileError)},

		{"leaves what someone else created", []fact{exists, differs}, halt(status.AlreadyExists)},
		{"adopts on request", []fact{adopt, foreignStamp}, bind(adopted)},
		{"recognises its own by its stamp", []fact{unresolved, stamped}, bind(created)},
		{"recognises its own by its incarnation", []fact{weCreated, alwaysStamps, sameRow}, do(decide.Rest)},
		{"leaves a later namesake", []fact{weCreated, replaced}, halt(status.AlreadyExists)},
		{"leaves the namesake of what it adopted", []fact{weAdopted, replaced}, halt(status.AlreadyExists)},

		{"recreates what has vanished", []fact{weCreated}, do(decide.Create)},
		{"parks if what it adopted has vanished", []fact{weAdopted}, halt(status.Missing)},
		{"doubts absence during the grace", []fact{weCreated, inGrace}, do(decide.Wait)},
		{"believes absence after the grace", []fact{weCreated, pastGrace}, do(decide.Create)},
		{"creates nothing on another target", []fact{weCreated, elsewhere}, halt(status.TargetChanged)},
		{"updates nothing on another target", []fact{weCreated, stamped, differs, elsewhere}, halt(status.TargetChanged)},
		{"sees another target while it waits", []fact{weCreated, waiting, elsewhere}, halt(status.TargetChanged)},
		{"finds its stamp after a rebind", []fact{weCreated, rebound, stamped, elsewhere}, bind(created)},

		{"deletes its own", []fact{weCreated, stamped, deleting}, do(decide.Delete)},
		{"deletes despite an immutable difference", []fact{weCreated, stamped, immutable, deleting}, do(decide.Delete)},
		{"keeps the record during a slow delete", []fact{weCreated, stamped, stopping, deleting}, do(decide.Wait)},
		{"observes before it forgets", []fact{weCreated, unobserved, deleting}, do(decide.Observe)},
		{"forgets what is gone", []fact{weCreated, deleting}, do(decide.Forget)},
		{"forgets at once what was never created", []fact{unobserved, broken, deleting}, do(decide.Forget)},
		{"never adopts in order to delete", []fact{adopt, exists, deleting, consent}, do(decide.Forget)},
		{"never deletes a namesake", []fact{weCreated, replaced, adopt, deleting, consent}, do(decide.Forget)},
		{"does not trust absence on another target", []fact{weCreated, elsewhere, deleting}, halt(status.TargetChanged)},
		{"keeps the record during the grace", []fact{weCreated, inGrace, deleting}, do(decide.Wait)},
		{"keeps the record while a call may take effect", []fact{weCreated, mayTakeEffect, deleting}, do(decide.Wait)},
		{"forgets once no call can take effect", []fact{weCreated, settled, deleting}, do(decide.Forget)},

		{"protects data", []fact{weCreated, stamped, holdsData, deleting}, halt(status.AwaitingApproval)},
		{"protects what it adopted", []fact{weAdopted, exists, deleting}, halt(status.AwaitingApproval)},
		{"protects what it adopted despite its stamp", []fact{weAdopted, stamped, deleting}, halt(status.AwaitingApproval)},
		{"destroys data with consent", []fact{weAdopted, exists, holdsData, deleting, consent}, do(decide.Delete)},
		{"orphans despite consent", []fact{weCreated, stamped, deleting, consent, orphan}, leave},
		{"orphans without its provider", []fact{weCreated, unobserved, waiting, deleting, orphan}, leave},
		{"orphans only once no call can take effect", []fact{weCreated, mayTakeEffect, deleting, orphan}, do(decide.Wait)},
	})
}

func TestNextForKindsFoundByName(t *testing.T) {
	checkRules(t, []providerv1.FoundBy{byName}, []rule{
		{"creates under a chosen name", []fact{adopt}, do(decide.Create)},
		{"resends a lost create", []fact{unresolved}, do(decide.Create)},
		{"a pending mark proves only intent", []fact{unresolved, exists}, bind(adopted)},
		{"a missing stamp proves another owner", []fact{unresolved, exists, alwaysStamps}, halt(status.AlreadyExists)},
		{"a foreign stamp proves another owner", []fact{unresolved, foreignStamp}, halt(status.AlreadyExists)},
		{"keeps its own where nothing is stamped", []fact{weCreated, exists}, do(decide.Rest)},
		{"never deletes what another has stamped", []fact{weCreated, foreignStamp, deleting, consent}, do(decide.Forget)},
		{"leaves an unstamped namesake after a rebind", []fact{weCreated, rebound, exists, elsewhere},
			halt(status.AlreadyExists)},
	})
}

func TestNextForKindsWhoseIDTheTargetChooses(t *testing.T) {
	checkRules(t, []providerv1.FoundBy{byKey, byNothing}, []rule{
		{"cannot create the id that was asked for", []fact{adopt}, halt(status.Missing)},
		{"recognises its own by its id", []fact{weCreated, exists}, do(decide.Rest)},
	})
	checkRules(t, []providerv1.FoundBy{byKey}, []rule{
		{"recovers by the key", []fact{unresolved, exists}, bind(created)},
		{"doubts absence after a lost create", []fact{unresolved, inGrace}, do(decide.Wait)},
		{"resends once the first cannot take effect", []fact{unresolved, pastGrace}, do(decide.Create)},
	})
	checkRules(t, []providerv1.FoundBy{byNothing}, []rule{
		{"never creates twice", []fact{unresolved, pastGrace}, halt(status.CreateOutcomeUnknown)},
		{"never leaks silently", []fact{unresolved, settled, deleting}, halt(status.CreateOutcomeUnknown)},
	})
}

// Ids such as 1, 2, 3 recur from one target to the next.
func TestSameIDOnAnotherTargetBelongsToSomeoneElse(t *testing.T) {
	checkRules(t, []providerv1.FoundBy{byKey, byNothing}, []rule{
		{"unstamped", []fact{weCreated, rebound, exists, elsewhere}, halt(status.AlreadyExists)},
		{"with another's stamp, during a delete", []fact{
			weCreated, rebound, foreignStamp, elsewhere, deleting,
		}, do(decide.Forget)},
	})
}

func TestHaltMessagesSayHowToContinue(t *testing.T) {
	awkward := func(w *world) { w.Namespace, w.ExternalName = "team", "it's" }
	for want, step := range map[string]decide.Step{
		`setpoint resolve role/app --external-name 'it'\''s' -n team`: next(byName, exists, awkward),

		"setpoint resolve role/app --external-name ID": next(byNothing, unresolved),
		"setpoint resolve role/app --create":           next(byName, weAdopted),
		"setpoint resolve role/app --rebind":           next(byName, weCreated, elsewhere),
		`encoding: observed "C", desired "UTF8"`:       next(byName, weCreated, exists, immutable),
	} {
		if !strings.Contains(step.Message, want) {
			t.Errorf("%q does not say %q", step.Message, want)
		}
	}
}

func TestARefusedSpecStopsAllButADelete(t *testing.T) {
	refused := func(w *world) { w.got.Refusal = "no such size" }
	replaces := func(w *world) { w.Policy = &workerv1.Policy{Replace: true} }
	watches := func(w *world) { w.Policy = &workerv1.Policy{NoUpdate: true} }
	checkRules(t, []providerv1.FoundBy{byName, byKey, byNothing}, []rule{
		{"creates nothing", []fact{refused}, do(decide.Fail)},
		{"does not count as a match", []fact{weCreated, stamped, refused}, do(decide.Fail)},
		{"deletes nothing for a replacement", []fact{weCreated, stamped, immutable, replaces, refused}, do(decide.Fail)},
		{"is harmless without updates", []fact{weCreated, stamped, watches, refused}, do(decide.Rest)},
		{"does not block a delete", []fact{weCreated, stamped, deleting, refused}, do(decide.Delete)},
	})
}

func TestALostCreateIsSentAgainOnlyIfItWouldHaveBeenFound(t *testing.T) {
	lost := func(w *world) {
		unresolved(w)
		w.Ledger.Identity = "name"
		w.got.Identity = "name"
		w.Ledger.DoubtAbsenceUntil = timestamppb.New(now.Add(time.Hour))
		w.Ledger.CreateVisibleTime = timestamppb.New(now)
	}
	findable := func(w *world) { w.got.WouldBeFound = true }
	early := func(w *world) { w.Ledger.CreateVisibleTime = timestamppb.New(now.Add(time.Second)) }
	renamed := func(w *world) { w.got.Identity = "another name" }
	searchFails := func(w *world) { w.got.Refusal = "the look failed" }
	checkRules(t, []providerv1.FoundBy{byNothing}, []rule{
		{"parks what cannot be searched for", []fact{lost}, halt(status.CreateOutcomeUnknown)},
		{"does not wait for the deadline", []fact{lost, findable}, do(decide.Create)},
		{"waits for the grace", []fact{lost, findable, early}, do(decide.Wait)},
		{"parks if it looked for another name", []fact{lost, findable, renamed}, halt(status.CreateOutcomeUnknown)},
		{"retries a failed search", []fact{lost, searchFails}, do(decide.Fail)},
	})
}
