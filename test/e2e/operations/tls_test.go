package operations_test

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
	"github.com/setpoint/setpoint/test/e2e"
)

// tlsSetpoint has mutual TLS on every hop, every secret in a file, two replicas of the
// state service, a worker, a node and a provider.
type tlsSetpoint struct {
	*e2e.Setpoint
	files    *certtest.Volume
	store    *tlsStore
	bus      *tlsBus
	states   []*stack.Process
	provider *stack.Process
}

func startWithTLS(t *testing.T) *tlsSetpoint {
	files := certtest.NewCA(t).Issue("127.0.0.1")
	sp := &e2e.Setpoint{
		T: t, Stack: &stack.Stack{
			Options: stack.Options{Binary: e2e.ServiceBinary(t), Dir: t.TempDir()}, AdminToken: rand.Text(),
		},
	}
	g := &tlsSetpoint{Setpoint: sp, files: certtest.Mount(t, files), store: newTLSStore(sp), bus: newTLSBus(sp)}
	g.store.use(files)
	g.bus.use(files)
	sp.DatabaseURL = g.store.urlWith(g.files)
	sp.Env = []string{
		"SETPOINT_SEAL_KEY=" + rand.Text() + rand.Text(), "SETPOINT_NATS_CREDS=" + g.bus.creds,
		"SETPOINT_JOURNAL=" + sp.Journal(),
		"SETPOINT_TLS_CERT=" + g.files.Cert, "SETPOINT_TLS_KEY=" + g.files.Key,
		"SETPOINT_TLS_CA=" + g.files.CA, "SETPOINT_TLS_CLIENT_CA=" + g.files.CA,
		"SETPOINT_NATS_CERT=" + g.files.Cert, "SETPOINT_NATS_KEY=" + g.files.Key, "SETPOINT_NATS_CA=" + g.files.CA,
	}
	for name, secret := range map[string]string{
		"DATABASE_URL": sp.DatabaseURL, "NATS_URL": sp.NATS.URL(), "ADMIN_TOKEN": sp.AdminToken,
		"WORKER_TOKEN": rand.Text(), "PROVIDER_TOKEN": rand.Text(),
	} {
		sp.Env = append(sp.Env, "SETPOINT_"+name+"_FILE="+fileWith(t, secret))
	}
	t.Cleanup(sp.StopAndCheckLogs)

	for range 2 {
		replica, err := sp.StartState(t.Context())
		sp.Must(err)
		g.states = append(g.states, replica)
	}
	both := g.states[0].Address + "," + g.states[1].Address
	sp.Env = append(sp.Env, "SETPOINT_SERVER="+both)
	var err error
	sp.Client, err = client.New(both, sp.AdminToken,
		client.WithSecurity(client.Security{CAFile: g.files.CA, CertFile: g.files.Cert, KeyFile: g.files.Key}))
	sp.Must(err)
	sp.AddWorker()
	_, err = sp.StartNode(t.Context(), "one", "--stop-pods", "--stop-timeout=0")
	sp.Must(err)
	g.provider = sp.AddProvider("sim")
	return g
}

// converges applies a widget. It then checks that each replica can reach a worker for a plan, and the agent for a log.
func (g *tlsSetpoint) converges(name string) {
	g.T.Helper()
	g.Apply(e2e.Widget(name, "forProvider: {data: {n: 1}}"), "--wait")
	for _, replica := range g.states {
		g.Mentions(g.RunWithInput(e2e.Widget(name, "forProvider: {data: {n: 2}}"),
			"plan", "-f", "-", "--server", replica.Address), "data.n")
		g.Eventually("the log through "+replica.Address, "hello\n",
			func() string { return g.Run("logs", "pod/greeter", "--server", replica.Address) })
	}
}

// expectLogged starts a misconfigured service, and waits for its log to mention the words and no password.
func (g *tlsSetpoint) expectLogged(args string, env []string, words ...string) {
	g.T.Helper()
	p, err := stack.Launch(g.T.Context(), g.Binary, filepath.Join(g.T.TempDir(), "log"),
		strings.Fields("serve "+args), slices.Concat(g.Env, env))
	g.Must(err)
	defer p.Kill()
	g.Eventually(fmt.Sprintf("the log of %s with %s, searched for %q,", args, env, words), "found", func() string {
		if log := string(p.Log()); !e2e.ContainsAll(log, words...) || strings.Contains(log, "hunter2") {
			return log
		}
		return "found"
	})
}

