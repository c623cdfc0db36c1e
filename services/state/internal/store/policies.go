package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/policy"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// readPolicies reads the stored Policies, which are cached with the kinds and share their version.
func readPolicies(ctx context.Context, db querier) (policies []*policy.Policy, err error) {
	prefix := key.Prefix(catalog.Policy, "")
	rows, err := db.Query(ctx, `SELECT record FROM resources WHERE key >= $1 AND key < $2`, prefix, pg.EndOf(prefix))
	if err != nil {
		return nil, err
	}
	err = pg.EachRow(rows, func(rows pgx.Rows) error {
		var encoded []byte
		if err := rows.Scan(&encoded); err != nil {
			return err
		}
		r := &Record{}
		err := pg.Decode(encoded, r)
		policies = append(policies, policy.New(r.Name(), r.Declared()))
		return err
	})
	return policies, err
}

// ReplacePolicy makes the catalog follow a change of a Policy from old to next. Either may be nil.
func (tx *Tx) ReplacePolicy(old, next *Record) {
	before, wasChanged := tx.catalog, tx.policiesChanged
	policies := slices.DeleteFunc(slices.Clone(before.Policies()), func(p *policy.Policy) bool {
		return p.Name == old.Name()
	})
	if next != nil {
		policies = append(policies, policy.New(next.Name(), next.Declared()))
	}
	tx.catalog, tx.policiesChanged = before.WithPolicies(policies), true
	tx.undo = append(tx.undo, func() { tx.catalog, tx.policiesChanged = before, wasChanged })
}

// CountInNamespace returns how many resources a namespace has of the kinds, given by their full names, that are wanted.
func (tx *Tx) CountInNamespace(namespace string, wanted func(kind string) bool) (total int) {
	if tx.counts == nil {
		tx.counts = map[string]int{}
	}
	for _, kind := range slices.DeleteFunc(tx.KindsInUse(), func(kind string) bool { return !wanted(kind) }) {
		prefix := key.Prefix(kind, namespace)
		count, known := tx.counts[prefix]
		if !known {
			tx.query(func(rows pgx.Rows) error { return rows.Scan(&count) },
				`SELECT count(*) FROM resources WHERE key >= $1 AND key < $2`, prefix, pg.EndOf(prefix))
			tx.counts[prefix] = count
		}
		total += count
	}
	for k, uid := range tx.uids.changed {
		if kind, in, _ := key.Split(k); in != namespace || !wanted(kind) {
			continue
		}
		if uid != "" {
			total++
		}
		if tx.uids.stored[k] != "" {
			total--
		}
	}
	return total
}

// After returns up to limit committed records under a key prefix whose keys follow after, in the order of their keys.
// Each is as this Tx has changed it. Last is the key to go on from, or "" if there are no more.
func (tx *Tx) After(prefix, after string, limit int) (records []*Record, last string) {
	var keys []string
	tx.query(func(rows pgx.Rows) error {
		uid, err := tx.scanRecord(rows)
		keys = append(keys, tx.records.stored[uid].Key())
		return err
	}, `SELECT record FROM resources WHERE key >= $1 AND key < $2 AND key > $3 ORDER BY key LIMIT $4`,
		prefix, pg.EndOf(prefix), after, limit)
	for _, k := range keys {
		if r := tx.Get(k); r != nil {
			records = append(records, r)
		}
	}
	if len(keys) == limit {
		last = keys[limit-1]
	}
	return records, last
}
