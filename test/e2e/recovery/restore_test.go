package recovery_test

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
	"github.com/setpoint/setpoint/test/e2e"
)

// section returns the resources that a restore's report lists under a heading.
func section(report, heading string) string {
	_, rest, _ := strings.Cut(report, heading)
	_, rest, _ = strings.Cut(rest, ":\n")
	list, _, _ := strings.Cut(rest, "\n\n")
	return strings.Join(strings.Fields(strings.ReplaceAll(list, " in namespace default", "")), " ")
}

// announcedNames returns, sorted, the names that the stream of changes has in an epoch.
func announcedNames(sp *e2e.Setpoint, epoch string) string {
	conn, err := nats.Connect(sp.NATS.URL())
	sp.Must(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	sp.Must(err)
	stream, err := js.Stream(sp.T.Context(), bus.ChangesStream)
	sp.Must(err)
	names := map[string]bool{}
	for sequence := range stream.CachedInfo().State.LastSeq {
		msg, err := stream.GetMsg(sp.T.Context(), sequence+1)
		sp.Must(err)
		var changes []bus.Change
		sp.Must(json.Unmarshal(msg.Data, &changes))
		for _, c := range changes {
			if c.Epoch == epoch {
				names[c.Name] = true
			}
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(names)), " ")
}

func refusesWith(sp *e2e.Setpoint, what string, err error, code codes.Code) {
	sp.T.Helper()
	if status.Code(err) != code {
		sp.T.Errorf("%s got %v, want %s", what, err, code)
	}
}

func TestOlderBackupDestroysAndDuplicatesNothing(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t) // First, so that it outlasts the services.
	sp, d := e2e.StartWithDepot(t)
	shaped := func(shape string) string {
		return e2e.CrateManifest("reshaped",
			"replacePolicy: Replace, deletionPolicy: Delete, forProvider: {shape: "+shape+"}")
	}
	sized := func(name string, size int) string {
		return e2e.CrateManifest(name, fmt.Sprintf("forProvider: {size: %d}", size))
	}
	sp.Apply(sized("steady", 1)+sized("edited", 1)+sized("spared", 1)+sized("deleted", 1)+shaped("cube"), "--wait")

	// The backup catches a delete and two creates that have yet to be sent.
	sp.Run("freeze", "--all")
	sp.Run("delete", "crate/spared", "--delete-data", "--wait=false")
	sp.Apply(e2e.TagManifest("tag", "forProvider: {}") + sized("named", 1))
	backup := backUp(sp)

	sp.Run("delete", "--cancel", "crate/spared")
	sp.Run("unfreeze", "--all")
	sp.Run("delete", "crate/deleted", "--delete-data")
	sp.Apply(sized("edited", 2)+sized("newer", 1)+shaped("cone"), "--wait")
	sp.Run("wait", "--for=condition=Ready", "managed", "--all")
	tag := sp.Get("tag/tag").GetMetadata().GetAnnotations()["setpoint.dev/external-name"]

	// These are cursors, versions and a plan that clients obtained before the restore.
	page, err := sp.Client.List(t.Context(), &apiv1.ListRequest{PageSize: 1})
	sp.Must(err)
	events, err := sp.Client.ListEvents(t.Context(), &apiv1.ListEventsRequest{})
	sp.Must(err)
	steady := sp.Get("crate/steady")
	plan := filepath.Join(t.TempDir(), "plan")
	sp.RunWithInput(sized("steady", 9), "plan", "-f", "-", "--out", plan)

	isWrite := func(c e2e.DepotCall) bool { return c.Verb != "observe" }
	writes := len(d.CallsWhere(isWrite))
	addresses := d.Addresses()
	loadBackupInto(sp, url, backup)
	report := sp.Run("restore", "--database-url", url)
	sp.Equal("the deletes in the report", section(report, "delete is withdrawn"), "crate/spared")
	sp.Equal("the creates in the report", section(report, "generated id"), "tag/tag")
	serveFrom(sp, url)

	for name, reason := range map[string]string{
		"crate/steady": "ReconcileSuccess", "crate/spared": "ReconcileSuccess", "crate/named": "ReconcileSuccess",
		"crate/edited": "ReconcilePaused", "crate/deleted": "Missing",
		"crate/reshaped": "ReconcilePaused", "tag/tag": "CreateOutcomeUnknown",
	} {
		if message := sp.AwaitSynced(name, reason); reason != "ReconcileSuccess" {
			sp.Mentions(message, "restored")
		}
	}
	sp.Mentions(sp.Run("drift"), "/edited", "/deleted", "/reshaped")
	sp.Mentions(sp.RunWithInput(sized("edited", 1), "plan", "-f", "-"), "size: 2 -> 1", "frozen")
	sp.AwaitEvent("crate/spared", "Restored", "withdrawn")
	sp.Equal("the writes while frozen", fmt.Sprint(len(d.CallsWhere(isWrite))), fmt.Sprint(writes))

	ctx, cancel := context.WithTimeout(t.Context(), e2e.Patience)
	defer cancel()
	for _, err := range sp.Client.Watch(ctx, &apiv1.WatchRequest{Cursor: page.GetCursor()}) {
		refusesWith(sp, "a watch", err, codes.OutOfRange)
		break
	}
	_, err = sp.Client.List(ctx, &apiv1.ListRequest{PageToken: page.GetNextPageToken()})
	refusesWith(sp, "the next page", err, codes.OutOfRange)
	_, err = sp.Client.ListEvents(ctx, &apiv1.ListEventsRequest{Cursor: events.GetCursor()})
	refusesWith(sp, "the next events", err, codes.OutOfRange)
	_, err = sp.Client.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{steady}})
	refusesWith(sp, "an edit of an old version", err, codes.Aborted)
	sp.Mentions(sp.RunFailing("", "apply", "--plan", plan), "restored", "plan again")
	epoch, _, _ := strings.Cut(sp.Revision(), "-")
	sp.Eventually("what the bus has in the new epoch", "deleted depot edited named reshaped spared steady tag",
		func() string { return announcedNames(sp, epoch) })

	// Even an operator who unfreezes without checking anything loses only the edit.
	sp.Run("unfreeze", "--all")
	sp.Eventually("the size of the edited crate", "1", d.Size("edited"))
	for _, parked := range []string{"crate/deleted", "crate/reshaped", "tag/tag"} {
		sp.RunFailing("", "reconcile", parked)
	}
	sp.Mentions(sp.AwaitSynced("crate/reshaped", "AwaitingApproval"), "restore of the store")
	sp.Run("reconcile", "crate/spared", "crate/named")
	sp.Equal("the writes after the unfreeze", fmt.Sprint(len(d.CallsWhere(isWrite))), fmt.Sprint(writes+1))

	// Follow each remedy that the messages suggest.
	sp.Run("resolve", "tag/tag", "--external-name", tag)
	sp.Run("delete", "crate/deleted", "--abandon")
	sp.Apply(sized("newer", 1), "--adopt")
	sp.Apply(shaped("cube"), "--delete-data")
	sp.Run("wait", "--for=condition=Ready", "managed", "--all")
	sp.Equal("the external resources", d.Addresses(), addresses)
	sp.Equal("the shape", d.Crate("a/reshaped").Shape, "cube")

	// An external resource that has been observed since the restore is managed as usual.
	sp.Run("patch", "crate/steady", "-p", "spec: {ifMissing: Recreate}")
	d.Remove("a/steady")
	sp.Eventually("the size of a crate that vanished", "1", d.Size("steady"))
}

