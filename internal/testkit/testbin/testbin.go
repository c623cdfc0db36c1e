// Package testbin builds the programs that tests run, once for all test packages.
//
// Every test process runs go build with the same output file in .tools/testbin. The go command compares build IDs, so
// it links only when the sources, the flags or the toolchain have changed, and a stale program is never used. A file
// lock makes packages that run at the same time take turns. Each process then runs its own hard link to the file, so
// that a later build cannot change the program in the middle of its tests.
package testbin

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// built maps a package and its flags to a function that builds it once.
var built sync.Map

// Setpoint returns the path of the setpoint binary, built with the given flags for go build.
func Setpoint(t testing.TB, flags ...string) string {
	t.Helper()
	return Build(t, "cmd/setpoint", "setpoint", flags...)
}

// Build returns the path of an executable with the given name, built from a folder of the repository.
// Under go test -short it skips the test.
func Build(t testing.TB, folder, name string, flags ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a built program")
	}
	binary, err := Path(folder, name, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// Path is Build for TestMain, which has no test to fail or skip.
func Path(folder, name string, flags ...string) (string, error) {
	variant := path.Base(folder) + strings.Join(flags, "")
	once, _ := built.LoadOrStore(path.Join(variant, name), sync.OnceValues(func() (string, error) {
		return build(folder, variant, name, flags)
	}))
	binary, err := once.(func() (string, error))()
	if err != nil {
		return "", fmt.Errorf("build %s: %w", folder, err)
	}
	return binary, nil
}

func build(folder, variant, name string, flags []string) (string, error) {
	dir, err := CacheDir("testbin", variant)
	if err != nil {
		return "", err
	}
	unlock, err := lock(dir)
	if err != nil {
		return "", err
	}
	defer unlock()

	latest := filepath.Join(dir, "latest")
	// Writing the debugging information would be much of the link's time.
	args := slices.Concat([]string{"build", "-ldflags=-w", "-o", latest}, flags, []string{"./" + folder})
	cmd := exec.Command("go", args...)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}

	if err := removeUnusedLinks(dir); err != nil {
		return "", err
	}
	link := filepath.Join(dir, strconv.Itoa(os.Getpid()), name)
	// An earlier process may have had the same ID.
	if err := errors.Join(os.RemoveAll(link), os.MkdirAll(filepath.Dir(link), 0o755)); err != nil {
		return "", err
	}
	return link, os.Link(latest, link)
}

// CacheDir creates and returns a folder below the repository's .tools, which git ignores and make clean removes.
func CacheDir(names ...string) (string, error) {
	if rootErr != nil {
		return "", rootErr
	}
	dir := filepath.Join(root, ".tools", filepath.Join(names...))
	return dir, os.MkdirAll(dir, 0o755)
}

// root is found before any test can change the working directory.
var root, rootErr = repositoryRoot()

// repositoryRoot returns the closest folder above the test's that has a go.work.
func repositoryRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the working directory is outside the repository")
}

// lock waits until no other process holds the lock of dir.
func lock(dir string) (unlock func(), err error) {
	file, err := os.Create(filepath.Join(dir, "lock"))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() { _ = file.Close() }, nil
}

// removeUnusedLinks removes the folders of test processes that have exited.
func removeUnusedLinks(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		pid, notPID := strconv.Atoi(entry.Name())
		if notPID == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
