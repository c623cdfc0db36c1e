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
	// fewHolders is the most resources with a label, of any value, that are found through their terms.
	fewHolders = 5000
	// fewTerms is the most values of a label, and the most sets of names, that a search goes through.
	fewTerms = 100
	// fewPasses is the most rows of work through which unlisted resources are found.
	fewPasses = 10_000

	// within takes the bounds of a search.
	within = `key >= $1 AND key < $2 AND key > $3`
)

// query asks several indexes in one round trip, and keeps the keys of the one that gets furthest.
type query struct {
	Range
	limit    int
	batch    pgx.Batch
	keys     []string
	narrowed bool
}

// candidates returns the first keys that an index allows in a range, in order; fewer than
// limit only if there are no more. If no index narrows the range, it returns false.
func (x Index) candidates(ctx context.Context, r Range, limit int) (keys []string, narrowed bool, err error) {
	q := &query{Range: r, limit: limit}
	if term := healthTerm(r.Health); r.Health == health.Converging {
		q.listedOrNot(term)
	} else if term != "" {
		q.anyOf(term)
	}
	if term := ConditionTerm(r.Condition); term != "" {
		q.listedOrNot(term)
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
	// This one may read a whole index, so any other is better.
	if r.NameContains != "" && q.batch.Len() == 0 {
		q.namedLike()
	}
	if q.batch.Len() > 0 {
		err = x.pool.SendBatch(ctx, &q.batch).Close()
	}
	return q.keys, q.narrowed, pg.Unavailable(err)
}

// ask queues a query that has $1 to $3 for the bounds, and $4 for the limit. An empty key says that it gave up.
func (q *query) ask(sql string, args ...any) {
	q.batch.Queue(sql, append([]any{q.Prefix, pg.EndOf(q.Prefix), q.After, q.limit}, args...)...).Query(func(rows pgx.Rows) error {
		found, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if !slices.Contains(found, "") && (!q.narrowed || further(found, q.keys, q.limit)) {
			q.keys, q.narrowed = found, true
		}
		return err
	})
}

func (q *query) anyOf(terms ...string) {
	q.ask(`SELECT key FROM unnest($5::text[]) t, LATERAL (SELECT key FROM terms WHERE term = t AND `+within+` ORDER BY key LIMIT $4) k ORDER BY key LIMIT $4`, terms)
}

// listedOrNot finds those with a term, and those that might have it if they were listed.
// A worker can wake any id, and one that is not a UUID must not fail the query.
// It gives up on a range with fewer rows than there are passes, which is quicker to read.
func (q *query) listedOrNot(term string) {
	q.ask(`WITH passes AS MATERIALIZED (SELECT id FROM work WHERE type = 'pass'
			AND id ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){4}[0-9a-f]{8}$' LIMIT $6::int + 1),
			rows AS (SELECT FROM resources WHERE `+within+` ORDER BY key LIMIT (SELECT count(*) FROM passes)),
			many AS (SELECT FROM passes HAVING count(*) > least($6::int, (SELECT count(*) FROM rows)))
		((SELECT key FROM terms WHERE term = $5 AND `+within+` ORDER BY key LIMIT $4)
			UNION SELECT key FROM passes, LATERAL (SELECT key, health FROM resources WHERE uid = id::uuid OFFSET 0) r
			WHERE health = $7 AND `+within+` AND NOT EXISTS (SELECT FROM many)
			ORDER BY key LIMIT $4)
		UNION ALL SELECT '' FROM many`, term, fewPasses, int16(health.Converging))
}

// holders finds those that have a label. ">" follows "=".
func (q *query) holders(label string) {
	q.ask(`WITH holders AS (SELECT key FROM terms WHERE term >= $5::text || '=' AND term < $5::text || '>' ORDER BY term, key LIMIT $6::int + 1)
		(SELECT key FROM holders WHERE `+within+` ORDER BY key LIMIT $4) UNION ALL SELECT '' FROM holders HAVING count(*) > $6::int`, label, fewHolders)
}

// under asks for the keys that meet a condition under the terms f.term of some ranges, which are rows of a
// low and a high end. Each step skips to the next term, and there may be $5 in a range.
func (q *query) under(ranges, condition string, args ...any) {
	q.ask(`WITH RECURSIVE found (term, high, place) AS (
			SELECT (SELECT min(term) FROM terms WHERE term >= low AND term < high), high, 1 FROM (`+ranges+`) ranges (low, high)
			UNION ALL
			SELECT (SELECT min(term) FROM terms WHERE term > f.term AND term < high), high, place + 1 FROM found f WHERE term IS NOT NULL AND place <= $5::int),
		many AS (SELECT FROM found WHERE term IS NOT NULL AND place > $5::int)
		(SELECT key FROM found f, LATERAL (SELECT key FROM terms WHERE term = f.term AND `+within+` AND `+condition+` ORDER BY key LIMIT $4) k
			WHERE NOT EXISTS (SELECT FROM many) GROUP BY key ORDER BY key LIMIT $4)
		UNION ALL SELECT '' FROM many`, append([]any{fewTerms}, args...)...)
}

// setsOfNames is the range in which each resource has one term. "!" follows the space.
const setsOfNames = `SELECT ' ' COLLATE "C", '!' COLLATE "C"`

// without goes through the sets of names that lack a label, and through its other values.
func (q *query) without(l selector.Requirement) {
	q.under(setsOfNames+` UNION ALL SELECT $6::text || '=', $6::text || '>' WHERE $7::text[] IS NOT NULL`,
		`strpos(f.term, ' ' || $6::text || ' ') = 0 AND f.term <> ALL(coalesce($7::text[], '{}'))`, l.Key, labelTerms(l))
}

// namedLike reads keys from an index that no update of a status touches, which spares it the rows. The first test is the cheaper.
func (q *query) namedLike() {
	q.under(setsOfNames, `strpos(key, $6) > 0 AND `+fmt.Sprintf(nameContains, 6), q.NameContains)
}

// named skips to the first key after those of each namespace: "0" follows "/".
func (q *query) named() {
	const folder = `substring(min(key) FROM '^[^/]*/[^/]*')`
	q.ask(`WITH RECURSIVE folders (folder) AS (
			SELECT `+folder+` FROM resources WHERE `+within+`
			UNION ALL
			SELECT (SELECT `+folder+` FROM resources WHERE key >= folder || '0' AND key < $2) FROM folders WHERE folder IS NOT NULL)
		SELECT key FROM (SELECT (folder || '/' || $5::text) COLLATE "C" AS key FROM folders) named WHERE `+within+` ORDER BY key LIMIT $4`, q.Name)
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
