package operations_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestPauseStopsEveryCallAndHoldsADelete(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	box := e2e.CrateManifest(`box, annotations: {setpoint.dev/paused: "false"}`,
		"deletionPolicy: Delete, forProvider: {size: 2}")
	sp.Apply(box+e2e.CrateManifest("other", ""), "--wait")
	sp.Run("pause", "crate/box")
	sp.AwaitPolls(1)
	calls := d.CallsFor("box")
	status := sp.Get("crate/box").GetStatus()
	sp.Mentions(status, "ReconcilePaused", "setpoint resume crate/box")

	d.Put("box", 9)
	sp.Mentions(sp.Apply(box), "unchanged")
	sp.RunFailing("", "reconcile", "crate/box")
	sp.Mentions(sp.RunWithInput(box, "plan", "-f", "-"), "ReconcilePaused")
	sp.AwaitPolls(2)
	sp.Equal("the status", sp.Get("crate/box").GetStatus(), status)

	sp.Run("delete", "crate/box", "--wait=false")
	sp.Mentions(sp.AwaitSynced("crate/box", "ReconcilePaused"), "the delete waits", "paused")
	sp.AwaitPolls(1)
	sp.Equal("the calls", d.CallsFor("box"), calls)
	sp.Run("resume", "crate/box")
	sp.Run("wait", "--for=delete", "crate/box")
	sp.Equal("the writes", d.Writes("box"), "create delete")
}

func TestManifestsPauseToo(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	paused := e2e.CrateManifest(`annotated, annotations: {crossplane.io/paused: "true"}`, "") +
		e2e.CrateManifest("empty", "managementPolicies: []")
	sp.Mentions(sp.RunFailing(paused, "apply", "-f", "-", "--wait"), "paused")
	sp.Mentions(sp.RunFailing("", "resume", "crate/empty"), "spec.managementPolicies")
	sp.AwaitPolls(1)
	sp.Equal("the calls", d.CallsFor("annotated")+d.CallsFor("empty"), "00")
	sp.Apply(e2e.CrateManifest("annotated", "")+e2e.CrateManifest("empty", ""), "--wait")
	sp.Equal("the crates", d.Addresses(), "a/annotated a/empty")
}

func TestNoWriteStartsAfterPauseOrFreezeHasReturned(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	for name, stop := range map[string][]string{
		"paused": {"pause", "crate/paused"}, "frozen": {"freeze", "-n", "default"},
	} {
		observing, proceed := make(chan struct{}, 1), make(chan struct{})
		d.OnCall(func(context.Context, e2e.DepotCall) error {
			select {
			case observing <- struct{}{}:
			default:
			}
			<-proceed
			return nil
		})
		sp.Apply(e2e.CrateManifest(name, ""))
		<-observing
		// The pass was claimed before this, and decides to create after it.
		sp.Run(stop...)
		close(proceed)
		sp.AwaitSynced("crate/"+name, "ReconcilePaused")
		sp.AwaitPolls(1)
		sp.Equal("the writes", d.Writes(name), "")
		sp.Run("unfreeze", "-n", "default")
		sp.Run("delete", "crate/"+name, "--abandon")
	}
}

func TestFreezeHoldsWritesAndKeepsObserving(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	prod := func(name, more string) string {
		return e2e.CrateManifest(name, "providerConfigRef: {name: prod}, deletionPolicy: Delete, forProvider: {size: 2}"+more)
	}
	sp.Apply(e2e.DepotConfig("prod", "")+prod("drifts", "")+prod("goes", "")+prod("vanishes", ", ifMissing: Recreate")+
		prod("quiet", "")+e2e.CrateManifest("elsewhere", "forProvider: {size: 2}"), "--wait")
	sp.RunFailing("", "freeze", "providerconfig/prdo")
	sp.Run("freeze", "providerconfig/prod", "--reason", "failover drill")
	for _, name := range []string{"drifts", "elsewhere"} {
		d.Put(name, 9)
	}
	d.Remove("a/vanishes")
	sp.Run("delete", "crate/goes", "--wait=false")
	sp.Mentions(sp.RunFailing(prod("comes", ""), "apply", "-f", "-", "--wait"),
		"frozen", "failover drill", "setpoint unfreeze")
	for _, name := range []string{"drifts", "goes", "vanishes"} {
		sp.AwaitSynced("crate/"+name, "ReconcilePaused")
	}
	sp.Eventually("a crate of another config", "2", d.Size("elsewhere"))
	sp.Mentions(sp.Run("drift"), "drifts", "vanishes")
	sp.Equal("a resource with nothing to do", sp.Condition("crate/quiet", "Synced"), "True/ReconcileSuccess")
	d.Put("drifts", 8)
	sp.Eventually("what is observed", "8", func() string { return sp.Field("crate/drifts", ".status.atProvider.size") })

	// A freeze survives a restart, and lifting one freeze does not lift another.
	sp.Run("freeze", "--all")
	sp.Must(sp.State.Stop())
	_, err := sp.Restart(t.Context(), sp.State)
	sp.Must(err)
	sp.Run("unfreeze", "providerconfig/prod")
	sp.AwaitStatus("crate/comes", "everything is frozen")
	sp.Equal("the writes", d.Writes("drifts")+"|"+d.Writes("goes")+"|"+d.Writes("vanishes")+"|"+d.Writes("comes"),
		"create|create|create|")

	sp.Run("unfreeze", "--all")
	sp.Eventually("the crates", "a/comes a/drifts a/elsewhere a/quiet a/vanishes", d.Addresses)
	sp.Eventually("the size", "2", d.Size("drifts"))
}

