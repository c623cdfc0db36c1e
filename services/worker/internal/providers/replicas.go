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
	// A search for replicas ends after this many connections in a row found no new one.
	fruitlessDials = 6
	searchInterval = time.Second
	// replicaTimeout is short, since a replica that does not answer is asked again by the next pass.
	replicaTimeout = 2 * time.Second
)

// Operation asks after a mutation. It returns nil if the provider does not know of
// it, and then whether another of its replicas, which was not reached, still might.
func (p *Pool) Operation(ctx context.Context, address, id string) (operation *providerv1.Operation, unsure bool, err error) {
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
	f := p.fleet(address)
	if operation = f.ask(ctx, request, asked); operation == nil && err == nil {
		f.search(ctx)
		operation = f.ask(ctx, request, asked)
	}
	if operation != nil {
		return operation, false, nil
	}
	return nil, true, err
}

// askMembers asks the replicas that have an address of their own, and notes that they
// have been asked. It also reports whether any did not answer.
func (p *Pool) askMembers(ctx context.Context, address string, request *providerv1.GetOperationRequest, asked map[string]bool) (_ *providerv1.Operation, silent bool) {
	group, err := p.group(address)
	if err != nil || !group.Several() {
		return nil, false
	}
	if operation, _ := askAtOnce(ctx, group.Members(), request, asked); operation != nil {
		return operation, false
	}
	// The worker that sent the mutation may have heard of a new replica before this one.
	group.AwaitLookup(ctx)
	return askAtOnce(ctx, group.Members(), request, asked)
}

func askAtOnce(ctx context.Context, members []*rpc.Member, request *providerv1.GetOperationRequest, asked map[string]bool) (_ *providerv1.Operation, silent bool) {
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
		asked[response.GetReplica()], silent = true, silent || response == nil
	}
	return nil, silent
}

func (p *Pool) fleet(address string) *fleet {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fleets[address] == nil {
		p.fleets[address] = &fleet{peer: p.peer(address), conns: map[string]*grpc.ClientConn{}}
	}
	return p.fleets[address]
}

// fleet keeps a connection to each replica behind a load balancer. That gives no
// way to name a replica, so they are found by connecting again and again.
type fleet struct {
	peer rpc.Peer

	searching sync.Mutex
	searched  time.Time

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn
}

func query(ctx context.Context, conn *grpc.ClientConn, request *providerv1.GetOperationRequest) *providerv1.GetOperationResponse {
	ctx, cancel := context.WithTimeout(ctx, replicaTimeout)
	defer cancel()
	response, _ := providerv1.NewProviderServiceClient(conn).GetOperation(ctx, request) // One that fails knows nothing.
	return response
}

// ask tries the replicas that have not been asked, and notes that they have.
func (f *fleet) ask(ctx context.Context, request *providerv1.GetOperationRequest, asked map[string]bool) *providerv1.Operation {
	f.mu.Lock()
	conns := maps.Clone(f.conns)
	f.mu.Unlock()
	for replica, conn := range conns {
		if asked[replica] {
			continue
		}
		response := query(ctx, conn, request)
		if asked[response.GetReplica()] = true; response.GetReplica() != replica {
			f.drop(replica, conn)
		}
		if response.GetOperation() != nil {
			return response.GetOperation()
		}
	}
	return nil
}

// search looks for further replicas, unless that has just been done.
func (f *fleet) search(ctx context.Context) {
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

// keep takes over a connection, and reports whether it leads to a new replica.
func (f *fleet) keep(replica string, conn *grpc.ClientConn) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if replica == "" || f.conns[replica] != nil {
		_ = conn.Close()
		return false
	}
	f.conns[replica] = conn
	return true
}

// drop ends a connection that no longer leads to its replica.
func (f *fleet) drop(replica string, conn *grpc.ClientConn) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.conns[replica] == conn {
		delete(f.conns, replica)
		_ = conn.Close()
	}
}

func (f *fleet) close() {
	for _, conn := range f.conns {
		_ = conn.Close()
	}
}
