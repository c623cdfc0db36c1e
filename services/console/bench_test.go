package console_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

var widgets = flag.Int("widgets", 100_000, "how many Widgets BenchmarkPages makes")

// BenchmarkPages times whole pages of a large store. Before each, one resource changes, so
// that no cached count is reused.
func BenchmarkPages(b *testing.B) {
	p := startPlane(b, 24*time.Hour)
	last := p.load(*widgets)
	v := p.signedIn(adminToken)
	edits := 0
	for _, c := range []struct {
		name, path string
		// rest outlasts the time for which the state service reuses a costly count.
		rest time.Duration
	}{
		{"overview", "/", 0},
		{"overview counting anew", "/", 3 * time.Second},
		{"list", "/resources", 0},
		{"list by namespace and label", "/resources?namespace=team-42&labels=tier%3Dt3", 0},
		{"list by health", "/resources?health=failing", 0},
		{"list by name", "/resources?q=" + last.GetMetadata().GetName(), 0},
		{"resource", pathOf(last), 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			var times []time.Duration
			for v.t = b; b.Loop(); {
				b.StopTimer()
				edits++
				p.apply(widget("edited", fmt.Sprintf(`{"data":{"edit":%d}}`, edits)))
				time.Sleep(c.rest)
				b.StartTimer()
				began := time.Now()
				v.get(c.path).is(http.StatusOK)
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			b.ReportMetric(1000*times[len(times)/2].Seconds(), "median-ms")
			b.ReportMetric(1000*times[len(times)-1].Seconds(), "max-ms")
		})
	}
}

// load takes Widgets in 100 namespaces to Ready, but for ten that fail, and returns the last.
func (p *plane) load(count int) (last *apiv1.Resource) {
	const batch, failures = 1000, 10
	for start := 0; start < count; start += batch {
		var all []*apiv1.Resource
		for i := start; i < min(start+batch, count); i++ {
			fields := `"data":{"text":"` + strings.Repeat("x", 250) + `"}`
			if i < failures {
				fields += `,"fail":{"on":"create","class":"terminal"}`
			}
			last = widget(fmt.Sprintf("team-%d/w%06d", i%100, i), "{"+fields+"}")
			last.Metadata.Labels = map[string]string{"tier": fmt.Sprint("t", i%7)}
			all = append(all, last)
		}
		p.apply(all...)
		p.await(last, health.Ready)
	}
	eventually(p.t, "all have converged", func() bool {
		summary, err := p.admin.GetSummary(p.t.Context(), &apiv1.GetSummaryRequest{})
		return err == nil && !slices.ContainsFunc(summary.GetCounts(),
			func(c *apiv1.HealthCount) bool { return c.GetHealth() == health.Converging })
	})
	return last
}
