// Package node is the node agent: it runs the Pods that are bound to one host, as
// processes or through a Docker engine. It only dials out.
//
// It serves Setpoint's own commands and is not a public API.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/conceal"
	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/node/internal/docker"
	"github.com/setpoint/setpoint/services/node/internal/folder"
	"github.com/setpoint/setpoint/services/node/internal/pods"
	"github.com/setpoint/setpoint/services/node/internal/process"
)

const (
	// NoDocker is the value of Config.DockerHost that turns Docker off.
	NoDocker = "none"
	// MinLease is the shortest lease.
	MinLease = 500 * time.Millisecond

	defaultLease  = 5 * time.Second
	defaultSocket = "/var/run/docker.sock"
	// shortCallTimeout limits calls that must not delay a start or a stop: the engine's ping and the final
	// reports to the server.
	shortCallTimeout = 2 * time.Second
)

// ErrNameTaken is returned when another agent holds the node's lease.
var ErrNameTaken = errors.New("another agent runs under this name")

// Config is what an agent needs.
type Config struct {
	// Health, which may be nil, serves /healthz and /readyz.
	Health net.Listener

	// Server is the address of the state service. Token is that of this node, or of an admin.
	Server   string
	Token    string
	Security secure.Policy

	Name    string
	DataDir string
	Labels  map[string]string
	// Lease is how long the agent may be silent. Zero means the default.
	Lease time.Duration
	// DockerHost is by default $DOCKER_HOST, or else the engine's usual socket if that exists.
	DockerHost string

	// StopPods makes Run stop the Pods' containers before it returns. Each gets its grace period, up to
	// StopTimeout. Otherwise they keep running, and the next agent finds them.
	StopPods    bool
	StopTimeout time.Duration

	// Joined, which may be nil, is called once the server has accepted the agent.
	Joined func()
	Log    *slog.Logger
}

// CheckName returns an error if name is not a valid node name.
func CheckName(name string) error {
	if !regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$`).MatchString(name) {
		return fmt.Errorf("%q cannot name a node; use up to 63 lower-case letters, digits, dots and hyphens, "+
			"with a letter or digit at each end", name)
	}
	return nil
}

func (c *Config) complete() error {
	c.Lease = cmp.Or(c.Lease, defaultLease)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	c.DockerHost = cmp.Or(c.DockerHost, os.Getenv("DOCKER_HOST"))
	if c.DockerHost == "" {
		c.DockerHost = NoDocker
		if _, err := os.Stat(defaultSocket); err == nil {
			c.DockerHost = "unix://" + defaultSocket
		}
	}
	c.Token = strings.TrimSpace(c.Token)
	switch {
	case c.Server == "" || c.Token == "" || c.DataDir == "":
		return errors.New("an agent needs the server's address, a token and a data folder")
	case c.Lease < MinLease:
		return fmt.Errorf("the lease is %s and must be at least %s", c.Lease, MinLease)
	default:
		return CheckName(c.Name)
	}
}

type agent struct {
	Config
	servers *rpc.Group
	state   workerv1.NodeServiceClient
	folder  *folder.Folder
	// engine is nil on a node without Docker. images is set once the engine has answered.
	engine     *docker.Runtime
	images     atomic.Bool
	supervisor *pods.Supervisor
	// memory is the size of the host's memory, in bytes.
	memory int64

	// heartbeatNow asks for an immediate heartbeat.
	heartbeatNow chan struct{}
	// joined is closed when the first heartbeat is accepted. renewed is the time of the latest.
	joined  chan struct{}
	renewed atomic.Pointer[time.Time]
}

// Run runs the node's Pods until ctx ends. It closes the listener. The program must
// call ShimMain before it does anything else.
func Run(ctx context.Context, config Config) (err error) {
	if config.Health != nil {
		defer func() { _ = config.Health.Close() }()
	}
	if err := config.complete(); err != nil {
		return err
	}
	// The Pods' processes run as this user, and must not read the token or other Pods' Secrets.
	if err := conceal.Process(); err != nil {
		return err
	}
	a := &agent{Config: config, heartbeatNow: make(chan struct{}, 1), joined: make(chan struct{})}
	if a.memory, err = process.HostMemory(); err != nil {
		return fmt.Errorf("find the size of the host's memory: %w", err)
	}
	if a.folder, err = folder.Open(a.DataDir, a.Name); err != nil {
		return err
	}
	defer a.folder.Close()
	if a.DockerHost != NoDocker {
		if a.engine, err = docker.New(a.DockerHost, a.folder.Agent); err != nil {
			return err
		}
		defer a.engine.Close()
	}
	if a.servers, err = (rpc.Peer{Address: a.Server, Token: a.Token, Security: a.Security}).DialGroup(); err != nil {
		return err
	}
	defer a.servers.Close()
	api, err := client.New(a.Server, a.Token, client.WithSecurity(client.Security(a.Security.Client)))
	if err != nil {
		return err
	}
	defer func() { _ = api.Close() }()
	processes := process.New()
	defer processes.Close()

	a.state = workerv1.NewNodeServiceClient(a.servers)
	if a.supervisor, err = pods.New(pods.Config{
		Node: a.Name, Folder: a.folder, Client: api, Direct: apiv1.NewResourceServiceClient(a.servers),
		Processes: processes, Docker: a.engine, VolumeMade: a.requestHeartbeat, Log: a.Log,
	}); err != nil {
		return err
	}
	return a.run(ctx)
}

func (a *agent) run(parent context.Context) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	// The lease is kept while the Pods are stopped, so that none starts elsewhere meanwhile.
	uncancelled := context.WithoutCancel(parent)
	leasing, endLease := context.WithCancel(uncancelled)
	defer endLease()

	var working, renewing sync.WaitGroup
	if !a.findEngine(ctx) {
		working.Go(func() { a.awaitEngine(ctx) })
	}
	renewing.Go(func() { fail(a.keepLease(leasing)) })
	registry := metrics.New()
	registry.Flag("node_ready", "Whether the agent has joined and holds its lease.", func() error { return a.ready(ctx) })
	working.Go(func() { fail(endpoint.ServeHealth(ctx, a.Health, a.ready, registry.Handler())) })
	select {
	case <-a.joined:
		working.Go(func() { a.servers.ServeQueries(ctx, a.Log, a.serveQueries) })
		fail(a.supervisor.Run(ctx))
	case <-ctx.Done():
	}
	working.Wait()

	cause := context.Cause(ctx)
	// If another agent has taken the name, it now runs this node's Pods.
	replaced := errors.Is(cause, ErrNameTaken)
	var err error
	if a.StopPods || replaced {
		err = a.supervisor.Halt(uncancelled, a.StopTimeout)
	}
	endLease()
	renewing.Wait()
	if a.StopPods && !replaced && err == nil {
		a.deregister(uncancelled)
	}
	if parent.Err() != nil {
		return err
	}
	return errors.Join(cause, err)
}

// ShimMain turns the process into a shim, and never returns, if an agent started it as one.
func ShimMain() {
	if len(os.Args) != 3 || os.Args[1] != process.ShimCommand {
		return
	}
	if err := process.Shim(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	os.Exit(0)
}
