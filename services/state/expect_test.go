package state_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform(), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q does not mention %q", text, word)
		}
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// documentedCodes has the gRPC code that the API's documentation gives for each ErrorReason.
var documentedCodes = map[string]codes.Code{
	"PROVIDER_FAILED": codes.FailedPrecondition,
	"INVALID":         codes.InvalidArgument, "LIMIT_EXCEEDED": codes.InvalidArgument, "NOT_FOUND": codes.NotFound,
	"CONFLICT": codes.Aborted, "BEING_DELETED": codes.FailedPrecondition, "PROTECTED": codes.FailedPrecondition,
	"IN_USE": codes.FailedPrecondition, "NOT_PARKED": codes.FailedPrecondition, "CURSOR_EXPIRED": codes.OutOfRange,
	"UNAVAILABLE": codes.Unavailable, "UNAUTHENTICATED": codes.Unauthenticated,
	"PERMISSION_DENIED": codes.PermissionDenied,
}

// refused checks an error's reason, code and message, and returns the fields that it reports as invalid.
func refused(t *testing.T, err error, reason string, words ...string) (fields []string) {
	t.Helper()
	s := grpcstatus.Convert(err)
	got := ""
	for _, detail := range s.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			got = detail.GetDomain() + "/" + detail.GetReason()
		case *errdetails.BadRequest:
			for _, violation := range detail.GetFieldViolations() {
				fields = append(fields, violation.GetField())
			}
		}
	}
	if got != "setpoint.dev/"+reason || s.Code() != documentedCodes[reason] {
		t.Fatalf("got the error %v with the reason %q, want %s", err, got, reason)
	}
	mentions(t, s.Message(), words...)
	return fields
}
