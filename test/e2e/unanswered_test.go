package e2e

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/libs/provider"
)

// simWith is a world whose sim provider has flags.
func simWith(t *testing.T, flags []string, env ...string) *world {
	t.Helper()
	w := newWorld(t, env...)
	p, err := w.Serve(t.Context(), append([]string{"provider", "sim", "--journal=" + w.Journal()}, flags...))
	w.check(err)
	w.check(w.Register(t.Context(), "sim", p.Address))
	return w
}

func simulated(kind, name, forProvider string) string {
	return managed("sim.setpoint.dev/v1", kind, name, "forProvider: {"+forProvider+"}")
}

// ops returns the sort of each write that the sim provider has made for a UID.
func (w *world) ops(uid string) string {
	w.t.Helper()
	all, err := w.Writes()
	w.check(err)
	var ops []string
	for _, write := range all {
		if write.UID == uid {
			ops = append(ops, write.Op)
		}
	}
	return strings.Join(ops, " ")
}

func (w *world) uid(name string) string { return w.get(name).GetMetadata().GetUid() }

func TestGeneratedIDWhoseReplyIsLostAndThatStaysHiddenIsMadeOnce(t *testing.T) {
	t.Parallel()
	w := simWorld(t)
	const hidden, lost = "staleFor: 5s", ", fail: {on: create, class: unknown, times: 1}"
	w.apply(simulated("Gadget", "lost", hidden+lost) + simulated("Gizmo", "lost", hidden+lost) + simulated("Gizmo", "answered", hidden))
	w.run("wait", "--for=condition=Ready", "gadget/lost", "gizmo/answered", "--timeout", patience.String())
	w.awaitSynced("gizmo/lost", "CreateOutcomeUnknown")
	for _, name := range []string{"gadget/lost", "gizmo/lost", "gizmo/answered"} {
		w.equal("the writes for "+name, w.ops(w.uid(name)), "create")
	}
}

func TestWritesThatLandLateArePutRight(t *testing.T) {
	t.Parallel()
	w := simWith(t, []string{"--write-timeout=6s", "--grace=100ms"}, "SETPOINT_POLL=24h")
	late := func(verb string) string { return "fail: {on: " + verb + ", class: late, after: 3s, times: 1}" }
	w.apply(simulated("Widget", "edited", "data: {n: 1}"), "--wait")
	w.apply(simulated("Widget", "edited", "data: {n: 2}, "+late("update")) + simulated("Gadget", "deleted", late("create")) + simulated("Gizmo", "deleted", late("create")))
	w.awaitEvent("widget/edited", "CannotUpdate")
	w.apply(simulated("Widget", "edited", "data: {n: 3}"))
	w.awaitEvent("gadget/deleted", "CannotCreate")
	w.awaitEvent("gizmo/deleted", "CannotCreate")
	gadget := w.uid("gadget/deleted")
	w.run("delete", "gadget/deleted", "gizmo/deleted", "--wait=false")

	// What can be found is removed, and what cannot is reported.
	w.run("wait", "--for=delete", "gadget/deleted", "--timeout", patience.String())
	w.equal("the writes for the gadget", w.ops(gadget), "create delete")
	w.awaitSynced("gizmo/deleted", "CreateOutcomeUnknown")
	w.eventually("whether the late update has landed, and been undone with no poll", "true", func() string {
		writes := w.writes("edited")
		return fmt.Sprint(strings.Contains(writes, `{"n":2}`) && strings.HasSuffix(writes, `{"n":3}`))
	})
}

func TestUnstampedThingFoundAfterALostCreateIsProtected(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	w.stopWorkers()
	doomed := w.startWorker("SETPOINT_FAILPOINT=worker/before-create")
	w.apply(managed("depot.example.com/v1", "Sack", "contested", ""))
	w.awaitCrash(doomed, "worker/before-create")
	d.put("contested", 7)
	w.run("delete", "sack/contested", "--wait=false")
	w.startWorker()
	w.mentions(w.awaitSynced("sack/contested", "AwaitingApproval"), "was adopted", "setpoint approve sack/contested")
	w.equal("the stranger's thing", d.size("contested")()+d.writes("contested"), "7")
}

