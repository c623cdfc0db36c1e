package importer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// store stores the ProviderConfigs, and then each observer together with its Secret and its private state.
func (im *importer) store(ctx context.Context, result *takeover.Result) error {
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
	var observers []takeover.Observer
	for _, in := range waiting {
		o := takeover.Observer{
			Address: in.Address(), Manifest: im.manifest(in), ReadOnly: in.isData(), PrivateState: in.privateState,
			Bytes: in.bytes(),
		}
		if len(in.secretValues) > 0 {
			o.Secret = im.secret(in.secretName(valuesSecret), in.secretValues)
		}
		observers = append(observers, o)
	}
	return result.Store(ctx, im.client, observers)
}

// isTakenOver reports whether an earlier import has made a resource of the instance that no longer only observes it.
func (in *instance) isTakenOver() bool {
	return in.existing != nil && (in.isData() || !takeover.OnlyObserves(in.existing))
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

func (im *importer) secret(name string, values map[string]string) *apiv1.Resource {
	return &apiv1.Resource{
		ApiVersion: "v1", Kind: "Secret", StringData: values,
		Metadata: &apiv1.Metadata{Namespace: im.namespace, Name: name, Labels: map[string]string{LineageLabel: im.lineage}},
	}
}
