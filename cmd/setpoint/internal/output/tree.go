package output

import (
	"io"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Node is a resource in a tree of relations.
type Node struct {
	// Relation is what the parent is to it, as in "needs". The root has none.
	Relation string
	// Resource is nil in a node that has only a Remark or names what is Missing.
	Resource *apiv1.Resource
	Missing  *apiv1.ResourceRef
	Remark   string
	Children []*Node
}

// Tree prints a row for each node.
func Tree(w io.Writer, root *Node) error {
	return new(grid).write(w, root.rows([][]string{{"NAME", "READY", "REASON", "MESSAGE"}}, "", ""))
}

func (n *Node) rows(rows [][]string, branch, trunk string) [][]string {
	var name, ready, reason, message string
	switch {
	case n.Missing != nil:
		name = refOf(n.Missing).String()
		ready = status.False
		reason = "NotFound"
		message = "it does not exist"
	case n.Resource != nil:
		name = manifest.FullName(n.Resource)
		ready = readiness(n.Resource)
		reason, message = health.Why(n.Resource)
	}
	rows = append(rows, []string{branch + joinPresent(" ", n.Relation, name, n.Remark), ready, reason, message})
	for i, child := range n.Children {
		if i < len(n.Children)-1 {
			rows = child.rows(rows, trunk+"├─ ", trunk+"│  ")
		} else {
			rows = child.rows(rows, trunk+"└─ ", trunk+"   ")
		}
	}
	return rows
}

func readiness(r *apiv1.Resource) string {
	if client.IsReady(r) {
		return status.True
	}
	return status.False
}
