// Package stack runs Setpoint's services as separate processes on loopback, for tests and for the benchmark.
package stack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/setpoint/setpoint/internal/devstack/localnats"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Options say what a Stack runs on.
type Options struct {
	// Binary is a setpoint executable.
	Binary string
	// Dir receives logs, NATS's store and the sim provider's journal.
	Dir string
	// DatabaseURL names an empty database.
	DatabaseURL string
	// NATSURL names a NATS to use in place of one in this process.
	NATSURL string
	// Certificate is a file with a key and its certificate, which signs itself. If it is set, all gRPC uses TLS.
	Certificate string
	// Env is given to every process.
	Env []string
}

// Stack is a state service and NATS, plus whatever has been started with them. It is not safe for concurrent use.
type Stack struct {
	Options
	nodeTokens map[string]string

	AdminToken    string
	WorkerToken   string
	ProviderToken string
	NATS          *localnats.Server
	State         *Process
	// Client is an admin of State.
	Client *client.Client
	// Processes lists all that have been started, in order.
	Processes []*Process
}

// Start returns once the state service is ready.
func Start(ctx context.Context, options Options) (*Stack, error) {
	s := &Stack{Options: options, AdminToken: rand.Text(), WorkerToken: rand.Text(), ProviderToken: rand.Text()}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Stack) start(ctx context.Context) (err error) {
	if s.NATSURL == "" {
		if err := s.StartNATS(ctx, "nats"); err != nil {
			return err
		}
		s.NATSURL = s.NATS.URL()
	}
	if s.Certificate != "" {
		s.Env = append([]string{
			"SETPOINT_TLS_CERT=" + s.Certificate, "SETPOINT_TLS_KEY=" + s.Certificate, "SETPOINT_TLS_CA=" + s.Certificate,
		}, s.Env...)
	}
	s.Env = append([]string{
		"SETPOINT_DATABASE_URL=" + s.DatabaseURL, "SETPOINT_NATS_URL=" + s.NATSURL,
		"SETPOINT_SEAL_KEY=" + rand.Text() + rand.Text(),
		"SETPOINT_ADMIN_TOKEN=" + s.AdminToken, "SETPOINT_WORKER_TOKEN=" + s.WorkerToken,
		"SETPOINT_PROVIDER_TOKEN=" + s.ProviderToken, "SETPOINT_NOTIFIER_TOKEN=" + rand.Text(),
		"SETPOINT_TOKEN=" + s.AdminToken,
	}, s.Env...)
	if s.State, err = s.StartState(ctx); err != nil {
		return err
	}
	s.Env = append(s.Env, "SETPOINT_SERVER="+s.State.Address)
	s.Client, err = s.NewClient()
	return err
}

// NewClient returns an admin of State, for the caller to close.
func (s *Stack) NewClient() (*client.Client, error) { return s.NewClientOf(s.State) }

// NewClientOf is like NewClient, for any replica of the state service.
func (s *Stack) NewClientOf(replica *Process) (*client.Client, error) {
	return client.New(replica.Address, s.AdminToken, client.WithSecurity(client.Security{CAFile: s.Certificate}))
}

// StartNATS starts NATS with its store in a folder of Dir, on the port that it
// had before, if any.
func (s *Stack) StartNATS(ctx context.Context, folder string) error {
	config := localnats.Config{Dir: filepath.Join(s.Dir, folder), Port: FreePort()}
	if s.NATS != nil {
		config.Port = s.NATS.Port()
	}
	server, err := localnats.Start(ctx, config)
	if err == nil {
		s.NATS = server
	}
	return err
}

func listenFlag() string { return fmt.Sprintf("--listen=127.0.0.1:%d", FreePort()) }

// Serve starts `setpoint serve` with arguments and extra variables, and returns
// once it is ready.
func (s *Stack) Serve(ctx context.Context, args []string, env ...string) (*Process, error) {
	logFile := filepath.Join(s.Dir, fmt.Sprintf("%02d-%s.log", len(s.Processes), args[0]))
	p, err := Launch(ctx, s.Binary, logFile, append([]string{"serve"}, args...), slices.Concat(s.Env, env))
	if err != nil {
		return nil, err
	}
	s.Processes = append(s.Processes, p)
	return p, p.AwaitReady(ctx)
}

// Restart starts a process that has ended again, at the same address.
func (s *Stack) Restart(ctx context.Context, p *Process, env ...string) (*Process, error) {
	again, err := s.Serve(ctx, p.args[1:], env...)
	if p == s.State && err == nil {
		s.State = again
	}
	return again, err
}

// StartState starts a replica of the state service.
func (s *Stack) StartState(ctx context.Context) (*Process, error) {
	return s.Serve(ctx, []string{"state", listenFlag()})
}

// StartWorker starts a worker.
func (s *Stack) StartWorker(ctx context.Context, env ...string) (*Process, error) {
	return s.Serve(ctx, []string{"worker"}, env...)
}

// Journal returns the file in which the sim provider records its writes.
func (s *Stack) Journal() string { return filepath.Join(s.Dir, "sim.journal") }

// StartProvider starts a built-in provider and registers it, which takes a worker.
func (s *Stack) StartProvider(ctx context.Context, name string) (*Process, error) {
	p, err := s.Serve(ctx, []string{"provider", name, listenFlag()}, "SETPOINT_JOURNAL="+s.Journal())
	if err != nil {
		return nil, err
	}
	return p, s.Register(ctx, name, p.Address)
}

// Register applies a Provider, and waits until its kinds are known.
func (s *Stack) Register(ctx context.Context, name, address string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	provider := []*apiv1.Resource{{
		ApiVersion: "setpoint.dev/v1", Kind: "Provider", Metadata: &apiv1.Metadata{Name: name},
		Spec: fmt.Sprintf(`{"address":%q}`, address),
	}}
	if _, err := s.Client.Apply(ctx, &apiv1.ApplyRequest{Resources: provider}); err != nil {
		return err
	}
	return s.Client.Wait(ctx, provider, client.UntilCondition("Ready", "True"))
}

// Stop stops everything, nodes with their Pods first and the state service last, and
// reports what did not stop cleanly.
func (s *Stack) Stop() error {
	failures := []error{s.stopNodes()}
	if s.Client != nil {
		failures = append(failures, s.Client.Close())
	}
	for _, role := range []string{"notifier", "worker", "provider", "state"} {
		for _, p := range s.Processes {
			if p.args[1] == role {
				failures = append(failures, p.Stop())
			}
		}
	}
	if s.NATS != nil {
		s.NATS.Stop()
	}
	return errors.Join(failures...)
}
