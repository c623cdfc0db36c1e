package store

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/internal/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/key"
	"github.com/setpoint/setpoint/services/state/internal/selector"
)

const (
	// fewHolders is the most resources with a label, of any value, that are found through their terms.
	fewHolders = 5000
	// fewTerms is the most values of a label, and the most sets of names, that a negation goes through.
	fewTerms = 100
	// longestNames keeps a term within what an index can hold.
	longestNames = 1000
)

// trouble returns a health if it has a term. The other two are those of an ordinary write,
// which is not to pay for an index.
func trouble(h apiv1.Health) apiv1.Health {
	if h == health.Ready || h == health.Converging {
		return apiv1.Health_HEALTH_UNSPECIFIED
	}
	return h
}

// healthTerm has no equals sign, and so is no label's.
func healthTerm(h apiv1.Health) string { return health.Name(h) }

// namesTerm reads " env team ", and so tells which labels a resource lacks. One with too many
// passes for having none, which only makes it a candidate.
func namesTerm(labels map[string]string) string {
	if len(labels) > 0 {
		if term := " " + strings.Join(slices.Sorted(maps.Keys(labels)), " ") + " "; len(term) <= longestNames {
			return term
		}
	}
	return " "
}

func labelsOf(r *Record) map[string]string { return r.GetResource().GetMetadata().GetLabels() }

// termRows are rows of the table terms.
type termRows struct{ terms, keys []string }

func (rows *termRows) add(r *Record) {
	k := key.Of(r.GetResource())
	rows.terms, rows.keys = append(rows.terms, namesTerm(labelsOf(r))), append(rows.keys, k)
	for label, value := range labelsOf(r) {
		rows.terms, rows.keys = append(rows.terms, label+"="+value), append(rows.keys, k)
	}
	if h := r.GetTrouble(); h != apiv1.Health_HEALTH_UNSPECIFIED {
		rows.terms, rows.keys = append(rows.terms, healthTerm(h)), append(rows.keys, k)
	}
}

// termIndex runs after resources, which has set each record's Trouble.
func (f *flush) termIndex() {
	var removed, added termRows
	for _, w := range f.written {
		was, r := w.was, w.is
		if was.GetTrouble() == r.GetTrouble() && maps.Equal(labelsOf(was), labelsOf(r)) && !renamed(was, r) {
			continue
		}
		if was != nil {
			removed.add(was)
		}
		if r != nil {
			added.add(r)
		}
	}
	f.exec(len(removed.keys), `DELETE FROM terms USING unnest($1::text[], $2::text[]) u (t, k) WHERE term = ANY(ARRAY[t]) AND key BETWEEN k AND k`, removed.terms, removed.keys)
	f.exec(len(added.keys), `INSERT INTO terms (term, key) SELECT unnest($1::text[]), unnest($2::text[])`, added.terms, added.keys)
}

// candidates returns the first keys that an index allows in a range, in order; fewer than
// limit only if there are no more. Of several indexes it takes the one that gets furthest.
// If none narrows the range, it returns false.
func (s *Store) candidates(ctx context.Context, r Range, limit int) (keys []string, narrowed bool, err error) {
	var b pgx.Batch
	// Each query has $1 to $3 for the bounds, and $4 for the limit. An empty key says that it gave up.
	probe := func(sql string, args ...any) {
		b.Queue(sql, append([]any{r.Prefix, endOf(r.Prefix), r.After, limit}, args...)...).Query(func(rows pgx.Rows) error {
			found, err := pgx.CollectRows(rows, pgx.RowTo[string])
			if !slices.Contains(found, "") && (!narrowed || further(found, keys, limit)) {
				keys, narrowed = found, true
			}
			return err
		})
	}
	const within = `key >= $1 AND key < $2 AND key > $3`
	anyOf := func(terms ...string) {
		probe(`SELECT key FROM unnest($5::text[]) t, LATERAL (SELECT key FROM terms WHERE term = t AND `+within+` ORDER BY key LIMIT $4) k ORDER BY key LIMIT $4`, terms)
	}
	if trouble(r.Health) != apiv1.Health_HEALTH_UNSPECIFIED {
		anyOf(healthTerm(r.Health))
	}
	for _, l := range r.labels() {
		switch {
		case l.Negated:
			// Each step skips to the next term: of the sets of names, and of the label's values. "!" follows the space.
			probe(`WITH RECURSIVE found (term, high, place) AS (
					SELECT (SELECT min(term) FROM terms WHERE term >= low AND term < high), high, 1
					FROM (SELECT ' ' COLLATE "C", '!' COLLATE "C" UNION ALL SELECT $5::text || '=', $5::text || '>' WHERE $6::text[] IS NOT NULL) ranges (low, high)
					UNION ALL
					SELECT (SELECT min(term) FROM terms WHERE term > f.term AND term < high), high, place + 1 FROM found f WHERE term IS NOT NULL AND place <= $7::int),
				many AS (SELECT FROM found WHERE term IS NOT NULL AND place > $7::int)
				(SELECT key FROM found f, LATERAL (SELECT key FROM terms WHERE term = f.term AND `+within+` ORDER BY key LIMIT $4) k
					WHERE strpos(f.term, ' ' || $5::text || ' ') = 0 AND f.term <> ALL(coalesce($6::text[], '{}')) AND NOT EXISTS (SELECT FROM many)
					GROUP BY key ORDER BY key LIMIT $4)
				UNION ALL SELECT '' FROM many`, l.Key, labelTerms(l), fewTerms)
		case l.Values != nil:
			anyOf(labelTerms(l)...)
		default:
			// ">" follows "=".
			probe(`WITH holders AS (SELECT key FROM terms WHERE term >= $5::text || '=' AND term < $5::text || '>' ORDER BY term, key LIMIT $6::int + 1)
				(SELECT key FROM holders WHERE `+within+` ORDER BY key LIMIT $4) UNION ALL SELECT '' FROM holders HAVING count(*) > $6::int`, l.Key, fewHolders)
		}
	}
	if r.Name != "" {
		// Each step skips to the first key after those of one namespace: "0" follows "/".
		const folder = `substring(min(key) FROM '^[^/]*/[^/]*')`
		probe(`WITH RECURSIVE folders (folder) AS (
				SELECT `+folder+` FROM resources WHERE `+within+`
				UNION ALL
				SELECT (SELECT `+folder+` FROM resources WHERE key >= folder || '0' AND key < $2) FROM folders WHERE folder IS NOT NULL)
			SELECT key FROM (SELECT (folder || '/' || $5::text) COLLATE "C" AS key FROM folders) named WHERE `+within+` ORDER BY key LIMIT $4`, r.Name)
	}
	if b.Len() > 0 {
		err = s.reads.SendBatch(ctx, &b).Close()
	}
	return keys, narrowed, unavailable(err)
}

func further(a, b []string, limit int) bool {
	if len(a) < limit || len(b) < limit {
		return len(a) < len(b)
	}
	return a[limit-1] > b[limit-1]
}

func labelTerms(l selector.Requirement) (terms []string) {
	for _, value := range slices.Compact(slices.Sorted(slices.Values(l.Values))) {
		terms = append(terms, l.Key+"="+value)
	}
	return terms
}
