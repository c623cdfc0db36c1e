package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
)

const (
	// A row of the change log takes no more changes once it has this many, or this many bytes.
	rowChanges = 250
	rowBytes   = 256 << 10
	// pageChanges bounds what a reader gets at once.
	pageChanges = 1000
)

// A resource is encoded once, and then spliced into the messages that hold it.
var (
	resourceOfRecord = fieldNumber(&Record{}, "resource")
	resourceOfChange = fieldNumber(&storev1.Change{}, "resource")
	changeOfChanges  = fieldNumber(&storev1.Changes{}, "changes")
)

// Change is one revision in the change log. It is shared, and must not be changed.
type Change struct {
	*storev1.Change
	Revision int64
	Key      string

	// encoded is the field resource, which has the same number in the API's Change. Only the replica that made the change has it.
	encoded []byte
	size    int
}

// Size returns about how many bytes the change has when encoded.
func (c Change) Size() int { return c.size }

// Seen returns the change as a watch sends it. That is only to be encoded, not read.
func (c Change) Seen(as apiv1.ChangeType) *apiv1.Change {
	if c.encoded == nil {
		return &apiv1.Change{Type: as, Resource: c.GetResource()}
	}
	seen := &apiv1.Change{Type: as}
	seen.ProtoReflect().SetUnknown(c.encoded)
	return seen
}

func (f *flush) changeLog() {
	var revisions []int64
	var counts, sizes []int32
	var rows [][]byte
	row, change, first := f.scratch.row[:0], []byte(nil), 0
	for i := range f.changes {
		c := &f.changes[i]
		c.encoded = f.encodeResource(c.GetResource())
		change = f.appendMessage(change[:0], &storev1.Change{Type: c.GetType(), PreviousLabels: c.GetPreviousLabels(), Traceparent: c.GetTraceparent()})
		c.size = len(change) + len(c.encoded)
		row = protowire.AppendVarint(protowire.AppendTag(row, changeOfChanges, protowire.BytesType), uint64(c.size))
		row = append(append(row, change...), c.encoded...)
		if count := i + 1 - first; count == rowChanges || len(row) >= rowBytes || i == len(f.changes)-1 {
			revisions, counts, sizes = append(revisions, c.Revision), append(counts, int32(count)), append(sizes, int32(len(row)))
			rows, row, first = append(rows, f.compress(row)), row[:0], i+1
		}
	}
	f.scratch.row = row
	f.exec(len(rows), `INSERT INTO changes (at, revision, count, bytes, changes) SELECT $1, unnest($2::bigint[]), unnest($3::int[]), unnest($4::int[]), unnest($5::bytea[])`,
		f.Now(), revisions, counts, sizes, rows)
}

// readChanges returns a page of the changes that directly follow a revision, which is not the latest.
func (s *Store) readChanges(ctx context.Context, revision int64) (changes []Change, err error) {
	rows, err := s.reads.Query(ctx, `SELECT revision, changes FROM (
			SELECT revision, changes, sum(bytes) OVER (ORDER BY revision ROWS UNBOUNDED PRECEDING) - bytes AS before
			FROM changes WHERE revision > $1 AND revision <= $1 + $2) page
		WHERE before < $3 ORDER BY revision`, revision, int64(pageChanges), pageBytes)
	if err != nil {
		return nil, unavailable(err)
	}
	err = eachRow(rows, func(rows pgx.Rows) error {
		var last int64
		var compressed []byte
		if err := rows.Scan(&last, &compressed); err != nil {
			return err
		}
		encoded, err := decompress(compressed)
		if err != nil {
			return err
		}
		var row storev1.Changes
		err = decode(encoded, &row)
		for i, c := range row.GetChanges() {
			if at := last - int64(len(row.GetChanges())-1-i); at > revision {
				changes = append(changes, Change{Change: c, Revision: at, Key: key.Of(c.GetResource()), size: proto.Size(c)})
			}
		}
		return err
	})
	if err != nil {
		return nil, unavailable(err)
	}
	// Revisions have no gaps, so one that is missing was pruned.
	if len(changes) == 0 || changes[len(changes)-1].Revision != revision+int64(len(changes)) {
		return nil, fault.New(fault.CursorExpired, "the changes after this cursor are no longer kept; list again")
	}
	return changes, nil
}
