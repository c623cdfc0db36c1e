package store

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

const (
	// A row of the change log is full once it has this many changes or this many bytes.
	rowChanges = 250
	rowBytes   = 256 << 10
	// pageChanges is the most changes that a reader gets at once.
	pageChanges = 1000
)

// Change is one revision in the change log. It is shared between readers and must not be modified.
type Change struct {
	*storev1.Change
	Revision int64
	Key      string
	// Time is when it was made, by the database's clock.
	Time time.Time

	size int
}

// Size returns the approximate size of the encoded change in bytes.
func (c Change) Size() int { return c.size }

func (f *flush) changeLog() {
	var revisions []int64
	var counts, sizes []int32
	var rows [][]byte
	var row storev1.EncodedChanges
	rowSize := 0
	for i := range f.changes {
		c := &f.changes[i]
		change := &storev1.EncodedChange{
			Type: c.GetType(), Resource: f.encodeResource(c.GetResource()),
			PreviousLabels: c.GetPreviousLabels(), Traceparent: c.GetTraceparent(),
		}
		c.size = change.SizeVT()
		c.Time = f.Now()
		row.Changes = append(row.Changes, change)
		rowSize += c.size
		if len(row.GetChanges()) < rowChanges && rowSize < rowBytes && i < len(f.changes)-1 {
			continue
		}
		encoded := f.encodeVT(&row, 0)
		revisions = append(revisions, c.Revision)
		counts = append(counts, int32(len(row.GetChanges())))
		sizes = append(sizes, int32(len(encoded)))
		rows = append(rows, f.compress(encoded))
		row.Changes = nil
		rowSize = 0
	}
	f.exec(len(rows), `INSERT INTO changes (at, revision, count, bytes, changes)
		SELECT $1, unnest($2::bigint[]), unnest($3::int[]), unnest($4::int[]), unnest($5::bytea[])`,
		f.Now(), revisions, counts, sizes, rows)
}

// readChanges returns a page of the changes that directly follow a revision. That revision must not be the latest.
func (s *Store) readChanges(ctx context.Context, revision int64) (changes []Change, err error) {
	rows, err := s.reads.Query(ctx, `SELECT revision, at, changes FROM (
			SELECT revision, at, changes,
				sum(bytes) OVER (ORDER BY revision ROWS UNBOUNDED PRECEDING) - bytes AS before
			FROM changes WHERE revision > $1 AND revision <= $1 + $2) page
		WHERE before < $3 ORDER BY revision`, revision, int64(pageChanges), pg.PageBytes)
	if err != nil {
		return nil, pg.Unavailable(err)
	}
	err = pg.EachRow(rows, func(rows pgx.Rows) error {
		var last int64
		var made time.Time
		var compressed []byte
		if err := rows.Scan(&last, &made, &compressed); err != nil {
			return err
		}
		encoded, err := pg.Decompress(compressed)
		if err != nil {
			return err
		}
		var row storev1.Changes
		err = pg.Decode(encoded, &row)
		for i, c := range row.GetChanges() {
			if at := last - int64(len(row.GetChanges())-1-i); at > revision {
				changes = append(changes, Change{
					Change: c, Revision: at, Key: key.Of(c.GetResource()), Time: made, size: proto.Size(c),
				})
			}
		}
		return err
	})
	if err != nil {
		return nil, pg.Unavailable(err)
	}
	// Revisions have no gaps, so a missing revision has been pruned.
	if len(changes) == 0 || changes[len(changes)-1].Revision != revision+int64(len(changes)) {
		return nil, fault.New(fault.CursorExpired, "the changes after this cursor are no longer kept; list again")
	}
	return changes, nil
}

// Oldest returns the earliest revision after which the change log still has every change.
func (s *Store) Oldest(ctx context.Context) (int64, error) {
	var revision int64
	err := s.reads.QueryRow(ctx, `SELECT coalesce(
		(SELECT revision - count FROM changes ORDER BY revision LIMIT 1), (SELECT revision FROM store))`).Scan(&revision)
	return revision, pg.Unavailable(err)
}

// EachChange visits the changes after one revision, up to another that has been committed. If they have been
// pruned, the error is CursorExpired.
func (s *Store) EachChange(ctx context.Context, after, last int64, visit func(Change)) error {
	s.feed.advance(last)
	for after < last {
		changes, _, err := s.ChangesAfter(ctx, after)
		if err != nil {
			return err
		}
		for _, c := range changes[:min(int64(len(changes)), last-after)] {
			visit(c)
		}
		after += int64(len(changes))
	}
	return nil
}

// Revision returns the latest revision that was committed when the Tx began.
func (tx *Tx) Revision() int64 { return tx.firstRevision }

// ChangedSince returns the UIDs of the resources under a key prefix that have changed after a revision, in a commit or
// in this Tx. It reports false if the change log no longer reaches back that far.
func (tx *Tx) ChangedSince(revision int64, prefix string) (uids []string, known bool) {
	add := func(c Change) {
		if strings.HasPrefix(c.Key, prefix) {
			uids = append(uids, c.GetResource().GetMetadata().GetUid())
		}
	}
	tx.awaitPrevious()
	if tx.err != nil {
		return nil, true
	}
	err := tx.store.EachChange(tx.ctx, revision, tx.firstRevision, add)
	for _, c := range tx.changes {
		add(c)
	}
	return uids, err == nil
}
