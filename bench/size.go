package main

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// storeSize loads the fleet, and prints what each table and its indexes take for a million Widgets.
func storeSize(ctx context.Context, s settings) error {
	return withRig(ctx, s, tuning{env: []string{"SETPOINT_POLL=8760h"}}, func(r *rig) error {
		if _, err := r.loadFleet(ctx); err != nil {
			return err
		}
		conn, err := pgx.Connect(ctx, r.DatabaseURL)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close(ctx) }()
		rows, _ := conn.Query(ctx, `SELECT relname, pg_table_size(relid), pg_indexes_size(relid) FROM pg_stat_user_tables
			WHERE pg_total_relation_size(relid) > 1e6 ORDER BY pg_total_relation_size(relid) DESC`) // The rows have its error.
		widgets := s.fleet / parts * parts
		forMillion := func(bytes int64) float64 { return float64(bytes) * 1e6 / float64(widgets) / (1 << 30) }
		table := [][]string{{"GIB FOR A MILLION", "ROWS", "INDEXES"}}
		var name string
		var heap, indexes, total int64
		_, err = pgx.ForEachRow(rows, []any{&name, &heap, &indexes}, func() error {
			total += heap + indexes
			table = append(table, []string{
				name, fmt.Sprintf("%.2f", forMillion(heap)), fmt.Sprintf("%.2f", forMillion(indexes)),
			})
			return nil
		})
		if err != nil {
			return err
		}
		if err := printTable(append(table, []string{
			"all", number(forMillion(total)), atMost(forMillion(total), 3),
		})...); err != nil {
			return err
		}
		return r.verify(writes{creates: widgets})
	})
}
