// Package cause finds the resource that keeps another from being ready, and describes its problem.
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

// maxFollowed is how many of a resource's unhealthy neighbours the search follows.
const maxFollowed = 4

// Find returns the links from the reader's root to the unhealthiest resource that has a problem of its own.
// It returns none if the problem is the root's own.
func Find(ctx context.Context, reader *related.Reader) ([]relations.Link, error) {
	return search{reader, map[string]bool{}}.from(ctx, reader.Root)
}

type search struct {
	reader  *related.Reader
	visited map[string]bool
}

func (s search) from(ctx context.Context, r *apiv1.Resource) (worst []relations.Link, err error) {
	synced := client.ConditionOf(r, status.Synced)
	held := client.AwaitsApproval(r)
	// For a composite resource that is held because of a child's step, the search continues to that child.
	if r == nil || synced.Status == status.False && !status.Waiting(synced.Reason) && !held {
		return nil, nil
	}
	s.visited[r.GetMetadata().GetUid()] = true
	neighbours, err := s.reader.Of(ctx, r)
	if err != nil {
		return nil, err
	}
	links := append(relations.Upstream(neighbours), relations.Downstream(neighbours)...)
	suspects := slices.DeleteFunc(links, func(l relations.Link) bool {
		return l.More() || !blocks(l, r, synced.Reason, held)
	})
	related.WorstFirst(suspects)
	for _, l := range suspects[:min(len(suspects), maxFollowed)] {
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

// blocks reports whether the resource at the end of a link can be the cause of r's problem. The reason of r's Synced
// condition, and whether r is held, are passed in so that a large status is not parsed for each link.
func blocks(l relations.Link, r *apiv1.Resource, reason string, held bool) bool {
	if held {
		return l.Relation == relations.Owns && client.AwaitsApproval(l.Resource)
	}
	if r.GetMetadata().GetDeletionTimestamp() != nil {
		deletedFirst := l.Relation == relations.Owns || l.Relation == relations.NeededBy
		return deletedFirst && l.Resource.GetMetadata().GetDeletionTimestamp() != nil
	}
	switch l.Relation {
	case relations.Owns:
		return related.Health(l) != health.Ready
	case relations.Needs:
		// Otherwise a key or a path is missing, which the resource's own message names.
		if reason == status.DependencyNotFound {
			return l.Missing != nil
		}
		return status.Waiting(reason) && !client.IsReady(l.Resource)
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
