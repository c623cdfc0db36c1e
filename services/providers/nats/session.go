package nats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	dialTimeout  = 3 * time.Second
	pingInterval = 5 * time.Second
	// readTimeout outlasts the 4 s for which a cluster waits on its members in a listing.
	readTimeout = 6 * time.Second
)

// session is one connection. It never reconnects, because the library would then send its buffered requests to
// whichever server answers, before the provider had checked that server's identity.
type session struct {
	conn      *nats.Conn
	apiPrefix string
	// address is the one of the config's that answered.
	address string
	// closed is closed with the connection.
	closed chan struct{}

	mu      sync.Mutex
	waiting map[*waiter]struct{}
}

// waiter is a request that has not been answered.
type waiter struct {
	subject string
	fail    context.CancelCauseFunc
}

func dial(ctx context.Context, options nats.Options, apiPrefix string) (*session, error) {
	s := &session{apiPrefix: apiPrefix, closed: make(chan struct{}), waiting: map[*waiter]struct{}{}}
	options.Name = "setpoint"
	options.AllowReconnect = false
	options.NoRandomize = true
	options.Timeout = dialTimeout
	options.PingInterval = pingInterval
	options.CustomDialer = dialer{ctx}
	options.SkipHostLookup = true
	options.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) { s.denied(err) }
	options.ClosedCB = func(*nats.Conn) { close(s.closed) }
	var err error
	s.conn, err = options.Connect()
	if err == nil {
		s.address = addressOf(s.conn.ConnectedUrl())
	}
	return s, withStableMessage(err)
}

// dialer gives up when its context ends. The library's own takes no context.
type dialer struct{ ctx context.Context }

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(d.ctx, network, address)
}

// denied fails the requests that a permissions error is about. The server reports such an error asynchronously, so
// the request would otherwise wait for its deadline.
func (s *session) denied(err error) {
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return
	}
	cannotSubscribe := strings.Contains(err.Error(), "Subscription to")
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.waiting {
		if cannotSubscribe {
			w.fail(errNoInbox)
		} else if strings.Contains(err.Error(), "Publish to "+strconv.Quote(w.subject)) {
			w.fail(fmt.Errorf("%w to %s; allow that in the user's permissions", errMayNotPublish, w.subject))
		}
	}
}

// request sends one message, and returns its answer.
func (s *session) request(ctx context.Context, subject string, body []byte) ([]byte, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w := &waiter{subject, fail}
	s.mu.Lock()
	s.waiting[w] = struct{}{}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, w)
	}()

	answer, err := s.conn.RequestWithContext(ctx, subject, body)
	switch {
	case err == nil:
		return answer.Data, nil
	case ctx.Err() != nil:
		return nil, withStableMessage(context.Cause(ctx))
	default:
		return nil, withStableMessage(err)
	}
}

// call sends a request, unless it is nil, to an endpoint of the JetStream API, and
// reads the answer into response. JetStream's refusal is an *apiError.
func (s *session) call(ctx context.Context, endpoint string, request, response any) (err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	answer, err := s.request(ctx, s.apiPrefix+endpoint, body)
	if errors.Is(err, nats.ErrNoResponders) {
		return errNoJetStream
	}
	if err != nil {
		return err
	}
	var envelope struct {
		Type  string              `json:"type"`
		Error *jetstream.APIError `json:"error"`
	}
	// A stream whose subjects cover the API's, or any other subscriber, may answer first.
	if json.Unmarshal(answer, &envelope) != nil || !strings.HasPrefix(envelope.Type, "io.nats.jetstream.api.") {
		return fmt.Errorf("something other than JetStream answered on %s; find what subscribes to it", s.apiPrefix+endpoint)
	}
	if envelope.Error != nil {
		return (*apiError)(envelope.Error)
	}
	return json.Unmarshal(answer, response)
}

// read is call for a request that changes nothing.
func (s *session) read(ctx context.Context, endpoint string, request, response any) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return s.call(ctx, endpoint, request, response)
}
