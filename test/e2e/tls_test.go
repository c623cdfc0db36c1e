package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/certtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// guardedWorld has mutual TLS on every hop, every secret in a file, two replicas of the
// state service, a worker, a node and a provider.
type guardedWorld struct {
	*world
	files    *certtest.Volume
	store    *guardedStore
	bus      *guardedBus
	states   []*stack.Process
	provider *stack.Process
}

func newGuardedWorld(t *testing.T) *guardedWorld {
	files := certtest.NewCA(t).Issue("127.0.0.1")
	w := &world{t: t, Stack: &stack.Stack{Options: stack.Options{Binary: binaryFor(t), Dir: t.TempDir()}, AdminToken: rand.Text()}}
	g := &guardedWorld{world: w, files: certtest.Mount(t, files), store: newGuardedStore(w), bus: newGuardedBus(w)}
	g.store.use(files)
	g.bus.use(files)
	w.DatabaseURL = g.store.urlWith(g.files)
	w.Env = []string{
		"SETPOINT_SEAL_KEY=" + rand.Text() + rand.Text(), "SETPOINT_NATS_CREDS=" + g.bus.creds, "SETPOINT_JOURNAL=" + w.Journal(),
		"SETPOINT_TLS_CERT=" + g.files.Cert, "SETPOINT_TLS_KEY=" + g.files.Key, "SETPOINT_TLS_CA=" + g.files.CA, "SETPOINT_TLS_CLIENT_CA=" + g.files.CA,
		"SETPOINT_NATS_CERT=" + g.files.Cert, "SETPOINT_NATS_KEY=" + g.files.Key, "SETPOINT_NATS_CA=" + g.files.CA,
	}
	for name, secret := range map[string]string{
		"DATABASE_URL": w.DatabaseURL, "NATS_URL": w.NATS.URL(), "ADMIN_TOKEN": w.AdminToken, "WORKER_TOKEN": rand.Text(), "PROVIDER_TOKEN": rand.Text(),
	} {
		w.Env = append(w.Env, "SETPOINT_"+name+"_FILE="+fileWith(t, secret))
	}
	t.Cleanup(w.stop)

	for range 2 {
		replica, err := w.StartState(t.Context())
		w.check(err)
		g.states = append(g.states, replica)
	}
	both := g.states[0].Address + "," + g.states[1].Address
	w.Env = append(w.Env, "SETPOINT_SERVER="+both)
	var err error
	w.Client, err = client.New(both, w.AdminToken, client.WithSecurity(client.Security{CAFile: g.files.CA, CertFile: g.files.Cert, KeyFile: g.files.Key}))
	w.check(err)
	w.startWorker()
	_, err = w.StartNode(t.Context(), "one", "--stop-pods", "--stop-timeout=0")
	w.check(err)
	g.provider = w.startProvider("sim")
	return g
}

// converges applies a widget, and then asks each replica what only a worker or an agent knows.
func (g *guardedWorld) converges(name string) {
	g.t.Helper()
	g.apply(widget(name, "forProvider: {data: {n: 1}}"), "--wait")
	for _, replica := range g.states {
		g.mentions(g.feed(widget(name, "forProvider: {data: {n: 2}}"), "plan", "-f", "-", "--server", replica.Address), "data.n")
		g.eventually("the log through "+replica.Address, "hello\n", func() string { return g.run("logs", "pod/greeter", "--server", replica.Address) })
	}
}

// complains starts a service that is set up wrongly, and waits for it to say how.
func (g *guardedWorld) complains(args string, env []string, words ...string) {
	g.t.Helper()
	p, err := stack.Launch(g.t.Context(), g.Binary, filepath.Join(g.t.TempDir(), "log"), strings.Fields("serve "+args), slices.Concat(g.Env, env))
	g.check(err)
	defer p.Kill()
	g.eventually(fmt.Sprintf("the log of %s with %s, searched for %q,", args, env, words), "found", func() string {
		if log := string(p.Log()); !containsAll(log, words...) || strings.Contains(log, "hunter2") {
			return log
		}
		return "found"
	})
}

