package fieldpath_test

import (
	"slices"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
)

func TestEveryKeyHasOneSpellingThatReadsBack(t *testing.T) {
	for key, want := range map[string]string{
		"a_B-1$": "l[2].a_B-1$", "0": "l[2].0", "a.b": `l[2]["a.b"]`, "": `l[2][""]`, `"]`: `l[2]["\"]"]`,
		"ç\x00": `l[2]["ç\x00"]`,
	} {
		parent := fieldpath.Index("l", 2)
		got, joined := fieldpath.Key(parent, key), fieldpath.Join(parent, fieldpath.Key("", key))
		if got != want || joined != want {
			t.Errorf("%q: got %s and %s, want %s", key, got, joined, want)
		}
		if steps, err := fieldpath.Parse(want); !slices.Equal(steps,
			[]fieldpath.Step{{Key: "l"}, {Index: 2, IsIndex: true}, {Key: key}}) {
			t.Errorf("%s: got %v, %v", want, steps, err)
		}
	}
}

func TestParseRefusesWhatIsNoPath(t *testing.T) {
	for _, path := range []string{
		".a", "a.", "a..b", "a b", "a[", "a[]", "a[-1]", "a[x]", `a["b"`, "a[0]b", "a[99999999999]",
	} {
		if steps, err := fieldpath.Parse(path); err == nil {
			t.Errorf("%q was read as %v", path, steps)
		}
	}
}

func TestWithinComparesWholeSteps(t *testing.T) {
	for _, c := range []struct {
		path, parent string
		want         bool
	}{
		{"a", "a", true}, {"a.b", "a", true}, {"a[0]", "a", true}, {"a", "", true},
		{"ab", "a", false}, {"a", "a.b", false}, {"a[10]", "a[1]", false},
	} {
		if fieldpath.Within(c.path, c.parent) != c.want {
			t.Errorf("want %+v", c)
		}
	}
}
