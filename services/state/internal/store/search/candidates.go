package search

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/services/state/internal/model/selector"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

const (
	// maxLabelHolders is the most resources that may have a label, with any value, for the search index to be used.
	maxLabelHolders = 5000
	// maxTerms is the most values of a label, and the most sets of label names, that a search goes through.
	maxTerms = 100
	// maxPasses is the most work items through which converging resources are looked up.
	maxPasses = 10_000

	// within is the SQL condition for the key range of a search.
	within = `key >= $1 AND key < $2 AND key > $3`
)

// query consults several indexes in one round trip, and keeps the keys from the most selective one.
type query struct {
	Range
	limit    int
	batch    pgx.Batch
	keys     []string
	narrowed bool
}

// candidates returns, in order, the first keys in a range that may match its filters. It returns fewer than limit
// only if there are no more. If no index applies to the filters, narrowed is false.
func (x Index) candidates(ctx context.Context, r Range, limit int) (keys []string, narrowed bool, err error) {
	q := &query{Range: r, limit: limit}
	if term := healthTerm(r.Health); r.Health == health.Converging {
		q.indexedOrConverging(term)
	} else if term != "" {
		q.anyOf(term)
	}
	if term := ConditionTerm(r.Condition); term != "" {
		q.indexedOrConverging(term)
	}
	for _, l := range r.labels() {
		switch {
		case l.Negated:
			q.without(l)
		case l.Values != nil:
			q.anyOf(labelTerms(l)...)
		default:
			q.holders(l.Key)
		}
	}
	if r.Name != "" {
		q.named()
	}
	// This query may read a whole index, so it is used only if no other applies.
	if r.NameContains != "" && q.batch.Len() == 0 {
		q.namedLike()
	}
	if q.batch.Len() > 0 {
		err = x.pool.SendBatch(ctx, &q.batch).Close()
	}
	return q.keys, q.narrowed, pg.Unavailable(err)
}

// ask queues a query in which $1 to $3 are the key range and $4 is the limit. A query returns an empty key to say
// that it has given up.
func (q *query) ask(sql string, args ...any) {
	args = append([]any{q.Prefix, pg.EndOf(q.Prefix), q.After, q.limit}, args...)
	q.batch.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		found, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if !slices.Contains(found, "") && (!q.narrowed || moreSelective(found, q.keys, q.limit)) {
			q.keys = found
			q.narrowed = true
		}
		return err
	})
}

func (q *query) anyOf(terms ...string) {
	q.ask(`SELECT key FROM unnest($5::text[]) t,
		LATERAL (SELECT key FROM terms WHERE term = t AND `+within+` ORDER BY key LIMIT $4) k ORDER BY key LIMIT $4`, terms)
}

// indexedOrConverging finds the resources that have a term, and the converging resources, whose status is not in the
// search index. It gives up if the range has fewer rows than there are passes, because reading the range is then
// quicker. A worker can wake any id, so an id that is not a UUID must not fail the query.
func (q *query) indexedOrConverging(term string) {
	q.ask(`WITH passes AS MATERIALIZED (SELECT id FROM work WHERE type = 'pass'
			AND id ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){4}[0-9a-f]{8}$' LIMIT $6::int + 1),
			rows AS (SELECT FROM resources WHERE `+within+` ORDER BY key LIMIT (SELECT count(*) FROM passes)),
			many AS (SELECT FROM passes HAVING count(*) > least($6::int, (SELECT count(*) FROM rows)))
		((SELECT key FROM terms WHERE term = $5 AND `+within+` ORDER BY key LIMIT $4)
			UNION SELECT key FROM passes, LATERAL (SELECT key, health FROM resources WHERE uid = id::uuid OFFSET 0) r
			WHERE health = $7 AND `+within+` AND NOT EXISTS (SELECT FROM many)
			ORDER BY key LIMIT $4)
		UNION ALL SELECT '' FROM many`, term, maxPasses, int16(health.Converging))
}

// holders finds the resources that have a label, with any value. ">" is the character after "=".
func (q *query) holders(label string) {
	q.ask(`WITH holders AS (SELECT key FROM terms WHERE term >= $5::text || '=' AND term < $5::text || '>'
		ORDER BY term, key LIMIT $6::int + 1)
		(SELECT key FROM holders WHERE `+within+` ORDER BY key LIMIT $4)
			UNION ALL SELECT '' FROM holders HAVING count(*) > $6::int`, label, maxLabelHolders)
}

// underTerms finds the keys that are listed under any term in some ranges and that meet an SQL condition, in which
// the term is f.term. The ranges are a query for rows of a low and a high end. Each step skips to the next term, and
// the query gives up if a range has more than $5 terms.
func (q *query) underTerms(ranges, condition string, args ...any) {
	q.ask(`WITH RECURSIVE found (term, high, place) AS (
			SELECT (SELECT min(term) FROM terms WHERE term >= low AND term < high), high, 1 FROM (`+ranges+`) ranges (low, high)
			UNION ALL
			SELECT (SELECT min(term) FROM terms WHERE term > f.term AND term < high), high, place + 1
				FROM found f WHERE term IS NOT NULL AND place <= $5::int),
		many AS (SELECT FROM found WHERE term IS NOT NULL AND place > $5::int)
		(SELECT key FROM found f,
			LATERAL (SELECT key FROM terms WHERE term = f.term AND `+within+` AND `+condition+` ORDER BY key LIMIT $4) k
			WHERE NOT EXISTS (SELECT FROM many) GROUP BY key ORDER BY key LIMIT $4)
		UNION ALL SELECT '' FROM many`, append([]any{maxTerms}, args...)...)
}

// setsOfNames is the range of the terms that list a resource's label names. Each resource has exactly one term in
// it. "!" is the character after the space.
const setsOfNames = `SELECT ' ' COLLATE "C", '!' COLLATE "C"`

// without finds the resources that lack a label, and those that have it with a value other than the excluded ones.
func (q *query) without(l selector.Requirement) {
	q.underTerms(setsOfNames+` UNION ALL SELECT $6::text || '=', $6::text || '>' WHERE $7::text[] IS NOT NULL`,
		`strpos(f.term, ' ' || $6::text || ' ') = 0 AND f.term <> ALL(coalesce($7::text[], '{}'))`, l.Key, labelTerms(l))
}

// namedLike finds keys by part of the name. It reads only the search index, which status updates do not touch, so
// Postgres need not visit the rows. The first of its two tests is the cheaper one.
func (q *query) namedLike() {
	q.underTerms(setsOfNames, `strpos(key, $6) > 0 AND `+fmt.Sprintf(nameContains, 6), q.NameContains)
}

// named returns the key that the name would have in each namespace. Each step skips to the first key after those of
// the current namespace, which works because "0" is the character after "/".
func (q *query) named() {
	const folder = `substring(min(key) FROM '^[^/]*/[^/]*')`
	q.ask(`WITH RECURSIVE folders (folder) AS (
			SELECT `+folder+` FROM resources WHERE `+within+`
			UNION ALL
			SELECT (SELECT `+folder+` FROM resources WHERE key >= folder || '0' AND key < $2)
				FROM folders WHERE folder IS NOT NULL)
		SELECT key FROM (SELECT (folder || '/' || $5::text) COLLATE "C" AS key FROM folders) named
			WHERE `+within+` ORDER BY key LIMIT $4`, q.Name)
}

// moreSelective reports whether the keys a rule out more of the range than the keys b.
func moreSelective(a, b []string, limit int) bool {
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
