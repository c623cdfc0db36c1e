// Package auth decides, by its token, whether a call may be made.
package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/bearer"
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/fault"
)

const minTokenBytes = 8

// Tokens holds one token for each role.
type Tokens struct {
	// Admin may use the whole public API, and run a node.
	Admin bearer.Token
	// Worker may use the worker protocol, and nothing else.
	Worker bearer.Token
}

// Validate refuses tokens that would not keep the roles apart.
func (t Tokens) Validate() error {
	switch {
	case len(t.Admin) < minTokenBytes || len(t.Worker) < minTokenBytes:
		return fmt.Errorf("the admin token and the worker token each need at least %d characters; make them with: openssl rand -hex 24", minTokenBytes)
	case t.Admin == t.Worker:
		return errors.New("the admin token and the worker token must differ")
	default:
		return nil
	}
}

type actorKey struct{}

// Actor returns the name of whoever makes the call with a context that Check returned.
func Actor(ctx context.Context) string {
	actor, _ := ctx.Value(actorKey{}).(string)
	return actor
}

// Check returns the call's context, with its Actor, if its token allows a method. A
// service that has no rule here is open to no one.
func (t Tokens) Check(ctx context.Context, fullMethod string) (context.Context, error) {
	if bearer.Exempt(fullMethod) {
		return ctx, nil
	}
	presented := bearer.Presented(ctx)
	var role string
	var allowed []string
	switch {
	case presented == "":
		return nil, fault.New(fault.Unauthenticated, `the call has no token; send the header "authorization: Bearer TOKEN"`)
	case t.Admin.Matches(presented):
		role, allowed = "admin", []string{apiv1.ResourceService_ServiceDesc.ServiceName, workerv1.NodeService_ServiceDesc.ServiceName}
	case t.Worker.Matches(presented):
		role, allowed = "worker", []string{workerv1.WorkService_ServiceDesc.ServiceName}
	default:
		return nil, fault.New(fault.Unauthenticated, "the token is not one that this server knows")
	}
	if service, _, _ := strings.Cut(strings.TrimPrefix(fullMethod, "/"), "/"); slices.Contains(allowed, service) || strings.HasPrefix(service, "grpc.reflection.") {
		return context.WithValue(ctx, actorKey{}, role), nil
	}
	return nil, fault.New(fault.PermissionDenied, "the role %s may not call %s", role, fullMethod)
}
