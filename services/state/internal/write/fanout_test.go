package write_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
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

func TestALargeCascadeGoesOnInLaterTransactions(t *testing.T) {
	s := withLargeApps(t)
	s.MustDelete("app/a", "app/b")
	statetest.Equal(t, "what is left", statetest.Names(s.Find("role/a0"), s.Find("role/b0")), "role/b0")
	s.Commit(time.Second)
	_, err := s.ProgressDeletes([]string{s.Record("app/b").UID()})
	statetest.Must(t, err)
	statetest.Equal(t, "what is left after the parent's pass", statetest.Names(s.Find("role/b0"), s.Find("app/b")), "")
}
