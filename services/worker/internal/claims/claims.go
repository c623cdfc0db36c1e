package claims

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/batch"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/internal/platform/loop"
)

const (
	callTimeout = 30 * time.Second
	retryPause  = 100 * time.Millisecond
	// maxBatchWait is long, because a second call would only queue behind the first.
	maxBatchWait = 50 * time.Millisecond
)

// Client takes claims, and sends the marks and reports of many passes together. Each lane has its own calls, so that
// those of edits stay small and do not wait for bulk traffic.
type Client struct {
	lease   *Lease
	marks   batch.Batcher[workerv1.Lane, *call[*workerv1.Mark, *workerv1.MarkResult]]
	reports batch.Batcher[workerv1.Lane, *call[*workerv1.Report, struct{}]]
}

// call is one pass's item in a batch.
type call[In, Out any] struct {
	in   In
	out  Out
	err  error
	done chan struct{}
}

// NewClient returns a client that keeps trying to reach the state service until ctx ends.
func NewClient(ctx context.Context, lease *Lease) *Client {
	cl := &Client{lease: lease}
	cl.marks.MaxWait = maxBatchWait
	cl.marks.Send = sender(ctx, func(
		ctx context.Context, lane workerv1.Lane, marks []*workerv1.Mark,
	) ([]*workerv1.MarkResult, error) {
		response, err := lease.client.Mark(ctx, &workerv1.MarkRequest{Marks: marks, Lane: lane})
		return response.GetResults(), err
	})
	cl.reports.MaxWait = maxBatchWait
	cl.reports.Send = sender(ctx, func(
		ctx context.Context, lane workerv1.Lane, reports []*workerv1.Report,
	) ([]struct{}, error) {
		_, err := lease.client.Report(ctx, &workerv1.ReportRequest{Reports: reports, Lane: lane})
		return make([]struct{}, len(reports)), err
	})
	return cl
}

// Wait returns when the last call has ended.
func (cl *Client) Wait() {
	cl.marks.Wait()
	cl.reports.Wait()
}

// sender returns a function that sends batches through an RPC. The RPC must be safe to repeat.
func sender[In, Out any](
	ctx context.Context, rpc func(context.Context, workerv1.Lane, []In) ([]Out, error),
) func(workerv1.Lane, []*call[In, Out]) {
	var send func(workerv1.Lane, []*call[In, Out])
	send = func(lane workerv1.Lane, calls []*call[In, Out]) {
		ins := make([]In, len(calls))
		for i, c := range calls {
			ins[i] = c.in
		}
		outs, err := retry(ctx, func(ctx context.Context) ([]Out, error) { return rpc(ctx, lane, ins) })
		if err == nil && len(outs) != len(calls) {
			err = fmt.Errorf("%d answers came for %d items", len(outs), len(calls))
		}
		// Split the batch, so that one bad item does not fail the others.
		if half := len(calls) / 2; err != nil && half > 0 && ctx.Err() == nil {
			send(lane, calls[:half])
			send(lane, calls[half:])
			return
		}
		for i, c := range calls {
			c.err = err
			if err == nil {
				c.out = outs[i]
			}
			close(c.done)
		}
	}
	return send
}

// retry repeats a call for as long as the state service is unavailable or overloaded.
func retry[Out any](ctx context.Context, rpc func(context.Context) (Out, error)) (Out, error) {
	for {
		attempt, cancel := context.WithTimeout(ctx, callTimeout)
		out, err := rpc(attempt)
		cancel()
		code := status.Code(err)
		transient := code == codes.Unavailable || code == codes.ResourceExhausted ||
			code == codes.DeadlineExceeded || code == codes.Canceled
		if !transient || !loop.Sleep(ctx, retryPause) {
			return out, err
		}
	}
}

