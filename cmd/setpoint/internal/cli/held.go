package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const configKind = "ProviderConfig"

func isConfig(k *apiv1.Kind) bool { return k.GetKind() == configKind }

// envelope has the fields of a managed resource's spec that decide whether it is paused.
type envelope struct {
	ManagementPolicies []string
}

func envelopeOf(r *apiv1.Resource) envelope {
	var e envelope
	_ = json.Unmarshal([]byte(r.GetSpec()), &e) // Other kinds do not have these fields.
	return e
}

// checkBlocked returns an error if a resource cannot make progress until a person acts. generation is the
// generation that was applied. now is nil if the resource is gone.
func checkBlocked(ctx context.Context, c *client.Client, now *apiv1.Resource, generation int64) error {
	synced := client.ConditionOf(now, status.Synced)
	switch current := synced.ObservedGeneration >= generation; {
	case (isPaused(now) || strings.Contains(synced.Message, status.WithOwner)) && synced.Reason == status.ReconcilePaused:
		return fmt.Errorf("%s is paused: %s", manifest.ShortName(now), output.Explain(now))
	case isPaused(now):
		return fmt.Errorf(`%s is paused: %s: "setpoint resume" ends a pause`, manifest.ShortName(now), status.ReconcilePaused)
	case current && client.AwaitsApproval(now):
		return awaitingApproval(now)
	case current && status.Parked(synced.Reason):
		return fmt.Errorf("%s is parked: %s", manifest.ShortName(now), output.Explain(now))
	case hasFailed(now, generation):
		return fmt.Errorf("%s has failed: %s", manifest.ShortName(now), output.Explain(now))
	case !current || synced.Reason != status.ReconcilePaused:
		return nil
	}
	// The reason remains after a pause or a freeze has ended, until the next pass. So check for a freeze.
	response, err := c.ListFreezes(ctx, &apiv1.ListFreezesRequest{})
	if len(freezesCovering(ctx, c, now, response.GetFreezes())) > 0 {
		return fmt.Errorf("%s is paused by a freeze: %s", manifest.ShortName(now), output.Explain(now))
	}
	return err
}

// hasFailed reports whether r has ended in failure, or its controller has given up on a generation.
func hasFailed(r *apiv1.Resource, generation int64) bool {
	s, _ := status.Parse(r.GetStatus()) // An invalid status counts as not failed.
	if isPod(r) {
		return pod.ParseStatus(r.GetStatus()).Phase == pod.Failed && s.Get(status.Ready).Reason != status.Superseded
	}
	_, stalled := health.Stalled(s, generation)
	return stalled
}

// awaitingApproval returns an error if r is held for approval. The condition's message has the command that
// approves it.
func awaitingApproval(r *apiv1.Resource) error {
	if !client.AwaitsApproval(r) {
		return nil
	}
	return fmt.Errorf("%s is held: %s", manifest.ShortName(r), output.Explain(r))
}

// unlessHeld wraps a check so that it fails if a resource is not done and is held for approval.
func unlessHeld(check client.Check) client.Check {
	return func(given, now *apiv1.Resource) (bool, error) {
		done, err := check(given, now)
		// A watch may replay states from before the request that is being waited for.
		if done || err != nil || now.GetMetadata().GetGeneration() < given.GetMetadata().GetGeneration() {
			return done, err
		}
		return false, awaitingApproval(now)
	}
}

func isPod(r *apiv1.Resource) bool {
	return r.GetApiVersion() == pod.APIVersion && r.GetKind() == pod.Kind
}

func isPaused(r *apiv1.Resource) bool {
	policies := envelopeOf(r).ManagementPolicies
	return r.GetMetadata().GetAnnotations()[manifest.Paused] == "true" || policies != nil && len(policies) == 0
}

// freezesCovering returns the freezes that cover a managed resource or a ProviderConfig.
func freezesCovering(
	ctx context.Context, c *client.Client, r *apiv1.Resource, freezes []*apiv1.Freeze,
) []*apiv1.Freeze {
	group, _ := manifest.SplitAPIVersion(r.GetApiVersion())
	namespace := r.GetMetadata().GetNamespace()
	if group == "" && !isPod(r) || namespace == "" {
		return nil // Secrets and Providers have no external resource to write to.
	}
	return slices.DeleteFunc(slices.Clone(freezes), func(f *apiv1.Freeze) bool {
		scope := f.GetScope()
		return !scope.GetAll() && scope.GetNamespace() != namespace && !isOrUses(ctx, c, r, scope.GetProviderConfig())
	})
}

// isOrUses reports whether r is a ProviderConfig, which may be nil, or uses it. Only the server knows which one a
// manifest stands for. If it does not answer, the result is false.
func isOrUses(ctx context.Context, c *client.Client, r *apiv1.Resource, config *apiv1.ResourceRef) bool {
	if config == nil {
		return false
	}
	if strings.HasSuffix(r.GetKind(), configKind) {
		got, _ := c.Get(ctx, &apiv1.GetRequest{Ref: config})
		return got.GetResource().GetMetadata().GetUid() == r.GetMetadata().GetUid()
	}
	users, _ := c.List(ctx, &apiv1.ListRequest{Selector: manifest.Selector(r), Using: config})
	return len(users.GetResources()) > 0
}
