package dev_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func (d *instance) jetStream(variable string) jetstream.JetStream {
	d.t.Helper()
	conn, err := nats.Connect(d.env[variable], nats.NoReconnect(), nats.Timeout(patience))
	check(d.t, err)
	d.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	check(d.t, err)
	return js
}

func TestTheNATSExampleRunsInThePlayground(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	example := u.write("nats.yaml", read(t, checkout+"/examples/nats.yaml"))
	d := u.dev("-f", example)
	_, err := d.jetStream("PLAYGROUND_NATS_URL").Publish(t.Context(), "orders.new", []byte("first"))
	check(t, err)
	_, err = d.jetStream("SETPOINT_NATS_URL").Stream(t.Context(), "orders")
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("looking for the stream in Setpoint's own bus: %v", err)
	}
	d.stop(syscall.SIGTERM)
	wantQuietLogs(t, d)

	// The playground is the same target after a restart, and has kept the message.
	js := u.dev().jetStream("PLAYGROUND_NATS_URL")
	u.run("reconcile", "consumer/billing")
	if out := u.run("apply", "-f", example, "--wait"); strings.Count(out, "unchanged") != 2 {
		t.Errorf("a second apply printed:\n%s", out)
	}
	billing, err := js.Consumer(t.Context(), "orders", "billing")
	check(t, err)
	if pending := billing.CachedInfo().NumPending; pending != 1 {
		t.Errorf("the consumer has %d messages to deliver, want 1", pending)
	}

	u.run("delete", "-f", example, "--delete-data")
	if _, err := js.Stream(t.Context(), "orders"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("looking for the deleted stream: %v", err)
	}
}
