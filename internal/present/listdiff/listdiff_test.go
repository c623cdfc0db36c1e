package listdiff

import (
	"fmt"
	"testing"
)

func TestOf(t *testing.T) {
	for _, c := range []struct{ name, before, after, want string }{
		{"shows only what differs", `[{"p":1},{"p":2}]`, `[{"p":2},{"p":3}]`, `[{"p":1}] [{"p":3}] (1 unchanged)`},
		{"ignores the order of keys", `[{"a":1,"b":2}]`, `[{"b":2, "a":1},{"c":3}]`, `[] [{"c":3}] (1 unchanged)`},
		{"takes an empty field for an absent one", `[{"note":"","p":1,"to":[]}]`,
			`[{"p":1},{"p":2}]`, `[] [{"p":2}] (1 unchanged)`},
		{"shows an empty field if only that differs", `[{"note":"","p":1}]`, `[{"p":1}]`, `[{"note":"","p":1}] [{"p":1}] `},
		{"counts duplicates", `[{"p":1},{"p":1}]`, `[{"p":1}]`, `[{"p":1}] [] (1 unchanged)`},
		{"lists a new field", ``, `[{"p":1},{"p":2}]`, `[] [{"p":1} {"p":2}] `},
		{"lists an emptied field", `[{"p":1}]`, `[]`, `[{"p":1}] [] `},
		{"shows both orders if only that differs", `[{"p":1},{"p":2}]`,
			`[{"p":2},{"p":1}]`, `[{"p":1} {"p":2}] [{"p":2} {"p":1}] `},
		{"mentions a new order", `[{"p":1},{"p":2}]`, `[{"p":2},{"p":1},{}]`, `[] [{}] (2 unchanged, in another order)`},
		{"leaves lists of scalars", `[1]`, `[2]`, ""},
		{"leaves a list that becomes a reference", `[{"p":1}]`, `{"$from":"a/b"}`, ""},
		{"leaves a value that was cut off", `[{"p":1},{"…`, `[{"p":1}]`, ""},
	} {
		got := ""
		if d := Of(c.before, c.after); d != nil {
			got = fmt.Sprintf("%v %v %s", d.Removed, d.Added, d.Rest())
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
