package provider_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
)

func (r *rig) watching(ctx context.Context, config string) pb.ProviderService_WatchClient {
	return must(r.client.Watch(ctx, &pb.WatchRequest{
		Scope: &pb.Scope{ApiVersion: r.scope.GetApiVersion(), Config: config},
	}))
}

// listening returns a rig whose watches send the first hint, call then, and keep running.
func listening(t *testing.T, then func(hint func(provider.Hint))) *rig {
	r := newRig(t)
	r.watch = func(ctx context.Context, _ *gadgetClient, hint func(provider.Hint)) error {
		defer r.count("unwatch")
		hint(provider.Hint{})
		then(hint)
		<-ctx.Done()
		return ctx.Err()
	}
	return r
}

func TestAProviderSaysWhetherItWatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		deaf := newRig(t).start()
		keen := listening(t, nil).start()
		watches := func(r *rig) bool { return must(r.client.Describe(t.Context(), &pb.DescribeRequest{})).GetWatches() }
		_, err := deaf.watching(t.Context(), "{}").Recv()
		if status.Code(err) != codes.Unimplemented || watches(deaf) || !watches(keen) {
			t.Errorf("got %v, and the descriptions say %t and %t", err, watches(deaf), watches(keen))
		}
	})
}

func TestAWatchKeepsItsClientAndEndsWithItsCallOrTheProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := listening(t, func(hint func(provider.Hint)) {
			time.Sleep(time.Hour)
			hint(provider.Hint{Kind: "Gadget", Identity: "a"})
		}).start()
		ctx, hangUp := context.WithCancel(t.Context())
		first := r.watching(ctx, "{}")
		second := r.watching(t.Context(), "{}")
		for _, stream := range []pb.ProviderService_WatchClient{first, second} {
			if got := must(stream.Recv()); !got.GetEverything() || got.GetTarget() != "north" {
				t.Errorf("at first: %v", got)
			}
			if got := must(stream.Recv()); got.GetEverything() || len(got.GetHints()) != 1 ||
				got.GetHints()[0].GetIdentity() != "a" {
				t.Errorf("after an hour: %v", got)
			}
		}
		hangUp()
		synctest.Wait()
		r.expectCount("unwatch", 1)
		r.expectCount("close", 0)
		r.stop()
		if _, err := second.Recv(); !errors.Is(err, io.EOF) {
			t.Errorf("after a stop: %v", err)
		}
	})
}

func TestAWatchThatFailsDeliversItsLastHintAndNoSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.watch = func(_ context.Context, c *gadgetClient, hint func(provider.Hint)) error {
			hint(provider.Hint{Kind: "Gadget", Identity: "last"})
			panic(c.config.Key.Reveal())
		}
		r.start()
		for range 20 { // The hint and the end arrive together, in either order.
			stream := r.watching(t.Context(), `{"key":"hunter2"}`)
			got, _ := stream.Recv()
			if _, err := stream.Recv(); len(got.GetHints()) != 1 || !strings.Contains(fmt.Sprint(err), "panicked: [redacted]") {
				t.Fatalf("got %v and %v", got, err)
			}
		}
	})
}

func TestHintsForASlowWorkerFoldIntoEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 30_000
		padding := strings.Repeat("x", 1000)
		flood := make(chan struct{})
		r := listening(t, func(hint func(provider.Hint)) {
			<-flood
			for i := range count {
				hint(provider.Hint{Kind: "Gadget", Identity: padding + strconv.Itoa(i)})
				if i < count/10 {
					time.Sleep(time.Microsecond) // Lets these fill the connection.
				}
			}
			hint(provider.Hint{Kind: "Gadget", Identity: "last"})
		}).start()
		stream := r.watching(t.Context(), "{}")
		must(stream.Recv())
		close(flood)
		time.Sleep(time.Second)
		heard := map[string]bool{}
		everything := false
		for !heard["last"] {
			got := must(stream.Recv())
			everything = everything || got.GetEverything()
			for _, hint := range got.GetHints() {
				heard[hint.GetIdentity()] = true
			}
		}
		if !everything || len(heard) >= count {
			t.Errorf("heard %d hints; everything: %t", len(heard), everything)
		}
	})
}

func TestAWatchEndsWhenAnotherCallFindsTheTargetChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := listening(t, func(func(provider.Hint)) {})
		r.write = func(context.Context, *gadgetClient, *mutation) (provider.Done, error) {
			return provider.Done{}, provider.ErrTargetChanged
		}
		stream := r.start().watching(t.Context(), "{}")
		must(stream.Recv())
		r.create(mutationOf(resource("a")))
		synctest.Wait()
		r.expectCount("unwatch", 1)
		r.expectCount("close", 1)
	})
}

func TestWatchesDoNotUseUpTheClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := listening(t, func(func(provider.Hint)) {}).start()
		for i := range 256 {
			must(r.watching(t.Context(), fmt.Sprintf(`{"region":"r%d"}`, i)).Recv())
		}
		if got := r.observe(resource("a"))[0]; got.GetError() != nil {
			t.Errorf("got %v", got)
		}
		synctest.Wait()
		r.expectCount("unwatch", 1)
	})
}
