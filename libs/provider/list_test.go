package provider_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
)

func (r *rig) list() (found []*pb.Found, messages int, err error) {
	for stream := must(r.client.List(r.t.Context(), &pb.ListRequest{Scope: r.scope})); ; messages++ {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return found, messages, nil
		} else if err != nil {
			return found, messages, err
		}
		found = append(found, response.GetThings()...)
	}
}

func TestListSendsSpecsInMessagesOfABoundedSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		name := strings.Repeat("n", 1000)
		r.kind.List = func(context.Context, *gadgetClient) ([]observation, error) {
			return slices.Repeat([]observation{
				{ExternalName: name, Identity: "shelf/\xff", Parts: []string{"b", "a", "b"}, AtProvider: gadgetState{3}},
			}, 2500), nil
		}
		want := &pb.Found{
			Target: "north", ExternalName: name, Identity: "shelf/\uFFFD", Parts: []string{"a", "b"}, ForProvider: `{"size":3}`,
		}
		found, messages, err := r.start().list()
		if err != nil || len(found) != 2500 || messages != 3 || !proto.Equal(found[2499], want) {
			t.Errorf("got %d external resources in %d messages, and %v", len(found), messages, err)
		}
	})
}

func TestAListThatFailsSendsNothingAndNoSecret(t *testing.T) {
	for words, list := range map[string]func(context.Context, *gadgetClient) ([]observation, error){
		"has no List function": nil,
		"denied for [redacted]": func(_ context.Context, c *gadgetClient) ([]observation, error) {
			return []observation{{ExternalName: "a"}}, errors.New("denied for " + c.config.Key.Reveal())
		},
		"panicked: [redacted]": func(_ context.Context, c *gadgetClient) ([]observation, error) {
			panic(c.config.Key.Reveal())
		},
		"without its ExternalName": func(context.Context, *gadgetClient) ([]observation, error) {
			return []observation{{ExternalName: "a"}, {}}, nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.kind.List = list
			r.scope.Config = `{"key":"hunter2"}`
			found, _, err := r.start().list()
			if err == nil || len(found) > 0 || !strings.Contains(err.Error(), words) ||
				(status.Code(err) == codes.Unimplemented) != (list == nil) {
				t.Errorf("got %v and %v, want an error that says %q", found, err, words)
			}
		})
	}
}

func TestOwnedReachesAKindAndPartsAndLateValuesComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.kind.Observe = func(_ context.Context, _ *gadgetClient, g *gadget) (observation, error) {
			return observation{Exists: g.Owned, Parts: []string{"write", "read"}, AtProvider: gadgetState{3}}, nil
		}
		r.write = func(_ context.Context, _ *gadgetClient, m *mutation) (provider.Done, error) {
			if !m.Owned {
				t.Error("a mutation is not told that its external resource is owned")
			}
			return provider.Done{}, nil
		}
		owned := resource("owned")
		removed := resource("removed")
		owned.Owned = true
		removed.Owned = true
		removed.Removed = []string{"size"}
		results := r.start().observe(resource("new"), owned, removed)
		for i, lateInit := range []string{"", `{"size":3}`, ""} {
			got := results[i].GetObservation()
			if got.GetExists() != (i > 0) || got.GetLateInit() != lateInit ||
				!slices.Equal(got.GetParts(), []string{"read", "write"}) {
				t.Errorf("item %d: got %v", i, got)
			}
		}
		r.create(mutationOf(owned))
		r.expectCount("write", 1)
	})
}
