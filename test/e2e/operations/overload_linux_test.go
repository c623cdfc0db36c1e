package operations_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/testbin"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

const mebibyte = 1 << 20

// replica is a state service without workers. It is built like a release, since the race detector multiplies memory
// use. GOGC=100 lets the heap grow to twice the live data instead of the usual five times, which makes a memory cap a
// stricter test. Its connections do not retry.
type replica struct {
	*e2e.Setpoint
	admin, worker *grpc.ClientConn
	api           apiv1.ResourceServiceClient
}

func newReplica(t *testing.T) *replica {
	t.Helper()
	s, err := stack.Start(t.Context(), stack.Options{
		Binary: testbin.Setpoint(t), Dir: t.TempDir(), DatabaseURL: pgtest.Database(t), Env: []string{"GOGC=100"},
	})
	if err != nil {
		t.Fatal(err)
	}
	r := &replica{Setpoint: &e2e.Setpoint{Stack: s, T: t}}
	t.Cleanup(r.StopAndCheckLogs)
	r.admin, r.worker = r.dial(s.AdminToken), r.dial(s.WorkerToken)
	r.api = apiv1.NewResourceServiceClient(r.admin)
	return r
}

func (r *replica) dial(token string) *grpc.ClientConn {
	conn, err := rpc.Dial(r.State.Address, token)
	r.Must(err)
	r.T.Cleanup(func() { _ = conn.Close() })
	return conn
}

// peakUnder returns the replica's peak memory so far, which must be under a cap.
func (r *replica) peakUnder(limit int, when string) int {
	r.T.Helper()
	peak, err := r.State.PeakMemory()
	r.Must(err)
	r.T.Logf("peak memory %s: %d MiB", when, peak/mebibyte)
	if peak > limit {
		r.T.Fatalf("the peak memory %s is %d MiB, want at most %d", when, peak/mebibyte, limit/mebibyte)
	}
	return peak
}

// stall runs a statement that takes a lock, and keeps the lock until resume is called.
func (r *replica) stall(lock string) (resume func()) {
	conn, err := pgx.Connect(r.T.Context(), r.DatabaseURL)
	r.Must(err)
	resume = func() { _ = conn.Close(context.Background()) }
	r.T.Cleanup(resume)
	_, err = conn.Exec(r.T.Context(), "BEGIN; "+lock)
	r.Must(err)
	return resume
}

// send starts a call, and returns a function that waits for the response.
func (r *replica) send(conn *grpc.ClientConn, method string, request, response proto.Message) (await func()) {
	stream, err := conn.NewStream(r.T.Context(), &grpc.StreamDesc{}, method)
	r.Must(err)
	r.Must(stream.SendMsg(request))
	return func() {
		r.T.Helper()
		r.Must(stream.RecvMsg(response))
	}
}

// flood is a set of concurrent calls.
type flood struct {
	*e2e.Setpoint
	answers  chan answer
	pending  int
	accepted []int
}

type answer struct {
	call int
	err  error
}

// flood makes concurrent calls while the store is blocked. It returns once all have been refused except those that fit
// in the in-flight budget.
func (r *replica) flood(calls, fit int, call func(ctx context.Context, i int) error) *flood {
	r.T.Helper()
	f := &flood{Setpoint: r.Setpoint, answers: make(chan answer, calls), pending: calls}
	ctx, cancel := context.WithTimeout(r.T.Context(), e2e.Patience)
	var callers sync.WaitGroup
	r.T.Cleanup(func() { cancel(); callers.Wait() })
	for i := range calls {
		callers.Go(func() { f.answers <- answer{i, call(ctx, i)} })
	}
	f.awaitAllBut(fit)
	if len(f.accepted) > 0 {
		r.T.Fatalf("%d calls were acknowledged by a store that has stalled", len(f.accepted))
	}
	return f
}

func (f *flood) awaitAllBut(left int) {
	f.T.Helper()
	for ; f.pending > left; f.pending-- {
		if a := <-f.answers; a.err == nil {
			f.accepted = append(f.accepted, a.call)
		} else if status.Code(a.err) != codes.ResourceExhausted || reasonOf(a.err) != "OVERLOADED" {
			f.T.Fatalf("a call failed with %v, want OVERLOADED", a.err)
		}
	}
}

// end returns the calls that worked, of which there must be some.
func (f *flood) end() []int {
	f.T.Helper()
	f.awaitAllBut(0)
	if len(f.accepted) == 0 {
		f.T.Fatal("every call was refused")
	}
	return f.accepted
}

func reasonOf(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.GetReason()
		}
	}
	return ""
}

func secretOf(name, value string) *apiv1.ApplyRequest {
	return &apiv1.ApplyRequest{Resources: []*apiv1.Resource{{
		ApiVersion: "v1", Kind: "Secret", Metadata: &apiv1.Metadata{Name: name},
		StringData: map[string]string{"value": value},
	}}}
}

