// Package search lists resources in the order of their keys, by name, label, health and condition.
//
// The table terms is the search index. It leaves out what nearly all resources have: being ready, and the conditions
// that go with that. An ordinary write would add and remove terms twice on its way to Ready, so a converging resource
// is found through its item in the work queue instead.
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

// Range picks records by key.
type Range struct {
	Prefix string
	// After is the key to continue after, or "".
	After string
	Limit int

	// The rest do not narrow the range when they are left empty.
	Labels selector.Selector
	Name   string
	// NameContains is in lower case, as names are.
	NameContains string
	Health       apiv1.Health
	// Condition is one that ConditionWord returned.
	Condition string
	// Using is a key that the records refer to, and NotUsing are keys that they do not.
	Using    string
	NotUsing []string
}

// filter returns the SQL that narrows the range, by those of its labels, and args with its own added.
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
		// LIKE is much the cheaper. From it the planner can also tell a rare name, and then
		// reads the table in order instead of hopping through it by an index.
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

// nameContains takes the place of a text.
const nameContains = `strpos(split_part(key, '/', 3), $%d) > 0`

// containing returns a pattern for LIKE.
func containing(text string) string {
	return "%" + strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(text) + "%"
}

// labels leaves out those past the first few. The caller matches labels again, so that only costs a shorter page.
func (r Range) labels() selector.Selector {
	const most = 16
	return r.Labels[:min(len(r.Labels), most)]
}

// Page returns the first records of a range, in the order of their keys, and
// whether there may be more.
func (x Index) Page(ctx context.Context, r Range) (records []*storev1.Record, more bool, err error) {
	// Other filters may turn down most of the keys that an index has found.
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

// fill adds to a page from a range, or from some keys of it, and reports whether one did not fit.
func (x Index) fill(ctx context.Context, page []*storev1.Record, r Range, keys []string) (_ []*storev1.Record, more bool, err error) {
	room := pg.PageBytes
	for _, record := range page {
		room -= proto.Size(record)
	}
	source, args := `key >= $3 AND key < $4 AND key > $5`, []any{r.Limit + 1 - len(page), room, r.Prefix, pg.EndOf(r.Prefix), r.After}
	if keys != nil {
		source, args = `key = ANY($3)`, append(args[:2], keys)
	}
	filter, args := r.filter(r.labels(), args)
	// The running total keeps the server from sending records that would not fit.
	rows, err := x.pool.Query(ctx, `SELECT CASE WHEN sum(length(record)) OVER (ORDER BY key ROWS UNBOUNDED PRECEDING) - length(record) < $2 THEN record END
		FROM (SELECT key, record FROM resources WHERE `+source+filter+` ORDER BY key LIMIT $1) page ORDER BY key`, args...)
	if err != nil {
		return nil, false, pg.Unavailable(err)
	}
	err = pg.EachRow(rows, func(rows pgx.Rows) error {
		var encoded []byte
		if err := rows.Scan(&encoded); err != nil {
			return err
		}
		if more = encoded == nil || len(page) == r.Limit; more {
			return nil
		}
		page = append(page, &storev1.Record{})
		return pg.Decode(encoded, page[len(page)-1])
	})
	return page, more, pg.Unavailable(err)
}
