package output

import (
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Generation is one version of a resource's spec.
type Generation struct {
	Generation int64           `json:"generation"`
	Time       string          `json:"time"`
	Actor      string          `json:"actor"`
	Cause      string          `json:"cause"`
	Spec       json.RawMessage `json:"spec,omitempty"`
	Changes    []Change        `json:"changes"`
}

// HistoryOf converts generations to their JSON form, in order.
func HistoryOf(generations []*apiv1.Generation) []Generation {
	history := make([]Generation, len(generations))
	for i, g := range generations {
		history[i] = Generation{
			Generation: g.GetGeneration(), Time: manifest.Time(g.GetTime()), Actor: g.GetActor(), Cause: g.GetCause(),
			Spec: json.RawMessage(g.GetSpec()), Changes: changesOf(g.GetChanges()),
		}
	}
	return history
}

// History prints a row for each generation, with its changes below it.
func History(w io.Writer, history []Generation) error {
	rows := [][]string{{"GENERATION", "TIME", "ACTOR", "CAUSE"}}
	for _, g := range history {
		rows = append(rows, []string{strconv.FormatInt(g.Generation, 10), g.Time, g.Actor, g.Cause})
	}
	lines := new(grid).lines(rows)
	var b strings.Builder
	b.WriteString(lines[0])
	for i, g := range history {
		b.WriteString(lines[i+1])
		for _, c := range g.Changes {
			for _, line := range c.lines() {
				b.WriteString("  " + Clean(line) + "\n")
			}
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}
