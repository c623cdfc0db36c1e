package goschema_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// An external resource that differed from the spec that it was created from would be updated forever.
func FuzzAnExternalResourceMadeFromItsSpecHasNoDifference(f *testing.F) {
	type created struct {
		named
		Limit  *int64            `json:"limit"`
		Port   uint16            `json:"port"`
		Ratio  float32           `json:"ratio"`
		MaxAge time.Duration     `json:"maxAge"`
		Addr   *netip.Addr       `json:"addr"`
		Rights []string          `json:"rights" setpoint:"unordered"`
		Names  []named           `json:"names"`
		Tags   map[string]string `json:"tags"`
		Data   map[string]any    `json:"data"`
	}
	f.Add(`{"name":"a","limit":9007199254740993,"port":8e1,"ratio":0.1,` +
		`"maxAge":"60m","addr":"0::1","rights":["b","a","b"]}`)
	f.Add(`{"names":[{"name":"n"}],"tags":{"a.b":""},"data":{"n":[1.50,null,{}]}}`)
	f.Add(`{"port":65536,"extra":1}`)
	s := must(of[created]())
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := jsondoc.ParseObject(text)
		var made created
		if err != nil || s.Decode(spec, &made) != nil {
			return
		}
		observed, err := s.Encode(&made)
		if differences := s.Diff(spec, observed, nil); err != nil || len(differences) > 0 {
			t.Errorf("%s is observed as %s, %v, with the differences %v", text, jsondoc.Encode(observed), err, differences)
		}
	})
}
