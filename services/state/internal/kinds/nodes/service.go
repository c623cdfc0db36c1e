package nodes

import (
	"context"
	"strings"
	"sync"
	"time"
	"unicode"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/model/queries"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	minLease, maxLease = 500 * time.Millisecond, time.Hour
	maxAgentBytes      = 128
	maxVolumes         = 10_000
)

// Service implements workerv1.NodeServiceServer.
type Service struct {
	workerv1.UnimplementedNodeServiceServer

	Store *store.Store
	// Stopping is closed when the server drains, which ends the agents' streams.
	Stopping <-chan struct{}

	mu   sync.Mutex
	hubs map[string]*queries.Hub
}

// RenewNode renews a node's lease. Without news, it takes no lock and makes no revision.
func (s *Service) RenewNode(ctx context.Context, request *workerv1.RenewNodeRequest) (*workerv1.RenewNodeResponse, error) {
	if err := permit(ctx, request.GetName()); err != nil {
		return nil, err
	}
	lease := request.GetLease().AsDuration()
	switch agent := request.GetAgent(); {
	case lease != 0 && (lease < minLease || lease > maxLease):
		return nil, fault.New(fault.Invalid, "a node's lease must be from %s to %s, not %s", minLease, maxLease, lease)
	case agent == "" || len(agent) > maxAgentBytes || strings.ContainsFunc(agent, unicode.IsControl):
		return nil, fault.New(fault.Invalid, "an agent needs an id of at most %d bytes of plain text", maxAgentBytes)
	case len(request.GetVolumes()) > maxVolumes:
		return nil, fault.New(fault.LimitExceeded, "the node has more data folders than the limit of %d", maxVolumes)
	}
	var violations fault.List
	node := &apiv1.Resource{ApiVersion: pod.APIVersion, Kind: pod.NodeKind, Metadata: &apiv1.Metadata{Name: request.GetName(), Labels: request.GetLabels()}}
	m, problems := admission.Check(s.Store.Kinds(), node)
	if violations.Add(fault.Unlisted, "node/"+request.GetName(), problems...); m == nil {
		return nil, violations.Err()
	}
	response := &workerv1.RenewNodeResponse{}
	if err := s.Store.Heartbeat(ctx, LeaseID(request.GetName(), request.GetAgent()), lease, nil); err != nil || lease == 0 {
		return response, err
	}
	if live, err := s.Store.Get(ctx, m.Key); err != nil || !News(live, request) {
		return response, err
	}
	return response, s.Store.Do(ctx, store.Op{
		FromWorker: true, Actor: identity.From(ctx).GetName(), Method: identity.From(ctx).Method, Needs: store.Needs{Keys: []string{m.Key}},
		Run: func(tx *store.Tx) error { return Renew(tx, request) },
	})
}

// AttendNode carries queries to an agent and its answers back.
func (s *Service) AttendNode(stream workerv1.NodeService_AttendNodeServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if problem := names.Problem(first.GetName()); problem != "" {
		return fault.New(fault.Invalid, "the node's name %s", problem)
	}
	if err := permit(stream.Context(), first.GetName()); err != nil {
		return err
	}
	return queries.Attend(s.Hub(first.GetName()), stream, s.Stopping, func(q *workerv1.Query) *workerv1.AttendNodeResponse {
		return &workerv1.AttendNodeResponse{Query: q}
	})
}

func permit(ctx context.Context, node string) error {
	if c := identity.From(ctx); !c.Admin() && c.GetNode() != node {
		return c.Refuse("act as the node %q", node)
	}
	return nil
}

// Hub returns the way to the agent of a node.
func (s *Service) Hub(name string) *queries.Hub {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hubs == nil {
		s.hubs = map[string]*queries.Hub{}
	}
	if s.hubs[name] == nil {
		s.hubs[name] = queries.NewHub(fault.New(fault.ProviderFailed, "the agent of %s is not connected, and only it has the log", "node/"+name))
	}
	return s.hubs[name]
}
