package control

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
)

// Operation is a use case in the form in which a transport calls it. Its name is that of the API's method.
type Operation struct {
	Name string
	// Class says which of the in-flight limiter's budgets its calls use.
	Class Class
	// NewRequest returns an empty request to decode into.
	NewRequest func() proto.Message

	roles []identity.Role
	run   func(ctx context.Context, c Caller, request proto.Message, send Sender) error
}

// Sender sends one response. Only a watch sends more than one.
type Sender func(response proto.Message) error

// Class is a group of operations that share an in-flight budget, so that overload in one class blocks no other.
type Class int

// The classes of operation.
const (
	Reads Class = iota
	Writes
	// Stops are pauses and freezes. People use them to stop runaway writes, so they must not queue behind those.
	Stops
	Watches
	// SignIns need no token. They may wait for an issuer, so they share their budget with no other call.
	SignIns
)

// Open reports whether the operation needs no token. Its caller is then the zero Principal.
func (op Operation) Open() bool { return op.Class == SignIns }

// Authorize refuses a principal whose roles may not call the operation. Call does so too, but a transport can use this
// to refuse a request before reading it.
func (op Operation) Authorize(p identity.Principal) error {
	// An identity that no RoleBinding matches needs GetCaller to find out why.
	if op.Open() || op.Name == "GetCaller" && p.Name != "" && len(p.Grants) == 0 {
		return nil
	}
	return p.CheckCall(op.Name, op.roles...)
}

// Call runs the operation, and sends its responses with credentials redacted.
func (op Operation) Call(ctx context.Context, c Caller, request proto.Message, send Sender) error {
	if err := op.Authorize(c.Principal); err != nil {
		return err
	}
	c.operation = op.Name
	if op.Class == Stops {
		// On a connection with bulk traffic it would count as bulk too, and be refused while that fills the store's queue.
		c.Connection = ""
	}
	return op.run(ctx, c, request, send)
}

// Operations returns every operation of the public API, with the roles that may call it.
func (s *Service) Operations() []Operation {
	var (
		admins   = []identity.Role{identity.Admin}
		editors  = []identity.Role{identity.Admin, identity.Editor}
		planners = append(slices.Clip(editors), identity.Planner) // A planner's writes must be dry runs.
		viewers  = append(slices.Clip(planners), identity.Viewer)
		listers  = append(slices.Clip(viewers), identity.Node)
		everyone = append(slices.Clip(listers), identity.Revealer)
	)
	return []Operation{
		unary(s, "Get", Reads, everyone, s.Get),
		unary(s, "ListKinds", Reads, everyone, s.ListKinds),
		unary(s, "GetCaller", Reads, everyone, s.GetCaller),

		unary(s, "List", Reads, listers, s.List),
		unary(s, "ListFreezes", Reads, listers, s.ListFreezes),
		s.watchOperation(listers),

		unary(s, "ListEvents", Reads, viewers, s.ListEvents),
		unary(s, "ListHistory", Reads, viewers, s.ListHistory),
		unary(s, "ListRelations", Reads, viewers, s.ListRelations),
		unary(s, "ListDependants", Reads, viewers, s.ListDependants),
		unary(s, "ListPatched", Reads, viewers, s.ListPatched),
		unary(s, "ListAudit", Reads, viewers, s.ListAudit),
		unary(s, "ListApprovals", Reads, viewers, s.ListApprovals),
		unary(s, "ListActions", Reads, viewers, s.ListActions),
		unary(s, "GetSummary", Reads, viewers, s.GetSummary),
		unary(s, "GetStatus", Reads, viewers, s.GetStatus),

		unary(s, "Plan", Writes, planners, s.Plan),
		unary(s, "Discover", Writes, planners, s.Discover),
		unary(s, "Apply", Writes, planners, s.Apply),
		unary(s, "Delete", Writes, planners, s.Delete),
		unary(s, "Patch", Writes, planners, s.Patch),
		unary(s, "Rollback", Writes, planners, s.Rollback),
		unary(s, "Approve", Writes, planners, s.Approve),
		unary(s, "Move", Writes, planners, s.Move),

		unary(s, "ConvertRecords", Writes, editors, s.ConvertRecords),
		unary(s, "ExportRecords", Writes, editors, s.ExportRecords),
		unary(s, "CancelDelete", Writes, editors, s.CancelDelete),
		unary(s, "Reconcile", Writes, editors, s.Reconcile),
		unary(s, "Resolve", Writes, editors, s.Resolve),
		unary(s, "RotatePassword", Writes, editors, s.RotatePassword),
		unary(s, "Pause", Stops, editors, s.Pause),
		unary(s, "Resume", Writes, editors, s.Resume),
		unary(s, "Freeze", Stops, editors, s.Freeze),
		unary(s, "Unfreeze", Writes, editors, s.Unfreeze),
		unary(s, "ReadLog", Reads, editors, s.ReadLog), // A process may print its Secrets.
		unary(s, "UpdateStatus", Writes, append(slices.Clip(editors), identity.Node), s.UpdateStatus),

		unary(s, "CreateToken", Reads, admins, s.CreateToken),
		unary(s, "ListTokens", Reads, admins, s.ListTokens),
		unary(s, "RevokeToken", Reads, admins, s.RevokeToken),
		unary(s, "ReinstateToken", Reads, admins, s.ReinstateToken),

		unary(s, "CreateSession", Reads, viewers, s.CreateSession),
		unary(s, "ListIssuers", SignIns, nil, s.ListIssuers),
		unary(s, "BeginSignIn", SignIns, nil, s.BeginSignIn),
		unary(s, "FinishSignIn", SignIns, nil, s.FinishSignIn),
		unary(s, "EndSession", SignIns, nil, s.EndSession),
	}
}

// message is a pointer to a generated message type.
type message[T any] interface {
	*T
	proto.Message
}

func unary[T any, Request message[T], Response proto.Message](
	s *Service, name string, class Class, roles []identity.Role,
	useCase func(context.Context, Caller, Request) (Response, error),
) Operation {
	return Operation{
		Name: name, Class: class, roles: roles,
		NewRequest: func() proto.Message { return Request(new(T)) },
		run: func(ctx context.Context, c Caller, request proto.Message, send Sender) error {
			response, err := useCase(ctx, c, request.(Request))
			if err != nil {
				return err
			}
			redact.Response(s.Store.Kinds(), response)
			return send(response)
		},
	}
}

func (s *Service) watchOperation(roles []identity.Role) Operation {
	return Operation{
		Name: "Watch", Class: Watches, roles: roles,
		NewRequest: func() proto.Message { return &apiv1.WatchRequest{} },
		run: func(ctx context.Context, c Caller, request proto.Message, send Sender) error {
			return s.Watch(ctx, c, request.(*apiv1.WatchRequest), send)
		},
	}
}
