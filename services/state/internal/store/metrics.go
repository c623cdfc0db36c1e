package store

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/internal/resource/status"
)

// meter holds the metrics of one replica's writes.
type meter struct {
	commits, lockHeld, toReady     metrics.Timer
	operations, revisions, rescued prometheus.Counter
}

func newMeter(r metrics.Registry) meter {
	return meter{
		commits: r.Timer("store_commit_duration_seconds",
			"Time from requesting the store's lock until a batch of writes was durable."),
		lockHeld: r.Timer("store_lock_held_seconds", "Time for which a batch of writes held the store's lock."),
		toReady: r.Timer("time_to_ready_seconds",
			"Time from the change that made a generation until that generation was first Ready.", "provider"),
		operations: r.Counter("store_operations_total", "Writes in batches that were committed.").WithLabelValues(),
		revisions:  r.Counter("store_revisions_total", "Revisions that were committed.").WithLabelValues(),
		rescued: r.Counter("claims_rescued_total",
			"Claims that were taken from workers whose leases had expired.").WithLabelValues(),
	}
}

// noteReady records whether r, which is replacing old, is Ready for the first time in its generation.
func (tx *Tx) noteReady(old, r *Record) {
	generation := r.Generation()
	if r.GetReadyGeneration() >= generation || old.Generation() != generation || old.Status() == r.Status() {
		return
	}
	if ready := tx.statusOf(r).Get(status.Ready); ready.Status == status.True && ready.ObservedGeneration >= generation {
		r.ReadyGeneration = generation
		tx.readied = append(tx.readied, r)
		EndPending(r)
	}
}

// count updates the metrics for a committed batch.
func (m meter) count(tx *Tx, operations int, took time.Duration) {
	m.commits.Observe(trace.SpanContext{}, took)
	m.operations.Add(float64(operations))
	m.revisions.Add(float64(len(tx.changes)))
	for _, r := range tx.readied {
		provider := "none"
		if kind := tx.catalog.Get(r.KindName()); kind != nil && kind.Record.GetKind().GetProvider() != "" {
			provider = kind.Record.GetKind().GetProvider()
		}
		by := r.GetAuthorship()
		m.toReady.Observe(telemetry.SpanOf(by.GetTraceparent()), tx.Now().Sub(by.GetTime().AsTime()), provider)
	}
}
