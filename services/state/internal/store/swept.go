package store

import (
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Swept returns a page of a sweep's records, in the order of their UIDs, leaving out those
// that have a pass coming, and whether there may be more after its last. The records have
// only what a check needs, so they stay apart from those of the Tx, and must not be Put.
func (tx *Tx) Swept(id, afterUID string, limit int, withStatus bool) (records []*Record, more bool) {
	if afterUID == "" {
		afterUID = "00000000-0000-0000-0000-000000000000"
	}
	var size int
	// Mostly there are few passes, and none is due, which spares each record its lookup. UIDs
	// end before "g". As NOT EXISTS, the lookup would become a join that reads all the work for each page.
	tx.query(func(rows pgx.Rows) error {
		encoded := rows.RawValues()[0]
		if size += len(encoded); size > pageBytes && len(records) > 0 {
			return nil
		}
		r, err := decodeForCheck(encoded, withStatus)
		records = append(records, r)
		return err
	}, `SELECT record FROM resources WHERE sweep = $1 AND uid > $2::text::uuid
		AND ((SELECT count(*) < 100 AND bool_or(due <= now()) IS NOT TRUE FROM (SELECT due FROM work WHERE id > $2 AND id < 'g' ORDER BY id LIMIT 100) passes)
			OR (SELECT due <= now() FROM work WHERE id = uid::text COLLATE "C") IS NOT TRUE)
		ORDER BY uid LIMIT $3`, id, afterUID, limit)
	return records, len(records) == limit || size > pageBytes
}

// The fields of a record that no check for drift reads.
var (
	appliedOfRecord    = fieldNumber(&Record{}, "applied")
	authorshipOfRecord = fieldNumber(&Record{}, "authorship")
	sweepOfRecord      = fieldNumber(&Record{}, "sweep")
)

// decodeForCheck leaves out what no check reads of a record that is bound to its thing,
// which is most of the cost of decoding one.
func decodeForCheck(encoded []byte, withStatus bool) (*Record, error) {
	r := &Record{Resource: &apiv1.Resource{Metadata: &apiv1.Metadata{}}}
	err := eachField(encoded, func(field protowire.Number, whole, content []byte) error {
		switch field {
		case appliedOfRecord, authorshipOfRecord, sweepOfRecord:
			return nil
		case resourceOfRecord:
			return decodeResourceForCheck(content, r.GetResource(), withStatus)
		default:
			return r.UnmarshalVT(whole)
		}
	})
	if err != nil || !r.GetLedger().GetEstablished() {
		return r, decode(encoded, r)
	}
	return r, nil
}

func decodeResourceForCheck(encoded []byte, r *apiv1.Resource, withStatus bool) error {
	return eachField(encoded, func(field protowire.Number, whole, content []byte) error {
		switch field {
		case resourceAPIVersion:
			r.ApiVersion = string(content)
		case resourceKind:
			r.Kind = string(content)
		case resourceMetadata:
			return decodeMetadataForCheck(content, r.GetMetadata())
		case resourceSpec:
			r.Spec = string(content)
		case resourceStatus:
			if withStatus {
				r.Status = string(content)
			}
		default:
			return proto.UnmarshalOptions{Merge: true}.Unmarshal(whole, r)
		}
		return nil
	})
}

func decodeMetadataForCheck(encoded []byte, m *apiv1.Metadata) error {
	return eachField(encoded, func(field protowire.Number, whole, content []byte) error {
		switch field {
		case metaLabels, metaAnnotations, metaFinalizers, metaVersion, metaCreated:
		case metaName:
			m.Name = string(content)
		case metaNamespace:
			m.Namespace = string(content)
		case metaUID:
			m.Uid = string(content)
		case metaGeneration:
			generation, _ := protowire.ConsumeVarint(content)
			m.Generation = int64(generation)
		default:
			return proto.UnmarshalOptions{Merge: true}.Unmarshal(whole, m)
		}
		return nil
	})
}

// eachField visits the fields of an encoded message. The content has no tag, and no length.
func eachField(encoded []byte, visit func(field protowire.Number, whole, content []byte) error) error {
	for len(encoded) > 0 {
		field, wireType, tag := protowire.ConsumeTag(encoded)
		if tag < 0 {
			return errUnreadable
		}
		var content []byte
		var size int
		if wireType == protowire.BytesType {
			content, size = protowire.ConsumeBytes(encoded[tag:])
		} else {
			content, size = encoded[tag:], protowire.ConsumeFieldValue(field, wireType, encoded[tag:])
		}
		if size < 0 {
			return errUnreadable
		}
		if err := visit(field, encoded[:tag+size], content); err != nil {
			return err
		}
		encoded = encoded[tag+size:]
	}
	return nil
}
