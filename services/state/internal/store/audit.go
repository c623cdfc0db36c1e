package store

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
)

// The kinds that the audit log gives to what is no resource.
const (
	TokenKind  = "@token"
	FreezeKind = "@freeze"
)

// deed is a row of the audit log.
type deed struct {
	actor, method, action, key, uid, detail string
	generation                              int64
}

// Audit records that the caller has done something to what has a key, which may be the
// resource r. Put and Remove do so by themselves. What Setpoint does is not recorded.
func (tx *Tx) Audit(action, k string, r *apiv1.Resource) {
	if tx.actor == "" {
		return
	}
	tx.deeds = append(tx.deeds, deed{tx.actor, tx.method, action, k, r.GetMetadata().GetUid(), "", r.GetMetadata().GetGeneration()})
}

// AuditStep records an external write to r's external resource, or its approval, under the request in a cause.
func (tx *Tx) AuditStep(action string, r *Record, cause *storev1.Cause, detail string) {
	tx.deeds = append(tx.deeds, deed{
		actor: cmp.Or(cause.GetActor(), SystemActor), method: cause.GetMethod(), action: action,
		key: r.Key(), uid: r.UID(), generation: r.Generation(), detail: asText(detail),
	})
}

func actionOf(change apiv1.ChangeType, r, previous *apiv1.Resource) string {
	switch {
	case change == apiv1.ChangeType_CHANGE_TYPE_ADDED:
		return "created"
	case change == apiv1.ChangeType_CHANGE_TYPE_DELETED:
		return "deleted"
	case r.GetMetadata().GetDeletionTimestamp() != nil && previous.GetMetadata().GetDeletionTimestamp() == nil:
		return "deleting"
	default:
		return "changed"
	}
}

func (f *flush) auditLog() {
	var actors, methods, actions, keys, uids, details []string
	var serials, generations []int64
	for _, d := range f.deeds {
		actors, methods, actions = append(actors, d.actor), append(methods, d.method), append(actions, d.action)
		keys, uids, details = append(keys, d.key), append(uids, d.uid), append(details, d.detail)
		serials, generations = append(serials, f.NextSerial()), append(generations, d.generation)
	}
	f.exec(len(serials), `INSERT INTO audit (serial, actor, method, action, key, uid, generation, at, detail)
		SELECT unnest($1::bigint[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[]), unnest($5::text[]), nullif(unnest($6::text[]), '')::uuid, unnest($7::bigint[]), $8,
			unnest($9::text[])`,
		serials, actors, methods, actions, keys, uids, generations, f.Now(), details)
}

// AuditQuery picks entries of the audit log as events are picked, and by whose they are and when.
type AuditQuery struct {
	EventQuery
	Actor string
	Since time.Time
	// Tokens includes what was done to tokens.
	Tokens bool
}

// Audit returns entries in order, and the serial to continue after.
func (s *Store) Audit(ctx context.Context, q AuditQuery) ([]*apiv1.AuditEntry, int64, error) {
	rows, err := s.reads.Query(ctx, `SELECT serial, at, actor, method, action, key, coalesce(uid::text, ''), generation, detail FROM audit
		WHERE `+eventFilter+` AND ($8 = '' OR actor = $8) AND at >= $9 AND ($10 OR key NOT LIKE '`+TokenKind+`/%')
		ORDER BY serial LIMIT $6`, append(q.arguments(), q.Actor, q.Since, q.Tokens)...)
	if err != nil {
		return nil, 0, unavailable(err)
	}
	var entries []*apiv1.AuditEntry
	last := q.After
	err = eachRow(rows, func(rows pgx.Rows) error {
		var k, uid string
		var at time.Time
		e := &apiv1.AuditEntry{}
		err := rows.Scan(&last, &at, &e.Actor, &e.Method, &e.Action, &k, &uid, &e.Generation, &e.Detail)
		e.Time, e.Resource = timestamppb.New(at), key.Ref(k)
		e.Resource.Uid, entries = uid, append(entries, e)
		return err
	})
	return entries, last, unavailable(err)
}
