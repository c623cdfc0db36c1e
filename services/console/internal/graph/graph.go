// Package graph draws a resource among its relations: its owners and what it needs to the
// left, and its children and users to the right.
package graph

import (
	"context"
	"slices"

	"github.com/setpoint/setpoint/internal/present/relations"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/console/internal/related"
)

const (
	upstreamDepth   = 2
	downstreamDepth = 3
	maxBranches     = 8
	maxNodes        = 60
)

// Graph is ready to be drawn, in pixels.
type Graph struct {
	Width, Height int
	Nodes         []*Node
	Edges         []Edge
}

// Node is a resource, or a placeholder for resources that are left out.
type Node struct {
	relations.Link
	Root bool
	// Omitted is how many resources a placeholder stands for. AtLeast is true if there are more than that.
	Omitted int
	AtLeast bool
	// Failing is how many of the omitted resources are failing.
	Failing int
	X, Y    int

	// column is negative to the left of the root.
	column int
	// branches are the nodes that were first reached from this one.
	branches []*Node
}

// Edge leads from an owner to its child, or from a resource to what it needs.
type Edge struct {
	Owns bool
	// Path is SVG's path data.
	Path string

	from, to *Node
}

// Draw returns the graph around the reader's root. Each resource appears once. If some must be left out,
// those are the healthiest.
func Draw(ctx context.Context, reader *related.Reader) (Graph, error) {
	root := &Node{Link: relations.Link{Resource: reader.Root}, Root: true}
	w := walk{reader: reader, graph: Graph{Nodes: []*Node{root}}, drawn: map[string]*Node{identity(root.Link): root}}
	if err := w.side(ctx, root, relations.Upstream, -1, upstreamDepth); err != nil {
		return Graph{}, err
	}
	if err := w.side(ctx, root, relations.Downstream, 1, downstreamDepth); err != nil {
		return Graph{}, err
	}
	w.graph.layOut()
	return w.graph, nil
}

type walk struct {
	reader *related.Reader
	graph  Graph
	drawn  map[string]*Node
}

func identity(l relations.Link) string {
	if l.Missing != nil {
		return l.Missing.GetKind() + "/" + l.Missing.GetName()
	}
	return l.Resource.GetMetadata().GetNamespace() + "/" + manifest.FullName(l.Resource)
}

// side adds the nodes on one side of the root. It goes breadth first, so a child that also needs its sibling
// stays in the same column.
func (w *walk) side(ctx context.Context, root *Node, next relations.Direction, step, depth int) error {
	for level := []*Node{root}; depth > 0; depth-- {
		var reached []*Node
		for _, n := range level {
			if n.Resource == nil {
				continue
			}
			neighbours, err := w.reader.Of(ctx, n.Resource)
			if err != nil {
				return err
			}
			reached = append(reached, w.branch(n, next(neighbours), step)...)
		}
		level = reached
	}
	return nil
}

// branch links n to its neighbours, and returns those that are new.
func (w *walk) branch(n *Node, links []relations.Link, step int) (added []*Node) {
	if len(links) > maxBranches {
		related.WorstFirst(links)
	}
	rest := &Node{}
	add := func(other *Node) {
		other.column = n.column + step
		added = append(added, other)
		n.branches = append(n.branches, other)
		w.graph.Nodes = append(w.graph.Nodes, other)
		w.join(n, other, other.Relation)
	}
	for _, l := range links {
		switch known := w.drawn[identity(l)]; {
		case l.More():
			rest.Relation = l.Relation
			rest.AtLeast = true
		case known != nil:
			w.join(n, known, l.Relation)
		case len(added) == maxBranches || len(w.graph.Nodes) >= maxNodes:
			rest.Relation = l.Relation
			rest.Omitted++
			if related.Health(l) == health.Failing {
				rest.Failing++
			}
		default:
			w.drawn[identity(l)] = &Node{Link: l}
			add(w.drawn[identity(l)])
		}
	}
	if rest.Omitted > 0 {
		add(rest)
	}
	return added
}

func (w *walk) join(from, to *Node, relation relations.Relation) {
	if relation == relations.OwnedBy || relation == relations.NeededBy {
		from, to = to, from
	}
	e := Edge{Owns: relation == relations.Owns || relation == relations.OwnedBy, from: from, to: to}
	if !slices.Contains(w.graph.Edges, e) {
		w.graph.Edges = append(w.graph.Edges, e)
	}
}
