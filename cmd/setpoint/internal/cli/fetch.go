package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// fetched is the result of a query.
type fetched struct {
	resources []*apiv1.Resource
	// missing is the error for the names that were not found, if any.
	missing error
	// cursor is where a watch of the last selector starts.
	cursor string
}

// fetch returns the resources that the query selects, without duplicates.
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
			f.resources = append(f.resources, page.GetResources()...)
			f.cursor = page.GetCursor()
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

// manifests yields what the query's selectors match, without duplicates. It holds one page at a time.
func (q query) manifests(ctx context.Context, c *client.Client) output.Items {
	return func(yield func(any, error) bool) {
		seen := map[string]bool{}
		for _, selector := range q.selectors {
			for page, err := range c.Pages(ctx, selector) {
				if err != nil {
					yield(nil, err)
					return
				}
				for _, r := range page.GetResources() {
					uid := r.GetMetadata().GetUid()
					if !seen[uid] && !yield(manifest.Encode(r)) {
						return
					}
					seen[uid] = true
				}
			}
		}
	}
}

// fetchAll is like fetch, but fails if a named resource is missing.
func (q query) fetchAll(ctx context.Context, c *client.Client) ([]*apiv1.Resource, error) {
	f, err := q.fetch(ctx, c, false)
	if err != nil {
		return nil, err
	}
	return f.resources, f.missing
}

func (q query) getEach(ctx context.Context, c *client.Client, reveal bool) (fetched, error) {
	const atOnce = 16
	resources := make([]*apiv1.Resource, len(q.refs))
	failures := make([]error, len(q.refs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, ref := range q.refs {
		group.Go(func() error {
			response, err := c.Get(ctx, &apiv1.GetRequest{Ref: ref, Reveal: reveal})
			resources[i] = response.GetResource()
			failures[i] = err
			if errors.Is(err, client.ErrNotFound) {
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

// mixed reports whether the result could have several kinds, in which case names are printed with their kind.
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

// emptyMessage returns the message for a query that matched no resources.
func (q query) emptyMessage() string {
	if len(q.selectors) == 0 || q.selectors[0].GetNamespace() == "" {
		return "No resources found."
	}
	return "No resources found in " + q.selectors[0].GetNamespace() + " namespace."
}

func spansNamespaces(resources []*apiv1.Resource) bool {
	namespaces := map[string]bool{}
	for _, r := range resources {
		namespaces[r.GetMetadata().GetNamespace()] = true
	}
	delete(namespaces, "")
	return len(namespaces) > 1
}

// displayNames returns the names of resources for messages, with their namespaces if those differ.
func displayNames(resources []*apiv1.Resource) []string {
	names := make([]string, len(resources))
	spans := spansNamespaces(resources)
	for i, r := range resources {
		names[i] = manifest.ShortName(r)
		if spans && r.GetMetadata().GetNamespace() != "" {
			names[i] += " in " + r.GetMetadata().GetNamespace()
		}
	}
	return names
}
