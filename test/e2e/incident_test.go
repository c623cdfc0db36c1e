package e2e

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/libs/provider"
)

func TestPauseStopsEveryCallAndHoldsADelete(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	box := crateOf(`box, annotations: {setpoint.dev/paused: "false"}`, "deletionPolicy: Delete, forProvider: {size: 2}")
	w.apply(box+crateOf("other", ""), "--wait")
	w.run("pause", "crate/box")
	w.awaitPolls(1)
	calls, status := d.callsFor("box"), w.get("crate/box").GetStatus()
	w.mentions(status, "ReconcilePaused", "setpoint resume crate/box")

	d.put("box", 9)
	w.mentions(w.apply(box), "unchanged")
	w.refused("", "reconcile", "crate/box")
	w.mentions(w.feed(box, "plan", "-f", "-"), "ReconcilePaused")
	w.awaitPolls(2)
	w.equal("the status", w.get("crate/box").GetStatus(), status)

	w.run("delete", "crate/box", "--wait=false")
	w.mentions(w.awaitSynced("crate/box", "ReconcilePaused"), "the delete waits", "paused")
	w.awaitPolls(1)
	w.equal("the calls", d.callsFor("box"), calls)
	w.run("resume", "crate/box")
	w.run("wait", "--for=delete", "crate/box")
	w.equal("the writes", d.writes("box"), "create delete")
}

func TestManifestsPauseToo(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	paused := crateOf(`annotated, annotations: {crossplane.io/paused: "true"}`, "") + crateOf("empty", "managementPolicies: []")
	w.mentions(w.refused(paused, "apply", "-f", "-", "--wait"), "paused")
	w.mentions(w.refused("", "resume", "crate/empty"), "spec.managementPolicies")
	w.awaitPolls(1)
	w.equal("the calls", d.callsFor("annotated")+d.callsFor("empty"), "00")
	w.apply(crateOf("annotated", "")+crateOf("empty", ""), "--wait")
	w.equal("the crates", d.addresses(), "a/annotated a/empty")
}

func TestNoWriteStartsAfterPauseOrFreezeHasReturned(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	for name, stop := range map[string][]string{"paused": {"pause", "crate/paused"}, "frozen": {"freeze", "-n", "default"}} {
		observing, proceed := make(chan struct{}, 1), make(chan struct{})
		d.onCall(func(context.Context, depotCall) error {
			select {
			case observing <- struct{}{}:
			default:
			}
			<-proceed
			return nil
		})
		w.apply(crateOf(name, ""))
		<-observing
		// The pass was claimed before this, and decides to create after it.
		w.run(stop...)
		close(proceed)
		w.awaitSynced("crate/"+name, "ReconcilePaused")
		w.awaitPolls(1)
		w.equal("the writes", d.writes(name), "")
		w.run("unfreeze", "-n", "default")
		w.run("delete", "crate/"+name, "--abandon")
	}
}

