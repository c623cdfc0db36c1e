package control

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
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

// maxDiscoveredName leaves space for the suffix that makes a name unique.
const maxDiscoveredName = 200

// Discover returns manifests for the external resources that no resource manages or observes.
func (s *Service) Discover(
	ctx context.Context, c Caller, request *apiv1.DiscoverRequest,
) (*apiv1.DiscoverResponse, error) {
	requested, err := s.findAuthorized(ctx, c, identity.Plan, &apiv1.ResourceRef{
		Kind:      request.GetKind(),
		Namespace: request.GetNamespace(),
		Name:      cmp.Or(request.GetProviderConfig(), catalog.DefaultConfig),
	})
	if err != nil {
		return nil, err
	}
	response := &apiv1.DiscoverResponse{}
	discover := func(tx *store.Tx) error {
		name, namespace, config := key.Split(requested.key)
		kind := tx.Kinds().Get(name)
		if kind == nil || !kind.Managed() {
			return fault.New(fault.Invalid, "%s is not a managed kind, so it has no external resources to discover", name)
		}
		if kind.ReadOnly() {
			return fault.New(fault.Invalid, "%s is a read-only kind, so it has no external resources to discover", name)
		}
		configKey := configToSearch(c, tx, kind, namespace, config)
		if err := admission.Error(configKey, c.rules(tx).AmbientCredentials(kind, requested.key, configKey)); err != nil {
			return err
		}
		externals, err := s.listExternal(ctx, tx, kind, configKey)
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
		for _, external := range unmanaged(tx, kind, externals, watched) {
			if problem := external.GetProblem(); problem != "" {
				response.Skipped = append(response.Skipped, strconv.Quote(external.GetExternalName())+": "+problem)
				continue
			}
			r := observeOnlyManifest(kind, namespace, configKey, external)
			r.Metadata.Name = reserveName(external, taken)
			response.Resources = append(response.Resources, r)
		}
		slices.SortFunc(response.GetResources(), compareKeys)
		return nil
	}
	return response, s.planning.run(ctx, func() error { return s.Store.View(ctx, store.Needs{}, discover) })
}

// configToSearch returns the key of the ProviderConfig with a name. If the namespace needs one and has none, that is
// the cluster-scoped one, provided that the caller could also discover in its namespace.
func configToSearch(c Caller, tx *store.Tx, kind *catalog.Kind, namespace, name string) string {
	own, cluster := key.New(kind.Config(), namespace, name), key.New(kind.Config(), catalog.ClusterNamespace, name)
	optional := kind.Record.GetConfigOptional() && name == catalog.DefaultConfig
	if !optional && tx.Get(own) == nil && tx.Get(cluster).GetSharing() != nil &&
		c.May(identity.Plan, key.New(kind.Name, catalog.ClusterNamespace, name)) {
		return cluster
	}
	return own
}

func compareKeys(a, b *apiv1.Resource) int { return strings.Compare(key.Of(a), key.Of(b)) }

// listExternal asks a worker for the external resources of a kind at the target of a ProviderConfig.
func (s *Service) listExternal(
	ctx context.Context, tx *store.Tx, kind *catalog.Kind, config string,
) ([]*providerv1.Found, error) {
	route, obstacle, err := inputs.New(tx, s.Pipeline.Keys, nil).Route(kind, config)
	switch {
	case err != nil:
		return nil, err
	case obstacle != "" && tx.Get(config) == nil:
		return nil, requestedResource{key: config}.notFound()
	case obstacle != "":
		return nil, fault.New(fault.ProviderFailed, "discover %s: %s", kind.Name, obstacle)
	}
	answer, err := s.Workers.Ask(ctx, &workerv1.Query{Question: &workerv1.Query_List{List: route}})
	if err == nil && answer.GetError() != "" {
		err = fault.New(fault.ProviderFailed, "discover %s: %s", kind.Name, answer.GetError())
	}
	return answer.GetThings(), err
}

// unmanaged returns, in a fixed order, the external resources that no resource owns or observes.
func unmanaged(
	tx *store.Tx, kind *catalog.Kind, externals []*providerv1.Found, watched map[string]bool,
) []*providerv1.Found {
	ledgerOf := func(external *providerv1.Found) *workerv1.Ledger {
		return &workerv1.Ledger{
			Target:   external.GetTarget(),
			Identity: cmp.Or(external.GetIdentity(), external.GetExternalName()),
			Parts:    external.GetParts(),
		}
	}
	var needs store.Needs
	for _, external := range externals {
		needs.Identities = append(needs.Identities, binding.Identities(kind.Name, ledgerOf(external))...)
	}
	tx.Load(needs)
	externals = slices.DeleteFunc(externals, func(external *providerv1.Found) bool {
		l := ledgerOf(external)
		return watched[status.Watched(l.GetTarget(), l.GetIdentity(), l.GetParts())] ||
			binding.OtherOwner(tx, kind.Name, "", l) != nil
	})
	slices.SortStableFunc(externals, func(a, b *providerv1.Found) int {
		return cmp.Or(
			strings.Compare(a.GetExternalName(), b.GetExternalName()),
			strings.Compare(a.GetIdentity(), b.GetIdentity()),
		)
	})
	return externals
}

// observeOnlyManifest returns a manifest that only observes an external resource. The caller sets its name.
func observeOnlyManifest(kind *catalog.Kind, namespace, configKey string, external *providerv1.Found) *apiv1.Resource {
	forProvider := map[string]any{}
	maps.Copy(forProvider, admission.Observed(kind, external.GetForProvider()))
	spec := map[string]any{"managementPolicies": []any{catalog.Observe}, "forProvider": forProvider}
	if _, other, config := key.Split(configKey); other != namespace {
		spec["providerConfigRef"] = map[string]any{"name": config, "namespace": other}
	} else if config != catalog.DefaultConfig {
		spec["providerConfigRef"] = map[string]any{"name": config}
	}
	return &apiv1.Resource{
		ApiVersion: kind.APIVersion(), Kind: kind.Title(), Spec: jsondoc.Encode(spec),
		Metadata: &apiv1.Metadata{
			Namespace: namespace, Annotations: map[string]string{manifest.ExternalName: external.GetExternalName()},
		},
	}
}

// reserveName derives an unused resource name from the name of an external resource, and adds it to taken.
func reserveName(external *providerv1.Found, taken map[string]bool) string {
	isSeparator := func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') }
	words := strings.FieldsFunc(strings.ToLower(external.GetExternalName()), isSeparator)
	name := strings.Join(words, "-")
	name = strings.TrimSuffix(name[:min(len(name), maxDiscoveredName)], "-")
	// The suffix is a hash of the external resource, so the next discovery gives it the same name.
	base := cmp.Or(name, "thing")
	sum := sha256.Sum256([]byte(external.GetExternalName() + "\n" + external.GetIdentity()))
	for name == "" || taken[name] {
		name = base + "-" + hex.EncodeToString(sum[:3])
		sum = sha256.Sum256(sum[:])
	}
	taken[name] = true
	return name
}
