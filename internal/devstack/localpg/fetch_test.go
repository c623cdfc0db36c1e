package localpg

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func setCache(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CACHE_HOME", dir)
}

// archive is laid out like the build called name. Each program in it is a
// script with the given body.
func archive(t *testing.T, name, body string) []byte {
	var buf bytes.Buffer
	zip := gzip.NewWriter(&buf)
	files := tar.NewWriter(zip)
	script := []byte("#!/bin/sh\n" + body + "\n")
	for _, program := range []string{"postgres", "initdb", "pg_ctl", "psql", "createdb"} {
		header := tar.Header{
			Name: path.Join(strings.TrimSuffix(name, ".tar.gz"), "bin", program), Mode: 0o755, Size: int64(len(script)),
		}
		headerErr := files.WriteHeader(&header)
		if _, err := files.Write(script); errors.Join(headerErr, err) != nil {
			t.Error(headerErr, err)
		}
	}
	if err := errors.Join(files.Close(), zip.Close()); err != nil {
		t.Error(err)
	}
	return buf.Bytes()
}

// mirror serves such archives and counts the requests.
func mirror(t *testing.T, body string) (string, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		_, _ = w.Write(archive(t, path.Base(r.URL.Path), body))
	}))
	t.Cleanup(server.Close)
	return server.URL, &requests
}

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOWORK=off")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	must(t, err)
	return strings.TrimSpace(string(out))
}

// buildPinnedTo builds this test binary again, with the checksums of our
// archives in place of the real ones. That way the product has no switch that
// changes what it trusts, and the test still runs all of its code.
func buildPinnedTo(t *testing.T, body string) string {
	const module = "github.com/fergusstrange/embedded-postgres/v2"
	dir := t.TempDir()
	fork := filepath.Join(dir, "fork")
	must(t, os.CopyFS(fork, os.DirFS(goTool(t, "list", "-f", "{{.Dir}}", module))))

	manifest := filepath.Join(fork, "internal", "binaries", "manifest.json")
	original, err := os.ReadFile(manifest)
	must(t, err)
	var pins []string
	for _, match := range regexp.MustCompile(`"(postgresql-[^"]+)":`).FindAllStringSubmatch(string(original), -1) {
		if version, _ := pinnedBuild(anyMajor); strings.Contains(match[1], string(version)) {
			pins = append(pins, fmt.Sprintf(`%q: {"sha256": "%x"}`, match[1], sha256.Sum256(archive(t, match[1], body))))
		}
	}
	writeFile(t, manifest, "{"+strings.Join(pins, ",")+"}")

	root := filepath.Dir(goTool(t, "env", "GOMOD"))
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		must(t, err)
		writeFile(t, filepath.Join(dir, name), string(text))
	}
	modfile := filepath.Join(dir, "go.mod")
	binary := filepath.Join(dir, "owner")
	goTool(t, "mod", "edit", "-replace", module+"="+fork, modfile)
	// Matching our own build finds all other packages in the build cache.
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	goTool(t, "test", "-c", "-vet=off", fmt.Sprintf("-race=%t", race), "-modfile", modfile, "-o", binary)
	return binary
}

func TestGoodArchiveIsFetchedOnceAndRuns(t *testing.T) {
	t.Parallel()
	body := fmt.Sprintf(`exec '%s'/"${0##*/}" "$@"`, installedBin(t))
	url, requests := mirror(t, body)
	binary := buildPinnedTo(t, body)
	cache := t.TempDir()
	pinned := func(cmd *exec.Cmd) {
		cmd.Path = binary
		cmd.Env = append(cmd.Env, "HOME="+cache, "XDG_CACHE_HOME="+cache)
	}
	for range 2 {
		r := startOwner(t, order{Dir: t.TempDir(), Mirror: url}, pinned).ready(t)
		wantQuery(t, r.URL, "SELECT 1", "1")
		if !strings.Contains(r.Bin, cache) {
			t.Errorf("ran %s, want the build in %s", r.Bin, cache)
		}
	}
	if n := requests.Load(); n != 1 {
		t.Errorf("fetched %d times, want once", n)
	}
}

func TestWrongChecksumIsRefusedAndNothingRuns(t *testing.T) {
	setCache(t)
	evidence := filepath.Join(openDir(t), "ran")
	url, _ := mirror(t, "touch "+evidence)
	t.Setenv(mirrorVariable, url)
	h := machineHost()
	h.source.chosen, h.source.search = "", nil
	_, err := start(t.Context(), fast(t.TempDir()), h)
	wantError(t, err, "SHA-256 mismatch")
	if exists(evidence) {
		t.Error("a program from the archive was run")
	}
	cache, err := os.UserCacheDir()
	must(t, err)
	if unpacked, _ := filepath.Glob(filepath.Join(cache, "setpoint", "postgres", "*", "*")); len(unpacked) > 0 {
		t.Errorf("unpacked %v", unpacked)
	}
}

func TestUnreachableMirrorSaysWhatToInstall(t *testing.T) {
	setCache(t)
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	_, err := start(t.Context(), fast(t.TempDir()), host{source: source{mirror: closed.URL}})
	wantError(t, err, "connection refused", "apt install postgresql", "brew install", binVariable)
	if !errors.Is(err, ErrNotInstalled) {
		t.Errorf("got %v, want %v", err, ErrNotInstalled)
	}
	t.Log(err)
}

func TestOfflineAsksNoMirror(t *testing.T) {
	setCache(t)
	url, requests := mirror(t, "true")
	_, err := start(t.Context(), Config{Dir: t.TempDir(), Offline: true}, host{source: source{mirror: url}})
	if !errors.Is(err, ErrNotInstalled) || requests.Load() != 0 {
		t.Errorf("got %v after %d requests, want %v after none", err, requests.Load(), ErrNotInstalled)
	}
}
