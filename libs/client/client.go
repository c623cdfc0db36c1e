// Package client is the Go client of Setpoint's API.
//
// A call that finds the server unavailable or overloaded is retried for a limited time. A mutation uses the same
// request id in every attempt, so it takes effect at most once. A watch resumes after a reconnect without losing
// or repeating a change. Requests are never modified, and a Client is safe for concurrent use.
package client

import (
	"context"
	"errors"
	"iter"

	"github.com/google/uuid"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/setpoint/setpoint/internal/platform/bearer"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Client calls one Setpoint server. An error from the server is returned as an *Error.
type Client struct {
	address string
	conn    *grpc.ClientConn
	api     apiv1.ResourceServiceClient
}

// Option changes how New sets up a Client.
type Option func(*settings)

type settings struct {
	tracing  trace.TracerProvider
	security secure.Client
	tokens   bearer.Source
}

// WithTracerProvider records a span for each call and passes its W3C trace
// context to the server. Without it nothing is traced.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return func(s *settings) { s.tracing = provider }
}

// WithTokenSource takes the token for each call from a function, in place of the one given to New. It is for tokens
// that expire while the program runs, such as a CI job's. The function must be safe for concurrent use.
func WithTokenSource(source func(context.Context) (string, error)) Option {
	return func(s *settings) { s.tokens = source }
}

// New returns a client of the server at address, which is one HOST:PORT or a comma-separated list. It connects on
// the first call. Calls are balanced over the replicas, and a DNS name is resolved again periodically.
func New(address, token string, options ...Option) (*Client, error) {
	if address == "" {
		return nil, errors.New("connect to Setpoint: no address; give the server's HOST:PORT")
	}
	var s settings
	for _, option := range options {
		option(&s)
	}
	var dial []grpc.DialOption
	if s.tracing != nil {
		dial = append(dial, grpc.WithStatsHandler(otelgrpc.NewClientHandler(
			otelgrpc.WithTracerProvider(s.tracing),
			otelgrpc.WithMeterProvider(noop.NewMeterProvider()),
			otelgrpc.WithPropagators(propagation.TraceContext{}))))
	}
	security, err := secure.Settings{Client: s.security}.Load(nil)
	if err != nil {
		return nil, err
	}
	conn, err := rpc.Peer{Address: address, Security: security}.Dial(dial...)
	if err != nil {
		return nil, err
	}
	if s.tokens != nil {
		return &Client{address: address, conn: conn, api: apiv1.NewResourceServiceClient(s.tokens.On(conn))}, nil
	}
	return (&Client{address: address, conn: conn}).As(token), nil
}

// As returns a client that sends another token on the same connection, for a program that calls on behalf of many
// users. It is cheap, and closing either client closes both.
func (c *Client) As(token string) *Client {
	return &Client{address: c.address, conn: c.conn, api: apiv1.NewResourceServiceClient(bearer.Token(token).On(c.conn))}
}

// Close closes the connection, which cancels the calls in progress.
func (c *Client) Close() error {
	return c.conn.Close()
}

// Apply creates or updates resources atomically.
func (c *Client) Apply(ctx context.Context, request *apiv1.ApplyRequest) (*apiv1.ApplyResponse, error) {
	return call(ctx, c, c.api.Apply, withRequestID(request))
}

// Plan returns the changes that an Apply would make to external resources, based on live observations.
func (c *Client) Plan(ctx context.Context, request *apiv1.PlanRequest) (*apiv1.PlanResponse, error) {
	return call(ctx, c, c.api.Plan, request)
}

// Discover returns manifests for the external resources that no resource manages.
func (c *Client) Discover(ctx context.Context, request *apiv1.DiscoverRequest) (*apiv1.DiscoverResponse, error) {
	return call(ctx, c, c.api.Discover, request)
}

// ConvertRecords has a provider translate another tool's records of external resources.
func (c *Client) ConvertRecords(
	ctx context.Context, request *apiv1.ConvertRecordsRequest,
) (*apiv1.ConvertRecordsResponse, error) {
	return call(ctx, c, c.api.ConvertRecords, request)
}

