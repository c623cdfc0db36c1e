package dev_test

import (
	"maps"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestDataAndAddressesSurviveARestart(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	widget := u.write("widget.yaml", read(t, checkout+"/examples/widget.yaml"))
	files := []string{"-f", u.quickstart(), "-f", widget}
	first := u.dev(files...)
	u.psql("CREATE TABLE kept AS SELECT 'still here' AS note")
	first.stop(syscall.SIGTERM)

	// None of these refusals may harm what the last start finds.
	key := first.env["SETPOINT_SEAL_KEY_FILE"]
	check(t, os.Rename(key, key+".away"))
	u.startDev().fails(key, "backup")
	if exists(key) {
		t.Fatal("the store got a new sealing key")
	}
	check(t, os.Rename(key+".away", key))

	squatter, err := net.Listen("tcp", first.host("PLAYGROUND_POSTGRES_URL"))
	check(t, err)
	u.startDev().fails("in use", "playground", "ports.json")
	check(t, squatter.Close())

	u.startDev("-f", u.write("bad.yaml", "apiVersion: v1\nkind: Secrte\nmetadata: {name: a}\n")).fails("bad.yaml:2")
	if exists(u.data("env")) || first.postgresRemains() {
		t.Error("a dev that stopped on bad input left something behind")
	}

	second := u.dev(files...)
	if !maps.Equal(first.env, second.env) {
		t.Errorf("the env file changed from\n%v\nto\n%v", first.env, second.env)
	}
	if got := strings.Count(second.stdout.String(), " unchanged\n"); got != 3 {
		t.Errorf("%d of 3 resources are unchanged: %s", got, second)
	}
	if got := u.psql("SELECT note FROM kept"); got != "still here" {
		t.Errorf("the table holds %q", got)
	}
	u.run("reconcile", "widget/example")
	if journal := read(t, u.data("sim.journal")); strings.Count(journal, `"op":"create"`) != 1 {
		t.Errorf("the widget was not created exactly once:\n%s", journal)
	}
}

func TestARestartLeavesThePlaygroundsConfigToTheUser(t *testing.T) {
	t.Parallel()
	const config, secret = "providerconfig.postgres.setpoint.dev/default", "secret/playground-postgres"
	u := newUser(t)
	d := u.dev()
	d.playground("CREATE ROLE mine LOGIN CREATEROLE CREATEDB PASSWORD 'my own password'")
	u.run("patch", config, "--type", "merge", "-p", `{"spec":{"username":"mine"}}`)
	u.run("apply", "-f", u.write("secret.yaml",
		"apiVersion: v1\nkind: Secret\nmetadata: {name: playground-postgres}\nstringData: {password: my own password}\n"))
	d.stop(syscall.SIGTERM)

	d = u.dev()
	if got := u.run("get", config, "-o", "jsonpath={.spec.username}"); got != "mine" {
		t.Errorf("the edited username is %q", got)
	}
	if got := u.run("get", secret, "--reveal", "-o", "jsonpath={.stringData.password}"); got != "my own password" {
		t.Errorf("the edited password is %q", got)
	}

	// A finalizer holds the Secret's delete across the restart, while its config is gone.
	u.run("patch", secret, "--type", "merge", "-p", `{"metadata":{"finalizers":["example.com/hold"]}}`)
	u.run("delete", config)
	u.run("delete", secret, "--wait=false")
	d.stop(syscall.SIGTERM)

	u.dev()
	if got := u.run("get", secret, "-o", "jsonpath={.metadata.deletionTimestamp}"); got == "" {
		t.Error("the Secret is no longer being deleted")
	}
}

func TestAFileThatNeedsAPersonDoesNotStopDev(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// The playground has this database already, so the resource parks.
	parked := u.write("parked.yaml", `apiVersion: postgres.setpoint.dev/v1
kind: Database
metadata: {name: template1, finalizers: [example.com/hold]}
spec: {forProvider: {}}
`)
	d := u.dev("-f", parked)
	d.prints("parked")
	u.run("delete", "database/template1", "--wait=false", "--delete-data")
	d.stop(syscall.SIGTERM)

	// Its delete can finish only while dev runs.
	u.dev("-f", parked).prints("being deleted")
}

func TestDevMovesOffATakenPortAndEndsWithItsPostgres(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	first := u.dev()
	pid, _, _ := strings.Cut(read(t, u.data("store", "data", "postmaster.pid")), "\n")
	postmaster, err := strconv.Atoi(pid)
	check(t, err)
	check(t, syscall.Kill(postmaster, syscall.SIGKILL))
	first.fails("lost the store", "postgres.log")
	eventually(t, "Postgres to be gone", func() bool { return !first.postgresRemains() })

	for _, address := range []string{
		first.host("SETPOINT_DATABASE_URL"), first.host("SETPOINT_NATS_URL"), first.env["SETPOINT_SERVER"],
	} {
		squatter, err := net.Listen("tcp", address)
		check(t, err)
		defer func() { _ = squatter.Close() }()
	}
	u.dev("-f", u.quickstart())
	u.psql("SELECT")
}