func do[In interface{ SizeVT() int }, Out any](
	b *batch.Batcher[workerv1.Lane, *call[In, Out]], lane workerv1.Lane, in In,
) (Out, error) {
	c := &call[In, Out]{in: in, done: make(chan struct{})}
	b.Add(lane, c, in.SizeVT())
	<-c.done
	return c.out, c.err
}

// Claim is the exclusive right to one work item. It must be ended with Report.
type Claim struct {
	*workerv1.Claim
	Lane workerv1.Lane

	client *Client
	term   int
	// storeTime is what the store's clock showed at some moment between sent and received.
	storeTime      time.Time
	sent, received time.Time
	steps          *workerv1.Timeline
}

// Claim claims those of the work items that are due and unclaimed. If it fails, any claims that were made anyway are
// released by the store, because no heartbeat lists them.
func (cl *Client) Claim(ctx context.Context, lane workerv1.Lane, ids []string) ([]*Claim, error) {
	term, _ := cl.lease.state()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	sent := time.Now()
	response, err := cl.lease.client.Claim(ctx, &workerv1.ClaimRequest{Worker: cl.lease.worker, Ids: ids, Lane: lane})
	if err != nil {
		return nil, fmt.Errorf("claim work: %w", err)
	}
	claims := make([]*Claim, len(response.GetClaims()))
	received := time.Now()
	var route *workerv1.Route
	for i, c := range response.GetClaims() {
		if m := c.GetManaged(); m != nil && m.GetProblem() == "" {
			route = cmp.Or(m.GetRoute(), route)
			m.Route = route
		}
		cl.lease.track(c.GetToken())
		claims[i] = &Claim{
			Claim: c, Lane: lane, client: cl, term: term, storeTime: response.GetNow().AsTime(), sent: sent, received: received,
		}
	}
	return claims, nil
}

// Now returns the time by the store's clock. It may be slightly early, but is never late.
func (c *Claim) Now() time.Time { return c.storeTime.Add(time.Since(c.received)) }

// Latest is like Now, but may be slightly late and is never early.
func (c *Claim) Latest() time.Time { return c.storeTime.Add(time.Since(c.sent)) }

// Live reports whether the lease has been valid ever since the claim. If not, another worker may have the work, and
// no call may start.
func (c *Claim) Live() bool {
	if failpoint.Planted(failpoint.NoFencing) {
		return true
	}
	term, _ := c.client.lease.state()
	return term != 0 && term == c.term
}

// Mark stores progress, and asks for permission to make the write that intent describes. The intent may be nil.
func (c *Claim) Mark(
	traceparent string, progress *workerv1.Progress, intent *workerv1.Intent,
) (*workerv1.MarkResult, error) {
	defer c.Took("mark", time.Now())
	return do(&c.client.marks, c.Lane, &workerv1.Mark{
		Id: c.GetId(), Token: c.GetToken(), Traceparent: traceparent, Progress: progress,
		Kind: c.GetManaged().GetKind(), Intent: intent,
	})
}

// Owner returns the name of the other resource that owns a ledger's external resource, if there is one.
func (c *Claim) Owner(l *workerv1.Ledger) (string, error) {
	probe := &workerv1.Mark{Id: c.GetId(), Token: c.GetToken(), Progress: &workerv1.Progress{Ledger: l}, Probe: true}
	result, err := do(&c.client.marks, c.Lane, probe)
	return result.GetOwner(), err
}

// Report records the outcome of the work. The claim is released even if that fails.
func (c *Claim) Report(report *workerv1.Report) error {
	defer c.client.lease.untrack(c.GetToken())
	report.Id = c.GetId()
	report.Token = c.GetToken()
	if report.GetOutcome() != nil || report.GetSynced() != nil {
		report.Timing = &workerv1.Timing{
			DueTime: c.GetDueTime(), Lane: c.Lane, Attempts: c.GetAttempts(), Timeline: c.timeline(),
		}
	}
	_, err := do(&c.client.reports, c.Lane, report)
	return err
}
