package catalog

import (
	"slices"
	"strings"
	"sync"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

// Kind is one type of resource. It is immutable.
type Kind struct {
	// Name is the full name, such as "role.postgres.setpoint.dev", or "secret" in the core group.
	Name   string
	Record *storev1.KindRecord
	// Builtin is the zero value unless the kind is compiled in.
	Builtin Builtin
	// Schema returns the schema of spec. It is compiled on first use, so unused kinds cost little.
	Schema func() (*schema.Schema, error)
	// HasMaskedFields reports whether the schema of spec marks any field as masked.
	HasMaskedFields func() bool
	// IdentityFields returns the fields of forProvider that say where an external resource is.
	IdentityFields func() []string
	// FixedPolicies lists the deletion policies in a definition's config, if it has any and all are literals that no
	// instance's spec can change. Otherwise it returns "".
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
	kind.HasMaskedFields = sync.OnceValue(func() bool {
		text, _ := kind.specSchema() // No resource is admitted for a schema that cannot be read.
		return strings.Contains(text, `"x-setpoint-masked"`) || strings.Contains(text, `"x-setpoint-accepts-secret"`)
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
		return nil // No resource of such a kind can have been admitted.
	}
	return s.Shape.Member("forProvider")
}

// Title returns the kind as it is written in a manifest, such as "Role".
func (k *Kind) Title() string { return k.Record.GetKind().GetKind() }

// Traits returns the traits that the provider of a managed kind has declared.
func (k *Kind) Traits() *providerv1.Traits { return k.Record.GetTraits() }

// HoldsData reports whether the kind's external resources store data.
func (k *Kind) HoldsData() bool { return k.Record.GetKind().GetHoldsData() }

// ReadOnly reports whether the resources of a managed kind only read what their specs ask for, and own nothing.
func (k *Kind) ReadOnly() bool { return k.Traits().GetReadOnly() }

// Group returns the kind's API group.
func (k *Kind) Group() string { return k.Record.GetKind().GetGroup() }

// APIVersion returns the apiVersion of the kind's manifests.
func (k *Kind) APIVersion() string {
	return manifest.APIVersion(k.Group(), k.Record.GetKind().GetVersion())
}

// SpecPath returns the path at which the kind's manifests show the members of its spec.
func (k *Kind) SpecPath() string { return manifest.SpecPath(k.APIVersion(), k.Title()) }

// OtherName returns the provider's entry for a name under which the kind is written as Crossplane's are, or nil.
func (k *Kind) OtherName(apiVersion, title string) *providerv1.OtherName {
	for _, n := range k.Record.GetSpellings().GetNames() {
		if n.GetApiVersion() == apiVersion && n.GetKind() == title {
			return n
		}
	}
	return nil
}

// Aliases returns the kind's names other than its own.
func (k *Kind) Aliases() (aliases []*apiv1.KindAlias) {
	for _, n := range k.Record.GetSpellings().GetNames() {
		if n.GetApiVersion() != k.APIVersion() || n.GetKind() != k.Title() {
			aliases = append(aliases, &apiv1.KindAlias{ApiVersion: n.GetApiVersion(), Kind: n.GetKind()})
		}
	}
	return aliases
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

// Composite reports whether the kind's resources are expanded into children.
func (k *Kind) Composite() bool {
	return k.Record.GetKind().GetClass() == apiv1.KindClass_KIND_CLASS_COMPOSITE
}

// External reports whether a client of the API acts on the kind's resources.
func (k *Kind) External() bool {
	return k.Record.GetKind().GetClass() == apiv1.KindClass_KIND_CLASS_EXTERNAL
}

// Defaulted reports whether the schema's defaults are written into stored specs. That is not done for a managed
// kind, where an absent field means that the field is not managed.
func (k *Kind) Defaulted() bool { return k.Composite() || k.External() }

// Pausable reports whether a pause can stop whatever acts on the kind's resources.
func (k *Kind) Pausable() bool { return k.Managed() || k.Defaulted() && !k.Builtin.NoController }

// HasPasses reports whether a worker reconciles each new generation of the kind's resources.
func (k *Kind) HasPasses() bool { return !k.Data() && !k.External() }

// Managed reports whether the kind's resources represent external resources.
func (k *Kind) Managed() bool {
	return k.Record.GetKind().GetClass() == apiv1.KindClass_KIND_CLASS_MANAGED
}

// Data reports whether the kind's resources are only stored, and nothing acts on them.
func (k *Kind) Data() bool {
	return k.Record.GetKind().GetClass() == apiv1.KindClass_KIND_CLASS_DATA
}

// IsConfig reports whether the kind is a provider's ProviderConfig.
func (k *Kind) IsConfig() bool { return k.Name == ConfigOf(k.Group()) }

// Supporting reports whether the kind's resources only serve others, as Providers, Secrets and ProviderConfigs do.
func (k *Kind) Supporting() bool { return k.Data() || k.Builtin.Supporting }

// Config returns the full name of a managed kind's ProviderConfig kind.
func (k *Kind) Config() string { return ConfigOf(k.Record.GetKind().GetConfigGroup()) }

// Namespaced reports whether the kind's resources live in namespaces.
func (k *Kind) Namespaced() bool { return k.Record.GetKind().GetNamespaced() }

// Namespace returns the namespace in which a resource is stored, given the one that it asks for.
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
