package localpg

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// dropVariable lists capabilities that an owner process must do without.
const dropVariable = "LOCALPG_TEST_DROP"

// init acts like a container runtime: it shrinks the bounding set, then executes the test binary again.
func init() {
	drop := strings.Fields(os.Getenv(dropVariable))
	if len(drop) == 0 {
		return
	}
	runtime.LockOSThread()
	for _, field := range drop {
		capability, err := strconv.Atoi(field)
		if err := errors.Join(err, unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(capability), 0, 0, 0)); err != nil {
			panic(err)
		}
	}
	panic(errors.Join(os.Unsetenv(dropVariable), syscall.Exec("/proc/self/exe", os.Args, os.Environ())))
}

func without(capabilities ...int) func(*exec.Cmd) {
	return func(cmd *exec.Cmd) {
		var list string
		for _, capability := range capabilities {
			list += strconv.Itoa(capability) + " "
		}
		cmd.Env = append(cmd.Env, dropVariable+"="+list)
	}
}

// rootAlone makes root the only user, as unshare -r and bubblewrap do.
func rootAlone(cmd *exec.Cmd) {
	only := []syscall.SysProcIDMap{{Size: 1}}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: only, GidMappings: only}
}

func needRootWith(t *testing.T, capabilities ...uintptr) {
	t.Helper()
	if !isRoot() {
		t.Skip("needs root")
	}
	for _, capability := range capabilities {
		if held, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0); held != 1 {
			t.Skipf("needs capability %d", capability)
		}
	}
}

func needUserNamespaces(t *testing.T) {
	t.Helper()
	needRootWith(t)
	cmd := exec.Command("true")
	rootAlone(cmd)
	if err := cmd.Run(); err != nil {
		t.Skipf("needs user namespaces: %v", err)
	}
}

// closedDir returns a folder that only root can enter, and checks that it stays so.
func closedDir(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o700))
	t.Cleanup(func() {
		_, givenAway := ownerOf(dir)
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 || givenAway {
			t.Errorf("%s was opened up: %v, %v", dir, info, err)
		}
	})
	return dir
}

// binariesIn copies the programs below dir, with links to what they find by relative paths.
func binariesIn(t *testing.T, dir string) func(*exec.Cmd) {
	from := installedBin(t)
	for _, name := range []string{"initdb", "postgres"} {
		copyProgram(t, filepath.Join(from, name), filepath.Join(dir, "bin", name))
	}
	for _, name := range []string{"lib", "share"} {
		must(t, os.Symlink(filepath.Join(from, "..", name), filepath.Join(dir, name)))
	}
	return func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, binVariable+"="+filepath.Join(dir, "bin")) }
}

func TestRootWorksBelowAClosedFolderWithoutAPostgresAccount(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name    string
		need    func(*testing.T)
		confine func(*exec.Cmd)
		want    string
	}{
		{
			"on a whole machine",
			func(t *testing.T) { needRootWith(t, unix.CAP_SETPCAP, unix.CAP_DAC_READ_SEARCH) },
			without(), "nobody with CAP_DAC_READ_SEARCH",
		},
		{
			"with no more than Docker grants",
			func(t *testing.T) { needRootWith(t, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE) },
			without(unix.CAP_DAC_READ_SEARCH, unix.CAP_SYS_ADMIN), "nobody with CAP_DAC_OVERRIDE",
		},
		{"as the only user", needUserNamespaces, rootAlone, "nobody in a user namespace"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			tc.need(t)
			closed := closedDir(t)
			ord := order{Dir: filepath.Join(closed, "pg"), Accounts: []string{"no-such-account", "nobody"}}
			o := startOwner(t, ord, tc.confine, binariesIn(t, closed))
			r := o.ready(t)
			if r.Identity != tc.want || !strings.HasPrefix(r.Bin, closed) {
				t.Errorf("ran %s as %s, want the copy as %s", r.Bin, r.Identity, tc.want)
			}
			wantQuery(t, r.URL, "CREATE TABLE kept AS SELECT 7; TABLE kept", "7")

			// The cluster outlives both the owner and its way of running.
			must(t, o.cmd.Process.Kill())
			wantQuery(t, mustStart(t, fast(ord.Dir)).URL("postgres"), "TABLE kept", "7")
		})
	}
}

func TestRootUsesNoPrivilegeInAReachableFolder(t *testing.T) {
	t.Parallel()
	needRootWith(t)
	needPublicPostgres(t)
	dir := openDir(t)
	r := startOwner(t, order{Dir: filepath.Join(dir, "pg"), Accounts: []string{"nobody"}}, binariesIn(t, dir)).ready(t)
	status, err := os.ReadFile("/proc/" + strconv.Itoa(r.PID) + "/status")
	must(t, err)
	if r.Identity != "nobody" || !strings.Contains(string(status), "CapEff:\t0000000000000000") {
		t.Errorf("runs as %s:\n%s", r.Identity, status)
	}
}

func TestRootWithNoWayInIsToldWhatToDo(t *testing.T) {
	t.Parallel()
	needRootWith(t, unix.CAP_SETPCAP)
	// Since Linux 5.12 it takes CAP_SETFCAP to map root into a user namespace.
	confine := without(unix.CAP_DAC_READ_SEARCH, unix.CAP_DAC_OVERRIDE, unix.CAP_SETFCAP)
	r := startOwner(t, order{Dir: filepath.Join(closedDir(t), "pg")}, confine).report(t)
	wantError(t, errors.New(r.Err), "run as an ordinary user", "can reach", "in a user namespace")
	t.Log(r.Err)
}