func TestUnstampedThingFoundAfterALostCreateIsNotUpdatedWithoutConsent(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	w.stopWorkers()
	doomed := w.startWorker("SETPOINT_FAILPOINT=worker/before-create")
	sack := managed("depot.example.com/v1", "Sack", "contested", "forProvider: {size: 3}")
	w.apply(sack)
	w.awaitCrash(doomed, "worker/before-create")
	d.put("contested", 7)
	w.startWorker()
	w.mentions(w.awaitSynced("sack/contested", "AwaitingApproval"), "overwrite", "someone else's")
	w.equal("the stranger's thing", d.size("contested")()+d.writes("contested"), "7")

	w.apply(sack, "--adopt", "--wait")
	w.equal("the adopted thing", d.size("contested")(), "3")
}

func TestSlowCreatesSurviveAnOutageOfTheStore(t *testing.T) {
	t.Parallel()
	config := localpg.Config{Dir: t.TempDir(), Port: stack.FreePort(), Offline: true, Settings: map[string]string{"fsync": "off"}}
	store, err := localpg.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Stop() })
	w := simWith(t, nil, "SETPOINT_DATABASE_URL="+store.URL("postgres"))
	var manifests string
	for i := range 100 {
		manifests += simulated("Gizmo", fmt.Sprint("g", i), "latency: 2s")
	}
	w.apply(manifests)
	w.eventually("whether creates are under way", "true", func() string {
		return fmt.Sprint(strings.Contains(w.run("get", "gizmos", "-o", "yaml"), "create-pending"))
	})

	w.check(syscall.Kill(store.PID(), syscall.SIGQUIT))
	<-store.Done()
	for _, worker := range w.workers {
		w.eventually("the readiness of a worker whose lease lapses", "503", func() string { return fmt.Sprint(worker.Probe(t.Context(), "/readyz")) })
	}
	store, err = localpg.Start(t.Context(), config)
	w.check(err)
	w.feed(manifests, "apply", "-f", "-", "--wait", "--timeout", patience.String())
	writes, err := w.Writes()
	w.check(err)
	w.equal("the number of writes", fmt.Sprint(len(writes)), "100")
	w.equal("the times that one parked", query(t, store.URL("postgres"), "SELECT count(*) FROM events WHERE reason = 'CreateOutcomeUnknown'"), "0")
}

func TestRunningCreateIsFoundOnWhicheverReplicaHasIt(t *testing.T) {
	t.Parallel()
	var listeners [2]net.Listener
	for i := range listeners {
		var err error
		if listeners[i], err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			t.Fatal(err)
		}
	}
	// It is made first so that it ends last, when its connections have been closed.
	balancer := replicaBalancer(t, listeners[0].Addr().String(), listeners[1].Addr().String())
	w, d := newWorld(t), &depot{things: map[string]crate{}}
	for _, listener := range listeners {
		w.serveOn(listener, d.provider(w))
	}
	w.check(w.Register(t.Context(), "depot", balancer))
	var held atomic.Int32
	proceed := make(chan struct{})
	d.onCall(func(ctx context.Context, c depotCall) error {
		if c.verb != "create" {
			return nil
		}
		held.Add(1)
		select {
		case <-proceed:
			return nil
		case <-ctx.Done():
			return provider.Retry(ctx.Err())
		}
	})
	// One at a time, so that both workers take some, each to its own replica.
	for i := range 6 {
		w.apply(tagOf(fmt.Sprint("t", i), ""))
	}
	w.eventually("the creates under way", "6", func() string { return fmt.Sprint(held.Load()) })
	w.stopWorkers()
	w.startWorker()
	close(proceed)
	w.run("wait", "--for=condition=Ready", "tags", "--all")
	w.equal("the creates", fmt.Sprint(held.Load()), "6")
}
