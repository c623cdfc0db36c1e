package output

import (
	"cmp"
	"io"
	"strings"

	"github.com/setpoint/setpoint/internal/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// AuditEntry is an entry of the audit log as it is printed for programs.
type AuditEntry struct {
	Time       string `json:"time"`
	Actor      string `json:"actor"`
	Method     string `json:"method"`
	Action     string `json:"action"`
	Resource   Ref    `json:"resource"`
	Generation int64  `json:"generation,omitempty"`
}

// AuditEntryOf converts an entry.
func AuditEntryOf(e *apiv1.AuditEntry) AuditEntry {
	return AuditEntry{
		Time: manifest.Time(e.GetTime()), Actor: e.GetActor(), Method: e.GetMethod(), Action: e.GetAction(),
		Resource: refOf(e.GetResource()), Generation: e.GetGeneration(),
	}
}

// AuditTable prints a row for each entry.
func AuditTable(w io.Writer, entries []AuditEntry) error {
	rows := [][]string{{"TIME", "ACTOR", "ACTION", "NAMESPACE", "OBJECT", "CALL"}}
	for _, e := range entries {
		object := strings.TrimPrefix(e.Resource.String(), "@")
		// Only the freeze of a namespace, or of all, has no name.
		if e.Resource.Name == "" {
			object = "everything"
		}
		rows = append(rows, []string{e.Time, e.Actor, e.Action, cmp.Or(e.Resource.Namespace, "-"), object, e.Method})
	}
	return new(grid).write(w, rows)
}
