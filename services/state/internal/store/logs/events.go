// Package logs reads the events and the audit log, and prunes every table that has a retention period. It never
// takes the store's lock, so it does not delay writes.
package logs

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/present/passes"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// Logs reads the logs of one database.
type Logs struct{ pool *pgxpool.Pool }

// New returns the logs of a database.
func New(pool *pgxpool.Pool) Logs { return Logs{pool} }

// EventQuery selects events. An empty field does not filter.
type EventQuery struct {
	Key string
	UID string
	// Kinds are full kind names.
	Kinds []string
	// HiddenKinds are left out, whatever the other fields say.
	HiddenKinds []string
	// Namespaces does not filter out cluster-scoped resources.
	Namespaces []string
	// Patterns are LIKE patterns. Unless the slice is nil, a key must match one of them.
	Patterns []string
	// After is a serial that Events returned.
	After int64
	Limit int
}

// eventFilter is the SQL condition for the arguments of an EventQuery. It leaves $6 for the limit.
const eventFilter = `serial > $1 AND ($2 = '' OR key = $2) AND ($3 = '' OR uid::text = $3)
	AND ($4::text[] IS NULL OR split_part(key, '/', 1) = ANY($4))
		AND ($5::text[] IS NULL OR split_part(key, '/', 2) = ANY($5 || ''::text))
	AND ($7::text[] IS NULL OR key LIKE ANY($7)) AND ($8::text[] IS NULL OR split_part(key, '/', 1) <> ALL($8))`

func (q EventQuery) arguments() []any {
	return []any{q.After, q.Key, q.UID, q.Kinds, q.Namespaces, q.Limit, q.Patterns, q.HiddenKinds}
}

// Events returns events in the order of their latest occurrence, and the serial
// to continue after.
func (l Logs) Events(ctx context.Context, q EventQuery) ([]*apiv1.Event, int64, error) {
	return l.events(ctx, q, `passes FROM events WHERE `+eventFilter+` ORDER BY serial`)
}

// Repairs returns the events that report successful drift repairs, newest first and without their passes.
func (l Logs) Repairs(ctx context.Context, q EventQuery) ([]*apiv1.Event, error) {
	events, _, err := l.events(ctx, q, `'{}'::bytea[] FROM events WHERE repair AND `+eventFilter+` ORDER BY serial DESC`)
	return events, err
}

// NextRepairs is like Events, for the events that Repairs returns. Unless the page is full, the serial to continue
// after is past the repairs that the query leaves out too, so the next call does not read those again.
func (l Logs) NextRepairs(ctx context.Context, q EventQuery) ([]*apiv1.Event, int64, error) {
	var latest int64
	err := l.pool.QueryRow(ctx, `SELECT coalesce(max(serial), 0) FROM events WHERE repair`).Scan(&latest)
	if err != nil || latest <= q.After {
		return nil, q.After, pg.Unavailable(err)
	}
	events, last, err := l.events(ctx, q, `'{}'::bytea[] FROM events WHERE repair AND `+eventFilter+` ORDER BY serial`)
	if len(events) < q.Limit {
		last = max(last, latest)
	}
	return events, last, err
}

// events runs a query for events. The caller supplies the rest of the SQL, starting with the passes column.
func (l Logs) events(ctx context.Context, q EventQuery, rest string) ([]*apiv1.Event, int64, error) {
	rows, err := l.pool.Query(ctx, `SELECT key, uid::text, serial, type, reason, message, count, first_at, last_at,
		trace_id, `+rest+` LIMIT $6`, q.arguments()...)
	if err != nil {
		return nil, 0, pg.Unavailable(err)
	}
	var events []*apiv1.Event
	last := q.After
	err = pg.EachRow(rows, func(rows pgx.Rows) error {
		var k string
		var first, latest time.Time
		var encodedPasses [][]byte
		e := &apiv1.Event{Resource: &apiv1.ResourceRef{}}
		err := rows.Scan(&k, &e.Resource.Uid, &last, (*int32)(&e.Type), &e.Reason, &e.Message,
			&e.Count, &first, &latest, &e.TraceId, &encodedPasses)
		for _, encoded := range encodedPasses {
			stored := &storev1.Pass{}
			err = errors.Join(err, pg.Decode(encoded, stored))
			if stored.GetPass() != nil {
				stored.Pass.Steps = passes.Steps(stored.GetTimeline())
				e.Passes = append(e.Passes, stored.GetPass())
			}
		}
		e.Resource.Kind, e.Resource.Namespace, e.Resource.Name = key.Split(k)
		e.FirstTime = timestamppb.New(first)
		e.LastTime = timestamppb.New(latest)
		events = append(events, e)
		return err
	})
	return events, last, pg.Unavailable(err)
}
