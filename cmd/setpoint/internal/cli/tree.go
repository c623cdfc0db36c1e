package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/present/relations"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func newTree() *cobra.Command {
	return withServer(&cobra.Command{
		Use:               "tree KIND/NAME",
		Short:             "Show a resource's dependencies and dependants, and whether each is Ready",
		Example:           "  setpoint tree database/orders",
		ValidArgsFunction: completeWith(oneResource(anyKind)),
	}, runTree)
}

func runTree(ctx context.Context, in *invocation, args []string) error {
	ref, err := openOne(in, args)
	if err != nil {
		return err
	}
	related, err := in.client.ListRelations(ctx, &apiv1.ListRelationsRequest{Ref: ref})
	if err != nil {
		return err
	}
	root := &output.Node{Resource: related.GetResource()}
	for _, next := range []relations.Direction{relations.Upstream, relations.Downstream} {
		w := walk{client: in.client, next: next, branches: map[string]bool{root.Resource.GetMetadata().GetUid(): true}}
		children := nodes(next(related))
		if err := w.expand(ctx, children); err != nil {
			return err
		}
		root.Children = append(root.Children, children...)
	}
	return output.Tree(in.stdout, root)
}

func nodes(links []relations.Link) []*output.Node {
	all := make([]*output.Node, len(links))
	for i, l := range links {
		all[i] = &output.Node{Relation: string(l.Relation), Resource: l.Resource, Missing: l.Missing}
		if l.More() {
			all[i].Remark = "more than are shown"
		}
	}
	return all
}

type walk struct {
	client *client.Client
	next   relations.Direction
	// branches says, for the UID of each resource that was visited, whether it has children.
	branches map[string]bool
}

// expand adds children to the nodes, recursively. Only the first node of each resource gets them.
func (w walk) expand(ctx context.Context, siblings []*output.Node) error {
	for _, n := range siblings {
		uid := n.Resource.GetMetadata().GetUid()
		branches, visited := w.branches[uid]
		if branches {
			n.Remark = "(see above)"
		}
		if visited || n.Resource == nil {
			continue
		}
		related, err := w.client.ListRelations(ctx, &apiv1.ListRelationsRequest{Ref: client.RefOf(n.Resource)})
		if err != nil && !errors.Is(err, client.ErrNotFound) { // A resource that was just deleted is a leaf.
			return err
		}
		n.Children = nodes(w.next(related))
		w.branches[uid] = len(n.Children) > 0
		if err := w.expand(ctx, n.Children); err != nil {
			return err
		}
	}
	return nil
}
