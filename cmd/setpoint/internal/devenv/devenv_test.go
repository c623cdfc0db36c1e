package devenv

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func newHome(t *testing.T) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_DATA_HOME", "")
	t.Setenv("XDG_STATE_HOME", "")
}

func start(t *testing.T, dir, server, token string) *Dir {
	t.Helper()
	d, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
	if err := d.Publish([]Var{{"SETPOINT_SERVER", server}, {"SETPOINT_TOKEN", token}}); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestADevIsFoundWhereverItsDataIsUntilItCloses(t *testing.T) {
	newHome(t)
	dir := filepath.Join(t.TempDir(), "new", "my data")
	d := start(t, dir, "127.0.0.1:1", "t")
	if server, token, err := Find(); server != "127.0.0.1:1" || token != "t" || err != nil {
		t.Errorf("got %q, %q, %v", server, token, err)
	}
	for path, want := range map[string]fs.FileMode{dir: 0o700, filepath.Join(dir, "env"): 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v, %v", path, info, err)
		}
	}
	if err := d.Close(); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(dir); len(left)+len(entries()) > 0 {
		t.Errorf("left behind: %v %v", left, entries())
	}
}

func TestAKilledDevMisleadsNoOne(t *testing.T) {
	newHome(t)
	dir := t.TempDir()
	// All that a kill does is close the process's files.
	if err := start(t, dir, "127.0.0.1:1", "t").lock.Close(); err != nil {
		t.Fatal(err)
	}
	if _, _, err := Find(); !errors.Is(err, ErrNotRunning) || TokenFor("127.0.0.1:1") != "" {
		t.Errorf("after the kill: %v", err)
	}
	next, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = next.Close() }()
	if _, _, err := Find(); !errors.Is(err, ErrNotRunning) {
		t.Errorf("while the next one starts: %v", err)
	}
}

func TestASecondDevOnAFolderIsRefusedAndHarmless(t *testing.T) {
	newHome(t)
	dir := t.TempDir()
	start(t, dir, "127.0.0.1:1", "t")
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "already running in "+dir) {
		t.Errorf("got %v", err)
	}
	if _, _, err := Find(); err != nil {
		t.Error(err)
	}
}

func TestOfSeveralDevsOnlyTheDefaultIsChosen(t *testing.T) {
	newHome(t)
	start(t, t.TempDir(), "127.0.0.1:1", "one")
	start(t, t.TempDir(), "127.0.0.1:2", "two")
	if _, _, err := Find(); err == nil || !strings.Contains(err.Error(), "127.0.0.1:1") ||
		!strings.Contains(err.Error(), "127.0.0.1:2") {
		t.Errorf("got %v", err)
	}
	if own, other := TokenFor("127.0.0.1:2"), TokenFor("127.0.0.1:22"); own != "two" || other != "" {
		t.Errorf("got the tokens %q and %q", own, other)
	}
	dir, err := DefaultDir()
	if err != nil {
		t.Fatal(err)
	}
	start(t, dir, "127.0.0.1:3", "three")
	if _, token, err := Find(); token != "three" || err != nil {
		t.Errorf("got %q, %v", token, err)
	}
}

func TestADevStartsWithoutAUsableHome(t *testing.T) {
	newHome(t)
	for _, home := range []string{"", os.DevNull} {
		t.Setenv("HOME", home)
		start(t, t.TempDir(), "127.0.0.1:1", "t")
	}
}

func TestAShellAndFindReadTheSameValue(t *testing.T) {
	newHome(t)
	const token = "a'b \"$(c)\" `d` \\e&f\nexport SETPOINT_SERVER=g"
	dir := t.TempDir()
	start(t, dir, "127.0.0.1:1", token)
	shell := exec.CommandContext(t.Context(), "sh", "-c", `. ./env && printf %s "$SETPOINT_TOKEN"`)
	shell.Dir = dir
	if sourced, err := shell.Output(); string(sourced) != token || err != nil {
		t.Errorf("the shell got %q, %v", sourced, err)
	}
	if found := TokenFor("127.0.0.1:1"); found != token {
		t.Errorf("TokenFor got %q", found)
	}
}
