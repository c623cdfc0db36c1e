// Package inputs gathers everything that a pass over a managed resource needs: its spec with references resolved,
// its policies, and the route to its provider.
//
// A field whose reference cannot be resolved is left out whole, and the resource waits. No message quotes a
// Secret's value, and a problem with one resource does not affect the others.
package inputs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/ignore"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/fields"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// NotFoundGrace is how long after an edit a referenced resource may be missing before that counts as a failure. It
// lets files be applied in any order.
const NotFoundGrace = health.Grace

// Gatherer builds the inputs for the resources of one call. It caches what they share, such as routes.
type Gatherer struct {
	// Pending is set by a plan. It reports whether the value at a path of the resource with a key will be known only
	// after the apply. A Secret's values have the path "".
	Pending func(key, path string) bool

	tx      rules.Reader
	key     *seal.Ring
	freezes []*apiv1.Freeze
	routes  map[routeKey]*route
	matcher *references.Matcher
	// expectedSecrets caches the answers of expected, by the key of the Secret.
	expectedSecrets map[string]bool
}

type routeKey struct {
	kind, config string
	named        bool
	// unshared is why the config may not be used, or "".
	unshared string
}

// route is a Route together with the result of resolving its config's references.
type route struct {
	*workerv1.Route
	filled
}

// New returns a Gatherer, and reads ahead everything that the records depend on.
func New(tx rules.Reader, k *seal.Ring, records []*store.Record) *Gatherer {
	LoadRelated(tx, records)
	return &Gatherer{
		tx: tx, key: k, freezes: tx.Freezes(), routes: map[routeKey]*route{}, expectedSecrets: map[string]bool{},
		matcher: references.NewMatcher(tx),
	}
}

// LoadRelated reads in one round trip what the records depend on.
func LoadRelated(tx rules.Reader, records []*store.Record) {
	tx.Load(store.Needs{Related: RelatedKeys(tx, records)})
}

// RelatedKeys returns the keys of what the records refer to, of their connection secrets, and of the
// Providers and KindDefinitions that registered their kinds.
func RelatedKeys(tx rules.Reader, records []*store.Record) []string {
	related := map[string]bool{}
	var last *catalog.Kind
	for _, r := range records {
		for _, ref := range r.GetReferences() {
			related[ref.GetKey()] = true
		}
		if kind := tx.KindOf(r); kind != last && kind.Source() != "" {
			related[kind.Source()] = true
			last = kind
		}
		if name := r.GetConnectionSecret(); name != "" {
			related[references.SecretKey(r, name)] = true
		}
	}
	return slices.Collect(maps.Keys(related))
}

// Unknown lists the inputs of a resource that a plan cannot know yet. Each value is the name of the resource that
// the input comes from.
type Unknown struct {
	// Fields are top-level members of forProvider.
	Fields map[string]string
	Config string
}

// Managed describes a resource for a pass. An error becomes that resource's Problem, and does not affect other
// resources.
func (in *Gatherer) Managed(r *store.Record) *workerv1.Managed {
	m, _ := in.ManagedForPlan(r)
	return m
}

// ManagedForPlan is like Managed, and also returns the inputs that are not known yet.
func (in *Gatherer) ManagedForPlan(r *store.Record) (*workerv1.Managed, Unknown) {
	kind, meta := in.tx.KindOf(r), r.Meta()
	m := &workerv1.Managed{
		Uid: meta.GetUid(), Kind: kind.Name, Namespace: meta.GetNamespace(), Name: meta.GetName(),
		Generation: meta.GetGeneration(), Status: r.Status(), Ledger: r.GetLedger(),
		Deleting: r.Deleting(), Cancelling: r.GetCancelling(), Private: &workerv1.Private{},
		ExternalName: binding.ExternalName(kind, r), Frozen: pause.FreezeMessage(in.freezes, r),
		Adopt: r.GetAdopt() || binding.NamedToAdopt(in.tx, r),
	}
	unknown, err := in.complete(m, r, kind)
	if err != nil {
		m.Problem = err.Error()
	}
	return m, unknown
}

func (in *Gatherer) complete(m *workerv1.Managed, r *store.Record, kind *catalog.Kind) (Unknown, error) {
	envelope, err := catalog.ParseEnvelope(r.Declared())
	if err != nil {
		return Unknown{}, err
	}
	if kind.ReadOnly() {
		envelope.ManagementPolicies = []string{catalog.Observe}
	}
	m.Policy = policy(kind, envelope)
	m.Orphan = envelope.Orphan()
	m.NewInOwnContainer = r.GetLedger().GetOrigin() == workerv1.Origin_ORIGIN_UNSPECIFIED && !m.GetAdopt() &&
		envelope.May(catalog.Create) && binding.InOwnContainer(in.tx, r)
	m.ReplaceData = consent.HasUnusedDeleteData(r)
	if envelope.IfMissing == "" && kind.HoldsData() && binding.LostWithContainer(in.tx, r) {
		m.Policy.IfMissing = workerv1.IfMissing_IF_MISSING_RECREATE
	}
	m.Removed = slices.DeleteFunc(slices.Clone(r.GetRemoved()), func(path string) bool {
		return overlapsIgnored(path, m.GetPolicy().GetIgnored())
	})
	config, err := in.route(routeKey{
		kind: kind.Name, config: r.ConfigKey(), named: envelope.ProviderConfigRef.Name != "",
		unshared: references.Unshared(in.tx, r, r.ConfigKey()),
	})
	if err != nil {
		return Unknown{}, err
	}
	m.Route = config.Route
	if err := in.key.Open(m.GetUid(), r.GetSealed(), m.GetPrivate()); err != nil {
		return Unknown{}, err
	}
	own, err := in.fillForProvider(r, kind, envelope)
	if err != nil {
		return Unknown{}, err
	}
	m.ForProvider = own.text
	m.SecretValues = slices.Concat(config.secrets, own.secrets)
	m.Rotation = r.GetRotation()
	m.InputVersions = withRotation(own.versions, kind, envelope, r.GetRotation())
	m.Waiting = cmp.Or(config.waiting, own.waiting)
	m.Problem = cmp.Or(config.problem, own.problem)
	if config.waiting != "" && config.notFound || config.waiting == "" && own.waiting != "" && own.notFound {
		m.NotFoundTime = timestamppb.New(r.GetAuthorship().GetTime().AsTime().Add(NotFoundGrace))
	}
	m.Partial = own.partial
	m.Referenced = own.referenced
	m.Observable = config.waiting == "" && r.HasExternal()
	if m.Location, err = location(kind, own.text); err != nil {
		return Unknown{}, err
	}
	if err := fields.Revert(kind, r, m); err != nil {
		return Unknown{}, err
	}
	unknown := Unknown{Fields: own.unknown}
	if len(config.unknown) > 0 {
		unknown.Config = slices.Min(slices.Collect(maps.Values(config.unknown)))
	}
	return unknown, in.checkConnectionSecret(r, envelope.WriteConnectionSecretToRef.From(r.Namespace()))
}

