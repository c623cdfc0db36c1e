// Package client is the Go client of Setpoint's API.
//
// A call that finds the server unavailable or overloaded is retried for a bounded
// time, and a mutation keeps one request id throughout, so it takes effect at
// most once. A watch resumes across reconnects without gap or repeat. Requests
// are never modified, and a Client is safe for concurrent use.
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

// Client calls one Setpoint server. What the server refuses comes back as an *Error.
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
}

// WithTracerProvider records a span for each call and passes its W3C trace
// context to the server. Without it nothing is traced.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return func(s *settings) { s.tracing = provider }
}

// New returns a client of the server at address, which is HOST:PORT, or several
// with commas between them. It connects on the first call. Calls go to each replica in
// turn, and a DNS name's replicas are followed as they come and go.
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
	return (&Client{address: address, conn: conn}).As(token), nil
}

// As returns a client that presents another token on the same connection, for a program
// that calls on behalf of many. It costs nothing, and closing either closes both.
func (c *Client) As(token string) *Client {
	return &Client{address: c.address, conn: c.conn, api: apiv1.NewResourceServiceClient(bearer.Token(token).On(c.conn))}
}

// Close ends the connection, and with it every call under way.
func (c *Client) Close() error {
	return c.conn.Close()
}

// Apply creates or updates resources, all or nothing.
func (c *Client) Apply(ctx context.Context, request *apiv1.ApplyRequest) (*apiv1.ApplyResponse, error) {
	return call(ctx, c, c.api.Apply, withRequestID(request))
}

// Plan says what an Apply would change outside, from live observations.
func (c *Client) Plan(ctx context.Context, request *apiv1.PlanRequest) (*apiv1.PlanResponse, error) {
	return call(ctx, c, c.api.Plan, request)
}

// Discover returns manifests for the things that exist and have no resource.
func (c *Client) Discover(ctx context.Context, request *apiv1.DiscoverRequest) (*apiv1.DiscoverResponse, error) {
	return call(ctx, c, c.api.Discover, request)
}

// Get returns one resource.
func (c *Client) Get(ctx context.Context, request *apiv1.GetRequest) (*apiv1.GetResponse, error) {
	return call(ctx, c, c.api.Get, request)
}

// List returns one page of resources. Pages returns them all.
func (c *Client) List(ctx context.Context, request *apiv1.ListRequest) (*apiv1.ListResponse, error) {
	return call(ctx, c, c.api.List, request)
}

// Pages yields every page of what selector matches, at least one. Each carries
// the cursor from which a Watch misses nothing. An error ends the sequence.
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

// Delete asks for resources to be removed, all or nothing. To see them go, pass
// the resources of its results to Wait with UntilDeleted.
func (c *Client) Delete(ctx context.Context, request *apiv1.DeleteRequest) (*apiv1.DeleteResponse, error) {
	return call(ctx, c, c.api.Delete, withRequestID(request))
}

// CancelDelete withdraws deletes that have not been carried out.
func (c *Client) CancelDelete(ctx context.Context, request *apiv1.CancelDeleteRequest) (*apiv1.CancelDeleteResponse, error) {
	return call(ctx, c, c.api.CancelDelete, withRequestID(request))
}

// Patch edits one resource's manifest.
func (c *Client) Patch(ctx context.Context, request *apiv1.PatchRequest) (*apiv1.PatchResponse, error) {
	return call(ctx, c, c.api.Patch, withRequestID(request))
}

// UpdateStatus replaces the status of a resource whose kind is external.
func (c *Client) UpdateStatus(ctx context.Context, request *apiv1.UpdateStatusRequest) (*apiv1.UpdateStatusResponse, error) {
	return call(ctx, c, c.api.UpdateStatus, withRequestID(request))
}

// ReadLog returns a piece of what a Pod's container has written.
func (c *Client) ReadLog(ctx context.Context, request *apiv1.ReadLogRequest) (*apiv1.ReadLogResponse, error) {
	return call(ctx, c, c.api.ReadLog, request)
}

// Reconcile asks for a pass now, and returns when that pass has ended.
func (c *Client) Reconcile(ctx context.Context, request *apiv1.ReconcileRequest) (*apiv1.ReconcileResponse, error) {
	return call(ctx, c, c.api.Reconcile, request)
}

