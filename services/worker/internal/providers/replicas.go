package providers

import (
	"context"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/setpoint/setpoint/internal/platform/rpc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const (
	// A search for replicas ends after this many consecutive connections have found no new one.
	fruitlessDials = 6
	searchInterval = time.Second
	// replicaTimeout is short, because the next pass asks again if a replica does not answer.
	replicaTimeout = 2 * time.Second
)

// Operation asks the provider about a mutation. It returns nil if the provider does not know of it. In that case,
// unsure is true if a replica that was not reached might know.
func (p *Pool) Operation(
	ctx context.Context, address, id string,
) (operation *providerv1.Operation, unsure bool, err error) {
	request := &providerv1.GetOperationRequest{OperationId: id}
	asked := map[string]bool{}
	operation, silent := p.askMembers(ctx, address, request, asked)
	if operation != nil {
		return operation, false, nil
	}
	response, err := ask(ctx, p, address, providerv1.ProviderServiceClient.GetOperation, request)
	switch {
	case unimplemented(err):
		return nil, false, nil
	case response.GetOperation() != nil:
		return response.GetOperation(), false, nil
	case err == nil && response.GetReplica() == "":
		return nil, silent, nil
	}
	asked[response.GetReplica()] = true
	f := p.balancedReplicas(address)
	operation = f.ask(ctx, request, asked)
	if operation == nil && err == nil {
		f.search(ctx)
		operation = f.ask(ctx, request, asked)
	}
	if operation != nil {
		return operation, false, nil
	}
	return nil, true, err
}

// askMembers asks the replicas that have their own addresses, and records them in asked. It also reports whether any
// of them did not answer.
func (p *Pool) askMembers(
	ctx context.Context, address string, request *providerv1.GetOperationRequest, asked map[string]bool,
) (_ *providerv1.Operation, silent bool) {
	group, err := p.group(address)
	if err != nil || !group.Several() {
		return nil, false
	}
	if operation, _ := askAtOnce(ctx, group.Members(), request, asked); operation != nil {
		return operation, false
	}
	// The worker that sent the mutation may have discovered a new replica before this worker has.
	group.AwaitLookup(ctx)
	return askAtOnce(ctx, group.Members(), request, asked)
}

func askAtOnce(
	ctx context.Context, members []*rpc.Member, request *providerv1.GetOperationRequest, asked map[string]bool,
) (_ *providerv1.Operation, silent bool) {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	responses := make(chan *providerv1.GetOperationResponse, len(members))
	for _, m := range members {
		asking.Go(func() { responses <- query(ctx, m.Conn, request) })
	}
	for range members {
		response := <-responses
		if response.GetOperation() != nil {
			return response.GetOperation(), false
		}
		asked[response.GetReplica()] = true
		silent = silent || response == nil
	}
	return nil, silent
}

func (p *Pool) balancedReplicas(address string) *balancedReplicas {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.balanced[address] == nil {
		p.balanced[address] = &balancedReplicas{peer: p.peer(address), conns: map[string]*grpc.ClientConn{}}
	}
	return p.balanced[address]
}

// balancedReplicas keeps a connection to each replica behind a load balancer. A load balancer offers no way to
// address a replica, so they are found by connecting repeatedly.
type balancedReplicas struct {
	peer rpc.Peer

	searching sync.Mutex
	searched  time.Time

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn
}

func query(
	ctx context.Context, conn *grpc.ClientConn, request *providerv1.GetOperationRequest,
) *providerv1.GetOperationResponse {
	ctx, cancel := context.WithTimeout(ctx, replicaTimeout)
	defer cancel()
	response, _ := providerv1.NewProviderServiceClient(conn).GetOperation(ctx, request) // A failure counts as no answer.
	return response
}

// ask asks the replicas that are not in asked, and adds them to it.
func (f *balancedReplicas) ask(
	ctx context.Context, request *providerv1.GetOperationRequest, asked map[string]bool,
) *providerv1.Operation {
	f.mu.Lock()
	conns := maps.Clone(f.conns)
	f.mu.Unlock()
	for replica, conn := range conns {
		if asked[replica] {
			continue
		}
		response := query(ctx, conn, request)
		asked[response.GetReplica()] = true
		if response.GetReplica() != replica {
			f.drop(replica, conn)
		}
		if response.GetOperation() != nil {
			return response.GetOperation()
		}
	}
	return nil
}

// search looks for more replicas, unless it has just done so.
func (f *balancedReplicas) search(ctx context.Context) {
	f.searching.Lock()
	defer f.searching.Unlock()
	if time.Since(f.searched) < searchInterval {
		return
	}
	defer func() { f.searched = time.Now() }()
	ctx, cancel := context.WithTimeout(ctx, 2*replicaTimeout)
	defer cancel()
	for fruitless := 0; fruitless < fruitlessDials && ctx.Err() == nil; fruitless++ {
		conn, err := f.peer.Dial(rpc.OneReplica())
		if err != nil {
			return
		}
		if f.keep(query(ctx, conn, &providerv1.GetOperationRequest{}).GetReplica(), conn) {
			fruitless = -1
		}
	}
}

// keep takes ownership of a connection, and reports whether it leads to a new replica.
func (f *balancedReplicas) keep(replica string, conn *grpc.ClientConn) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if replica == "" || f.conns[replica] != nil {
		_ = conn.Close()
		return false
	}
	f.conns[replica] = conn
	return true
}

// drop closes a connection that no longer leads to its replica.
func (f *balancedReplicas) drop(replica string, conn *grpc.ClientConn) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.conns[replica] == conn {
		delete(f.conns, replica)
		_ = conn.Close()
	}
}

func (f *balancedReplicas) close() {
	for _, conn := range f.conns {
		_ = conn.Close()
	}
}
