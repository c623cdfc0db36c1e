package recovery_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/test/e2e"
)

// startWithSimFlags is StartWithSim with flags for the sim provider.
func startWithSimFlags(t *testing.T, flags []string, env ...string) *e2e.Setpoint {
	t.Helper()
	sp := e2e.Start(t, env...)
	p, err := sp.Serve(t.Context(), append([]string{"provider", "sim", "--journal=" + sp.Journal()}, flags...))
	sp.Must(err)
	sp.Must(sp.Register(t.Context(), "sim", p.Address))
	return sp
}

func simulated(kind, name, forProvider string) string {
	return e2e.Manifest("sim.setpoint.dev/v1", kind, name, "forProvider: {"+forProvider+"}")
}

// writeOps returns the operation of each write that the sim provider has made for a UID.
func writeOps(sp *e2e.Setpoint, uid string) string {
	sp.T.Helper()
	all, err := sp.Writes()
	sp.Must(err)
	var ops []string
	for _, write := range all {
		if write.UID == uid {
			ops = append(ops, write.Op)
		}
	}
	return strings.Join(ops, " ")
}

func TestGeneratedIDWhoseReplyIsLostAndThatStaysHiddenIsMadeOnce(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	const hidden, lost = "staleFor: 5s", ", fail: {on: create, class: unknown, times: 1}"
	sp.Apply(simulated("Gadget", "lost", hidden+lost) + simulated("Gizmo", "lost", hidden+lost) +
		simulated("Gizmo", "answered", hidden))
	sp.Run("wait", "--for=condition=Ready", "gadget/lost", "gizmo/answered", "--timeout", e2e.Patience.String())
	sp.AwaitSynced("gizmo/lost", "CreateOutcomeUnknown")
	for _, name := range []string{"gadget/lost", "gizmo/lost", "gizmo/answered"} {
		sp.Equal("the writes for "+name, writeOps(sp, sp.UID(name)), "create")
	}
}

func TestWritesThatCompleteLateAreCorrected(t *testing.T) {
	t.Parallel()
	sp := startWithSimFlags(t, []string{"--write-timeout=6s", "--grace=100ms"}, "SETPOINT_POLL=24h")
	late := func(verb string) string { return "fail: {on: " + verb + ", class: late, after: 3s, times: 1}" }
	sp.Apply(simulated("Widget", "edited", "data: {n: 1}"), "--wait")
	sp.Apply(simulated("Widget", "edited", "data: {n: 2}, "+late("update")) +
		simulated("Gadget", "deleted", late("create")) + simulated("Gizmo", "deleted", late("create")))
	sp.AwaitEvent("widget/edited", "CannotUpdate")
	sp.Apply(simulated("Widget", "edited", "data: {n: 3}"))
	sp.AwaitEvent("gadget/deleted", "CannotCreate")
	sp.AwaitEvent("gizmo/deleted", "CannotCreate")
	gadget := sp.UID("gadget/deleted")
	sp.Run("delete", "gadget/deleted", "gizmo/deleted", "--wait=false")

	// What can be found is removed, and what cannot is reported.
	sp.Run("wait", "--for=delete", "gadget/deleted", "--timeout", e2e.Patience.String())
	sp.Equal("the writes for the gadget", writeOps(sp, gadget), "create delete")
	sp.AwaitSynced("gizmo/deleted", "CreateOutcomeUnknown")
	sp.Eventually("whether the late update has taken effect and been undone without a poll", "true", func() string {
		writes := sp.SimWrites("edited")
		return fmt.Sprint(strings.Contains(writes, `{"n":2}`) && strings.HasSuffix(writes, `{"n":3}`))
	})
}

