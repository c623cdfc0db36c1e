package nats

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/singleflight"

	"github.com/setpoint/setpoint/libs/provider"
)

// connectTimeout covers trying the URLs and asking who answered.
const connectTimeout = 12 * time.Second

// server is the client of one target.
type server struct {
	config  config
	options nats.Options
	target  string

	consumers consumerIndex
	waiting   waitlist

	current atomic.Pointer[session]
	// redial lets all callers that find the session closed share one attempt to reconnect.
	redial   singleflight.Group
	lifetime context.Context
	end      context.CancelFunc
	// dialing is held during that attempt, so that Close can wait for it.
	dialing sync.Mutex
}

func connect(ctx context.Context, c config) (*server, error) {
	options, err := c.options()
	if err != nil {
		return nil, provider.Terminal(fmt.Errorf("read the ProviderConfig: %w", err))
	}
	s := &server{config: c, options: options}
	first, target, err := s.dialAndIdentify(ctx)
	if err != nil {
		return nil, err
	}
	s.target = target
	s.current.Store(first)
	s.lifetime, s.end = context.WithCancel(context.Background())
	return s, nil
}

func (s *server) Target() string { return s.target }

func (s *server) Close() {
	s.end()
	s.dialing.Lock()
	defer s.dialing.Unlock()
	s.current.Load().conn.Close()
}

// dialAndIdentify opens a session, and says which target it leads to.
func (s *server) dialAndIdentify(ctx context.Context) (opened *session, target string, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if opened, err = dial(ctx, s.options, s.config.apiPrefix()); err == nil {
		if target, err = identify(ctx, opened, s.config.Installation); err == nil {
			return opened, target, nil
		}
		opened.conn.Close()
	}
	return nil, "", provider.ConnectFailed(provider.Retry(fmt.Errorf("connect to %s: %w", s.config.URL, err)))
}

// open returns a new session, or ErrTargetChanged if it leads to another target.
func (s *server) open(ctx context.Context) (*session, error) {
	opened, target, err := s.dialAndIdentify(ctx)
	if err == nil && target != s.target {
		opened.conn.Close()
		return nil, provider.ErrTargetChanged
	}
	return opened, err
}

// session returns the session that all reads and writes share.
func (s *server) session(ctx context.Context) (*session, error) {
	if current := s.current.Load(); !current.conn.IsClosed() {
		return current, nil
	}
	select {
	case <-ctx.Done():
		return nil, provider.Retry(fmt.Errorf("connect to %s: %w", s.config.URL, errNoAnswer))
	case result := <-s.redial.DoChan("", func() (any, error) { return nil, s.replaceSession() }):
		return s.current.Load(), result.Err
	}
}

func (s *server) replaceSession() error {
	s.dialing.Lock()
	defer s.dialing.Unlock()
	if !s.current.Load().conn.IsClosed() {
		return nil
	}
	opened, err := s.open(s.lifetime)
	if err == nil {
		s.current.Store(opened)
	}
	return err
}

// connectionDetails returns the given names together with the server's address. Clients bring their own
// credentials.
func (s *server) connectionDetails(names map[string]string) map[string][]byte {
	details := map[string][]byte{"url": []byte(s.config.URL)}
	if s.config.Domain != "" {
		details["domain"] = []byte(s.config.Domain)
	}
	for key, name := range names {
		details[key] = []byte(name)
	}
	return details
}
