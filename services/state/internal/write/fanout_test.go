package write_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// withUsers returns a store in which more Databases than one slice reaches have converged with the given fields.
func withUsers(t *testing.T, fields string, sources ...*apiv1.Resource) *statetest.Store {
	t.Helper()
	var names []string
	var users []*apiv1.Resource
	for i := range write.Slice + 1 {
		names = append(names, fmt.Sprint("database/d", i))
		users = append(users, statetest.Managed(names[i], fields))
	}
	s := statetest.New(t, sources...)
	s.MustApply(users...)
	s.Converge(names...)
	s.Commit(time.Second)
	return s
}

func applyWithConsent(t *testing.T, s *statetest.Store, r *apiv1.Resource) {
	t.Helper()
	_, err := s.ApplyWith(s.Cause(consent.Edit, true), write.ApplyOptions{}, r)
	statetest.Must(t, err)
	s.Commit(time.Second)
}

func catchUp(t *testing.T, s *statetest.Store, name string) *store.Record {
	t.Helper()
	r, err := s.CatchUp(s.Record(name))
	statetest.Must(t, err)
	return r
}

func TestAStoredChangeReachesAUserOnceAndEndsItsEarlierConsent(t *testing.T) {
	const password = `"password":{"$from":"secret/s","key":"password"}`
	s := withUsers(t, password, statetest.Secret("secret/s", "one"))
	applyWithConsent(t, s, statetest.Secret("secret/s", "two"))
	statetest.Equal(t, "the generation before the catch-up", s.Record("database/d0").Generation(), 1)
	statetest.Equal(t, "consent", consent.HasUnusedDeleteData(catchUp(t, s, "database/d0")), true)
	statetest.Equal(t, "the generation after two catch-ups", catchUp(t, s, "database/d0").Generation(), 2)

	s.MustApply(statetest.Secret("secret/s", "three"))
	for _, name := range []string{"database/d0", "database/d1"} {
		statetest.Equal(t, "consent for a later value", consent.HasUnusedDeleteData(catchUp(t, s, name)), false)
	}
}

func TestAStoredConsentCoversOnlyItsOwnValuesAndUsers(t *testing.T) {
	const limit = `"limit":{"$from":"role/source","path":"spec.forProvider.limit"}`
	s := withUsers(t, limit, statetest.Managed("role/source", `"limit":10`))
	applyWithConsent(t, s, statetest.Managed("role/source", `"limit":5`))
	statetest.Equal(t, "consent", consent.HasUnusedDeleteData(catchUp(t, s, "database/d0")), true)

	s.MustApply(statetest.Managed("database/later", limit))
	s.Converge("database/later")
	statetest.Equal(t, "consent of a later user", consent.HasUnusedDeleteData(catchUp(t, s, "database/later")), false)

	s.MustApply(statetest.Managed("role/source", `"limit":1`))
	statetest.Equal(t, "consent for a later value", consent.HasUnusedDeleteData(catchUp(t, s, "database/d1")), false)
}

// withLargeApps returns a store with two Apps, each of which has as many children as one slice reaches.
func withLargeApps(t *testing.T) *statetest.Store {
	t.Helper()
	s := statetest.New(t, statetest.Resource("app/a", "{}"), statetest.Resource("app/b", "{}"))
	for _, app := range []string{"a", "b"} {
		var children []*apiv1.Resource
		for i := range write.Slice {
			children = append(children, statetest.Managed(fmt.Sprint("role/", app, i), ""))
		}
		s.Sync("app/"+app, children...)
	}
	s.Commit(time.Second)
	return s
}

func TestAPauseThatIsStillOnItsWayStopsAChild(t *testing.T) {
	s := withLargeApps(t)
	paused := func(name string) *apiv1.Resource {
		return statetest.Annotated(statetest.Resource(name, "{}"), manifest.Paused, "true")
	}
	s.MustApply(paused("app/a"), paused("app/b"))
	statetest.Equal(t, "the first App's child is paused at once", s.Record("role/a0").GetPaused(), true)
	statetest.Equal(t, "the second App's child is paused at once", s.Record("role/b0").GetPaused(), false)
	s.Commit(time.Second)
	statetest.Equal(t, "it is paused before anything acts on it", catchUp(t, s, "role/b0").GetPaused(), true)

	s.MustApply(statetest.Resource("app/a", "{}"), statetest.Resource("app/b", "{}"))
	s.Commit(time.Second)
	catchUp(t, s, "app/b")
	statetest.Equal(t, "it is paused after its parent's next pass", s.Record("role/b1").GetPaused(), false)
}

func TestAPauseThatIsStillOnItsWayKeepsAChildsData(t *testing.T) {
	s := withLargeApps(t)
	s.Sync("app/b", statetest.Managed("database/b", ""))
	s.MustApply(statetest.Annotated(statetest.Resource("app/a", "{}"), manifest.Paused, "true"),
		statetest.Annotated(statetest.Resource("app/b", "{}"), manifest.Paused, "true"))
	statetest.Equal(t, "the child is paused at once", s.Record("database/b").GetPaused(), false)
	statetest.Equal(t, "kept", statetest.Names(holds.FirstKept(s, s.Records("database/b"))), "database/b")
}

