package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// manyRecords take long enough to encode that Postgres should store the rest of their batch meanwhile.
const manyRecords = 32

// flush builds the round trip that stores a batch: a statement for each
// table and sort of change, whose parameters are arrays with an element a row.
type flush struct {
	*Tx
	batch         pgx.Batch
	announcements []Announcement
	// written is in the order of the UIDs, which keeps neighbours in an index together.
	written []rewrite
}

// rewrite is a record as it is stored and as it is to be. Either may be nil.
type rewrite struct {
	uid     string
	was, is *Record
}

// commit stores what the operations have done, and returns the work that is now due.
func (tx *Tx) commit(conn *pgx.Conn) ([]Announcement, error) {
	f := &flush{Tx: tx}
	f.written = make([]rewrite, 0, len(tx.records.changed))
	for uid, r := range tx.records.changed {
		f.written = append(f.written, rewrite{uid, tx.records.stored[uid], r})
	}
	slices.SortFunc(f.written, func(a, b rewrite) int { return strings.Compare(a.uid, b.uid) })
	tx.wakes, tx.userWakes = distinct(tx.wakes), distinct(tx.userWakes)
	send := func(b *pgx.Batch) error { return conn.SendBatch(tx.ctx, b).Close() }
	f.references()
	f.bindings()
	f.holdRows()
	f.dependantIndex()
	f.deleteCountRows()
	// A new event may repeat one that moves to its key.
	f.movedEvents()
	f.eventLog()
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
		ahead.Go(func() error { return send(&first) })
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
	err := send(&f.batch)
	return f.announcements, err
}

// exec queues a statement, unless it has no rows to work on.
func (f *flush) exec(rows int, sql string, args ...any) {
	if rows > 0 {
		f.batch.Queue(sql, args...)
	}
}

func (f *flush) requestLog() {
	var ids []string
	var digests, responses [][]byte
	var refused []bool
	for id, r := range f.requests.changed {
		ids, digests, responses, refused = append(ids, id), append(digests, r.Digest), append(responses, pg.Compress(r.Response)), append(refused, r.Refused)
	}
	f.exec(len(ids), `INSERT INTO requests (at, id, digest, refused, response) SELECT $1, unnest($2::text[]), unnest($3::bytea[]), unnest($4::bool[]), unnest($5::bytea[])`,
		f.Now(), ids, digests, refused, responses)
}
