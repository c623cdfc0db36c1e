package providers

import (
	"context"
	"net"
	"testing"
	"time"

	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/testkit/certtest"
	"github.com/setpoint/setpoint/internal/testkit/dnstest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
)

var zone *dnstest.Zone

func TestMain(m *testing.M) {
	zone = dnstest.Install()
	m.Run()
}

type target struct{}

func (target) Target() string { return "target" }
func (target) Close()         {}

// serveReplica serves a kind whose create of "slow" lasts until release is closed.
func serveReplica(
	ctx context.Context, t *testing.T, address string, files *certtest.Volume, release <-chan struct{},
) (port string) {
	type none = struct{}
	write := func(_ context.Context, _ target, m *provider.Mutation[none]) (provider.Done, error) {
		if m.ExternalName == "slow" {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return provider.Done{}, nil
	}
	p := must(provider.New(provider.Definition[none, target]{
		Connect: func(context.Context, none) (target, error) { return target{}, nil },
		Kinds: []provider.AnyKind[target]{provider.Kind[target, none, none]{
			APIVersion: "example.com/v1", Name: "Widget", Traits: provider.Traits{FoundBy: provider.FoundByName},
			Create: write, Update: write,
			Delete: func(context.Context, target, *provider.Mutation[none]) error { return nil },
			Observe: func(context.Context, target, *provider.Resource[none]) (provider.Observation[none], error) {
				return provider.Observation[none]{}, nil
			},
		}},
	}))
	listener, served := must(net.Listen("tcp", address)), make(chan error, 1)
	go func() {
		served <- provider.Serve(ctx, listener, p, provider.ServeOptions{
			Token: "token", CertFile: files.Cert, KeyFile: files.Key, ClientCAFile: files.CA,
		})
	}()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port
}

func TestAStoppingReplicaGetsNoNewWritesButStillReportsItsOperations(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	files, release := certtest.Mount(t, certtest.NewCA(t).Issue("provider.test")), make(chan struct{})
	serving, stopOld := context.WithCancel(ctx)
	defer stopOld()
	port := serveReplica(serving, t, "127.0.0.2:0", files, release)
	serveReplica(ctx, t, "127.0.0.3:"+port, files, release)
	serveReplica(ctx, t, "127.0.0.4:"+port, files, release)
	scope := Scope{"provider.test:" + port, "example.com/v1", "Widget", "{}"}

	settings := secure.Settings{
		Client: secure.Client{CAFile: files.CA, CertFile: files.Cert, KeyFile: files.Key, ServerName: "state.test"},
	}
	pool := NewPool(ctx, "token", must(settings.Load(nil)))
	defer pool.Close()
	create := func(name string) *providerv1.Operation {
		return must(pool.Mutate(scope, workerv1.Verb_VERB_CREATE, time.Minute, &providerv1.Mutation{
			OperationId: name, Deadline: timestamppb.New(time.Now().Add(time.Minute)), Target: "target",
			Resource: &providerv1.Resource{Uid: name, Name: name, ExternalName: name, ForProvider: "{}"},
		}))
	}
	// await waits for done, and meanwhile checks that the slow create is still reported as running.
	await := func(done func() bool) {
		t.Helper()
		for ; !done(); time.Sleep(10 * time.Millisecond) {
			if operation, _, err := pool.Operation(ctx, scope.address, "slow"); operation.GetRunning() == nil {
				t.Fatalf("the slow create is %v, %v", operation, err)
			}
		}
	}

	zone.Set("provider.test", "127.0.0.2")
	if operation := create("slow"); operation.GetRunning() == nil {
		t.Fatalf("got %v", operation)
	}
	group := must(pool.group(scope.address))
	old := healthv1.NewHealthClient(group.Members()[0].Conn)
	zone.Set("provider.test", "127.0.0.2", "127.0.0.3")
	await(func() bool { return len(group.Members()) == 2 })

	newcomer := NewPool(ctx, "token", must(settings.Load(nil)))
	defer newcomer.Close()
	if operation, _, err := newcomer.Operation(ctx, scope.address, "slow"); operation.GetRunning() == nil {
		t.Fatalf("to a new worker, the slow create is %v, %v", operation, err)
	}

	stopOld()
	await(func() bool {
		return must(old.Check(ctx, &healthv1.HealthCheckRequest{})).GetStatus() == healthv1.HealthCheckResponse_NOT_SERVING
	})
	// These writes continue for longer than the old replica's notice period.
	name, until := "", time.Now().Add(600*time.Millisecond)
	await(func() bool {
		name += "x"
		if create(name).GetDone() == nil {
			t.Fatalf("a write was refused: %v", create(name))
		}
		return time.Now().After(until)
	})

	zone.Set("provider.test", "127.0.0.3", "127.0.0.4")
	await(func() bool { return len(group.Members()) == 3 })
	close(release)
	for operation := (*providerv1.Operation)(nil); operation.GetDone() == nil; time.Sleep(10 * time.Millisecond) {
		operation, _, _ = pool.Operation(ctx, scope.address, "slow")
		if operation == nil {
			t.Fatal("the slow create's result was lost")
		}
	}
}
