package write_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

func TestTheGenerationRisesOnlyWhenWhatIsDeclaredChanges(t *testing.T) {
	role := func() *apiv1.Resource { return statetest.Managed("role/r", `"limit":1,"note":"x"`) }
	apply := func(r *apiv1.Resource) func(*statetest.Store) { return func(s *statetest.Store) { s.MustApply(r) } }
	for _, c := range []struct {
		name, resource string
		change         func(*statetest.Store)
		want           int64
	}{
		{"not for the same spec", "role/r", apply(role()), 1},
		{"not for another order of fields", "role/r", apply(statetest.Managed("role/r", `"note":"x", "limit":1`)), 1},
		{"not for a label", "role/r", apply(statetest.Labelled(role(), "tier", "gold")), 1},
		{"not for a pause", "role/r", apply(statetest.Annotated(role(), manifest.Paused, "true")), 1},
		{"not for a status", "role/r", func(s *statetest.Store) { s.Converge("role/r") }, 1},
		{"not for a late-initialised value", "role/r", func(s *statetest.Store) {
			s.Change("role/r", func(next *store.Record) {
				statetest.Must(t, write.ShowLateValues(next, map[string]any{"encoding": "utf8"}))
			})
		}, 1},
		{"once for two changed fields", "role/r", apply(statetest.Managed("role/r", `"limit":2,"note":"y"`)), 2},
		{"for an external name", "role/r", apply(statetest.Annotated(role(), manifest.ExternalName, "other")), 2},
		{"not for a Secret's same value", "secret/s", apply(statetest.Secret("secret/s", "old")), 1},
		{"for a Secret's new value", "secret/s", apply(statetest.Secret("secret/s", "new")), 2},
		{"for the user of a Secret's new value", "role/user", apply(statetest.Secret("secret/s", "new")), 2},
		{"not for other resources", "role/r", apply(statetest.Secret("secret/s", "new")), 1},
		{"for a delete", "role/user", func(s *statetest.Store) { s.MustDelete("role/user") }, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, role(), statetest.Secret("secret/s", "old"),
				statetest.Managed("role/user", `"password":{"$from":"secret/s","key":"password"}`))
			s.Converge("role/user")
			c.change(s)
			statetest.Equal(t, "the generation", s.Record(c.resource).Generation(), c.want)
		})
	}
}

func TestTheStatusWriterCannotChangeWhatIsDeclared(t *testing.T) {
	for name, change := range map[string]func(*store.Record){
		"the spec":               func(r *store.Record) { write.SetSpec(r, `{"forProvider":{"limit":2}}`) },
		"the generation":         func(r *store.Record) { r.Meta().Generation++ },
		"the name":               func(r *store.Record) { r.Meta().Name = "other" },
		"the namespace":          func(r *store.Record) { r.Meta().Namespace = "other" },
		"a label":                func(r *store.Record) { r.Meta().Labels = map[string]string{"a": "b"} },
		"the deletion timestamp": func(r *store.Record) { r.Meta().DeletionTimestamp = timestamppb.New(statetest.Start) },
		"the UID":                func(r *store.Record) { r.Meta().Uid = "other" },
	} {
		t.Run(name, func(t *testing.T) {
			s := statetest.New(t, statetest.Managed("role/r", `"limit":1`))
			before := s.Record("role/r")
			defer func() {
				statetest.Expect(t, fmt.Sprint(recover()), "a status update would change")
				statetest.Equal(t, "the stored record", s.Record("role/r"), before)
			}()
			s.Change("role/r", change)
		})
	}
}

// recorder is an admission controller that lists the changes it sees, and refuses them all if told to.
type recorder struct {
	seen   []string
	refuse bool
}

func (r *recorder) Admit(_ rules.Reader, change admission.Change) *fault.Violation {
	origin := map[admission.Origin]string{
		admission.Internal: "internal", admission.Requested: "requested",
		admission.Rewritten: "rewritten", admission.Rendered: "rendered",
	}[change.Origin]
	r.seen = append(r.seen, origin+" "+statetest.Names(change.Old)+">"+statetest.Names(change.Next))
	if r.refuse {
		return &fault.Violation{Reason: fault.PermissionDenied, Problem: "refused by the test"}
	}
	return nil
}

