package store

import (
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// encodeArraysAtOnce has a connection size an array before it writes it. pgx grows its buffer
// an element at a time, which made a quarter of a busy replica's garbage.
func encodeArraysAtOnce(types *pgtype.Map) {
	replace(types, pgtype.TextArrayOID, arrayCodec[string]{element: pgtype.TextOID, null: func(string) bool { return false }})
	replace(types, pgtype.ByteaArrayOID, arrayCodec[[]byte]{element: pgtype.ByteaOID, null: func(b []byte) bool { return b == nil }})
}

func replace[E string | []byte](types *pgtype.Map, oid uint32, codec arrayCodec[E]) {
	usual, _ := types.TypeForOID(oid)
	codec.Codec = usual.Codec
	types.RegisterType(&pgtype.Type{Name: usual.Name, OID: oid, Codec: codec})
}

// arrayCodec leaves all but the binary encoding of a []E to the usual one.
type arrayCodec[E string | []byte] struct {
	pgtype.Codec
	element uint32
	null    func(E) bool
}

func (c arrayCodec[E]) PlanEncode(types *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ours := value.([]E); ours && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.Codec.PlanEncode(types, oid, format, value)
}

// Encode writes what Postgres's array_recv reads.
func (c arrayCodec[E]) Encode(value any, buf []byte) ([]byte, error) {
	const word, dimensions, hasNulls, firstIndex, nullLength = 4, 1, 1, 1, 1<<32 - 1
	elements, _ := value.([]E)
	if elements == nil {
		return nil, nil
	}
	header := [...]uint32{dimensions, hasNulls, c.element, uint32(len(elements)), firstIndex}
	size := word * (len(header) + len(elements))
	for _, e := range elements {
		size += len(e)
	}
	buf = slices.Grow(buf, size)
	for _, n := range header {
		buf = binary.BigEndian.AppendUint32(buf, n)
	}
	for _, e := range elements {
		if c.null(e) {
			buf = binary.BigEndian.AppendUint32(buf, nullLength)
		} else {
			buf = append(binary.BigEndian.AppendUint32(buf, uint32(len(e))), e...)
		}
	}
	return buf, nil
}
