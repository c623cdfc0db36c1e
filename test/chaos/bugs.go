package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/test/chaos/internal/judge"
	"github.com/setpoint/setpoint/test/model/oracle"
)

const (
	// bugSeeds is how many seeds a planted bug may survive.
	bugSeeds = 20
	// bugTimeout is long enough for a correct build under these faults, and shortens the wait for one that never
	// converges.
	bugTimeout = 45 * time.Second
	// plantedBug is the variable that names a binary's bug.
	plantedBug = "github.com/setpoint/setpoint/internal/platform/failpoint.planted"
)

// bug is a planted defect, and how it must be caught.
type bug struct {
	name failpoint.Bug
	// fault is the fault that exposes the bug, which must then break one of the promises. If fault is empty, the model
	// test must catch it.
	fault    string
	promises []string
}

func bugs() []bug {
	return []bug{
		{failpoint.NoFencing, stopWorker, []string{judge.OnePass, judge.NeverTwice}},
		{failpoint.NoPendingMark, killWorker, []string{judge.NeverTwice, judge.Converges}},
		{failpoint.NoRescueScan, killWorker, []string{judge.Converges}},
		{failpoint.DeleteByName, killWorker, []string{judge.NoHarm}},
		{failpoint.WatchThatSkips, killWorker, []string{judge.NoGap}},
		{failpoint.NoConsentCheck, "", []string{oracle.ErrNoConsent.Error()}},
	}
}

// plantBugs shows that the harness catches each bug, or only the named one.
func (h *harness) plantBugs(ctx context.Context, only string) error {
	chosen := slices.DeleteFunc(bugs(), func(b bug) bool { return only != "" && string(b.name) != only })
	if len(chosen) == 0 {
		return fmt.Errorf("there is no bug named %q", only)
	}
	var missed []error
	for _, b := range chosen {
		buggy := *h
		buggy.timeout = bugTimeout
		buggy.programs.Setpoint = filepath.Join(h.dir, "setpoint-"+string(b.name))
		if err := build(ctx, buggy.programs.Setpoint, "-ldflags=-X "+plantedBug+"="+string(b.name)); err != nil {
			return fmt.Errorf("plant %s: %w", b.name, err)
		}
		catch := buggy.catch
		if b.fault == "" {
			catch = buggy.catchWithModel
		}
		caught, err := catch(ctx, b)
		h.report(err, "%s: %s", b.name, caught)
		missed = append(missed, err)
	}
	return summarised(errors.Join(missed...))
}

func (h *harness) catch(ctx context.Context, b bug) (string, error) {
	for seed := uint64(1); seed <= bugSeeds; seed++ {
		s := alone(seed, b.fault)
		_, err := h.withCluster(ctx, fmt.Sprint(b.name, "-", seed), s.shape,
			func(ctx context.Context, r *run) error { return r.runSchedule(ctx, s) })
		// A bug may break other promises too. Keep trying seeds until it breaks an expected one.
		switch v, broken := errors.AsType[*judge.Violation](err); {
		case broken && slices.Contains(b.promises, v.Promise):
			return fmt.Sprintf("caught by seed %d: %v", seed, v), nil
		case err != nil && !broken:
			return "it failed for another reason", err
		}
	}
	return "not caught", fmt.Errorf("none of %d seeds broke %q", bugSeeds, b.promises)
}

// catchWithModel runs the model test, as make test does, on the build with the bug.
func (h *harness) catchWithModel(ctx context.Context, b bug) (string, error) {
	out, err := exec.CommandContext(ctx, "go", "test", "-count=1", "./test/model",
		"-binary="+h.programs.Setpoint, "-patience="+h.timeout.String()).CombinedOutput()
	if err == nil {
		return "not caught", errors.New("the model test passed")
	}
	for line := range strings.Lines(string(out)) {
		if slices.ContainsFunc(b.promises, func(promise string) bool { return strings.Contains(line, "failed: "+promise) }) {
			return "caught by the model test: " + strings.TrimSpace(line), nil
		}
	}
	return "it failed for another reason", fmt.Errorf("%w\n%s", err, out)
}
