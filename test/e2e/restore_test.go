package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// section returns the resources that a restore's report lists under a heading.
func section(report, heading string) string {
	_, rest, _ := strings.Cut(report, heading)
	_, rest, _ = strings.Cut(rest, ":\n")
	list, _, _ := strings.Cut(rest, "\n\n")
	return strings.Join(strings.Fields(strings.ReplaceAll(list, " in namespace default", "")), " ")
}

// announced returns, sorted, the names that the stream of changes has in an epoch.
func (w *world) announced(epoch string) string {
	conn, err := nats.Connect(w.NATS.URL())
	w.check(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	w.check(err)
	stream, err := js.Stream(w.t.Context(), bus.ChangesStream)
	w.check(err)
	names := map[string]bool{}
	for sequence := range stream.CachedInfo().State.LastSeq {
		msg, err := stream.GetMsg(w.t.Context(), sequence+1)
		w.check(err)
		var changes []bus.Change
		w.check(json.Unmarshal(msg.Data, &changes))
		for _, c := range changes {
			if c.Epoch == epoch {
				names[c.Name] = true
			}
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(names)), " ")
}

func (w *world) refusesWith(what string, err error, code codes.Code) {
	w.t.Helper()
	if status.Code(err) != code {
		w.t.Errorf("%s got %v, want %s", what, err, code)
	}
}

func TestOlderBackupDestroysAndDoublesNothing(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t) // First, so that it outlasts the services.
	w, d := depotWorld(t)
	shaped := func(shape string) string {
		return crateOf("reshaped", "replacePolicy: Replace, deletionPolicy: Delete, forProvider: {shape: "+shape+"}")
	}
	sized := func(name string, size int) string { return crateOf(name, fmt.Sprintf("forProvider: {size: %d}", size)) }
	w.apply(sized("steady", 1)+sized("edited", 1)+sized("spared", 1)+sized("deleted", 1)+shaped("cube"), "--wait")

	// The backup catches a delete and two creates that have yet to be sent.
	w.run("freeze", "--all")
	w.run("delete", "crate/spared", "--delete-data", "--wait=false")
	w.apply(tagOf("tag", "forProvider: {}") + sized("named", 1))
	backup := w.backUp()

	w.run("delete", "--cancel", "crate/spared")
	w.run("unfreeze", "--all")
	w.run("delete", "crate/deleted", "--delete-data")
	w.apply(sized("edited", 2)+sized("newer", 1)+shaped("cone"), "--wait")
	w.run("wait", "--for=condition=Ready", "managed", "--all")
	tag := w.get("tag/tag").GetMetadata().GetAnnotations()["setpoint.dev/external-name"]

	// What clients hold from before.
	page, err := w.Client.List(t.Context(), &apiv1.ListRequest{PageSize: 1})
	w.check(err)
	events, err := w.Client.ListEvents(t.Context(), &apiv1.ListEventsRequest{})
	w.check(err)
	steady, plan := w.get("crate/steady"), filepath.Join(t.TempDir(), "plan")
	w.feed(sized("steady", 9), "plan", "-f", "-", "--out", plan)

	isWrite := func(c depotCall) bool { return c.verb != "observe" }
	writes, things := len(d.log(isWrite)), d.addresses()
	w.loadInto(url, backup)
	report := w.run("restore", "--database-url", url)
	w.equal("the deletes in the report", section(report, "delete is withdrawn"), "crate/spared")
	w.equal("the creates in the report", section(report, "generated id"), "tag/tag")
	w.serveFrom(url)

	for name, reason := range map[string]string{
		"crate/steady": "ReconcileSuccess", "crate/spared": "ReconcileSuccess", "crate/named": "ReconcileSuccess",
		"crate/edited": "ReconcilePaused", "crate/deleted": "Missing", "crate/reshaped": "ReconcilePaused", "tag/tag": "CreateOutcomeUnknown",
	} {
		if message := w.awaitSynced(name, reason); reason != "ReconcileSuccess" {
			w.mentions(message, "restored")
		}
	}
	w.mentions(w.run("drift"), "/edited", "/deleted", "/reshaped")
	w.mentions(w.feed(sized("edited", 1), "plan", "-f", "-"), "size: 2 -> 1", "frozen")
	w.awaitEvent("crate/spared", "Restored", "withdrawn")
	w.equal("the writes while frozen", fmt.Sprint(len(d.log(isWrite))), fmt.Sprint(writes))

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, err := range w.Client.Watch(ctx, &apiv1.WatchRequest{Cursor: page.GetCursor()}) {
		w.refusesWith("a watch", err, codes.OutOfRange)
		break
	}
	_, err = w.Client.List(ctx, &apiv1.ListRequest{PageToken: page.GetNextPageToken()})
	w.refusesWith("the next page", err, codes.OutOfRange)
	_, err = w.Client.ListEvents(ctx, &apiv1.ListEventsRequest{Cursor: events.GetCursor()})
	w.refusesWith("the next events", err, codes.OutOfRange)
	_, err = w.Client.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{steady}})
	w.refusesWith("an edit of an old version", err, codes.Aborted)
	w.mentions(w.refused("", "apply", "--plan", plan), "restored", "plan again")
	epoch, _, _ := strings.Cut(w.revision(), "-")
	w.eventually("what the bus has in the new epoch", "deleted depot edited named reshaped spared steady tag", func() string { return w.announced(epoch) })

	// Even an operator who unfreezes without a look loses only the edit.
	w.run("unfreeze", "--all")
	w.eventually("the size of the edited crate", "1", d.size("edited"))
	for _, parked := range []string{"crate/deleted", "crate/reshaped", "tag/tag"} {
		w.refused("", "reconcile", parked)
	}
	w.mentions(w.awaitSynced("crate/reshaped", "AwaitingApproval"), "restore of the store")
	w.run("reconcile", "crate/spared", "crate/named")
	w.equal("the writes after the unfreeze", fmt.Sprint(len(d.log(isWrite))), fmt.Sprint(writes+1))

	// Each way out that the messages name.
	w.run("resolve", "tag/tag", "--external-name", tag)
	w.run("delete", "crate/deleted", "--abandon")
	w.apply(sized("newer", 1), "--adopt")
	w.apply(shaped("cube"), "--delete-data")
	w.run("wait", "--for=condition=Ready", "managed", "--all")
	w.equal("the things", d.addresses(), things)
	w.equal("the shape", d.thing("a/reshaped").Shape, "cube")

	// A thing that has been seen since is looked after as ever.
	w.run("patch", "crate/steady", "-p", "spec: {ifMissing: Recreate}")
	d.remove("a/steady")
	w.eventually("the size of a crate that vanished", "1", d.size("steady"))
}

