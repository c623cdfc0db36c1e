package store

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

func (f *flush) workRows() {
	var dropped, ids, holders, traceparents, cursors []string
	var due []time.Time
	var claimed, announced []*time.Time
	var lanes, attempts []int32
	var served, tokens []int64
	var frozen []bool
	for _, id := range slices.Sorted(maps.Keys(f.work.changed)) {
		w := f.work.changed[id]
		f.cache.putWork(id, w)
		if w == nil {
			dropped = append(dropped, id)
			continue
		}
		ids = append(ids, id)
		holders = append(holders, w.Holder)
		traceparents = append(traceparents, w.Traceparent)
		due = append(due, w.Due)
		claimed = append(claimed, w.ClaimedAt)
		announced = append(announced, w.AnnouncedAt)
		lanes = append(lanes, int32(w.Lane))
		attempts = append(attempts, w.Attempts)
		served = append(served, w.Served)
		tokens = append(tokens, w.Token)
		frozen = append(frozen, w.Frozen)
		cursors = append(cursors, w.Cursor)
		if w.announce {
			f.announcements = append(f.announcements, Announcement{id, w.Lane, w.Traceparent, f.Now()})
		}
	}
	f.exec(len(dropped), `DELETE FROM work WHERE id = ANY($1)`, dropped)
	f.exec(len(ids), `UPDATE work w SET holder = n.holder, traceparent = n.traceparent,
		due = n.due, claimed_at = n.claimed,
			announced_at = n.announced, lane = n.lane, attempts = n.attempts, served = n.served,
				token = n.token, frozen = n.frozen, cursor = n.cursor
		FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::timestamptz[], $6::timestamptz[],
			$7::int[], $8::int[], $9::bigint[], $10::bigint[], $11::bool[], $12::text[])
			n (id, holder, traceparent, due, claimed, announced, lane, attempts, served, token, frozen, cursor)
		WHERE w.id = ANY(ARRAY[n.id])`,
		ids, holders, traceparents, due, claimed, announced, lanes, attempts, served, tokens, frozen, cursors)
}

// wakeRows stores the batch's wake-ups. It runs after workRows, with a serial above every token of the batch, so
// that no claim or report in the same batch can cancel a wake-up.
//
// If a key has more users than a small request has resources, they count as bulk traffic. Users beyond the first few
// hundred are left to a fan-out.
//
// A new row counts as served up to the previous batch, because an earlier wake-up that was still waiting would have
// had a row. A claimed row is not announced, because its report will announce it.
func (f *flush) wakeRows() {
	if len(f.wakes)+len(f.userWakes) == 0 {
		return
	}
	serial := f.NextSerial()
	users := f.userWakes
	own := f.firstWakes(f.wakes, users, serial)
	if len(own)+len(users) == 0 {
		return
	}
	args := slices.Concat([]any{f.Now(), serial, f.firstSerial}, wakeColumns(own), wakeColumns(users),
		[]any{usersWokenPerKey, usersWokenPerBatch, work.FanOutTo("").String(), int32(FanOutLane)},
		[]any{SmallOp, int32(workerv1.Lane_LANE_BULK)})
	f.batch.Queue(`INSERT INTO work AS w (id, lane, traceparent, due, announced_at, woken, served)
		SELECT DISTINCT ON (id) id, lane, traceparent, $1::timestamptz, $1::timestamptz, $2::bigint, $3::bigint FROM (
			SELECT id COLLATE "C", lane, traceparent, 1 AS rank
				FROM unnest($4::text[], $5::int[], $6::text[]) own (id, lane, traceparent)
			UNION ALL
			SELECT CASE WHEN at_once THEN source::text ELSE $12::text || key END,
					CASE WHEN NOT at_once THEN $13::int WHEN total > $14::int THEN greatest(lane, $15::int) ELSE lane END,
					traceparent, 2
				FROM (SELECT *, place <= $10::int AND row_number() OVER () <= $11::int AS at_once
					FROM unnest($7::text[], $8::int[], $9::text[]) used (key, lane, traceparent),
					LATERAL (SELECT source, row_number() OVER () AS place, count(*) OVER () AS total
						FROM (SELECT source FROM refs WHERE target = key LIMIT $10 + 1) first) u) users
		) reasons ORDER BY id, rank, lane
		ON CONFLICT (id) DO UPDATE SET due = excluded.due, announced_at = excluded.announced_at, woken = excluded.woken,
			attempts = 0, frozen = false,
			lane = least(w.lane, excluded.lane), traceparent = coalesce(nullif(excluded.traceparent, ''), w.traceparent)
		RETURNING id, lane, traceparent, holder = ''`, args...).Query(func(rows pgx.Rows) error {
		return pg.EachRow(rows, func(rows pgx.Rows) error {
			a := Announcement{Time: f.Now()}
			free := false
			err := rows.Scan(&a.ID, (*int32)(&a.Lane), &a.Traceparent, &free)
			f.wokenInSQL = append(f.wokenInSQL, a.ID)
			if free {
				f.announcements = append(f.announcements, a)
			}
			return err
		})
	})
}

