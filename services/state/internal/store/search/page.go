// Package search lists committed resources in the order of their keys, filtered by name, label, health and
// condition.
//
// The search index is the terms table, in which each row lists a key under a term such as "env=prod". It omits what
// nearly all resources have: being ready, and the conditions that go with that. It also omits the status of a
// converging resource, which would change twice on the way to Ready. Such a resource is found through its item in
// the work queue instead.
package search

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/selector"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// Index searches the committed resources.
type Index struct{ pool *pgxpool.Pool }

// New returns the index of a database.
func New(pool *pgxpool.Pool) Index { return Index{pool} }

// Range selects records by key prefix and by filters.
type Range struct {
	Prefix string
	// After is the key to continue after, or "".
	After string
	Limit int

	// The remaining fields do not filter if they are empty.
	Labels selector.Selector
	Name   string
	// NameContains is in lower case, as names are.
	NameContains string
	Health       apiv1.Health
	// Condition is a result of ConditionWord.
	Condition string
	// Using is a key that the records must refer to, and NotUsing are keys that they must not refer to.
	Using    string
	NotUsing []string
}

// filter returns the SQL conditions for the range's filters, using the given labels instead of the range's. It also
// returns args with the conditions' arguments appended.
func (r Range) filter(labels selector.Selector, args []any) (string, []any) {
	var sql strings.Builder
	and := func(clause string, values ...any) {
		places := make([]any, len(values))
		for i, v := range values {
			args = append(args, v)
			places[i] = len(args)
		}
		fmt.Fprintf(&sql, " AND "+clause, places...)
	}
	if r.Health != apiv1.Health_HEALTH_UNSPECIFIED {
		and(`health = $%d`, int16(r.Health))
	}
	if r.NameContains != "" {
		// LIKE is much cheaper than the exact test. It also lets the planner recognise a rare name, in which case it
		// reads the table sequentially instead of through an index.
		and(`key LIKE $%d AND `+nameContains, containing(r.NameContains), r.NameContains)
	}
	if r.Condition != "" {
		and(`strpos(conditions, $%d) > 0`, " "+r.Condition+" ")
	}
	if r.Using != "" {
		and(`EXISTS (SELECT FROM refs WHERE target = $%d AND source = uid)`, r.Using)
	}
	if r.NotUsing != nil {
		and(`NOT EXISTS (SELECT FROM refs WHERE target = ANY($%d::text[]) AND source = uid)`, r.NotUsing)
	}
	for _, l := range labels {
		if l.Values == nil {
			and(`(labels->>$%d::text IS NULL) = $%d`, l.Key, l.Negated)
		} else {
			and(`coalesce(labels->>$%d::text = ANY($%d::text[]), false) <> $%d`, l.Key, l.Values, l.Negated)
		}
	}
	return sql.String(), args
}

// nameContains is an SQL condition with a verb for the number of the parameter that holds the text.
const nameContains = `strpos(split_part(key, '/', 3), $%d) > 0`

// containing returns a LIKE pattern that matches any string that contains text.
func containing(text string) string {
	return "%" + strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(text) + "%"
}

// labels returns only the first few label requirements. The caller matches all of them again, so omitting some can
// only make a page shorter.
func (r Range) labels() selector.Selector {
	const most = 16
	return r.Labels[:min(len(r.Labels), most)]
}

// Page returns the first records of a range, in the order of their keys, and
// whether there may be more.
func (x Index) Page(ctx context.Context, r Range) (records []*storev1.Record, more bool, err error) {
	// Other filters may reject most of the keys that an index has found, so each round asks for more keys.
	const mostKeys = 8000
	for limit := r.Limit + 1; ; limit = min(4*limit, mostKeys) {
		keys, narrowed, err := x.candidates(ctx, r, limit)
		if err != nil || narrowed && len(keys) == 0 {
			return records, false, err
		}
		if records, more, err = x.fill(ctx, records, r, keys); err != nil || more || len(keys) < limit {
			return records, more, err
		}
		r.After = keys[len(keys)-1]
	}
}

// fill appends records to a page, from the given keys or, if those are nil, from the whole range. It reports whether
// there was a record that did not fit.
func (x Index) fill(
	ctx context.Context, page []*storev1.Record, r Range, keys []string,
) (_ []*storev1.Record, more bool, err error) {
	budget := pg.PageBytes
	for _, record := range page {
		budget -= proto.Size(record)
	}
	source := `key >= $3 AND key < $4 AND key > $5`
	args := []any{r.Limit + 1 - len(page), budget, r.Prefix, pg.EndOf(r.Prefix), r.After}
	if keys != nil {
		source = `key = ANY($3)`
		args = append(args[:2], keys)
	}
	filter, args := r.filter(r.labels(), args)
	// The running total keeps the server from sending records that would not fit.
	rows, err := x.pool.Query(ctx, `SELECT
		CASE WHEN sum(length(record)) OVER (ORDER BY key ROWS UNBOUNDED PRECEDING) - length(record) < $2 THEN record END
		FROM (SELECT key, record FROM resources WHERE `+source+filter+` ORDER BY key LIMIT $1) page ORDER BY key`, args...)
	if err != nil {
		return nil, false, pg.Unavailable(err)
	}
	err = pg.EachRow(rows, func(rows pgx.Rows) error {
		var encoded []byte
		if err := rows.Scan(&encoded); err != nil {
			return err
		}
		more = encoded == nil || len(page) == r.Limit
		if more {
			return nil
		}
		page = append(page, &storev1.Record{})
		return pg.Decode(encoded, page[len(page)-1])
	})
	return page, more, pg.Unavailable(err)
}
