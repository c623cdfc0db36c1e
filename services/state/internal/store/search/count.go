package search

import (
	"context"
	"fmt"

	"github.com/setpoint/setpoint/services/state/internal/model/selector"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// CountQuery selects everything that a list matches. The After and Limit of its Range describe one page of it.
type CountQuery struct {
	Range
	// Prefixes are used instead of the Range's Prefix.
	Prefixes []string
	// Fields selects by metadata.name and metadata.namespace.
	Fields selector.Selector
}

// Position is where a page lies among the matching resources.
type Position struct {
	Total, Before int64
	// PreviousAfter is the After of the previous page, or "" if that is the first page.
	PreviousAfter string
}

// Count returns the position of a page. It reads every key under the prefixes.
func (x Index) Count(ctx context.Context, c CountQuery) (place Position, err error) {
	ends := make([]string, len(c.Prefixes))
	for i, prefix := range c.Prefixes {
		ends[i] = pg.EndOf(prefix)
	}
	filter, args := c.filter(c.Labels, []any{c.Prefixes, ends, c.After, c.Limit})
	for _, field := range c.Fields {
		part := 2
		if field.Key == "metadata.name" {
			part = 3
		}
		// A requirement without values asks whether the field exists, which it always does.
		args = append(args, field.Values, field.Negated)
		filter += fmt.Sprintf(` AND coalesce(split_part(key, '/', %d) = ANY($%d::text[]), true) <> $%d`,
			part, len(args)-1, len(args))
	}
	err = x.pool.QueryRow(ctx, `WITH matches AS (
			SELECT key FROM unnest($1::text[], $2::text[]) ranges (low, high),
				LATERAL (SELECT key FROM resources WHERE key >= low AND key < high`+filter+` OFFSET 0) r)
		SELECT count(*), count(*) FILTER (WHERE key <= $3),
			coalesce((SELECT key FROM matches WHERE key <= $3 ORDER BY key DESC OFFSET $4 LIMIT 1), '')
		FROM matches`, args...).Scan(&place.Total, &place.Before, &place.PreviousAfter)
	return place, pg.Unavailable(err)
}