func TestAFanOutGivesAParentOneGenerationForAllItsChildren(t *testing.T) {
	s := statetest.New(t, statetest.Secret("secret/s", "one"), statetest.Resource("app/a", "{}"))
	var names []string
	var children []*apiv1.Resource
	for i := range write.Slice + 1 {
		names = append(names, fmt.Sprint("role/r", i))
		children = append(children, statetest.Managed(names[i], `"password":{"$from":"secret/s","key":"password"}`))
	}
	s.Sync("app/a", children...)
	s.Converge(names...)
	s.Sync("app/a", children...)
	s.Commit(time.Second)
	s.MustApply(statetest.Secret("secret/s", "two"))
	s.Commit(time.Second)
	for _, name := range names[1:] {
		catchUp(t, s, name)
	}
	s.Converge(names[1:]...)

	s.Gather("app/a")
	catchUp(t, s, names[0])
	statetest.Equal(t, "the parent's generation", s.Record("app/a").Generation(), 2)
	s.Answer("app/a", 2, s.ReadyWith(children...))
	statetest.Equal(t, "Ready after a Sync that missed a child's change", s.Record("app/a").Ready(), false)
	s.Converge(names[0])
	s.Sync("app/a", children...)
	statetest.Equal(t, "Ready after the next Sync", s.Record("app/a").Ready(), true)
}

// kindWithChild returns the definition of a composite kind, which differs from one edition to the next.
func kindWithChild(kind, child string, edition int) *apiv1.Resource {
	return statetest.Resource("kinddefinition/"+strings.ToLower(kind)+"s.example.com", fmt.Sprintf(
		`{"apiVersion":"example.com/v1","kind":%q,"schema":{"type":"object"},
		"children":[{"apiVersion":"example.com/v1","kind":%q}],
		"controller":{"provider":"example","config":{"edition":%d}}}`, kind, child, edition))
}

// withNestedKinds returns a store with more Crates than one slice reaches, each of which owns a Box.
func withNestedKinds(t *testing.T) *statetest.Store {
	t.Helper()
	s := statetest.New(t, kindWithChild("Box", "Role", 1))
	s.MustApply(kindWithChild("Crate", "Box", 1))
	var crates []*apiv1.Resource
	for i := range write.Slice + 1 {
		crates = append(crates, statetest.Resource(fmt.Sprint("crate/n", i), "{}"))
	}
	s.MustApply(crates...)
	for i := range crates {
		box := statetest.Resource(fmt.Sprint("box/n", i), "{}")
		s.Sync(fmt.Sprint("crate/n", i), box)
		s.Sync(fmt.Sprint("box/n", i))
		s.Sync(fmt.Sprint("crate/n", i), box)
	}
	s.Commit(time.Second)
	return s
}

func TestARequestsFlagsCoverWhatItsFanOutsReachLater(t *testing.T) {
	s := withNestedKinds(t)
	_, err := s.ApplyWith(s.Cause(consent.Edit, true), write.ApplyOptions{Adopt: true},
		kindWithChild("Box", "Role", 2), kindWithChild("Crate", "Box", 2), statetest.Resource("box/new", "{}"))
	statetest.Must(t, err)
	s.Commit(time.Second)
	statetest.Equal(t, "the new instance may adopt", catchUp(t, s, "box/new").GetAdopt(), true)
	catchUp(t, s, "box/n0")
	statetest.Equal(t, "consent after a child's change", consent.HasUnusedDeleteData(catchUp(t, s, "crate/n0")), true)

	s.MustApply(statetest.Resource("crate/n1", `{"size":2}`))
	catchUp(t, s, "box/n1")
	statetest.Equal(t, "consent after a later edit", consent.HasUnusedDeleteData(catchUp(t, s, "crate/n1")), false)
}

func TestAMovedInstanceDoesNotMissAFanOut(t *testing.T) {
	s := withNestedKinds(t)
	s.MustApply(kindWithChild("Crate", "Box", 2))
	s.Commit(time.Second)
	move := write.Move{
		Writer: s.Writer, Live: s.Record("crate/n9"), To: statetest.Key("crate/first"), Origin: admission.Requested,
	}
	statetest.Must(t, move.Finish(move.Renamed()))
	statetest.Equal(t, "the generation", s.Record("crate/first").Generation(), 2)
}

func TestALargeCascadeGoesOnInLaterTransactions(t *testing.T) {
	s := withLargeApps(t)
	s.MustDelete("app/a", "app/b")
	statetest.Equal(t, "what is left", statetest.Names(s.Find("role/a0"), s.Find("role/b0")), "role/b0")
	s.Commit(time.Second)
	_, err := s.ProgressDeletes([]string{s.Record("app/b").UID()})
	statetest.Must(t, err)
	statetest.Equal(t, "what is left after the parent's pass", statetest.Names(s.Find("role/b0"), s.Find("app/b")), "")
}
