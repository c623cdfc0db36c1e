package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const pageSize = 500

// filter is a list of the fleet, and how many Widgets it should find.
type filter struct {
	name    string
	request *apiv1.ListRequest
	matches int
}

func (r *rig) filters() []filter {
	each := r.fleet / parts
	perTeam := parts * ((each + teams - 1) / teams)
	by := func(selector *apiv1.Selector) *apiv1.ListRequest {
		selector.Kind = "widget"
		return &apiv1.ListRequest{Selector: selector, PageSize: pageSize}
	}
	labels := func(text string) *apiv1.ListRequest { return by(&apiv1.Selector{Labels: text}) }
	condition, partOfName := labels(""), labels("")
	condition.Condition, partOfName.NameContains = "Ready=False", "t9-0"
	return []filter{
		{"a namespace", by(&apiv1.Selector{Namespace: "part7"}), each},
		{"a label that all have", labels("env=prod"), parts * each},
		{"a label of one in 1,000", labels("team=t0"), perTeam},
		{"both labels", labels("env=prod,team=t0"), perTeam},
		{"a set of values", labels("team in (t0,none)"), perTeam},
		{"a label that ten have", labels("last=yes"), parts},
		{"having that label", labels("last"), parts},
		{"a name, in any namespace", by(&apiv1.Selector{Fields: "metadata.name=part9-0"}), 1},
		{"a negation that most match", labels("team!=t0"), parts*each - perTeam + r.warmUps},
		{"a negation that few match", labels("env!=prod"), r.warmUps},
		{"part of one name", partOfName, 1},
		{"a condition that none have", condition, 0},
	}
}

// timePages tries each filter several times, which it spreads over a span.
func (r *rig) timePages(ctx context.Context, when string, span time.Duration) (table [][]string, err error) {
	const tries = 5
	for _, f := range r.filters() {
		var times runs
		for range tries {
			loop.Sleep(ctx, span/tries)
			took, err := r.timePage(ctx, f)
			if err != nil {
				return nil, fmt.Errorf("list by %s: %w", f.name, err)
			}
			times = append(times, took.Seconds()*1000)
		}
		table = append(table,
			[]string{fmt.Sprintf("A page by %s, %s, ms", f.name, when), times.String(), atMost(slices.Max(times), 100)})
	}
	return table, nil
}

// timePage times a filter until it has given a full page, or all that it matches.
func (r *rig) timePage(ctx context.Context, f filter) (time.Duration, error) {
	began := time.Now()
	found := 0
	for f.request.PageToken = ""; ; {
		page, err := r.Client.List(ctx, f.request)
		if err != nil {
			return 0, err
		}
		found = found + len(page.GetResources())
		f.request.PageToken = page.GetNextPageToken()
		if found >= pageSize || f.request.GetPageToken() == "" {
			break
		}
	}
	if min(found, pageSize) != min(f.matches, pageSize) {
		return 0, fmt.Errorf("it has %d Widgets, of %d that match", found, f.matches)
	}
	return time.Since(began), nil
}
