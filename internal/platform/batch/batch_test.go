package batch_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/setpoint/setpoint/internal/platform/batch"
)

// call is a batch as it was sent.
type call struct {
	Key   string
	Items int
	At    time.Duration
}

func TestBatcher(t *testing.T) {
	const ms, maxWait = time.Millisecond, 50 * time.Millisecond
	for _, c := range []struct {
		name string
		// The items are added while a first call, for the key "a", is running. Each call takes this long.
		takes        time.Duration
		key          string
		items, bytes int
		want         []call
	}{
		{"what arrives during a call goes into the next", 10 * ms, "a", 3, 1, []call{{"a", 3, 10 * ms}}},
		{"a slow call holds up others only briefly", time.Hour, "a", 2, 1, []call{{"a", 2, maxWait}}},
		{"another key does not wait", time.Hour, "b", 1, 1, []call{{"b", 1, 0}}},
		{"a call is bounded in items", 10 * ms, "a", 228, 1, []call{{"a", 128, 10 * ms}, {"a", 100, 11 * ms}}},
		{"a burst waits briefly for more items", time.Hour, "b", 4, 1, []call{{"b", 4, ms}}},
		{"a call is bounded in bytes", 10 * ms, "a", 3, 1 << 20, []call{{"a", 2, 10 * ms}, {"a", 1, 10 * ms}}},
		{"an oversized item is still sent", 10 * ms, "a", 1, 1 << 30, []call{{"a", 1, 10 * ms}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, ended := time.Now(), make(chan call, 1000)
				b := batch.Batcher[string, int]{MaxWait: maxWait, Send: func(key string, items []int) {
					sent := call{key, len(items), time.Since(start)}
					time.Sleep(c.takes)
					ended <- sent
				}}
				b.Add("a", 0, 1)
				synctest.Wait()
				for i := range c.items {
					b.Add(c.key, i, c.bytes)
				}
				b.Wait()
				close(ended)

				var got []call
				for sent := range ended {
					got = append(got, sent)
				}
				anyOrder := cmpopts.SortSlices(func(a, b call) bool { return fmt.Sprint(a) < fmt.Sprint(b) })
				if diff := cmp.Diff(append(c.want, call{"a", 1, 0}), got, anyOrder); diff != "" {
					t.Errorf("calls (-want +got):\n%s", diff)
				}
			})
		})
	}
}
