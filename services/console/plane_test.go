package console_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/setpoint/setpoint/internal/devstack/localnats"
	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/migrations"
	"github.com/setpoint/setpoint/services/console"
	"github.com/setpoint/setpoint/services/node"
	"github.com/setpoint/setpoint/services/providers/compose"
	"github.com/setpoint/setpoint/services/providers/sim"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
	"github.com/setpoint/setpoint/services/state"
	"github.com/setpoint/setpoint/services/worker"
)

const (
	adminToken = "the-admin-token"
	jaeger     = "https://jaeger.invalid/ui"
	// patience bounds every wait. Only a failing test waits that long.
	patience = 30 * time.Second
)

func TestMain(m *testing.M) {
	node.ShimMain()
	os.Exit(pgtest.Main(m))
}

// plane is a console in front of a real state service, worker and providers, all in this process.
type plane struct {
	t     testing.TB
	admin *client.Client
	world *simworld.World
	// url and healthURL are the console's.
	url, healthURL string
	log            transcript

	state       state.Config
	address     string
	sessionKey  string
	stopState   func()
	stopConsole func()
}

func newPlane(t *testing.T) *plane {
	t.Parallel()
	return startPlane(t, 0)
}

// startPlane takes the interval of checks for drift, or zero for a minute.
func startPlane(t testing.TB, poll time.Duration) *plane {
	pgtest.SkipIfShort(t)
	bus, err := localnats.Start(t.Context(), localnats.Config{Dir: t.TempDir()})
	check(t, err)
	t.Cleanup(bus.Stop)
	database := pgtest.DatabaseFrom(t, "migrated", func(url string) error {
		_, err := migrations.Up(context.Background(), url)
		return err
	})
	p := &plane{t: t, address: "127.0.0.1:0", sessionKey: "the session key", state: state.Config{
		DatabaseURL: database, NATSURL: bus.URL(), AdminToken: adminToken, WorkerToken: "worker-token",
		SealKey: strings.Repeat("k", 32), Poll: poll,
	}}
	p.startState()
	p.admin, err = client.New(p.address, adminToken)
	check(t, err)
	t.Cleanup(func() { _ = p.admin.Close() })

	providers := p.startProviders()
	p.run(func(ctx context.Context) error {
		return worker.Run(ctx, worker.Config{
			Server: p.address, Token: "worker-token", ProviderToken: "provider-token",
			NATSURL: bus.URL(), TracerProvider: trace.NewTracerProvider(),
		})
	})
	p.live(providers...)
	p.url = p.startConsole("127.0.0.1:0")
	return p
}

// run runs a service until the test ends, or until what it returns is called.
func (p *plane) run(service func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	returned := make(chan error, 1)
	go func() { returned <- service(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-returned; err != nil {
			p.t.Errorf("a service failed: %v", err)
		}
	})
	p.t.Cleanup(stop)
	return stop
}

func (p *plane) listen(address string) net.Listener {
	listener, err := endpoint.Listen(p.t.Context(), address, false)
	check(p.t, err)
	return listener
}

func (p *plane) startState() {
	config := p.state
	config.Listener = p.listen(p.address)
	p.address = config.Listener.Addr().String()
	p.stopState = p.run(func(ctx context.Context) error { return state.Run(ctx, config) })
}

// startConsole starts a replica, and returns its URL.
func (p *plane) startConsole(address string) string {
	config := console.Config{
		Listener: p.listen(address), Health: p.listen("127.0.0.1:0"), Server: p.address, TraceURL: jaeger + "/",
		SessionKey: console.FixedKey(p.sessionKey),
		Log:        slog.New(slog.NewTextHandler(&p.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	p.healthURL = "http://" + config.Health.Addr().String()
	p.stopConsole = p.run(func(ctx context.Context) error { return console.Run(ctx, config) })
	return "http://" + config.Listener.Addr().String()
}

func (p *plane) startProviders() []*apiv1.Resource {
	var err error
	p.world, err = simworld.Open("", false)
	check(p.t, err)
	world := httptest.NewServer(p.world)
	p.t.Cleanup(world.Close)
	newSim := func() (*provider.Provider, error) { return sim.New(sim.Options{World: world.Listener.Addr().String()}) }
	return []*apiv1.Resource{p.startProvider("compose", compose.New), p.startProvider("sim", newSim)}
}

// startProvider serves a provider, and returns the manifest that registers it.
func (p *plane) startProvider(name string, build func() (*provider.Provider, error)) *apiv1.Resource {
	built, err := build()
	check(p.t, err)
	listener := p.listen("127.0.0.1:0")
	p.run(func(ctx context.Context) error {
		return provider.Serve(ctx, listener, built, provider.ServeOptions{Token: "provider-token"})
	})
	return resource("setpoint.dev/v1", "Provider", name, fmt.Sprintf(`{"address":%q}`, listener.Addr()))
}

func (p *plane) apply(resources ...*apiv1.Resource) {
	p.t.Helper()
	_, err := p.admin.Apply(p.t.Context(), &apiv1.ApplyRequest{Resources: resources})
	check(p.t, err)
}

// live applies resources, and waits until they are ready.
func (p *plane) live(resources ...*apiv1.Resource) {
	p.t.Helper()
	p.apply(resources...)
	for _, r := range resources {
		p.await(r, health.Ready)
	}
}

func (p *plane) get(r *apiv1.Resource) *apiv1.Resource {
	p.t.Helper()
	got, err := p.admin.Get(p.t.Context(), &apiv1.GetRequest{Ref: manifest.Ref(r)})
	check(p.t, err)
	return got.GetResource()
}

func (p *plane) await(r *apiv1.Resource, want apiv1.Health) {
	p.t.Helper()
	eventually(p.t, manifest.ShortName(r)+" is "+health.Name(want), func() bool {
		got, err := p.admin.Get(p.t.Context(), &apiv1.GetRequest{Ref: manifest.Ref(r)})
		return err == nil && health.Of(got.GetResource()) == want
	})
}

// tamper changes a widget's external resource by hand, and makes Setpoint notice.
func (p *plane) tamper(r *apiv1.Resource, data map[string]any) {
	p.t.Helper()
	p.byHand(simworld.Update, r, data)
	p.reconcile(r)
}

// byHand writes to a widget's external resource.
func (p *plane) byHand(op simworld.Op, r *apiv1.Resource, data map[string]any) {
	p.t.Helper()
	replies, err := p.world.Do(p.t.Context(), simworld.Call{
		Op: op, Target: "sim", Name: r.GetMetadata().GetName(), Data: data,
	})
	if err != nil || replies[0].Refusal != "" {
		p.t.Fatalf("%s by hand: %v %v", op, replies, err)
	}
}

func (p *plane) reconcile(r *apiv1.Resource) {
	p.t.Helper()
	_, err := p.admin.Reconcile(p.t.Context(), &apiv1.ReconcileRequest{Ref: manifest.Ref(r)})
	check(p.t, err)
}

// token returns the secret of a new token for a namespace, named for its role.
func (p *plane) token(role apiv1.Role, namespaces ...string) string {
	p.t.Helper()
	name := strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_")) + "-1"
	made, err := p.admin.CreateToken(p.t.Context(), &apiv1.CreateTokenRequest{
		Token: &apiv1.Token{Name: name, Role: role, Namespaces: namespaces},
	})
	check(p.t, err)
	return made.GetSecret()
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(b)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
