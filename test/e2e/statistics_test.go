package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func TestAWriteReadsFewRowsWhateverPostgresThinksOfTheTables(t *testing.T) {
	t.Parallel()
	const count = 500
	w := worldOf(t, releaseBinary, "SETPOINT_POLL=24h", "SETPOINT_LEASE=30s")
	w.startProvider("sim")
	sql := func(text string) string { return query(t, w.DatabaseURL, text) }
	for _, table := range []string{"resources", "refs", "terms", "history"} {
		sql("ALTER TABLE " + table + " SET (autovacuum_enabled = false)")
	}
	load := func() {
		var manifests strings.Builder
		for i := range count {
			manifests.WriteString(widget(fmt.Sprintf("w%d, labels: {team: a}", i), "forProvider: {}"))
		}
		w.apply(manifests.String(), "--wait")
	}
	// A connection hands in its counts when it closes.
	rowsRead := func() int {
		w.check(w.State.Stop())
		w.eventually("the number of connections", "0", func() string {
			return sql(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'setpoint-state'`)
		})
		rows, err := strconv.Atoi(sql(`SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE indexrelname IN ('resources_pkey', 'refs_pkey', 'terms_pkey', 'history_pkey')`))
		w.check(err)
		_, err = w.Restart(t.Context(), w.State)
		w.check(err)
		return rows
	}
	editAndDelete := func(when string) {
		before := rowsRead()
		w.apply(widget("w0, labels: {team: b}", "forProvider: {data: {size: 2}}"), "--wait")
		w.run("delete", "widget/w0")
		if rows := rowsRead() - before; rows == 0 || rows >= count {
			t.Errorf("with statistics from when %s, editing and deleting one of %d Widgets read %d rows", when, count, rows)
		}
	}

	load()
	sql("ANALYZE")
	editAndDelete("all used the same ProviderConfig")

	w.run("delete", "widgets", "--all")
	sql("VACUUM (ANALYZE, TRUNCATE false)")
	load()
	editAndDelete("the tables had been emptied")
}