func TestCancelledDeleteOfADatabaseInUseNeverDropsIt(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.Run("apply", "-f", e2e.Quickstart, "--wait")
	oid := server.Asking("SELECT oid FROM pg_database WHERE datname = 'orders'")
	before := oid()
	conn, err := pgconn.Connect(t.Context(), server.URL("orders"))
	sp.Must(err)
	sp.Run("delete", "-f", e2e.Quickstart, "--delete-data", "--wait=false")
	sp.Mentions(sp.AwaitSynced("database/orders", "ReconcileError"), "orders")

	// The role's delete waited for the database's, and is withdrawn with it.
	sp.Mentions(sp.Run("delete", "database/orders", "--cancel"), "orders", "app")
	sp.Must(conn.Close(t.Context()))
	sp.Run("wait", "--for=condition=Ready", "-f", e2e.Quickstart)
	sp.AwaitPolls(2)
	sp.Equal("the database", oid(), before)
	sp.Mentions(sp.RunFailing("", "delete", "database/orders"), "--delete-data")
}

func TestCancelWaitsForADeleteThatWasSent(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	for name, answer := range map[string]error{"refused": provider.Retry(errors.New("it is busy")), "deleted": nil} {
		sp.Apply(e2e.CrateManifest(name, "deletionPolicy: Delete"), "--wait")
		sent, proceed := make(chan struct{}), make(chan struct{})
		d.OnCall(func(_ context.Context, c e2e.DepotCall) error {
			if c.Verb != "delete" {
				return nil
			}
			close(sent)
			<-proceed
			return answer
		})
		sp.Run("delete", "crate/"+name, "--wait=false")
		<-sent
		cancelled := make(chan error)
		go func() {
			_, _, err := sp.Try("", "delete", "crate/"+name, "--cancel")
			cancelled <- err
		}()
		sp.Eventually("the generation", "3", func() string { return sp.Field("crate/"+name, ".metadata.generation") })
		close(proceed)
		if err := <-cancelled; (err == nil) != (answer != nil) {
			t.Errorf("the cancel of a delete that was %s returned %v", name, err)
		}
	}
	sp.Run("wait", "--for=condition=Ready", "crate/refused")
	sp.Run("wait", "--for=delete", "crate/deleted")
	sp.Equal("the writes", d.Writes("refused")+"|"+d.Writes("deleted"), "create delete|create delete")
	sp.Equal("the crates", d.Addresses(), "a/refused")
}

func TestAbandonWorksWhateverTheState(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	sp.Apply(e2e.CrateManifest("box, finalizers: [example.com/backup]", "deletionPolicy: Delete"), "--wait")
	d.OnCall(func(context.Context, e2e.DepotCall) error { return errors.New("the depot has burnt down") })
	sp.Run("pause", "crate/box")
	sp.Run("delete", "crate/box", "--wait=false")
	sp.Run("delete", "crate/box", "--abandon")
	sp.RunFailing("", "get", "crate/box")
	sp.Equal("the writes", d.Writes("box"), "create")

	d.OnCall(nil)
	sp.Apply(e2e.CrateManifest("again, annotations: {setpoint.dev/external-name: box}", ""), "--wait")
}
