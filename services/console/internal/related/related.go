// Package related reads the neighbours of resources for one page, with a limit on the number of API calls.
package related

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/present/relations"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	maxCalls = 40
	maxUsers = 50
)

// API is what a Reader needs of a client.
type API interface {
	ListRelations(context.Context, *apiv1.ListRelationsRequest) (*apiv1.ListRelationsResponse, error)
}

// Reader reads each resource's neighbours once. It is not safe for concurrent use.
type Reader struct {
	// Root is the resource that the page is about.
	Root *apiv1.Resource
	// Observed is when the root was last observed, or zero. Unobserved is true if it is not being observed
	// now.
	Observed   time.Time
	Unobserved bool

	api   API
	byUID map[string]*apiv1.ListRelationsResponse
}

// Open reads a resource and its neighbours.
func Open(ctx context.Context, api API, ref *apiv1.ResourceRef) (*Reader, error) {
	root, err := api.ListRelations(ctx, &apiv1.ListRelationsRequest{Ref: ref, MaxUsers: maxUsers})
	if err != nil {
		return nil, err
	}
	r := &Reader{Root: root.GetResource(), Unobserved: root.GetUnobserved(), api: api}
	r.byUID = map[string]*apiv1.ListRelationsResponse{r.Root.GetMetadata().GetUid(): root}
	if root.GetObserveTime() != nil {
		r.Observed = root.GetObserveTime().AsTime()
	}
	return r, nil
}

// Of returns a resource's neighbours. It returns none if the resource is gone or the limit on calls is
// reached.
func (r *Reader) Of(ctx context.Context, resource *apiv1.Resource) (*apiv1.ListRelationsResponse, error) {
	uid := resource.GetMetadata().GetUid()
	if known, asked := r.byUID[uid]; asked || len(r.byUID) >= maxCalls {
		return known, nil
	}
	response, err := r.api.ListRelations(ctx, &apiv1.ListRelationsRequest{Ref: client.RefOf(resource), MaxUsers: maxUsers})
	if err != nil && !errors.Is(err, client.ErrNotFound) {
		return nil, err
	}
	r.byUID[uid] = response
	return response, nil
}

// Health returns the health of the resource at the end of a link. A missing resource counts as failing.
func Health(l relations.Link) apiv1.Health {
	switch {
	case l.Missing != nil:
		return health.Failing
	case l.More():
		return apiv1.Health_HEALTH_UNSPECIFIED
	default:
		return health.Of(l.Resource)
	}
}

// WorstFirst sorts links by health, so that truncating the list drops the healthy ones.
func WorstFirst(links []relations.Link) {
	healths := make(map[relations.Link]apiv1.Health, len(links))
	for _, l := range links {
		healths[l] = Health(l)
	}
	slices.SortStableFunc(links, func(a, b relations.Link) int { return cmp.Compare(healths[b], healths[a]) })
}
