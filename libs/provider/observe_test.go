package provider_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
)

func TestAFailedItemDoesNotAffectTheOthers(t *testing.T) {
	one := func(g *gadget) (observation, error) {
		switch g.Name {
		case "fails":
			return observation{}, errors.New("stray \xff byte")
		case "panics":
			panic("oops")
		default:
			return observation{Exists: true, Stamp: "\xff", AtProvider: gadgetState{9007199254740993}}, nil
		}
	}
	for _, batched := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.kind.Observe = func(_ context.Context, _ *gadgetClient, g *gadget) (observation, error) { return one(g) }
			if batched {
				r.batched()
			}
			good := resource("good")
			broken := resource("broken")
			good.ForProvider = `{"size":9007199254740992}`
			broken.ForProvider = `{"size":`
			results := r.start().observe(resource("fails"), resource("panics"), broken, good)
			expectError(t, results[0].GetError(), retry, "stray")
			expectError(t, results[1].GetError(), retry, "oops")
			expectError(t, results[2].GetError(), terminal, "not JSON")
			got := results[3].GetObservation()
			if got.GetTarget() != "north" ||
				got.GetAtProvider() != `{"size":9007199254740993}` || len(got.GetDifferences()) != 1 {
				t.Errorf("got %v", results[3])
			}
		})
	}
}

func TestASlowObservationDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.kind.Observe = func(ctx context.Context, _ *gadgetClient, g *gadget) (observation, error) {
			if g.Name == "slow" {
				<-ctx.Done()
			}
			return observation{}, nil
		}
		stream := must(r.start().client.Observe(t.Context(), &pb.ObserveRequest{
			Scope: r.scope, Resources: []*pb.Resource{resource("slow"), resource("a")},
		}))
		if got := must(stream.Recv()).GetResults(); len(got) != 1 || got[0].GetIndex() != 1 {
			t.Errorf("first came %v", got)
		}
	})
}

func TestAnExternalResourceWithNothingToFindItByIsAbsent(t *testing.T) {
	for foundBy, withKey := range map[provider.FoundBy]bool{provider.FoundByKey: true, provider.FoundByNothing: false} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			keyed := resource("")
			r.kind.Traits.FoundBy = foundBy
			keyed.IdempotencyKey = "key"
			for i, result := range r.start().observe(resource(""), keyed, resource("id")) {
				got := result.GetObservation()
				if got.GetTarget() != "north" || got.GetExists() != []bool{false, withKey, true}[i] {
					t.Errorf("found by %d, resource %d: %v", foundBy, i, result)
				}
			}
		})
	}
}

func TestAClientIsSharedAndClosedWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).start()
		for range 3 {
			r.observe(resource("a"), resource("b"), resource("c"))
			time.Sleep(4 * time.Minute)
		}
		r.expectCount("connect", 1)
		r.expectCount("close", 0)
		time.Sleep(2 * time.Minute)
		r.expectCount("close", 1)
	})
}

func TestClientsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).start()
		for i := range 300 {
			r.scope.Config = fmt.Sprintf(`{"region":"%d"}`, i)
			if got := r.observe(resource("a"))[0]; got.GetObservation().GetTarget() != strconv.Itoa(i) {
				t.Fatal(got)
			}
		}
		synctest.Wait()
		r.expectCount("close", 300-256)
	})
}

func TestAFailedOrOutdatedClientIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var actual atomic.Pointer[string]
		r := newRig(t)
		r.connect = func(gadgetConfig) (string, error) {
			if actual.Load() == nil {
				return "", errors.New("down")
			}
			return *actual.Load(), nil
		}
		r.kind.Observe = func(_ context.Context, c *gadgetClient, _ *gadget) (observation, error) {
			if c.target != *actual.Load() {
				return observation{}, provider.ErrTargetChanged
			}
			return observation{}, nil
		}
		expectError(t, r.start().observe(resource("a"))[0].GetError(), retry, "down")
		for _, target := range []string{"east", "west"} {
			actual.Store(&target)
			if got := r.observe(resource("a"))[0]; got.GetObservation().GetTarget() != target {
				t.Errorf("at %s: %v", target, got)
			}
		}
		// As when another replica has observed the change.
		actual.Store(new("north"))
		if op := r.create(mutationOf(resource("a")))[0]; op.GetDone() == nil {
			t.Error(op)
		}
		synctest.Wait()
		r.expectCount("close", 2)
	})
}
