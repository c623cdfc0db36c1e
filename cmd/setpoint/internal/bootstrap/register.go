// Package bootstrap registers the Providers and the playground of a new installation.
//
// Every step is idempotent. No step changes an existing Secret, ProviderConfig or role, because any difference is
// the user's own edit.
package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Registrar writes to one installation.
type Registrar struct {
	Client *client.Client
	Log    *slog.Logger
	// Timeout is how long to wait for a provider to become Ready.
	Timeout time.Duration
	// LogLocation tells the user which logs to read if a provider does not become Ready.
	LogLocation string
}

// AwaitState waits until the state service responds, even with an error.
func AwaitState(ctx context.Context, c *client.Client) error {
	for {
		// The client backs off between its own attempts.
		if _, err := c.ListKinds(ctx, &apiv1.ListKindsRequest{}); !errors.Is(err, client.ErrUnavailable) || ctx.Err() != nil {
			return err
		}
	}
}

// Providers points each named Provider at its HOST:PORT, and waits until its kinds are known.
func (r Registrar) Providers(ctx context.Context, addresses map[string]string) error {
	group, registering := errgroup.WithContext(ctx)
	for name, address := range addresses {
		group.Go(func() error {
			if err := r.provider(registering, name, address); err != nil {
				return fmt.Errorf("register the provider %s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (r Registrar) provider(ctx context.Context, name, address string) error {
	applied, err := r.apply(ctx, &apiv1.Resource{
		ApiVersion: "setpoint.dev/v1", Kind: "Provider", Metadata: &apiv1.Metadata{Name: name},
		Spec: spec(object{"address": address}),
	})
	if applied == nil {
		return err
	}
	known := client.ConditionOf(applied, status.Ready).Status == status.True
	limited, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	if known {
		// This may be a newer binary with newer kinds, behind the same address.
		_, err = r.Client.Reconcile(limited, &apiv1.ReconcileRequest{Ref: manifest.Ref(applied)})
	} else {
		err = r.awaitProvider(limited, applied)
	}
	if err != nil && known && ctx.Err() == nil {
		// Its kinds are already registered, and the user needs a running installation to investigate.
		r.Log.WarnContext(ctx, "cannot refresh a provider's kinds", "provider", name, "error", err)
		return nil
	}
	return err
}

func (r Registrar) awaitProvider(ctx context.Context, applied *apiv1.Resource) error {
	ready := client.UntilCondition(status.Ready, status.True)
	problem := ""
	err := r.Client.Wait(ctx, []*apiv1.Resource{applied}, func(given, now *apiv1.Resource) (bool, error) {
		problem = client.ConditionOf(now, status.Synced).Message
		return ready(given, now)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it is not Ready after %s (its status says %q); see %s", r.Timeout, problem, r.LogLocation)
	}
	return err
}

// apply returns neither a resource nor an error if the resource is being deleted, because that delete can only
// finish while the installation is running.
func (r Registrar) apply(ctx context.Context, resource *apiv1.Resource) (*apiv1.Resource, error) {
	response, err := r.Client.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{resource}})
	if errors.Is(err, client.ErrBeingDeleted) {
		r.Log.WarnContext(ctx, "skipping a resource that is being deleted; the next start creates it",
			"resource", manifest.ShortName(resource), "error", err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return response.GetResults()[0].GetResource(), nil
}
