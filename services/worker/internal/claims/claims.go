package claims

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/services/worker/internal/batch"
)

const (
	callTimeout = 30 * time.Second
	retryPause  = 100 * time.Millisecond
	// patience is long, since a second call would only queue behind the first.
	patience = 50 * time.Millisecond
)

// Desk takes claims, and sends the marks and reports of many passes together. Each lane has calls
// of its own, so that an edit's are small and wait for no load's.
type Desk struct {
	lease   *Lease
	marks   batch.Batcher[workerv1.Lane, *call[*workerv1.Mark, *workerv1.MarkResult]]
	reports batch.Batcher[workerv1.Lane, *call[*workerv1.Report, struct{}]]
}

// call is one pass's part in a batch.
type call[In, Out any] struct {
	in   In
	out  Out
	err  error
	done chan struct{}
}

// NewDesk returns a desk that keeps trying to reach the state service until ctx ends.
func NewDesk(ctx context.Context, lease *Lease) *Desk {
	d := &Desk{lease: lease}
	d.marks.Patience, d.marks.Send = patience, sender(ctx, func(ctx context.Context, lane workerv1.Lane, marks []*workerv1.Mark) ([]*workerv1.MarkResult, error) {
		response, err := lease.client.Mark(ctx, &workerv1.MarkRequest{Marks: marks, Lane: lane})
		return response.GetResults(), err
	})
	d.reports.Patience, d.reports.Send = patience, sender(ctx, func(ctx context.Context, lane workerv1.Lane, reports []*workerv1.Report) ([]struct{}, error) {
		_, err := lease.client.Report(ctx, &workerv1.ReportRequest{Reports: reports, Lane: lane})
		return make([]struct{}, len(reports)), err
	})
	return d
}

// Wait returns when the last call has ended.
func (d *Desk) Wait() {
	d.marks.Wait()
	d.reports.Wait()
}

// sender sends batches through an RPC that is safe to repeat.
func sender[In, Out any](ctx context.Context, rpc func(context.Context, workerv1.Lane, []In) ([]Out, error)) func(workerv1.Lane, []*call[In, Out]) {
	var send func(workerv1.Lane, []*call[In, Out])
	send = func(lane workerv1.Lane, calls []*call[In, Out]) {
		ins := make([]In, len(calls))
		for i, c := range calls {
			ins[i] = c.in
		}
		outs, err := persist(ctx, func(ctx context.Context) ([]Out, error) { return rpc(ctx, lane, ins) })
		if err == nil && len(outs) != len(calls) {
			err = fmt.Errorf("%d answers came for %d items", len(outs), len(calls))
		}
		// One bad item must not fail its neighbours.
		if half := len(calls) / 2; err != nil && half > 0 && ctx.Err() == nil {
			send(lane, calls[:half])
			send(lane, calls[half:])
			return
		}
		for i, c := range calls {
			if c.err = err; err == nil {
				c.out = outs[i]
			}
			close(c.done)
		}
	}
	return send
}

// persist repeats a call for as long as the state service is away or busy.
func persist[Out any](ctx context.Context, rpc func(context.Context) (Out, error)) (Out, error) {
	for {
		attempt, cancel := context.WithTimeout(ctx, callTimeout)
		out, err := rpc(attempt)
		cancel()
		code := status.Code(err)
		transient := code == codes.Unavailable || code == codes.ResourceExhausted || code == codes.DeadlineExceeded || code == codes.Canceled
		if !transient || !loop.Sleep(ctx, retryPause) {
			return out, err
		}
	}
}

func do[In interface{ SizeVT() int }, Out any](b *batch.Batcher[workerv1.Lane, *call[In, Out]], lane workerv1.Lane, in In) (Out, error) {
	c := &call[In, Out]{in: in, done: make(chan struct{})}
	b.Add(lane, c, in.SizeVT())
	<-c.done
	return c.out, c.err
}

// Claim is the sole right to one piece of work. It must end in Report.
type Claim struct {
	*workerv1.Claim
	Lane workerv1.Lane

	desk *Desk
	term int
	// storeTime is what the store's clock showed at some moment between sent and received.
	storeTime      time.Time
	sent, received time.Time
	steps          *workerv1.Timeline
}

// Claim takes those of the ids that are due and free. If it fails, any claims that
// were made all the same are freed, since no heartbeat lists them.
func (d *Desk) Claim(ctx context.Context, lane workerv1.Lane, ids []string) ([]*Claim, error) {
	term, _ := d.lease.state()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	sent := time.Now()
	response, err := d.lease.client.Claim(ctx, &workerv1.ClaimRequest{Worker: d.lease.worker, Ids: ids, Lane: lane})
	if err != nil {
		return nil, fmt.Errorf("claim work: %w", err)
	}
	claims, received := make([]*Claim, len(response.GetClaims())), time.Now()
	var route *workerv1.Route
	for i, c := range response.GetClaims() {
		if m := c.GetManaged(); m != nil && m.GetProblem() == "" {
			route = cmp.Or(m.GetRoute(), route)
			m.Route = route
		}
		d.lease.list(c.GetToken(), true)
		claims[i] = &Claim{Claim: c, Lane: lane, desk: d, term: term, storeTime: response.GetNow().AsTime(), sent: sent, received: received}
	}
	return claims, nil
}

// Now returns the time by the store's clock. It may be a little early, never late.
func (c *Claim) Now() time.Time { return c.storeTime.Add(time.Since(c.received)) }

// Latest is Now, but may be a little late, and is never early.
func (c *Claim) Latest() time.Time { return c.storeTime.Add(time.Since(c.sent)) }

// Live reports whether the lease has held ever since the claim. If not, another
// worker may have the work, and no call may start.
func (c *Claim) Live() bool {
	if failpoint.Planted(failpoint.NoFencing) {
		return true
	}
	term, _ := c.desk.lease.state()
	return term != 0 && term == c.term
}

// Mark makes progress durable, and asks to make the write of an intent, which may be nil.
func (c *Claim) Mark(traceparent string, progress *workerv1.Progress, intent *workerv1.Intent) (*workerv1.MarkResult, error) {
	defer c.Took("mark", time.Now())
	return do(&c.desk.marks, c.Lane, &workerv1.Mark{
		Id: c.GetId(), Token: c.GetToken(), Traceparent: traceparent, Progress: progress, Kind: c.GetManaged().GetKind(), Intent: intent,
	})
}

// Owner names the other resource that holds a ledger's thing, if one does.
func (c *Claim) Owner(l *workerv1.Ledger) (string, error) {
	result, err := do(&c.desk.marks, c.Lane, &workerv1.Mark{Id: c.GetId(), Token: c.GetToken(), Progress: &workerv1.Progress{Ledger: l}, Probe: true})
	return result.GetOwner(), err
}

// Report records how the work ended, and frees the claim even if that fails.
func (c *Claim) Report(report *workerv1.Report) error {
	defer c.desk.lease.list(c.GetToken(), false)
	report.Id, report.Token = c.GetId(), c.GetToken()
	if report.GetOutcome() != nil || report.GetSynced() != nil {
		report.Timing = &workerv1.Timing{DueTime: c.GetDueTime(), Lane: c.Lane, Attempts: c.GetAttempts(), Timeline: c.timeline()}
	}
	_, err := do(&c.desk.reports, c.Lane, report)
	return err
}
