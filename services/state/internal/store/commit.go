package store

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// manyRecords take long enough to encode that Postgres should store the rest of their batch meanwhile.
const manyRecords = 32

// flush builds the round trip that stores a batch: a statement for each
// table and sort of change, whose parameters are arrays with an element a row.
type flush struct {
	*Tx
	batch         pgx.Batch
	announcements []Announcement
	scratch       *scratch
	encoded       map[*apiv1.Resource][]byte
}

// commit stores what the operations have done, and returns the work that is now due.
func (tx *Tx) commit(scratch *scratch) ([]Announcement, error) {
	defer scratch.reset()
	f := &flush{Tx: tx, scratch: scratch, encoded: make(map[*apiv1.Resource][]byte, len(tx.records.changed))}
	f.references()
	f.bindings()
	f.eventLog()
	f.movedEvents()
	f.historyRows()
	f.auditLog()
	f.tokenRows()
	f.freezeList()
	f.requestLog()
	f.kindRecords()
	f.workRows()
	f.wakeRows()
	f.sweepRows()
	var ahead errgroup.Group
	if len(tx.records.changed) >= manyRecords && tx.err == nil {
		first := f.batch
		f.batch = pgx.Batch{}
		ahead.Go(func() error { return tx.db.SendBatch(tx.ctx, &first).Close() })
	}
	queueRecords := f.resources()
	f.termIndex()
	f.changeLog()
	f.batch.Queue(`UPDATE store SET revision = $1, serial = $2 WHERE only_row`, tx.revision, tx.NextSerial())
	// pgx copies all that it has encoded whenever its buffer is full, so the bulk goes last.
	queueRecords()
	f.batch.Queue(`COMMIT`)
	if err := cmp.Or(ahead.Wait(), tx.err); err != nil {
		return nil, err
	}
	err := tx.db.SendBatch(tx.ctx, &f.batch).Close()
	return f.announcements, err
}

// exec queues a statement, unless it has no rows to work on.
func (f *flush) exec(rows int, sql string, args ...any) {
	if rows > 0 {
		f.batch.Queue(sql, args...)
	}
}

func (f *flush) references() {
	var addedTargets, addedSources, removedTargets, removedSources []string
	for uid, r := range f.records.changed {
		before, after := targets(f.records.stored[uid]), targets(r)
		for _, target := range after {
			if _, had := slices.BinarySearch(before, target); !had {
				addedTargets, addedSources = append(addedTargets, target), append(addedSources, uid)
			}
		}
		for _, target := range before {
			if _, has := slices.BinarySearch(after, target); !has {
				removedTargets, removedSources = append(removedTargets, target), append(removedSources, uid)
			}
		}
	}
	f.exec(len(removedTargets), `DELETE FROM refs USING unnest($1::text[], $2::text[]::uuid[]) u (t, s) WHERE target = ANY(ARRAY[t]) AND source BETWEEN s AND s`,
		removedTargets, removedSources)
	f.exec(len(addedTargets), `INSERT INTO refs (target, source) SELECT * FROM unnest($1::text[], $2::text[]::uuid[])`, addedTargets, addedSources)
}

