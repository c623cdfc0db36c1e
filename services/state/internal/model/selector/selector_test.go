package selector_test

import (
	"maps"
	"testing"

	"github.com/setpoint/setpoint/services/state/internal/model/selector"
)

func TestMatchesAsKubernetesDoes(t *testing.T) {
	labels := map[string]string{"env": "prod", "example.com/team": "a", "empty": ""}
	for text, want := range map[string]bool{
		"": true, "env=prod": true, " env == prod ": true, "env=dev": false, "env!=prod": false, "absent!=x": true,
		"empty=": true, "absent=": false, "env": true, "absent": false, "!absent": true, "!empty": false,
		"example.com/team in (a, b),env=prod": true, "env in (a,b)": false, "absent in (a)": false,
		"absent notin (a)": true, "env notin (dev,prod)": false, "env=prod,env=dev": false,
	} {
		s, err := selector.Parse(text)
		if got := s.Matches(labels); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

// A selector that is parsed leniently could select more resources for a delete than was meant.
func TestParseRefusesWhatItCannotRead(t *testing.T) {
	for _, text := range []string{",", "a=b,", "=b", "!", "a=b=c", "a b", "a in b", "a in (b", "a>1", "!a=b", "a=\x00"} {
		if s, err := selector.Parse(text); err == nil {
			t.Errorf("%q was read as %v", text, s)
		}
	}
}

func TestEqualitiesNarrowNoMoreThanTheSelector(t *testing.T) {
	s, err := selector.Parse("a=1,b!=2,c in (3,4),d in (5),e,!f")
	if got := s.Equalities(); err != nil || !maps.Equal(got, map[string]string{"a": "1", "d": "5"}) {
		t.Errorf("got %v, %v", got, err)
	}
}
