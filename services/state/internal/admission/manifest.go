// Package admission decides whether a manifest may be stored.
//
// Check judges a manifest on its own, before the store is locked, and brings it into its stored form. A Controller
// judges a change against what is stored, inside the write pipeline.
package admission

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
)

// Manifest is a resource as a user may declare it.
type Manifest struct {
	Kind      *catalog.Kind
	Key       string
	Namespace string
	Name      string
	// Labels, Annotations and Finalizers lack what the server keeps for itself.
	Labels      map[string]string
	Annotations map[string]string
	Finalizers  []string
	// Spec is canonical JSON, or "" for a Secret.
	Spec string
	// Given is Spec without the defaults that were filled in.
	Given      string
	References []*storev1.Reference
	// Values are a Secret's.
	Values map[string][]byte
	// RateLimit and Sharing are a ProviderConfig's.
	RateLimit *workerv1.RateLimit
	Sharing   *storev1.Sharing
	// NoPolicies says that spec.managementPolicies is the empty list.
	NoPolicies bool
	// ConnectionSecret is the name in spec.writeConnectionSecretToRef, or "".
	ConnectionSecret string
	// Defines is the kind that a KindDefinition registers.
	Defines *catalog.Kind
}

// Paused reports whether the manifest stops all calls for its resource.
func (m *Manifest) Paused() bool { return m.NoPolicies || m.Annotations[manifest.Paused] == "true" }

// Dependencies returns the keys of what the manifest refers to, and of what has registered its kind.
func (m *Manifest) Dependencies() []string {
	keys := make([]string, 0, len(m.References)+1)
	for _, ref := range m.References {
		keys = append(keys, ref.GetKey())
	}
	if source := m.Kind.Source(); source != "" {
		keys = append(keys, source)
	}
	return keys
}

// Check returns the manifest of r, or all that is wrong with it. It calls checkKind for what is particular to
// the kind, once the spec has passed its schema.
func Check(kinds *catalog.Catalog, r *apiv1.Resource, checkKind func(*Checker)) (*Manifest, []fault.Violation) {
	if size := proto.Size(r) - len(r.GetStatus()); size > limits.ResourceBytes {
		return nil, []fault.Violation{{
			Reason:  fault.LimitExceeded,
			Problem: fmt.Sprintf("has %d bytes, past the limit of 1 MiB for a resource", size),
		}}
	}
	kind, field, problem := kinds.Exact(r.GetApiVersion(), r.GetKind())
	if kind == nil {
		return nil, []fault.Violation{fault.Field(field, problem)}
	}
	m := &Manifest{Kind: kind, Namespace: kind.Namespace(r.GetMetadata().GetNamespace()), Name: r.GetMetadata().GetName()}
	m.Key = key.New(kind.Name, m.Namespace, m.Name)
	c := Checker{Kinds: kinds, Manifest: m}
	c.metadata(r.GetMetadata())
	c.spec(r.GetSpec())
	if len(c.violations) == 0 {
		checkKind(&c)
	}
	c.values(r)
	if len(c.violations) > 0 {
		return nil, c.violations
	}
	return m, nil
}

// Checker fills in a Manifest, and collects violations on the way.
type Checker struct {
	*Manifest
	Kinds      *catalog.Catalog
	violations []fault.Violation
}

// Refuse records a problem with the field at a path, unless the problem is "".
func (c *Checker) Refuse(path, problem string) {
	if problem != "" {
		c.violations = append(c.violations, fault.Field(path, problem))
	}
}

func (c *Checker) values(r *apiv1.Resource) {
	if c.Kind.Name != catalog.Secret {
		if len(r.GetStringData()) > 0 {
			c.Refuse("stringData", "only a Secret has this field")
		}
		if len(r.GetData()) > 0 {
			c.Refuse("data", "only a Secret has this field")
		}
		return
	}
	c.Values = map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(r.GetData())) {
		c.Refuse(fieldpath.Key("data", name), names.SecretKeyProblem(name))
		c.Values[name] = r.GetData()[name]
	}
	for _, name := range slices.Sorted(maps.Keys(r.GetStringData())) {
		c.Refuse(fieldpath.Key("stringData", name), names.SecretKeyProblem(name))
		c.Values[name] = []byte(r.GetStringData()[name])
	}
}

// Resource returns m as a resource, for checking it again after a change.
func (m *Manifest) Resource() *apiv1.Resource {
	return &apiv1.Resource{
		ApiVersion: m.Kind.APIVersion(), Kind: m.Kind.Title(), Spec: m.Spec, Data: m.Values,
		Metadata: &apiv1.Metadata{Namespace: m.Namespace, Name: m.Name, Labels: m.Labels, Annotations: m.Annotations, Finalizers: m.Finalizers},
	}
}
