package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/sync/errgroup"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// manyRecords is the number of records from which encoding takes long enough that it pays to send the batch's other
// statements first.
const manyRecords = 32

// flush builds the round trip that stores a batch. It has one statement for each table and type of change, whose
// parameters are arrays with one element per row. UIDs are sent as text[] and cast, because pgx encodes strings as
// uuid[] only after a failed attempt that costs more than the cast.
type flush struct {
	*Tx
	batch         pgx.Batch
	announcements []Announcement
	buffers       *buffers
	encoded       map[*apiv1.Resource][]byte
	// written is sorted by UID, so that rows that are neighbours in an index are written together.
	written []recordChange
}

// recordChange is a record before and after the batch. Either may be nil.
type recordChange struct {
	uid     string
	was, is *Record
}

// commit stores the results of the batch's operations, and returns the work that is now due. If locked is false, the
// batch was prepared, and commit takes the store's lock first. It calls encoded just before the last round trip, when
// it no longer uses the writer's cache, so that the next batch can be prepared while Postgres works.
func (tx *Tx) commit(conn *pgx.Conn, buffers *buffers, locked bool, encoded func()) ([]Announcement, error) {
	buffers.used = 0
	f := &flush{Tx: tx, buffers: buffers, encoded: make(map[*apiv1.Resource][]byte, len(tx.records.changed))}
	f.written = make([]recordChange, 0, len(tx.records.changed))
	for uid, r := range tx.records.changed {
		f.written = append(f.written, recordChange{uid, tx.records.stored[uid], r})
	}
	slices.SortFunc(f.written, func(a, b recordChange) int { return strings.Compare(a.uid, b.uid) })
	tx.wakes = distinct(tx.wakes)
	tx.userWakes = distinct(tx.userWakes)
	send := func(b *pgx.Batch) error {
		buffers.lendRoundTrip(conn)
		return conn.SendBatch(tx.ctx, b).Close()
	}
	if !locked {
		f.lockIfUnchanged()
	}
	f.references()
	f.bindings()
	f.holdRows()
	f.dependantIndex()
	f.deleteCountRows()
	// Events are moved first, because a new event may be a repeat of one that moves to its key.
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
	f.searchIndexRows()
	f.changeLog()
	f.batch.Queue(`UPDATE store SET revision = $1, serial = $2 WHERE only_row`, tx.revision, tx.NextSerial())
	// The largest statements go last, so that less is copied if they outgrow the buffer.
	queueRecords()
	f.batch.Queue(`COMMIT`)
	if err := cmp.Or(ahead.Wait(), tx.err); err != nil {
		return nil, err
	}
	encoded()
	err := send(&f.batch)
	return f.announcements, err
}

// exec queues a statement, unless it has no rows to work on.
func (f *flush) exec(rows int, sql string, args ...any) {
	if rows == 0 {
		return
	}
	for i, arg := range args {
		// pgx would otherwise take this for an array of two dimensions, and encode it by reflection.
		if column, isBytes := arg.([][]byte); isBytes {
			args[i] = pgtype.FlatArray[[]byte](column)
		}
	}
	f.batch.Queue(sql, args...)
}

func (f *flush) requestLog() {
	var ids []string
	var digests, responses [][]byte
	var refused []bool
	for id, r := range f.requests.changed {
		ids = append(ids, id)
		digests = append(digests, r.Digest)
		responses = append(responses, f.compress(r.Response))
		refused = append(refused, r.Refused)
	}
	f.exec(len(ids), `INSERT INTO requests (at, id, digest, refused, response)
		SELECT $1, unnest($2::text[]), unnest($3::bytea[]), unnest($4::bool[]), unnest($5::bytea[])`,
		f.Now(), ids, digests, refused, responses)
}
