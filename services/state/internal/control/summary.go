package control

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store/logs"
	"github.com/setpoint/setpoint/services/state/internal/store/stats"
)

const maxSummaryRepairs = 20

// GetSummary counts the resources that the caller can see.
func (s *Service) GetSummary(
	ctx context.Context, c Caller, request *apiv1.GetSummaryRequest,
) (*apiv1.GetSummaryResponse, error) {
	selector := &apiv1.Selector{Kind: request.GetKind(), Namespace: request.GetNamespace()}
	kinds, selected, err := s.selection(ctx, c, selector)
	if err != nil {
		return nil, err
	}
	selected.supporting = request.Supporting
	counts, err := s.Store.Stats.Counts(ctx, 0)
	if err != nil {
		return nil, err
	}
	kindNames := selected.kindNames(kinds)
	hidden := func(kind, namespace string) bool {
		return kindNames != nil && !slices.Contains(kindNames, kind) ||
			!selected.matchesKey(key.New(kind, namespace, "")) || !c.May(identity.Read, key.New(kind, namespace, ""))
	}
	groups := slices.DeleteFunc(slices.Clone(counts), func(g stats.Group) bool { return hidden(g.Kind, g.Namespace) })
	held, err := s.Store.Stats.HeldKeys(ctx)
	if err != nil {
		return nil, err
	}
	held = slices.DeleteFunc(held, func(k string) bool {
		kind, namespace, _ := key.Split(k)
		return hidden(kind, namespace)
	})
	repairs, err := s.Store.Logs.Repairs(ctx, logs.EventQuery{
		Kinds: kindNames, Namespaces: selected.namespaces, Patterns: selected.keyPatterns(), Limit: maxSummaryRepairs,
	})
	if err != nil {
		return nil, err
	}
	return &apiv1.GetSummaryResponse{
		Counts: healthCounts(groups), Convergence: convergence(groups), Repairs: repairs, HeldSteps: int64(len(held)),
	}, nil
}

func healthCounts(groups []stats.Group) (counts []*apiv1.HealthCount) {
	var last *apiv1.HealthCount
	for _, g := range groups {
		if last.GetKind() != g.Kind || last.GetNamespace() != g.Namespace || last.GetHealth() != g.Health {
			last = &apiv1.HealthCount{Kind: g.Kind, Namespace: g.Namespace, Health: g.Health}
			counts = append(counts, last)
		}
		last.Count += g.Count
	}
	return counts
}

func convergence(groups []stats.Group) *apiv1.Convergence {
	timed := slices.DeleteFunc(slices.Clone(groups), func(g stats.Group) bool { return g.ReadyIn == 0 })
	slices.SortFunc(timed, func(a, b stats.Group) int { return cmp.Compare(a.ReadyIn, b.ReadyIn) })
	c := &apiv1.Convergence{}
	for _, g := range timed {
		c.Count += g.Count
	}
	percentile := func(percent int64) *durationpb.Duration {
		var seen int64
		for _, g := range timed {
			seen += g.Count
			if 100*seen >= percent*c.GetCount() {
				return durationpb.New(g.ReadyIn)
			}
		}
		return nil
	}
	c.Median, c.P95, c.Longest = percentile(50), percentile(95), percentile(100)
	return c
}
