package bus_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/setpoint/setpoint/internal/devstack/localnats"
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/wait"
)

func TestWorkIsQueuedOnServersWithoutMemoryForStreams(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a NATS server")
	}
	t.Parallel()
	for name, nodes := range map[string]int{"one server": 1, "a cluster": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := connect(t, startWithoutMemory(t, nodes))
			queue := b.Queue(workerv1.Lane_LANE_EDIT)
			err := wait.Poll(t.Context(), time.Minute, func() error {
				// A cluster does not answer until it has a leader.
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
				defer cancel()
				if _, err := b.OldestWakeups(ctx); err != nil {
					return err
				}
				if err := b.Wake(workerv1.Lane_LANE_EDIT, &workerv1.Wakeup{Items: []*workerv1.WakeupItem{{Id: "a"}}}); err != nil {
					return err
				}
				delivery, err := queue.Next(ctx)
				if delivery == nil || delivery.Items[0].GetId() != "a" {
					return errors.Join(errors.New("the wake-up has not come"), err)
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

// startWithoutMemory starts servers that are configured as by NATS's Helm chart, and returns the URL of one.
func startWithoutMemory(t *testing.T, nodes int) (url string) {
	t.Helper()
	ports := []int{stack.FreePort(), stack.FreePort(), stack.FreePort()}
	for i := range nodes {
		config := "jetstream {max_memory_store: 0, max_file_store: 1G}\n"
		if nodes > 1 {
			config += fmt.Sprintf(`server_name: n%d, cluster {name: c, listen: "127.0.0.1:%d",
				routes: ["nats://127.0.0.1:%d", "nats://127.0.0.1:%d"]}`, i, ports[i], ports[(i+1)%nodes], ports[(i+2)%nodes])
		}
		started, err := localnats.Start(t.Context(), localnats.Config{Dir: t.TempDir(), Secure: func(o *server.Options) {
			if err := o.ProcessConfigString(config); err != nil {
				t.Error(err)
			}
		}})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(started.Stop)
		url = started.URL()
	}
	return url
}
