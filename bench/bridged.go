package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

var bridgedPlugins = flag.String("plugin", "random,local,postgresql", "the plugins that bridged and import measure")

const setpointPet = `---
apiVersion: random.terraform.setpoint.dev/v1
kind: Pet
metadata: {name: r%d}
spec: {forProvider: {prefix: r%[1]d, length: 2}}
`

const tofuPet = `resource "random_pet" "r%d" {
  prefix = "r%[1]d"
  length = 2
}
`

const setpointFile = `---
apiVersion: local.terraform.setpoint.dev/v1
kind: File
metadata: {name: r%d}
spec: {forProvider: {filename: "%s/r%[1]d.txt", content: "file %[1]d"}}
`

const tofuFile = `resource "local_file" "r%d" {
  filename = "%s/r%[1]d.txt"
  content  = "file %[1]d"
}
`

const setpointBridgedRole = `---
apiVersion: postgresql.terraform.setpoint.dev/v1
kind: Role
metadata: {name: r%d}
spec: {forProvider: {name: r%[1]d, connectionLimit: 5}}
`

func bridgedWorkloads() map[string]workload {
	return map[string]workload{
		"random": {
			manifests: func(destination) string { return repeated(setpointPet) },
			project:   func(destination) string { return tofuHeader("random") + repeated(tofuPet) },
		},
		"local": {
			manifests: func(at destination) string { return repeated(setpointFile, at.dir) },
			project:   func(at destination) string { return tofuHeader("local") + repeated(tofuFile, at.dir) },
			verify:    verifyFiles,
		},
		"postgresql": {
			config:    postgresqlConfig,
			manifests: func(at destination) string { return postgresqlConfig(at) + repeated(setpointBridgedRole) },
			project:   func(at destination) string { return at.postgresHeader() + repeated(tofuRole) },
			verify:    disturbRole(countRoles), drift: "1 -> 5",
		},
	}
}

func postgresqlConfig(at destination) string {
	return at.postgresConfig("postgresql.terraform", "sslmode")
}

// eachBridgedWorkload calls measure for each plugin of -plugin, with the path of its program.
func eachBridgedWorkload(s settings, measure func(plugin, file string, w workload) error) error {
	for plugin := range strings.SplitSeq(*bridgedPlugins, ",") {
		w, known := bridgedWorkloads()[plugin]
		if !known {
			return fmt.Errorf("-plugin takes random, local and postgresql, and not %q", plugin)
		}
		files, _ := filepath.Glob(filepath.Join(s.plugins, "plugins", "*", "*", plugin, "*", "*", "terraform-provider-*"))
		if len(files) != 1 {
			return fmt.Errorf("%s has %d versions of the plugin %s; run make tool-plugins", s.plugins, len(files), plugin)
		}
		if err := measure(plugin, files[0], w); err != nil {
			return err
		}
	}
	return nil
}

func verifyFiles(_ context.Context, at destination) error {
	for i := range *resourceCount {
		content, err := os.ReadFile(filepath.Join(at.dir, fmt.Sprintf("r%d.txt", i)))
		if err != nil {
			return err
		}
		if string(content) != fmt.Sprint("file ", i) {
			return fmt.Errorf("file %d has the content %q", i, content)
		}
	}
	return nil
}

// bridged compares the bridge with OpenTofu on the same plugins.
func bridged(ctx context.Context, s settings) error {
	rows := [][]string{{fmt.Sprint(*resourceCount, " RESOURCES"), "SETPOINT", "TOFU", "TIMES AS FAST", "TARGET"}}
	err := eachBridgedWorkload(s, func(plugin, file string, w workload) error {
		var ours, theirs timings
		for range s.rounds {
			if err := ours.measureBridge(ctx, s, file, w); err != nil {
				return err
			}
			if err := theirs.measureTofu(ctx, s, w); err != nil {
				return err
			}
		}
		rows = append(rows, speedup(plugin+": apply, s", ours.apply, theirs.apply, 2),
			speedup(plugin+": plan, s", ours.plan, theirs.plan, 3),
			speedup(plugin+": drift check, s", ours.check, theirs.check, 0))
		return nil
	})
	if err != nil {
		return err
	}
	return printTable(rows...)
}

// measureBridge takes the time of a drift check from sweeps that follow each other without a pause.
func (all *timings) measureBridge(ctx context.Context, s settings, file string, w workload) error {
	const sweeps = 3
	return withQuietRig(ctx, s, []string{"terraform", "--plugin", file}, func(r *rig, at destination) error {
		if err := all.measureSetpoint(ctx, r, w, at); err != nil {
			return err
		}
		if err := r.restartState(ctx, "SETPOINT_POLL=10ms"); err != nil {
			return err
		}
		// The workers must first find the state service again.
		if _, err := r.awaitChecks(ctx, 1); err != nil {
			return err
		}
		took, err := r.awaitChecks(ctx, sweeps**resourceCount)
		all.check = append(all.check, took.Seconds()/sweeps)
		fmt.Printf("setpoint: drift check %.2f s\n", took.Seconds()/sweeps)
		return err
	})
}

func (all *timings) measureTofu(ctx context.Context, s settings, w workload) error {
	return withDestination(ctx, func(at destination) error {
		t, err := prepareTofu(ctx, s, w, at)
		if err != nil {
			return err
		}
		if err := all.measure(ctx, t, w, at); err != nil {
			return err
		}
		seconds, err := timed(t.command("plan", "-refresh-only"), 0, "")
		all.check = append(all.check, seconds)
		fmt.Printf("tofu: drift check %.2f s\n", seconds)
		return err
	})
}
