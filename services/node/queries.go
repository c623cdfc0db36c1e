package node

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
)

// maxQueries limits how much memory concurrent log reads can use.
const maxQueries = 8

// serveQueries answers the queries of one replica of the state service until ctx or the stream ends. Queries
// are short, so a cancelled one is answered anyway.
func (a *agent) serveQueries(ctx context.Context, replica grpc.ClientConnInterface) error {
	var answering errgroup.Group
	answering.SetLimit(maxQueries)
	defer func() { _ = answering.Wait() }() // Recv reports a broken stream.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := workerv1.NewNodeServiceClient(replica).AttendNode(ctx, grpc.WaitForReady(true))
	if err != nil {
		return fmt.Errorf("open the stream of queries: %w", err)
	}
	var sending sync.Mutex
	_ = stream.Send(&workerv1.AttendNodeRequest{Name: a.Name})
	for {
		received, err := stream.Recv()
		if err != nil {
			return fmt.Errorf("receive a query: %w", err)
		}
		if query := received.GetQuery(); query.GetQuestion() != nil {
			answering.Go(func() error {
				answer := a.answer(ctx, query)
				sending.Lock()
				defer sending.Unlock()
				return stream.Send(&workerv1.AttendNodeRequest{Answer: answer})
			})
		}
	}
}

func (a *agent) answer(ctx context.Context, query *workerv1.Query) *workerv1.Answer {
	log, err := a.supervisor.ReadLog(ctx, query.GetLog())
	if err != nil {
		return &workerv1.Answer{Id: query.GetId(), Error: strings.ToValidUTF8(err.Error(), "")}
	}
	return &workerv1.Answer{Id: query.GetId(), Log: log}
}
