package localpg

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// needPublicPostgres skips if Postgres is installed for root alone, as in its
// cache or its conda prefix. The test would have no ordinary user to show.
func needPublicPostgres(t *testing.T) {
	t.Helper()
	if !isRoot() {
		return
	}
	a, err := firstAccount([]string{"nobody"})
	must(t, err)
	if err := plainIdentity(a).probe(t.Context(), &cluster{dir: "/", bin: installedBin(t)}); err != nil {
		t.Skipf("needs a Postgres that every user can run: %v", err)
	}
}

func TestWorksAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	needPublicPostgres(t)
	home := openDir(t)
	dir := filepath.Join(home, "pg")
	o := startOwner(t, order{Dir: dir}, func(cmd *exec.Cmd) {
		if !isRoot() {
			return
		}
		a, err := firstAccount([]string{"nobody"})
		must(t, err)
		must(t, os.Chown(home, a.uid, a.gid))
		cmd.Path = filepath.Join(home, "owner")
		cmd.Dir = home
		copyProgram(t, self(t), cmd.Path)
		cmd.SysProcAttr.Credential = a.credential()
	})
	wantQuery(t, o.ready(t).URL, "SELECT 1", "1")
	must(t, o.stop())

	// A later run, even under sudo, leaves the cluster with its owner.
	before, _ := ownerOf(filepath.Join(dir, dataDir))
	wantQuery(t, mustStart(t, fast(dir)).URL("postgres"), "SELECT 1", "1")
	if after, _ := ownerOf(filepath.Join(dir, dataDir)); after != before {
		t.Errorf("the cluster went from %v to %v", before, after)
	}
}

func TestNoAccountToRunAsIsExplained(t *testing.T) {
	t.Parallel()
	_, err := firstAccount([]string{"no-such-account", "root"})
	wantError(t, err, "no account named no-such-account", "ordinary user")
}
