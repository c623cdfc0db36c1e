package simworld_test

import (
	"bytes"
	"testing"

	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

func FuzzReplay(f *testing.F) {
	f.Add([]byte(`{"op":"create","target":"sim","name":"a","uid":"u","data":{"n":9007199254740993}}` +
		"\n" + `{"op":"del`))
	f.Add([]byte("my notes\n"))
	f.Fuzz(func(t *testing.T, journal []byte) {
		entries := 0
		torn, err := simworld.Replay(bytes.NewReader(journal), func(simworld.Entry) { entries++ })
		// Opening a journal cuts the torn part off, so that must be no whole line.
		if unfinished := len(journal) - bytes.LastIndexByte(journal, '\n') - 1; err == nil &&
			(torn != unfinished || entries != bytes.Count(journal, []byte("\n"))) {
			t.Errorf("%d entries and %d torn bytes in %q", entries, torn, journal)
		}
	})
}
