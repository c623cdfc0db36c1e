package cli

import (
	"slices"
	"strings"
	"testing"
)

// To the server, an empty kind or name means all of them.
func FuzzArgumentsNameOnlyWhatWasTyped(f *testing.F) {
	f.Add("role/a", "role/b")
	f.Add("role,database", "a")
	f.Add("role,", "")
	f.Add("/", "a/b/c")
	f.Fuzz(func(t *testing.T, first, second string) {
		refs, err := parseRefs([]string{first, second}, "default")
		if (err == nil) == (len(refs) == 0) {
			t.Fatalf("got %v, %v", refs, err)
		}
		for _, ref := range refs {
			kind := ref.GetKind()
			name := ref.GetName()
			typed := first == kind+"/"+name || second == kind+"/"+name ||
				name == second && slices.Contains(strings.Split(first, ","), kind)
			if kind == "" || name == "" || !typed {
				t.Errorf("%q %q names %v", first, second, ref)
			}
		}
	})
}
