package control

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// maxDiscoveredName leaves room for what tells two names apart.
const maxDiscoveredName = 200

// Discover returns manifests for the things that exist and have no resource.
func (s *Service) Discover(ctx context.Context, c Caller, request *apiv1.DiscoverRequest) (*apiv1.DiscoverResponse, error) {
	t, err := s.locate(ctx, c, identity.Plan, &apiv1.ResourceRef{Kind: request.GetKind(), Namespace: request.GetNamespace(), Name: cmp.Or(request.GetProviderConfig(), catalog.DefaultConfig)})
	if err != nil {
		return nil, err
	}
	response := &apiv1.DiscoverResponse{}
	discover := func(tx *store.Tx) error {
		name, namespace, config := key.Split(t.key)
		kind := tx.Kinds().Get(name)
		if kind == nil || !kind.Managed() {
			return fault.New(fault.Invalid, "%s is not a managed kind, so it has no things to discover", name)
		}
		configKey := key.New(kind.Config(), namespace, config)
		if err := admission.Error(configKey, c.rules(tx).AmbientCredentials(kind, t.key, configKey)); err != nil {
			return err
		}
		things, err := s.listThings(ctx, tx, kind, configKey)
		if err != nil {
			return err
		}
		taken, watched := map[string]bool{}, map[string]bool{}
		for _, r := range tx.OfKind(kind.Name, store.Filter{}) {
			watched[r.GetLedger().GetWatched()] = true
			if meta := r.Meta(); meta.GetNamespace() == namespace {
				taken[meta.GetName()] = true
			}
		}
		for _, thing := range unmanaged(tx, kind, things, watched) {
			r := observer(kind, config, thing)
			r.Metadata.Namespace, r.Metadata.Name = namespace, freeName(thing, taken)
			response.Resources = append(response.Resources, r)
		}
		slices.SortFunc(response.GetResources(), func(a, b *apiv1.Resource) int { return strings.Compare(key.Of(a), key.Of(b)) })
		return nil
	}
	return response, s.planning.run(ctx, func() error { return s.Store.View(ctx, store.Needs{}, discover) })
}

func (s *Service) listThings(ctx context.Context, tx *store.Tx, kind *catalog.Kind, config string) ([]*providerv1.Found, error) {
	route, obstacle, err := inputs.New(tx, s.Pipeline.Keys, nil).Route(kind, config)
	switch {
	case err != nil:
		return nil, err
	case obstacle != "" && tx.Get(config) == nil:
		return nil, target{key: config}.notFound()
	case obstacle != "":
		return nil, fault.New(fault.ProviderFailed, "discover %s: %s", kind.Name, obstacle)
	}
	answer, err := s.Workers.Ask(ctx, &workerv1.Query{Question: &workerv1.Query_List{List: route}})
	if err == nil && answer.GetError() != "" {
		err = fault.New(fault.ProviderFailed, "discover %s: %s", kind.Name, answer.GetError())
	}
	return answer.GetThings(), err
}

// unmanaged returns, in a fixed order, the things that no resource holds or watches.
func unmanaged(tx *store.Tx, kind *catalog.Kind, things []*providerv1.Found, watched map[string]bool) []*providerv1.Found {
	ledgerOf := func(thing *providerv1.Found) *workerv1.Ledger {
		return &workerv1.Ledger{Target: thing.GetTarget(), Identity: cmp.Or(thing.GetIdentity(), thing.GetExternalName()), Parts: thing.GetParts()}
	}
	var needs store.Needs
	for _, thing := range things {
		needs.Identities = append(needs.Identities, binding.Identities(kind.Name, ledgerOf(thing))...)
	}
	tx.Load(needs)
	things = slices.DeleteFunc(things, func(thing *providerv1.Found) bool {
		l := ledgerOf(thing)
		return watched[status.Watched(l.GetTarget(), l.GetIdentity(), l.GetParts())] || binding.OtherOwner(tx, kind.Name, "", l) != nil
	})
	slices.SortStableFunc(things, func(a, b *providerv1.Found) int {
		return cmp.Or(strings.Compare(a.GetExternalName(), b.GetExternalName()), strings.Compare(a.GetIdentity(), b.GetIdentity()))
	})
	return things
}

// observer returns a manifest, so far without a name, that only observes a thing.
func observer(kind *catalog.Kind, config string, thing *providerv1.Found) *apiv1.Resource {
	forProvider := map[string]any{}
	maps.Copy(forProvider, admission.Observed(kind, thing.GetForProvider()))
	spec := map[string]any{"managementPolicies": []any{catalog.Observe}, "forProvider": forProvider}
	if config != catalog.DefaultConfig {
		spec["providerConfigRef"] = map[string]any{"name": config}
	}
	return &apiv1.Resource{
		ApiVersion: kind.APIVersion(), Kind: kind.Title(), Spec: jsondoc.Encode(spec),
		Metadata: &apiv1.Metadata{Annotations: map[string]string{manifest.ExternalName: thing.GetExternalName()}},
	}
}

// freeName returns and takes a resource's name that is near to a thing's own.
func freeName(thing *providerv1.Found, taken map[string]bool) string {
	words := strings.FieldsFunc(strings.ToLower(thing.GetExternalName()), func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') })
	name := strings.Join(words, "-")
	name = strings.TrimSuffix(name[:min(len(name), maxDiscoveredName)], "-")
	// The suffix comes from the thing, so that it gets the same name the next time.
	for sum, base := sha256.Sum256([]byte(thing.GetExternalName()+"\n"+thing.GetIdentity())), cmp.Or(name, "thing"); name == "" || taken[name]; sum = sha256.Sum256(sum[:]) {
		name = base + "-" + hex.EncodeToString(sum[:3])
	}
	taken[name] = true
	return name
}
