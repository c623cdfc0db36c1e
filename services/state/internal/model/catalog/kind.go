package catalog

import (
	"slices"
	"sync"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

// Kind is one type of resource. It never changes.
type Kind struct {
	// Name is "role.postgres.setpoint.dev", or "secret" in the core group.
	Name   string
	Record *storev1.KindRecord
	// Builtin is the zero value unless the kind is compiled in.
	Builtin Builtin
	// Schema returns the schema of spec. It is compiled on first use, so kinds
	// that no one uses cost little.
	Schema func() (*schema.Schema, error)
	// IdentityFields returns the members of forProvider that say where a thing is.
	IdentityFields func() []string
	// FixedPolicies lists the deletion policies in a definition's config, if it has any and
	// spells each out, so that no spec can change them. Otherwise it returns "".
	FixedPolicies func() string
}

func newKind(record *storev1.KindRecord) *Kind {
	k := record.GetKind()
	kind := &Kind{
		Name:   manifest.KindName(k.GetGroup(), k.GetKind()),
		Record: record,
	}
	kind.Schema = sync.OnceValues(func() (*schema.Schema, error) {
		text, err := kind.specSchema()
		if err != nil {
			return nil, err
		}
		if k.GetDefinition() != "" {
			return schema.CompileDefined(text)
		}
		return schema.Compile(text)
	})
	kind.IdentityFields = sync.OnceValue(func() []string {
		shape := kind.ForProvider()
		return slices.DeleteFunc(shape.Fields(), func(name string) bool { return !shape.Member(name).Identity() })
	})
	kind.FixedPolicies = sync.OnceValue(func() string { return fixedPolicies(record.GetConfig()) })
	return kind
}

// ForProvider returns the shape of a managed kind's spec.forProvider.
func (k *Kind) ForProvider() *schema.Shape {
	s, err := k.Schema()
	if err != nil {
		return nil // No resource of the kind is admitted.
	}
	return s.Shape.Member("forProvider")
}

// Title returns the kind as a manifest spells it, such as "Role".
func (k *Kind) Title() string { return k.Record.GetKind().GetKind() }

// Traits returns what the provider of a managed kind has said about it.
func (k *Kind) Traits() *providerv1.Traits { return k.Record.GetTraits() }

// HoldsData reports whether the kind's external resources store data.
func (k *Kind) HoldsData() bool { return k.Record.GetKind().GetHoldsData() }

// Group returns the kind's API group.
func (k *Kind) Group() string { return k.Record.GetKind().GetGroup() }

// APIVersion returns the apiVersion of the kind's manifests.
func (k *Kind) APIVersion() string {
	return manifest.APIVersion(k.Group(), k.Record.GetKind().GetVersion())
}

// ProviderKey returns the key of the Provider that serves the kind, or "".
func (k *Kind) ProviderKey() string {
	if name := k.Record.GetKind().GetProvider(); name != "" {
		return key.New(Provider, "", name)
	}
	return ""
}

// Source returns the key of the Provider or KindDefinition that registered the kind,
// or "" for one that is built in.
func (k *Kind) Source() string {
	if name := k.Record.GetKind().GetDefinition(); name != "" {
		return key.New(Definition, "", name)
	}
	return k.ProviderKey()
}

// Composite reports whether the kind's resources turn into children.
func (k *Kind) Composite() bool {
	return k.Record.GetKind().GetClass() == apiv1.KindClass_KIND_CLASS_COMPOSITE
}

// External reports whether a client of the API acts on the kind's resources.
func (k *Kind) External() bool {
	return k.Record.GetKind().GetClass() == apiv1.KindClass_KIND_CLASS_EXTERNAL
}

// Defaulted reports whether the defaults of the kind's schema are stored. Those of a
// managed kind are not, since a field that is absent there is not managed.
func (k *Kind) Defaulted() bool { return k.Composite() || k.External() }

// Pausable reports whether something acts on the kind's resources that a pause can stop.
func (k *Kind) Pausable() bool { return k.Managed() || k.Defaulted() && !k.Builtin.NoController }

// HasPasses reports whether a worker reconciles each new generation of the kind's resources.
func (k *Kind) HasPasses() bool { return !k.Data() && !k.External() }

// Managed reports whether the kind's resources stand for outside things.
func (k *Kind) Managed() bool {
	return k.Record.GetKind().GetClass() == apiv1.KindClass_KIND_CLASS_MANAGED
}

// Data reports whether no one acts on the kind's resources.
func (k *Kind) Data() bool {
	return k.Record.GetKind().GetClass() == apiv1.KindClass_KIND_CLASS_DATA
}

// IsConfig reports whether the kind is a provider's ProviderConfig.
func (k *Kind) IsConfig() bool { return k.Name == ConfigOf(k.Group()) }

// Supporting reports whether the kind's resources only serve others: Providers, Nodes, Secrets and ProviderConfigs.
func (k *Kind) Supporting() bool { return k.Data() || k.Builtin.Supporting }

// Config returns the Name of a managed kind's ProviderConfig.
func (k *Kind) Config() string { return ConfigOf(k.Record.GetKind().GetConfigGroup()) }

// Namespaced reports whether the kind's resources live in namespaces.
func (k *Kind) Namespaced() bool { return k.Record.GetKind().GetNamespaced() }

// Namespace returns where a resource is stored that asks for a namespace.
func (k *Kind) Namespace(asked string) string {
	switch {
	case !k.Namespaced():
		return ""
	case asked == "":
		return manifest.DefaultNamespace
	default:
		return asked
	}
}
