package graph

import (
	"fmt"
	"slices"
)

// The size of a node, which the template draws.
const (
	nodeWidth  = 216
	nodeHeight = 54
)

const (
	columnPitch = nodeWidth + 64
	rowPitch    = nodeHeight + 14
	margin      = 6
	// bow is how far an edge between two nodes of one column curves outward.
	bow = 44
)

// layOut gives each leaf a row of its own, and puts a node midway between its branches.
func (g *Graph) layOut() {
	root := g.Nodes[0]
	split := slices.IndexFunc(root.branches, func(n *Node) bool { return n.column > 0 })
	if split < 0 {
		split = len(root.branches)
	}
	left, right := root.branches[:split], root.branches[split:]
	rows := max(leaves(left), leaves(right), 1)
	for _, side := range [][]*Node{left, right} {
		place(side, margin+(rows-leaves(side))*rowPitch/2)
	}
	root.Y = margin + (rows-1)*rowPitch/2

	first := slices.MinFunc(g.Nodes, func(a, b *Node) int { return a.column - b.column }).column
	for _, n := range g.Nodes {
		n.X = bow + (n.column-first)*columnPitch
		g.Width, g.Height = max(g.Width, n.X+nodeWidth+bow), max(g.Height, n.Y+nodeHeight+margin)
	}
	for i, e := range g.Edges {
		g.Edges[i].Path = g.curve(e)
	}
}

func leaves(nodes []*Node) (count int) {
	for _, n := range nodes {
		count += max(leaves(n.branches), 1)
	}
	return count
}

func place(nodes []*Node, top int) {
	for _, n := range nodes {
		rows := max(leaves(n.branches), 1)
		place(n.branches, top)
		n.Y, top = top+(rows-1)*rowPitch/2, top+rows*rowPitch
	}
}

// curve returns an edge's SVG path. Ownership and dependency edges are kept apart where they meet the same
// side of a node.
func (g *Graph) curve(e Edge) string {
	from, to := e.from, e.to
	x1, y1, x2, y2 := from.X+nodeWidth, from.Y+nodeHeight/2, to.X, to.Y+nodeHeight/2
	if from.column == to.column {
		// The ends are off centre, so that a chain of siblings shows as separate arrows.
		shift, out := nodeHeight/4, x1+bow
		if y2 < y1 {
			shift = -shift
		}
		if from.column < 0 {
			x1, out = from.X, from.X-bow
		}
		return fmt.Sprintf("M%d %d C%d %d %d %d %d %d", x1, y1+shift, out, y1+shift, out, y2-shift, x1, y2-shift)
	}
	if from.column > to.column {
		x1, x2 = from.X, to.X+nodeWidth
	}
	if !e.Owns && slices.ContainsFunc(g.Edges, func(other Edge) bool { return other.Owns && other.to == from }) {
		y1 += nodeHeight / 4
	}
	if !e.Owns && slices.ContainsFunc(g.Edges, func(other Edge) bool { return other.Owns && other.from == to }) {
		y2 += nodeHeight / 4
	}
	middle := (x1 + x2) / 2
	return fmt.Sprintf("M%d %d C%d %d %d %d %d %d", x1, y1, middle, y1, middle, y2, x2, y2)
}
