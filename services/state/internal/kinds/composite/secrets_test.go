package composite_test

import (
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds/composite"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const siteDefinition = `{"apiVersion":"example.com/v1","kind":"Site","schema":{"type":"object"},
	"children":[{"apiVersion":"example.com/v1","kind":"Role"},{"apiVersion":"example.com/v1","kind":"App"},
		{"apiVersion":"v1","kind":"Secret"}],
	"controller":{"provider":"example","config":{"login":{"$from":"secret/shared","key":"password"},
		"a":{"passwordSecretRef":{"name":"one"}},"b":[{"passwordsSecretRef":[{"name":"listed"}]}]}}}`

// newSites returns a store with the kind Site, whose definition names secret/shared.
func newSites(t *testing.T) *statetest.Store {
	return statetest.New(t, statetest.Resource("kinddefinition/sites.example.com", siteDefinition),
		statetest.Secret("secret/admin", "a"), statetest.Secret("secret/other", "o"), statetest.Secret("secret/shared", "s"))
}

// asTeam makes edits as a principal who may change only Sites.
func asTeam(s *statetest.Store, edits func()) {
	s.Principal = identity.Principal{Name: "team", Grants: []identity.Grant{
		{Role: identity.Editor, Namespaces: []string{identity.Everywhere}, Kinds: []string{"site.example.com"}},
	}}
	edits()
	s.Principal = statetest.Admin
}

func site(spec string) *apiv1.Resource { return statetest.Resource("site/s", spec) }

func login(secret string) *apiv1.Resource {
	return statetest.Managed("role/login", `"password":{"$from":"secret/`+secret+`","key":"password"}`)
}

func TestAnAuthorWhoMayNotReadSecretsCannotChooseOne(t *testing.T) {
	for _, c := range []struct {
		name     string
		children []*apiv1.Resource
		problem  string
	}{
		{"refuses another's Secret", []*apiv1.Resource{login("admin")}, "role/login may not use secret/admin"},
		{"refuses one that may be created later", []*apiv1.Resource{login("future")}, "may not use secret/future"},
		{"refuses a taken name as a connection secret", []*apiv1.Resource{
			login("admin"), statetest.Managed("role/writer", "", `"writeConnectionSecretToRef":{"name":"admin"}`),
		}, "may not use secret/admin"},
		{"allows one that the definition names", []*apiv1.Resource{login("shared")}, ""},
		{"allows one in a SecretRef of the definition", []*apiv1.Resource{login("one")}, ""},
		{"allows one in a list of SecretRefs", []*apiv1.Resource{login("listed")}, ""},
		{"allows a child", []*apiv1.Resource{login("own"), statetest.Secret("secret/own", "x")}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSites(t)
			asTeam(s, func() { s.MustApply(site(`{}`)) })
			for range 2 {
				statetest.Expect(t, s.Sync("site/s", c.children...).Problem, c.problem)
				statetest.Equal(t, "the child exists", s.Find("role/login") != nil, c.problem == "")
			}
		})
	}
}

func TestANestedCompositeHasTheLimitOnSecretsOfItsAncestors(t *testing.T) {
	s := newSites(t)
	asTeam(s, func() { s.MustApply(site(`{}`)) })
	s.Sync("site/s", statetest.Resource("app/a", `{}`))
	statetest.Expect(t, s.Sync("app/a", login("admin")).Problem, "because site/s was edited")
	statetest.Expect(t, s.Sync("app/a", login("shared")).Problem, "")
}

func TestAChildWaitsUntilItsSiblingHasWrittenASecret(t *testing.T) {
	s := newSites(t)
	asTeam(s, func() { s.MustApply(site(`{}`)) })
	writer := statetest.Managed("role/writer", "", `"writeConnectionSecretToRef":{"name":"written"}`)
	statetest.Expect(t, s.Sync("site/s", writer, login("written")).Blocker, "to write secret/written")
	statetest.Equal(t, "the child exists", s.Find("role/login") != nil, false)

	s.MustApply(statetest.Secret("secret/written", "x"))
	statetest.Expect(t, s.Sync("site/s", writer, login("written")).Problem, "may not use secret/written")

	s.Change("secret/written", func(next *store.Record) {
		next.Meta().OwnerReferences = []*apiv1.OwnerReference{{Uid: s.Record("role/writer").UID()}}
	})
	statetest.Expect(t, s.Sync("site/s", writer, login("written")).Problem, "")
	statetest.Equal(t, "the child exists in the end", s.Find("role/login") != nil, true)
}

func TestAnEditKeepsTheSecretsInUseAndAddsNone(t *testing.T) {
	for name, edit := range map[string]func(*statetest.Store){
		"a spec":  func(s *statetest.Store) { s.MustApply(site(`{"size":2}`)) },
		"a label": func(s *statetest.Store) { s.MustApply(statetest.Labelled(site(`{}`), "secret", "other")) },
		"a forged annotation": func(s *statetest.Store) {
			s.MustApply(statetest.Annotated(site(`{"size":2}`), admission.AllowedSecrets, "other"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSites(t)
			s.MustApply(site(`{}`))
			statetest.Expect(t, s.Sync("site/s", login("admin")).Problem, "")
			asTeam(s, func() { edit(s) })
			statetest.Expect(t, s.Sync("site/s", login("admin")).Problem, "")
			statetest.Expect(t, s.Sync("site/s", login("other")).Problem, "may not use secret/other")
		})
	}
}

func TestAPlanOfAnAdoptionDoesNotCompareASecret(t *testing.T) {
	s := newSites(t)
	_, err := s.ApplyWith(s.Cause(consent.Edit, false), write.ApplyOptions{Adopt: true}, site(`{}`))
	statetest.Must(t, err)
	s.Principal = identity.Principal{Grants: []identity.Grant{{Role: identity.Planner, Namespaces: []string{"default"}}}}
	guess := `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"admin"},"stringData":{"password":"wrong"}}`
	desired := &providerv1.Desired{Children: []*providerv1.Child{{Manifest: guess}}}
	r := s.Record("site/s")
	answer := composite.Read(s.Pipeline, s.Kinds(), &workerv1.Synced{
		Ref: key.Ref(r.Key()), Generation: r.Generation(),
		Result: &providerv1.SyncResult{Result: &providerv1.SyncResult_Desired{Desired: desired}},
	})
	answer.Planning = true
	_, err = s.Strategy(s.KindOf(r)).(composite.Syncer).Record(s.Writer, r, answer)
	statetest.Must(t, err)
	statetest.Equal(t, "its parent", s.Record("secret/admin").GetParent(), r.UID())
	statetest.Equal(t, "the value's generation", s.Record("secret/admin").GetValueGenerations()["password"], 1)
}

func TestAMoveCannotChooseASecret(t *testing.T) {
	s := newSites(t)
	s.MustApply(site(`{}`))
	asTeam(s, func() {
		m := write.Move{
			Writer: s.Writer, Live: s.Record("site/s"), To: statetest.Key("site/admin"), Origin: admission.Requested,
		}
		statetest.Must(t, m.Finish(m.Renamed()))
	})
	statetest.Expect(t, s.Sync("site/admin", login("admin")).Problem, "may not use secret/admin")
}

func TestOnlyAnApplyOfTheWholeManifestLiftsTheLimitOnSecrets(t *testing.T) {
	s := newSites(t)
	edit := func(action string, r *apiv1.Resource) {
		cause := s.Cause(consent.Edit, false)
		cause.Action = action
		_, err := s.ApplyWith(cause, write.ApplyOptions{}, r)
		statetest.Must(t, err)
	}
	asTeam(s, func() { edit("apply", site(`{"secret":"admin"}`)) })
	edit("patch", site(`{"secret":"admin","size":2}`))
	statetest.Expect(t, s.Sync("site/s", login("admin")).Problem, "may not use secret/admin")

	// The spec has a field that no apply declared.
	s.Change("site/s", func(next *store.Record) { next.Applied.Spec = `{"size":2}` })
	edit("apply", site(`{"size":2}`))
	statetest.Expect(t, s.Sync("site/s", login("admin")).Problem, "may not use secret/admin")

	edit("apply", site(`{"secret":"admin","size":2}`))
	statetest.Expect(t, s.Sync("site/s", login("admin")).Problem, "")
}
