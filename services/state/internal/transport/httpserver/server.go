// Package httpserver serves the public API over HTTP and JSON. Each call passes through the same guard, and reaches the
// same operation, as over gRPC. It contains no use case.
//
// It sets and reads no cookie and sends no CORS header, so a web page cannot use a visitor's access.
package httpserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/internal/resource/suggest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/transport/guard"
	"github.com/setpoint/setpoint/services/state/internal/transport/inflight"
)

const (
	openAPIPath = "/openapi.json"

	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	pingInterval   = 20 * time.Second
	drainTimeout   = 10 * time.Second
	maxHeaderBytes = 64 << 10
)

// Config is what the server needs.
type Config struct {
	Operations []control.Operation
	Guard      *guard.Guard
	Tracer     trace.Tracer
}

type server struct {
	Config
	routes  []route
	openAPI func() ([]byte, error)
	mux     *runtime.ServeMux
	// running is read-locked by each handler.
	running sync.RWMutex
}

// Serve answers requests until ctx ends. Those in progress then get a few seconds to finish.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	s, err := newServer(config)
	if err != nil {
		return err
	}
	web := &http.Server{
		Handler: s, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		HTTP2: &http.HTTP2Config{
			// A request that is waiting to be read buffers at most this much.
			MaxReceiveBufferPerStream: inflight.SmallRequest,
			SendPingTimeout:           pingInterval, WriteByteTimeout: writeTimeout,
		},
		// The server's log would record a failed handshake for every TCP probe, in its own format.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	served := make(chan error, 1)
	go func() { served <- web.Serve(listener) }()
	select {
	case err = <-served:
	case <-ctx.Done():
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		_ = web.Shutdown(draining) // Close ends whatever is left.
		err = <-served
	}
	_ = web.Close()
	s.running.Lock() // Close does not wait for the handlers, which use the store.
	defer s.running.Unlock()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return fmt.Errorf("serve HTTP on %s: %w", listener.Addr(), err)
}

func newServer(config Config) (*server, error) {
	routes, err := newRoutes(config.Operations)
	if err != nil {
		return nil, err
	}
	s := &server{Config: config, routes: routes}
	s.openAPI = sync.OnceValues(func() ([]byte, error) { return describe(routes) })
	unmatched := func(
		_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, _ int,
	) {
		newExchange(w, r).finish(noRoute(r, ""))
	}
	s.mux = runtime.NewServeMux(
		runtime.WithRoutingErrorHandler(unmatched),
		// By default a POST of a form could stand for another method, and an escaped slash would separate segments.
		runtime.WithDisablePathLengthFallback(), runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved))

	handlers := map[string]map[string]runtime.HandlerFunc{openAPIPath: {http.MethodGet: s.serveOpenAPI}}
	for _, r := range routes {
		if handlers[r.path] == nil {
			handlers[r.path] = map[string]runtime.HandlerFunc{}
		}
		handlers[r.path][r.method] = s.handler(r)
	}
	// The mux prefers the pattern that it was given last, and in this order a fixed segment comes after a variable.
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(handlers))) {
		for _, method := range []string{
			http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
			http.MethodOptions,
		} {
			handler := handlers[path][method]
			if handler == nil {
				handler = s.wrongMethod(path, strings.Join(slices.Sorted(maps.Keys(handlers[path])), ", "))
			}
			if err := s.mux.HandlePath(method, path, handler); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.running.RLock()
	defer s.running.RUnlock()
	s.mux.ServeHTTP(w, r)
}

func (s *server) handler(route route) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, variables map[string]string) {
		e := newExchange(w, r)
		e.bind(route, variables)
		ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
		ctx, span := s.Tracer.Start(ctx, apiv1.ResourceService_ServiceDesc.ServiceName+"/"+e.binding.op.Name,
			trace.WithSpanKind(trace.SpanKindServer),
			trace.WithAttributes(attribute.String("http.request.method", r.Method), attribute.String("http.route", route.path)))
		defer span.End()
		err := s.Guard.Serve(ctx, e.binding.op, e.secret(), e)
		if fault.Is(err, fault.Internal) || fault.Is(err, fault.Unavailable) {
			span.SetStatus(otelcodes.Error, err.Error())
		}
		e.finish(err)
	}
}

// serveOpenAPI takes any valid token, as gRPC's reflection does.
func (s *server) serveOpenAPI(w http.ResponseWriter, r *http.Request, _ map[string]string) {
	e := newExchange(w, r)
	call := guard.Call{Method: "OpenAPI", Secret: e.secret()}
	e.finish(s.Guard.Run(r.Context(), call, func(context.Context) (err error) {
		e.response, err = s.openAPI()
		return err
	}))
}

func (s *server) wrongMethod(path, allowed string) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, _ map[string]string) {
		e := newExchange(w, r)
		if path == allOfKind && r.Method == http.MethodPost {
			var calls []string
			for _, op := range s.Operations {
				calls = append(calls, callPath(op.Name))
			}
			e.finish(noRoute(r, suggest.DidYouMean(r.URL.Path, calls)))
			return
		}
		w.Header().Set("Allow", allowed)
		advice := ""
		if r.Method == http.MethodPost || r.Method == http.MethodPut {
			advice = "; resources are created and updated with POST /v1/apply"
		}
		e.finish(e.refuse(http.StatusMethodNotAllowed,
			fault.New(fault.Invalid, "%s takes %s, not %s%s", path, allowed, r.Method, advice)))
	}
}

func noRoute(r *http.Request, hint string) error {
	if hint == "" {
		hint = "; GET " + openAPIPath + " describes the API"
	}
	return fault.New(fault.NotFound, "the API has no %s %s%s", r.Method, r.URL.Path, hint)
}
