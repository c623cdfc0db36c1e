package client_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// refuser fails the first three applies. If first is set, it returns that once and then refuses every apply.
type refuser struct {
	apiv1.UnimplementedResourceServiceServer
	first, refusal error

	mu  sync.Mutex
	ids []string
}

func (r *refuser) Apply(_ context.Context, request *apiv1.ApplyRequest) (*apiv1.ApplyResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ids = append(r.ids, request.GetRequestId())
	if len(r.ids) == 1 && r.first != nil {
		return nil, r.first
	}
	if len(r.ids) <= 3 || r.first != nil {
		return nil, r.refusal
	}
	return &apiv1.ApplyResponse{}, nil
}

// applyRefused returns the request id of each attempt at one Apply, and its error.
func applyRefused(t *testing.T, r *refuser) ([]string, error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	apiv1.RegisterResourceServiceServer(server, r)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	c, err := client.New(listener.Addr().String(), "token")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.Close() }()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = c.Apply(ctx, &apiv1.ApplyRequest{})
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ids, err
}

func overloaded(t *testing.T) error {
	t.Helper()
	s, err := status.New(codes.ResourceExhausted, "full").WithDetails(&errdetails.ErrorInfo{
		Domain: "setpoint.dev", Reason: "OVERLOADED",
	})
	if err != nil {
		t.Fatal(err)
	}
	return s.Err()
}

func TestAnOverloadAfterALostAnswerDoesNotClaimThatNothingWasDone(t *testing.T) {
	t.Parallel()
	ids, err := applyRefused(t, &refuser{first: status.Error(codes.Unavailable, "gone"), refusal: overloaded(t)})
	if !errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrOverloaded) || len(ids) < 2 {
		t.Errorf("got %v after %d attempts, want the lost answer's error", err, len(ids))
	}
}

func TestAnOverloadedCallIsRetriedUnderOneRequestID(t *testing.T) {
	ids, err := applyRefused(t, &refuser{refusal: overloaded(t)})
	if err != nil || len(ids) != 4 || ids[0] == "" || !slices.Equal(ids[1:], ids[:3]) {
		t.Errorf("got %v after the attempts %q, want four with one id", err, ids)
	}
}

func TestAMessageThatIsTooLargeForGRPCIsNotRetried(t *testing.T) {
	if ids, err := applyRefused(t, &refuser{
		refusal: status.Error(codes.ResourceExhausted, "larger than max"),
	}); err == nil || len(ids) != 1 {
		t.Errorf("got %v after %d attempts, want an error after one", err, len(ids))
	}
}

func TestADeadlineDuringARetrySaysWhyTheEarlierAttemptFailed(t *testing.T) {
	_, err := applyRefused(t, &refuser{first: overloaded(t), refusal: status.Error(codes.DeadlineExceeded, "late")})
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "full") {
		t.Errorf("got %v, want the deadline and the earlier failure", err)
	}
	if errors.Is(err, client.ErrOverloaded) {
		t.Error("the error promises that nothing was done, although the last attempt had no answer")
	}
}
