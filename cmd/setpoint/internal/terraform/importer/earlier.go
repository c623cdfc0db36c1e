package importer

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"cmp"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func addressOf(r *apiv1.Resource) string { return r.GetMetadata().GetAnnotations()[AddressAnnotation] }

// findEarlier gives the instances of one kind the resources that an earlier import has made of them. One that has been
// moved to another address is recognised by its external name.
func (im *importer) findEarlier(instances []*instance, earlier []*apiv1.Resource) {
	byAddress := map[string]*apiv1.Resource{}
	for _, r := range earlier {
		byAddress[addressOf(r)] = r
	}
	for _, in := range instances {
		in.existing = byAddress[in.Address()]
		delete(byAddress, in.Address())
	}
	left := map[string][]*apiv1.Resource{}
	for _, r := range byAddress {
		name := instances[0].kind.externalName(r)
		left[name] = append(left[name], r)
	}
	for _, in := range instances {
		if name := in.converted.ExternalName; in.existing == nil && name != "" && len(left[name]) == 1 {
			in.existing, left[name] = left[name][0], nil
		}
	}
}

// externalName returns the external name that a resource has under the kind's own name. Under another name, such as
// Crossplane's, the annotation may mean something else.
func (k *kind) externalName(r *apiv1.Resource) string {
	annotated := r.GetMetadata().GetAnnotations()[manifest.ExternalName]
	if len(k.served.GetAliases()) == 0 {
		return annotated
	}
	field := "id"
	if m := k.Type.Member(k.Name); m != nil {
		field = m.Field
	}
	return cmp.Or(gjson.Get(r.GetStatus(), "atProvider."+field).Str, annotated)
}

// noteLeftOver notes the resources of earlier imports that get no manifest now. It leaves them in the store, which may
// have the only copy of a generated value.
func (im *importer) noteLeftOver(ctx context.Context, result *takeover.Result) error {
	current := map[string]bool{}
	for _, in := range im.pending {
		current[in.existing.GetMetadata().GetUid()] = true
	}
	index := manifest.IndexKinds(im.kinds.all)
	selector := &apiv1.Selector{Namespace: im.namespace, Labels: LineageLabel + "=" + im.lineage}
	for page, err := range im.client.Pages(ctx, selector) {
		if err != nil {
			return fmt.Errorf("list the resources of earlier imports: %w", err)
		}
		for _, r := range page.GetResources() {
			k := index.Of(r)
			isManaged := k.GetForeignType() != "" && !strings.HasPrefix(k.GetForeignType(), "data.")
			switch {
			case !isManaged || current[r.GetMetadata().GetUid()]:
			case takeover.OnlyObserves(r):
				im.note(addressOf(r), "it is no longer in the state, so it has no manifest; its observer %s is still "+
					"stored, and `setpoint delete --abandon` removes that", manifest.ShortName(r))
			default:
				result.Kept[fileOf(addressOf(r))], result.Kept[takeover.ProvidersFile] = true, true
			}
		}
	}
	return nil
}
