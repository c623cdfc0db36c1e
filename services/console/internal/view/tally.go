package view

import (
	"cmp"
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Tally counts by health the resources that a filter picks.
type Tally struct {
	// Label and Detail name what is counted.
	Label, Detail string
	Filter        Filter
	Total         int64

	counts [health.Failing + 1]int64
}

// Share is one health's part of a Tally.
type Share struct {
	Health Health
	Count  int64
	URL    string
	// Start and Width place it in a bar, in percent.
	Start, Width float64
}

func (t *Tally) add(c *apiv1.HealthCount) {
	if h := c.GetHealth(); slices.Contains(health.All(), h) {
		t.counts[h] += c.GetCount()
		t.Total += c.GetCount()
	}
}

// Shares returns a share for each health. In a bar, one failure among 100,000 is still wide enough to see.
func (t Tally) Shares() []Share {
	const least = 0.03
	var shares []Share
	var whole float64
	for _, h := range health.All() {
		filter := t.Filter
		filter.Health = health.Name(h)
		s := Share{Health: healthOf(h), Count: t.counts[h], URL: filter.URL(), Start: whole}
		if s.Count > 0 {
			s.Width = max(float64(s.Count)/float64(t.Total), least)
		}
		shares = append(shares, s)
		whole += s.Width
	}
	for i := range shares {
		shares[i].Start *= 100 / max(whole, 1)
		shares[i].Width *= 100 / max(whole, 1)
	}
	return shares
}

func byKind(c *apiv1.HealthCount) Tally {
	word, group := splitKind(c.GetKind())
	return Tally{Label: word, Detail: group, Filter: Filter{Kind: qualified(c.GetKind())}}
}

func byNamespace(c *apiv1.HealthCount) Tally {
	return Tally{Label: c.GetNamespace(), Filter: Filter{Namespace: c.GetNamespace()}}
}

// tallies sums counts into the groups that have a label, in the order of their labels.
func tallies(counts []*apiv1.HealthCount, group func(*apiv1.HealthCount) Tally) []Tally {
	groups := map[Filter]Tally{}
	for _, c := range counts {
		if empty := group(c); empty.Label != "" {
			t := cmp.Or(groups[empty.Filter], empty)
			t.add(c)
			groups[t.Filter] = t
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b Tally) int {
		return cmp.Or(cmp.Compare(a.Label, b.Label), cmp.Compare(a.Detail, b.Detail))
	})
}

func total(counts []*apiv1.HealthCount, filter Filter) Tally {
	t := Tally{Filter: filter}
	for _, c := range counts {
		t.add(c)
	}
	return t
}

// count returns how many resources have a health, or the total if the health is unspecified.
func (t Tally) count(h apiv1.Health) int64 {
	if h == apiv1.Health_HEALTH_UNSPECIFIED {
		return t.Total
	}
	return t.counts[h]
}

// worstFirst orders by the number that are failing, then by those that are paused, and so on.
func worstFirst(a, b Tally) int {
	for _, h := range slices.Backward(health.All()) {
		if h != health.Ready && a.counts[h] != b.counts[h] {
			return cmp.Compare(b.counts[h], a.counts[h])
		}
	}
	return 0
}
