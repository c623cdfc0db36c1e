package dev_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestAKillInMidLoadLosesNothingAndCreatesNothingTwice(t *testing.T) {
	t.Parallel()
	const (
		total, warmUp, killAt = 400, 100, 300
		rolesWithOIDs         = "SELECT rolname || ' ' || oid FROM pg_roles WHERE rolname LIKE 'load-%'"
	)
	u := newUser(t)
	d := u.dev()
	d.playground("ALTER SYSTEM SET log_statement = 'ddl'")
	d.playground("SELECT pg_reload_conf()::text")
	c, err := client.New(d.env["SETPOINT_SERVER"], d.env["SETPOINT_TOKEN"])
	check(t, err)
	defer func() { _ = c.Close() }()

	// The kill must find roles that exist, roles under way and applies under way.
	acknowledged := applyRoles(t.Context(), c, 0, warmUp, func() {})
	var before []string
	eventually(t, "the first roles", func() bool {
		before = d.playground(rolesWithOIDs)
		return len(before) > 0
	})
	load, stopLoad := context.WithCancel(t.Context())
	defer stopLoad()
	var count atomic.Int64
	acknowledged = append(acknowledged, applyRoles(load, c, warmUp, total, func() {
		if count.Add(1) == killAt-warmUp {
			_ = d.cmd.Process.Kill()
			stopLoad()
		}
	})...)
	if len(acknowledged) < killAt {
		t.Fatalf("only %d applies were acknowledged: %s", len(acknowledged), d)
	}
	<-d.done
	eventually(t, "Postgres to be gone", func() bool { return !d.postgresRemains() })

	d = u.dev()
	u.run("wait", "--for=condition=Ready", "role", "--all", "--timeout=90s")
	var stored []string
	for line := range strings.Lines(u.run("get", "role", "-o", "name")) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), "/")
		stored = append(stored, name)
	}
	for _, name := range acknowledged {
		if !slices.Contains(stored, name) {
			t.Errorf("the acknowledged apply of %s is lost", name)
		}
	}
	// The stamp is in the comment, and says which resource made the role.
	made := d.playground(
		"SELECT rolname FROM pg_roles WHERE rolname LIKE 'load-%' AND shobj_description(oid, 'pg_authid') IS NOT NULL")
	if !slices.Equal(slices.Sorted(slices.Values(made)), slices.Sorted(slices.Values(stored))) {
		t.Errorf("the store has %d roles and the playground %d:\n%v\n%v", len(stored), len(made), stored, made)
	}
	after := d.playground(rolesWithOIDs)
	for _, role := range before {
		if !slices.Contains(after, role) {
			t.Errorf("the role and oid %q did not survive", role)
		}
	}
	// A create that the kill rolled back is rightly sent again. One that was kept
	// could be repeated only after a drop, or with an error.
	log := read(t, u.data("playground-postgres", "postgres.log"))
	if !strings.Contains(log, "CREATE ROLE") {
		t.Fatal("the playground logged no statement")
	}
	for line := range strings.Lines(log) {
		if strings.Contains(line, "DROP ROLE") || strings.Contains(line, "already exists") {
			t.Errorf("the playground logged: %s", line)
		}
	}
}

// applyRoles applies each role in a call of its own, and returns the names that
// were acknowledged.
func applyRoles(ctx context.Context, c *client.Client, from, to int, afterEach func()) (acknowledged []string) {
	const clients = 8
	var all sync.WaitGroup
	var mu sync.Mutex
	for offset := range clients {
		all.Go(func() {
			for i := from + offset; i < to; i += clients {
				name := fmt.Sprintf("load-%d", i)
				_, err := c.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{{
					ApiVersion: "postgres.setpoint.dev/v1", Kind: "Role", Metadata: &apiv1.Metadata{Name: name},
					Spec: `{"forProvider":{"connectionLimit":3}}`,
				}}})
				if err != nil {
					return
				}
				mu.Lock()
				acknowledged = append(acknowledged, name)
				mu.Unlock()
				afterEach()
			}
		})
	}
	all.Wait()
	return acknowledged
}