func TestUnstampedResourceFoundAfterALostCreateIsProtected(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	sp.StopWorkers()
	doomed := sp.AddWorker("SETPOINT_FAILPOINT=worker/before-create")
	sp.Apply(e2e.Manifest("depot.example.com/v1", "Sack", "contested", ""))
	sp.AwaitCrash(doomed, "worker/before-create")
	d.Put("contested", 7)
	sp.Run("delete", "sack/contested", "--wait=false")
	sp.AddWorker()
	sp.Mentions(sp.AwaitSynced("sack/contested", "AwaitingApproval"), "was adopted", "setpoint approve sack/contested")
	sp.Equal("the external resource that someone else made", d.Size("contested")()+d.Writes("contested"), "7")
}

func TestUnstampedResourceFoundAfterALostCreateIsNotUpdatedWithoutConsent(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	sp.StopWorkers()
	doomed := sp.AddWorker("SETPOINT_FAILPOINT=worker/before-create")
	sack := e2e.Manifest("depot.example.com/v1", "Sack", "contested", "forProvider: {size: 3}")
	sp.Apply(sack)
	sp.AwaitCrash(doomed, "worker/before-create")
	d.Put("contested", 7)
	sp.AddWorker()
	sp.Mentions(sp.AwaitSynced("sack/contested", "AwaitingApproval"), "overwrite", "someone else's")
	sp.Equal("the external resource that someone else made", d.Size("contested")()+d.Writes("contested"), "7")

	sp.Apply(sack, "--adopt", "--wait")
	sp.Equal("the adopted external resource", d.Size("contested")(), "3")
}

func TestSlowCreatesSurviveAnOutageOfTheStore(t *testing.T) {
	t.Parallel()
	pgtest.SkipIfShort(t)
	config := localpg.Config{
		Dir: t.TempDir(), Port: stack.FreePort(), Offline: true, Settings: map[string]string{"fsync": "off"},
	}
	store, err := localpg.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Stop() })
	sp := startWithSimFlags(t, nil, "SETPOINT_DATABASE_URL="+store.URL("postgres"))
	var manifests string
	for i := range 100 {
		manifests += simulated("Gizmo", fmt.Sprint("g", i), "latency: 2s")
	}
	sp.Apply(manifests)
	sp.EventuallyMentions("the gizmos", func() string { return sp.Run("get", "gizmos", "-o", "yaml") }, "create-pending")

	sp.Must(syscall.Kill(store.PID(), syscall.SIGQUIT))
	<-store.Done()
	for _, worker := range sp.Workers {
		sp.Eventually("the readiness of a worker whose lease lapses", "503",
			func() string { return fmt.Sprint(worker.Probe(t.Context(), "/readyz")) })
	}
	store, err = localpg.Start(t.Context(), config)
	sp.Must(err)
	sp.RunWithInput(manifests, "apply", "-f", "-", "--wait", "--timeout", e2e.Patience.String())
	writes, err := sp.Writes()
	sp.Must(err)
	sp.Equal("the number of writes", fmt.Sprint(len(writes)), "100")
	sp.Equal("the times that one parked",
		e2e.Query(t, store.URL("postgres"), "SELECT count(*) FROM events WHERE reason = 'CreateOutcomeUnknown'"), "0")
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
	// It is created first so that it stops last, after its connections have been closed.
	balancer := e2e.ReplicaBalancer(t, listeners[0].Addr().String(), listeners[1].Addr().String())
	sp := e2e.Start(t)
	d := &e2e.Depot{Crates: map[string]e2e.Crate{}}
	for _, listener := range listeners {
		sp.ServeProviderOn(listener, d.Provider(sp))
	}
	sp.Must(sp.Register(t.Context(), "depot", balancer))
	var held atomic.Int32
	proceed := make(chan struct{})
	d.OnCall(func(ctx context.Context, c e2e.DepotCall) error {
		if c.Verb != "create" {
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
		sp.Apply(e2e.TagManifest(fmt.Sprint("t", i), ""))
	}
	sp.Eventually("the creates under way", "6", func() string { return fmt.Sprint(held.Load()) })
	sp.StopWorkers()
	sp.AddWorker()
	close(proceed)
	sp.Run("wait", "--for=condition=Ready", "tags", "--all")
	sp.Equal("the creates", fmt.Sprint(held.Load()), "6")
}
