package bus

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ChangesStream has a message forevery revision.
	ChangesStream = "SETPOINT_CHANGES"
	// ChangesPerMessage keeps a message well below NATS's limit of 1 MiB.
	ChangesPerMessage = 500

	changesSubject = "setpoint.changes"
	versionHeader  = "Setpoint-Version"
)

// Change says which resource changed, and never how. A message is a JSON list of them.
type Change struct {
	// Epoch changes with a restore, which invalidates all earlier changes.
	Epoch           string `json:"epoch"`
	ResourceVersion string `json:"resourceVersion"`
	// Type is ADDED, MODIFIED or DELETED.
	Type        string `json:"type"`
	Kind        string `json:"kind"`
	Namespace   string `json:"namespace,omitempty"`
	Name        string `json:"name"`
	UID         string `json:"uid"`
	Traceparent string `json:"traceparent,omitempty"`
}

// OpenChanges makes sure that the stream of changes exists.
func (b *Bus) OpenChanges(ctx context.Context) error {
	_, err := b.stream(ctx, jetstream.StreamConfig{
		Name: ChangesStream, Subjects: []string{changesSubject}, Description: "The keys of changed resources.",
		Storage: jetstream.FileStorage, MaxAge: time.Hour, MaxBytes: 256 << 20,
	})
	return err
}

// PublishChanges stores consecutive changes in one message, and waits until it is stored.
func (b *Bus) PublishChanges(ctx context.Context, changes []Change) error {
	data, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	first := changes[0]
	last := changes[len(changes)-1]
	msg := &nats.Msg{Subject: changesSubject, Data: data, Header: nats.Header{versionHeader: {last.ResourceVersion}}}
	if first.Traceparent != "" {
		msg.Header["traceparent"] = []string{first.Traceparent}
	}
	return b.publish(ctx, ChangesStream, msg, jetstream.WithMsgID(first.ResourceVersion+".."+last.ResourceVersion))
}

// OnChanges calls heard with the last version in each message of changes, until the connection is closed. It
// subscribes to the subject instead of the stream, which needs no state and keeps working if the stream is lost.
func (b *Bus) OnChanges(heard func(version string)) error {
	_, err := b.conn.Subscribe(changesSubject, func(msg *nats.Msg) { heard(msg.Header.Get(versionHeader)) })
	return err
}
