package state_test

import (
	"context"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"

	"github.com/setpoint/setpoint/internal/devstack/localnats"
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/migrations"
	"github.com/setpoint/setpoint/services/state"
)

const (
	adminToken  = "admin-token"
	workerToken = "worker-token"
	// waitTimeout bounds every wait. Only a failing test waits that long.
	waitTimeout = 30 * time.Second
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// controlPlane is one replica of the state service, with the gRPC clients through which a test calls it.
type controlPlane struct {
	t       *testing.T
	ctx     context.Context
	config  state.Config
	address string
	api     apiv1.ResourceServiceClient
	work    workerv1.WorkServiceClient
	// stop stops the replica, and waits for Run to return.
	stop func()
}

// newControlPlane starts a replica with its own store and bus, and registers the toy kinds.
func newControlPlane(t *testing.T) *controlPlane {
	t.Helper()
	t.Parallel()
	return start(t, newConfig(t, startNATS(t).URL())).withToys()
}

func newConfig(t *testing.T, natsURL string) state.Config {
	t.Helper()
	database := pgtest.DatabaseFrom(t, "migrated", func(url string) error {
		_, err := migrations.Up(context.Background(), url)
		return err
	})
	return state.Config{
		DatabaseURL: database, NATSURL: natsURL,
		AdminToken: adminToken, WorkerToken: workerToken, SealKey: strings.Repeat("k", 32),
	}
}

func startNATS(t *testing.T) *localnats.Server {
	t.Helper()
	server, err := localnats.Start(t.Context(), localnats.Config{Dir: t.TempDir()})
	check(t, err)
	t.Cleanup(server.Stop)
	return server
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := endpoint.Listen(t.Context(), "127.0.0.1:0", false)
	check(t, err)
	return listener
}

// start runs a replica. The first call to it waits until it is serving.
func start(t *testing.T, config state.Config) *controlPlane {
	t.Helper()
	config.Listener, config.HTTP = listen(t), listen(t)
	running, cancel := context.WithCancel(context.Background())
	returned := make(chan error, 1)
	go func() { returned <- state.Run(running, config) }()

	calls, giveUp := context.WithTimeout(t.Context(), 3*waitTimeout)
	p := &controlPlane{t: t, ctx: calls, config: config, address: config.Listener.Addr().String()}
	admin, worker := p.dial(adminToken), p.dial(workerToken)
	p.api, p.work = apiv1.NewResourceServiceClient(admin), workerv1.NewWorkServiceClient(worker)
	p.stop = sync.OnceFunc(func() {
		giveUp()
		_, _ = admin.Close(), worker.Close()
		cancel()
		if err := <-returned; err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	t.Cleanup(p.stop)
	return p
}

// replica starts another replica on the same store and bus.
func (p *controlPlane) replica() *controlPlane { return start(p.t, p.config) }

// in returns a copy of p that reports to a subtest.
func (p *controlPlane) in(t *testing.T) *controlPlane {
	sub := *p
	sub.t = t
	return &sub
}

func (p *controlPlane) dial(token string) *grpc.ClientConn {
	p.t.Helper()
	conn, err := rpc.Dial(p.address, token, grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	check(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// database connects directly to the store's database.
func (p *controlPlane) database() *pgx.Conn {
	p.t.Helper()
	conn, err := pgx.Connect(p.ctx, p.config.DatabaseURL)
	check(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (p *controlPlane) exec(sql string) {
	p.t.Helper()
	_, err := p.database().Exec(p.ctx, sql)
	check(p.t, err)
}
