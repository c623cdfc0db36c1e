package store

import (
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// bufferBytes is enough for a bulk apply of 500 usual resources. Whatever does not fit is allocated as usual.
const bufferBytes = 3 << 19

// buffers is the memory that one connection reuses for every commit.
//
// A record is copied three times on its way to Postgres: into its encoding, into its statement's parameters, and into
// the round trip. pgx starts the last two in small buffers that it grows step by step, and has no setting for that.
// Allocating all of them anew makes up most of a busy replica's garbage. docs/reference/performance.md has the
// measurement.
type buffers struct {
	// encodings holds the encoded messages of the current commit, and used says how much of it they take.
	encodings []byte
	used      int
	roundTrip []byte
}

// newBuffers returns the buffers of a new connection, which from now on encodes its array parameters in one of them.
func newBuffers(conn *pgx.Conn) *buffers {
	parameters := make([]byte, 0, bufferBytes)
	for _, oid := range []uint32{pgtype.TextArrayOID, pgtype.ByteaArrayOID} {
		usual, _ := conn.TypeMap().TypeForOID(oid)
		conn.TypeMap().RegisterType(&pgtype.Type{Name: usual.Name, OID: oid, Codec: bufferedCodec{usual.Codec, parameters}})
	}
	return &buffers{encodings: make([]byte, bufferBytes), roundTrip: make([]byte, 0, bufferBytes)}
}

// take returns an empty slice with a capacity of size, which is valid until the next commit starts.
func (b *buffers) take(size int) []byte {
	start, end := b.used, b.used+size
	if end > len(b.encodings) {
		return make([]byte, 0, size)
	}
	b.used = end
	return b.encodings[start:start:end]
}

// lendRoundTrip makes the connection build its next round trip in the buffer for that.
func (b *buffers) lendRoundTrip(conn *pgx.Conn) {
	conn.PgConn().Frontend().Send(emptyMessage{buffer: b.roundTrip})
}

// moveTo returns the contents of pgx's own buffer in ours, if ours is larger.
func moveTo(ours, own []byte) []byte {
	if cap(own) >= cap(ours) {
		return own
	}
	return append(ours[:0], own...)
}

// emptyMessage sends no bytes. Encoding it is the only way to replace the buffer in which pgx collects messages.
type emptyMessage struct {
	pgproto3.FrontendMessage
	buffer []byte
}

func (m emptyMessage) Encode(own []byte) ([]byte, error) { return moveTo(m.buffer, own), nil }

// bufferedCodec is pgx's own codec, writing to a buffer that is reused.
type bufferedCodec struct {
	pgtype.Codec
	buffer []byte
}

func (c bufferedCodec) PlanEncode(types *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	plan := c.Codec.PlanEncode(types, oid, format, value)
	if plan == nil {
		return nil
	}
	return bufferedPlan{plan, c.buffer}
}

type bufferedPlan struct {
	plan   pgtype.EncodePlan
	buffer []byte
}

func (p bufferedPlan) Encode(value any, own []byte) ([]byte, error) {
	// The records of a very large request outgrow the buffer, and growing it step by step would copy them many times.
	const headerBytes, lengthBytes = 20, 4
	size := headerBytes
	column, _ := value.(pgtype.FlatArray[[]byte])
	for _, element := range column {
		size += lengthBytes + len(element)
	}
	return p.plan.Encode(value, slices.Grow(moveTo(p.buffer, own), size))
}
