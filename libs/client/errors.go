package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/internal/platform/secure"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// These errors are for use with errors.Is. Each corresponds to the apiv1.ErrorReason of the same name.
var (
	ErrInvalid          error = cause(apiv1.ErrorReason_ERROR_REASON_INVALID)
	ErrLimitExceeded    error = cause(apiv1.ErrorReason_ERROR_REASON_LIMIT_EXCEEDED)
	ErrNotFound         error = cause(apiv1.ErrorReason_ERROR_REASON_NOT_FOUND)
	ErrConflict         error = cause(apiv1.ErrorReason_ERROR_REASON_CONFLICT)
	ErrBeingDeleted     error = cause(apiv1.ErrorReason_ERROR_REASON_BEING_DELETED)
	ErrProtected        error = cause(apiv1.ErrorReason_ERROR_REASON_PROTECTED)
	ErrInUse            error = cause(apiv1.ErrorReason_ERROR_REASON_IN_USE)
	ErrNotParked        error = cause(apiv1.ErrorReason_ERROR_REASON_NOT_PARKED)
	ErrCursorExpired    error = cause(apiv1.ErrorReason_ERROR_REASON_CURSOR_EXPIRED)
	ErrOverloaded       error = cause(apiv1.ErrorReason_ERROR_REASON_OVERLOADED)
	ErrUnavailable      error = cause(apiv1.ErrorReason_ERROR_REASON_UNAVAILABLE)
	ErrUnauthenticated  error = cause(apiv1.ErrorReason_ERROR_REASON_UNAUTHENTICATED)
	ErrPermissionDenied error = cause(apiv1.ErrorReason_ERROR_REASON_PERMISSION_DENIED)
	ErrNameTaken        error = cause(apiv1.ErrorReason_ERROR_REASON_NAME_TAKEN)
	ErrProviderFailed   error = cause(apiv1.ErrorReason_ERROR_REASON_PROVIDER_FAILED)
)

const (
	errorDomain  = "setpoint.dev"
	reasonPrefix = "ERROR_REASON_"
)

type cause apiv1.ErrorReason

func (c cause) Error() string {
	name := strings.TrimPrefix(apiv1.ErrorReason(c).String(), reasonPrefix)
	return strings.ToLower(strings.ReplaceAll(name, "_", " "))
}

// Error is the error of a failed call. A call whose context ended returns the context's error, wrapped, instead.
type Error struct {
	// Reason is unspecified if the server gave none of Setpoint's reasons.
	Reason  apiv1.ErrorReason
	Message string
	// Violations lists the invalid parts of the request.
	Violations []Violation

	status *status.Status
}

// Violation is a problem with one field of a request.
type Violation struct {
	// Field is a path such as resources[2].spec.forProvider.owner.
	Field       string
	Description string
}

func (e *Error) Error() string { return e.Message }

// Is matches the Err variable that corresponds to e's Reason.
func (e *Error) Is(target error) bool { return target == cause(e.Reason) }

// GRPCStatus lets status.Code and status.FromError read e.
func (e *Error) GRPCStatus() *status.Status { return e.status }

// convertError converts a gRPC error to an error of this package. reached says whether any attempt reached the server.
func (c *Client) convertError(ctx context.Context, err error, reached bool) error {
	s := status.Convert(err)
	e := &Error{Message: s.Message(), status: s}
	for _, detail := range s.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			if detail.GetDomain() == errorDomain {
				e.Reason = apiv1.ErrorReason(apiv1.ErrorReason_value[reasonPrefix+detail.GetReason()])
			}
		case *errdetails.BadRequest:
			for _, v := range detail.GetFieldViolations() {
				e.Violations = append(e.Violations, Violation{Field: v.GetField(), Description: v.GetDescription()})
			}
		}
	}
	_, hasDeadline := ctx.Deadline()
	switch {
	case ctx.Err() != nil && (e.Reason == 0 || transient(e)):
		return fmt.Errorf("call the server at %s: %w", c.address, ctx.Err())
	case s.Code() == codes.DeadlineExceeded && hasDeadline:
		// The server's copy of the deadline can pass a moment before ours.
		return fmt.Errorf("call the server at %s: %w", c.address, context.DeadlineExceeded)
	case s.Code() == codes.Unavailable && e.Reason == 0:
		e.Reason = apiv1.ErrorReason_ERROR_REASON_UNAVAILABLE
		e.Message = c.unreachable(err, reached)
	}
	return e
}

func (c *Client) unreachable(err error, reached bool) string {
	detail := status.Convert(err).Message()
	mismatch := secure.Mismatch(err)
	if mismatch != "" && !reached {
		return fmt.Sprintf("cannot connect to %s: %s", c.address, mismatch)
	}
	if _, inner, ok := strings.Cut(detail, `desc = "`); ok {
		detail = strings.TrimPrefix(strings.TrimSuffix(inner, `"`), "transport: Error while dialing: ")
	}
	if reached {
		return fmt.Sprintf("lost the server at %s (%s); what was sent may have taken effect", c.address, detail)
	}
	return fmt.Sprintf("cannot reach a server at %s (%s); check the address and that the server is running",
		c.address, detail)
}

// interrupted returns the error for a context that ended between attempts. It includes the last failure, which is
// usually the reason that the time ran out.
func interrupted(ctx context.Context, last error) error {
	if last == nil || errors.Is(last, ctx.Err()) {
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ctx.Err(), last)
}
