//go:build dist

package dev_test

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

func TestTheArchiveRunsOutsideTheCheckoutWithoutRoot(t *testing.T) {
	const version = "v0.0.0-test"
	dist, name := t.TempDir(), fmt.Sprintf("setpoint_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
	build := exec.Command("make", "-C", checkout, "dist", "DIST="+dist, "VERSION="+version,
		"PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", build, err, out)
	}
	archive := filepath.Join(dist, name+".tar.gz")
	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(read(t, archive))), name)
	if got := read(t, filepath.Join(dist, "SHA256SUMS")); got != want {
		t.Errorf("SHA256SUMS is %q, want %q", got, want)
	}

	u := newUser(t)
	u.start("tar", "-xzf", archive).succeeds()
	unpacked := filepath.Join(u.home, name)
	u.setpoint = filepath.Join(unpacked, "setpoint")
	for _, file := range []string{"LICENSE", "README.md", "docs/reference/configuration.md"} {
		if read(t, filepath.Join(unpacked, file)) != read(t, filepath.Join(checkout, file)) {
			t.Errorf("the archive's %s is not the checkout's", file)
		}
	}
	if runtime.GOOS == "linux" && needsALoader(t, u.setpoint) {
		t.Error("the binary is not static")
	}

	if os.Geteuid() == 0 {
		u.becomeNobody()
	}
	if u.shell("id -u") == "0" {
		t.Fatal("the user is root")
	}
	if got := u.run("version"); got != "setpoint "+version {
		t.Errorf("the version is %q", got)
	}
	u.dev("-f", filepath.Join(name, "examples", "quickstart"))
	if got := u.psql("SELECT current_user || ' in ' || current_database()"); got != "app in orders" {
		t.Errorf("psql with the connection secret is %q", got)
	}
}

func needsALoader(t *testing.T, path string) bool {
	binary, err := elf.Open(path)
	check(t, err)
	defer func() { _ = binary.Close() }()
	return slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
