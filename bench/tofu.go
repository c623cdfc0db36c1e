package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	countRoles = `SELECT count(*)::float8 FROM pg_roles WHERE rolname ~ '^r\d+$' AND rolconnlimit = 5`
	// countGrantees counts those of the roles that may connect to the database.
	countGrantees = countRoles + ` AND oid IN (
		SELECT grantee FROM pg_database, aclexplode(datacl) WHERE datname = 'shop' AND privilege_type = 'CONNECT')`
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

const tofuRole = `resource "postgresql_role" "r%d" {
  name             = "r%[1]d"
  connection_limit = 5
}
`

const tofuGrant = `resource "postgresql_grant" "r%[1]d" {
  role        = postgresql_role.r%[1]d.name
  database    = "shop"
  object_type = "database"
  privileges  = ["CONNECT"]
}
`

const psqlRole = `CREATE ROLE r%d CONNECTION LIMIT 5;
GRANT CONNECT ON DATABASE shop TO r%[1]d;
`

// postgresConfig returns a ProviderConfig for the destination's Postgres, and its Secret.
func (at destination) postgresConfig(group, sslModeField string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: %q}
---
apiVersion: %s.setpoint.dev/v1
kind: ProviderConfig
metadata: {name: default}
spec: {host: 127.0.0.1, port: %d, username: postgres, %s: disable, password: {$from: secret/login, key: password}}
`, at.postgres.Password(), group, at.postgres.Port(), sslModeField)
}

// postgresHeader starts a project for the destination's Postgres.
func (at destination) postgresHeader() string {
	return tofuHeader("postgresql") + fmt.Sprintf(`provider "postgresql" {
  host     = "127.0.0.1"
  port     = %d
  password = %q
  sslmode  = "disable"
}
`, at.postgres.Port(), at.postgres.Password())
}

// disturbRole returns a workload's verify, which changes one role and checks the others with a query that counts them.
func disturbRole(count string) func(context.Context, destination) error {
	return func(ctx context.Context, at destination) error {
		others, err := queryNumber(ctx, at.postgres.URL("postgres"), "ALTER ROLE r0 CONNECTION LIMIT 1", count)
		if err == nil && int(others) != *resourceCount-1 {
			err = fmt.Errorf("%.0f of %d roles are right", others+1, *resourceCount)
		}
		return err
	}
}

// compareWithTofu has Setpoint, OpenTofu and psql make roles that may each connect to one database.
func compareWithTofu(ctx context.Context, s settings) error {
	w := workload{
		manifests: func(at destination) string { return at.postgresConfig("postgres", "sslMode") + repeated(setpointRole) },
		project:   func(at destination) string { return at.postgresHeader() + repeated(tofuRole+tofuGrant) },
		verify:    disturbRole(countGrantees), drift: "1 -> 5",
	}
	var (
		ours, theirs timings
		plain        runs
	)
	for range s.rounds {
		err := withQuietRig(ctx, s, []string{"postgres"}, func(r *rig, at destination) error {
			return ours.measureSetpoint(ctx, r, w, at)
		})
		if err != nil {
			return err
		}
		err = withDestination(ctx, func(at destination) error {
			seconds, err := measurePsql(ctx, at)
			plain = append(plain, seconds)
			return err
		})
		if err != nil {
			return err
		}
		err = withDestination(ctx, func(at destination) error {
			t, err := prepareTofu(ctx, s, w, at)
			if err != nil {
				return err
			}
			return theirs.measure(ctx, t, w, at)
		})
		if err != nil {
			return err
		}
	}
	err := printTable(
		[]string{fmt.Sprint(*resourceCount, " ROLES AND GRANTS"), "SETPOINT", "TOFU", "TIMES AS FAST", "TARGET"},
		speedup("apply, s", ours.apply, theirs.apply, 10), speedup("plan, s", ours.plan, theirs.plan, 1))
	if err != nil {
		return err
	}
	ratio := ours.apply.median() / plain.median()
	return printTable([]string{"", "SETPOINT", "PSQL", "TIMES AS LONG", "TARGET"},
		[]string{"apply, s", ours.apply.String(), plain.String(), number(ratio), atMost(ratio, 5)})
}

// measurePsql runs each statement in a transaction of its own, as psql does by default.
func measurePsql(ctx context.Context, at destination) (float64, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(at.postgres.BinDir(), "psql"),
		"--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", at.postgres.URL("postgres"))
	cmd.Stdin = strings.NewReader(repeated(psqlRole))
	seconds, err := timed(cmd, 0, "")
	if err != nil {
		return 0, err
	}
	fmt.Printf("psql: %.2f s\n", seconds)
	return seconds, disturbRole(countGrantees)(ctx, at)
}
