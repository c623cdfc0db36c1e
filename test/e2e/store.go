package e2e

import (
	"context"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/klauspost/compress/snappy"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Query returns the rows of a statement, with "|" between columns, as psql -At does.
func Query(t *testing.T, url, sql string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		var columns []string
		for _, column := range row {
			columns = append(columns, string(column))
		}
		lines = append(lines, strings.Join(columns, "|"))
	}
	return strings.Join(lines, "\n")
}

// SQLLiteral quotes text as an SQL string.
func SQLLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Revision returns the cursor of the store's latest change.
func (sp *Setpoint) Revision() string {
	sp.T.Helper()
	page, err := sp.Client.List(context.Background(), &apiv1.ListRequest{PageSize: 1})
	sp.Must(err)
	return page.GetCursor()
}

// AwaitPolls waits until every sweep has run from start to end that many times.
func (sp *Setpoint) AwaitPolls(count int) {
	sp.T.Helper()
	for range count + 1 {
		serial := Query(sp.T, sp.DatabaseURL, "SELECT serial FROM store")
		sp.Eventually("the number of sweeps that have yet to run", "0", func() string {
			return Query(sp.T, sp.DatabaseURL, "SELECT count(*) FROM work WHERE id LIKE 'sweep/%' AND token <= "+serial)
		})
	}
}

// DecompressedLog returns the change log and the stored responses. They are compressed, so a search of a dump would
// miss their text.
func (sp *Setpoint) DecompressedLog() string {
	sp.T.Helper()
	var all []byte
	for row := range strings.FieldsSeq(Query(sp.T, sp.DatabaseURL,
		`SELECT encode(changes, 'hex') FROM changes UNION ALL SELECT encode(response, 'hex') FROM requests`)) {
		compressed, err := hex.DecodeString(row)
		sp.Must(err)
		plain, err := snappy.Decode(nil, compressed)
		sp.Must(err)
		all = append(all, plain...)
	}
	return string(all)
}
