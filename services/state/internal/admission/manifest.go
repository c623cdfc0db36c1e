// Package admission decides whether a manifest may be stored.
//
// Check validates a manifest on its own, before the store is locked, and converts it to its stored form. A manifest
// that passes matches its schema, has no plain value in a sensitive field, and lists every resource that it refers
// to. A Controller checks a change against what is stored, inside the write pipeline.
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
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
)

// Manifest is a validated resource, with only the parts that a user may declare.
type Manifest struct {
	Kind      *catalog.Kind
	Key       string
	Namespace string
	Name      string
	// Labels, Annotations and Finalizers leave out the entries that the server maintains.
	Labels      map[string]string
	Annotations map[string]string
	Finalizers  []string
	// Spec is canonical JSON, or "" for a Secret whose type and immutable have their defaults.
	Spec string
	// Given is Spec without the defaults that were filled in.
	Given      string
	References []*storev1.Reference
	// Values is set only for a Secret.
	Values map[string][]byte
	// RateLimit is set only for a ProviderConfig, and Sharing for that and for a managed resource.
	RateLimit *workerv1.RateLimit
	Sharing   *storev1.Sharing
	// NoPolicies says that spec.managementPolicies is the empty list.
	NoPolicies bool
	// ConnectionSecret is the name in spec.writeConnectionSecretToRef as references.SecretKey takes it, or "".
	ConnectionSecret string
	// Translation says how the manifest was written, if that differs from its stored form.
	Translation spelling.Translation
	// Defines is the kind that a KindDefinition registers.
	Defines *catalog.Kind
}

// Paused reports whether the manifest pauses its resource.
func (m *Manifest) Paused() bool { return m.NoPolicies || m.Annotations[manifest.Paused] == "true" }

// Dependencies returns the keys of the resources that the manifest refers to, and of the Provider or KindDefinition
// that registered its kind.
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

// Form says where a manifest comes from.
type Form int

const (
	// Written is a manifest as a client or a parent has written it.
	Written Form = iota
	// Stored is a manifest that was made of stored ones, and so has been translated already.
	Stored
)

// Check validates r, and returns either its manifest or all its violations. It calls checkKind for the checks that
// are specific to the kind, once the spec has passed its schema.
func Check(
	kinds *catalog.Catalog, r *apiv1.Resource, form Form, checkKind func(*Checker),
) (*Manifest, []fault.Violation) {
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
	m := &Manifest{Kind: kind, Name: r.GetMetadata().GetName()}
	m.Namespace = kind.Namespace(r.GetMetadata().GetNamespace())
	if kind.OtherName(r.GetApiVersion(), r.GetKind()).GetClusterScoped() {
		m.Namespace = catalog.ClusterNamespace
	}
	m.Key = key.New(kind.Name, m.Namespace, m.Name)
	c := Checker{Kinds: kinds, Manifest: m}
	c.metadata(r.GetMetadata())
	c.spec(r, form)
	if len(c.violations) == 0 {
		checkKind(&c)
	}
	c.values(r)
	if len(c.violations) > 0 {
		return nil, c.violations
	}
	return m, nil
}

// ForeignSecrets returns the keys of the Secrets of other namespaces that the manifest reads or writes.
func (m *Manifest) ForeignSecrets() []string {
	return references.ForeignSecrets(m.Namespace, m.References, m.ConnectionSecret)
}

// Checker fills in a Manifest and collects its violations.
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

const onlyInSecret = "only a Secret of the apiVersion v1 has this field; that of any other kind belongs in its spec"

func (c *Checker) values(r *apiv1.Resource) {
	if c.Kind.Name != catalog.Secret {
		if len(r.GetStringData()) > 0 {
			c.Refuse("stringData", onlyInSecret)
		}
		if len(r.GetData()) > 0 {
			c.Refuse("data", onlyInSecret)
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

// Resource converts m back to a resource, so that it can be validated again after a change.
func (m *Manifest) Resource() *apiv1.Resource {
	return &apiv1.Resource{
		ApiVersion: m.Kind.APIVersion(), Kind: m.Kind.Title(), Spec: m.Spec, Data: m.Values,
		Metadata: &apiv1.Metadata{
			Namespace: m.Namespace, Name: m.Name, Labels: m.Labels, Annotations: m.Annotations, Finalizers: m.Finalizers,
		},
	}
}