func TestFreezeHoldsWritesAndKeepsObserving(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	prod := func(name, more string) string {
		return crateOf(name, "providerConfigRef: {name: prod}, deletionPolicy: Delete, forProvider: {size: 2}"+more)
	}
	w.apply(depotConfig("prod", "")+prod("drifts", "")+prod("goes", "")+prod("vanishes", ", ifMissing: Recreate")+prod("quiet", "")+crateOf("elsewhere", "forProvider: {size: 2}"), "--wait")
	w.refused("", "freeze", "providerconfig/prdo")
	w.run("freeze", "providerconfig/prod", "--reason", "failover drill")
	for _, name := range []string{"drifts", "elsewhere"} {
		d.put(name, 9)
	}
	d.remove("a/vanishes")
	w.run("delete", "crate/goes", "--wait=false")
	w.mentions(w.refused(prod("comes", ""), "apply", "-f", "-", "--wait"), "frozen", "failover drill", "setpoint unfreeze")
	for _, name := range []string{"drifts", "goes", "vanishes"} {
		w.awaitSynced("crate/"+name, "ReconcilePaused")
	}
	w.eventually("a crate of another config", "2", d.size("elsewhere"))
	w.mentions(w.run("drift"), "drifts", "vanishes")
	w.equal("a resource with nothing to do", w.state("crate/quiet", "Synced"), "True/ReconcileSuccess")
	d.put("drifts", 8)
	w.eventually("what is observed", "8", func() string { return w.field("crate/drifts", ".status.atProvider.size") })

	// A freeze outlasts a restart, and each one holds by itself.
	w.run("freeze", "--all")
	w.check(w.State.Stop())
	_, err := w.Restart(t.Context(), w.State)
	w.check(err)
	w.run("unfreeze", "providerconfig/prod")
	w.eventually("what holds it now", "true", func() string {
		return pick(containsAll(w.get("crate/comes").GetStatus(), "everything is frozen"), "true", "")
	})
	w.equal("the writes", d.writes("drifts")+"|"+d.writes("goes")+"|"+d.writes("vanishes")+"|"+d.writes("comes"), "create|create|create|")

	w.run("unfreeze", "--all")
	w.eventually("the crates", "a/comes a/drifts a/elsewhere a/quiet a/vanishes", d.addresses)
	w.eventually("the size", "2", d.size("drifts"))
}

func TestCancelledDeleteOfADatabaseInUseNeverDropsIt(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.run("apply", "-f", quickstart, "--wait")
	oid := server.asks("SELECT oid FROM pg_database WHERE datname = 'orders'")
	before := oid()
	conn, err := pgconn.Connect(t.Context(), server.URL("orders"))
	w.check(err)
	w.run("delete", "-f", quickstart, "--delete-data", "--wait=false")
	w.mentions(w.awaitSynced("database/orders", "ReconcileError"), "orders")

	// The role's delete waited for the database's, and is withdrawn with it.
	w.mentions(w.run("delete", "database/orders", "--cancel"), "orders", "app")
	w.check(conn.Close(t.Context()))
	w.run("wait", "--for=condition=Ready", "-f", quickstart)
	w.awaitPolls(2)
	w.equal("the database", oid(), before)
	w.mentions(w.refused("", "delete", "database/orders"), "--delete-data")
}

func TestCancelWaitsForADeleteThatWasSent(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	for name, answer := range map[string]error{"refused": provider.Retry(errors.New("it is busy")), "deleted": nil} {
		w.apply(crateOf(name, "deletionPolicy: Delete"), "--wait")
		sent, proceed := make(chan struct{}), make(chan struct{})
		d.onCall(func(_ context.Context, c depotCall) error {
			if c.verb != "delete" {
				return nil
			}
			close(sent)
			<-proceed
			return answer
		})
		w.run("delete", "crate/"+name, "--wait=false")
		<-sent
		cancelled := make(chan error)
		go func() {
			_, _, err := w.try("", "delete", "crate/"+name, "--cancel")
			cancelled <- err
		}()
		w.eventually("the generation", "3", func() string { return w.field("crate/"+name, ".metadata.generation") })
		close(proceed)
		if err := <-cancelled; (err == nil) != (answer != nil) {
			t.Errorf("the cancel of a delete that was %s returned %v", name, err)
		}
	}
	w.run("wait", "--for=condition=Ready", "crate/refused")
	w.run("wait", "--for=delete", "crate/deleted")
	w.equal("the writes", d.writes("refused")+"|"+d.writes("deleted"), "create delete|create delete")
	w.equal("the crates", d.addresses(), "a/refused")
}

func TestAbandonWorksWhateverTheState(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	w.apply(crateOf("box, finalizers: [example.com/backup]", "deletionPolicy: Delete"), "--wait")
	d.onCall(func(context.Context, depotCall) error { return errors.New("the depot has burnt down") })
	w.run("pause", "crate/box")
	w.run("delete", "crate/box", "--wait=false")
	w.run("delete", "crate/box", "--abandon")
	w.refused("", "get", "crate/box")
	w.equal("the writes", d.writes("box"), "create")

	d.onCall(nil)
	w.apply(crateOf("again, annotations: {setpoint.dev/external-name: box}", ""), "--wait")
}
