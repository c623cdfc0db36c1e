package work_test

import (
	"testing"

	"github.com/setpoint/setpoint/services/state/internal/model/work"
)

// The store finds an item by the string form of its parsed ID, so any stored id must come back unchanged.
func TestParseIsTheInverseOfString(t *testing.T) {
	for text, want := range map[string]work.ID{
		"uid":                  work.PassOf("uid"),
		"pass/uid":             work.PassOf("pass/uid"),
		"hints/uid":            {Type: work.Hints, Subject: "uid"},
		"sweep/role.db/1m0s/f": {Type: work.Sweep, Subject: "role.db/1m0s/f"},
	} {
		if got := work.Parse(text); got != want || got.String() != text {
			t.Errorf("%q is parsed as %#v, whose string is %q; want %#v", text, got, got.String(), want)
		}
	}
}