// ExportRecords returns resources in the form of another tool, with their secrets.
func (c *Client) ExportRecords(
	ctx context.Context, request *apiv1.ExportRecordsRequest,
) (*apiv1.ExportRecordsResponse, error) {
	return call(ctx, c, c.api.ExportRecords, request)
}

// Get returns one resource.
func (c *Client) Get(ctx context.Context, request *apiv1.GetRequest) (*apiv1.GetResponse, error) {
	return call(ctx, c, c.api.Get, request)
}

// List returns one page of resources. Pages returns them all.
func (c *Client) List(ctx context.Context, request *apiv1.ListRequest) (*apiv1.ListResponse, error) {
	return call(ctx, c, c.api.List, request)
}

// Pages yields every page of the resources that selector matches, and always at least one. Each page has a cursor
// from which a Watch misses no change. An error ends the sequence.
func (c *Client) Pages(ctx context.Context, selector *apiv1.Selector) iter.Seq2[*apiv1.ListResponse, error] {
	return func(yield func(*apiv1.ListResponse, error) bool) {
		for token := ""; ; {
			page, err := c.List(ctx, &apiv1.ListRequest{Selector: selector, PageSize: limits.PageSize, PageToken: token})
			token = page.GetNextPageToken()
			if !yield(page, err) || token == "" {
				return
			}
		}
	}
}

// Delete requests the deletion of resources atomically. To wait until they are gone, pass the resources of its
// results to Wait with UntilDeleted.
func (c *Client) Delete(ctx context.Context, request *apiv1.DeleteRequest) (*apiv1.DeleteResponse, error) {
	return call(ctx, c, c.api.Delete, withRequestID(request))
}

// CancelDelete cancels deletes that have not been carried out yet.
func (c *Client) CancelDelete(
	ctx context.Context, request *apiv1.CancelDeleteRequest,
) (*apiv1.CancelDeleteResponse, error) {
	return call(ctx, c, c.api.CancelDelete, withRequestID(request))
}

// Patch edits one resource's manifest.
func (c *Client) Patch(ctx context.Context, request *apiv1.PatchRequest) (*apiv1.PatchResponse, error) {
	return call(ctx, c, c.api.Patch, withRequestID(request))
}

// UpdateStatus replaces the status of a resource whose kind is external.
func (c *Client) UpdateStatus(
	ctx context.Context, request *apiv1.UpdateStatusRequest,
) (*apiv1.UpdateStatusResponse, error) {
	return call(ctx, c, c.api.UpdateStatus, withRequestID(request))
}

// ReadLog returns a part of the log of a Pod's container.
func (c *Client) ReadLog(ctx context.Context, request *apiv1.ReadLogRequest) (*apiv1.ReadLogResponse, error) {
	return call(ctx, c, c.api.ReadLog, request)
}

// Reconcile asks for a pass now, and returns when that pass has ended.
func (c *Client) Reconcile(ctx context.Context, request *apiv1.ReconcileRequest) (*apiv1.ReconcileResponse, error) {
	return call(ctx, c, c.api.Reconcile, request)
}

// Resolve lets a parked resource continue.
func (c *Client) Resolve(ctx context.Context, request *apiv1.ResolveRequest) (*apiv1.ResolveResponse, error) {
	return call(ctx, c, c.api.Resolve, withRequestID(request))
}

// RotatePassword requests a new generated password. It is in effect once the returned resource is Ready.
func (c *Client) RotatePassword(
	ctx context.Context, request *apiv1.RotatePasswordRequest,
) (*apiv1.RotatePasswordResponse, error) {
	return call(ctx, c, c.api.RotatePassword, withRequestID(request))
}

// Pause stops all provider calls for resources. Once it returns, no write starts.
func (c *Client) Pause(ctx context.Context, request *apiv1.PauseRequest) (*apiv1.PauseResponse, error) {
	return call(ctx, c, c.api.Pause, withRequestID(request))
}

