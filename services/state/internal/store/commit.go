package store

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/key"
)

// flush builds the one round trip that stores a batch: a statement for each
// table and sort of change, whose parameters are arrays with an element a row.
type flush struct {
	*Tx
	batch         pgx.Batch
	announcements []Announcement
}

// commit stores what the operations have done, and returns the work that is now due.
func (tx *Tx) commit() ([]Announcement, error) {
	f := &flush{Tx: tx}
	f.resources()
	f.termIndex()
	f.references()
	f.bindings()
	f.changeLog()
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
	f.batch.Queue(`UPDATE store SET revision = $1, serial = $2 WHERE only_row`, tx.revision, tx.serial)
	f.batch.Queue(`COMMIT`)
	if tx.err != nil {
		return nil, tx.err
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

func (f *flush) encode(m proto.Message) []byte {
	encoded, err := proto.Marshal(m)
	if err != nil {
		f.err = fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return encoded
}

type resourceColumns struct {
	uids, keys, sweeps, labels, conditions []string
	deleting                               []bool
	records                                [][]byte
	// A health of zero leaves it and the conditions as they are, and a negative readyIn leaves that.
	healths []int16
	readyIn []float32
}

const resourceRows = `(SELECT uid::uuid, key, nullif(sweep, '') AS sweep, nullif(labels, 'null')::jsonb AS labels, deleting, record,
		nullif(health, 0) AS health, nullif(conditions, '') AS conditions,
		CASE WHEN ready_in >= 0 THEN now() END AS ready_at, CASE WHEN ready_in >= 0 THEN ready_in END AS ready_in
	FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bool[], $6::bytea[], $7::smallint[], $8::text[], $9::real[])
		u (uid, key, sweep, labels, deleting, record, health, conditions, ready_in)) n`

func (c *resourceColumns) args() []any {
	return []any{c.uids, c.keys, c.sweeps, c.labels, c.deleting, c.records, c.healths, c.conditions, c.readyIn}
}

func (f *flush) resources() {
	var removed []string
	var added, updated resourceColumns
	for uid, r := range f.records.changed {
		if r == nil {
			removed = append(removed, uid)
			continue
		}
		c := &updated
		if f.records.stored[uid] == nil {
			c = &added
		}
		labels := []byte("null")
		if set := r.GetResource().GetMetadata().GetLabels(); len(set) > 0 {
			labels, _ = json.Marshal(set) // A map of strings always encodes.
		}
		c.uids, c.keys, c.sweeps = append(c.uids, uid), append(c.keys, key.Of(r.GetResource())), append(c.sweeps, r.GetSweep())
		health, conditions := f.judge(f.records.stored[uid], r)
		if r.Trouble = f.records.stored[uid].GetTrouble(); health != 0 {
			r.Trouble = trouble(health)
		}
		c.labels, c.deleting, c.records = append(c.labels, string(labels)), append(c.deleting, Deleting(r)), append(c.records, f.encode(r))
		c.healths, c.conditions, c.readyIn = append(c.healths, int16(health)), append(c.conditions, conditions), append(c.readyIn, f.readyIn(f.records.stored[uid], r))
	}
	// Additions go last, since a new resource may reuse the key of one that was removed or moved.
	f.exec(len(removed), `DELETE FROM resources WHERE uid = ANY($1::text[]::uuid[])`, removed)
	f.exec(len(updated.uids), `UPDATE resources r SET key = n.key, sweep = n.sweep, labels = n.labels, deleting = n.deleting, record = n.record,
			health = coalesce(n.health, r.health), conditions = coalesce(n.conditions, r.conditions),
			ready_at = coalesce(n.ready_at, r.ready_at), ready_in = coalesce(n.ready_in, r.ready_in)
		FROM `+resourceRows+` WHERE r.uid = ANY(ARRAY[n.uid])`, updated.args()...)
	f.exec(len(added.uids), `INSERT INTO resources (uid, key, sweep, labels, deleting, record, health, conditions, ready_at, ready_in)
		SELECT * FROM `+resourceRows, added.args()...)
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

func (f *flush) changeLog() {
	revisions, changes := make([]int64, len(f.changes)), make([][]byte, len(f.changes))
	for i := range f.changes {
		c := &f.changes[i]
		revisions[i], changes[i] = c.Revision, f.encode(c.Change)
		c.size = len(changes[i])
	}
	f.exec(len(changes), `INSERT INTO changes (revision, change, at) SELECT *, $3 FROM unnest($1::bigint[], $2::bytea[])`, revisions, changes, f.Now)
}

func (f *flush) requestLog() {
	var ids []string
	var digests, responses [][]byte
	var refused []bool
	for id, r := range f.requests.changed {
		ids, digests, responses, refused = append(ids, id), append(digests, r.Digest), append(responses, r.Response), append(refused, r.Refused)
	}
	f.exec(len(ids), `INSERT INTO requests (id, digest, response, refused, at) SELECT *, $5 FROM unnest($1::text[], $2::bytea[], $3::bytea[], $4::bool[])`,
		ids, digests, responses, refused, f.Now)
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
