package provider_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
)

// sized returns a resource whose size differs from the observed size, which is 0.
func sized(name string) *pb.Resource {
	r := resource(name)
	r.ForProvider = `{"size": 5, "password": "open sesame"}`
	return r
}

func lossByName(ctx context.Context, _ *gadgetClient, g *gadget, _ provider.Difference) (string, error) {
	switch g.Name {
	case "fits":
		return "", nil
	case "fails":
		return "", errors.New("open sesame may not count")
	case "panics":
		panic("oops")
	case "slow":
		<-ctx.Done()
	}
	return "3 of 8 parts", nil
}

func (r *rig) batched() {
	one := r.kind.Observe
	r.kind.Observe = nil
	r.kind.ObserveBatch = func(
		ctx context.Context, c *gadgetClient, _ []*gadget,
	) (func(*gadget) (observation, error), error) {
		return func(g *gadget) (observation, error) { return one(ctx, c, g) }, nil
	}
}

func TestALossOrAnErrorMakesADifferenceDestructive(t *testing.T) {
	for _, batched := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.kind.Loss = lossByName
			if batched {
				r.batched()
			}
			results := r.start().observe(sized("fits"), sized("full"), sized("fails"), sized("panics"))
			for i, words := range []string{"", "3 of 8 parts", "may not count", "oops"} {
				d := results[i].GetObservation().GetDifferences()[0]
				if d.GetDestructive() != (words != "") || !strings.Contains(d.GetLoss(), words) ||
					strings.Contains(d.GetLoss(), "sesame") {
					t.Errorf("got %v, want the loss %q", d, words)
				}
			}
		})
	}
}

func TestASlowLossDelaysNoResourceThatMatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.kind.Loss = lossByName
		r.batched()
		request := &pb.ObserveRequest{Scope: r.scope, Resources: []*pb.Resource{sized("slow"), resource("slow")}}
		stream := must(r.start().client.Observe(t.Context(), request))
		if got := must(stream.Recv()).GetResults(); len(got) != 1 || got[0].GetIndex() != 1 {
			t.Errorf("first came %v", got)
		}
	})
}

func TestAnUpdateRemovesOnlyWhatItsDifferencesAnnounce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.kind.Loss = lossByName
		r.start()
		update := func(name string, destructive bool) *pb.Operation {
			m := mutationOf(sized(name))
			m.Differences = []*pb.Difference{{Path: "size", Destructive: destructive}}
			stream := must(r.client.Update(t.Context(), &pb.UpdateRequest{Scope: r.scope, Mutations: []*pb.Mutation{m}}))
			return must(stream.Recv()).GetResults()[0].GetOperation()
		}
		expectError(t, update("full", false).GetError(), retry, "size would now remove 3 of 8 parts")
		expectError(t, update("fails", false).GetError(), retry, "may not count")
		r.expectCount("write", 0)
		update("fits", false)
		update("full", true)
		r.expectCount("write", 2)
	})
}

func TestAKindThatMayOverwriteLooksBeforeItHasAnID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.kind.Traits = provider.Traits{FoundBy: provider.FoundByNothing, CreateMayOverwrite: true}
		r.kind.Observe = func(context.Context, *gadgetClient, *gadget) (observation, error) {
			return observation{NameIsFree: true, MayRecreate: true, Refusal: "open sesame is too short"}, nil
		}
		got := r.start().observe(sized(""))[0].GetObservation()
		if !got.GetNameIsFree() || !got.GetMayRecreate() || got.GetRefusal() != "[redacted] is too short" {
			t.Errorf("got %v", got)
		}
		if described := must(r.client.Describe(t.Context(),
			&pb.DescribeRequest{})); !described.GetKinds()[0].GetTraits().GetCreateMayOverwrite() {
			t.Errorf("got %v", described)
		}
	})
}