func TestBackupLoadedUnderAReplicaStopsItAndChangesNoPassword(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.Apply(e2e.Secret("declared", "first-password")+
		e2e.Role("declared", "forProvider: {login: true, password: {$from: secret/declared, key: password}}"), "--wait")
	sp.Run("freeze", "-n", "default")
	sp.Apply(e2e.Role("generated", "forProvider: {login: true}, writeConnectionSecretToRef: {name: generated}"))
	backup := backUp(sp)

	sp.Run("unfreeze", "-n", "default")
	sp.Apply(e2e.Secret("declared", "second-password"))
	sp.Run("wait", "--for=condition=Ready", "role", "--all")
	generated := sp.Get("secret/generated").GetStringData()
	declared := maps.Clone(generated)
	declared["username"], declared["password"] = "declared", "second-password"
	statements := len(server.Statements())

	loadBackupInto(sp, sp.DatabaseURL, backup, "--clean", "--if-exists")
	sp.AwaitExit(sp.State)
	sp.Mentions(string(sp.State.Log()), "loaded from a backup", "setpoint restore")

	report := sp.Run("restore")
	sp.Equal("the lost passwords in the report", section(report, "is lost"), "role/generated")
	sp.Equal("the old passwords in the report", section(report, "uses a Secret"), "role/declared")
	serveFrom(sp, sp.DatabaseURL)
	sp.Mentions(sp.Run("freeze", "--list"), "restored from a backup", "namespace")
	sp.Run("unfreeze", "--all")
	sp.Run("unfreeze", "-n", "default")
	sp.Run("reconcile", "role", "--all")

	sp.Equal("the statements", fmt.Sprint(len(server.Statements())), fmt.Sprint(statements))
	sp.Equal("the login with the generated password", server.Psql(generated, "postgres"), "generated")
	sp.Equal("the login with the rotated password", server.Psql(declared, "postgres"), "declared")
	sp.Equal("the password in the connection secret", sp.Get("secret/generated").GetStringData()["password"], "")

	// The Role says that its password is out of date for as long as it is.
	sp.Run("reconcile", "role/declared")
	sp.Equal("the login after another pass", server.Psql(declared, "postgres"), "declared")
	sp.Equal("Ready", sp.Condition("role/declared", "Ready"), "False/Unavailable")
	sp.Apply(e2e.Secret("declared", "second-password"))
	sp.Run("wait", "--for=condition=Ready", "role/declared")
}
