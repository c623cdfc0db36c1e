package nats

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/setpoint/setpoint/libs/provider"
)

const (
	advisoryPrefix = "$JS.EVENT.ADVISORY."
	// A server that is down is tried after the first wait, and then ever more rarely.
	firstRedialWait, lastRedialWait = 100 * time.Millisecond, 2 * time.Second
	// deleteTime lets a server finish deleting a stream. It announces that before it has
	// moved the files away, and would take those of a new stream of the name with them.
	deleteTime = 250 * time.Millisecond
	// maxUnreadDeletes may wait for the listener. More are dropped, and left to the poll.
	maxUnreadDeletes = 4096
)

// advisories are those that call for a look at once. Most others come with every
// request or redelivery.
func advisories() []string {
	return []string{
		"STREAM.CREATED.*", "STREAM.UPDATED.*", "STREAM.RESTORE_COMPLETE.*", "STREAM.LEADER_ELECTED.*", "STREAM.QUORUM_LOST.*",
		"CONSUMER.CREATED.*.*", "CONSUMER.DELETED.*.*", "CONSUMER.LEADER_ELECTED.*.*", "CONSUMER.QUORUM_LOST.*.*",
	}
}

// watch outlasts a server that is down, so that it hears of its return at once.
func watch(ctx context.Context, s *server, hint func(provider.Hint)) error {
	for wait := firstRedialWait; ; wait = min(2*wait, lastRedialWait) {
		switch conn, err := s.open(ctx); {
		case errors.Is(err, provider.ErrTargetChanged):
			return err
		case err == nil:
			if err := listen(ctx, conn, hinter{hint, &s.consumers}); err != nil {
				return err
			}
			wait = firstRedialWait
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
	}
}

// listen gives hints until ctx or the session ends, and closes the session. It fails
// only where another session would do no better.
func listen(ctx context.Context, s *session, h hinter) error {
	defer s.conn.Close()
	deletes := make(chan *nats.Msg, maxUnreadDeletes)
	_, err := s.conn.ChanSubscribe(advisoryPrefix+"STREAM.DELETED.*", deletes)
	for _, subject := range advisories() {
		_, failed := s.conn.Subscribe(advisoryPrefix+subject, h.advisory)
		err = errors.Join(err, failed)
	}
	// The server has taken the subscriptions, or refused them, once it answers a ping.
	err = errors.Join(err, s.conn.FlushTimeout(readTimeout))
	if refusal := s.conn.LastError(); errors.Is(refusal, nats.ErrPermissionViolation) || errors.Is(refusal, nats.ErrMaxSubscriptionsExceeded) {
		return fmt.Errorf("listen to JetStream's advisories: %w; let the ProviderConfig's user subscribe to %s>, or changes are found by polling alone", refusal, advisoryPrefix)
	}
	// A stream sends the advisory of its own deletion, and now and then stops before it
	// has. So the requests are overheard too, if the user has the right to.
	_, failed := s.conn.ChanSubscribe(s.apiPrefix+location{stream: "*"}.endpoint("DELETE"), deletes)
	if errors.Join(err, failed, s.conn.FlushTimeout(readTimeout)) == nil {
		h.hint(provider.Hint{})
		h.followDeletes(ctx, s.closed, deletes)
	}
	return nil
}

// hinter says what the things that it hears may concern.
type hinter struct {
	hint      func(provider.Hint)
	consumers *consumerIndex
}

// advisory needs only the subject, which the subscriptions give three tokens after
// the prefix for a stream, and four for a consumer.
func (h hinter) advisory(m *nats.Msg) {
	tokens := strings.Split(strings.TrimPrefix(m.Subject, advisoryPrefix), ".")
	if sort, stream := tokens[0], tokens[2]; sort == "CONSUMER" {
		h.consumer(location{stream, tokens[3]})
	} else {
		h.stream(stream)
	}
}

// followDeletes hints at each stream whose name ends the subject of a message, once
// the server has had the time to delete it.
func (h hinter) followDeletes(ctx context.Context, closed <-chan struct{}, deletes <-chan *nats.Msg) {
	type deletion struct {
		stream string
		due    time.Time
	}
	var queue []deletion
	for {
		var due <-chan time.Time
		if len(queue) > 0 {
			due = time.After(time.Until(queue[0].due))
		}
		select {
		case m := <-deletes:
			queue = append(queue, deletion{m.Subject[strings.LastIndexByte(m.Subject, '.')+1:], time.Now().Add(deleteTime)})
		case <-due:
			h.deletedStream(queue[0].stream)
			queue = queue[1:]
		case <-closed:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (h hinter) stream(name string) {
	h.hint(provider.Hint{Kind: "Stream", Identity: name})
	for _, b := range bucketTypes() {
		if bucket, named := b.nameOf(name); named {
			h.hint(provider.Hint{Kind: b.kind, Identity: bucket})
		}
	}
}

// deletedStream takes the consumers along, which a cluster does not announce.
func (h hinter) deletedStream(name string) {
	h.stream(name)
	for _, at := range h.consumers.of(name) {
		h.consumer(at)
	}
}

func (h hinter) consumer(at location) {
	h.hint(provider.Hint{Kind: "Consumer", Identity: at.identity()})
}