func TestAdmissionSeesEveryChangeAndCanRefuseIt(t *testing.T) {
	child := func(name, forProvider string) *apiv1.Resource {
		return statetest.Annotated(statetest.Managed(name, forProvider), manifest.ExternalName, "child")
	}
	syncTo := func(children ...*apiv1.Resource) func(*statetest.Store) error {
		return func(s *statetest.Store) error {
			if problem := s.Sync("app/a", children...).Problem; problem != "" {
				return errors.New(problem)
			}
			return nil
		}
	}
	for _, c := range []struct {
		name   string
		change func(*statetest.Store) error
		want   string
	}{
		{"an apply", func(s *statetest.Store) error {
			return s.Apply(statetest.Managed("role/new", ""))
		}, "requested >role/new"},
		{"a new child", syncTo(child("role/child", ""), statetest.Managed("role/new", "")), "rendered >role/new"},
		{"an edit of a child", syncTo(child("role/child", `"limit":2`)), "rendered role/child>role/child"},
		{"a rename of a child", syncTo(child("role/renamed", "")), "rendered role/child>role/renamed"},
		{"a drop of a child", syncTo(), "internal role/child>role/child"},
		{"a move, and the references that it rewrites", func(s *statetest.Store) error {
			move := write.Move{
				Writer: s.Writer, Live: s.Record("role/r"), To: statetest.Key("role/moved"), Origin: admission.Requested,
			}
			if _, err := move.RewriteUsers(); err != nil {
				return err
			}
			return move.Finish(move.Renamed())
		}, "rewritten role/user>role/user, requested role/r>role/moved"},
	} {
		for _, refuse := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/refuse=%t", c.name, refuse), func(t *testing.T) {
				s := statetest.New(t, statetest.Managed("role/r", ""), statetest.Managed("role/user", "", `"dependsOn":["role/r"]`),
					statetest.Resource("app/a", `{}`))
				s.Sync("app/a", child("role/child", ""))
				s.Converge("role/child")
				roles := func() string { return fmt.Sprint(s.OfKind("role.example.com", store.Filter{})) }
				before := roles()
				controller := &recorder{refuse: refuse}
				s.Admission = []admission.Controller{controller}

				err := c.change(s)
				if refuse {
					statetest.ExpectError(t, err, "refused by the test")
				} else {
					statetest.Must(t, err)
					statetest.Expect(t, strings.Join(controller.seen, ", "), c.want)
				}
				statetest.Equal(t, "the roles are unchanged", roles() == before, refuse)
			})
		}
	}
}

func TestAuthorizeHoldsADestructiveStepUntilThatStepIsApproved(t *testing.T) {
	s := statetest.New(t, statetest.Managed("database/d", `"limit":9`))
	s.Converge("database/d")
	s.MustApply(statetest.Managed("database/d", `"limit":1`))
	held := func(id string) (held bool) {
		s.Change("database/d", func(next *store.Record) {
			decision, err := s.Authorize(next, &workerv1.Intent{Effect: effect.Trim, Id: id, Paths: []string{"limit"}}, nil)
			hold := decision.Hold
			statetest.Must(t, err)
			held = hold != nil
		})
		return held
	}
	statetest.Equal(t, "held without consent", held("first"), true)
	statetest.Must(t, s.Approve(s.Record("database/d"), s.Cause(consent.Other, false), "approved"))
	statetest.Equal(t, "held after the approval", held("first"), false)
	statetest.Equal(t, "a retry is held", held("first"), false)
	statetest.Equal(t, "a different step is held", held("second"), true)
}

