package dev

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/manifest"
	"github.com/setpoint/setpoint/internal/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	// registerTimeout outlasts the lease of a worker that a killed dev left.
	registerTimeout = time.Minute

	postgresSecret, natsSecret = "playground-postgres", "playground-nats"
)

// register tells the store about the built-in providers and the playground.
func (d *instance) register(ctx context.Context) error {
	group, registering := errgroup.WithContext(ctx)
	for _, p := range d.builtIns() {
		group.Go(func() error {
			if err := d.registerProvider(registering, p); err != nil {
				return fmt.Errorf("register the provider %s: %w", p.name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, r := range d.playgroundResources() {
		if err := d.createIfAbsent(ctx, r); err != nil {
			return fmt.Errorf("apply %s for the playground: %w", manifest.ShortName(r), err)
		}
	}
	return nil
}

func (d *instance) registerProvider(ctx context.Context, p builtIn) error {
	applied, err := d.apply(ctx, &apiv1.Resource{
		ApiVersion: "setpoint.dev/v1", Kind: "Provider", Metadata: &apiv1.Metadata{Name: p.name},
		Spec: fmt.Sprintf(`{"address":"%s:%d"}`, loopback, *p.port),
	})
	if applied == nil {
		return err
	}
	known := client.ConditionOf(applied, status.Ready).Status == status.True
	patient, cancel := context.WithTimeout(ctx, registerTimeout)
	defer cancel()
	if known {
		// This may be a newer binary with newer kinds, behind the same address.
		_, err = d.client.Reconcile(patient, &apiv1.ReconcileRequest{Ref: manifest.Ref(applied)})
	} else {
		err = d.awaitProvider(patient, applied)
	}
	if err != nil && known && ctx.Err() == nil {
		// Its kinds are registered, and only a running dev lets the user look into it.
		d.log.of("dev").WarnContext(ctx, "cannot refresh a provider's kinds", "provider", p.name, "error", err)
		return nil
	}
	return err
}

func (d *instance) awaitProvider(ctx context.Context, applied *apiv1.Resource) error {
	ready, problem := client.UntilCondition(status.Ready, status.True), ""
	err := d.client.Wait(ctx, []*apiv1.Resource{applied}, func(given, now *apiv1.Resource) (bool, error) {
		problem = client.ConditionOf(now, status.Synced).Message
		return ready(given, now)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it is not Ready after %s (its status says %q); see %s", registerTimeout, problem, d.folder.path(logFile))
	}
	return err
}

// playgroundResources come in the order in which they need each other.
func (d *instance) playgroundResources() []*apiv1.Resource {
	return []*apiv1.Resource{{
		ApiVersion: "v1", Kind: "Secret", Metadata: &apiv1.Metadata{Name: postgresSecret, Namespace: manifest.DefaultNamespace},
		StringData: map[string]string{"password": d.credentials.playgroundPassword},
	}, {
		ApiVersion: "postgres.setpoint.dev/v1", Kind: "ProviderConfig", Metadata: &apiv1.Metadata{Name: "default", Namespace: manifest.DefaultNamespace},
		Spec: fmt.Sprintf(`{"host":%q,"port":%d,"username":%q,"password":{"$from":%q,"key":"password"},"sslMode":"disable"}`,
			loopback, d.ports.PlaygroundPostgres, playgroundLogin, "secret/"+postgresSecret),
	}, {
		ApiVersion: "v1", Kind: "Secret", Metadata: &apiv1.Metadata{Name: natsSecret, Namespace: manifest.DefaultNamespace},
		StringData: map[string]string{"token": d.credentials.playgroundNATSToken},
	}, {
		ApiVersion: "nats.setpoint.dev/v1", Kind: "ProviderConfig", Metadata: &apiv1.Metadata{Name: "default", Namespace: manifest.DefaultNamespace},
		Spec: fmt.Sprintf(`{"url":"nats://%s:%d","token":{"$from":%q,"key":"token"}}`, loopback, d.ports.PlaygroundNATS, "secret/"+natsSecret),
	}}
}

// createIfAbsent never updates. The playground's address and login do not change,
// so any difference is the user's edit.
func (d *instance) createIfAbsent(ctx context.Context, r *apiv1.Resource) error {
	_, err := d.client.Get(ctx, &apiv1.GetRequest{Ref: manifest.Ref(r)})
	if errors.Is(err, client.ErrNotFound) {
		_, err = d.apply(ctx, r)
	}
	return err
}

// apply returns neither a resource nor an error if a delete is in the way, since
// that delete can only finish while dev runs.
func (d *instance) apply(ctx context.Context, r *apiv1.Resource) (*apiv1.Resource, error) {
	response, err := d.client.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{r}})
	if errors.Is(err, client.ErrBeingDeleted) {
		d.log.of("dev").WarnContext(ctx, "left out until a start after the delete has finished", "resource", manifest.ShortName(r), "error", err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return response.GetResults()[0].GetResource(), nil
}
