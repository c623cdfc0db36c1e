package deleteorder_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/deleteorder"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func kinds() []*apiv1.Kind {
	return []*apiv1.Kind{
		{Group: "sim", Version: "v1", Kind: "Silo", Class: apiv1.KindClass_KIND_CLASS_MANAGED, HoldsData: true},
	}
}

// resource returns a Silo. Its data is kept if its name starts with "kept", and it has no namespace if it is "kind".
func resource(name string) *apiv1.Resource {
	r := &apiv1.Resource{
		ApiVersion: "sim/v1", Kind: "Silo", Spec: "{}",
		Metadata: &apiv1.Metadata{Name: name, Uid: name, Namespace: "default"},
	}
	if strings.HasPrefix(name, "kept") {
		r.Spec = `{"deletionPolicy":"Orphan"}`
	}
	if name == "kind" {
		r.Metadata.Namespace = ""
	}
	return r
}

// split returns the batches of one resource or family each, or the refusal. Each relation is "a uses b" or "a owns b".
func split(selection string, options deleteorder.Options, relations []string) string {
	names := strings.Fields(selection)
	var unread []*apiv1.Resource
	for _, name := range names {
		unread = append(unread, resource(name))
	}
	options.Kinds = kinds()
	graph := deleteorder.New(unread, options)
	for i := 0; i < len(unread); i++ {
		related := &apiv1.ListRelationsResponse{Resource: unread[i]}
		for _, relation := range relations {
			switch words, name := strings.Fields(relation), unread[i].GetMetadata().GetName(); {
			case words[0] == name && words[1] == "uses":
				related.Uses = append(related.Uses, resource(words[2]))
			case words[0] == name:
				related.Owned = append(related.Owned, resource(words[2]))
			case words[2] == name && words[1] == "uses":
				related.UsedBy = append(related.UsedBy, resource(words[0]))
			}
		}
		unread = append(unread, graph.Add(related)...)
	}
	if err := graph.CheckUsers(); err != nil {
		return err.Error()
	}
	var texts []string
	batches := graph.Batches(1)
	for i, batch := range batches {
		if err := graph.CheckKept(batches[:i], batch); err != nil {
			return err.Error()
		}
		var members []string
		for _, index := range batch {
			members = append(members, names[index])
		}
		texts = append(texts, strings.Join(members, "+"))
	}
	return strings.Join(texts, " ")
}

func TestBatches(t *testing.T) {
	var plain deleteorder.Options
	orphan := deleteorder.Options{OrphanChildren: true}
	abandon := deleteorder.Options{Abandon: true}
	for _, c := range []struct {
		name, selection string
		options         deleteorder.Options
		relations       []string
		want            string
	}{
		{"users go first", "a b c", plain, []string{"c uses b", "b uses a"}, "c b a"},
		{"a child's use counts for its parent", "a p", plain, []string{"p owns c", "c uses a"}, "p a"},
		{"a child's user goes before its parent", "p u", plain, []string{"p owns c", "u uses c"}, "u p"},
		{"a family stays together", "c a p", plain, []string{"p owns c", "c uses p"}, "a p+c"},
		{"definitions go last", "kind a", plain, nil, "a kind"},
		{"kept data goes late", "kept a", plain, nil, "a kept"},
		{"a user that stays is refused", "a", plain, []string{"u uses a"}, "silo/a: is in use by silo/u"},
		{"so is a child's", "p", plain, []string{"p owns c", "u uses c"}, "silo/c: is in use by silo/u"},
		{"an orphaned child may have users", "p", orphan, []string{"p owns c", "u uses c"}, "p"},
		{"an orphaned child stays a user", "a p", orphan, []string{"p owns c", "c uses a"}, "silo/a: is in use by silo/c"},
		{"kept data never goes before its container", "a kept", plain, []string{"kept uses a"}, "silo/a: cannot be deleted"},
		{"nor does a child's", "a p", plain, []string{"p owns kept", "kept uses a"}, "silo/a: cannot be deleted"},
		{"unless that is kept too", "kept1 kept2", plain, []string{"kept2 uses kept1"}, "kept2 kept1"},
		{"or abandoned", "a kept", abandon, []string{"kept uses a"}, "kept a"},
	} {
		if got := split(c.selection, c.options, c.relations); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestOnlyResourcesWithoutAFamilyOrKeptDataAreSetAside(t *testing.T) {
	child := resource("child")
	child.Metadata.OwnerReferences = []*apiv1.OwnerReference{{Name: "parent"}}
	parent := resource("parent")
	graph := deleteorder.New([]*apiv1.Resource{resource("a"), resource("b"), resource("kept"), child, parent},
		deleteorder.Options{Kinds: kinds(), Owners: map[string]bool{"parent": true}})
	if !graph.SetAside([]int{0}) {
		t.Error("a resource on its own is not set aside")
	}
	for _, other := range []int{2, 3, 4} {
		if graph.SetAside([]int{1, other}) {
			t.Errorf("the resource %d is set aside", other)
		}
	}
	if got := fmt.Sprint(graph.Batches(10)); got != "[[1 3 4 2]]" {
		t.Errorf("the batches are %s", got)
	}
}
