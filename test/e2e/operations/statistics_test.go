package operations_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/testbin"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestAWriteReadsFewRowsWhateverTheTableStatistics(t *testing.T) {
	t.Parallel()
	const count = 500
	sp := e2e.StartBinary(t, testbin.Setpoint(t), "SETPOINT_POLL=24h", "SETPOINT_LEASE=30s")
	sp.AddProvider("sim")
	sql := func(text string) string { return e2e.Query(t, sp.DatabaseURL, text) }
	for _, table := range []string{"resources", "refs", "terms", "history"} {
		sql("ALTER TABLE " + table + " SET (autovacuum_enabled = false)")
	}
	load := func() {
		var manifests strings.Builder
		for i := range count {
			manifests.WriteString(e2e.Widget(fmt.Sprintf("w%d, labels: {team: a}", i), "forProvider: {}"))
		}
		sp.Apply(manifests.String(), "--wait")
	}
	// A connection flushes its statistics when it closes.
	rowsRead := func() int {
		sp.Must(sp.State.Stop())
		sp.Eventually("the number of connections", "0", func() string {
			return sql(`SELECT count(*) FROM pg_stat_activity
				WHERE datname = current_database() AND application_name = 'setpoint-state'`)
		})
		rows, err := strconv.Atoi(sql(`SELECT sum(idx_tup_read) FROM pg_stat_user_indexes
			WHERE indexrelname IN ('resources_pkey', 'refs_pkey', 'terms_pkey', 'history_pkey')`))
		sp.Must(err)
		_, err = sp.Restart(t.Context(), sp.State)
		sp.Must(err)
		return rows
	}
	editAndDelete := func(when string) {
		before := rowsRead()
		sp.Apply(e2e.Widget("w0, labels: {team: b}", "forProvider: {data: {size: 2}}"), "--wait")
		sp.Run("delete", "widget/w0")
		if rows := rowsRead() - before; rows == 0 || rows >= count {
			t.Errorf("with statistics from when %s, editing and deleting one of %d Widgets read %d rows", when, count, rows)
		}
	}

	load()
	sql("ANALYZE")
	editAndDelete("all used the same ProviderConfig")

	sp.Run("delete", "widgets", "--all")
	sql("VACUUM (ANALYZE, TRUNCATE false)")
	load()
	editAndDelete("the tables had been emptied")
}
