package view

import (
	"context"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/fields"
	"github.com/setpoint/setpoint/services/console/internal/graph"
	"github.com/setpoint/setpoint/services/console/internal/related"
)

const (
	summaryEvents = 4
	// How many characters of a name and of a kind fit on a node of the graph.
	nameLabel, kindLabel = 20, 15
)

// Summary is a resource's first page.
type Summary struct {
	Heading
	APIVersion  string
	Managed     bool
	Graph       graph.Graph
	Nodes       []Node
	Fields      fields.Table
	Conditions  []status.Condition
	Labels      []Label
	Annotations map[string]string
	Finalizers  []string
	Events      []Event
	// Observed is when a managed resource was last observed, or zero.
	Observed time.Time
	// Unobserved is true if the resource is not being observed now, so its observed values may be out of
	// date.
	Unobserved bool
	// Output has one entry for each container of a Pod.
	Output []Output
}

// Node is a node of the graph, with its labels.
type Node struct {
	*graph.Node
	Name   Name
	Health Health
	// NameLabel and KindLabel fit on the node.
	NameLabel, KindLabel string
}

// Summary reads a resource's first page.
func (s Source) Summary(ctx context.Context, name Name) (v Summary, err error) {
	if v.Heading, err = s.heading(ctx, name, ""); err != nil {
		return v, err
	}
	kinds, err := s.API.ListKinds(ctx, &apiv1.ListKindsRequest{Kind: v.Name.Kind})
	if err != nil {
		return v, err
	}
	v.Managed = slices.ContainsFunc(kinds.GetKinds(), func(k *apiv1.Kind) bool {
		return k.GetClass() == apiv1.KindClass_KIND_CLASS_MANAGED
	})
	r := v.reader.Root
	known, _ := status.Parse(r.GetStatus()) // What cannot be read has no conditions.
	v.APIVersion = r.GetApiVersion()
	v.Fields = fields.Of(r, v.Managed)
	v.Conditions = known.Conditions
	v.Labels = labels(r.GetMetadata().GetLabels())
	v.Annotations = r.GetMetadata().GetAnnotations()
	v.Finalizers = r.GetMetadata().GetFinalizers()

	if v.Graph, err = graph.Draw(ctx, v.reader); err != nil {
		return v, err
	}
	v.Nodes = nodes(v.Graph)
	v.Observed = v.reader.Observed
	v.Unobserved = v.reader.Unobserved
	v.Output = s.output(ctx, r)
	events, err := s.readEvents(ctx, v.ref())
	v.Events = s.events(events[:min(len(events), summaryEvents)])
	return v, err
}

func nodes(g graph.Graph) []Node {
	all := make([]Node, len(g.Nodes))
	var kinds []string
	namesOfKind := map[string][]string{}
	for i, n := range g.Nodes {
		name := nameOfLink(n.Link)
		all[i] = Node{Node: n, Name: name, Health: healthOf(related.Health(n.Link))}
		if n.Omitted == 0 {
			kinds = append(kinds, name.ShortKind())
			namesOfKind[name.ShortKind()] = append(namesOfKind[name.ShortKind()], name.Name)
		}
	}
	for i, n := range all {
		all[i].NameLabel = graph.Label(nameLabel, n.Name.Name, namesOfKind[n.Name.ShortKind()])
		all[i].KindLabel = graph.Label(kindLabel, n.Name.ShortKind(), kinds)
	}
	return all
}
