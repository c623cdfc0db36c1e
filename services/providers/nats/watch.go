package nats

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/libs/provider"
)

const (
	advisoryPrefix = "$JS.EVENT.ADVISORY."
	// The wait before reconnecting doubles from the first value up to the last.
	firstRedialWait = 100 * time.Millisecond
	lastRedialWait  = 2 * time.Second
	// deleteTime lets a server finish deleting a stream. It announces the delete before it has removed the files, and
	// would also remove those of a new stream with the same name.
	deleteTime = 250 * time.Millisecond
	// maxUnreadDeletes is the size of the listener's buffer. Further deletes are dropped, and found by the next poll.
	maxUnreadDeletes = 4096
)

// advisories returns the advisories that call for an immediate check. Most others are sent with every request or
// redelivery.
func advisories() []string {
	return []string{
		"STREAM.CREATED.*", "STREAM.UPDATED.*", "STREAM.RESTORE_COMPLETE.*",
		"STREAM.LEADER_ELECTED.*", "STREAM.QUORUM_LOST.*",
		"CONSUMER.CREATED.*.*", "CONSUMER.DELETED.*.*", "CONSUMER.LEADER_ELECTED.*.*", "CONSUMER.QUORUM_LOST.*.*",
	}
}

// watch keeps reconnecting while a server is down, so that it notices the server's return at once.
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
		if !loop.Sleep(ctx, wait) {
			return nil
		}
	}
}

// listen sends hints until ctx or the session ends, and then closes the session. It returns an error only if a new
// session would fail in the same way.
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
	refusal := s.conn.LastError()
	if errors.Is(refusal, nats.ErrPermissionViolation) || errors.Is(refusal, nats.ErrMaxSubscriptionsExceeded) {
		return fmt.Errorf("listen to JetStream's advisories: %w; let the ProviderConfig's user subscribe to %s>, "+
			"or changes are found by polling alone", refusal, advisoryPrefix)
	}
	// A stream sends the advisory of its own deletion, and sometimes stops before it has done so. So the provider also
	// listens to delete requests, if its user is allowed to.
	_, failed := s.conn.ChanSubscribe(s.apiPrefix+location{stream: "*"}.endpoint("DELETE"), deletes)
	if errors.Join(err, failed, s.conn.FlushTimeout(readTimeout)) == nil {
		h.hint(provider.Hint{})
		h.followDeletes(ctx, s.closed, deletes)
	}
	return nil
}

// hinter turns advisories into hints about the resources that they may concern.
type hinter struct {
	hint      func(provider.Hint)
	consumers *consumerIndex
}

// advisory reads only the subject. After the prefix it has three tokens for a stream, and four for a consumer.
func (h hinter) advisory(m *nats.Msg) {
	tokens := strings.Split(strings.TrimPrefix(m.Subject, advisoryPrefix), ".")
	if objectType, stream := tokens[0], tokens[2]; objectType == "CONSUMER" {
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

// deletedStream also hints at the stream's consumers, whose deletion a cluster does not announce.
func (h hinter) deletedStream(name string) {
	h.stream(name)
	for _, at := range h.consumers.of(name) {
		h.consumer(at)
	}
}

func (h hinter) consumer(at location) {
	h.hint(provider.Hint{Kind: "Consumer", Identity: at.identity()})
}