// Resolve frees a resource that is parked for a person.
func (c *Client) Resolve(ctx context.Context, request *apiv1.ResolveRequest) (*apiv1.ResolveResponse, error) {
	return call(ctx, c, c.api.Resolve, withRequestID(request))
}

// RotatePassword asks for a new generated password. It is in force once the returned resource is Ready.
func (c *Client) RotatePassword(ctx context.Context, request *apiv1.RotatePasswordRequest) (*apiv1.RotatePasswordResponse, error) {
	return call(ctx, c, c.api.RotatePassword, withRequestID(request))
}

// Pause stops all provider calls for resources. Once it returns, no write starts.
func (c *Client) Pause(ctx context.Context, request *apiv1.PauseRequest) (*apiv1.PauseResponse, error) {
	return call(ctx, c, c.api.Pause, withRequestID(request))
}

// Resume ends pauses.
func (c *Client) Resume(ctx context.Context, request *apiv1.ResumeRequest) (*apiv1.ResumeResponse, error) {
	return call(ctx, c, c.api.Resume, withRequestID(request))
}

// Freeze stops outside writes in a scope. Once it returns, none starts.
func (c *Client) Freeze(ctx context.Context, request *apiv1.FreezeRequest) (*apiv1.FreezeResponse, error) {
	return call(ctx, c, c.api.Freeze, withRequestID(request))
}

// Unfreeze lifts a freeze.
func (c *Client) Unfreeze(ctx context.Context, request *apiv1.UnfreezeRequest) (*apiv1.UnfreezeResponse, error) {
	return call(ctx, c, c.api.Unfreeze, withRequestID(request))
}

// ListFreezes returns the freezes in force.
func (c *Client) ListFreezes(ctx context.Context, request *apiv1.ListFreezesRequest) (*apiv1.ListFreezesResponse, error) {
	return call(ctx, c, c.api.ListFreezes, request)
}

// ListHistory returns a resource's recent generations.
func (c *Client) ListHistory(ctx context.Context, request *apiv1.ListHistoryRequest) (*apiv1.ListHistoryResponse, error) {
	return call(ctx, c, c.api.ListHistory, request)
}

// Rollback makes an earlier spec the next generation.
func (c *Client) Rollback(ctx context.Context, request *apiv1.RollbackRequest) (*apiv1.RollbackResponse, error) {
	return call(ctx, c, c.api.Rollback, withRequestID(request))
}

// Move renames a resource, and leaves its thing untouched.
func (c *Client) Move(ctx context.Context, request *apiv1.MoveRequest) (*apiv1.MoveResponse, error) {
	return call(ctx, c, c.api.Move, withRequestID(request))
}

// ListRelations returns a resource with those that it uses, owns or is used by.
func (c *Client) ListRelations(ctx context.Context, request *apiv1.ListRelationsRequest) (*apiv1.ListRelationsResponse, error) {
	return call(ctx, c, c.api.ListRelations, request)
}

// ListEvents returns a page of events, oldest first.
func (c *Client) ListEvents(ctx context.Context, request *apiv1.ListEventsRequest) (*apiv1.ListEventsResponse, error) {
	return call(ctx, c, c.api.ListEvents, request)
}

// GetStatus says how the installation is doing.
func (c *Client) GetStatus(ctx context.Context, request *apiv1.GetStatusRequest) (*apiv1.GetStatusResponse, error) {
	return call(ctx, c, c.api.GetStatus, request)
}

// GetSummary counts resources by health, and tells how fast they converge and what has drifted.
func (c *Client) GetSummary(ctx context.Context, request *apiv1.GetSummaryRequest) (*apiv1.GetSummaryResponse, error) {
	return call(ctx, c, c.api.GetSummary, request)
}

// ListActions says what the client's token may do to a resource now.
func (c *Client) ListActions(ctx context.Context, request *apiv1.ListActionsRequest) (*apiv1.ListActionsResponse, error) {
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

// withRequestID fills in the id on a shallow copy: a caller who edits a request
// and sends it again must not get the first answer back.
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