// checkConnectionSecret returns an error if the name of r's connection secret belongs to a Secret that r may not write.
func (in *Gatherer) checkConnectionSecret(r *store.Record, name string) error {
	if name == "" || r.Deleting() {
		return nil
	}
	secret := in.tx.Get(references.SecretKey(r, name))
	if secret == nil || binding.MayWriteSecret(in.tx, r, secret) {
		return nil
	}
	const advice = "choose another name in spec.writeConnectionSecretToRef"
	if references.IsForeign(r, secret.Key()) {
		return fmt.Errorf("%s exists and is not this resource's connection secret, so it is left as it is; %s",
			key.ShortWithNamespace(secret.Key()), advice)
	}
	if owner := ownership.SecretOwner(in.tx, secret); owner != nil {
		return fmt.Errorf("secret/%s is the connection secret of %s; if that is this resource under a newer name, "+
			"rename it in your files, or else %s", name, owner.ShortName(), advice)
	}
	move := manifest.Command("move", catalog.Secret, r.Namespace(), name, "NEWNAME")
	return fmt.Errorf("secret/%s exists and is not this resource's connection secret, so it is left as it is; "+
		"%s, or rename it with %s", name, advice, move)
}

// overlapsIgnored reports whether a path is within an ignored one, or contains one. An ignored field in the elements
// of a list does not count, so such a list can still be removed.
func overlapsIgnored(path string, ignored ignore.Paths) bool {
	return ignored.Covers(path) || slices.ContainsFunc(ignored, func(other string) bool {
		return !ignore.InList(other) && fieldpath.Within(other, path)
	})
}

// Route says how a kind's provider is called through the ProviderConfig with a key. If it cannot be called now,
// Route also returns the reason.
func (in *Gatherer) Route(kind *catalog.Kind, config string) (*workerv1.Route, string, error) {
	_, _, name := key.Split(config)
	r, err := in.route(routeKey{kind.Name, config, name != catalog.DefaultConfig, ""})
	if err != nil {
		return nil, "", err
	}
	return r.Route, cmp.Or(r.problem, r.waiting), nil
}

func (in *Gatherer) route(k routeKey) (*route, error) {
	if known := in.routes[k]; known != nil {
		return known, nil
	}
	kind := in.tx.Kinds().Get(k.kind)
	address, err := catalog.Address(in.tx.Get(kind.ProviderKey()).GetResource().GetSpec())
	if err != nil {
		return nil, err
	}
	r := &route{filled: filled{text: "{}"}}
	config := in.tx.Get(k.config)
	if k.unshared != "" {
		r.wait(k.unshared, true)
		config = nil
	} else if config != nil {
		if r.filled, err = in.fillConfig(config); err != nil {
			return nil, err
		}
	} else if k.named || !kind.Record.GetConfigOptional() {
		r.wait("waiting for "+key.ShortWithNamespace(k.config)+", which does not exist", true)
	}
	r.Route = &workerv1.Route{
		Address: address, Provider: kind.Record.GetKind().GetProvider(), Traits: kind.Traits(),
		ConfigKey: k.config, RateLimit: config.GetRateLimit(),
		Scope: &providerv1.Scope{ApiVersion: kind.APIVersion(), Kind: kind.Title(), Config: r.text},
		Copy:  config.GetCopy(),
	}
	in.routes[k] = r
	return r, nil
}

// OmitRepeatedRoute returns m's route. If the previous resource in a message has the same route, it also removes
// the route from m.
func OmitRepeatedRoute(m *workerv1.Managed, before *workerv1.Route) *workerv1.Route {
	route := m.GetRoute()
	if route == before {
		m.Route = nil
	}
	return route
}

// Checkable describes the records that may be checked for drift now.
func Checkable(tx rules.Reader, keys *seal.Ring, records []*store.Record) []*workerv1.Managed {
	var all []*workerv1.Managed
	in := New(tx, keys, records)
	for _, r := range records {
		l := r.GetLedger()
		// A resource without a digest has nothing to compare an observation with, and is about to have a pass anyway.
		if r.GetPaused() || l.GetDigest() == nil || l.GetCall() != nil || l.GetNotBefore().AsTime().After(tx.Now()) {
			continue
		}
		if m := in.Managed(r); (m.GetWaiting() == "" || m.GetObservable()) && m.GetProblem() == "" {
			all = append(all, m)
		}
	}
	return all
}
