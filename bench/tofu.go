package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/stack"
)

// Both tools make roles that may each connect to one database, and then must find the one
// that has been changed by hand. Each exits 2 if it does.
const (
	drifter = "r0"
	driftIt = "ALTER ROLE " + drifter + " CONNECTION LIMIT 1"
	counted = `SELECT count(*)::float8 FROM pg_roles,
		(SELECT (aclexplode(datacl)).* FROM pg_database WHERE datname = 'shop') acl
		WHERE rolname ~ '^r\d+$' AND rolconnlimit = 5 AND grantee = oid AND privilege_type = 'CONNECT'`
)

const setpointRole = `---
apiVersion: postgres.setpoint.dev/v1
kind: Role
metadata: {name: r%d}
spec: {forProvider: {login: false, connectionLimit: 5}}
---
apiVersion: postgres.setpoint.dev/v1
kind: Grant
metadata: {name: r%[1]d}
spec: {forProvider: {role: {$from: role/r%[1]d, path: status.atProvider.name},
    database: shop, objectType: database, privileges: [CONNECT]}}
`

const setpointConfig = `apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: %q}
---
apiVersion: postgres.setpoint.dev/v1
kind: ProviderConfig
metadata: {name: default}
spec: {host: 127.0.0.1, port: %d, username: postgres, sslMode: disable, password: {$from: secret/login, key: password}}
`

const tofuProject = `terraform {
  required_providers {
    postgresql = { source = "registry.terraform.io/hashicorp/postgresql" }
  }
}
provider "postgresql" {
  host     = "127.0.0.1"
  port     = %d
  password = %q
  sslmode  = "disable"
}
`

const tofuRole = `resource "postgresql_role" "r%d" {
  name             = "r%[1]d"
  connection_limit = 5
}
resource "postgresql_grant" "r%[1]d" {
  role        = postgresql_role.r%[1]d.name
  database    = "shop"
  object_type = "database"
  privileges  = ["CONNECT"]
}
`

// tool is the two commands that are timed.
type tool struct{ apply, plan *exec.Cmd }

// timings are those of one tool.
type timings struct{ apply, plan runs }

func compareWithTofu(ctx context.Context, s settings) error {
	roles := max(1, s.widgets/5)
	var ours, theirs timings
	for range s.rounds {
		err := withTarget(ctx, func(dir string, target *localpg.Server) error {
			return withRig(ctx, s, tuning{}, func(r *rig) error {
				t, err := r.prepareSetpoint(ctx, dir, target, roles)
				if err != nil {
					return err
				}
				return ours.measure(ctx, "setpoint", t, target, roles)
			})
		})
		if err != nil {
			return err
		}
		err = withTarget(ctx, func(dir string, target *localpg.Server) error {
			t, err := prepareTofu(ctx, s, dir, target, roles)
			if err != nil {
				return err
			}
			return theirs.measure(ctx, "tofu", t, target, roles)
		})
		if err != nil {
			return err
		}
	}
	row := func(name string, a, b runs) []string {
		return []string{name, a.String(), b.String(), number(b.median() / a.median()), atLeast(b.median()/a.median(), 1)}
	}
	return printTable([]string{fmt.Sprint(roles, " ROLES AND GRANTS"), "SETPOINT", "TOFU", "TIMES AS FAST", "TARGET"},
		row("apply, s", ours.apply, theirs.apply), row("plan, s", ours.plan, theirs.plan))
}

// withTarget calls use with an empty folder, and a Postgres that has the database shop.
func withTarget(ctx context.Context, use func(dir string, target *localpg.Server) error) (err error) {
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
	if _, err := queryNumber(ctx, target.URL("postgres"), "CREATE DATABASE shop", counted); err != nil {
		return err
	}
	return use(dir, target)
}

func (all *timings) measure(ctx context.Context, name string, t tool, target *localpg.Server, roles int) error {
	began := time.Now()
	if out, err := t.apply.CombinedOutput(); err != nil {
		return fmt.Errorf("%s apply: %w\n%s", name, err, tail(out))
	}
	applied := time.Since(began).Seconds()
	right, err := queryNumber(ctx, target.URL("postgres"), driftIt, counted)
	if err == nil && int(right) != roles-1 {
		err = fmt.Errorf("%s has made %.0f of %d roles with their grants", name, right+1, roles)
	}
	if err != nil {
		return err
	}
	began = time.Now()
	if out, _ := t.plan.CombinedOutput(); t.plan.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "1 -> 5") {
		return fmt.Errorf("%s plan has not found the drift:\n%s", name, tail(out))
	}
	planned := time.Since(began).Seconds()
	fmt.Printf("%s: apply %.1f s, plan %.1f s\n", name, applied, planned)
	all.apply, all.plan = append(all.apply, applied), append(all.plan, planned)
	return nil
}

func tail(out []byte) []byte { return out[max(0, len(out)-2000):] }

func repeated(format string, count int) string {
	var all strings.Builder
	for i := range count {
		fmt.Fprintf(&all, format, i)
	}
	return all.String()
}

func (r *rig) prepareSetpoint(ctx context.Context, dir string, target *localpg.Server, roles int) (tool, error) {
	// The loop would otherwise repair the drift before the plan could show it.
	if err := r.restartState(ctx, "SETPOINT_POLL=8760h"); err != nil {
		return tool{}, err
	}
	if _, err := r.StartProvider(ctx, "postgres"); err != nil {
		return tool{}, err
	}
	file := filepath.Join(dir, "roles.yaml")
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, r.Binary, append(args, "-f", file)...)
		cmd.Env = append(stack.Environ(), r.Env...)
		return cmd
	}
	manifests := fmt.Sprintf(setpointConfig, target.Password(), target.Port()) + repeated(setpointRole, roles)
	return tool{
		command("apply", "--wait"), command("plan", "--detailed-exitcode"),
	}, os.WriteFile(file, []byte(manifests), 0o600)
}

func prepareTofu(ctx context.Context, s settings, dir string, target *localpg.Server, roles int) (tool, error) {
	plugins, err := filepath.Abs(s.plugins)
	if err != nil {
		return tool{}, err
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, filepath.Join(plugins, "bin", "tofu"), append(args, "-no-color")...)
		cmd.Dir = dir
		cmd.Env = []string{"HOME=" + dir, "TF_IN_AUTOMATION=1"}
		return cmd
	}
	project := fmt.Sprintf(tofuProject, target.Port(), target.Password()) + repeated(tofuRole, roles)
	if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(project), 0o600); err != nil {
		return tool{}, err
	}
	if out, err := command("init", "-plugin-dir", filepath.Join(plugins, "plugins")).CombinedOutput(); err != nil {
		return tool{}, fmt.Errorf("tofu init: %w\n%s", err, tail(out))
	}
	return tool{command("apply", "-auto-approve"), command("plan", "-detailed-exitcode")}, nil
}
