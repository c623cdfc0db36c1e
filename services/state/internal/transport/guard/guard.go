// Package guard is what every call passes through, whatever its transport. It authenticates a call before its request
// is read, admits it to the in-flight limiter, ends it if its token stops being valid, counts it, and turns its error
// or its panic into a status.
package guard

import (
	"context"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/transport/inflight"
)

// RetryHeader says that an earlier attempt of a request was never answered.
const RetryHeader = "setpoint-retry"

// Guard guards the calls of one replica. Its transports share it, and so share the limiter's budgets.
type Guard struct {
	Authenticator *identity.Authenticator
	Limiter       *inflight.Limiter
	// Explain adds the likely cause to an error, such as a full disk.
	Explain func(error) error
	Log     *slog.Logger
	Calls   metrics.Calls
}

// Call is what a transport knows about a call before it reads the request.
type Call struct {
	// Method names the call in metrics and logs, so the caller must not be able to choose it freely.
	Method string
	// Secret is the bearer token, or "".
	Secret string
	// LongLived says that the call lasts until it is ended, as a watch does.
	LongLived bool
	// Open says that the call needs no token. One that it presents is ignored.
	Open bool
}

// Exchange is a transport's side of a call of an operation.
type Exchange interface {
	// Caller adds what the transport knows about the call to its principal.
	Caller(p identity.Principal) control.Caller
	// Receive reads and decodes the request, within the limits of the reservation.
	Receive(ctx context.Context, request proto.Message, reservation *inflight.Reservation) error
	// Send sends one response. A watch that is not being read may return while a Send is still blocked.
	Send(response proto.Message) error
}

type principalKey struct{}

// PrincipalOf returns the caller. The context must come from Run.
func PrincipalOf(ctx context.Context) identity.Principal {
	p, _ := ctx.Value(principalKey{}).(identity.Principal)
	return p
}

// Serve authenticates, authorises and admits a call of an operation. Only then does it read the request and run it.
func (g *Guard) Serve(ctx context.Context, op control.Operation, secret string, exchange Exchange) error {
	call := Call{Method: op.Name, Secret: secret, LongLived: op.Class == control.Watches, Open: op.Open()}
	return g.Run(ctx, call, func(ctx context.Context) error {
		caller := exchange.Caller(PrincipalOf(ctx))
		if err := op.Authorize(caller.Principal); err != nil {
			return err
		}
		reservation, err := g.Limiter.Admit(op.Class)
		defer reservation.Release()
		if err != nil {
			return err
		}
		request := op.NewRequest()
		if err := exchange.Receive(ctx, request, reservation); err != nil {
			return err
		}
		return op.Call(ctx, caller, request, exchange.Send)
	})
}

// Run authenticates a call and runs its handler, which must authorise it. Any error that it returns has a gRPC status.
func (g *Guard) Run(ctx context.Context, call Call, handler func(context.Context) error) (err error) {
	defer func(began time.Time) { g.Calls.Count(ctx, call.Method, began, err) }(time.Now())
	defer func() {
		if r := recover(); r != nil {
			g.Log.ErrorContext(ctx, "a call panicked", "method", call.Method, "panic", r, "stack", string(debug.Stack()))
			err = fault.New(fault.Internal, "the server failed; its log has the details")
		}
	}()

	if err = g.authenticated(ctx, call, handler); err == nil {
		return nil
	}
	err = fault.ToGRPC(g.Explain(err))
	if fault.Is(err, fault.Internal) {
		g.Log.ErrorContext(ctx, "a call failed", "method", call.Method, "error", err)
	}
	return err
}

// authenticated runs a handler with a context that carries its principal. If the call is long-lived, that context is
// cancelled when the principal's token expires or is revoked.
func (g *Guard) authenticated(ctx context.Context, call Call, handler func(context.Context) error) error {
	if call.Open {
		return handler(ctx)
	}
	principal, err := g.Authenticator.Authenticate(ctx, call.Secret)
	if err != nil {
		return err
	}
	ctx = context.WithValue(ctx, principalKey{}, principal)
	if !call.LongLived || !principal.CanExpire() {
		return handler(ctx)
	}

	ctx, end := context.WithCancelCause(ctx)
	var watchdog sync.WaitGroup
	defer watchdog.Wait()
	defer end(nil)
	watchdog.Go(func() { end(g.Authenticator.AwaitExpiry(ctx, principal, call.Secret)) })
	err = handler(ctx)
	if cause := context.Cause(ctx); fault.Is(cause, fault.Unauthenticated) {
		return cause
	}
	return err
}
