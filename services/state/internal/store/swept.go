package store

import (
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// unchecked is what no check for drift reads of a record that is bound to its thing. It is
// half the cost of decoding one.
var (
	uncheckedFields = [][]protoreflect.Name{
		{"applied"}, {"authorship"}, {"sweep"},
		{"resource", "metadata", "labels"}, {"resource", "metadata", "annotations"}, {"resource", "metadata", "finalizers"},
		{"resource", "metadata", "resource_version"}, {"resource", "metadata", "creation_timestamp"},
		{"ledger", "create_pending_time"}, {"ledger", "create_succeeded_time"}, {"ledger", "doubt_absence_until"},
	}
	unchecked          = omit(&Record{}, uncheckedFields)
	uncheckedAndStatus = omit(&Record{}, append(uncheckedFields, []protoreflect.Name{"resource", "status"}))
)

// Swept returns a page of a sweep's records, in the order of their UIDs, leaving out those
// that have a pass coming, and whether there may be more after its last. The records have
// only what a check needs, so they stay apart from those of the Tx, and must not be Put.
func (tx *Tx) Swept(id, afterUID string, limit int, withStatus bool) (records []*Record, more bool) {
	if afterUID == "" {
		afterUID = "00000000-0000-0000-0000-000000000000"
	}
	var size int
	var short []byte
	omitted := uncheckedAndStatus
	if withStatus {
		omitted = unchecked
	}
	// As NOT EXISTS, the subquery would become a join that reads all the work for each page.
	tx.query(func(rows pgx.Rows) error {
		whole, r := rows.RawValues()[0], &Record{}
		if size += len(whole); size > pageBytes && len(records) > 0 {
			return nil
		}
		records, short = append(records, r), omitted.copy(short[:0], whole)
		if err := decode(short, r); err != nil || r.GetLedger().GetEstablished() {
			return err
		}
		return decode(whole, r)
	}, `SELECT record FROM resources WHERE sweep = $1 AND uid > $2::text::uuid
		AND (SELECT due <= now() FROM work WHERE id = uid::text COLLATE "C") IS NOT TRUE
		ORDER BY uid LIMIT $3`, id, afterUID, limit)
	return records, len(records) == limit || size > pageBytes
}

// omission names fields of a message by their numbers.
type omission struct {
	whole  bool
	within []omission
}

func omit(m proto.Message, paths [][]protoreflect.Name) (root omission) {
	for _, path := range paths {
		at, message := &root, m.ProtoReflect().Descriptor()
		for _, name := range path {
			field := message.Fields().ByName(name)
			for len(at.within) <= int(field.Number()) {
				at.within = append(at.within, omission{})
			}
			at, message = &at.within[field.Number()], field.Message()
		}
		at.whole = true
	}
	return root
}

// copy appends an encoded message without the fields. What is malformed is left for the decoder to refuse.
func (o omission) copy(to, from []byte) []byte {
	for len(from) > 0 {
		number, wireType, length := protowire.ConsumeField(from)
		if length < 0 {
			break
		}
		var field omission
		if int(number) < len(o.within) {
			field = o.within[number]
		}
		switch {
		case field.whole:
		case field.within != nil && wireType == protowire.BytesType:
			_, _, tag := protowire.ConsumeTag(from)
			inner, _ := protowire.ConsumeBytes(from[tag:])
			start := len(to) + length - len(inner)
			to = field.copy(append(to, from[:length-len(inner)]...), inner)
			// A varint may be padded, so the new length fits in the place of the old.
			size, place := len(to)-start, to[start-(length-len(inner)-tag):start]
			for i := range place {
				place[i], size = byte(size&0x7f|0x80), size>>7
			}
			place[len(place)-1] &= 0x7f
		default:
			to = append(to, from[:length]...)
		}
		from = from[length:]
	}
	return append(to, from...)
}
