package view

import (
	"context"
	"slices"

	"github.com/setpoint/setpoint/internal/present/systemstatus"
	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	overviewGroups  = 20
	overviewRepairs = 8

	supportingLabel = "Providers, Nodes, configs and Secrets"
)

// Overview is the first page.
type Overview struct {
	// Own counts the user's resources, which include Managed. The supporting kinds are counted separately.
	Own, Managed                  Tally
	Kinds, Namespaces, Supporting Breakdown
	Failures                      Failures
	// HeldSteps counts the steps that wait for approval.
	HeldSteps   int64
	Convergence *apiv1.Convergence
	Repairs     []Event
	System      systemstatus.Status
}

// Breakdown is a table of counts by group, with the unhealthiest groups first.
type Breakdown struct {
	ID, Title, Column string
	Groups            []Tally
	// Omitted counts the groups that did not fit, and OmittedFailing the failing resources in those.
	Omitted        int
	OmittedFailing int64
	// Filter selects all the resources that are counted.
	Filter Filter
}

// Title names the page.
func (Overview) Title() string { return "Overview" }

// ProviderURL is the page of a Provider.
func (Overview) ProviderURL(name string) string {
	return Name{Kind: systemstatus.ProviderKind, Name: name}.URL()
}

// Overview reads the first page.
func (s Source) Overview(ctx context.Context) (o Overview, err error) {
	summaries := map[string]*apiv1.GetSummaryResponse{}
	for _, kinds := range []string{ownKinds, managedKinds, supportingKinds} {
		if summaries[kinds], err = s.summary(ctx, kinds); err != nil {
			return o, err
		}
	}
	own := summaries[ownKinds]
	supporting := summaries[supportingKinds]
	o.Own = total(own.GetCounts(), Filter{Kind: ownKinds})
	o.Managed = total(summaries[managedKinds].GetCounts(), Filter{Kind: managedKinds})

	namespaces := tallies(own.GetCounts(), byNamespace)
	for i := range namespaces {
		namespaces[i].Filter.Kind = ownKinds
	}
	o.Kinds = Breakdown{ID: "by-kind", Title: "By kind", Column: "kind", Filter: o.Own.Filter}
	o.Kinds.fill(tallies(own.GetCounts(), byKind))
	o.Namespaces = Breakdown{ID: "by-namespace", Title: "By namespace", Column: "namespace", Filter: o.Own.Filter}
	o.Namespaces.fill(namespaces)
	o.Supporting = Breakdown{
		ID: "supporting", Title: supportingLabel, Column: "kind", Filter: Filter{Kind: supportingKinds},
	}
	o.Supporting.fill(tallies(supporting.GetCounts(), byKind))

	o.Convergence = own.GetConvergence()
	o.HeldSteps = own.GetHeldSteps() + supporting.GetHeldSteps()
	o.Repairs = s.events(own.GetRepairs()[:min(len(own.GetRepairs()), overviewRepairs)])
	if o.Failures, err = s.failures(ctx, slices.Concat(own.GetCounts(), supporting.GetCounts())); err != nil {
		return o, err
	}
	o.System, err = systemstatus.Read(ctx, s.API)
	return o, err
}

func (b *Breakdown) fill(groups []Tally) {
	slices.SortStableFunc(groups, worstFirst)
	b.Groups = groups[:min(len(groups), overviewGroups)]
	for _, omitted := range groups[len(b.Groups):] {
		b.Omitted++
		b.OmittedFailing += omitted.count(health.Failing)
	}
}
