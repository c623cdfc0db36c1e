package store

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// roomBytes holds the parameters of a bulk apply of 500 usual resources.
const roomBytes = 1 << 20

// room is memory in which pgx builds one round trip after another. By itself it starts each with
// a small buffer, and copies it whenever it is full, which makes a third of a busy replica's garbage.
// A nil one has no memory to give.
type room []byte

// under returns buf in this memory, if more bytes would fit there and not in its own.
func (r room) under(buf []byte, more int) []byte {
	if size := len(buf) + more; size > cap(buf) && size <= cap(r) {
		return append(r[:0], buf...)
	}
	return slices.Grow(buf, more)
}

// move is a message of no bytes, which moves the connection's buffer to a room.
type move struct {
	pgproto3.FrontendMessage
	to room
}

func (m move) Encode(buf []byte) ([]byte, error) { return append(m.to[:0], buf...), nil }

// lendTo has conn build its next round trip in r.
func (r room) lendTo(conn *pgx.Conn) { conn.PgConn().Frontend().Send(move{to: r}) }

// encodeArraysAtOnce has a connection size an array before it writes it, in a room of its own.
// It also sends a []string as a uuid[] in binary, which spares Postgres the parsing.
func encodeArraysAtOnce(types *pgtype.Map, r room) {
	replace(types, pgtype.TextArrayOID, arrayCodec[string]{room: r, element: pgtype.TextOID, write: func(buf []byte, s string) ([]byte, error) {
		return appendElement(buf, s), nil
	}})
	replace(types, pgtype.ByteaArrayOID, arrayCodec[[]byte]{room: r, element: pgtype.ByteaOID, write: func(buf, b []byte) ([]byte, error) {
		if b == nil {
			const null = 1<<32 - 1
			return binary.BigEndian.AppendUint32(buf, null), nil
		}
		return appendElement(buf, b), nil
	}})
	replace(types, pgtype.UUIDArrayOID, arrayCodec[string]{room: r, element: pgtype.UUIDOID, write: func(buf []byte, s string) ([]byte, error) {
		// On an error pgx sends the text instead, and Postgres refuses it as bad data.
		id, err := uuid.Parse(s)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", s, err)
		}
		return appendElement(buf, id[:]), nil
	}})
}

func appendElement[E string | []byte](buf []byte, e E) []byte {
	return append(binary.BigEndian.AppendUint32(buf, uint32(len(e))), e...)
}

func replace[E string | []byte](types *pgtype.Map, oid uint32, codec arrayCodec[E]) {
	usual, _ := types.TypeForOID(oid)
	codec.Codec = usual.Codec
	types.RegisterType(&pgtype.Type{Name: usual.Name, OID: oid, Codec: codec})
}

// arrayCodec leaves all but the binary encoding of a []E to the usual one.
type arrayCodec[E string | []byte] struct {
	pgtype.Codec
	room    room
	element uint32
	write   func([]byte, E) ([]byte, error)
}

func (c arrayCodec[E]) PlanEncode(types *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ours := value.([]E); ours && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.Codec.PlanEncode(types, oid, format, value)
}

// Encode writes what Postgres's array_recv reads.
func (c arrayCodec[E]) Encode(value any, buf []byte) (_ []byte, err error) {
	const word, dimensions, hasNulls, firstIndex = 4, 1, 1, 1
	elements, _ := value.([]E)
	if elements == nil {
		return nil, nil
	}
	header := [...]uint32{dimensions, hasNulls, c.element, uint32(len(elements)), firstIndex}
	size := word * (len(header) + len(elements))
	for _, e := range elements {
		size += len(e)
	}
	buf = c.room.under(buf, size)
	for _, n := range header {
		buf = binary.BigEndian.AppendUint32(buf, n)
	}
	for _, e := range elements {
		if buf, err = c.write(buf, e); err != nil {
			return nil, err
		}
	}
	return buf, nil
}