// Resume resumes paused resources.
func (c *Client) Resume(ctx context.Context, request *apiv1.ResumeRequest) (*apiv1.ResumeResponse, error) {
	return call(ctx, c, c.api.Resume, withRequestID(request))
}

// Freeze stops external writes in a scope. Once it returns, no write starts.
func (c *Client) Freeze(ctx context.Context, request *apiv1.FreezeRequest) (*apiv1.FreezeResponse, error) {
	return call(ctx, c, c.api.Freeze, withRequestID(request))
}

// Unfreeze lifts a freeze.
func (c *Client) Unfreeze(ctx context.Context, request *apiv1.UnfreezeRequest) (*apiv1.UnfreezeResponse, error) {
	return call(ctx, c, c.api.Unfreeze, withRequestID(request))
}

// ListFreezes returns the active freezes.
func (c *Client) ListFreezes(
	ctx context.Context, request *apiv1.ListFreezesRequest,
) (*apiv1.ListFreezesResponse, error) {
	return call(ctx, c, c.api.ListFreezes, request)
}

// ListHistory returns a resource's recent generations.
func (c *Client) ListHistory(
	ctx context.Context, request *apiv1.ListHistoryRequest,
) (*apiv1.ListHistoryResponse, error) {
	return call(ctx, c, c.api.ListHistory, request)
}

// Rollback restores an earlier spec as a new generation.
func (c *Client) Rollback(ctx context.Context, request *apiv1.RollbackRequest) (*apiv1.RollbackResponse, error) {
	return call(ctx, c, c.api.Rollback, withRequestID(request))
}

// Move renames a resource, and leaves its external resource untouched.
func (c *Client) Move(ctx context.Context, request *apiv1.MoveRequest) (*apiv1.MoveResponse, error) {
	return call(ctx, c, c.api.Move, withRequestID(request))
}

// ListRelations returns a resource with those that it uses, owns or is used by.
func (c *Client) ListRelations(
	ctx context.Context, request *apiv1.ListRelationsRequest,
) (*apiv1.ListRelationsResponse, error) {
	return call(ctx, c, c.api.ListRelations, request)
}

// ListEvents returns a page of events, oldest first.
func (c *Client) ListEvents(ctx context.Context, request *apiv1.ListEventsRequest) (*apiv1.ListEventsResponse, error) {
	return call(ctx, c, c.api.ListEvents, request)
}

// GetStatus returns the system status.
func (c *Client) GetStatus(ctx context.Context, request *apiv1.GetStatusRequest) (*apiv1.GetStatusResponse, error) {
	return call(ctx, c, c.api.GetStatus, request)
}

// GetSummary counts resources by health, and reports how fast they converge and which have drifted.
func (c *Client) GetSummary(ctx context.Context, request *apiv1.GetSummaryRequest) (*apiv1.GetSummaryResponse, error) {
	return call(ctx, c, c.api.GetSummary, request)
}

// ListActions returns the actions that the client's token is currently allowed to take on a resource.
func (c *Client) ListActions(
	ctx context.Context, request *apiv1.ListActionsRequest,
) (*apiv1.ListActionsResponse, error) {
	return call(ctx, c, c.api.ListActions, request)
}

// ListKinds returns the registered kinds.
func (c *Client) ListKinds(ctx context.Context, request *apiv1.ListKindsRequest) (*apiv1.ListKindsResponse, error) {
	return call(ctx, c, c.api.ListKinds, request)
}

type mutation interface {
	proto.Message
	GetRequestId() string
}

// withRequestID returns a shallow copy of the request with a new id, unless it has one. The original is not
// changed, because a caller who edits it and sends it again must not get the first response back.
func withRequestID[R mutation](request R) R {
	if request.GetRequestId() != "" {
		return request
	}
	filled := request.ProtoReflect().New()
	request.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		filled.Set(field, v)
		return true
	})
	filled.Set(filled.Descriptor().Fields().ByName("request_id"), protoreflect.ValueOfString(uuid.NewString()))
	return filled.Interface().(R) //nolint:forcetypeassert // New returns the type that it was called on.
}
