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

// Audit records that the caller performed an action on a key. If the key is a resource's, r is that resource. Put
// and Remove call Audit themselves. Actions that Setpoint takes on its own are not recorded.
func (tx *Tx) Audit(action, k string, r *apiv1.Resource) {
	if tx.actor == "" {
		return
	}
	tx.auditEntries = append(tx.auditEntries, auditEntry{
		actor: tx.actor, method: tx.method, action: action,
		key: k, uid: r.GetMetadata().GetUid(), generation: r.GetMetadata().GetGeneration(),
	})
}

// AuditStep records a write to r's external resource, or the approval of one. The entry is attributed to the request
// that caused the write.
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
	for _, e := range f.auditEntries {
		actors = append(actors, e.actor)
		methods = append(methods, e.method)
		actions = append(actions, e.action)
		keys = append(keys, e.key)
		uids = append(uids, e.uid)
		details = append(details, e.detail)
		serials = append(serials, f.NextSerial())
		generations = append(generations, e.generation)
	}
	f.exec(len(serials), `INSERT INTO audit (serial, actor, method, action, key, uid, generation, at, detail)
		SELECT unnest($1::bigint[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[]), unnest($5::text[]),
			nullif(unnest($6::text[]), '')::uuid, unnest($7::bigint[]), $8,
			unnest($9::text[])`,
		serials, actors, methods, actions, keys, uids, generations, f.Now(), details)
}
