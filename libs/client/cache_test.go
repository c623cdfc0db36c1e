package client

import (
	"fmt"
	"strings"
	"testing"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestTheCacheNeverGoesBackBehindItsList(t *testing.T) {
	at := func(uid string, revision int) *apiv1.Resource {
		return &apiv1.Resource{
			ApiVersion: "v1", Kind: "Secret", Metadata: &apiv1.Metadata{
				Name: "s", Uid: uid, ResourceVersion: fmt.Sprint("e-", revision),
			},
		}
	}
	of := func(what apiv1.ChangeType) func(string, int) *apiv1.Change {
		return func(uid string, revision int) *apiv1.Change {
			return &apiv1.Change{Type: what, Resource: at(uid, revision)}
		}
	}
	added := of(apiv1.ChangeType_CHANGE_TYPE_ADDED)
	modified := of(apiv1.ChangeType_CHANGE_TYPE_MODIFIED)
	deleted := of(apiv1.ChangeType_CHANGE_TYPE_DELETED)
	for _, c := range []struct {
		name    string
		listed  []*apiv1.Resource
		watched []*apiv1.Change
		want    string
	}{
		{"edits that the page already included", []*apiv1.Resource{at("a", 10)}, []*apiv1.Change{
			modified("a", 9), modified("a", 10), modified("a", 11),
		}, "e-10>e-11"},
		{"the delete of an earlier resource with the name", []*apiv1.Resource{at("b", 10)}, []*apiv1.Change{
			modified("a", 8), deleted("a", 9), added("b", 10),
		}, ""},
		{"a resource deleted before its page was read", nil, []*apiv1.Change{modified("a", 8), deleted("a", 9)}, ""},
		{"a resource added after its page was read", nil, []*apiv1.Change{added("a", 8), deleted("a", 9)}, ">e-8 e-8>"},
	} {
		t.Run(c.name, func(t *testing.T) {
			cache := newCache()
			cache.replace(c.listed)
			var heard []string
			for _, step := range cache.apply(c.watched) {
				heard = append(heard, versionOf(step.before)+">"+versionOf(step.after))
			}
			if got := strings.Join(heard, " "); got != c.want {
				t.Errorf("the handlers got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTheCacheFollowsAResourceToAnotherNameOfItsKind(t *testing.T) {
	as := func(kind string, revision int) *apiv1.Resource {
		return &apiv1.Resource{
			ApiVersion: "example.com/v1", Kind: kind,
			Metadata: &apiv1.Metadata{Name: "jobs", Uid: "a", ResourceVersion: fmt.Sprint("e-", revision)},
		}
	}
	cache := newCache()
	indexed := cache.addIndex(func(*apiv1.Resource) []string { return []string{"all"} })
	expect := func(done []transition, steps int, want *apiv1.Resource) {
		t.Helper()
		all := append(cache.list(), indexed("all")...)
		if len(done) != steps || len(all) != 2 || all[0] != want || all[1] != want || cache.get(KeyOf(want)) != want {
			t.Fatalf("after %d steps it has %v, want %d and only %v", len(done), all, steps, want)
		}
	}
	first, second, third := as("Queue", 2), as("SqsQueue", 3), as("Queue", 4)
	cache.replace([]*apiv1.Resource{first})
	expect(cache.apply([]*apiv1.Change{{Type: apiv1.ChangeType_CHANGE_TYPE_ADDED, Resource: as("SqsQueue", 1)}}), 0, first)
	expect(cache.apply([]*apiv1.Change{{Type: apiv1.ChangeType_CHANGE_TYPE_MODIFIED, Resource: second}}), 1, second)
	expect(cache.replace([]*apiv1.Resource{third}), 1, third)
	cache.apply([]*apiv1.Change{{Type: apiv1.ChangeType_CHANGE_TYPE_DELETED, Resource: as("Queue", 5)}})
	if left := len(cache.list()) + len(indexed("all")) + len(cache.kinds); left > 0 {
		t.Errorf("%d entries are left after the delete", left)
	}
}
