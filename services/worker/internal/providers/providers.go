// Package providers calls providers, combining the requests of many passes into each call.
//
// Any failure of a call is returned as each item's own error, with a class that says what may be concluded from it.
package providers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/batch"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/platform/secure"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
)

const (
	// ReadTimeout limits a call that changes nothing.
	ReadTimeout = 30 * time.Second
	// maxBatchWait is short, because a provider handles many calls at once.
	maxBatchWait = 2 * time.Millisecond
)

// Pool holds a connection to each provider.
type Pool struct {
	token    string
	security secure.Policy

	mu    sync.Mutex
	conns map[string]*rpc.Group
	// balanced has, for each address, the replicas that have been found behind its load balancer.
	balanced map[string]*balancedReplicas

	observations batch.Batcher[Scope, *observation]
	mutations    batch.Batcher[mutationScope, *mutation]
	syncs        batch.Batcher[syncScope, *parent]
}

// Scope is what the resources of one call have in common.
type Scope struct {
	address, apiVersion, kind, config string
}

// ScopeOf returns the scope of a route.
func ScopeOf(r *workerv1.Route) Scope {
	return Scope{r.GetAddress(), r.GetScope().GetApiVersion(), r.GetScope().GetKind(), r.GetScope().GetConfig()}
}

func (s Scope) proto() *providerv1.Scope {
	return &providerv1.Scope{ApiVersion: s.apiVersion, Kind: s.kind, Config: s.config}
}

// NewPool returns a pool whose batched calls end with ctx.
func NewPool(ctx context.Context, token string, security secure.Policy) *Pool {
	p := &Pool{
		token: token, security: security.ToProviders(), conns: map[string]*rpc.Group{},
		balanced: map[string]*balancedReplicas{},
	}
	p.observations.MaxWait = maxBatchWait
	p.observations.Send = func(s Scope, items []*observation) { p.sendObservations(ctx, s, items) }
	p.mutations.MaxWait = maxBatchWait
	p.mutations.Send = func(s mutationScope, items []*mutation) { p.sendMutations(ctx, s, items) }
	p.syncs.MaxWait = maxBatchWait
	p.syncs.Send = func(s syncScope, items []*parent) { p.sendSyncs(ctx, s.address, items) }
	return p
}

// Close waits for the last call, and ends the connections.
func (p *Pool) Close() {
	p.observations.Wait()
	p.mutations.Wait()
	p.syncs.Wait()
	for _, conn := range p.conns {
		conn.Close()
	}
	for _, f := range p.balanced {
		f.close()
	}
}

func (p *Pool) peer(address string) rpc.Peer {
	// A replica that is stopping still reports on its operations, but refuses new ones.
	return rpc.Peer{Address: address, Token: p.token, Security: p.security, CheckHealth: true}
}

func (p *Pool) group(address string) (*rpc.Group, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns[address] == nil {
		conn, err := p.peer(address).DialGroup()
		if err != nil {
			return nil, err
		}
		p.conns[address] = conn
	}
	return p.conns[address], nil
}

func (p *Pool) client(address string) (providerv1.ProviderServiceClient, error) {
	conn, err := p.group(address)
	if err != nil {
		return nil, err
	}
	return providerv1.NewProviderServiceClient(conn), nil
}

// Describe asks a provider for its kinds.
func (p *Pool) Describe(ctx context.Context, r *workerv1.Registration) (*providerv1.DescribeResponse, error) {
	return ask(ctx, p, r.GetAddress(), providerv1.ProviderServiceClient.Describe,
		&providerv1.DescribeRequest{Revision: r.GetRevision()})
}

func ask[In, Out any](ctx context.Context, p *Pool, address string,
	rpc func(providerv1.ProviderServiceClient, context.Context, In, ...grpc.CallOption) (*Out, error), request In,
) (*Out, error) {
	ctx, cancel := context.WithTimeout(ctx, ReadTimeout)
	defer cancel()
	client, err := p.client(address)
	if err != nil {
		return nil, err
	}
	response, err := rpc(client, ctx, request)
	if err != nil {
		return nil, callError{address, err}
	}
	return response, nil
}

// callError is the failure of a whole call.
type callError struct {
	address string
	cause   error
}

func (e callError) Error() string {
	if mismatch := secure.Mismatch(e.cause); mismatch != "" {
		return fmt.Sprintf("a worker cannot connect to the provider at %s: %s", e.address, mismatch)
	}
	s := status.Convert(e.cause)
	return fmt.Sprintf("call the provider at %s: %s: %s", e.address, s.Code(), s.Message())
}

func (e callError) Unwrap() error { return e.cause }

// Resource returns a resource in the form that is sent to its provider.
func Resource(m *workerv1.Managed, atProvider []byte, creating bool) *providerv1.Resource {
	l := m.GetLedger()
	if m.GetRoute().GetTraits().GetIgnoresAtProvider() {
		atProvider = nil
	}
	var secretPaths []string
	if m.GetRoute().GetTraits().GetHidesSecretPaths() {
		secretPaths = slices.Sorted(maps.Keys(m.GetInputVersions()))
	}
	return &providerv1.Resource{
		SecretPaths: secretPaths, NewInOwnContainer: m.GetNewInOwnContainer(),
		Uid: m.GetUid(), Namespace: m.GetNamespace(), Name: m.GetName(), ExternalName: m.GetExternalName(),
		ForProvider: decide.ForProvider(m, creating), AtProvider: string(atProvider),
		Removed: m.GetRemoved(), Reverted: m.GetReverted(),
		Ignored: m.GetPolicy().GetIgnored(), Unknown: m.GetUnknown(), Restored: l.GetRestored(),
		IdempotencyKey: l.GetIdempotencyKey(), Owned: l.GetOrigin() != workerv1.Origin_ORIGIN_UNSPECIFIED && !l.GetDeleted(),
		GeneratedSecrets: m.GetPrivate().GetGeneratedSecrets(), PrivateState: m.GetPrivate().GetProviderState(),
	}
}
