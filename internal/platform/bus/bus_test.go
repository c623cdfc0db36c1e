package bus_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/setpoint/setpoint/internal/devstack/localnats"
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/platform/loop"
)

func connect(t *testing.T, url string) *bus.Bus {
	t.Helper()
	b, err := bus.Connect(url, bus.Security{}, "test", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func TestQueueKeepsLanesApartAndOutlivesItsStream(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a NATS server")
	}
	const edit, bulk = workerv1.Lane_LANE_EDIT, workerv1.Lane_LANE_BULK
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := localnats.Start(ctx, localnats.Config{Dir: t.TempDir()})
	check(err)
	t.Cleanup(server.Stop)
	b := connect(t, server.URL())

	wake := func(lane workerv1.Lane, id string) {
		_, err := b.OldestWakeups(ctx) // It makes a stream that is missing.
		check(err)
		check(b.Wake(lane, &workerv1.Wakeup{Items: []*workerv1.WakeupItem{{Id: id}}}))
	}
	take := func(queue *bus.Queue, want string) *bus.Delivery {
		t.Helper()
		for ; ctx.Err() == nil; loop.Sleep(ctx, 20*time.Millisecond) {
			if delivery, _ := queue.Next(ctx); delivery != nil {
				if got := delivery.Items[0].GetId(); got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
				return delivery
			}
		}
		t.Fatalf("%q never came", want)
		return nil
	}
	wake(bulk, "load")
	wake(edit, "edit")
	queue := b.Queue(edit)
	take(queue, "edit").Return()
	take(connect(t, server.URL()).Queue(edit), "edit").Done()
	take(b.Queue(bulk), "load").Done()

	conn, err := nats.Connect(server.URL())
	check(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(err)
	check(js.DeleteStream(ctx, bus.WorkStream))
	wake(edit, "afterwards")
	take(queue, "afterwards").Done()
}

func TestBadURLIsRefusedWithoutItsToken(t *testing.T) {
	for name, url := range map[string]string{
		"with a scheme":    "nats://hunter2@127.0.0.1:port",
		"without a scheme": "hunter2@127.0.0.1:port",
		"in a list":        "nats://hunter2@127.0.0.1:port,nats://hunter2@127.0.0.1:other",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := bus.Connect(url, bus.Security{}, "test", slog.New(slog.DiscardHandler))
			if err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v", err)
			}
		})
	}
}
