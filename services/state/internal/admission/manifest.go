// Package admission checks a manifest on its own, before the store is locked, and
// brings it into the form that is stored.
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

// Check returns the manifest of r, or all that is wrong with it.
func Check(kinds *catalog.Catalog, r *apiv1.Resource) (*Manifest, []fault.Violation) {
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
	c := checker{catalog: kinds, Manifest: m}
	c.metadata(r.GetMetadata())
	c.spec(r.GetSpec())
	c.values(r)
	if len(c.violations) > 0 {
		return nil, c.violations
	}
	return m, nil
}

// checker fills in a Manifest, and collects violations on the way.
type checker struct {
	*Manifest
	catalog    *catalog.Catalog
	violations []fault.Violation
}

func (c *checker) refuse(path, problem string) {
	if problem != "" {
		c.violations = append(c.violations, fault.Field(path, problem))
	}
}

func (c *checker) values(r *apiv1.Resource) {
	if c.Kind.Name != catalog.Secret {
		if len(r.GetStringData()) > 0 {
			c.refuse("stringData", "only a Secret has this field")
		}
		if len(r.GetData()) > 0 {
			c.refuse("data", "only a Secret has this field")
		}
		return
	}
	c.Values = map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(r.GetData())) {
		c.refuse(fieldpath.Key("data", name), names.SecretKeyProblem(name))
		c.Values[name] = r.GetData()[name]
	}
	for _, name := range slices.Sorted(maps.Keys(r.GetStringData())) {
		c.refuse(fieldpath.Key("stringData", name), names.SecretKeyProblem(name))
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
