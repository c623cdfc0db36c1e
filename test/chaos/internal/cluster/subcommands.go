package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

// The harness runs its own binary with these subcommands to start a NATS node or the simulated external system.
const (
	natsCommand  = "nats-node"
	worldCommand = "world"
)

// RunSubcommand serves until ctx ends if args name one of those subcommands, and reports whether they do.
func RunSubcommand(ctx context.Context, args []string) (served bool, err error) {
	switch {
	case len(args) > 4 && args[0] == natsCommand:
		return true, serveNATS(ctx, args[1], args[2], args[3], args[4:])
	case len(args) == 2 && args[0] == worldCommand:
		return true, serveWorld(ctx, args[1])
	default:
		return false, nil
	}
}

// listening logs the line that stack.Launch waits for.
func listening(address net.Addr) error {
	return json.NewEncoder(os.Stderr).Encode(struct{ Msg, Address string }{"listening", address.String()})
}

func serveWorld(ctx context.Context, journal string) error {
	world, err := simworld.Open(journal, true)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s := &http.Server{Handler: world, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	if err := errors.Join(listening(listener.Addr()), s.Serve(listener)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func serveNATS(ctx context.Context, name, dir, routePort string, peerPorts []string) error {
	port, err := strconv.Atoi(routePort)
	if err != nil {
		return err
	}
	options := &server.Options{
		ServerName: name, Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true,
		StoreDir: dir, NoSigs: true, Logtime: true,
		// Clients that discovered the nodes' own addresses would bypass their links.
		Cluster: server.ClusterOpts{Name: "chaos", Host: "127.0.0.1", Port: port, NoAdvertise: true},
	}
	for _, peer := range peerPorts {
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats", Host: "127.0.0.1:" + peer})
	}
	node, err := server.NewServer(options)
	if err != nil {
		return err
	}
	node.ConfigureLogger()
	node.Start()
	defer node.Shutdown()
	if !node.ReadyForConnections(time.Minute) {
		return fmt.Errorf("%s did not start", name)
	}
	if err := listening(node.Addr()); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
