// Package queries sends read-only queries over the stream that each worker and node agent keeps open. Queries may
// contain secrets, so they are never sent over the bus.
package queries

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

// connectWait is how long a query waits for a worker to be connected.
const connectWait = 5 * time.Second

// Hub passes queries to the workers, or to the agent of one node, that are connected to this replica.
type Hub struct {
	// absent is the error to return while none is connected.
	absent error
	// asked is read by whichever worker's stream is free first.
	asked chan *question
	// closed is closed once a stream has ended because the server is stopping.
	closed chan struct{}
	close  func()
	// streams counts the open streams.
	streams atomic.Int32
}

type question struct {
	ctx   context.Context
	query *workerv1.Query
	// answer receives one value, which is nil if the worker's stream ended.
	answer chan *workerv1.Answer
}

// NewHub returns a hub without any streams. Ask fails with absent while it has none.
func NewHub(absent error) *Hub {
	closed := make(chan struct{})
	return &Hub{
		absent: absent, asked: make(chan *question), closed: closed, close: sync.OnceFunc(func() { close(closed) }),
	}
}

// Connected reports whether a query could be answered now.
func (h *Hub) Connected() bool { return h.streams.Load() > 0 }

// stopped returns an error that makes the caller retry on another replica.
func stopped() error { return fault.New(fault.Unavailable, "the server is stopping") }

// Ask sends a query to one worker and returns its answer. It takes ownership of the query.
func (h *Hub) Ask(ctx context.Context, query *workerv1.Query) (*workerv1.Answer, error) {
	q := &question{ctx: ctx, query: query, answer: make(chan *workerv1.Answer, 1)}
	select {
	case h.asked <- q:
	case <-h.closed:
		return nil, stopped()
	case <-time.After(connectWait):
		return nil, h.absent
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case answer := <-q.answer:
		if answer == nil {
			return nil, fault.New(fault.Unavailable, "the worker or agent disconnected before it answered")
		}
		return answer, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Stream receives answers and sends queries.
type Stream[In interface{ GetAnswer() *workerv1.Answer }, Out any] interface {
	Context() context.Context
	Recv() (In, error)
	Send(Out) error
}

// Serve sends a hub's queries over a stream, each converted by wrap, until the stream ends or stopping is closed.
func Serve[In interface{ GetAnswer() *workerv1.Answer }, Out any](
	h *Hub, stream Stream[In, Out], stopping <-chan struct{}, wrap func(*workerv1.Query) Out,
) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	h.streams.Add(1)
	defer h.streams.Add(-1)
	answers, withdrawn := make(chan *workerv1.Answer), make(chan int64)
	// This goroutine is not waited for, because Recv returns only after the handler has returned.
	go func() {
		defer cancel()
		for request, err := stream.Recv(); err == nil; request, err = stream.Recv() {
			select {
			case answers <- request.GetAnswer():
			case <-ctx.Done():
			}
		}
	}()
	open := map[int64]*question{}
	defer func() {
		for _, q := range open {
			q.answer <- nil
		}
	}()
	for next := int64(1); ; next++ {
		var query *workerv1.Query
		select {
		case q := <-h.asked:
			query = q.query
			query.Id = next
			open[next] = q
			context.AfterFunc(q.ctx, func() {
				select {
				case withdrawn <- query.GetId():
				case <-ctx.Done():
				}
			})
		case id := <-withdrawn:
			if open[id] != nil {
				query = &workerv1.Query{Id: id}
				delete(open, id)
			}
		case answer := <-answers:
			if q := open[answer.GetId()]; q != nil {
				q.answer <- answer
				delete(open, answer.GetId())
			}
		case <-stopping:
			h.close()
			return stopped()
		case <-ctx.Done():
			return nil
		}
		if query == nil {
			continue
		}
		if err := stream.Send(wrap(query)); err != nil {
			return err
		}
	}
}
