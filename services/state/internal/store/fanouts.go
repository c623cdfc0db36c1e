package store

import (
	"cmp"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

const (
	// A commit wakes at most this many users of one key, and of all its keys together. A fan-out wakes the rest.
	usersWokenPerKey   = 500
	usersWokenPerBatch = 2000
	// FanOutLane is the lane of a fan-out's own work item. In the bulk lane, each slice would wait behind the passes
	// that the previous slice has woken.
	FanOutLane = workerv1.Lane_LANE_RETRY
)

// StartFanOut makes sure that a fan-out starts after this commit. One that is running gets another round, which is one
// more visit to all its resources. work.FanOut lists the possible subjects.
func (tx *Tx) StartFanOut(subject string) { tx.WakeWork(work.FanOutTo(subject), FanOutLane) }

// StartedFanOuts returns the fan-outs that the running operation has started with StartFanOut.
func (tx *Tx) StartedFanOuts() (ids []work.ID) {
	for _, w := range tx.wakes[tx.opStart.wakes:] {
		if id := work.Parse(w.id); id.Type == work.FanOut {
			ids = append(ids, id)
		}
	}
	return ids
}

// FanOuts returns the committed fan-outs that have not ended.
func (tx *Tx) FanOuts() (ids []work.ID) {
	prefix := work.FanOutTo("").String()
	for _, id := range tx.strings(`SELECT id FROM work WHERE id >= $1 AND id < $2`, prefix, pg.EndOf(prefix)) {
		ids = append(ids, work.Parse(id))
	}
	return ids
}

// CountUsers returns, for each key, an upper bound on the number of its users. It stops counting just past limit.
func (tx *Tx) CountUsers(keys []string, limit int) map[string]int {
	counts := make(map[string]int, len(keys))
	tx.query(func(rows pgx.Rows) error {
		var k string
		var count int
		err := rows.Scan(&k, &count)
		counts[k] = count
		return err
	}, `SELECT t.key, count(*) FROM unnest($1::text[]) t (key),
		LATERAL (SELECT FROM refs WHERE target = t.key LIMIT $2) users GROUP BY t.key`, keys, limit+1)
	for _, k := range keys {
		counts[k] += len(tx.referrers[k])
	}
	return counts
}

// NextSlice returns the UIDs of up to limit committed resources that come after a fan-out's cursor. It also returns
// the new cursor, which is "" at the end of a round.
func (tx *Tx) NextSlice(item Work, limit int) (uids []string, cursor string) {
	scan := func(rows pgx.Rows) error {
		uids = append(uids, "")
		return rows.Scan(&uids[len(uids)-1], &cursor)
	}
	switch subject := item.ID.Subject; {
	case subject == work.Frozen:
		tx.query(scan, `SELECT id, id FROM work WHERE id > $1 AND frozen ORDER BY 1 LIMIT $2`, item.Cursor, limit)
	case key.IsKindPrefix(subject):
		tx.query(scan, `SELECT uid::text, key FROM resources WHERE key > $1 AND key < $2 ORDER BY key LIMIT $3`,
			max(subject, item.Cursor), pg.EndOf(subject), limit)
	default:
		tx.query(scan, `SELECT source::text, source::text FROM refs WHERE target = $1 AND refs.source > $2::text::uuid
			ORDER BY refs.source LIMIT $3`, subject, cmp.Or(item.Cursor, uuid.Nil.String()), limit)
	}
	if len(uids) < limit {
		cursor = ""
	}
	return uids, cursor
}