// underLoad runs a function while applies, reads and plans go on, none of which may fail.
func (g *guardedWorld) underLoad(disturb func()) {
	ctx, stop := context.WithCancel(g.t.Context())
	var loading sync.WaitGroup
	defer loading.Wait()
	defer stop()
	loading.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			spec := fmt.Sprintf(`{"forProvider":{"data":{"n":%d}}}`, n)
			apply := &apiv1.ApplyRequest{AllowMissing: true, Resources: []*apiv1.Resource{{
				ApiVersion: "sim.setpoint.dev/v1", Kind: "Widget", Metadata: &apiv1.Metadata{Name: "load"}, Spec: spec,
			}}}
			_, err := g.Client.Plan(g.t.Context(), &apiv1.PlanRequest{Apply: apply})
			if err == nil {
				_, err = g.Client.Apply(g.t.Context(), apply)
			}
			if err == nil {
				_, err = g.Client.ReadLog(g.t.Context(), &apiv1.ReadLogRequest{Ref: ref("pod/greeter")})
			}
			if err != nil {
				g.t.Errorf("round %d of the load: %v", n, err)
				return
			}
		}
	})
	disturb()
}

func TestEveryHopHasMutualTLSThatRotatesAndReplicasComeAndGo(t *testing.T) {
	t.Parallel()
	g := newGuardedWorld(t)
	g.apply("{apiVersion: v1, kind: Pod, metadata: {name: greeter}, spec: {containers: [{name: main, command: [sh, -c, 'echo hello; exec sleep 600']}]}}", "--wait")
	g.converges("first")

	foreign := certtest.Mount(t, certtest.NewCA(t).Issue("127.0.0.1"))
	g.mentions(g.refused("", "kinds", "--tls-ca="), "expects TLS", "--tls-ca")
	g.mentions(g.refused("", "kinds", "--tls-cert=", "--tls-key="), "demands a client certificate", "--tls-cert")
	g.mentions(g.refused("", "kinds", "--tls-server-name=state"), "another name", "--tls-server-name")
	g.mentions(g.refused(widget("w", "forProvider: {}"), "provider", "test", "-f", "-", "--address", g.provider.Address, "--tls-ca", foreign.CA), "unknown CA", "--tls-ca")
	g.mentions(g.refused("", "migrate", "--database-url", strings.Replace(g.DatabaseURL, g.files.CA, foreign.CA, 1)), "unknown authority")
	g.complains("node --name=two --docker-host=none --data-dir="+t.TempDir(), []string{"SETPOINT_TOKEN=" + g.AdminToken, "SETPOINT_TLS_CA=" + foreign.CA}, "unknown CA")
	g.complains("worker", []string{"SETPOINT_TLS_CA=", "SETPOINT_NATS_CA=" + foreign.CA}, "expects TLS", "check --nats-ca")
	g.complains("worker", []string{"SETPOINT_TLS_CA=", "SETPOINT_NATS_CERT=", "SETPOINT_NATS_KEY="}, "check --nats-cert")
	g.complains("worker --nats-url="+strings.Replace(g.NATS.URL(), "//", "//me:hunter2@", 1), []string{"SETPOINT_TLS_CA=", "SETPOINT_NATS_CREDS="}, "check --nats-creds")

	// All is replaced, the CA too. The state service, the worker and the agent must then connect anew.
	files := certtest.NewCA(t).Issue("127.0.0.1")
	g.files.Swap(files)
	g.store.use(files)
	g.bus.use(files)
	var err error
	g.check(g.provider.Stop())
	g.provider, err = g.Restart(t.Context(), g.provider)
	g.check(err)
	g.converges("second")

	g.underLoad(func() {
		for i, replica := range g.states {
			g.check(replica.Stop())
			g.states[i], err = g.Restart(t.Context(), replica)
			g.check(err)
		}
	})
	g.converges("third")
	g.run("wait", "--for=condition=Ready", "widget/load")
}
