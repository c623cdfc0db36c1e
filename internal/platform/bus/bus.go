// Package bus is the services' interface to NATS JetStream.
//
// A message is only a hint. Losing, repeating or reordering messages, or losing a whole stream, only causes a
// delay. Any service that finds a stream missing creates it.
package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	reconnectWait   = 250 * time.Millisecond
	clusterReplicas = 3

	noSuitablePeers jetstream.ErrorCode = 10005
	noMemory        jetstream.ErrorCode = 10028
	notClustered    jetstream.ErrorCode = 10074
)

// Bus is one connection to NATS. It reconnects indefinitely.
type Bus struct {
	conn *nats.Conn
	js   jetstream.JetStream
	// refusal is the reason that reconnecting has failed, if it is known.
	refusal  atomic.Pointer[refusal]
	failures failures
	// confirmed is when a wake-up was last sent with a request for an acknowledgement.
	confirmed  atomic.Pointer[time.Time]
	confirming sync.WaitGroup
}

// Connect returns at once, even if the server is down. No error holds the URL's secrets.
func Connect(url string, security Security, name string, log *slog.Logger) (*Bus, error) {
	options, err := security.options(url, log)
	if err != nil {
		return nil, err
	}
	b := &Bus{failures: failures{byAction: map[string]failure{}}}
	conn, err := nats.Connect(url, append(options, nats.Name(name),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectJitter(nats.DefaultReconnectJitter, nats.DefaultReconnectJitter), nats.PingInterval(5*time.Second),
		// Do not buffer while disconnected, because the hints would be stale.
		nats.ReconnectBufSize(-1),
		nats.ConnectHandler(b.accepted), nats.ReconnectHandler(b.accepted),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { b.refused(log, err) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !b.refused(log, err) {
				log.Warn("NATS reported an error", "error", err)
			}
		}))...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	b.conn, b.js = conn, js
	return b, nil
}

func (b *Bus) accepted(*nats.Conn) { b.refusal.Store(nil) }

// refused reports whether an error is about TLS or credentials, and logs each cause once.
func (b *Bus) refused(log *slog.Logger, err error) bool {
	advice := adviceFor(err)
	if advice == "" {
		return false
	}
	if last := b.refusal.Swap(&refusal{err, advice}); last == nil || last.advice != advice {
		log.Warn("cannot connect to NATS; trying again", "error", b.refusal.Load())
	}
	return true
}

// Close ends the connection.
func (b *Bus) Close() {
	b.conn.Close()
	b.confirming.Wait()
}

// Ready returns nil while the connection is up.
func (b *Bus) Ready() error {
	if b.conn.IsConnected() {
		return nil
	}
	if err := b.refusal.Load(); err != nil {
		return fmt.Errorf("NATS is not connected: %w", err)
	}
	if err := b.conn.LastError(); err != nil {
		return fmt.Errorf("NATS is not connected: %w", err)
	}
	return errors.New("NATS is not connected")
}

// stream returns a stream, and creates it if it is missing. An existing stream is not changed, so that an operator
// may give it replicas or other limits.
func (b *Bus) stream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	if err := b.Ready(); err != nil {
		return nil, err
	}
	stream, err := b.js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.create(ctx, config)
		_ = b.record("publish "+config.Name, nil) // Earlier publishes failed because the stream was missing.
	}
	if err != nil {
		err = fmt.Errorf("open the stream %s: %w", config.Name, err)
	}
	return stream, b.record("open "+config.Name, err)
}

// create creates a stream. One that would be kept in memory is kept in files if the server or the account has no memory
// for streams, which is the default of NATS's Helm chart.
func (b *Bus) create(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := b.createReplicated(ctx, config)
	// A cluster says that no node is suitable.
	if config.Storage == jetstream.MemoryStorage && hasCode(err, noMemory, noSuitablePeers) {
		config.Storage = jetstream.FileStorage
		return b.createReplicated(ctx, config)
	}
	return stream, err
}

// createReplicated creates a stream that is replicated if the cluster has enough nodes.
func (b *Bus) createReplicated(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	if b.conn.ConnectedClusterName() != "" {
		replicated := config
		replicated.Replicas = clusterReplicas
		stream, err := b.js.CreateStream(ctx, replicated)
		if !hasCode(err, noSuitablePeers, notClustered) {
			return stream, err
		}
	}
	return b.js.CreateStream(ctx, config)
}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}

// publish waits until a stream has stored a message.
func (b *Bus) publish(ctx context.Context, stream string, msg *nats.Msg, options ...jetstream.PublishOpt) error {
	_, err := b.js.PublishMsg(ctx, msg, options...)
	if err != nil {
		err = fmt.Errorf("publish to the stream %s: %w", stream, err)
	}
	return b.record("publish "+stream, err)
}
