// These tests cover the Policy kind, and judge by what the target Postgres has.
package policy_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// suite has the providers postgres, compose and sim. Its tests take turns, and each removes its policies.
type suite struct {
	*e2e.Setpoint
	server *e2e.Postgres
}

func TestPolicies(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.AddProvider("compose")
	sp.AddProvider("sim")
	for _, c := range []struct {
		name string
		test func(suite)
	}{
		{"a bad policy is refused with its place", suite.badPolicies},
		{"no command stores a denied object", suite.everyCommand},
		{"no reference brings in a denied value", suite.references},
		{"no parent stores a denied child", suite.children},
		{"a later rule reports what breaks it, which can still be deleted", suite.laterRule},
		{"a warning stops nothing", suite.warnings},
		{"a quota counts creates and moves", suite.quota},
		{"a rule on effects holds or denies a drift repair", suite.driftRepair},
		{"an author cannot approve", suite.secondPerson},
		{"an approval is for the edit that was shown", suite.approvedEdit},
		{"one approval also gives consent, and a replacement is finished", suite.replacement},
		{"writes wait for a window", suite.windows},
		{"destructive steps wait for the budget", suite.budget},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := suite{sp.Subtest(t), server}
			defer s.Run("delete", "policy", "--all")
			c.test(s)
		})
	}
}

const roleKind = "apiVersion: postgres.setpoint.dev/v1, kind: Role"

// policyFor returns a Policy for one kind. The spec is the inside of a YAML flow mapping.
func policyFor(name, kind, spec string) string {
	return e2e.Manifest("setpoint.dev/v1", "Policy", name, "match: {kinds: [{"+kind+"}]}, "+spec)
}

// rule returns the field rules with one rule, whose message is "not so".
func rule(action, when string) string {
	return fmt.Sprintf("rules: [{action: %s, when: %q, message: not so}]", action, when)
}

// token returns the flags with which a command uses a new token.
func (sp suite) token(name string, flags ...string) []string {
	sp.T.Helper()
	return []string{"--token", strings.TrimSpace(sp.Run(append([]string{"token", "create", "--name", name}, flags...)...))}
}

func with(flags []string, args ...string) []string { return append(args, flags...) }

// column returns a function that reads a column of a role in the target.
func (sp suite) column(role, name string) func() string {
	return sp.server.Asking(fmt.Sprintf("SELECT %s::text FROM pg_roles WHERE rolname = '%s'", name, role))
}
