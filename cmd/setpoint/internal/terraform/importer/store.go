package importer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// store stores the ProviderConfigs, and then each observer together with its Secret and its private state.
func (im *importer) store(ctx context.Context, result *Result) error {
	all := slices.Clone(im.pending)
	waiting := slices.DeleteFunc(all, (*instance).isTakenOver)
	result.TakenOver = len(im.pending) - len(waiting)
	if err := im.checkSecretNames(ctx, waiting); err != nil {
		return err
	}
	for _, c := range im.providerConfigs {
		if !c.used {
			continue
		}
		if err := im.storeProviderConfig(ctx, c); err != nil {
			return err
		}
	}
	for _, batch := range batches(waiting) {
		request := &apiv1.ApplyRequest{PrivateStates: map[int32][]byte{}}
		var secrets []*apiv1.Resource
		for i, in := range batch {
			doc := im.manifest(in)
			if !in.isData() {
				spec := maps.Clone(in.spec)
				spec["managementPolicies"] = observeOnly()
				doc["spec"] = spec
				request.PrivateStates[int32(i)] = in.privateState
			}
			r, err := resourceOf(doc)
			if err != nil {
				return fmt.Errorf("%s: %w", in.Address(), err)
			}
			request.Resources = append(request.Resources, r)
			if len(in.secretValues) > 0 {
				secrets = append(secrets, im.secret(in.secretName(valuesSecret), in.secretValues))
			}
		}
		request.Resources = append(request.Resources, secrets...)
		response, err := im.apply(ctx, request)
		if err != nil {
			return err
		}
		for _, applied := range response.GetResults()[:len(batch)] {
			result.Observers = append(result.Observers, applied.GetResource())
		}
	}
	return nil
}

// isTakenOver reports whether an earlier import has made a resource of the instance that no longer only observes it.
func (in *instance) isTakenOver() bool {
	return in.existing != nil && (in.isData() || !onlyObserves(in.existing))
}

// checkSecretNames makes sure that the import replaces no Secret but its own.
func (im *importer) checkSecretNames(ctx context.Context, instances []*instance) error {
	needed := map[string]bool{}
	for _, in := range instances {
		needed[in.secretName(valuesSecret)] = len(in.secretValues) > 0
	}
	return im.refuseOthersSecrets(ctx, needed)
}

func (im *importer) refuseOthersSecrets(ctx context.Context, needed map[string]bool) error {
	if !slices.Contains(slices.Collect(maps.Values(needed)), true) {
		return nil
	}
	existing, err := im.list(ctx, "secret")
	for _, r := range existing {
		if name := r.GetMetadata().GetName(); needed[name] && !im.owns(r) {
			return fmt.Errorf("the import needs the name secret/%s, which another Secret has; "+
				"move that one, or import into another namespace", name)
		}
	}
	return err
}

func (im *importer) apply(ctx context.Context, request *apiv1.ApplyRequest) (*apiv1.ApplyResponse, error) {
	response, err := im.client.Apply(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("%w\nWhat was stored before this only observes, and the import can be repeated", err)
	}
	return response, nil
}

func (im *importer) secret(name string, values map[string]string) *apiv1.Resource {
	return &apiv1.Resource{
		ApiVersion: "v1", Kind: "Secret", StringData: values,
		Metadata: &apiv1.Metadata{Namespace: im.namespace, Name: name, Labels: map[string]string{LineageLabel: im.lineage}},
	}
}

func resourceOf(doc map[string]any) (*apiv1.Resource, error) {
	r, faults := manifest.Decode(doc)
	if len(faults) > 0 {
		return nil, faults[0]
	}
	return r, nil
}
