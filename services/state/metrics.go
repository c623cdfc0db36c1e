package state

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/problem"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	scrapeTimeout = 5 * time.Second
	// maxCountAge is how long a count of resources is reused, so that not every scrape reads them all.
	maxCountAge = 10 * time.Second
)

// statusCollector exports the system status as metrics. It reads the store at each scrape, so every replica reports the
// same values.
type statusCollector struct {
	// store returns nil until the store is open.
	store func() *store.Store
	bus   *bus.Bus

	up, problem                      *prometheus.Desc
	resources, held, missing         *prometheus.Desc
	replicas, workers                *prometheus.Desc
	depth, age                       *prometheus.Desc
	relayLag, relayBacklog, sweepLag *prometheus.Desc
}

func newStatusCollector(opened func() *store.Store, b *bus.Bus) *statusCollector {
	return &statusCollector{
		store: opened,
		bus:   b,
		problem: metrics.Describe("problem",
			"Whether this replica sees Setpoint itself failing for this cause.", "cause"),
		up: metrics.Describe("store_up", "Whether this replica could read the store for this scrape."),
		resources: metrics.Describe("resources",
			"Resources of every kind and namespace. A count is reused for 10 s, or longer if it was slow.", "health"),
		replicas: metrics.Describe("state_replicas", "Replicas of the state service whose leases hold."),
		workers:  metrics.Describe("workers", "Workers whose leases hold."),
		depth:    metrics.Describe("queue_depth", "Work that is queued, running, or scheduled for later.", "lane", "state"),
		age:      metrics.Describe("queue_oldest_seconds", "How long the oldest queued work has been due.", "lane"),
		relayLag: metrics.Describe("relay_lag_seconds",
			"The age of the oldest change that is not known to be on the bus."),
		relayBacklog: metrics.Describe("relay_backlog", "Changes that are not known to be on the bus."),
		sweepLag:     metrics.Describe("sweep_lag_seconds", "How long the latest check for drift is overdue."),
		held:         metrics.Describe("held_steps", "Destructive steps that are held for approval."),
		missing: metrics.Describe("missing_resources",
			"Resources that are parked because their external resource does not exist."),
	}
}

// Describe sends nothing. That makes this an unchecked collector, which may omit metrics from a scrape.
func (*statusCollector) Describe(chan<- *prometheus.Desc) {}

// Collect sends only setpoint_store_up and setpoint_problem if the store does not answer.
func (c *statusCollector) Collect(out chan<- prometheus.Metric) {
	send := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	s := c.store()
	if s == nil {
		send(c.up, 0)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	seen := map[problem.Cause]float64{}
	for _, p := range append(s.Monitor.Problems(ctx), problem.FromBusErrors(c.bus.RecentFailures())...) {
		seen[p.Cause] = 1
	}
	for _, cause := range problem.Causes() {
		send(c.problem, seen[cause], string(cause))
	}
	now, err := s.Stats.SystemStatus(ctx)
	if err != nil {
		send(c.up, 0)
		return
	}
	send(c.up, 1)
	send(c.replicas, float64(len(now.GetReplicas())))
	send(c.workers, float64(len(now.GetWorkers())))
	send(c.relayLag, now.GetRelayLag().AsDuration().Seconds())
	send(c.relayBacklog, float64(now.GetRelayBacklog()))
	send(c.sweepLag, now.GetSweepLag().AsDuration().Seconds())
	send(c.held, float64(now.GetHeldSteps()))
	send(c.missing, float64(now.GetMissingResources()))
	for _, lane := range now.GetLanes() {
		send(c.depth, float64(lane.GetQueued()), lane.GetName(), "queued")
		send(c.depth, float64(lane.GetRunning()), lane.GetName(), "running")
		send(c.depth, float64(lane.GetScheduled()), lane.GetName(), "scheduled")
		send(c.age, lane.GetOldest().AsDuration().Seconds(), lane.GetName())
	}
	groups, err := s.Stats.Counts(ctx, maxCountAge)
	if err != nil {
		return
	}
	counts := map[apiv1.Health]int64{}
	for _, group := range groups {
		counts[group.Health] += group.Count
	}
	for _, h := range health.All() {
		send(c.resources, float64(counts[h]), health.Name(h))
	}
}