// underLoad runs a function while applies, reads and plans go on, none of which may fail.
func (g *tlsSetpoint) underLoad(disturb func()) {
	ctx, stop := context.WithCancel(g.T.Context())
	var loading sync.WaitGroup
	defer loading.Wait()
	defer stop()
	loading.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			spec := fmt.Sprintf(`{"forProvider":{"data":{"n":%d}}}`, n)
			apply := &apiv1.ApplyRequest{AllowMissing: true, Resources: []*apiv1.Resource{{
				ApiVersion: "sim.setpoint.dev/v1", Kind: "Widget", Metadata: &apiv1.Metadata{Name: "load"}, Spec: spec,
			}}}
			_, err := g.Client.Plan(g.T.Context(), &apiv1.PlanRequest{Apply: apply})
			if err == nil {
				_, err = g.Client.Apply(g.T.Context(), apply)
			}
			if err == nil {
				_, err = g.Client.ReadLog(g.T.Context(), &apiv1.ReadLogRequest{Ref: e2e.Ref("pod/greeter")})
			}
			if err != nil {
				g.T.Errorf("round %d of the load: %v", n, err)
				return
			}
		}
	})
	disturb()
}

func TestEveryHopHasMutualTLSThatRotatesAndReplicasComeAndGo(t *testing.T) {
	t.Parallel()
	g := startWithTLS(t)
	g.Apply("{apiVersion: v1, kind: Pod, metadata: {name: greeter}, spec: {containers: [{name: main, command: [sh, -c, "+
		"'echo hello; exec sleep 600']}]}}", "--wait")
	g.converges("first")

	foreign := certtest.Mount(t, certtest.NewCA(t).Issue("127.0.0.1"))
	g.Mentions(g.RunFailing("", "kinds", "--tls-ca="), "expects TLS", "--tls-ca")
	g.Mentions(g.RunFailing("", "kinds", "--tls-cert=", "--tls-key="), "demands a client certificate", "--tls-cert")
	g.Mentions(g.RunFailing("", "kinds", "--tls-server-name=state"), "another name", "--tls-server-name")
	g.Mentions(g.RunFailing(e2e.Widget("w", "forProvider: {}"), "provider", "test", "-f", "-", "--address",
		g.provider.Address, "--tls-ca", foreign.CA), "unknown CA", "--tls-ca")
	g.Mentions(g.RunFailing("", "migrate", "--database-url", strings.Replace(g.DatabaseURL, g.files.CA, foreign.CA, 1)),
		"unknown authority")
	g.expectLogged("node --name=two --docker-host=none --data-dir="+t.TempDir(),
		[]string{"SETPOINT_TOKEN=" + g.AdminToken, "SETPOINT_TLS_CA=" + foreign.CA}, "unknown CA")
	g.expectLogged("worker", []string{"SETPOINT_TLS_CA=", "SETPOINT_NATS_CA=" + foreign.CA},
		"expects TLS", "check --nats-ca")
	g.expectLogged("worker", []string{"SETPOINT_TLS_CA=", "SETPOINT_NATS_CERT=", "SETPOINT_NATS_KEY="},
		"check --nats-cert")
	g.expectLogged("worker --nats-url="+strings.Replace(g.NATS.URL(), "//", "//me:hunter2@", 1),
		[]string{"SETPOINT_TLS_CA=", "SETPOINT_NATS_CREDS="}, "check --nats-creds")

	// Replace all certificates and the CA. The state service, the worker and the agent must then reconnect.
	files := certtest.NewCA(t).Issue("127.0.0.1")
	g.files.Swap(files)
	g.store.use(files)
	g.bus.use(files)
	var err error
	g.Must(g.provider.Stop())
	g.provider, err = g.Restart(t.Context(), g.provider)
	g.Must(err)
	g.converges("second")

	g.underLoad(func() {
		for i, replica := range g.states {
			g.Must(replica.Stop())
			g.states[i], err = g.Restart(t.Context(), replica)
			g.Must(err)
		}
	})
	g.converges("third")
	g.Run("wait", "--for=condition=Ready", "widget/load")
}
