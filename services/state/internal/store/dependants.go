package store

import (
	"slices"

	"github.com/jackc/pgx/v5"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
)

// Dependant is a resource that a change of another has reached.
type Dependant struct {
	UID, Key string
	Health   apiv1.Health
	// Pending says that it has yet to take the change up.
	Pending bool
	// Scheduled says that it has a pass coming or under way.
	Scheduled bool
	// Undecided says that it is pending only until a pass has shown whether the change concerns it.
	Undecided bool
	// Woken is the serial of its latest wake-up, if it is pending only as the user of a ProviderConfig.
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

// Identify returns the committed resources with some UIDs, of which none counts as pending.
func (tx *Tx) Identify(uids []string) []Dependant {
	return tx.dependants(`SELECT uid::text, key, health, false, false, 0 FROM resources WHERE uid = ANY($1)`, uids)
}

// Dependants returns the committed resources whose latest generations came from changes of those with some UIDs.
func (tx *Tx) Dependants(sources []string) []Dependant {
	return tx.dependants(`SELECT d.uid::text, key, health, pending, pending AND EXISTS (SELECT FROM work WHERE id = d.uid::text COLLATE "C"), 0
		FROM (SELECT DISTINCT uid, pending FROM dependants WHERE source = ANY($1)) d,
			LATERAL (SELECT key, health FROM resources WHERE uid = d.uid AND NOT deleting OFFSET 0) r`, sources)
}

// Followers returns the committed resources of some kinds that refer to some keys or follow some topics.
// Those that have been woken and have not had their pass are pending.
func (tx *Tx) Followers(targets, kinds []string) []Dependant {
	return tx.dependants(`SELECT source::text, key, health, coalesce(woken > served, false), woken IS NOT NULL, 0
		FROM (SELECT DISTINCT source FROM refs WHERE target = ANY($1)) f
			JOIN LATERAL (SELECT key, health FROM resources WHERE uid = source AND NOT deleting OFFSET 0) r ON split_part(key, '/', 1) = ANY($2)
			LEFT JOIN work ON id = source::text COLLATE "C"`, targets, kinds)
}

// UsersAwaitingPass returns the committed users of some keys that were woken, and have had no pass since a serial.
func (tx *Tx) UsersAwaitingPass(keys []string, serial int64) []Dependant {
	return tx.dependants(`SELECT source::text, key, health, true, true, woken
		FROM refs JOIN work ON id = source::text COLLATE "C", LATERAL (SELECT key, health FROM resources WHERE uid = source OFFSET 0) r
		WHERE target = ANY($1) AND woken > served AND served < $2`, keys, serial)
}

// PendingHealths returns the healths of the committed resources that have yet to take up a change
// of the one with a UID. It looks at no more than 1,000 of them, since it runs under the lock.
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

// EndPending notes in r, which has yet to be Put, that it has taken up the changes that reached it.
func EndPending(r *Record) {
	if r.GetUpstream().GetPending() {
		r.Upstream = &storev1.Upstream{Sources: r.GetUpstream().GetSources()}
	}
}

// dependantRows are rows of the table dependants.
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
	f.exec(len(removed.uids), `DELETE FROM dependants USING unnest($1::uuid[], $2::boolean[], $3::uuid[]) u (s, p, d)
		WHERE source = ANY(ARRAY[s]) AND pending = p AND uid BETWEEN d AND d`, removed.sources, removed.pending, removed.uids)
	f.exec(len(added.uids), `INSERT INTO dependants (source, pending, uid) SELECT * FROM unnest($1::uuid[], $2::boolean[], $3::uuid[])`,
		added.sources, added.pending, added.uids)
}
