package store

import (
	"cmp"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
)

// auditEntry is a row of the audit log.
type auditEntry struct {
	actor, method, action, key, uid, detail string
	generation                              int64
}

// Audit records that the caller has done something to what has a key, which may be the
// resource r. Put and Remove do so by themselves. What Setpoint does is not recorded.
func (tx *Tx) Audit(action, k string, r *apiv1.Resource) {
	if tx.actor == "" {
		return
	}
	tx.auditEntries = append(tx.auditEntries, auditEntry{tx.actor, tx.method, action, k, r.GetMetadata().GetUid(), "", r.GetMetadata().GetGeneration()})
}

// AuditStep records an external write to r's external resource, or its approval, under the request in a cause.
func (tx *Tx) AuditStep(action string, r *Record, cause *storev1.Cause, detail string) {
	tx.auditEntries = append(tx.auditEntries, auditEntry{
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
	for _, d := range f.auditEntries {
		actors, methods, actions = append(actors, d.actor), append(methods, d.method), append(actions, d.action)
		keys, uids, details = append(keys, d.key), append(uids, d.uid), append(details, d.detail)
		serials, generations = append(serials, f.NextSerial()), append(generations, d.generation)
	}
	f.exec(len(serials), `INSERT INTO audit (serial, actor, method, action, key, uid, generation, at, detail)
		SELECT unnest($1::bigint[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[]), unnest($5::text[]), nullif(unnest($6::text[]), '')::uuid, unnest($7::bigint[]), $8,
			unnest($9::text[])`,
		serials, actors, methods, actions, keys, uids, generations, f.Now(), details)
}