func TestTenTimesTheWritesThatFitAreRefusedInBoundedMemoryAndWorkersGetThrough(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	ctx := t.Context()
	work := workerv1.NewWorkServiceClient(r.worker)
	heartbeat := func(tokens ...string) {
		_, err := work.Heartbeat(ctx,
			&workerv1.HeartbeatRequest{Worker: "w", Lease: durationpb.New(time.Hour), Tokens: tokens})
		r.Must(err)
	}
	heartbeat()
	r.Apply(e2e.Manifest("setpoint.dev/v1", "Provider", "toys", `address: "toys.invalid:1"`))

	// The budgets of 48 MiB for large requests and 24 MiB for small ones admit this many.
	sizes := []struct {
		value string
		fit   int
	}{{strings.Repeat("L", 1_000_000), 50}, {strings.Repeat("s", 60_000), 370}}
	// Each round offers 700 MB.
	const memoryCap = 640 * mebibyte
	acknowledged := map[string]string{}
	// overload fills every budget for writes and calls meanwhile. It then unblocks the store, and calls the function
	// that meanwhile returned.
	overload := func(round string, meanwhile func() (afterwards func())) {
		resume := r.stall("SELECT FROM store FOR UPDATE")
		name := func(size, i int) string { return fmt.Sprintf("%s-%d-%d", round, size, i) }
		var floods []*flood
		for s, size := range sizes {
			floods = append(floods, r.flood(10*size.fit, size.fit, func(ctx context.Context, i int) error {
				_, err := r.api.Apply(ctx, secretOf(name(s, i), size.value))
				return err
			}))
		}
		afterwards := meanwhile()
		r.Get("provider/toys")
		r.peakUnder(memoryCap, "with the store stalled in the "+round+" round")
		resume()
		afterwards()
		for s, f := range floods {
			for _, i := range f.end() {
				acknowledged[name(s, i)] = sizes[s].value
			}
		}
	}

	var claimed workerv1.ClaimResponse
	overload("first", func() func() {
		claim := &workerv1.ClaimRequest{Worker: "w", Ids: []string{r.Get("provider/toys").GetMetadata().GetUid()}}
		await := r.send(r.worker, workerv1.WorkService_Claim_FullMethodName, claim, &claimed)
		heartbeat()
		return await
	})
	if len(claimed.GetClaims()) != 1 {
		t.Fatalf("the worker got the claims %v, want one", claimed.GetClaims())
	}
	r.peakUnder(memoryCap, "after the first round")

	claim := claimed.GetClaims()[0]
	overload("second", func() func() {
		awaitReport := r.send(r.worker, workerv1.WorkService_Report_FullMethodName,
			&workerv1.ReportRequest{Reports: []*workerv1.Report{{
				Id: claim.GetId(), Token: claim.GetToken(), Result: &workerv1.Report_Described{Described: &workerv1.Described{
					Provider:   claim.GetRegistration().GetProvider(),
					Generation: claim.GetRegistration().GetGeneration(),
					Description: &providerv1.DescribeResponse{Kinds: []*providerv1.Kind{{
						ApiVersion: "toys.example/v1", Kind: "Toy", ForProviderSchema: "{}",
						Traits: &providerv1.Traits{FoundBy: providerv1.FoundBy_FOUND_BY_NAME},
					}}},
				}},
			}}}, &workerv1.ReportResponse{})
		heartbeat(claim.GetToken())
		awaitFreeze := r.send(r.admin, apiv1.ResourceService_Freeze_FullMethodName,
			&apiv1.FreezeRequest{Scope: &apiv1.FreezeScope{Scope: &apiv1.FreezeScope_Namespace{Namespace: "default"}}},
			&apiv1.FreezeResponse{})
		return func() { awaitReport(); awaitFreeze() }
	})
	r.peakUnder(memoryCap, "after the second round")
	if provider := r.Get("provider/toys"); !client.IsReady(provider) {
		t.Errorf("the report was not recorded: %s", provider.GetStatus())
	}

	r.Equal("the secrets in the store", e2e.Query(t, r.DatabaseURL,
		"SELECT string_agg(split_part(key, '/', 3), ' ' ORDER BY key) FROM resources WHERE key LIKE 'secret/%'"),
		strings.Join(slices.Sorted(maps.Keys(acknowledged)), " "))
	for name, value := range acknowledged {
		if r.Get("secret/" + name).GetStringData()["value"] != value {
			t.Errorf("secret/%s was acknowledged, and has another value", name)
		}
	}
}

func TestMemoryDoesNotGrowWithTheCallsThatAreRefused(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.stall("SELECT FROM store FOR UPDATE")
	// One of these requests fills the budget for large requests.
	request := &apiv1.ApplyRequest{}
	for i := range 30 {
		request.Resources = append(request.Resources,
			secretOf(fmt.Sprint("s", i), strings.Repeat("x", 1_000_000)).GetResources()...)
	}
	apply := encoded(t, request)
	call := func(ctx context.Context, _ int) error {
		return apply.send(ctx, r.admin, apiv1.ResourceService_Apply_FullMethodName)
	}
	r.flood(10, 1, call)
	r.peakUnder(250*mebibyte, "at 10 times")
	r.flood(100, 1, call)
	r.peakUnder(250*mebibyte, "at 100 times, which is 3 GB")
}

func TestReadsOverTheirBudgetAreRefusedAndWritesAreNot(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	resume := r.stall("LOCK TABLE events")
	// Each request is padded, so that only a few are needed to fill the budget of 16 MiB.
	list := encoded(t, &apiv1.ListEventsRequest{Ref: &apiv1.ResourceRef{Kind: "secret", Name: "s"}})
	list = padded(list, 60_000)
	const fit = 246
	f := r.flood(10*fit, fit, func(ctx context.Context, _ int) error {
		return list.send(ctx, r.admin, apiv1.ResourceService_ListEvents_FullMethodName)
	})
	r.peakUnder(200*mebibyte, "with reads stalled")
	await := r.send(r.admin, apiv1.ResourceService_Apply_FullMethodName, secretOf("s", "v"), &apiv1.ApplyResponse{})
	resume()
	await()
	f.end()
}
