package plan_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/control/plan"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// idleWorker answers that no resource needs a write, which leaves only the order of the steps to check.
type idleWorker struct{}

func (idleWorker) Ask(_ context.Context, query *workerv1.Query) (*workerv1.Answer, error) {
	answer := &workerv1.Answer{}
	for range query.GetPreview().GetResources() {
		answer.Previews = append(answer.Previews, &workerv1.Preview{Action: apiv1.PlanAction_PLAN_ACTION_NONE})
	}
	return answer, nil
}

func TestStepsComeAfterWhatTheyNeed(t *testing.T) {
	role := func(name string) *apiv1.Resource { return statetest.Managed("role/"+name, "") }
	after := func(name, other string) *apiv1.Resource {
		return statetest.Managed("role/"+name, "", `"dependsOn":["role/`+other+`"]`)
	}
	list := func(resources ...*apiv1.Resource) []*apiv1.Resource { return resources }
	for _, c := range []struct {
		name         string
		applied      []*apiv1.Resource
		pruned, want string
	}{
		{"independent resources keep their order", list(role("b"), role("a")), "", "b a"},
		{"a dependency comes first", list(after("c", "b"), after("b", "a"), role("a")), "", "a b c"},
		{"a config comes before its user",
			list(statetest.Managed("role/a", "", `"providerConfigRef":{"name":"c"}`),
				statetest.Resource("providerconfig/c", `{}`)), "", "c a"},
		{"the writer of a connection secret comes before its reader", list(
			statetest.Managed("role/reader", `"password":{"$from":"secret/login","key":"password"}`),
			statetest.Managed("role/writer", "", `"writeConnectionSecretToRef":{"name":"login"}`),
		), "", "writer reader"},
		{"deletes come last, each user first", list(role("a")), "role/base role/user", "a user base"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, role("base"), after("user", "base"))
			s.Converge("role/base", "role/user")
			results, err := s.ApplyWith(s.Cause(consent.Edit, false), write.ApplyOptions{}, c.applied...)
			statetest.Must(t, err)
			for _, name := range strings.Fields(c.pruned) {
				results = append(results, &apiv1.Result{
					Resource: s.Record(name).GetResource(), Outcome: apiv1.Outcome_OUTCOME_PRUNED,
				})
			}
			s.MustDelete(strings.Fields(c.pruned)...)

			planned, err := plan.Make(t.Context(), s.Writer, idleWorker{}, results)
			statetest.Must(t, err)
			var order []string
			for _, step := range planned.Steps {
				order = append(order, step.GetResource().GetName())
			}
			statetest.Equal(t, "the order", strings.Join(order, " "), c.want)
		})
	}
}

// cancellingWorker ends the plan's context while it answers.
type cancellingWorker struct {
	cancel  func()
	queries int
}

func (w *cancellingWorker) Ask(ctx context.Context, query *workerv1.Query) (*workerv1.Answer, error) {
	w.queries++
	w.cancel()
	return idleWorker{}.Ask(ctx, query)
}

func TestAPlanStopsWhenItsContextEnds(t *testing.T) {
	s := statetest.New(t)
	results, err := s.ApplyWith(s.Cause(consent.Edit, false), write.ApplyOptions{}, statetest.Managed("role/a", ""))
	statetest.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	worker := &cancellingWorker{cancel: cancel}
	// The first ends while it is planned, and the second before it starts.
	for range 2 {
		if _, err := plan.Make(ctx, s.Writer, worker, results); !errors.Is(err, context.Canceled) || worker.queries != 1 {
			t.Errorf("got %v after %d queries", err, worker.queries)
		}
	}
}
