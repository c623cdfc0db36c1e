package dev

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// welcome prints the addresses and some commands to try. The commands are indented, and work as typed, in order,
// in a new shell.
func (d *instance) welcome(ctx context.Context) {
	var b strings.Builder
	fmt.Fprintf(&b, "\nSetpoint is running at %s. Ctrl-C stops it; data and logs stay in %s.\n", d.address(), d.folder)
	fmt.Fprintf(&b, "\nThe HTTP API, for scripts: %s\n", d.httpURL())
	fmt.Fprintf(&b, "\nThe console, signed in: %s\n", d.consoleLink(ctx))
	step := func(title string, commands ...string) {
		fmt.Fprintf(&b, "\n%s\n  %s\n", title, strings.Join(commands, "\n  "))
	}
	setpoint := quote(os.Args[0])
	psql := d.psql()

	var first []string
	if wd, err := os.Getwd(); err == nil && strings.Contains(os.Args[0], "/") && !filepath.IsAbs(os.Args[0]) {
		first = append(first, "cd "+quote(wd))
	}
	step("In another terminal:",
		append(first, ". "+quote(d.folder.path(envFile)), setpoint+" kinds", setpoint+" get managed")...)

	switch {
	case psql == "":
	case d.hasQuickstart(ctx):
		step("Log in with the password that Setpoint generated:",
			fmt.Sprintf("export PGPASSWORD=$(%s get secret app-credentials --reveal -o jsonpath='{.stringData.password}')",
				setpoint),
			fmt.Sprintf("%s -h %s -p %d -U app orders -c 'SELECT current_user'", psql, loopback, d.ports.PlaygroundPostgres))
		step("Change the role by hand, and see Setpoint repair it (reconcile avoids the wait for the next poll):",
			psql+` "$PLAYGROUND_POSTGRES_URL" -c 'ALTER ROLE app CONNECTION LIMIT 1'`,
			setpoint+" reconcile role/app",
			setpoint+" events role/app")
	default:
		step("Look at the playground, the Postgres in which Roles and Databases are made:",
			psql+` "$PLAYGROUND_POSTGRES_URL" -c '\du'`)
	}
	if d.workers == 0 {
		step("Nothing is reconciled until a worker joins:", setpoint+" serve worker")
	}
	if ctx.Err() == nil {
		_, _ = io.WriteString(d.stdout, b.String())
	}
}

func (d *instance) hasQuickstart(ctx context.Context) bool {
	for _, ref := range []*apiv1.ResourceRef{
		{Kind: "role.postgres.setpoint.dev", Name: "app"},
		{Kind: "database.postgres.setpoint.dev", Name: "orders"},
		{Kind: "secret.core", Name: "app-credentials"},
	} {
		got, err := d.client.Get(ctx, &apiv1.GetRequest{Ref: ref})
		if err != nil || !client.IsReady(got.GetResource()) {
			return false
		}
	}
	return true
}

// psql returns the command that runs psql, or "". A fetched Postgres is not on PATH.
func (d *instance) psql() string {
	for _, command := range []string{"psql", filepath.Join(d.servers.playgroundPostgres.BinDir(), "psql")} {
		if _, err := exec.LookPath(command); err == nil {
			return quote(command)
		}
	}
	return ""
}

// quote quotes a word for a shell, if it needs quoting.
func quote(word string) string {
	if regexp.MustCompile(`^[\w@%+:,./-]+$`).MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
