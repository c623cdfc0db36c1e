package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/present/relations"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// treeDepth bounds the levels that are shown. Each level makes every row wider.
const treeDepth = 50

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
		if err := w.expand(ctx, children, 1); err != nil {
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
func (w walk) expand(ctx context.Context, siblings []*output.Node, depth int) error {
	links, failures := callEach(ctx, siblings, w.linksOf)
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	for i, n := range siblings {
		uid := n.Resource.GetMetadata().GetUid()
		switch branches, visited := w.branches[uid]; {
		case branches:
			n.Remark = "(see above)"
		case visited || n.Resource == nil:
		case depth == treeDepth && len(links[i]) > 0:
			n.Remark = "(its own tree shows more)"
		default:
			n.Children = nodes(links[i])
			w.branches[uid] = len(n.Children) > 0
			if err := w.expand(ctx, n.Children, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// linksOf returns the links of a node's resource, unless that has been visited.
func (w walk) linksOf(ctx context.Context, n *output.Node) ([]relations.Link, error) {
	if _, visited := w.branches[n.Resource.GetMetadata().GetUid()]; visited || n.Resource == nil {
		return nil, nil
	}
	related, err := w.client.ListRelations(ctx, &apiv1.ListRelationsRequest{Ref: client.RefOf(n.Resource)})
	if errors.Is(err, client.ErrNotFound) {
		return nil, nil // A resource that was just deleted is a leaf.
	}
	return w.next(related), err
}
