// Package catalog knows the types of resource: the built-in ones and those that
// providers and KindDefinitions have registered.
package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/suggest"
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
func (k *Kind) Pausable() bool { return k.Managed() || k.Defaulted() && k.Name != Node }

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
func (k *Kind) Supporting() bool { return k.Data() || k.Name == Provider || k.Name == Node }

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

// Catalog is the set of kinds at one moment. It never changes.
type Catalog struct {
	byName map[string]*Kind
	// byWord finds kinds by their singular or plural.
	byWord map[string][]*Kind
	// followed has the Names of the kinds whose changes wake resources that do not use them.
	followed map[string]bool
}

// NewCatalog returns the built-in kinds and the registered ones. A kind that is
// the same in previous, which may be nil, keeps its compiled schema.
func NewCatalog(registered []*storev1.KindRecord, previous *Catalog) *Catalog {
	c := &Catalog{byName: map[string]*Kind{}, byWord: map[string][]*Kind{}, followed: map[string]bool{Node: true}}
	for _, record := range append(builtin(), registered...) {
		k := newKind(record)
		if previous != nil {
			if old := previous.Get(k.Name); old != nil && proto.Equal(old.Record, record) {
				k = old
			}
		}
		c.byName[k.Name] = k
		for _, related := range record.GetRelated() {
			c.followed[NameOf(related)] = true
		}
	}
	for _, k := range c.All() {
		for _, word := range slices.Compact([]string{strings.ToLower(k.Title()), k.Record.GetKind().GetPlural()}) {
			c.byWord[word] = append(c.byWord[word], k)
		}
	}
	return c
}

// Get returns the kind with exactly that Name, or nil.
func (c *Catalog) Get(name string) *Kind { return c.byName[name] }

// OfOwner returns the kind of the owner of r, which must have one.
func (c *Catalog) OfOwner(r *apiv1.Resource) *Kind {
	owner := r.GetMetadata().GetOwnerReferences()[0]
	return c.Get(key.KindOf(&apiv1.Resource{ApiVersion: owner.GetApiVersion(), Kind: owner.GetKind()}))
}

// All returns every kind, ordered by Name.
func (c *Catalog) All() []*Kind {
	return slices.SortedFunc(maps.Values(c.byName), func(a, b *Kind) int { return strings.Compare(a.Name, b.Name) })
}

// Of returns the kinds that have a Source.
func (c *Catalog) Of(source string) []*Kind {
	return slices.DeleteFunc(c.All(), func(k *Kind) bool { return k.Source() != source })
}

// With returns the catalog in which a Source has registered exactly those kinds.
func (c *Catalog) With(source string, registered ...*Kind) *Catalog {
	var records []*storev1.KindRecord
	for _, k := range c.byName {
		if k.Source() != source && k.Source() != "" {
			records = append(records, k.Record)
		}
	}
	for _, k := range registered {
		records = append(records, k.Record)
	}
	return NewCatalog(records, c)
}

// Expansion returns a kind with all that its resources may have below them.
func (c *Catalog) Expansion(kind *Kind) []*Kind {
	all := []*Kind{kind}
	for i := 0; i < len(all); i++ {
		for _, listed := range all[i].Record.GetChildren() {
			if child := c.Get(NameOf(listed)); child != nil && !slices.Contains(all, child) {
				all = append(all, child)
			}
		}
	}
	return all
}

// Followed reports whether a change to a resource of a kind may wake others that do not use it.
func (c *Catalog) Followed(name string) bool { return c.followed[name] }

// Resolve finds a kind as a person spells it. Where the spelling fits several,
// the first of the preferred groups that has one decides.
func (c *Catalog) Resolve(spelling string, preferred ...string) (*Kind, error) {
	word, group, _ := strings.Cut(strings.ToLower(spelling), ".")
	matches := c.Spelled(spelling)
	// One kind's plural may be the name of another in its group.
	if exact := c.byName[word+"."+group]; exact != nil {
		return exact, nil
	}
	switch len(matches) {
	case 0:
		return nil, c.unknown(spelling, word)
	case 1:
		return matches[0], nil
	}
	for _, group := range preferred {
		if i := slices.IndexFunc(matches, func(k *Kind) bool { return k.Group() == group }); i >= 0 {
			return matches[i], nil
		}
	}
	var choices []string
	for _, k := range matches {
		choices = append(choices, k.qualifiedName())
	}
	return nil, fmt.Errorf("the kind %q is ambiguous; say one of %s", spelling, strings.Join(choices, ", "))
}

// Spelled returns every kind that a spelling may stand for. The caller must not change the slice.
func (c *Catalog) Spelled(spelling string) []*Kind {
	word, group, qualified := strings.Cut(strings.ToLower(spelling), ".")
	if !qualified {
		return c.byWord[word]
	}
	return slices.DeleteFunc(slices.Clone(c.byWord[word]), func(k *Kind) bool { return !k.inGroup(group) })
}

// inGroup accepts "postgres.setpoint.dev", "v1.postgres.setpoint.dev" and "postgres".
func (k *Kind) inGroup(spelling string) bool {
	_, group, _ := strings.Cut(k.qualifiedName(), ".")
	return spelling == group || spelling == k.Record.GetKind().GetVersion()+"."+group || strings.HasPrefix(group, spelling+".")
}

func (k *Kind) qualifiedName() string {
	if k.Group() == "" {
		return k.Name + "." + manifest.CoreGroup
	}
	return k.Name
}

func (c *Catalog) unknown(spelling, word string) error {
	hint := cmp.Or(suggest.ByWord(word, c.kindWords()), suggest.DidYouMean(word, slices.Collect(maps.Keys(c.byWord))))
	if namesakes := c.byWord[word]; len(namesakes) > 0 {
		hint = "; did you mean " + namesakes[0].Name + "?"
	}
	if hint == "" {
		hint = "; `setpoint kinds` lists those that are registered"
	}
	return fmt.Errorf("unknown kind %q%s", spelling, hint)
}

// kindWords returns each kind as a manifest spells it.
func (c *Catalog) kindWords() (words []string) {
	for _, k := range c.byName {
		words = append(words, k.Title())
	}
	return words
}

// Exact finds the kind of a manifest. When there is none, it returns the field
// at fault and the problem.
func (c *Catalog) Exact(apiVersion, kind string) (k *Kind, field, problem string) {
	group, _ := manifest.SplitAPIVersion(apiVersion)
	k = c.byName[manifest.KindName(group, kind)]
	switch namesakes := c.byWord[strings.ToLower(kind)]; {
	case kind == "":
		return nil, "kind", "is required"
	case apiVersion == "":
		return nil, "apiVersion", "is required"
	case k != nil && k.APIVersion() != apiVersion:
		return nil, "apiVersion", fmt.Sprintf("%s is not served; did you mean %s?", apiVersion, k.APIVersion())
	case k != nil && k.Title() == kind:
		return k, "", ""
	case len(namesakes) > 0 && namesakes[0].Title() == kind:
		return nil, "apiVersion", fmt.Sprintf("unknown kind %s in %s; did you mean %s, or is its Provider not Ready yet?", kind, apiVersion, namesakes[0].APIVersion())
	}
	names := c.kindWords()
	hint := cmp.Or(suggest.ByWord(kind, names), suggest.DidYouMean(kind, names))
	if hint == "" {
		hint = "; no Provider or KindDefinition has registered it, and `setpoint kinds` lists those that are"
	}
	return nil, "kind", fmt.Sprintf("unknown kind %s in %s%s", kind, apiVersion, hint)
}
