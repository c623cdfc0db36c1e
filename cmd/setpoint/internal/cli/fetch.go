package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// fetched is the answer to a query.
type fetched struct {
	resources []*apiv1.Resource
	// missing is the error for the names that were not found, if any.
	missing error
	// cursor is where a watch of the last selector starts.
	cursor string
}

// fetch returns each resource once, however many ways the query names it.
func (q query) fetch(ctx context.Context, c *client.Client, reveal bool) (fetched, error) {
	f, err := q.getEach(ctx, c, reveal)
	if err != nil {
		return fetched{}, err
	}
	for _, selector := range q.selectors {
		for page, err := range c.Pages(ctx, selector) {
			if err != nil {
				return fetched{}, err
			}
			f.resources, f.cursor = append(f.resources, page.GetResources()...), page.GetCursor()
		}
	}
	seen := map[string]bool{}
	f.resources = slices.DeleteFunc(f.resources, func(r *apiv1.Resource) bool {
		repeated := seen[r.GetMetadata().GetUid()]
		seen[r.GetMetadata().GetUid()] = true
		return r == nil || repeated
	})
	return f, nil
}

// fetchAll is fetch for a command that must not act on only a part of what was named.
func (q query) fetchAll(ctx context.Context, c *client.Client) ([]*apiv1.Resource, error) {
	f, err := q.fetch(ctx, c, false)
	if err != nil {
		return nil, err
	}
	return f.resources, f.missing
}

func (q query) getEach(ctx context.Context, c *client.Client, reveal bool) (fetched, error) {
	const atOnce = 16
	resources, failures := make([]*apiv1.Resource, len(q.refs)), make([]error, len(q.refs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, ref := range q.refs {
		group.Go(func() error {
			response, err := c.Get(ctx, &apiv1.GetRequest{Ref: ref, Reveal: reveal})
			if resources[i], failures[i] = response.GetResource(), err; errors.Is(err, client.ErrNotFound) {
				return nil
			}
			if q.documents != nil && errors.Is(err, client.ErrInvalid) {
				return input.Faults{q.documents[i].Blame(err)}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fetched{}, err
	}
	f := fetched{resources: resources}
	var missing input.Faults
	for _, err := range failures {
		if err != nil {
			missing = append(missing, input.Fault{Problem: err.Error()})
		}
	}
	if missing != nil {
		f.missing = missing
	}
	return f, nil
}

// mixed reports whether the answer could hold several kinds, so that names need theirs.
func (q query) mixed() bool {
	kinds := map[string]bool{}
	for _, ref := range q.refs {
		kinds[strings.ToLower(ref.GetKind())] = true
	}
	for _, selector := range q.selectors {
		kinds[strings.ToLower(selector.GetKind())] = true
	}
	return len(kinds) > 1 || kinds[""] || kinds[managedKinds]
}

// nothing says that a query's selectors matched nothing.
func (q query) nothing() string {
	if len(q.selectors) == 0 || q.selectors[0].GetNamespace() == "" {
		return "No resources found."
	}
	return "No resources found in " + q.selectors[0].GetNamespace() + " namespace."
}

// pinned refers to r and to no later resource of its name.
func pinned(r *apiv1.Resource) *apiv1.ResourceRef {
	ref := manifest.Ref(r)
	ref.Uid = r.GetMetadata().GetUid()
	return ref
}

func spansNamespaces(resources []*apiv1.Resource) bool {
	namespaces := map[string]bool{}
	for _, r := range resources {
		namespaces[r.GetMetadata().GetNamespace()] = true
	}
	delete(namespaces, "")
	return len(namespaces) > 1
}

// displayNames names resources in messages, with their namespaces if those differ.
func displayNames(resources []*apiv1.Resource) []string {
	names, spans := make([]string, len(resources)), spansNamespaces(resources)
	for i, r := range resources {
		if names[i] = manifest.ShortName(r); spans && r.GetMetadata().GetNamespace() != "" {
			names[i] += " in " + r.GetMetadata().GetNamespace()
		}
	}
	return names
}
