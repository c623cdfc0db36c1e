package worker

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"google.golang.org/grpc"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
)

// serveQueries answers the queries of one replica of the state service until ctx or the stream ends.
func (w *worker) serveQueries(ctx context.Context, replica grpc.ClientConnInterface) error {
	var answering sync.WaitGroup
	defer answering.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := workerv1.NewWorkServiceClient(replica).Attend(ctx, grpc.WaitForReady(true))
	if err != nil {
		return fmt.Errorf("open the stream of queries: %w", err)
	}
	// mu guards both open and sending on the stream.
	var mu sync.Mutex
	open := map[int64]context.CancelFunc{}
	for {
		received, err := stream.Recv()
		if err != nil {
			return fmt.Errorf("receive a query: %w", err)
		}
		query := received.GetQuery()
		mu.Lock()
		if withdraw := open[query.GetId()]; withdraw != nil {
			withdraw()
		} else if query.GetQuestion() != nil {
			asked, withdraw := context.WithCancel(ctx)
			open[query.GetId()] = withdraw
			answering.Go(func() {
				defer withdraw()
				answer := w.answer(asked, query)
				mu.Lock()
				defer mu.Unlock()
				delete(open, query.GetId())
				if asked.Err() == nil {
					_ = stream.Send(&workerv1.AttendRequest{Answer: answer}) // Recv reports a broken stream.
				}
			})
		}
		mu.Unlock()
	}
}

func (w *worker) answer(ctx context.Context, query *workerv1.Query) *workerv1.Answer {
	answer := &workerv1.Answer{Id: query.GetId()}
	if route := query.GetList(); route != nil {
		err := w.runner.RateLimits.Await(ctx, route, 1)
		if err == nil {
			answer.Things, err = w.providers.List(ctx, providers.ScopeOf(route))
		}
		if err != nil {
			answer.Error = strings.ToValidUTF8(err.Error(), "")
		}
		return answer
	}
	if question := query.GetConvert(); question != nil {
		var err error
		if answer.Converted, err = w.convert(ctx, question); err != nil {
			answer.Error = strings.ToValidUTF8(err.Error(), "")
		}
		return answer
	}
	var previewing sync.WaitGroup
	answer.Syncs = make([]*providerv1.SyncResult, len(query.GetSync().GetResources()))
	for i, c := range query.GetSync().GetResources() {
		previewing.Go(func() { answer.Syncs[i] = w.providers.Sync(c) })
	}
	question := query.GetPreview()
	answer.Previews = make([]*workerv1.Preview, len(question.GetResources()))
	for i, m := range question.GetResources() {
		previewing.Go(func() { answer.Previews[i] = w.runner.Preview(ctx, m, question.GetNow().AsTime()) })
	}
	previewing.Wait()
	return answer
}

func (w *worker) convert(ctx context.Context, question *workerv1.ConvertQuestion) (*providerv1.ConvertResponse, error) {
	var exports []*providerv1.Resource
	for _, m := range question.GetExports() {
		// An export reads the external resource.
		if err := w.runner.RateLimits.Await(ctx, question.GetRoute(), 1); err != nil {
			return nil, err
		}
		exports = append(exports, providers.Resource(m, nil, false))
	}
	return w.providers.Convert(ctx, providers.ScopeOf(question.GetRoute()), question.GetImports(), exports)
}
