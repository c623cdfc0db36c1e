package dev_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	module = "github.com/setpoint/setpoint"
	// snapshotVersion is always the same, since a new version would have every package of the module compiled anew.
	snapshotVersion = "v0.0.0-snapshot"
)

func TestAnInstalledBinaryNeedsNothingFromTheCheckout(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.setpoint = install(t)
	if version := u.run("version"); !strings.Contains(version, snapshotVersion) {
		t.Errorf("the version is %q", version)
	}
	u.dev("-f", u.quickstart())
	u.psql("SELECT")
}

// install runs `go install` on a snapshot of the checkout, through a git URL.
// Dependencies come from this machine's module cache, which is only read.
func install(t *testing.T) string {
	dir := t.TempDir()
	repository, bin := filepath.Join(dir, "repository"), filepath.Join(dir, "bin")
	tree, err := filepath.Abs(checkout)
	check(t, err)

	var env []string
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "GIT_") { // A git hook's would aim all this at the real repository.
			env = append(env, variable)
		}
	}
	run := func(program string, args ...string) string {
		t.Helper()
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env = dir, env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	downloads := filepath.Join(run("go", "env", "GOMODCACHE"), "cache", "download")
	env = append(env,
		"GIT_CONFIG_GLOBAL="+filepath.Join(dir, "gitconfig"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GOPRIVATE="+module, "GONOPROXY="+module, "GOPROXY=file://"+downloads, "GOSUMDB=off", "GOTOOLCHAIN=local",
		"GOMODCACHE="+filepath.Join(dir, "modules"), "GOBIN="+bin,
		// Without -trimpath, or without the flags of the other builds, every dependency would be compiled anew.
		"GOFLAGS="+run("go", "env", "GOFLAGS")+" -modcacherw -trimpath")

	run("git", "config", "--global", "url.file://"+repository+".insteadOf", "https://"+module)
	run("git", "init", "--quiet", "--bare", repository)
	run("git", "-C", tree, "--git-dir", repository, "--work-tree", tree, "add", "--all")
	run("git", "-C", tree, "--git-dir", repository, "--work-tree", tree, "-c", "user.name=test",
		"-c", "user.email=test@example.com", "commit", "--quiet", "--message", "Snapshot")
	run("git", "--git-dir", repository, "tag", snapshotVersion)
	run("go", "install", module+"/cmd/setpoint@latest")
	return filepath.Join(bin, "setpoint")
}
