// Package queries sends read-only questions down the stream that each worker and
// node agent keeps open. They may hold secrets, so they never cross the bus.
package queries

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

// patience is how long a query waits for a worker to attend.
const patience = 5 * time.Second

// Hub joins those who ask to the workers, or the agent of one node, that attend this replica.
type Hub struct {
	// absent is the answer while none does.
	absent error
	// asked is taken from by whichever worker's stream is free first.
	asked chan *question
	// closed is closed once a stream has ended because the server is stopping.
	closed chan struct{}
	close  func()
	// attending counts the open streams.
	attending atomic.Int32
}

type question struct {
	ctx   context.Context
	query *workerv1.Query
	// answer gets one value, which is nil if the worker was lost.
	answer chan *workerv1.Answer
}

// NewHub returns a hub that no one attends yet, and that says so with an error.
func NewHub(absent error) *Hub {
	closed := make(chan struct{})
	return &Hub{absent: absent, asked: make(chan *question), closed: closed, close: sync.OnceFunc(func() { close(closed) })}
}

// Connected reports whether a query could be answered now.
func (h *Hub) Connected() bool { return h.attending.Load() > 0 }

// stopped sends a caller to another replica.
func stopped() error { return fault.New(fault.Unavailable, "the server is stopping") }

// Ask has one worker answer a query, which it takes over.
func (h *Hub) Ask(ctx context.Context, query *workerv1.Query) (*workerv1.Answer, error) {
	q := &question{ctx: ctx, query: query, answer: make(chan *workerv1.Answer, 1)}
	select {
	case h.asked <- q:
	case <-h.closed:
		return nil, stopped()
	case <-time.After(patience):
		return nil, h.absent
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case answer := <-q.answer:
		if answer == nil {
			return nil, fault.New(fault.Unavailable, "the worker or agent that was asked has gone")
		}
		return answer, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Stream carries answers in and queries out.
type Stream[In interface{ GetAnswer() *workerv1.Answer }, Out any] interface {
	Context() context.Context
	Recv() (In, error)
	Send(Out) error
}

// Serve passes a hub's queries, wrapped, down a stream until that ends or stopping is closed.
func Serve[In interface{ GetAnswer() *workerv1.Answer }, Out any](h *Hub, stream Stream[In, Out], stopping <-chan struct{}, wrap func(*workerv1.Query) Out) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	h.attending.Add(1)
	defer h.attending.Add(-1)
	answers, withdrawn := make(chan *workerv1.Answer), make(chan int64)
	// Recv ends when the handler has returned, and not before.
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
			query, q.query.Id, open[next] = q.query, next, q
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
