package seal_test

import (
	"bytes"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/setpoint/setpoint/services/state/internal/model/seal"
)

func FuzzOnlyAnUnmodifiedValueCanBeOpened(f *testing.F) {
	key, err := seal.NewRing(strings.Repeat("k", seal.MinKeyBytes))
	if err != nil {
		f.Fatal(err)
	}
	f.Add([]byte("password"), "uid", []byte{}, uint16(1000))
	f.Add([]byte("password"), "other", []byte{}, uint16(1000))
	f.Add([]byte{0}, "uid", []byte{0, 0, 1}, uint16(1000))
	f.Add([]byte("password"), "uid", []byte{}, uint16(9))
	f.Fuzz(func(t *testing.T, value []byte, uid string, flips []byte, length uint16) {
		sealed, err := key.Seal(key.Newest(), "uid", wrapperspb.Bytes(value))
		if err != nil {
			t.Fatal(err)
		}
		stored := bytes.Clone(sealed[:min(len(sealed), int(length))])
		for i := range min(len(stored), len(flips)) {
			stored[i] ^= flips[i]
		}
		// An empty value is stored as no bytes, so that always opens.
		if len(stored) == 0 {
			return
		}
		var opened wrapperspb.BytesValue
		err = key.Open(uid, stored, &opened)
		intact := uid == "uid" && bytes.Equal(stored, sealed)
		if intact != (err == nil) || intact != bytes.Equal(opened.GetValue(), value) {
			t.Errorf("intact: %v; opened as %q, %v", intact, opened.GetValue(), err)
		}
	})
}
