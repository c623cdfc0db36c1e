package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/cli"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/devenv"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/libs/client"
	"github.com/setpoint/setpoint/services/providers/terraform"
)

const applyTimeout = 5 * time.Minute

// instance is one run of dev.
type instance struct {
	options
	stdout, stderr io.Writer

	folder      folder
	credentials credentials
	ports       ports
	log         logs

	// fail ends the run with a cause. Only the first cause is kept.
	fail context.CancelCauseFunc

	// ready is set once the start has finished, and the env file may be written.
	ready atomic.Bool

	api     net.Listener
	http    net.Listener
	servers servers
	client  *client.Client

	bridge *terraform.Bridge

	stateTier, providerTier, bridgeTier, workerTier, nodeTier, consoleTier, notifierTier *tier
}

func run(asked context.Context, o options, stdout, stderr io.Writer) (err error) {
	d := &instance{options: o, stdout: stdout, stderr: stderr}
	if d.folder, err = chooseFolder(o.dataDir); err != nil {
		return err
	}
	held, err := devenv.Open(string(d.folder))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, held.Close()) }()
	if d.log, err = openLogs(d.folder, o.logLevel, stderr); err != nil {
		return err
	}
	defer d.log.close()

	ctx, fail := context.WithCancelCause(asked)
	defer fail(nil)
	d.fail = fail
	if err := d.start(ctx, held); err != nil {
		fail(err)
	}
	<-ctx.Done()

	// An error that a requested stop caused is not a failure.
	if cause := context.Cause(ctx); !errors.Is(cause, context.Cause(asked)) {
		err = cause
		d.log.file.Error("stopping", "error", err)
	}
	if stopErr := d.stop(); err == nil {
		err = stopErr
	}
	return err
}

// start starts everything. Even if it fails, the caller must call stop.
func (d *instance) start(ctx context.Context, held *devenv.Dir) (err error) {
	if d.ports, err = loadPorts(d.folder); err != nil {
		return err
	}
	// Listen first, so that an unusable address fails at once and creates no store.
	if d.api, err = listenForAPI(ctx, d.listen, d.insecure, &d.ports); err != nil {
		return err
	}
	if d.http, err = d.listenForHTTP(ctx); err != nil {
		return fmt.Errorf("serve the HTTP API: %w", err)
	}
	if err := d.openPlugins(ctx); err != nil {
		return err
	}
	if d.credentials, err = loadCredentials(d.folder); err != nil {
		return err
	}
	if err := d.startServers(ctx); err != nil {
		return err
	}
	if err := d.restoreIfAsked(ctx); err != nil {
		return err
	}
	if err := d.startServices(ctx); err != nil {
		return err
	}
	if err := d.register(ctx); err != nil {
		return err
	}
	if err := d.startNode(ctx); err != nil {
		return err
	}
	if d.workers == 0 {
		if err := d.workerTier.stop(); err != nil {
			return err
		}
	}
	d.ready.Store(true)
	if err := held.Publish(d.variables()); err != nil {
		return err
	}
	d.log.file.InfoContext(ctx, "ready", slog.String("address", d.address()))
	if err := d.applyFiles(ctx); err != nil {
		return err
	}
	d.welcome(ctx)
	return nil
}

// stop stops each part before the parts that it depends on.
func (d *instance) stop() error {
	if d.client != nil {
		_ = d.client.Close()
	}
	// Stop the plugins first, while a worker can still fetch the partial results of their creates.
	err := errors.Join(
		d.bridgeTier.stop(), d.consoleTier.stop(), d.nodeTier.stop(), d.workerTier.stop(),
		d.notifierTier.stop(), d.providerTier.stop(), d.stateTier.stop(), d.servers.stop(),
	)
	if d.bridge != nil {
		d.bridge.Close()
	}
	for _, listener := range []net.Listener{d.api, d.http} {
		if listener != nil {
			_ = listener.Close() // The state service has closed it, if it ever ran.
		}
	}
	d.log.file.Info("stopped")
	return err
}

// applyFiles applies the files of -f, and fails only on invalid input. For a resource that is parked, slow or
// being deleted it only warns, because the user needs a running dev to fix that.
func (d *instance) applyFiles(ctx context.Context) error {
	if len(d.files) == 0 {
		return nil
	}
	// Results are printed once the server has accepted the input, and not before.
	results := &watchedWriter{Writer: d.stdout}
	err := cli.ApplyAndWait(ctx, d.client, d.files, applyTimeout, results, d.stderr)
	if err != nil && ctx.Err() == nil && (results.used || errors.Is(err, client.ErrBeingDeleted)) {
		_, _ = fmt.Fprintf(d.stderr, "warning: %v\n", err)
		return nil
	}
	return err
}

type watchedWriter struct {
	io.Writer
	used bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.used = true
	return w.Writer.Write(p)
}

func (d *instance) variables() []devenv.Var {
	variables := []devenv.Var{
		{Name: "SETPOINT_SERVER", Value: d.address()},
		{Name: "SETPOINT_TOKEN", Value: d.credentials.adminToken},
		{Name: "SETPOINT_HTTP_URL", Value: d.httpURL()},
		{Name: "SETPOINT_CONSOLE_URL", Value: d.consoleURL()},
		{Name: "SETPOINT_DATABASE_URL", Value: d.servers.store.URL(storeDatabase)},
		{Name: "SETPOINT_NATS_URL", Value: d.servers.bus.URL()},
		{Name: "SETPOINT_ADMIN_TOKEN", Value: d.credentials.adminToken},
		{Name: "SETPOINT_WORKER_TOKEN", Value: d.credentials.workerToken},
		{Name: "SETPOINT_PROVIDER_TOKEN", Value: d.credentials.providerToken},
		{Name: "SETPOINT_NOTIFIER_TOKEN", Value: d.credentials.notifierToken},
		{Name: "SETPOINT_SEAL_KEY_FILE", Value: d.folder.path(sealKeyFile)},
		{Name: "SETPOINT_SESSION_KEY_FILE", Value: d.folder.path(tokensDir, sessionKeyFile)},
		{Name: "PLAYGROUND_POSTGRES_URL", Value: d.servers.playgroundPostgres.URL(maintenanceDatabase)},
		{Name: "PLAYGROUND_NATS_URL", Value: d.servers.playgroundNATS.URL()},
	}
	if host, _, _ := net.SplitHostPort(d.address()); !secure.Loopback(host) {
		variables = append(variables, devenv.Var{Name: "SETPOINT_INSECURE", Value: "true"})
	}
	if len(d.credentials.earlierSealKeys) > 0 {
		variables = append(variables, devenv.Var{
			Name: "SETPOINT_EARLIER_SEAL_KEYS_FILE", Value: d.folder.path(earlierSealKeysFile),
		})
	}
	return variables
}
