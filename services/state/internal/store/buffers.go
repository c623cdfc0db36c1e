package store

import (
	"github.com/jackc/pgx/v5/pgtype"
)

// bufferBytes holds the parameters of a bulk apply of 500 usual resources. pgx grows a buffer that is too small.
const bufferBytes = 1 << 20

// reuseParameterBuffer makes a connection encode the array parameters of every statement in the same buffer.
//
// By itself pgx starts each statement with a small buffer and copies it each time it is full, which is a third of all
// that a busy replica allocates. docs/reference/performance.md has the measurement.
func reuseParameterBuffer(types *pgtype.Map) {
	buffer := make([]byte, 0, bufferBytes)
	for _, oid := range []uint32{pgtype.TextArrayOID, pgtype.ByteaArrayOID} {
		usual, _ := types.TypeForOID(oid)
		types.RegisterType(&pgtype.Type{Name: usual.Name, OID: oid, Codec: bufferedCodec{usual.Codec, buffer}})
	}
}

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
	if cap(own) < cap(p.buffer) {
		own = append(p.buffer[:0], own...)
	}
	return p.plan.Encode(value, own)
}
