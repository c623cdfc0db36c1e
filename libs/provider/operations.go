package provider

import (
	"container/heap"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/setpoint/setpoint/internal/platform/goroutine"
	"github.com/setpoint/setpoint/internal/platform/loop"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const (
	// A result is kept until its deadline, because a repeated call could write until then. After that it is kept for
	// the retention time, unless there are more than maxResults.
	retention  = 10 * time.Minute
	maxResults = 100_000

	// A worker is told to poll again after a twentieth of the elapsed time, within these bounds.
	pollAfter   = 500 * time.Millisecond
	longestPoll = 5 * time.Second
	// A shutdown waits up to drainTime for running mutations, and up to collectTime for a worker to fetch the result
	// of a mutation that was reported as running.
	drainTime   = 20 * time.Second
	collectTime = 10 * time.Second
)

var errTooLate = errors.New("the deadline passed before the write could start; " +
	"if this repeats, compare the clocks of the worker and the provider")

// operations runs each mutation once, independently of its call, and keeps its result.
type operations struct {
	// replica identifies this process among the provider's replicas.
	replica  string
	lifetime context.Context
	cancel   context.CancelFunc
	tasks    sync.WaitGroup

	mu       sync.Mutex
	byID     map[string]*operation
	busy     map[string]bool // By UID.
	finished byExpiry
	// lastExpired is the latest expiry of a result that was dropped.
	lastExpired time.Time
	// unfetched has the operations whose result a worker has yet to fetch, and when each finished.
	unfetched map[*operation]time.Time
	stopping  bool
}

type operation struct {
	id, uid string
	verb    verb
	// expiry is the deadline, or the time it finished if that was later.
	expiry time.Time
	began  time.Time
	result *providerv1.Operation
	// waiters are called with the result, and must not block.
	waiters []func(*providerv1.Operation)
}

func newOperations() *operations {
	o := &operations{
		replica: rand.Text(), byID: map[string]*operation{}, busy: map[string]bool{}, unfetched: map[*operation]time.Time{},
	}
	o.lifetime, o.cancel = context.WithCancel(context.Background())
	return o
}

// start runs write for a new operation, or joins the existing operation with the same id. In both cases notify is
// called once with the result, possibly before start returns.
func (o *operations) start(
	op *operation, write func(context.Context) *providerv1.Operation, notify func(*providerv1.Operation),
) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if first := o.byID[op.id]; first != nil {
		switch {
		case first.uid != op.uid || first.verb != op.verb:
			notify(failed(Terminal(errors.New("the operation id already names another mutation"))))
		case first.result != nil:
			delete(o.unfetched, first)
			notify(first.result)
		default:
			first.waiters = append(first.waiters, notify)
		}
		return
	}
	op.waiters = append(op.waiters, notify)
	o.byID[op.id] = op
	// A refusal is recorded too, because the worker concludes from it that this id will never write.
	if err := o.admit(op); err != nil {
		o.finish(op, failed(err))
		return
	}
	o.busy[op.uid] = true
	op.began = time.Now()
	o.tasks.Go(func() {
		goroutine.GrowStack()
		ctx, cancel := context.WithDeadline(o.lifetime, op.expiry)
		defer cancel()
		result := write(ctx)
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.busy, op.uid)
		o.finish(op, result)
	})
}

func (o *operations) admit(op *operation) error {
	switch {
	case !op.expiry.After(o.lastExpired):
		return OutcomeUnknown(errors.New("the deadline passed so long ago that the provider cannot say whether the " +
			"write ran; " +
			"compare the clocks of the worker and the provider"))
	case !time.Now().Before(op.expiry):
		return Retry(errTooLate)
	case o.stopping:
		return Retry(errors.New("the provider is stopping"))
	case o.busy[op.uid]:
		return RetryAfter(errors.New("an earlier write to this resource is still running"), pollAfter)
	default:
		return nil
	}
}

// finish records a result. The caller holds mu.
func (o *operations) finish(op *operation, result *providerv1.Operation) {
	now := time.Now()
	if now.After(op.expiry) {
		op.expiry = now
	}
	if _, unfetched := o.unfetched[op]; unfetched {
		o.unfetched[op] = now
	}
	op.result = result
	for _, notify := range op.waiters {
		notify(result)
	}
	op.waiters = nil
	heap.Push(&o.finished, op)
	o.expire(now)
}

func (o *operations) expire(now time.Time) {
	for len(o.finished) > 0 {
		op := o.finished[0]
		if age := now.Sub(op.expiry); age <= 0 || age < retention && len(o.finished) <= maxResults {
			return
		}
		heap.Pop(&o.finished)
		delete(o.byID, op.id)
		delete(o.unfetched, op)
		o.lastExpired = op.expiry
	}
}

func (o *operations) expireOld() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.expire(time.Now())
}

// state returns the state of an operation, or nil if it is unknown.
func (o *operations) state(id string) *providerv1.Operation {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch op := o.byID[id]; {
	case op == nil:
		return nil
	case op.result != nil:
		delete(o.unfetched, op)
		return op.result
	default:
		o.unfetched[op] = time.Time{}
		after := min(max(time.Since(op.began)/20, pollAfter), longestPoll)
		if o.stopping {
			after = pollAfter
		}
		return &providerv1.Operation{
			State: &providerv1.Operation_Running{Running: &providerv1.Running{PollAfter: durationpb.New(after)}},
		}
	}
}

// drain refuses new mutations, waits for the running ones to finish and for their results to be fetched, and then
// cancels the rest. Workers also get time to fetch the partial results of those.
func (o *operations) drain() {
	o.mu.Lock()
	o.stopping = true
	o.mu.Unlock()

	timeout, cancel := context.WithTimeout(o.lifetime, drainTime)
	defer cancel()
	for !o.idle() && timeout.Err() == nil {
		loop.Sleep(timeout, 10*time.Millisecond)
	}
	o.cancel()
	o.tasks.Wait()
	for o.hasUnfetchedResults() {
		time.Sleep(10 * time.Millisecond)
	}
}

// hasUnfetchedResults reports whether a worker may still fetch a result that describes an external resource.
func (o *operations) hasUnfetchedResults() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for op, finished := range o.unfetched {
		if (op.result.GetPartial() != nil || op.result.GetDone() != nil) && time.Since(finished) < collectTime {
			return true
		}
	}
	return false
}

func (o *operations) idle() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, finished := range o.unfetched {
		if time.Since(finished) < collectTime {
			return false
		}
	}
	return len(o.busy) == 0
}

// failed returns the result for one of this package's own errors, which contain no secrets.
func failed(err error) *providerv1.Operation {
	return &providerv1.Operation{State: &providerv1.Operation_Error{
		Error: classOf(err, providerv1.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN).wire(err.Error()),
	}}
}

// byExpiry is a heap with the operation that expires first on top.
type byExpiry []*operation

func (h *byExpiry) Len() int           { return len(*h) }
func (h *byExpiry) Less(i, j int) bool { return (*h)[i].expiry.Before((*h)[j].expiry) }
func (h *byExpiry) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *byExpiry) Push(v any) {
	op, _ := v.(*operation)
	*h = append(*h, op)
}

func (h *byExpiry) Pop() any {
	last := len(*h) - 1
	op := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return op
}
