package localpg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	binVariable    = "SETPOINT_POSTGRES_BIN"
	mirrorVariable = "SETPOINT_POSTGRES_MIRROR"

	oldestMajor = 15
	// anyMajor matches every version from oldestMajor on.
	anyMajor = 0
)

// source says where Postgres's programs may come from, best first.
type source struct {
	chosen string   // The user's own choice, if any.
	search []string // Folders to look in; most will not have them.
	mirror string   // Replaces the download's origin, if set.
}

func machineSource() source {
	return source{
		chosen: os.Getenv(binVariable),
		search: append(filepath.SplitList(os.Getenv("PATH")), usualFolders()...),
		mirror: os.Getenv(mirrorVariable),
	}
}

// usualFolders lists where packages put a Postgres that is not on PATH.
func usualFolders() []string {
	var all []string
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin",                          // Debian, Ubuntu
		"/usr/pgsql-*/bin",                                   // RHEL, Fedora
		"/usr/libexec/postgresql*",                           // Alpine
		"/opt/homebrew/opt/postgresql*/bin",                  // Homebrew on Apple silicon
		"/usr/local/opt/postgresql*/bin",                     // Homebrew on Intel
		"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",     // Homebrew on Linux
		"/Applications/Postgres.app/Contents/Versions/*/bin", // Postgres.app
		"/usr/local/pgsql/bin",                               // Built from source
	} {
		matches, _ := filepath.Glob(pattern) // Fails only on a malformed pattern.
		slices.Reverse(matches)              // Newest first.
		all = append(all, matches...)
	}
	return all
}

// find returns a folder with initdb and postgres of the given major version.
func (s source) find(ctx context.Context, major int, cfg Config) (string, error) {
	search := s.search
	if s.chosen != "" {
		// A mistyped choice must not quietly turn into some other Postgres.
		chosen, err := inspect(ctx, s.chosen)
		if err == nil && !chosen.suits(anyMajor) {
			err = fmt.Errorf("it holds Postgres %d", chosen.major)
		}
		if err != nil {
			return "", fmt.Errorf("%s=%s: %w; name the folder with initdb and postgres of version %d or newer, or unset it",
				binVariable, s.chosen, err, oldestMajor)
		}
		search = append([]string{chosen.bin}, search...)
	}
	var others []installation
	for _, dir := range search {
		if !filepath.IsAbs(dir) {
			continue // Like exec.LookPath, ignore folders that are relative to the working directory.
		}
		found, err := inspect(ctx, dir)
		switch {
		case ctx.Err() != nil:
			return "", context.Cause(ctx)
		case err != nil:
		case found.suits(major):
			return found.bin, nil
		case !slices.Contains(others, found):
			others = append(others, found)
		}
	}
	bin, err := s.fetch(ctx, major, cfg)
	if err != nil {
		return "", notInstalled(major, others, err)
	}
	return bin, nil
}

func notInstalled(major int, others []installation, fetchErr error) error {
	var need strings.Builder
	wanted := fmt.Sprintf("%d or newer", oldestMajor)
	apt := "postgresql"
	if major == anyMajor {
		need.WriteString("version " + wanted + " is needed")
	} else {
		wanted = strconv.Itoa(major)
		apt += "-" + wanted
		need.WriteString("the existing cluster needs version " + wanted)
	}
	for _, other := range others {
		fmt.Fprintf(&need, ", %s has %d", other.bin, other.major)
	}
	return fmt.Errorf("%w (%s), and fetching one failed: %w; install Postgres %s "+
		"(apt install %s, dnf install postgresql-server, brew install postgresql@%d), "+
		"or set %s to the folder with its initdb and postgres",
		ErrNotInstalled, need.String(), fetchErr, wanted, apt, cmp.Or(major, fetchedMajor), binVariable)
}

// installation is a folder whose postgres runs on this machine.
type installation struct {
	bin   string
	major int
}

func (i installation) suits(major int) bool {
	return i.major == major || major == anyMajor && i.major >= oldestMajor
}

func inspect(ctx context.Context, dir string) (installation, error) {
	postgres, err := filepath.Abs(filepath.Join(dir, "postgres"))
	if err != nil {
		return installation{}, err
	}
	// A link on PATH leads to the folder that has psql and pg_dump as well.
	if postgres, err = filepath.EvalSymlinks(postgres); err != nil {
		return installation{}, err
	}
	bin := filepath.Dir(postgres)
	if _, err := exec.LookPath(filepath.Join(bin, "initdb")); err != nil {
		return installation{}, errors.New("it has no initdb")
	}
	cmd := exec.CommandContext(ctx, postgres, "--version")
	isolate(cmd)
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err != nil {
		return installation{}, fmt.Errorf("run %s: %w: %s", postgres, err, text)
	}
	match := regexp.MustCompile(`\(PostgreSQL\) (\d+)`).FindStringSubmatch(text)
	if match == nil {
		return installation{}, fmt.Errorf("%s gives its version as %q", postgres, text)
	}
	major, err := strconv.Atoi(match[1])
	return installation{bin: bin, major: major}, err
}
