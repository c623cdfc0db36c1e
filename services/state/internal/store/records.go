package store

import (
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
	"github.com/setpoint/setpoint/services/state/internal/store/search"
)

// Get returns the record with a key, or nil.
func (tx *Tx) Get(key string) *Record {
	if key == "" {
		return nil
	}
	r, _ := tx.records.get(tx.uids.fetch(tx, key, func(ids []string) Needs { return Needs{Keys: ids} }))
	return r
}

// ByUID returns the record with a UID, or nil.
func (tx *Tx) ByUID(uid string) *Record {
	if uid == "" {
		return nil
	}
	return tx.records.fetch(tx, uid, func(ids []string) Needs { return Needs{UIDs: ids} })
}

// Stored returns the record that had a key before this Tx changed anything, or nil.
func (tx *Tx) Stored(key string) *Record {
	tx.Get(key)
	return tx.records.stored[tx.uids.stored[key]]
}

// Put stores a new record, or a Clone of one that this Tx returned, and takes ownership of it. It makes a revision
// only if clients can see a difference, and reports whether it did. A new name must not be in use. Only package
// write may call it.
func (tx *Tx) Put(r *Record) (revised bool) {
	uid := r.UID()
	old, _ := tx.records.get(uid)
	if old != nil && r.Generation() != old.Generation() {
		tx.history = append(tx.history, superseded{uid, generationOf(old)})
	}
	tx.noteReady(old, r)
	revision := tx.revision
	switch {
	case old != nil && renamed(old, r):
		tx.log(apiv1.ChangeType_CHANGE_TYPE_DELETED, proto.CloneOf(old.GetResource()), nil)
		tx.uids.set(tx, old.Key(), "")
		fallthrough
	case old == nil:
		tx.uids.set(tx, r.Key(), uid)
		tx.log(apiv1.ChangeType_CHANGE_TYPE_ADDED, r.GetResource(), nil)
	case old.Status() != r.Status() || !proto.Equal(old.GetResource(), r.GetResource()):
		tx.log(apiv1.ChangeType_CHANGE_TYPE_MODIFIED, r.GetResource(), old.GetResource())
	case sameBookkeeping(old, r):
		return false
	}
	tx.records.set(tx, uid, r)
	for target := range eachTarget(r) {
		tx.referrers[target] = append(tx.referrers[target], uid)
	}
	return tx.revision != revision
}

// sameBookkeeping reports whether two records are equal apart from their resources. Nothing else may be reading r yet.
func sameBookkeeping(old, r *Record) bool {
	resource := r.GetResource()
	r.Resource = old.GetResource()
	defer func() { r.Resource = resource }()
	return old.EqualVT(r)
}

// Remove deletes a record and its work item. Only package write may call it.
func (tx *Tx) Remove(r *Record) {
	last := proto.CloneOf(r.GetResource())
	tx.log(apiv1.ChangeType_CHANGE_TYPE_DELETED, last, nil)
	tx.records.set(tx, r.UID(), nil)
	tx.uids.set(tx, key.Of(last), "")
	tx.DropWork(work.PassOf(r.UID()))
}

// log gives r the next revision, and adds it to the change log.
func (tx *Tx) log(changeType apiv1.ChangeType, r, previous *apiv1.Resource) {
	tx.revision++
	if !tx.dryRun {
		r.Metadata.ResourceVersion = tx.store.Version(tx.revision)
	}
	change := &storev1.Change{Type: changeType, Resource: r, Traceparent: tx.traceparent}
	if labels := previous.GetMetadata().GetLabels(); previous != nil && !maps.Equal(labels, r.GetMetadata().GetLabels()) {
		change.PreviousLabels = &storev1.Labels{Labels: labels}
	}
	tx.changes = append(tx.changes, Change{Change: change, Revision: tx.revision, Key: key.Of(r)})
	tx.Audit(actionOf(changeType, r, previous), tx.changes[len(tx.changes)-1].Key, r)
}

// Filter narrows a search for records.
type Filter struct {
	// Live omits the records that are being deleted.
	Live bool
	// Limit is the most records in each result. Zero means no limit.
	Limit int
}

// sqlLimit returns a limit that is high enough to fill the result even if the batch has changed some of the rows.
func (f Filter) sqlLimit(tx *Tx) *int {
	if f.Limit == 0 {
		return nil
	}
	return new(f.Limit + len(tx.records.changed))
}

func (f Filter) apply(tx *Tx, uids []string, wanted func(*Record) bool) []*Record {
	slices.Sort(uids)
	var records []*Record
	for _, uid := range slices.Compact(uids) {
		if r, _ := tx.records.get(uid); r != nil && wanted(r) && (!f.Live || !r.Deleting()) {
			records = append(records, r)
			if len(records) == f.Limit {
				break
			}
		}
	}
	return records
}

