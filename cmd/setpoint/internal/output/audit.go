package output

import (
	"io"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// AuditEntry is the JSON form of an entry of the audit log.
type AuditEntry struct {
	Time       string `json:"time"`
	Actor      string `json:"actor"`
	Method     string `json:"method"`
	Action     string `json:"action"`
	Resource   Ref    `json:"resource"`
	Generation int64  `json:"generation,omitempty"`
	Detail     string `json:"detail,omitempty"`
}

// AuditEntryOf converts an entry.
func AuditEntryOf(e *apiv1.AuditEntry) AuditEntry {
	return AuditEntry{
		Time: manifest.Time(e.GetTime()), Actor: e.GetActor(), Method: e.GetMethod(), Action: e.GetAction(),
		Resource: refOf(e.GetResource()), Generation: e.GetGeneration(), Detail: e.GetDetail(),
	}
}

// AuditTable prints a row for each entry, with a column for details if any has one.
func AuditTable(w io.Writer, entries []AuditEntry) error {
	rows := [][]string{{"TIME", "ACTOR", "ACTION", "NAMESPACE", "OBJECT", "CALL"}}
	detailed := slices.ContainsFunc(entries, func(e AuditEntry) bool { return e.Detail != "" })
	if detailed {
		rows[0] = append(rows[0], "DETAIL")
	}
	for _, e := range entries {
		object := strings.TrimPrefix(e.Resource.String(), "@")
		// Only a session and the freeze of a namespace, or of all, have no name.
		switch {
		case e.Resource.Kind == "@session":
			object = "session"
		case e.Resource.Name == "":
			object = "everything"
		}
		row := []string{e.Time, e.Actor, e.Action, e.Resource.Namespace, object, e.Method}
		if detailed {
			row = append(row, e.Detail)
		}
		rows = append(rows, row)
	}
	return new(grid).write(w, rows)
}
