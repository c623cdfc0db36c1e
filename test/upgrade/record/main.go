// Command record runs a release through scenario.sh, and saves what it stored as a fixture of the upgrade test.
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/test/upgrade"
)

var (
	//go:embed scenario.sh
	scenario string
	//go:embed steady.yaml
	steady []byte
)

func main() {
	bin := flag.String("bin", "", "the `FOLDER` with the release's setpoint and testplugin")
	out := flag.String("out", "", "the `FOLDER` to create for the fixture")
	flag.Parse()
	if *bin == "" || *out == "" {
		log.Fatal("give -bin and -out")
	}
	binDir, binErr := filepath.Abs(*bin)
	outDir, outErr := filepath.Abs(*out)
	if err := errors.Join(binErr, outErr); err != nil {
		log.Fatal(err)
	}
	if err := record(context.Background(), binDir, outDir); err != nil {
		log.Fatal(err)
	}
}

func record(ctx context.Context, bin, out string) (err error) {
	work, err := os.MkdirTemp("", "setpoint-record-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	err = errors.Join(
		os.Chmod(work, 0o711), // Under root, Postgres runs as another user, who must be able to pass through.
		os.Chdir(work),
	)
	if err != nil {
		return err
	}
	postgres, err := localpg.Start(ctx, localpg.Config{Dir: filepath.Join(work, "postgres"), Offline: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, postgres.Stop()) }()

	installation, err := upgrade.Start(ctx, bin, postgres.URL("postgres"))
	if err != nil {
		return err
	}
	snapshot, err := play(ctx, installation, bin)
	if err = errors.Join(err, installation.Stop()); err != nil {
		return err
	}
	store, err := dump(ctx, postgres)
	if err != nil {
		return err
	}
	return save(out, installation.Journal(), snapshot, store)
}

// play runs the scenario, stops the worker, and returns the snapshot as JSON.
func play(ctx context.Context, i *upgrade.Installation, bin string) ([]byte, error) {
	if err := errors.Join(os.WriteFile(upgrade.SteadyFile, steady, 0o600), i.StartLoop(ctx)); err != nil {
		return nil, err
	}
	script := exec.CommandContext(ctx, "sh", "-euc", scenario)
	script.Env = slices.Concat(stack.Environ(), i.Env, []string{"PATH=" + bin + ":" + os.Getenv("PATH")})
	script.Stdout, script.Stderr = os.Stdout, os.Stderr
	if err := script.Run(); err != nil {
		return nil, fmt.Errorf("run the scenario: %w", err)
	}
	worker := i.Processes[len(i.Processes)-1]
	if err := worker.Stop(); err != nil {
		return nil, err
	}
	snapshot, err := upgrade.Take(ctx, i.Client)
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(snapshot, "", " ")
}

// dump returns the store as plain SQL, without the commands of psql and the settings of one Postgres version.
func dump(ctx context.Context, postgres *localpg.Server) ([]byte, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(postgres.BinDir(), "pg_dump"),
		"--inserts", "--no-owner", "--no-privileges", postgres.URL("postgres"))
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	return regexp.MustCompile(`(?m)^(\\(un)?restrict |SET ).*\n`).ReplaceAll(text, nil), err
}

func save(out, journal string, snapshot, store []byte) error {
	writes, err := os.ReadFile(journal)
	if err != nil {
		return err
	}
	// The yard's journal has the paths and the variables of this machine.
	if err := errors.Join(os.Remove(filepath.Join(upgrade.YardDir, "journal")), os.Mkdir(out, 0o755)); err != nil {
		return err
	}
	return errors.Join(
		os.CopyFS(filepath.Join(out, upgrade.YardDir), os.DirFS(upgrade.YardDir)),
		os.CopyFS(filepath.Join(out, upgrade.TokensDir), os.DirFS(upgrade.TokensDir)),
		os.WriteFile(filepath.Join(out, filepath.Base(journal)), writes, 0o644),
		os.WriteFile(filepath.Join(out, upgrade.SteadyFile), steady, 0o644),
		writeGzip(filepath.Join(out, upgrade.SnapshotFile), snapshot),
		writeGzip(filepath.Join(out, upgrade.StoreFile), store),
	)
}

func writeGzip(path string, data []byte) error {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write(data); err != nil {
		return err
	}
	return errors.Join(w.Close(), os.WriteFile(path, packed.Bytes(), 0o644))
}
