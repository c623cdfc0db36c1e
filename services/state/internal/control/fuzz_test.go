package control

import (
	"encoding/base64"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func FuzzPageTokenYieldsAKeyThatPostgresAccepts(f *testing.F) {
	s := New(Config{Store: &store.Store{}})
	cursor := s.Store.Version(7)
	for _, seed := range []string{cursor + " secret/default/a", cursor + " \x00", "other-7 a", "x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if content == "" {
			return
		}
		cursor, after, err := s.listPosition(t.Context(), base64.RawURLEncoding.EncodeToString([]byte(content)))
		if err != nil && !fault.Is(err, fault.Invalid) && !fault.Is(err, fault.CursorExpired) {
			t.Errorf("%q is refused with %v", content, err)
		}
		if err == nil && (cursor+" "+after != content || !utf8.ValidString(content) || strings.ContainsRune(content, 0)) {
			t.Errorf("%q reads as %q and %q", content, cursor, after)
		}
	})
}

func FuzzPatchYieldsABoundedDocumentOrAnError(f *testing.F) {
	f.Add(`{"metadata":{"annotations":{"crossplane.io/paused":"true"}},"spec":{"list":null}}`, false)
	f.Add(`[{"op":"copy","from":"/spec","path":"/spec/list/-"},{"op":"test","path":"/spec/null","value":null}]`, true)
	f.Add(`[{"op":"move","from":"/spec","path":""},{"op":"remove","path":"/list/-1"}]`, true)
	f.Fuzz(func(t *testing.T, text string, steps bool) {
		request := &apiv1.PatchRequest{Patch: text}
		if steps {
			request.Type = apiv1.PatchType_PATCH_TYPE_JSON
		}
		p, err := parsePatch(request)
		if err != nil {
			if !fault.Is(err, fault.Invalid) && !fault.Is(err, fault.LimitExceeded) {
				t.Errorf("%s is refused with %v", text, err)
			}
			return
		}
		doc, _ := jsondoc.ParseObject(`{"spec":{"list":[1,{}],"null":null},"untouched":9007199254740993}`)
		patched, err := p.applyTo(doc)
		if err != nil {
			return
		}
		_, touched := p.merge["untouched"]
		if kept, _ := jsondoc.Lookup(patched, "untouched"); !steps && !touched && jsondoc.Encode(kept) != "9007199254740993" {
			t.Errorf("%s changes a field that it does not name to %v", text, kept)
		}
		if size := len(jsondoc.Encode(patched)); size > 3*limits.ResourceBytes {
			t.Errorf("%s makes %d bytes", text, size)
		}
	})
}
