package cli_test

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/rogpeppe/go-internal/testscript"
)

// unique returns a name that no other test, and no other run of this one, has. It is spelled with rare letters, so
// that it never contains a word or a number that a script expects not to see.
func unique() string {
	const letters = "jqxz"
	return "t" + strings.Map(func(r rune) rune { return rune(letters[int(r)%len(letters)]) }, rand.Text()[:14])
}

func TestScripts(t *testing.T) { runScripts(t, "testdata", shared.dev) }

// These scripts would disturb all others, as a freeze of everything does.
func TestScriptsThatNeedAServerOfTheirOwn(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/alone", startOwnDev(t))
}

// These scripts add kinds, which others would see, and must not meet a freeze.
func TestScriptsOnTheInstancesOfADefinition(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/instances", startOwnDev(t))
}

// runScripts gives each script a namespace in $NS. It also replaces $NS in the script's files, which keeps the names
// of different scripts' external resources apart.
func runScripts(t *testing.T, dir string, d *dev) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(shared.binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("SETPOINT_SERVER", d.server)
			env.Setenv("SETPOINT_TOKEN", d.token)
			env.Setenv("PLAYGROUND_POSTGRES_URL", d.postgres)
			env.Setenv("PLAYGROUND_NATS_URL", d.nats)
			env.Setenv("DEV_HOME", d.home)
			env.Setenv("NS", unique())
			return substitute(env.WorkDir, "$NS", env.Getenv("NS"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await": await, "repeat": repeat, "saveas": saveAs, "exits": exits,
			"mode": mode, "playground": playground, "sql": sql,
			"natsplayground": natsPlayground, "publish": publish, "messages": messages,
		},
	})
}

func substitute(dir, placeholder, value string) error {
	return filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(strings.ReplaceAll(string(text), placeholder, value)), 0o600)
	})
}

// await REGEXP FILE waits until a background command has written a match.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern, text := regexp.MustCompile("(?m)"+args[0]), []byte(nil)
	if !eventually(func() bool {
		text, _ = os.ReadFile(ts.MkAbs(args[1]))
		return pattern.Match(text)
	}) {
		ts.Fatalf("no match for %s in:\n%s", args[0], text)
	}
}

// exits CODE PROGRAM ARG... is exec for a program that must fail with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

// mode OCTAL FILE checks a file's permissions.
func mode(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[1]))
	ts.Check(err)
	if got := strconv.FormatUint(uint64(info.Mode().Perm()), 8); got != args[0] {
		ts.Fatalf("%s has mode %s, want %s", args[1], got, args[0])
	}
}

// repeat COUNT TEMPLATE FILE writes a template many times. In it, #N is the
// number of the copy, and #(TEXT*COUNT) is a long text.
func repeat(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[0])
	ts.Check(err)
	long := regexp.MustCompile(`#\((.)\*(\d+)\)`)
	template := long.ReplaceAllStringFunc(ts.ReadFile(args[1]), func(match string) string {
		parts := long.FindStringSubmatch(match)
		length, err := strconv.Atoi(parts[2])
		ts.Check(err)
		return strings.Repeat(parts[1], length)
	})
	var b strings.Builder
	for i := range count {
		b.WriteString(strings.ReplaceAll(template, "#N", strconv.Itoa(i)))
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), []byte(b.String()), 0o600))
}

// saveas FROM TO STEP... saves a file as an editor might: crlf, bom, utf16le, utf16be, latin1.
func saveAs(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	orders := map[string]binary.AppendByteOrder{"utf16le": binary.LittleEndian, "utf16be": binary.BigEndian}
	for _, step := range args[2:] {
		switch order := orders[step]; {
		case step == "crlf":
			text = strings.ReplaceAll(text, "\n", "\r\n")
		case step == "bom":
			text = "\uFEFF" + text
		case step == "latin1":
			text = strings.ReplaceAll(text, "ç", "\xe7")
		case order != nil:
			var raw []byte
			for _, unit := range utf16.Encode([]rune(text)) {
				raw = order.AppendUint16(raw, unit)
			}
			text = string(raw)
		default:
			ts.Fatalf("unknown step %s", step)
		}
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(text), 0o600))
}
