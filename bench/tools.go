package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/stack"
)

var resourceCount = flag.Int("resources", 1000, "roles in tofu, and resources in bridged and import")

// destination is where one run makes its external resources: an empty folder, and a Postgres with the database shop.
type destination struct {
	dir      string
	postgres *localpg.Server
}

// workload is the same work as Setpoint and OpenTofu declare it.
type workload struct {
	manifests, project func(destination) string
	// config is the part of the manifests with the ProviderConfig. It is nil if there is none.
	config func(destination) string
	// verify checks that every external resource was made. It is nil for those that exist only in a tool's state.
	verify func(context.Context, destination) error
	// drift is what a plan must print, if verify also changes an external resource.
	drift string
}

// tool makes the commands of Setpoint or OpenTofu.
type tool struct {
	name string
	// apply and plan are arguments for command.
	apply, plan []string
	command     func(args ...string) *exec.Cmd
}

// timings are the seconds that one tool has taken.
type timings struct{ apply, plan, check runs }

// withDestination calls use with a new destination, and then removes it.
func withDestination(ctx context.Context, use func(destination) error) (err error) {
	if *resourceCount < 1 {
		return errors.New("-resources must be at least 1")
	}
	dir, err := os.MkdirTemp("", "setpoint-bench-target-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	target, err := localpg.Start(ctx, localpg.Config{Dir: filepath.Join(dir, "postgres")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Stop()) }()
	if _, err := queryNumber(ctx, target.URL("postgres"), "CREATE DATABASE shop", "SELECT 0::float8"); err != nil {
		return err
	}
	return use(destination{dir, target})
}

// withQuietRig calls use with a new destination, and a rig whose provider `setpoint serve provider` has started with
// the arguments. The rig does not check for drift, since it would repair the drift before a plan could show it.
func withQuietRig(ctx context.Context, s settings, provider []string, use func(*rig, destination) error) error {
	return withDestination(ctx, func(at destination) error {
		return withRig(ctx, s, tuning{}, func(r *rig) (err error) {
			if err := r.restartState(ctx, "SETPOINT_POLL=8760h"); err != nil {
				return err
			}
			listen := fmt.Sprintf("--listen=127.0.0.1:%d", stack.FreePort())
			if r.provider, err = r.Serve(ctx, slices.Concat([]string{"provider"}, provider, []string{listen})); err != nil {
				return err
			}
			if err := r.Register(ctx, provider[0], r.provider.Address); err != nil {
				return err
			}
			return use(r, at)
		})
	})
}

// timed runs a command, which must end with the exit code and print the text, and returns its seconds.
func timed(cmd *exec.Cmd, code int, text string) (float64, error) {
	began := time.Now()
	out, err := cmd.CombinedOutput()
	seconds := time.Since(began).Seconds()
	if cmd.ProcessState == nil {
		return 0, err
	}
	if got := cmd.ProcessState.ExitCode(); got != code || !strings.Contains(string(out), text) {
		return 0, fmt.Errorf("%s should exit with %d and print %q, and exited with %d:\n%s",
			cmd, code, text, got, tail(out))
	}
	return seconds, nil
}

// measure times an apply, and then a plan.
func (all *timings) measure(ctx context.Context, t tool, w workload, at destination) error {
	applied, err := timed(t.command(t.apply...), 0, "")
	if err != nil {
		return err
	}
	if w.verify != nil {
		if err := w.verify(ctx, at); err != nil {
			return fmt.Errorf("after the apply of %s: %w", t.name, err)
		}
	}
	code := 0
	if w.drift != "" {
		code = 2
	}
	planned, err := timed(t.command(t.plan...), code, w.drift)
	if err != nil {
		return err
	}
	fmt.Printf("%s: apply %.2f s, plan %.2f s\n", t.name, applied, planned)
	all.apply = append(all.apply, applied)
	all.plan = append(all.plan, planned)
	return nil
}

func (all *timings) measureSetpoint(ctx context.Context, r *rig, w workload, at destination) error {
	file := filepath.Join(at.dir, "manifests.yaml")
	if err := os.WriteFile(file, []byte(w.manifests(at)), 0o600); err != nil {
		return err
	}
	t := tool{
		name: "setpoint", apply: []string{"apply", "--wait"}, plan: []string{"plan", "--detailed-exitcode"},
		command: func(args ...string) *exec.Cmd {
			cmd := exec.CommandContext(ctx, r.Binary, append(args, "-f", file)...)
			cmd.Env = append(stack.Environ(), r.Env...)
			return cmd
		},
	}
	cpu := r.meterCPU()
	if err := all.measure(ctx, t, w, at); err != nil {
		return err
	}
	fmt.Println(cpu(*resourceCount))
	return nil
}

// prepareTofu writes a project, and runs tofu init in it.
func prepareTofu(ctx context.Context, s settings, w workload, at destination) (tool, error) {
	plugins, err := filepath.Abs(s.plugins)
	if err != nil {
		return tool{}, err
	}
	t := tool{
		name: "tofu", apply: []string{"apply", "-auto-approve"}, plan: []string{"plan", "-detailed-exitcode"},
		command: func(args ...string) *exec.Cmd {
			cmd := exec.CommandContext(ctx, filepath.Join(plugins, "bin", "tofu"), append(args, "-no-color")...)
			cmd.Dir = at.dir
			cmd.Env = []string{"HOME=" + at.dir, "TF_IN_AUTOMATION=1"}
			return cmd
		},
	}
	if err := os.WriteFile(filepath.Join(at.dir, "main.tf"), []byte(w.project(at)), 0o600); err != nil {
		return t, err
	}
	_, err = timed(t.command("init", "-plugin-dir", filepath.Join(plugins, "plugins")), 0, "")
	return t, err
}

// tofuHeader starts a project that uses a plugin.
func tofuHeader(plugin string) string {
	return fmt.Sprintf(`terraform {
  required_providers {
    %s = { source = "registry.terraform.io/hashicorp/%[1]s" }
  }
}
`, plugin)
}

// repeated formats each resource's number, followed by the arguments.
func repeated(format string, args ...any) string {
	var all strings.Builder
	for i := range *resourceCount {
		fmt.Fprintf(&all, format, append([]any{i}, args...)...)
	}
	return all.String()
}

// speedup is a row that compares Setpoint's seconds with OpenTofu's. A target of 0 means that there is none.
func speedup(name string, ours, theirs runs, target float64) []string {
	ratio := theirs.median() / ours.median()
	row := []string{name, ours.String(), theirs.String(), number(ratio)}
	if target > 0 {
		row = append(row, atLeast(ratio, target))
	}
	return row
}

func tail(out []byte) []byte { return out[max(0, len(out)-2000):] }
