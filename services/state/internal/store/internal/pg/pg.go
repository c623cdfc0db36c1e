// Package pg holds what all parts of the store share for reading from Postgres. It decodes and compresses stored
// messages, and turns database errors into errors that name their cause.
package pg

import (
	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
)

// PageBytes keeps a page below the 4 MiB that gRPC clients accept by default.
const PageBytes = 2 << 20

// EachRow calls scan for each row, and closes the rows.
func EachRow(rows pgx.Rows, scan func(pgx.Rows) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Strings collects the rows of a query that has one text column.
func Strings(rows pgx.Rows, err error) ([]string, error) {
	if err != nil {
		return nil, Unavailable(err)
	}
	all, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return all, Unavailable(err)
}

// EndOf returns a string that sorts after every key with the prefix. Keys are ASCII.
func EndOf(prefix string) string { return prefix + "\x7f" }

// Decode reads a stored message.
func Decode(encoded []byte, into proto.Message) (err error) {
	if r, isRecord := into.(*storev1.Record); isRecord {
		r.Reset()
		err = r.UnmarshalVT(encoded)
	} else {
		err = proto.Unmarshal(encoded, into)
	}
	if err != nil {
		return Unreadable(err)
	}
	return nil
}

// Decompress reads Snappy's block format.
func Decompress(compressed []byte) ([]byte, error) {
	plain, err := s2.Decode(nil, compressed)
	if err != nil {
		return nil, Unreadable(err)
	}
	return plain, nil
}
