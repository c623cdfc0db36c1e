package serve

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func chosenSessionKey(t *testing.T, keyFile, tlsKeyFile, server string) string {
	read, err := sessionKey(keyFile, tlsKeyFile, server, slog.New(slog.DiscardHandler))
	if err != nil {
		return err.Error()
	}
	key, err := read()
	if err != nil || len(key) == 0 {
		t.Errorf("got the key %q, %v", key, err)
	}
	return string(key)
}

func TestConsolesOfOneServerShareAGeneratedSessionKey(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	keys := make([]string, 4)
	var replicas sync.WaitGroup
	for i := range keys {
		replicas.Go(func() { keys[i] = chosenSessionKey(t, "", "", "state:7400") })
	}
	replicas.Wait()
	restarted := chosenSessionKey(t, "", "", "state:7400")
	for _, key := range keys {
		if key != restarted {
			t.Errorf("a replica has the key %s, and after a restart %s", key, restarted)
		}
	}
	if chosenSessionKey(t, "", "", "other:7400") == restarted {
		t.Error("the console of another server has the same key")
	}

	t.Setenv("XDG_DATA_HOME", os.DevNull)
	first := chosenSessionKey(t, "", "", "state:7400")
	if chosenSessionKey(t, "", "", "state:7400") == first {
		t.Errorf("without a data folder, the key is always %s", first)
	}
}

func TestTheSessionKeyFileComesBeforeTheTLSKey(t *testing.T) {
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "key")
		if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	own := strings.Repeat("o", 32)
	tls := strings.Repeat("t", 32)
	for _, c := range []struct{ keyFile, want string }{
		{file(own), own},
		{"", tls},
		{file("short"), "at least 32 characters"},
	} {
		if got := chosenSessionKey(t, c.keyFile, file(tls), "state:7400"); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
