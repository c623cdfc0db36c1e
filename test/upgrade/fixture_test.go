package upgrade_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/test/upgrade"
)

// upgraded is the current code, running on a copy of a fixture.
type upgraded struct {
	*upgrade.Installation
	t        *testing.T
	ctx      context.Context
	recorded upgrade.Snapshot
	// recordedWrites is how many writes the release made through the sim provider.
	recordedWrites int
}

// open starts the state service on a copy of a fixture, which becomes the working directory.
func open(t *testing.T, bin, fixture string) *upgraded {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	u := &upgraded{t: t, ctx: ctx}
	databaseURL := pgtest.Database(t)
	dir := t.TempDir()
	u.check(os.CopyFS(dir, os.DirFS(fixture)))
	t.Chdir(dir)
	u.check(json.Unmarshal(u.unzip(upgrade.SnapshotFile), &u.recorded))
	u.load(databaseURL)

	var err error
	u.Installation, err = upgrade.Start(ctx, bin, databaseURL)
	u.check(err)
	t.Cleanup(func() {
		if err := u.Stop(); err != nil {
			t.Error(err)
		}
	})
	writes, err := u.Writes()
	u.check(err)
	u.recordedWrites = len(writes)
	return u
}

// load fills a database with the release's store. Loading a dump gives the view home a new id, by which Setpoint
// knows a restore. An upgrade in place is none, so the store is given that id.
func (u *upgraded) load(databaseURL string) {
	conn, err := pgconn.Connect(u.ctx, databaseURL)
	u.check(err)
	defer func() { _ = conn.Close(u.ctx) }()
	u.check(conn.Exec(u.ctx, string(u.unzip(upgrade.StoreFile))).Close())
	u.check(conn.Exec(u.ctx, `UPDATE public.store SET home = (SELECT id FROM public.home)`).Close())
	// This machine's clock may be behind that of the one that recorded the fixture.
	u.check(conn.Exec(u.ctx, `
		UPDATE public.relay SET expires_at = now() WHERE expires_at > now();
		UPDATE public.workers SET expires_at = now() WHERE expires_at > now();
		UPDATE public.work SET announced_at = now() WHERE announced_at > now();
		UPDATE public.work SET due = now() WHERE due > now() AND NOT frozen`).Close())
}

func (u *upgraded) unzip(path string) []byte {
	file, err := os.Open(path)
	u.check(err)
	defer func() { _ = file.Close() }()
	reader, err := gzip.NewReader(file)
	u.check(err)
	data, err := io.ReadAll(reader)
	u.check(err)
	return data
}

func (u *upgraded) check(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *upgraded) same(what string, want, got any) {
	u.t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		u.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (u *upgraded) snapshot() upgrade.Snapshot {
	u.t.Helper()
	s, err := upgrade.Take(u.ctx, u.Client)
	u.check(err)
	return s
}

// setpoint runs a command that must succeed, and returns its standard output.
func (u *upgraded) setpoint(args ...string) string {
	u.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(u.ctx, u.Binary, args...)
	cmd.Env = append(stack.Environ(), u.Env...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		u.t.Fatalf("setpoint %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

// checkWrites compares the external systems' own journals, since the upgrade, with want, which is sorted.
func (u *upgraded) checkWrites(want ...string) {
	u.t.Helper()
	writes, err := u.Writes()
	u.check(err)
	var got []string
	for _, w := range writes[u.recordedWrites:] {
		got = append(got, "sim: "+w.Op+" "+w.Name)
	}
	journal, err := os.ReadFile(filepath.Join(upgrade.YardDir, "journal"))
	u.check(err)
	for line := range strings.Lines(string(journal)) {
		if verb, _, _ := strings.Cut(line, " "); slices.Contains([]string{"create", "update", "delete"}, verb) {
			got = append(got, "yard: "+strings.TrimSpace(line))
		}
	}
	slices.Sort(got)
	u.same("the external writes since the upgrade", want, got)
}
