package store

import (
	"slices"

	"github.com/jackc/pgx/v5"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// Dependant is a resource that is affected by a change to another resource.
type Dependant struct {
	UID, Key string
	Health   apiv1.Health
	// Pending is true if the resource has not finished reacting to the change.
	Pending bool
	// Scheduled is true if a pass is queued or running.
	Scheduled bool
	// Undecided is true if the resource is pending only until a pass has shown whether the change affects it.
	Undecided bool
	// Woken is the serial of the latest wake-up, if the resource is pending only because it uses a ProviderConfig.
	Woken int64
}

func (tx *Tx) dependants(sql string, args ...any) (all []Dependant) {
	tx.query(func(rows pgx.Rows) error {
		var d Dependant
		err := rows.Scan(&d.UID, &d.Key, (*int32)(&d.Health), &d.Pending, &d.Scheduled, &d.Woken)
		all = append(all, d)
		return err
	}, sql, args...)
	return all
}

// Identify returns the key and the health of the committed resources with the given UIDs. None is marked as pending.
func (tx *Tx) Identify(uids []string) []Dependant {
	return tx.dependants(`SELECT uid::text, key, health, false, false, 0 FROM resources WHERE uid = ANY($1)`, uids)
}

// Dependants returns the committed resources whose latest generation was caused by a change to one of the sources,
// which are UIDs.
func (tx *Tx) Dependants(sources []string) []Dependant {
	return tx.dependants(`SELECT d.uid::text, key, health, pending,
		pending AND EXISTS (SELECT FROM work WHERE id = d.uid::text COLLATE "C"), 0
		FROM (SELECT DISTINCT uid, pending FROM dependants WHERE source = ANY($1)) d,
			LATERAL (SELECT key, health FROM resources WHERE uid = d.uid AND NOT deleting OFFSET 0) r`, sources)
}

// Followers returns the committed resources of the given kinds that refer to or follow one of the targets, which are
// keys or topics, or a topic with one of the prefixes. Those that have been woken and have not had their pass yet are
// pending.
func (tx *Tx) Followers(targets, prefixes, kinds []string) []Dependant {
	return tx.dependants(`SELECT source::text, key, health, coalesce(woken > served, false), woken IS NOT NULL, 0
		FROM (SELECT source FROM refs WHERE target = ANY($1)
			UNION SELECT source FROM unnest($2::text[]) u (prefix),
				LATERAL (SELECT source FROM refs WHERE target >= prefix AND target < prefix || $4 OFFSET 0) topics) f
			JOIN LATERAL (SELECT key, health FROM resources WHERE uid = source AND NOT deleting OFFSET 0) r
				ON split_part(key, '/', 1) = ANY($3)
			LEFT JOIN work ON id = source::text COLLATE "C"`, targets, prefixes, kinds, pg.EndOf(""))
}

// UsersAwaitingPass returns the committed resources that refer to one of the keys, have been woken, and have had no
// pass since the given serial.
func (tx *Tx) UsersAwaitingPass(keys []string, serial int64) []Dependant {
	return tx.dependants(`SELECT source::text, key, health, true, true, woken
		FROM refs JOIN work ON id = source::text COLLATE "C",
			LATERAL (SELECT key, health FROM resources WHERE uid = source OFFSET 0) r
		WHERE target = ANY($1) AND woken > served AND served < $2`, keys, serial)
}

// PendingHealths returns the distinct healths of the committed resources that have not finished reacting to a change
// to source, which is a UID. It reads at most 1,000 of them, because it runs under the store's lock.
func (tx *Tx) PendingHealths(source string) (healths []apiv1.Health) {
	tx.query(func(rows pgx.Rows) error {
		var h int32
		err := rows.Scan(&h)
		healths = append(healths, apiv1.Health(h))
		return err
	}, `SELECT DISTINCT health FROM (SELECT health FROM dependants d,
		LATERAL (SELECT health FROM resources WHERE uid = d.uid AND NOT deleting OFFSET 0) r
		WHERE source = $1::text::uuid AND pending LIMIT 1000) pending`, source)
	return healths
}

// EndPending records that r has finished reacting to the changes of other resources. Call it before r is stored.
func EndPending(r *Record) {
	if r.GetUpstream().GetPending() {
		r.Upstream = &storev1.Upstream{Sources: r.GetUpstream().GetSources()}
	}
}

// dependantRows holds rows of the dependants table.
type dependantRows struct {
	sources, uids []string
	pending       []bool
}

func (rows *dependantRows) add(uid string, upstream *storev1.Upstream) {
	for _, source := range upstream.GetSources() {
		rows.sources = append(rows.sources, source)
		rows.uids = append(rows.uids, uid)
		rows.pending = append(rows.pending, upstream.GetPending())
	}
}

func (f *flush) dependantIndex() {
	var removed, added dependantRows
	for _, w := range f.written {
		was, is := w.was.GetUpstream(), w.is.GetUpstream()
		if was.GetPending() != is.GetPending() || !slices.Equal(was.GetSources(), is.GetSources()) {
			removed.add(w.uid, was)
			added.add(w.uid, is)
		}
	}
	f.exec(len(removed.uids), `DELETE FROM dependants
		USING unnest($1::text[]::uuid[], $2::boolean[], $3::text[]::uuid[]) u (s, p, d)
		WHERE source = ANY(ARRAY[s]) AND pending = p AND uid BETWEEN d AND d`, removed.sources, removed.pending, removed.uids)
	f.exec(len(added.uids), `INSERT INTO dependants (source, pending, uid)
		SELECT * FROM unnest($1::text[]::uuid[], $2::boolean[], $3::text[]::uuid[])`,
		added.sources, added.pending, added.uids)
}
