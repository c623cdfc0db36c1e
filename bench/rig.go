package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/libs/client"
)

// rig is one installation, with the sim provider.
type rig struct {
	*stack.Stack
	settings

	postgres *localpg.Server
	nats     *exec.Cmd
	running  []*stack.Process // Its workers.
	provider *stack.Process
	// second is another replica of the state service, or nil.
	second  *stack.Process
	warmUps int
}

// tuning is how a rig differs from the defaults.
type tuning struct {
	env      []string
	postgres map[string]string
	// twoReplicas spreads the clients and the workers over two replicas of the state service.
	twoReplicas bool
}

// withRig calls use with a new rig, and then removes it.
func withRig(ctx context.Context, s settings, t tuning, use func(*rig) error) (err error) {
	dir, err := os.MkdirTemp("", "setpoint-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	r := &rig{settings: s}
	if r.postgres, err = localpg.Start(ctx,
		localpg.Config{Dir: filepath.Join(dir, "postgres"), Settings: t.postgres}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.postgres.Stop()) }()

	port := strconv.Itoa(stack.FreePort())
	r.nats = exec.Command(filepath.Join(s.programs, "nats-server"), "--addr", "127.0.0.1", "--port",
		port, "--jetstream", "--store_dir", filepath.Join(dir, "nats"))
	if err := r.nats.Start(); err != nil {
		return err
	}
	defer func() {
		_ = r.nats.Process.Kill()
		_ = r.nats.Wait()
	}()

	certificate := filepath.Join(dir, "tls.pem")
	if err := writeCertificate(certificate); err != nil {
		return err
	}
	r.Stack, err = stack.Start(ctx, stack.Options{
		Binary: filepath.Join(s.programs, "setpoint"), Dir: dir, DatabaseURL: r.postgres.URL("postgres"),
		NATSURL: "nats://127.0.0.1:" + port, Certificate: certificate, Env: t.env,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Stop()) }()
	if t.twoReplicas {
		if r.second, err = r.StartState(ctx); err != nil {
			return err
		}
	}
	for i := range s.workers {
		worker, err := r.StartWorker(ctx, "SETPOINT_SERVER="+r.replicaFor(i).Address)
		if err != nil {
			return err
		}
		r.running = append(r.running, worker)
	}
	if r.provider, err = r.StartProvider(ctx, "sim"); err != nil {
		return err
	}
	if err := r.warmUp(ctx); err != nil {
		return err
	}
	return use(r)
}

// replicaFor returns the replica of the state service for the client or the worker with a number.
func (r *rig) replicaFor(i int) *stack.Process {
	if r.second != nil && i%2 == 1 {
		return r.second
	}
	return r.State
}

// warmUp makes one more Widget Ready, as the peer does, so that no figure includes the servers' start.
func (r *rig) warmUp(ctx context.Context) error {
	r.warmUps++
	_, err := r.throughput(ctx, load{namespace: fmt.Sprint("warm", r.warmUps), widgets: 1, perApply: 1, clients: 1})
	return err
}

// restartState stops the state service, and starts it with more variables.
func (r *rig) restartState(ctx context.Context, env ...string) error {
	if err := r.State.Stop(); err != nil {
		return err
	}
	_, err := r.Restart(ctx, r.State, env...)
	return err
}

// connect returns clients that each have a connection of their own, and what closes them.
func (r *rig) connect(count int) (clients []*client.Client, closeAll func(), err error) {
	closeAll = func() {
		for _, c := range clients {
			_ = c.Close()
		}
	}
	for i := range count {
		c, err := r.NewClientOf(r.replicaFor(i))
		if err != nil {
			closeAll()
			return nil, nil, err
		}
		clients = append(clients, c)
	}
	return clients, closeAll, nil
}

// writeCertificate writes a key, and a certificate for loopback that it has signed, to one file.
func writeCertificate(path string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour),
		NotAfter: time.Now().Add(24 * time.Hour),
	}
	certificate, signErr := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(signErr, keyErr); err != nil {
		return fmt.Errorf("make a certificate: %w", err)
	}
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	return os.WriteFile(path, text, 0o600)
}