// Users returns, for each key or topic, the records that refer to it or follow it.
func (tx *Tx) Users(keys []string, filter Filter) map[string][]*Record {
	if len(keys) == 0 {
		return nil
	}
	// The records are loaded separately, so that one that refers to many of the keys is read only once.
	candidates := map[string][]string{}
	var uids []string
	tx.query(func(rows pgx.Rows) error {
		var uid, target string
		err := rows.Scan(&uid, &target)
		candidates[target] = append(candidates[target], uid)
		uids = append(uids, uid)
		return err
	}, `SELECT u.source::text, t.key FROM unnest($1::text[]) t (key), LATERAL (
			SELECT source FROM refs, LATERAL (SELECT deleting FROM resources WHERE uid = source OFFSET 0) r
			WHERE target = t.key AND NOT (deleting AND $2) ORDER BY source LIMIT $3) u`,
		keys, filter.Live, filter.sqlLimit(tx))
	slices.Sort(uids)
	tx.Load(Needs{UIDs: slices.Compact(uids)})

	users := map[string][]*Record{}
	for _, target := range keys {
		users[target] = filter.apply(tx, slices.Concat(candidates[target], tx.referrers[target]), func(r *Record) bool {
			return tx.refersTo(r, target)
		})
	}
	return users
}

// refersTo reports whether a record refers to a key or follows a topic.
func (tx *Tx) refersTo(r *Record, target string) bool {
	sorted, known := tx.targets[r]
	if !known {
		sorted = targets(r)
		tx.targets[r] = sorted
	}
	_, found := slices.BinarySearch(sorted, target)
	return found
}

// OfKind returns the records of a kind.
func (tx *Tx) OfKind(kind string, filter Filter) []*Record {
	return tx.WithPrefix(key.Prefix(kind, ""), filter)
}

// WithPrefix returns the records whose keys start with a prefix.
func (tx *Tx) WithPrefix(prefix string, filter Filter) []*Record {
	var candidates []string
	tx.query(func(rows pgx.Rows) error {
		uid, err := tx.scanRecord(rows)
		candidates = append(candidates, uid)
		return err
	}, `SELECT record FROM resources WHERE key >= $1 AND key < $2 AND NOT (deleting AND $3) ORDER BY key LIMIT $4`,
		prefix, pg.EndOf(prefix), filter.Live, filter.sqlLimit(tx))
	for k, uid := range tx.uids.changed {
		if strings.HasPrefix(k, prefix) {
			candidates = append(candidates, uid)
		}
	}
	return filter.apply(tx, candidates, func(*Record) bool { return true })
}

// InNamespace returns up to limit records of a namespace that match. It reads only about as many as it has to.
func (tx *Tx) InNamespace(namespace string, limit int, matches func(*Record) bool) (found []*Record) {
	kinds := slices.Clone(tx.KindsInUse())
	for k := range tx.uids.changed {
		kind, _, _ := key.Split(k)
		kinds = append(kinds, kind)
	}
	slices.Sort(kinds)
	for _, kind := range slices.Compact(kinds) {
		for size := limit; ; size *= 8 {
			records := tx.WithPrefix(key.Prefix(kind, namespace), Filter{Limit: size})
			complete := len(records) < size
			records = slices.DeleteFunc(records, func(r *Record) bool { return !matches(r) })
			if len(found)+len(records) >= limit {
				return append(found, records...)[:limit]
			}
			if complete {
				found = append(found, records...)
				break
			}
		}
	}
	return found
}

// WithLabel returns the records under a key prefix in which a label has one of some values.
func (tx *Tx) WithLabel(prefix, label string, values []string, filter Filter) []*Record {
	terms := make([]string, len(values))
	for i, value := range values {
		terms[i] = search.LabelTerm(label, value)
	}
	candidates := slices.Collect(maps.Keys(tx.records.changed))
	tx.query(func(rows pgx.Rows) error {
		uid, err := tx.scanRecord(rows)
		candidates = append(candidates, uid)
		return err
	}, `SELECT record FROM unnest($1::text[]) u (wanted),
		LATERAL (SELECT key FROM terms WHERE term = wanted AND key >= $2 AND key < $3 OFFSET 0) t,
		LATERAL (SELECT record FROM resources WHERE key = t.key OFFSET 0) r LIMIT $4`,
		terms, prefix, pg.EndOf(prefix), filter.sqlLimit(tx))
	return filter.apply(tx, candidates, func(r *Record) bool {
		value, has := labelsOf(r)[label]
		return has && slices.Contains(values, value) && strings.HasPrefix(r.Key(), prefix)
	})
}

// InSet returns the members of an apply set, given its label's value.
func (tx *Tx) InSet(set string, filter Filter) []*Record {
	candidates := slices.Collect(maps.Keys(tx.records.changed))
	tx.query(func(rows pgx.Rows) error {
		uid, err := tx.scanRecord(rows)
		candidates = append(candidates, uid)
		return err
	}, `SELECT record FROM resources WHERE labels->>'`+manifest.SetLabel+`' = $1`, set)
	return filter.apply(tx, candidates, func(r *Record) bool { return r.Meta().GetLabels()[manifest.SetLabel] == set })
}

// Request is the stored answer to a mutation, which is returned again if the mutation is retried.
type Request struct {
	Digest   []byte
	Response []byte
	// Refused is true if Response is an encoded error.
	Refused bool
}

// Request returns the recent mutation with a request id, or nil.
func (tx *Tx) Request(id string) *Request {
	return tx.requests.fetch(tx, id, func(ids []string) Needs { return Needs{Requests: ids} })
}

// PutRequest stores the answer to a mutation.
func (tx *Tx) PutRequest(id string, r *Request) { tx.requests.set(tx, id, r) }
