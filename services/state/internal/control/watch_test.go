package control

import (
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// slowReader returns a Sender that blocks for a while on each message, as a stream with a full window does.
func slowReader(delay time.Duration) Sender {
	return func(proto.Message) error {
		time.Sleep(delay)
		return nil
	}
}

func TestWatchEndsOnlyIfItIsNotReadForThirtySeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch{Service: New(Config{Store: &store.Store{}}), sender: slowReader(29 * time.Second)}
		for range 3 {
			if err := w.send(nil); err != nil {
				t.Fatalf("a watch that is read every 29 s ended with %v", err)
			}
		}

		w.sender = slowReader(time.Hour)
		began := time.Now()
		err := w.send(nil)
		if took := time.Since(began); took != 30*time.Second || !fault.Is(err, fault.Overloaded) {
			t.Errorf("after %s got %v, and want to be cut off as overloaded after 30s", took, err)
		}
		time.Sleep(time.Hour) // The abandoned send must be able to finish, or synctest reports a leak.
	})
}
