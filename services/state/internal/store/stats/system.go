package stats

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
	"github.com/setpoint/setpoint/services/state/internal/store/search"
)

// SystemStatus returns the parts of the system status that are known from the store.
func (s *Stats) SystemStatus(ctx context.Context) (*apiv1.GetStatusResponse, error) {
	v := &apiv1.GetStatusResponse{}
	lanes := map[workerv1.Lane]*apiv1.LaneStatus{}
	for _, lane := range bus.Lanes() {
		lanes[lane] = &apiv1.LaneStatus{Name: bus.LaneName(lane), Oldest: durationpb.New(0)}
		v.Lanes = append(v.Lanes, lanes[lane])
	}
	var b pgx.Batch
	each := func(sql string, scan func(pgx.Rows) error) {
		b.Queue(sql).Query(func(rows pgx.Rows) error { return pg.EachRow(rows, scan) })
	}
	each(`SELECT name FROM replicas WHERE expires_at > now() ORDER BY name`, func(rows pgx.Rows) error {
		v.Replicas = append(v.Replicas, "")
		return rows.Scan(&v.Replicas[len(v.Replicas)-1])
	})
	// Node agents keep their leases in the workers table too.
	each(`SELECT id, coalesce(claims, 0) FROM workers
		LEFT JOIN (SELECT holder AS id, count(*) AS claims FROM work WHERE holder <> '' GROUP BY 1) held USING (id)
		WHERE expires_at > now() AND id NOT LIKE 'node/%' ORDER BY id`, func(rows pgx.Rows) error {
		w := &apiv1.WorkerStatus{}
		v.Workers = append(v.Workers, w)
		return rows.Scan(&w.Id, &w.Claims)
	})
	// Work that a dead worker has claimed counts as queued.
	each(`SELECT lane, count(*) FILTER (WHERE queued), count(*) FILTER (WHERE running),
		count(*) FILTER (WHERE NOT queued AND NOT running),
			coalesce(now() - min(due) FILTER (WHERE queued), '0')
		FROM (SELECT lane, due, running, NOT running AND due <= now() AS queued
			FROM (SELECT lane, due, holder IN (SELECT id FROM workers WHERE expires_at > now()) AS running
				FROM work) w) w GROUP BY lane`, func(rows pgx.Rows) error {
		var lane int32
		var oldest time.Duration
		var counted apiv1.LaneStatus
		err := rows.Scan(&lane, &counted.Queued, &counted.Running, &counted.Scheduled, &oldest)
		if l := lanes[workerv1.Lane(lane)]; l != nil {
			l.Queued = counted.GetQueued()
			l.Running = counted.GetRunning()
			l.Scheduled = counted.GetScheduled()
			l.Oldest = durationpb.New(oldest)
		}
		return err
	})
	// A sweep's work item stays due until its whole slice has been checked.
	b.Queue(`SELECT greatest(revision - published, 0),
			coalesce(now() - (SELECT at FROM changes WHERE changes.revision > published ORDER BY changes.revision LIMIT 1), '0'),
			coalesce(now() - (SELECT min(due) FROM work WHERE lane = $1 AND due <= now()), '0')
		FROM store, relay`, int32(workerv1.Lane_LANE_SWEEP)).QueryRow(func(row pgx.Row) error {
		var relayLag, sweepLag time.Duration
		err := row.Scan(&v.RelayBacklog, &relayLag, &sweepLag)
		v.RelayLag = durationpb.New(max(relayLag, 0))
		v.SweepLag = durationpb.New(sweepLag)
		return err
	})
	b.Queue(`SELECT (SELECT count(*) FROM holds), (SELECT count(*) FROM terms WHERE term = $1)`,
		search.ConditionTerm(search.ConditionWord(status.Synced, status.Missing))).QueryRow(func(row pgx.Row) error {
		return row.Scan(&v.HeldSteps, &v.MissingResources)
	})
	return v, pg.Unavailable(s.pool.SendBatch(ctx, &b).Close())
}

// MissingKeys returns the keys of the resources that are parked as Missing.
func (s *Stats) MissingKeys(ctx context.Context) ([]string, error) {
	term := search.ConditionTerm(search.ConditionWord(status.Synced, status.Missing))
	return pg.Strings(s.pool.Query(ctx, `SELECT key FROM terms WHERE term = $1`, term))
}

// HeldKeys returns the keys of the resources that have a step which is held for approval.
func (s *Stats) HeldKeys(ctx context.Context) ([]string, error) {
	return pg.Strings(s.pool.Query(ctx, `SELECT key FROM holds,
		LATERAL (SELECT key FROM resources WHERE uid = holds.uid OFFSET 0) r`))
}
