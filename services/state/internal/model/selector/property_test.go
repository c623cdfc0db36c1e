package selector_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/setpoint/setpoint/internal/testkit/proptest"
	"github.com/setpoint/setpoint/services/state/internal/model/selector"
)

func TestPropertyASelectorMatchesWhereEachOfItsTermsHolds(t *testing.T) {
	keys := rapid.SampledFrom([]string{"a", "in", "example.com/a"})
	values := rapid.SampledFrom([]string{"x", "notin", "", "1.0-b_c"})
	proptest.Check(t, 2000, func(t *rapid.T) {
		labels, want := rapid.MapOfN(keys, values, 0, 3).Draw(t, "labels"), true
		var terms []string
		for range rapid.IntRange(0, 3).Draw(t, "terms") {
			key, set := keys.Draw(t, "key"), rapid.SliceOfN(values, 1, 3).Draw(t, "values")
			value, present := labels[key]
			equal, among := present && value == set[0], present && slices.Contains(set, value)
			term := rapid.SampledFrom([]struct {
				text  string
				holds bool
			}{
				{key, present}, {"!~" + key, !present},
				{key + "~=~" + set[0], equal}, {key + "~==~" + set[0], equal}, {key + "~!=~" + set[0], !equal},
				{key + " in~(~" + strings.Join(set, "~,~") + "~)", among},
				{key + " notin~(" + strings.Join(set, ",~") + ")", !among},
			}).Draw(t, "term")
			terms = append(terms, term.text)
			want = want && term.holds
		}
		space := rapid.SampledFrom([]string{"", " ", "\t "}).Draw(t, "space")
		text := strings.ReplaceAll(strings.Join(terms, "~,~"), "~", space)
		s, err := selector.Parse(text)
		if err != nil || s.Matches(labels) != want {
			t.Fatalf("%q on %v: got %v, %v; want %v", text, labels, s.Matches(labels), err, want)
		}
		for key, value := range s.Equalities() {
			if have, present := labels[key]; want && (!present || have != value) {
				t.Fatalf("%q matches %v, which a search for %s=%s would miss", text, labels, key, value)
			}
		}
	})
}

func FuzzAParsedSelectorSurvivesARoundTrip(f *testing.F) {
	for _, seed := range []string{"a=b,c!=d", "a in (b, c),!d,e", "a notin ()", "a notin (b c)", " ", "a=b,", "(,)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := selector.Parse(text)
		if err != nil {
			return
		}
		if (len(s) == 0) != (strings.TrimSpace(text) == "") {
			t.Fatalf("%q was read as %v", text, s)
		}
		var terms []string
		for _, r := range s {
			// No label has such a value, so notin would match everything.
			if i := slices.IndexFunc(r.Values, func(v string) bool { return len(strings.Fields(v)) > 1 }); i >= 0 {
				t.Fatalf("%q was read with the value %q", text, r.Values[i])
			}
			switch set := "(" + strings.Join(r.Values, ",") + ")"; {
			case r.Values == nil && r.Negated:
				terms = append(terms, "!"+r.Key)
			case r.Values == nil:
				terms = append(terms, r.Key)
			case r.Negated:
				terms = append(terms, r.Key+" notin "+set)
			default:
				terms = append(terms, r.Key+" in "+set)
			}
		}
		if again, err := selector.Parse(strings.Join(terms, ",")); err != nil || !reflect.DeepEqual(again, s) {
			t.Errorf("%q is %v, and after a round trip it is %v, %v", text, s, again, err)
		}
	})
}
