package output

import (
	"cmp"
	"io"
	"strings"
	"unicode/utf8"
)

// grid aligns rows in columns. Unlike text/tabwriter it remembers its widths,
// so the rows of a watch line up with those printed before.
type grid struct {
	indent string
	widths []int
}

func (g *grid) write(w io.Writer, rows [][]string) error {
	_, err := io.WriteString(w, strings.Join(g.lines(rows), ""))
	return err
}

// lines formats the rows. An empty cell is printed as "-", so that awk finds every column.
func (g *grid) lines(rows [][]string) []string {
	const gap = 3
	for _, row := range rows {
		for i := range row {
			row[i] = cmp.Or(Clean(row[i]), "-")
			if i == len(g.widths) {
				g.widths = append(g.widths, 0)
			}
			g.widths[i] = max(g.widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var b strings.Builder
		b.WriteString(g.indent)
		for i, cell := range row {
			b.WriteString(cell)
			if i < len(row)-1 {
				b.WriteString(strings.Repeat(" ", g.widths[i]-utf8.RuneCountInString(cell)+gap))
			}
		}
		lines[n] = b.String() + "\n"
	}
	return lines
}

// writeNamespaced prints rows whose first cell is a namespace, with or without that column.
func writeNamespaced(w io.Writer, rows [][]string, namespaces bool) error {
	if !namespaces {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	return new(grid).write(w, rows)
}