func TestContentsThatAreToBeKeptHoldAStepThatHadConsent(t *testing.T) {
	for _, e := range []apiv1.Effect{effect.Delete, effect.Replace} {
		const inShop = `"database":{"$from":"database/shop","path":"metadata.name"}`
		s := statetest.New(t, statetest.Managed("database/shop", ""), statetest.Managed("schema/s", inShop))
		s.Converge("database/shop", "schema/s")
		held := func() (held bool) {
			s.Commit(time.Second)
			s.Change("database/shop", func(next *store.Record) {
				decision, err := s.Authorize(next, &workerv1.Intent{Effect: e, Id: "step"}, nil)
				hold := decision.Hold
				statetest.Must(t, err)
				held = hold != nil
			})
			return held
		}
		approve := func() {
			statetest.Must(t, s.Approve(s.Record("database/shop"), s.Cause(consent.Other, false), "approved"))
		}
		statetest.Equal(t, "held without consent", held(), true)
		approve()
		statetest.Equal(t, "held after the approval", held(), false)
		s.MustApply(statetest.Managed("schema/s", inShop, `"deletionPolicy":"Orphan"`))
		statetest.Equal(t, "a retry is held once the Schema is to be kept", held(), true)
		_, err := s.ApplyWith(s.Cause(consent.Edit, true), write.ApplyOptions{}, statetest.Managed("database/shop", ""))
		statetest.Must(t, err)
		statetest.Equal(t, "held after --delete-data", held(), true)
		approve()
		statetest.Equal(t, "held after the approval of that hold", held(), false)
		statetest.Equal(t, "its retry is held", held(), false)
	}
}

func TestANewValueOutdatesTheHoldOfItsUser(t *testing.T) {
	s := statetest.New(t, statetest.Secret("secret/s", "one"),
		statetest.Managed("database/d", `"password":{"$from":"secret/s","key":"password"}`))
	s.Converge("database/d")
	s.MustApply(statetest.Secret("secret/s", "two"))
	s.Change("database/d", func(next *store.Record) {
		next.Hold = &storev1.Hold{}
		var held status.Status
		held.Set(status.Condition{
			Type: status.Synced, Status: status.False, Reason: status.AwaitingApproval, ObservedGeneration: 2,
		}, s.Now())
		next.Resource.Status = held.String()
	})
	s.MustApply(statetest.Secret("secret/s", "one"))
	statetest.Equal(t, "the generation", s.Record("database/d").Generation(), 3)
}

func TestDeleteDataApprovesOnlyTheHoldsThatItIsMeantFor(t *testing.T) {
	for _, c := range []struct {
		name, actor, forProvider string
		drift, approved          bool
	}{
		{"a repeat approves someone else's edit", "another", `"limit":1`, false, true},
		{"a repeat approves a drift repair", "another", `"limit":1`, true, true},
		{"a further edit approves the caller's own", "author", `"limit":1,"note":"n"`, false, true},
		{"a further edit does not approve someone else's", "another", `"limit":1,"note":"n"`, false, false},
		{"a further edit does not approve a drift repair", "author", `"limit":1,"note":"n"`, true, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Managed("database/d", `"limit":9`))
			s.Converge("database/d")
			apply := func(actor, forProvider string, deleteData bool) {
				cause := s.Cause(consent.Edit, deleteData)
				cause.Actor = actor
				_, err := s.ApplyWith(cause, write.ApplyOptions{}, statetest.Managed("database/d", forProvider))
				statetest.Must(t, err)
			}
			held := func() (held bool) {
				s.Change("database/d", func(next *store.Record) {
					intent := &workerv1.Intent{Effect: effect.Trim, Id: "trim", Paths: []string{"limit"}}
					decision, err := s.Authorize(next, intent, nil)
					hold := decision.Hold
					statetest.Must(t, err)
					held = hold != nil
				})
				return held
			}
			apply("author", `"limit":1`, false)
			if c.drift {
				s.Converge("database/d")
			}
			statetest.Equal(t, "held at first", held(), true)
			apply(c.actor, c.forProvider, true)
			statetest.Equal(t, "approved", !held(), c.approved)
		})
	}
}
