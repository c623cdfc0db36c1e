package output

import (
	"errors"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
)

func TestAStreamedListHasTheTextOfAWholeOne(t *testing.T) {
	item := parsed(t, `{"apiVersion":"v1","kind":"A","spec":{"list":[1,{"a":[]}],"text":"two\nlines\n\n"}}`)
	for _, format := range []string{"yaml", "json", "jsonpath={.items[*].kind}"} {
		for _, items := range [][]any{{}, {item}, {item, "last\n\n", item}} {
			want := encoded(t, format, map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
			if got := encoded(t, format, List(items)); got != want {
				t.Errorf("as %s, got:\n%s\nwant:\n%s", format, got, want)
			}
		}
	}
}

func TestAListIsPrintedAsItArrivesAndCannotBeAppliedAfterAnError(t *testing.T) {
	const count = 500
	failure := errors.New("the server has gone")
	item := parsed(t, `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"}}`)
	for _, format := range []string{"yaml", "json"} {
		var b strings.Builder
		encode, _ := NewEncoder(format)
		err := encode(&b, Items(func(yield func(any, error) bool) {
			for range count {
				yield(item, nil)
			}
			if printed := strings.Count(b.String(), "Secret"); printed < count*4/5 {
				t.Errorf("as %s, only %d of %d items have been printed", format, printed, count)
			}
			yield(nil, failure)
		}))
		if !errors.Is(err, failure) {
			t.Errorf("as %s, got %v", format, err)
		}
		options := input.Options{Stdin: strings.NewReader(b.String()), Repeats: true}
		if _, err := input.Read([]string{"-"}, options); err == nil {
			t.Errorf("as %s, the incomplete List can be read", format)
		}
	}
}
