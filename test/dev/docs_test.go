package dev_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const appSecretsPage = checkout + "/docs/guides/app-secrets.md"

// runElsewhere picks out the make targets, which CI or other tests here stand for, and
// the page on providers, which test/providers follows.
func runElsewhere(page, command string) bool {
	return strings.HasSuffix(page, "providers.md") || strings.HasPrefix(command, "make ")
}

const fromCrossplanePage = checkout + "/docs/guides/from-crossplane.md"

// typed is a command on a page, with the lines that the page shows below it.
type typed struct {
	command string
	shown   []string
}

// session returns what a reader of a page would type. A YAML or HCL block whose first line
// names a file is written to it. A console block has commands after "$ ", each followed
// by parts of some of its output lines, in order. An sh block has only commands.
func session(page, text string) []typed {
	var all []typed
	for _, block := range regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```").FindAllStringSubmatch(text, -1) {
		language, body := block[1], strings.ReplaceAll(block[2], "\\\n", "")
		if file := regexp.MustCompile(`^# (\S+\.(yaml|tf))\n`).FindStringSubmatch(body); file != nil {
			write := fmt.Sprintf("mkdir -p %s; cat >%s <<'EOF'\n%sEOF", filepath.Dir(file[1]), file[1], body)
			all = append(all, typed{command: write})
		}
		if language == "sh" && !runElsewhere(page, body) {
			all = append(all, typed{command: "set -e\n" + body + "set +e"})
		}
		for line := range strings.Lines(body) {
			if command, ok := strings.CutPrefix(line, "$ "); language == "console" && ok {
				all = append(all, typed{command: strings.TrimSpace(command)})
			} else if language == "console" {
				all[len(all)-1].shown = append(all[len(all)-1].shown, strings.TrimSpace(line))
			}
		}
	}
	return all
}

func TestCommandsInTheDocsWork(t *testing.T) {
	for _, page := range markdownPages(t) {
		// These pages need plugins or a cluster, and have tests of their own.
		if strings.HasSuffix(page, "terraform.md") || page == appSecretsPage || page == fromCrossplanePage {
			continue
		}
		if commands := session(page, read(t, page)); len(commands) > 0 {
			t.Run(strings.TrimPrefix(page, checkout+"/"), func(t *testing.T) {
				t.Parallel()
				follow(t, commands)
			})
		}
	}
}

// follow types the commands into one shell, beside what `make run` starts.
func follow(t *testing.T, commands []typed, flags ...string) {
	u := newUser(t)
	examples, err := filepath.Abs(checkout + "/examples")
	check(t, err)
	for link, target := range map[string]string{
		"examples": examples, "bin": filepath.Dir(u.setpoint), ".setpoint": u.data(),
	} {
		check(t, os.Symlink(target, filepath.Join(u.home, link)))
	}
	u.dev(append(flags, "--poll", "1s", "-f", "examples/quickstart")...)

	const separator = "\x1e"
	// Whatever the page leaves running in the background ends with the shell.
	script := fmt.Sprintf("exec 2>&1; set -m; trap 'for job in $(jobs -p); do kill -- -$job; done' EXIT; "+
		". .setpoint/env; PATH=$PWD/bin:%s:$PATH\n", programs.postgresBin)
	for _, c := range commands {
		script += c.command + "\nstatus=$?; printf '" + separator + "%s" + separator + "' $status; (exit $status)\n"
	}
	parts := strings.Split(u.start("bash", "-c", script+"exit 0").succeeds(), separator)
	for i, c := range commands {
		output, status := parts[2*i], parts[2*i+1]
		// A page shows that a command fails by printing its status next.
		if mayFail := i+1 < len(commands) && commands[i+1].command == "echo $?"; status != "0" && !mayFail {
			t.Fatalf("%s exited with %s:\n%s", c.command, status, output)
		}
		lines := strings.Split(output, "\n")
		for _, shown := range c.shown {
			pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(shown), " ")), " ", " +")
			at := slices.IndexFunc(lines,
				regexp.MustCompile(`(^|\s)`+strings.ReplaceAll(pattern, "…", ".*")+`($|\s)`).MatchString)
			if at < 0 {
				t.Fatalf("%s did not print %q:\n%s", c.command, shown, output)
			}
			lines = lines[at+1:]
		}
	}
}
