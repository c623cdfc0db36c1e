// Package cluster runs Setpoint as real processes on loopback. Each pair of them talks through its own link. The
// simulated external system is a separate process that no fault affects.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/setpoint/setpoint/internal/testkit/link"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

const (
	natsNodes   = 3
	composeLink = "workers-compose-provider"
)

// Programs are what every cluster runs.
type Programs struct {
	// Setpoint is built with failpoints, and Template is from MakeTemplate.
	Setpoint, Template string
	// Ports hands out the ports that must stay the same across restarts.
	Ports *Ports
}

// Ports counts through a range below the one that the kernel hands out.
type Ports struct{ next atomic.Int64 }

// NewPorts starts at a random port, so that two harnesses are unlikely to collide.
func NewPorts() *Ports {
	p := &Ports{}
	p.next.Store(mathrand.Int64N(10_000))
	return p
}

func (p *Ports) free() string {
	for {
		port := strconv.FormatInt(20_000+p.next.Add(1)%10_000, 10)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

// Shape says what a cluster consists of.
type Shape struct {
	States, Workers, Providers int
	Standby, Composites        bool
	Lease, Poll, Retention     time.Duration
	// WriteTimeout and Grace are the sim provider's.
	WriteTimeout, Grace time.Duration
}

// Cluster is one running Setpoint.
type Cluster struct {
	Shape
	Dir   string
	Token string

	Postgres                         *Postgres
	NATS, States, Workers, Providers []*Service
	// Composer is the provider compose, if the shape has composites.
	Composer *Service
	// World gives direct access to the external resources, for changes by hand.
	World *simworld.Remote
	// Links are named for their two ends, such as "worker1-state". Workers share
	// "workers-provider", since a provider has one address.
	Links map[string]*link.Link

	world   *Service
	clients []*client.Client
}

// Start returns once the sim provider's kinds can be used. The caller must call Stop even after an error.
func Start(ctx context.Context, programs Programs, dir string, shape Shape) (*Cluster, error) {
	c := &Cluster{Shape: shape, Dir: dir, Token: rand.Text(), Postgres: &Postgres{}, Links: map[string]*link.Link{}}
	if err := c.startDependencies(ctx, programs); err != nil {
		return c, err
	}
	if err := c.Postgres.start(ctx, programs.Template, dir, shape.Standby); err != nil {
		return c, err
	}
	if err := c.define(ctx, programs.Setpoint); err != nil {
		return c, err
	}
	for _, s := range c.Services() {
		if err := s.Start(ctx); err != nil {
			return c, err
		}
	}
	if err := c.AwaitReady(ctx); err != nil {
		return c, err
	}
	admin, err := c.Client(ctx, "admin")
	if err != nil {
		return c, err
	}
	providers := []*apiv1.Resource{c.provider("sim", "workers-provider")}
	if shape.Composites {
		providers = append(providers, c.provider("compose", composeLink))
	}
	if _, err := admin.Apply(ctx, &apiv1.ApplyRequest{Resources: providers}); err != nil {
		return c, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return c, admin.Wait(ctx, providers, client.UntilCondition("Ready", "True"))
}

func (c *Cluster) provider(name, link string) *apiv1.Resource {
	return &apiv1.Resource{
		ApiVersion: "setpoint.dev/v1", Kind: "Provider", Metadata: &apiv1.Metadata{Name: name},
		Spec: fmt.Sprintf(`{"address":%q}`, c.Links[link].Address()),
	}
}

// Journal returns the path of the file in which the simulated external system records every call.
func (c *Cluster) Journal() string { return filepath.Join(c.Dir, "journal.jsonl") }

// NATSDir returns the folder of a NATS node's store.
func (c *Cluster) NATSDir(node *Service) string { return filepath.Join(c.Dir, node.Name) }

func (c *Cluster) startDependencies(ctx context.Context, programs Programs) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ports := make([]string, natsNodes)
	for i := range ports {
		ports[i] = programs.Ports.free()
	}
	for i, port := range ports {
		node := &Service{Name: fmt.Sprint("nats", i+1), binary: self, dir: c.Dir}
		node.args = append([]string{natsCommand, node.Name, c.NATSDir(node), port},
			slices.Delete(slices.Clone(ports), i, i+1)...)
		c.NATS = append(c.NATS, node)
	}
	c.world = &Service{Name: "world", binary: self, dir: c.Dir, args: []string{worldCommand, c.Journal()}}
	for _, s := range append([]*Service{c.world}, c.NATS...) {
		if err := s.Start(ctx); err != nil {
			return err
		}
	}
	c.World = simworld.Dial(c.world.Process().Address)
	return nil
}

func (c *Cluster) define(ctx context.Context, binary string) (err error) {
	through := func(name string, servers func() []string, nats bool) string {
		l, failure := link.Open(ctx, servers, nats)
		err = errors.Join(err, failure)
		if failure != nil {
			return ""
		}
		c.Links[name] = l
		return l.Address()
	}
	env := []string{
		"SETPOINT_ADMIN_TOKEN=" + c.Token, "SETPOINT_WORKER_TOKEN=" + rand.Text(), "SETPOINT_PROVIDER_TOKEN=" + rand.Text(),
		"SETPOINT_SEAL_KEY=" + rand.Text() + rand.Text(), "SETPOINT_LOG_LEVEL=debug", "SETPOINT_LISTEN=127.0.0.1:0",
	}
	service := func(name string, args ...string) *Service {
		return &Service{Name: name, binary: binary, dir: c.Dir, env: env, args: append([]string{"serve"}, args...)}
	}
	nats := func(name string) string {
		return "--nats-url=nats://" + through(name+"-nats", Addresses(c.NATS...), true)
	}
	for i := range c.Shape.States {
		name := fmt.Sprint("state", i+1)
		c.States = append(c.States,
			service(name, "state", nats(name), "--poll="+c.Poll.String(), "--change-retention="+c.Retention.String(),
				"--database-url="+c.Postgres.URL(through(name+"-postgres", c.Postgres.address, false))))
	}
	for i := range c.Shape.Providers {
		c.Providers = append(c.Providers, service(fmt.Sprint("provider", i+1), "provider", "sim",
			"--world="+c.world.Process().Address, "--write-timeout="+c.WriteTimeout.String(), "--grace="+c.Grace.String()))
	}
	through("workers-provider", Addresses(c.Providers...), false)
	if c.Composites {
		c.Composer = service("compose", "provider", "compose")
		through(composeLink, Addresses(c.Composer), false)
	}
	for i := range c.Shape.Workers {
		name := fmt.Sprint("worker", i+1)
		c.Workers = append(c.Workers, service(name, "worker", nats(name), "--lease="+c.Lease.String(),
			"--server="+through(name+"-state", Addresses(c.States...), false)))
	}
	return err
}

// Services returns the state replicas, the providers and the workers.
func (c *Cluster) Services() []*Service { return slices.Concat(c.States, c.AllProviders(), c.Workers) }

// AllProviders returns the replicas of sim, and compose if it runs.
func (c *Cluster) AllProviders() []*Service {
	if c.Composer == nil {
		return c.Providers
	}
	return append(slices.Clone(c.Providers), c.Composer)
}

// AwaitReady returns once every service reports that it is ready.
func (c *Cluster) AwaitReady(ctx context.Context) error {
	for _, s := range c.Services() {
		if err := s.Process().AwaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Client returns a new admin, behind the link "NAME-state".
func (c *Cluster) Client(ctx context.Context, name string) (*client.Client, error) {
	l, err := link.Open(ctx, Addresses(c.States...), false)
	if err != nil {
		return nil, err
	}
	c.Links[name+"-state"] = l
	admin, err := client.New(l.Address(), c.Token)
	if err == nil {
		c.clients = append(c.clients, admin)
	}
	return admin, err
}

// Stop stops everything. It returns an error for each service that did not stop cleanly or has logged an error.
func (c *Cluster) Stop() error {
	var failures []error
	for _, admin := range c.clients {
		failures = append(failures, admin.Close())
	}
	for _, s := range slices.Concat(c.Workers, c.AllProviders(), c.States) {
		if s.Process() != nil {
			failures = append(failures, s.Process().Stop(), s.loggedErrors())
		}
	}
	for _, s := range append(slices.Clone(c.NATS), c.world) {
		if s != nil && s.Process() != nil {
			s.Process().Kill()
		}
	}
	for _, l := range c.Links {
		l.Close()
	}
	if c.World != nil {
		c.World.Close()
	}
	c.Postgres.stop()
	return errors.Join(failures...)
}
