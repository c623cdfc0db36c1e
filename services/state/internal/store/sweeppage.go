package store

import (
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// SweepPage returns a page of a sweep's records, ordered by UID, and whether there may be more. It omits resources
// whose pass is due. The records have only the fields that a drift check needs, so they are not added to the Tx and
// must not be stored. Use it only in a View.
func (tx *Tx) SweepPage(id work.ID, afterUID string, limit int, withStatus bool) (records []*Record, more bool) {
	if afterUID == "" {
		afterUID = "00000000-0000-0000-0000-000000000000"
	}
	var size int
	var b pgx.Batch
	// Planning would take as long as reading a hundred records, so one plan is cached. Only one index has this
	// order.
	b.Queue(`SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
		set_config('enable_seqscan', 'off', true), set_config('enable_sort', 'off', true)`)
	// Usually there are few passes and none is due, and the first test then saves a lookup for each record. It
	// relies on UIDs sorting before "g". Written as NOT EXISTS, the lookup would become a join that reads the whole
	// work table for each page.
	b.Queue(`SELECT record FROM resources WHERE (sweep, uid) > ($1, $2::text::uuid) AND sweep <= $1
		AND ((SELECT count(*) < 100 AND bool_or(due <= now()) IS NOT TRUE
			FROM (SELECT due FROM work WHERE id > $2 AND id < 'g' ORDER BY id LIMIT 100) passes)
			OR (SELECT due <= now() FROM work WHERE id = uid::text COLLATE "C") IS NOT TRUE)
		ORDER BY sweep, uid LIMIT $3`, id.String(), afterUID, limit).Query(func(rows pgx.Rows) error {
		return pg.EachRow(rows, func(rows pgx.Rows) error {
			encoded := rows.RawValues()[0]
			size += len(encoded)
			if size > pg.PageBytes && len(records) > 0 {
				return nil
			}
			r, err := decodeForCheck(encoded, withStatus)
			records = append(records, r)
			return err
		})
	})
	tx.send(&b)
	return records, len(records) == limit || size > pg.PageBytes
}

// The numbers of the fields that decodeForCheck treats specially.
var (
	appliedOfRecord    = fieldNumber(&Record{}, "applied")
	authorshipOfRecord = fieldNumber(&Record{}, "authorship")
	sweepOfRecord      = fieldNumber(&Record{}, "sweep")
	resourceOfRecord   = fieldNumber(&Record{}, "resource")
)

// The numbers of the fields of a Resource and of its Metadata, which the public API fixes.
const (
	resourceAPIVersion, resourceKind, resourceMetadata, resourceSpec, resourceStatus = 1, 2, 3, 4, 5

	metaName, metaNamespace, metaUID, metaLabels, metaAnnotations = 1, 2, 3, 4, 5
	metaGeneration, metaVersion, metaCreated, metaFinalizers      = 6, 7, 8, 10
)

func fieldNumber(m proto.Message, name protoreflect.Name) protowire.Number {
	return m.ProtoReflect().Descriptor().Fields().ByName(name).Number()
}

// decodeForCheck decodes a record without the fields that a drift check does not read, which saves most of the cost.
// A record that has never had an external resource is decoded in full.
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
		return r, pg.Decode(encoded, r)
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

// eachField visits the fields of an encoded message. The content is a field's value without its tag and length.
func eachField(encoded []byte, visit func(field protowire.Number, whole, content []byte) error) error {
	for len(encoded) > 0 {
		field, wireType, tag := protowire.ConsumeTag(encoded)
		if tag < 0 {
			return pg.ErrUnreadable
		}
		var content []byte
		var size int
		if wireType == protowire.BytesType {
			content, size = protowire.ConsumeBytes(encoded[tag:])
		} else {
			content = encoded[tag:]
			size = protowire.ConsumeFieldValue(field, wireType, encoded[tag:])
		}
		if size < 0 {
			return pg.ErrUnreadable
		}
		if err := visit(field, encoded[:tag+size], content); err != nil {
			return err
		}
		encoded = encoded[tag+size:]
	}
	return nil
}
