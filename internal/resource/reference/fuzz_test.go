package reference_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
)

func FuzzEachReferenceIsFoundAtItsPath(f *testing.F) {
	f.Add(`{"a":[1,{"$from":"role/app","path":"status.atProvider.name"}],"b.c":{"\u0024from":"secret/s","key":"k"}}`)
	f.Add(`{"a":{"$from":1},"b":{"$from":"x/y","path":"spec","key":""}}`)
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := jsondoc.Parse(text)
		if err != nil {
			return
		}
		stored, found := jsondoc.Encode(doc), false
		kept := reference.Replace(doc, func(path string, r reference.Reference) (any, bool) {
			found = true
			there, _ := jsondoc.Lookup(doc, path)
			object, _ := there.(map[string]any)
			for _, spelling := range []map[string]any{object, r.Object()} {
				if again, err := reference.Parse(spelling); err != nil || again != r {
					t.Errorf("%v at %q reads as %v, %v; want %v", spelling, path, again, err, r)
				}
			}
			return there, true
		})
		if jsondoc.Encode(kept) != stored || found && !reference.MayOccurIn(stored) {
			t.Errorf("%s becomes %s, or hides a reference from MayOccurIn", stored, jsondoc.Encode(kept))
		}
	})
}
