package nats_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/setpoint/setpoint/internal/testkit/stack"
)

// waitTimeout bounds every wait. It is no measure of speed.
const waitTimeout = time.Minute

// node is a real server on loopback, which keeps its port when it is started again.
type node struct {
	*server.Server
	t      *testing.T
	port   int
	store  string
	config string
}

// startNode starts a server with JetStream, and more lines of a configuration file.
func startNode(t *testing.T, config string) *node {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a NATS server")
	}
	n := &node{t: t, port: stack.FreePort(), store: t.TempDir(), config: config}
	n.start()
	return n
}

func (n *node) start() {
	n.t.Helper()
	file := filepath.Join(n.t.TempDir(), "nats.conf")
	check(n.t, os.WriteFile(file,
		fmt.Appendf(nil, "listen: 127.0.0.1:%d\nstore_dir: %q\njetstream: enabled\n%s\n", n.port, n.store, n.config), 0o600))
	options := must(server.ProcessConfigFile(file))
	options.NoSigs = true
	started := must(server.NewServer(options))
	started.SetLogger(fatalLog{n.t}, false, false)
	started.Start()
	n.t.Cleanup(func() { started.Shutdown(); started.WaitForShutdown() })
	n.Server = started
	if !n.ReadyForConnections(waitTimeout) {
		n.t.Fatal("the server did not start")
	}
}

// fatalLog fails a test with the reason why its server cannot start.
type fatalLog struct{ t *testing.T }

func (l fatalLog) Fatalf(format string, v ...any) { l.t.Errorf(format, v...) }
func (fatalLog) Errorf(string, ...any)            {}
func (fatalLog) Warnf(string, ...any)             {}
func (fatalLog) Noticef(string, ...any)           {}
func (fatalLog) Debugf(string, ...any)            {}
func (fatalLog) Tracef(string, ...any)            {}

func (n *node) stop() {
	n.Shutdown()
	n.WaitForShutdown()
}

func (n *node) restart() {
	n.stop()
	n.start()
}

func (n *node) restartEmpty() {
	n.stop()
	n.store = n.t.TempDir()
	n.start()
}

func (n *node) url() string { return fmt.Sprintf("nats://127.0.0.1:%d", n.port) }

// client connects as an application would. It does not outlast a restart.
func (n *node) client(options ...nats.Option) jetstream.JetStream {
	conn := must(nats.Connect(n.url(), append(options, nats.NoReconnect(), nats.Timeout(waitTimeout))...))
	n.t.Cleanup(conn.Close)
	return must(jetstream.New(conn, jetstream.WithDefaultTimeout(waitTimeout)))
}

// startCluster returns three servers once they can place three replicas.
func startCluster(t *testing.T) []*node {
	t.Helper()
	routes := []int{stack.FreePort(), stack.FreePort(), stack.FreePort()}
	var nodes []*node
	for i, port := range routes {
		nodes = append(nodes, startNode(t, fmt.Sprintf(`server_name: n%d
			server_tags: ["n%[1]d", "all"]
			cluster {name: east, listen: "127.0.0.1:%[2]d",
			routes: ["nats://127.0.0.1:%d", "nats://127.0.0.1:%d", "nats://127.0.0.1:%d"]}`,
			i, port, routes[0], routes[1], routes[2])))
	}
	eventually(t, "a leader that knows all three servers", func() bool {
		return slices.ContainsFunc(nodes, func(n *node) bool {
			return n.JetStreamIsLeader() && len(n.JetStreamClusterPeers()) == len(nodes)
		})
	})
	js := nodes[0].client()
	eventually(t, "room for three replicas", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "probe", Replicas: len(nodes)})
		return err == nil
	})
	return nodes
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}
