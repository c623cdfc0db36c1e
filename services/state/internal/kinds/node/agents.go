package node

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/model/queries"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const (
	minLease, maxLease = 500 * time.Millisecond, time.Hour
	maxAgentBytes      = 128
	maxVolumes         = 10_000
)

// Agents serves the calls of node agents.
type Agents struct {
	Store    *store.Store
	Pipeline *write.Pipeline

	mu   sync.Mutex
	hubs map[string]*queries.Hub
}

// Renew renews a node's lease, and stores what its agent reports about it. If the report has nothing new, Renew
// takes no lock and makes no revision.
func (a *Agents) Renew(ctx context.Context, p identity.Principal, request *workerv1.RenewNodeRequest) error {
	if err := cmp.Or(authorize(p, request.GetName()), a.check(request)); err != nil {
		return err
	}
	lease := request.GetLease().AsDuration()
	err := a.Store.Heartbeat(ctx, leaseID(request.GetName(), request.GetAgent()), lease, nil)
	if err != nil || lease == 0 {
		return err
	}
	k := key.New(nodeKind, "", request.GetName())
	if live, err := a.Store.Get(ctx, k); err != nil || !renewalChanges(live, request) {
		return err
	}
	return a.Store.Do(ctx, store.Op{
		FromWorker: true, Actor: p.Name, Method: "RenewNode", Needs: store.Needs{Keys: []string{k}},
		Run: func(tx *store.Tx) error { return renew(a.Pipeline.Begin(tx, p), request) },
	})
}

func authorize(p identity.Principal, node string) error {
	if !p.IsNode(node) {
		return p.Refuse("act as the node %q", node)
	}
	return nil
}

func (a *Agents) check(request *workerv1.RenewNodeRequest) error {
	switch lease, agent := request.GetLease().AsDuration(), request.GetAgent(); {
	case lease != 0 && (lease < minLease || lease > maxLease):
		return fault.New(fault.Invalid, "a node's lease must be from %s to %s, not %s", minLease, maxLease, lease)
	case agent == "" || len(agent) > maxAgentBytes || strings.ContainsFunc(agent, unicode.IsControl):
		return fault.New(fault.Invalid, "an agent needs an id of at most %d bytes of plain text", maxAgentBytes)
	case len(request.GetVolumes()) > maxVolumes:
		return fault.New(fault.LimitExceeded, "the node has more data folders than the limit of %d", maxVolumes)
	}
	_, problems := a.Pipeline.Check(a.Store.Kinds(), &apiv1.Resource{
		ApiVersion: pod.APIVersion, Kind: pod.NodeKind,
		Metadata: &apiv1.Metadata{Name: request.GetName(), Labels: request.GetLabels()},
	})
	var violations fault.List
	violations.Add(fault.NotInRequest, "node/"+request.GetName(), problems...)
	return violations.Err()
}

// reported returns the agent's record and its Node's labels as they are after a renewal.
func reported(live *store.Record, request *workerv1.RenewNodeRequest) (*storev1.Node, map[string]string) {
	pending := merge.Set(live.GetNode().GetPendingVolumes(), request.GetVolumes(), nil)
	agent := &storev1.Node{
		Agent: request.GetAgent(), Lease: request.GetLease(), Images: request.GetImages(),
		Labels:  slices.Sorted(maps.Keys(request.GetLabels())),
		Volumes: merge.Set(pending, nil, request.GetVolumes()), PendingVolumes: pending,
		MilliCpu: request.GetMilliCpu(), MemoryBytes: request.GetMemoryBytes(),
	}
	own := merge.Map(request.GetLabels(), nil, map[string]string{pod.HostnameLabel: request.GetName()})
	return agent, merge.Map(live.Meta().GetLabels(), live.GetNode().GetLabels(), own)
}

// renewalChanges reports whether a renewal would change the stored Node, which may be nil.
func renewalChanges(live *store.Record, request *workerv1.RenewNodeRequest) bool {
	agent, labels := reported(live, request)
	return live.Deleting() || !proto.Equal(agent, live.GetNode()) || !maps.Equal(labels, live.Meta().GetLabels())
}

func renew(w *write.Writer, request *workerv1.RenewNodeRequest) error {
	live := w.Get(key.New(nodeKind, "", request.GetName()))
	if err := checkAgent(w, live, request); err != nil {
		return err
	}
	next := live.Clone()
	if live == nil {
		next = w.NewRecord(w.Kinds().Get(nodeKind), "", request.GetName())
		write.SetSpec(next, "{}")
	}
	next.Node, next.Meta().Labels = reported(live, request)
	if err := checkLabels(w.Principal, live, next); err != nil {
		return err
	}
	w.Tx.Wake(next.UID(), workerv1.Lane_LANE_EDIT)
	return update(w, live, next)
}

// checkAgent refuses an agent if the Node has another live agent, or has volumes that this agent lacks.
func checkAgent(w *write.Writer, live *store.Record, request *workerv1.RenewNodeRequest) error {
	if known := live.GetNode(); known != nil && known.GetAgent() != request.GetAgent() {
		name := live.ShortName()
		if w.Tx.Alive(leaseID(live.Name(), known.GetAgent())) {
			return fault.New(fault.NameTaken,
				"%s has an agent already, with another data folder; give this one another --name", name)
		}
		if lacking := merge.Set(known.GetVolumes(), request.GetVolumes(), nil); len(lacking) > 0 {
			return fault.New(fault.NameTaken, "%s has the volume %s, which this data folder lacks; check --data-dir, "+
				"or give the data up with `setpoint delete %s --delete-data`", name, lacking[0], name)
		}
	}
	if live.Deleting() {
		return fault.New(fault.BeingDeleted, "%s is being deleted", live.ShortName())
	}
	return nil
}

// checkLabels lets an agent choose its labels only when its Node first joins. Labels attract Pods, whose Secrets
// the node may then read, so a compromised node must not be able to add any.
func checkLabels(p identity.Principal, live, next *store.Record) error {
	if live.GetNode() == nil || p.Admin() {
		return nil
	}
	labels := next.Meta().GetLabels()
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if value, had := live.Meta().GetLabels()[name]; !had || value != labels[name] {
			return p.Refuse("add or change a label of %s; an admin can run `setpoint label %s %s=%s` first",
				live.ShortName(), live.ShortName(), name, labels[name])
		}
	}
	return nil
}

// HubFor returns the hub through which a node's agent receives queries. It refuses any principal but that agent.
func (a *Agents) HubFor(p identity.Principal, node string) (*queries.Hub, error) {
	if invalid := names.Problem(node); invalid != "" {
		return nil, fault.New(fault.Invalid, "the node's name %s", invalid)
	}
	if err := authorize(p, node); err != nil {
		return nil, err
	}
	return a.hub(node), nil
}

func (a *Agents) hub(node string) *queries.Hub {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.hubs == nil {
		a.hubs = map[string]*queries.Hub{}
	}
	if a.hubs[node] == nil {
		a.hubs[node] = queries.NewHub(fault.New(fault.ProviderFailed,
			"the agent of node/%s is not connected, and only it has the log", node))
	}
	return a.hubs[node]
}
