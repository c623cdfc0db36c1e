//go:build compose || k8s

package deploy

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	// patience bounds one wait on a busy machine.
	patience = 5 * time.Minute
	// longest bounds one command, which may be a build with nothing cached.
	longest = 15 * time.Minute
)

// shell runs commands in an empty folder, with this checkout's setpoint first on PATH
// and none of the settings of the person who runs the test.
type shell struct {
	dir, checkout string
	env           []string
}

func newShell(t *testing.T) *shell {
	checkout, err := filepath.Abs("../..")
	check(t, err)
	s := &shell{dir: t.TempDir(), checkout: checkout}
	check(t, os.Symlink(filepath.Join(checkout, "examples"), filepath.Join(s.dir, "examples")))
	s.env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SETPOINT_") })
	s.set("PATH", filepath.Join(checkout, "bin")+":"+os.Getenv("PATH"))
	s.set("SETPOINT_CONFIG", filepath.Join(s.dir, "config.yaml"))
	return s
}

func (s *shell) set(name, value string) { s.env = append(s.env, name+"="+value) }

func (s *shell) command(ctx context.Context, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = s.dir
	cmd.Env = s.env
	cmd.WaitDelay = time.Second
	return cmd
}

// try returns a command's standard output. It also works in a cleanup, when the test's context is over.
func (s *shell) try(stdin io.Reader, words ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), longest)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := s.command(ctx, words...)
	cmd.Stdin = stdin
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(words, " "), err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}

func (s *shell) run(t *testing.T, words ...string) string {
	t.Helper()
	out, err := s.try(nil, words...)
	check(t, err)
	return out
}

// follow runs the indented lines of a message to the user as commands, and returns what they print.
func (s *shell) follow(t *testing.T, message string) string {
	t.Helper()
	var script strings.Builder
	for line := range strings.Lines(message) {
		if strings.HasPrefix(line, "  ") {
			script.WriteString(line)
		}
	}
	if !strings.Contains(script.String(), "setpoint context use") {
		t.Fatalf("this does not say how to point the command line at the server:\n%s", message)
	}
	return s.script(t, script.String())
}

// script stops at the first command that fails.
func (s *shell) script(t *testing.T, text string) string {
	t.Helper()
	return s.run(t, "bash", "-e", "-o", "pipefail", "-c", text)
}

// documented returns the one block of commands on the backup guide that has a phrase.
func (s *shell) documented(t *testing.T, phrase string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(s.checkout, "docs", "guides", "backup.md"))
	check(t, err)
	var found []string
	for _, block := range regexp.MustCompile("(?ms)^```text\n(.*?)^```").FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[1], phrase) {
			found = append(found, block[1])
		}
	}
	if len(found) != 1 {
		t.Fatalf("%d blocks of the backup guide have %q", len(found), phrase)
	}
	return found[0]
}

// explain logs what each command prints, if the test has failed.
func (s *shell) explain(t *testing.T, commands ...[]string) {
	if !t.Failed() {
		return
	}
	for _, words := range commands {
		out, err := s.try(nil, words...)
		t.Logf("%s: %v\n%s", strings.Join(words, " "), err, out)
	}
}

// substitute returns the image that replaces a public one, or "": the one that the
// variable NAME_IMAGE names, or else one that is held under the name localhost/NAME.
func substitute(name string, held []string) string {
	if image := os.Getenv(strings.ToUpper(name) + "_IMAGE"); image != "" {
		return image
	}
	for _, image := range held {
		if strings.HasPrefix(image, "localhost/"+name+":") {
			return image
		}
	}
	return ""
}

func uniqueName() string { return "setpoint-test-" + strings.ToLower(rand.Text()[:6]) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// step ends the test if its part fails, since each builds on the one before.
func step(t *testing.T, name string, part func(*testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

func eventually(t *testing.T, holds func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		err := holds()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", patience, err)
		}
	}
}
