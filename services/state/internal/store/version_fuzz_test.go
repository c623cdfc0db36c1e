package store

import (
	"strings"
	"testing"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

func FuzzOnlyThisStoresCursorsAreAccepted(f *testing.F) {
	for _, seed := range []string{"epoch-7", "other-7", "epoch--1", "epoch-9223372036854775808", "epoch", ""} {
		f.Add(seed)
	}
	s := &Store{epoch: "epoch"}
	f.Fuzz(func(t *testing.T, cursor string) {
		n, err := s.ParseVersion(cursor)
		if err != nil {
			if !fault.Is(err, fault.Invalid) && !fault.Is(err, fault.CursorExpired) {
				t.Errorf("%q is refused with %v", cursor, err)
			}
			return
		}
		again, err := s.ParseVersion(s.Version(n))
		if n < 0 || !strings.HasPrefix(cursor, "epoch-") || err != nil || again != n {
			t.Errorf("%q reads as %d, and that as %d, %v", cursor, n, again, err)
		}
	})
}