// firstWakes stores the wake-ups of new resources, which cannot have a row to merge with, and returns the others.
func (f *flush) firstWakes(own, users []wake, serial int64) (others []wake) {
	used := func(target string) bool { return woken(users, target) }
	var first []wake
	for _, w := range own {
		r := f.records.changed[w.id]
		if r == nil || f.records.stored[w.id] != nil || hasTarget(r, used) {
			others = append(others, w)
			continue
		}
		first = append(first, w)
		f.announcements = append(f.announcements, Announcement{w.id, w.lane, w.traceparent, f.Now()})
		f.cache.putWork(w.id, &Work{
			ID: work.PassOf(w.id), Due: f.Now(), Lane: w.lane, Woken: serial, Served: f.firstSerial,
			AnnouncedAt: new(f.Now()), Traceparent: w.traceparent,
		})
	}
	f.exec(len(first), `INSERT INTO work (due, announced_at, woken, served, id, lane, traceparent)
		SELECT $1, $1, $2, $3, unnest($4::text[]), unnest($5::int[]), unnest($6::text[])`,
		append([]any{f.Now(), serial, f.firstSerial}, wakeColumns(first)...)...)
	return others
}

// distinct sorts wakes and keeps only the most urgent one for each id, so that a thousand children that change
// together wake their parent once.
func distinct(wakes []wake) []wake {
	slices.SortStableFunc(wakes, func(a, b wake) int {
		return cmp.Or(strings.Compare(a.id, b.id), cmp.Compare(a.lane, b.lane))
	})
	return slices.CompactFunc(wakes, func(a, b wake) bool { return a.id == b.id })
}

// woken reports whether wakes, which must be a result of distinct, contains an id.
func woken(wakes []wake, id string) bool {
	_, found := slices.BinarySearchFunc(wakes, id, func(w wake, id string) int { return strings.Compare(w.id, id) })
	return found
}

func wakeColumns(wakes []wake) []any {
	ids := make([]string, len(wakes))
	lanes := make([]int32, len(wakes))
	traceparents := make([]string, len(wakes))
	for i, w := range wakes {
		ids[i] = w.id
		lanes[i] = int32(w.lane)
		traceparents[i] = w.traceparent
	}
	return []any{ids, lanes, traceparents}
}

func (f *flush) sweepRows() {
	var ids []string
	var due []time.Time
	seen := map[string]bool{}
	for _, w := range f.sweeps {
		id := w.ID.String()
		if !seen[id] && !f.cache.sweepDueBy(id, w.Due) {
			ids = append(ids, id)
			due = append(due, w.Due)
		}
		seen[id] = true
	}
	f.exec(len(ids), `INSERT INTO work AS w (id, due, lane) SELECT *, $3 FROM unnest($1::text[], $2::timestamptz[])
		ON CONFLICT (id) DO UPDATE SET due = excluded.due WHERE w.due > excluded.due`,
		ids, due, int32(workerv1.Lane_LANE_SWEEP))
}
