// Package fault defines the errors that callers of the state service see. It is the only place that maps them to
// gRPC statuses, and it keeps each status small enough for any client.
package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// The reasons for which a call fails.
const (
	Invalid          = apiv1.ErrorReason_ERROR_REASON_INVALID
	LimitExceeded    = apiv1.ErrorReason_ERROR_REASON_LIMIT_EXCEEDED
	NotFound         = apiv1.ErrorReason_ERROR_REASON_NOT_FOUND
	Conflict         = apiv1.ErrorReason_ERROR_REASON_CONFLICT
	BeingDeleted     = apiv1.ErrorReason_ERROR_REASON_BEING_DELETED
	Protected        = apiv1.ErrorReason_ERROR_REASON_PROTECTED
	InUse            = apiv1.ErrorReason_ERROR_REASON_IN_USE
	NotParked        = apiv1.ErrorReason_ERROR_REASON_NOT_PARKED
	CursorExpired    = apiv1.ErrorReason_ERROR_REASON_CURSOR_EXPIRED
	Overloaded       = apiv1.ErrorReason_ERROR_REASON_OVERLOADED
	Unavailable      = apiv1.ErrorReason_ERROR_REASON_UNAVAILABLE
	Unauthenticated  = apiv1.ErrorReason_ERROR_REASON_UNAUTHENTICATED
	PermissionDenied = apiv1.ErrorReason_ERROR_REASON_PERMISSION_DENIED
	NameTaken        = apiv1.ErrorReason_ERROR_REASON_NAME_TAKEN
	ProviderFailed   = apiv1.ErrorReason_ERROR_REASON_PROVIDER_FAILED
	Internal         = apiv1.ErrorReason_ERROR_REASON_INTERNAL
)

// An error is sent in a gRPC trailer, and many clients accept only small trailers.
const (
	maxViolations  = 20
	maxInMessage   = 3
	maxTextBytes   = 600
	maxMessageSize = 2000
)

// Error is a failure that is reported to the caller.
type Error struct {
	Reason     apiv1.ErrorReason
	Message    string
	Violations []Violation
}

// Violation is one problem with one resource of a request.
type Violation struct {
	Reason apiv1.ErrorReason
	// Index is the resource's position in the request, or NotInRequest. Resource is its short name.
	Index    int
	Resource string
	// Field is a path in the manifest, or "" for the resource as a whole.
	Field   string
	Problem string
}

// NotInRequest is the Index of a resource that the request does not name.
const NotInRequest = -1

// New returns an error with a formatted message.
func New(reason apiv1.ErrorReason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Is reports whether err is an Error with that reason.
func Is(err error, reason apiv1.ErrorReason) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Reason == reason
}

// Field returns a violation of one field, for the reason Invalid.
func Field(path, problem string) Violation {
	return Violation{Reason: Invalid, Field: path, Problem: problem}
}

// List collects the violations of a request.
type List []Violation

// Add records violations of the resource at an index.
func (l *List) Add(index int, resource string, violations ...Violation) {
	for _, v := range violations {
		v.Index = index
		v.Resource = resource
		*l = append(*l, v)
	}
}

// Full reports whether more violations would go unreported.
func (l List) Full() bool { return len(l) >= maxViolations }

// Err returns nil for no violations, or an error with the reason of the first.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	var lines []string
	for _, v := range l[:min(len(l), maxInMessage)] {
		lines = append(lines, v.String())
	}
	if len(l) > maxInMessage {
		lines = append(lines, "and more")
	}
	return &Error{Reason: l[0].Reason, Message: strings.Join(lines, "\n"), Violations: l[:min(len(l), maxViolations)]}
}

func (v Violation) String() string {
	var parts []string
	for _, part := range []string{v.Resource, v.Field, v.Problem} {
		if part != "" {
			parts = append(parts, clip(part, maxTextBytes))
		}
	}
	return strings.Join(parts, ": ")
}

func (e *Error) Error() string { return e.Message }

// GRPCStatus returns the error as the API documents it.
func (e *Error) GRPCStatus() *status.Status {
	s := status.New(code(e.Reason), clip(e.Message, maxMessageSize))
	info := &errdetails.ErrorInfo{Domain: "setpoint.dev", Reason: reasonName(e.Reason)}
	if detailed, err := s.WithDetails(info); err == nil {
		s = detailed
	}
	// Clients show the violations instead of the message, so they are sent only if they cover all of it.
	if len(e.Violations) == 0 ||
		slices.ContainsFunc(e.Violations, func(v Violation) bool { return v.Index == NotInRequest }) {
		return s
	}
	request := &errdetails.BadRequest{}
	for _, v := range e.Violations {
		request.FieldViolations = append(request.FieldViolations, &errdetails.BadRequest_FieldViolation{
			Field:       fieldpath.Join(fieldpath.Index("resources", v.Index), clip(v.Field, maxTextBytes)),
			Description: clip(v.Problem, maxTextBytes),
			Reason:      reasonName(v.Reason),
		})
	}
	if detailed, err := s.WithDetails(request); err == nil {
		s = detailed
	}
	return s
}

// Encode returns the error in its wire format, which Decode reads.
func (e *Error) Encode() ([]byte, error) { return proto.Marshal(e.GRPCStatus().Proto()) }

// Decode returns an error that looks the same to a caller as the one that was encoded.
func Decode(encoded []byte) error {
	s := status.New(codes.Internal, "").Proto()
	if err := proto.Unmarshal(encoded, s); err != nil {
		return err
	}
	return status.ErrorProto(s)
}

// ToGRPC converts any error from a handler to the form that callers receive.
func ToGRPC(err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	if _, ok := status.FromError(err); ok {
		return err
	}
	return New(Internal, "%v", err)
}

func reasonName(reason apiv1.ErrorReason) string {
	return strings.TrimPrefix(reason.String(), "ERROR_REASON_")
}

func code(reason apiv1.ErrorReason) codes.Code {
	switch reason {
	case Invalid, LimitExceeded:
		return codes.InvalidArgument
	case NotFound:
		return codes.NotFound
	case Conflict:
		return codes.Aborted
	case BeingDeleted, Protected, InUse, NotParked, ProviderFailed:
		return codes.FailedPrecondition
	case NameTaken:
		return codes.AlreadyExists
	case CursorExpired:
		return codes.OutOfRange
	case Overloaded:
		return codes.ResourceExhausted
	case Unavailable:
		return codes.Unavailable
	case Unauthenticated:
		return codes.Unauthenticated
	case PermissionDenied:
		return codes.PermissionDenied
	default:
		return codes.Internal
	}
}

func clip(text string, size int) string {
	if len(text) > size {
		text = text[:size] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
