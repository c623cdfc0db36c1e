package view

import (
	"cmp"
	"context"
	"slices"

	"github.com/setpoint/setpoint/internal/health"
	"github.com/setpoint/setpoint/internal/vitals"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	overviewGroups   = 20
	overviewFailures = 5
	overviewRepairs  = 8
)

// Overview is the first page.
type Overview struct {
	All               Tally
	Kinds, Namespaces Breakdown
	// Failures are the first few of Failing.
	Failures []Row
	Failing  Share
	// HeldSteps counts the steps that wait for approval.
	HeldSteps   int64
	Convergence *apiv1.Convergence
	Repairs     []Event
	Vitals      vitals.Status
}

// Breakdown has the groups that are worst off first.
type Breakdown struct {
	Of      string
	Groups  []Tally
	Omitted int
}

// Title names the page.
func (Overview) Title() string { return "Overview" }

// ProviderURL is the page of a Provider.
func (Overview) ProviderURL(name string) string {
	return Name{Kind: vitals.ProviderKind, Name: name}.URL()
}

// Overview reads the first page.
func (s Source) Overview(ctx context.Context) (o Overview, err error) {
	summary, err := s.API.GetSummary(ctx, &apiv1.GetSummaryRequest{})
	if err != nil {
		return o, err
	}
	for _, c := range summary.GetCounts() {
		o.All.add(c)
	}
	o.Kinds, o.Namespaces = breakdown("kind", tallies(summary.GetCounts(), byKind)), breakdown("namespace", tallies(summary.GetCounts(), byNamespace))
	o.Convergence, o.Repairs = summary.GetConvergence(), s.events(summary.GetRepairs()[:min(len(summary.GetRepairs()), overviewRepairs)])
	o.HeldSteps = summary.GetHeldSteps()
	o.Failing = o.All.Shares()[slices.Index(health.All(), health.Failing)]
	if o.Failures, err = s.failures(ctx, summary.GetCounts()); err != nil {
		return o, err
	}
	o.Vitals, err = vitals.Read(ctx, s.API)
	return o, err
}

// failures looks only where the counts say that there are some.
func (s Source) failures(ctx context.Context, counts []*apiv1.HealthCount) ([]Row, error) {
	var all []Row
	failing := slices.DeleteFunc(slices.Clone(counts), func(c *apiv1.HealthCount) bool { return c.GetHealth() != health.Failing })
	for _, c := range failing[:min(len(failing), overviewFailures)] {
		page, err := s.API.List(ctx, &apiv1.ListRequest{
			Selector: &apiv1.Selector{Kind: qualified(c.GetKind()), Namespace: c.GetNamespace()}, Health: health.Failing, PageSize: int32(overviewFailures - len(all)),
		})
		if all = append(all, rows(page.GetResources())...); err != nil || len(all) == overviewFailures {
			return all, err
		}
	}
	return all, nil
}

func breakdown(of string, groups []Tally) Breakdown {
	slices.SortStableFunc(groups, func(a, b Tally) int { return cmp.Compare(b.worst(), a.worst()) })
	return Breakdown{of, groups[:min(len(groups), overviewGroups)], max(len(groups)-overviewGroups, 0)}
}