func TestBackupLoadedUnderAReplicaStopsItAndChangesNoPassword(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.apply(secret("declared", "first-password")+role("declared", "forProvider: {login: true, password: {$from: secret/declared, key: password}}"), "--wait")
	w.run("freeze", "-n", "default")
	w.apply(role("generated", "forProvider: {login: true}, writeConnectionSecretToRef: {name: generated}"))
	backup := w.backUp()

	w.run("unfreeze", "-n", "default")
	w.apply(secret("declared", "second-password"))
	w.run("wait", "--for=condition=Ready", "role", "--all")
	generated := w.get("secret/generated").GetStringData()
	declared := maps.Clone(generated)
	declared["username"], declared["password"] = "declared", "second-password"
	statements := len(server.statements())

	w.loadInto(w.DatabaseURL, backup, "--clean", "--if-exists")
	w.eventually("whether the replica has stopped", "true", func() string { return fmt.Sprint(w.State.Exited()) })
	w.mentions(string(w.State.Log()), "loaded from a backup", "setpoint restore")

	report := w.run("restore")
	w.equal("the lost passwords in the report", section(report, "is lost"), "role/generated")
	w.equal("the old passwords in the report", section(report, "uses a Secret"), "role/declared")
	w.serveFrom(w.DatabaseURL)
	w.mentions(w.run("freeze", "--list"), "restored from a backup", "namespace")
	w.run("unfreeze", "--all")
	w.run("unfreeze", "-n", "default")
	w.run("reconcile", "role", "--all")

	w.equal("the statements", fmt.Sprint(len(server.statements())), fmt.Sprint(statements))
	w.equal("the login with the generated password", server.psql(generated, "postgres"), "generated")
	w.equal("the login with the rotated password", server.psql(declared, "postgres"), "declared")
	w.equal("the password in the connection secret", w.get("secret/generated").GetStringData()["password"], "")

	// The Role says that its password is out of date for as long as it is.
	w.run("reconcile", "role/declared")
	w.equal("the login after another pass", server.psql(declared, "postgres"), "declared")
	w.equal("Ready", w.state("role/declared", "Ready"), "False/Unavailable")
	w.apply(secret("declared", "second-password"))
	w.run("wait", "--for=condition=Ready", "role/declared")
}
