package cli

import (
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

func TestAnEditClashesOnlyWithAChangeThatItWouldUndo(t *testing.T) {
	for _, c := range []struct{ name, shown, edited, now, patch, clashes string }{
		{"another field changed", `{"a":1,"b":1}`, `{"a":2,"b":1}`, `{"a":1,"b":2}`, `{"a":2}`, ""},
		{"the same field changed", `{"o":{"a":1}}`, `{"o":{"a":2}}`, `{"o":{"a":3}}`, `{"o":{"a":2}}`, "o.a"},
		{"both made the same change", `{"a":1}`, `{"a":2}`, `{"a":2}`, `{"a":2}`, ""},
		{"only the last digit differs", `{"a":9007199254740992}`,
			`{"a":9007199254740993}`, `{}`, `{"a":9007199254740993}`, "a"},
		{"both added to a new object", `{}`, `{"o":{"a":1}}`, `{"o":{"b":1}}`, `{"o":{"a":1}}`, ""},
		{"a removed object has grown", `{"o":{"a":1}}`, `{}`, `{"o":{"a":1,"b":1}}`, `{"o":null}`, "o"},
		{"an edited object was removed", `{"o":{"a":1}}`, `{"o":{"a":2}}`, `{}`, `{"o":{"a":2}}`, "o.a"},
		{"an edited object became a value", `{"o":{}}`, `{"o":{"a":1}}`, `{"o":1}`, `{"o":{"a":1}}`, "o"},
		{"a list is one field", `{"l":[1]}`, `{"l":[1,2]}`, `{"l":[0,1]}`, `{"l":[1,2]}`, "l"},
	} {
		t.Run(c.name, func(t *testing.T) {
			parse := func(text string) map[string]any {
				object, err := jsondoc.ParseObject(text)
				if err != nil {
					t.Fatal(err)
				}
				return object
			}
			patch := mergePatch(parse(c.shown), parse(c.edited))
			if got := jsondoc.Encode(patch); got != c.patch {
				t.Errorf("the patch is %s, want %s", got, c.patch)
			}
			if got := strings.Join(conflictingPaths("", patch, parse(c.shown), parse(c.now)), " "); got != c.clashes {
				t.Errorf("it clashes at %q, want %q", got, c.clashes)
			}
		})
	}
}
