package merge_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
)

func object(t *testing.T, text string) map[string]any {
	t.Helper()
	o, err := jsondoc.ParseObject(text)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestSpec(t *testing.T) {
	for _, c := range []struct{ name, live, last, applied, want string }{
		{"removes what the last apply set", `{"a":1,"b":2}`, `{"a":1,"b":2}`, `{"a":1}`, `{"a":1}`},
		{"keeps what others set", `{"a":1,"b":2}`, `{"a":1}`, `{"a":3}`, `{"a":3,"b":2}`},
		{"restores what others changed or removed", `{"a":9}`, `{"a":1,"b":2}`, `{"a":1,"b":2}`, `{"a":1,"b":2}`},
		{"merges inside objects", `{"o":{"a":1,"b":2}}`, `{"o":{"a":1}}`, `{"o":{"c":3}}`, `{"o":{"b":2,"c":3}}`},
		{"keeps others' members of a dropped object", `{"o":{"a":1,"b":2}}`, `{"o":{"a":1}}`, `{}`, `{"o":{"b":2}}`},
		{"leaves no empty object behind", `{"o":{"p":{"a":1}}}`, `{"o":{"p":{"a":1}}}`, `{}`, `{}`},
		{"replaces a list whole", `{"l":[1,2]}`, `{"l":[1]}`, `{"l":[3]}`, `{"l":[3]}`},
		{"replaces a reference whole", `{"r":{"$from":"a/b","key":"k"}}`, `{}`,
			`{"r":{"$from":"c/d","path":"p"}}`, `{"r":{"$from":"c/d","path":"p"}}`},
		{"does not merge a reference with an object", `{"r":{"$from":"a/b"}}`, `{}`, `{"r":{"a":1}}`, `{"r":{"a":1}}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			live := object(t, c.live)
			if got := jsondoc.Encode(merge.Spec(live, object(t, c.last), object(t, c.applied))); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			if got := jsondoc.Encode(live); got != c.live {
				t.Errorf("the live spec became %s", got)
			}
		})
	}
}

func TestMapAndSetKeepWhatOthersSet(t *testing.T) {
	live := map[string]int{"dropped": 1, "others": 2, "kept": 3}
	merged := merge.Map(live, []string{"dropped", "kept"}, map[string]int{"kept": 4})
	if !maps.Equal(merged, map[string]int{"others": 2, "kept": 4}) || len(live) != 3 {
		t.Errorf("got %v, and the live map became %v", merged, live)
	}
	got := merge.Set([]string{"others", "dropped", "both"}, []string{"dropped"}, []string{"both", "new"})
	if !slices.Equal(got, []string{"both", "new", "others"}) {
		t.Errorf("got %v", got)
	}
}

func TestRemoved(t *testing.T) {
	for _, c := range []struct{ name, pending, before, after, want string }{
		{"a changed field is not removed", "", `{"a":1,"l":[1,2]}`, `{"a":2,"l":[1]}`, ""},
		{"an object is removed with its members", "", `{"o":{"a.b":1}}`, `{}`, `o o["a.b"]`},
		{"a reference is one value", "", `{"r":{"$from":"a/b","key":"k"}}`, `{}`, "r"},
		{"a second edit keeps the pending paths", "a", `{"b":1}`, `{}`, "a b"},
		{"a field that returns is not reset", "a", `{}`, `{"a":1}`, ""},
		{"a member stays pending when its object returns", "o o.a", `{}`, `{"o":{}}`, "o.a"},
		{"a reference covers what lies below it", "o o.a", `{}`, `{"o":{"$from":"a/b"}}`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			removed := merge.Removed(strings.Fields(c.pending), object(t, c.before), object(t, c.after))
			if got := strings.Join(removed, " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
