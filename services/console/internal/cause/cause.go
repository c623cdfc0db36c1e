// Package cause finds the resource that holds another up, and words what is the matter with it.
package cause

import (
	"context"
	"slices"

	"github.com/setpoint/setpoint/internal/present/relations"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/related"
)

// followed is how many of a resource's suspects are looked into.
const followed = 4

// Find returns the links from the reader's root to the resource that is in the worst state
// for a reason of its own. There are none if the root speaks for itself.
func Find(ctx context.Context, reader *related.Reader) ([]relations.Link, error) {
	return search{reader, map[string]bool{}}.from(ctx, reader.Root)
}

type search struct {
	reader  *related.Reader
	visited map[string]bool
}

func (s search) from(ctx context.Context, r *apiv1.Resource) (worst []relations.Link, err error) {
	synced := client.ConditionOf(r, status.Synced)
	waiting := status.Waiting(synced.Reason)
	// A composite that is held for a child's step leads on to that child.
	if r == nil || synced.Status == status.False && !waiting && !client.AwaitsApproval(r) {
		return nil, nil
	}
	s.visited[r.GetMetadata().GetUid()] = true
	neighbours, err := s.reader.Of(ctx, r)
	if err != nil {
		return nil, err
	}
	suspects := slices.DeleteFunc(append(relations.Upstream(neighbours), relations.Downstream(neighbours)...), func(l relations.Link) bool {
		return l.More() || !holdsUp(l, r, waiting)
	})
	related.WorstFirst(suspects)
	for _, l := range suspects[:min(len(suspects), followed)] {
		if s.visited[l.Resource.GetMetadata().GetUid()] {
			continue
		}
		rest, err := s.from(ctx, l.Resource)
		if err != nil {
			return nil, err
		}
		if path := append([]relations.Link{l}, rest...); severity(path) > severity(worst) {
			worst = path
		}
		if severity(worst) == health.Failing {
			break
		}
	}
	return worst, nil
}

// holdsUp reports whether the resource at the end of a link can be why r is not as it should be.
func holdsUp(l relations.Link, r *apiv1.Resource, waiting bool) bool {
	if client.AwaitsApproval(r) {
		return l.Relation == relations.Owns && client.AwaitsApproval(l.Resource)
	}
	if r.GetMetadata().GetDeletionTimestamp() != nil {
		return (l.Relation == relations.Owns || l.Relation == relations.NeededBy) && l.Resource.GetMetadata().GetDeletionTimestamp() != nil
	}
	switch l.Relation {
	case relations.Owns:
		return related.Health(l) != health.Ready
	case relations.Needs:
		// Otherwise a key or a path is missing, which the resource's own message names.
		if client.ConditionOf(r, status.Synced).Reason == status.DependencyNotFound {
			return l.Missing != nil
		}
		return waiting && !client.IsReady(l.Resource)
	default:
		return false
	}
}

func severity(path []relations.Link) apiv1.Health {
	if len(path) == 0 {
		return apiv1.Health_HEALTH_UNSPECIFIED
	}
	return related.Health(path[len(path)-1])
}