// ReferenceKeys returns the keys that a record refers to, sorted and each once.
func ReferenceKeys(r *Record) []string {
	keys := make([]string, len(r.GetReferences()))
	for i, ref := range r.GetReferences() {
		keys[i] = ref.GetKey()
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// targets returns a record's rows of the refs table, sorted and each once.
func targets(r *Record) []string {
	all := append(ReferenceKeys(r), r.GetTopics()...)
	slices.Sort(all)
	return slices.Compact(all)
}

func (f *flush) requestLog() {
	var ids []string
	var digests, responses [][]byte
	var refused []bool
	for id, r := range f.requests.changed {
		ids, digests, responses, refused = append(ids, id), append(digests, r.Digest), append(responses, f.compress(r.Response)), append(refused, r.Refused)
	}
	f.exec(len(ids), `INSERT INTO requests (at, id, digest, refused, response) SELECT $1, unnest($2::text[]), unnest($3::bytea[]), unnest($4::bool[]), unnest($5::bytea[])`,
		f.Now, ids, digests, refused, responses)
}

func (f *flush) workRows() {
	var dropped, ids, holders, traceparents []string
	var due []time.Time
	var claimed, announced []*time.Time
	var lanes, attempts []int32
	var served, tokens []int64
	var frozen []bool
	for id, w := range f.work.changed {
		if w == nil {
			dropped = append(dropped, id)
			continue
		}
		ids, holders, traceparents = append(ids, id), append(holders, w.Holder), append(traceparents, w.Traceparent)
		due, claimed, announced = append(due, w.Due), append(claimed, w.ClaimedAt), append(announced, w.AnnouncedAt)
		lanes, attempts = append(lanes, int32(w.Lane)), append(attempts, w.Attempts)
		served, tokens, frozen = append(served, w.Served), append(tokens, w.Token), append(frozen, w.Frozen)
		if w.announce {
			f.announcements = append(f.announcements, Announcement{id, w.Lane, w.Traceparent, f.Now})
		}
	}
	f.exec(len(dropped), `DELETE FROM work WHERE id = ANY($1)`, dropped)
	f.exec(len(ids), `UPDATE work w SET holder = n.holder, traceparent = n.traceparent, due = n.due, claimed_at = n.claimed,
			announced_at = n.announced, lane = n.lane, attempts = n.attempts, served = n.served, token = n.token, frozen = n.frozen
		FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::timestamptz[], $6::timestamptz[], $7::int[], $8::int[], $9::bigint[], $10::bigint[], $11::bool[])
			n (id, holder, traceparent, due, claimed, announced, lane, attempts, served, token, frozen)
		WHERE w.id = ANY(ARRAY[n.id])`, ids, holders, traceparents, due, claimed, announced, lanes, attempts, served, tokens, frozen)
}

// wakeRows runs after workRows, with a serial above every token of the batch, so
// no claim or report of the same batch can swallow a wake. A new row starts out
// served up to the previous batch: had an earlier wake been waiting, there would
// have been a row. A held row is not announced; its report will do that.
func (f *flush) wakeRows() {
	if len(f.wakes)+len(f.userWakes) == 0 {
		return
	}
	args := []any{f.Now, f.NextSerial(), f.firstSerial}
	for _, wakes := range [][]wake{f.wakes, f.userWakes} {
		// A thousand children that change together are one reason for their parent.
		slices.SortStableFunc(wakes, func(a, b wake) int { return cmp.Or(strings.Compare(a.id, b.id), cmp.Compare(a.lane, b.lane)) })
		wakes = slices.CompactFunc(wakes, func(a, b wake) bool { return a.id == b.id })
		ids, lanes, traceparents := make([]string, len(wakes)), make([]int32, len(wakes)), make([]string, len(wakes))
		for i, w := range wakes {
			ids[i], lanes[i], traceparents[i] = w.id, int32(w.lane), w.traceparent
		}
		args = append(args, ids, lanes, traceparents)
	}
	f.batch.Queue(`INSERT INTO work AS w (id, lane, traceparent, due, announced_at, woken, served)
		SELECT DISTINCT ON (id) id, lane, traceparent, $1::timestamptz, $1::timestamptz, $2::bigint, $3::bigint FROM (
			SELECT id COLLATE "C", lane, traceparent, 1 AS rank FROM unnest($4::text[], $5::int[], $6::text[]) own (id, lane, traceparent)
			UNION ALL
			SELECT source::text, lane, traceparent, 2 FROM unnest($7::text[], $8::int[], $9::text[]) used (key, lane, traceparent),
				LATERAL (SELECT source FROM refs WHERE target = key OFFSET 0) users
		) reasons ORDER BY id, rank, lane
		ON CONFLICT (id) DO UPDATE SET due = excluded.due, announced_at = excluded.announced_at, woken = excluded.woken, attempts = 0, frozen = false,
			lane = least(w.lane, excluded.lane), traceparent = coalesce(nullif(excluded.traceparent, ''), w.traceparent)
		RETURNING id, lane, traceparent, holder = ''`, args...).Query(func(rows pgx.Rows) error {
		return eachRow(rows, func(rows pgx.Rows) error {
			a, free := Announcement{Time: f.Now}, false
			err := rows.Scan(&a.ID, (*int32)(&a.Lane), &a.Traceparent, &free)
			if free {
				f.announcements = append(f.announcements, a)
			}
			return err
		})
	})
}

func (f *flush) sweepRows() {
	var ids []string
	var due []time.Time
	seen := map[string]bool{}
	for _, w := range f.sweeps {
		if !seen[w.ID] {
			ids, due, seen[w.ID] = append(ids, w.ID), append(due, w.Due), true
		}
	}
	f.exec(len(ids), `INSERT INTO work AS w (id, due, lane) SELECT *, $3 FROM unnest($1::text[], $2::timestamptz[])
		ON CONFLICT (id) DO UPDATE SET due = excluded.due WHERE w.due > excluded.due`, ids, due, int32(workerv1.Lane_LANE_SWEEP))
}
