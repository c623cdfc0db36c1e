package status

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func FuzzFastPathsAgreeWithTheStandardLibrary(f *testing.F) {
	const ready = `{"type":"Ready","status":"True","reason":"Available",` +
		`"observedGeneration":3,"lastTransitionTime":"2026-01-02T03:04:05Z"}`
	for _, seed := range []string{
		`{"atProvider":{"a":[1.0,"é"]},"conditions":[` + ready + `]}`, `{}`, `{"conditions":[]}`, `{"conditions":null}`,
		`{"atProvider":null}`,
		`{"conditions":[{"message":"a \"b\""},{"Type":"x"}]}`, `{"conditions":[{"observedGeneration":1.5}]}`,
		`{"conditions":[{"observedGeneration":"1"}]}`,
		`{"conditions":[` + ready + `],"conditions":[{}]}`, `{"\u0061tProvider":1, "x" : 2 }`, `{"conditions":[1]}`,
		`{"a":}`, `{"a":1}{}`,
		`{"atProvider":{"a": "< >"},"conditions":[{"message":"<&>"},` + ready + `]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if want, err := parseOpen(text); err == nil {
			got, err := parseOpen(WithoutAtProvider(text))
			delete(want.Fields, atProviderField)
			delete(got.Fields, atProviderField)
			if diff := cmp.Diff(want, got); diff != "" || err != nil {
				t.Errorf("%q without its atProvider: %v\n%s", text, err, diff)
			}
		}
		for _, readers := range [][2]func(string) (Status, error){{Parse, parse}, {ParseOpen, parseOpen}} {
			got, gotErr := readers[0](text)
			want, wantErr := readers[1](text)
			if diff := cmp.Diff(want, got); diff != "" || (gotErr == nil) != (wantErr == nil) {
				t.Errorf("%q: %v, %v\n%s", text, gotErr, wantErr, diff)
			}
			if spelled, ok := got.encodeFast(); ok && spelled != encode(got) {
				t.Errorf("%s is written as %s", encode(got), spelled)
			}
		}
	})
}
