package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/setpoint/setpoint/internal/testkit/stack"
)

// importTimings are the seconds of the steps of a move from OpenTofu, and the peak memory of its import in MiB.
type importTimings struct{ plan, imported, memory, exported runs }

// importState compares `setpoint import terraform` with `tofu plan` on the same state.
func importState(ctx context.Context, s settings) error {
	rows := [][]string{{fmt.Sprint(*resourceCount, " RESOURCES"), "SETPOINT", "TOFU PLAN", "TIMES AS FAST", "TARGET"}}
	err := eachBridgedWorkload(s, func(plugin, file string, w workload) error {
		var with, without importTimings
		for range s.rounds {
			for _, timings := range []*importTimings{&with, &without} {
				err := withQuietRig(ctx, s, []string{"terraform", "--plugin", file}, func(r *rig, at destination) error {
					return timings.measure(ctx, s, r, w, at, timings == &with)
				})
				if err != nil {
					return err
				}
			}
		}
		most := max(with.memory.median(), without.memory.median())
		rows = append(rows, speedup(plugin+": import, s", with.imported, with.plan, 1),
			speedup(plugin+": without --config, s", without.imported, without.plan, 1),
			speedup(plugin+": export, s", with.exported, with.plan, 0),
			[]string{plugin + ": the command's memory, MiB", number(most), "", "", atMost(most, 300)})
		return nil
	})
	if err != nil {
		return err
	}
	return printTable(rows...)
}

// measure has OpenTofu make the resources. The import's time includes the first observation of each.
func (all *importTimings) measure(
	ctx context.Context, s settings, r *rig, w workload, at destination, withConfig bool,
) error {
	tofu, err := prepareTofu(ctx, s, w, at)
	if err != nil {
		return err
	}
	setpoint := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, r.Binary, args...)
		cmd.Env = append(stack.Environ(), r.Env...)
		return cmd
	}
	manifests, config := filepath.Join(at.dir, "manifests"), filepath.Join(at.dir, "config.yaml")
	importer := setpoint("import", "terraform", "--state", filepath.Join(at.dir, "terraform.tfstate"), "--out", manifests)
	if withConfig {
		importer.Args = append(importer.Args, "--config", at.dir)
	} else if w.config != nil {
		if err := os.WriteFile(config, []byte(w.config(at)), 0o600); err != nil {
			return err
		}
		if _, err := timed(setpoint("apply", "-f", config), 0, ""); err != nil {
			return err
		}
	}
	for _, step := range []struct {
		cmd     *exec.Cmd
		prints  string
		seconds *runs
	}{
		{tofu.command(tofu.apply...), "", new(runs)},
		{tofu.command(tofu.plan...), "", &all.plan},
		{importer, fmt.Sprint(*resourceCount, " resources are observed"), &all.imported},
		{setpoint("apply", "-f", manifests, "--wait"), "", new(runs)},
		{setpoint("export", "terraform", "--out", filepath.Join(at.dir, "back")), "", &all.exported},
	} {
		seconds, err := timed(step.cmd, 0, step.prints)
		if err != nil {
			return err
		}
		*step.seconds = append(*step.seconds, seconds)
	}
	usage, _ := importer.ProcessState.SysUsage().(*syscall.Rusage)
	all.memory = append(all.memory, float64(usage.Maxrss)/1024)
	return nil
}
