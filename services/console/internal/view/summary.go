package view

import (
	"context"
	"slices"

	"github.com/setpoint/setpoint/internal/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/fields"
	"github.com/setpoint/setpoint/services/console/internal/graph"
	"github.com/setpoint/setpoint/services/console/internal/related"
)

const summaryEvents = 4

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
}

// Node is one of the graph's, with what is written on it.
type Node struct {
	*graph.Node
	Name   Name
	Health Health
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
	v.Managed = slices.ContainsFunc(kinds.GetKinds(), func(k *apiv1.Kind) bool { return k.GetClass() == apiv1.KindClass_KIND_CLASS_MANAGED })
	r := v.reader.Root
	known, _ := status.Parse(r.GetStatus()) // What cannot be read has no conditions.
	v.APIVersion, v.Fields, v.Conditions = r.GetApiVersion(), fields.Of(r, v.Managed), known.Conditions
	v.Labels, v.Annotations, v.Finalizers = labels(r.GetMetadata().GetLabels()), r.GetMetadata().GetAnnotations(), r.GetMetadata().GetFinalizers()

	if v.Graph, err = graph.Draw(ctx, v.reader); err != nil {
		return v, err
	}
	for _, n := range v.Graph.Nodes {
		v.Nodes = append(v.Nodes, Node{n, nameOfLink(n.Link), healthOf(related.Health(n.Link))})
	}
	events, err := s.readEvents(ctx, v.ref())
	v.Events = s.events(events[:min(len(events), summaryEvents)])
	return v, err
}
