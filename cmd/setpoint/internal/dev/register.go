package dev

import (
	"context"
	"fmt"
	"time"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/bootstrap"
)

// registerTimeout is longer than the lease of a worker from a dev that was killed.
const registerTimeout = time.Minute

// register registers the built-in providers and the playground.
func (d *instance) register(ctx context.Context) error {
	registrar := bootstrap.Registrar{
		Client: d.client, Log: d.log.of("dev"), Timeout: registerTimeout, LogLocation: d.folder.path(logFile),
	}
	addresses := map[string]string{}
	for _, p := range d.builtIns() {
		addresses[p.name] = fmt.Sprintf("%s:%d", loopback, *p.port)
	}
	if err := registrar.Providers(ctx, addresses); err != nil {
		return err
	}
	return registrar.Playground(ctx, bootstrap.Playground{
		PostgresHost: loopback, PostgresPort: d.ports.PlaygroundPostgres, Password: d.credentials.playgroundPassword,
		NATSURL: fmt.Sprintf("nats://%s:%d", loopback, d.ports.PlaygroundNATS), NATSToken: d.credentials.playgroundNATSToken,
	})
}
