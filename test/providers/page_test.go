// Package providers types the commands of docs/guides/providers.md into a shell,
// beside a real `setpoint dev`.
package providers_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/testbin"
	"github.com/setpoint/setpoint/internal/testkit/wait"
)

const (
	repository = "../.."

	goSection     = "Try one"
	teamSection   = "Composite kinds"
	pythonSection = "In another language"
)

// commands returns the commands of each section of the page.
func commands(t *testing.T) map[string][]string {
	sections := map[string][]string{}
	for section := range strings.SplitSeq(read(t, filepath.Join(repository, "docs/guides/providers.md")), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(section, -1) {
			sections[heading] = append(sections[heading], strings.Split(strings.ReplaceAll(block[1], "\\\n", ""), "\n")...)
		}
	}
	return sections
}

func TestEveryCommandOnThePageIsInASectionThatIsRun(t *testing.T) {
	for heading := range commands(t) {
		if !slices.Contains([]string{goSection, teamSection, pythonSection}, heading) {
			t.Errorf("no test runs the commands under %q", heading)
		}
	}
}

// terminal is a shell at the top of the repository. Files that the page would write there or in /tmp go to dir, and
// its ports are replaced by free ones.
type terminal struct {
	t     *testing.T
	dir   string
	moved *strings.Replacer
	// sourced is what has been read with ".", which lasts for the later commands.
	sourced string
}

// newTerminal starts setpoint dev as make run does, for the example in a folder of examples/.
func newTerminal(t *testing.T, example string) *terminal {
	binary := testbin.Setpoint(t)
	dir, err := os.MkdirTemp("", "setpoint-providers-")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	// Under root, Postgres runs as another user, who must be able to pass through.
	check(t, os.Chmod(dir, 0o711))

	manifests, err := filepath.Glob(filepath.Join(repository, "examples", example, "*.yaml"))
	check(t, err)
	pairs := []string{
		"/usr/bin/", "/usr/bin/", "bin/", dir + "/bin/", ".setpoint/", dir + "/data/", "/tmp/", dir + "/",
		"7410", strconv.Itoa(stack.FreePort()), "7411", strconv.Itoa(stack.FreePort()),
		"7412", strconv.Itoa(stack.FreePort()),
	}
	for _, path := range manifests {
		pairs = append(pairs, strings.TrimPrefix(path, repository+"/"), filepath.Join(dir, filepath.Base(path)))
	}
	term := &terminal{t: t, dir: dir, moved: strings.NewReplacer(pairs...)}
	for _, path := range manifests {
		check(t, os.WriteFile(filepath.Join(dir, filepath.Base(path)), []byte(term.moved.Replace(read(t, path))), 0o600))
	}
	check(t, os.Mkdir(filepath.Join(dir, "bin"), 0o755))
	check(t, os.Symlink(binary, filepath.Join(dir, "bin", "setpoint")))
	term.start("env HOME=/tmp/home bin/setpoint dev --data-dir .setpoint/ --listen 127.0.0.1:0", "Setpoint is running")
	return term
}

// follow runs a section's commands, and returns what they printed.
func (term *terminal) follow(section string) string {
	var printed strings.Builder
	for _, command := range commands(term.t)[section] {
		if background, found := strings.CutSuffix(command, " &"); found {
			term.start(background, "listening")
		} else if printed.WriteString(term.run(command)); strings.HasPrefix(command, ". ") {
			term.sourced += command + "\n"
		}
	}
	return printed.String()
}

func (term *terminal) shell(command string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), "sh", "-ec", term.moved.Replace(term.sourced+command))
	cmd.Dir = repository
	cmd.Env = stack.Environ()
	return cmd
}

func (term *terminal) run(command string) string {
	term.t.Helper()
	out, err := term.shell(command).CombinedOutput()
	if err != nil {
		term.t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}

func (term *terminal) fails(command, words string) {
	term.t.Helper()
	if out, err := term.shell(command).CombinedOutput(); err == nil || !strings.Contains(string(out), words) {
		term.t.Errorf("%s: got %v, want a failure that says %q:\n%s", command, err, words, out)
	}
}

// start returns once a server has printed ready. It must stop cleanly when the test ends.
func (term *terminal) start(command, ready string) {
	t := term.t
	log, err := os.CreateTemp(term.dir, "log")
	check(t, err)
	defer func() { check(t, log.Close()) }()
	cmd := term.shell("exec " + command)
	cmd.Stdout, cmd.Stderr = log, log
	check(t, cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // It may have exited already.
		defer time.AfterFunc(wait.Timeout, func() { _ = cmd.Process.Kill() }).Stop()
		if err := <-exited; err != nil {
			t.Errorf("%s: %v\n%s", command, err, read(t, log.Name()))
		}
	})
	wait.Until(t, fmt.Sprintf("%s to print %q", command, ready), func() error {
		switch printed := read(t, log.Name()); {
		case strings.Contains(printed, ready):
			return nil
		case len(exited) > 0:
			return wait.Stop(fmt.Errorf("it exited after printing:\n%s", printed))
		default:
			return fmt.Errorf("it has printed:\n%s", printed)
		}
	})
}

// prints expects a command's whole output.
func (term *terminal) prints(command, want string) {
	term.t.Helper()
	if got := term.run(command); got != want {
		term.t.Errorf("%s printed %q, want %q", command, got, want)
	}
}

func expectLines(t *testing.T, printed string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !slices.Contains(strings.Split(printed, "\n"), line) {
			t.Errorf("the line %q is not in:\n%s", line, printed)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
