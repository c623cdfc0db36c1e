package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"strings"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/testbin"
)

// PlanSteps returns a line for each step of a plan: its action, its resource, the changed fields and its reason. "!"
// marks a destructive action, and "?" a value that is not known until the apply.
func (sp *Setpoint) PlanSteps(manifests string, flags ...string) string {
	sp.T.Helper()
	var plan struct {
		Summary struct{ Failing int }
		Steps   []struct {
			Resource            struct{ Name string }
			Action, Reason      string
			Destructive, Adopts bool
			Changes             []struct{ Path, UnknownFrom string }
		}
	}
	stdout, stderr, err := sp.Try(manifests, append([]string{"plan", "-f", "-", "-o", "json"}, flags...)...)
	if json.Unmarshal([]byte(stdout), &plan) != nil || (err != nil) != (plan.Summary.Failing > 0) {
		sp.T.Fatalf("the plan ended with %v:\n%s%s", err, stdout, stderr)
	}
	var lines []string
	for _, s := range plan.Steps {
		line := s.Action + Pick(s.Destructive, "!", "") + Pick(s.Adopts, "+adopt", "") + " " + s.Resource.Name
		for _, c := range s.Changes {
			line += " " + c.Path + Pick(c.UnknownFrom != "", "?", "")
		}
		lines = append(lines, strings.TrimSpace(line+" "+s.Reason))
	}
	return strings.Join(lines, "\n")
}

// Try runs the CLI, and returns its standard output and error.
func (sp *Setpoint) Try(stdin string, args ...string) (stdout, stderr string, err error) {
	binary := testbin.Setpoint(sp.T)
	ctx, cancel := context.WithTimeout(sp.T.Context(), Patience)
	defer cancel()
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = append(append(stack.Environ(), sp.Env...), "SETPOINT_TOKEN="+sp.AdminToken)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stdout = &out
	cmd.Stderr = &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

// RunWithInput is Run with text on standard input.
func (sp *Setpoint) RunWithInput(stdin string, args ...string) string {
	sp.T.Helper()
	stdout, stderr, err := sp.Try(stdin, args...)
	if err != nil {
		sp.T.Fatalf("setpoint %s: %v\n%s%s", strings.Join(args, " "), err, stdout, stderr)
	}
	return stdout
}

// Run runs a command that must work, and returns its output.
func (sp *Setpoint) Run(args ...string) string {
	sp.T.Helper()
	return sp.RunWithInput("", args...)
}

// Apply runs setpoint apply on the manifests, and returns its output.
func (sp *Setpoint) Apply(manifests string, flags ...string) string {
	sp.T.Helper()
	return sp.RunWithInput(manifests, append([]string{"apply", "-f", "-"}, flags...)...)
}

// RunFailing runs a command that must fail, and returns its standard error.
func (sp *Setpoint) RunFailing(stdin string, args ...string) string {
	sp.T.Helper()
	stdout, stderr, err := sp.Try(stdin, args...)
	if err == nil {
		sp.T.Fatalf("setpoint %s worked, and should not have:\n%s", strings.Join(args, " "), stdout)
	}
	return stderr
}
