package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/suggest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// ClusterNamespace has the ProviderConfigs that were applied under a cluster-scoped name.
const ClusterNamespace = "setpoint-system"

// name is a kind under its own name or under another.
type name struct {
	kind                 *Kind
	group, version       string
	title, plural        string
	other, clusterScoped bool
}

func namesOf(k *Kind) []name {
	own := k.Record.GetKind()
	all := []name{{kind: k, group: own.GetGroup(), version: own.GetVersion(), title: k.Title(), plural: own.GetPlural()}}
	for _, other := range k.Record.GetSpellings().GetNames() {
		n := name{kind: k, title: other.GetKind(), plural: pluralOf(other.GetKind()), clusterScoped: other.GetClusterScoped()}
		n.group, n.version = manifest.SplitAPIVersion(other.GetApiVersion())
		n.other = n.full() != k.Name
		all = append(all, n)
	}
	return all
}

func (n name) full() string { return manifest.KindName(n.group, n.title) }

// qualified is like full, and also has the core group.
func (n name) qualified() string {
	return manifest.KindName(cmp.Or(n.group, manifest.CoreGroup), n.title)
}

func (n name) apiVersion() string { return manifest.APIVersion(n.group, n.version) }

// inGroup accepts "postgres.setpoint.dev", "v1.postgres.setpoint.dev" and "postgres".
func (n name) inGroup(spelling string) bool {
	group := cmp.Or(n.group, manifest.CoreGroup)
	return spelling == group || spelling == n.version+"."+group || strings.HasPrefix(group, spelling+".")
}

// indexNames fills in byWord. A kind's own name is never another kind's other name.
func (c *Catalog) indexNames() {
	var all []name
	for _, k := range c.All() {
		all = append(all, namesOf(k)...)
	}
	slices.SortStableFunc(all, func(a, b name) int { return c.rank(a, "") - c.rank(b, "") })
	for _, n := range all {
		if n.other && c.byName[n.full()] != nil {
			continue
		}
		for _, word := range slices.Compact([]string{strings.ToLower(n.title), n.plural}) {
			c.byWord[word] = append(c.byWord[word], n)
		}
	}
}

// rank orders the names that a word may stand for. The lowest wins. Among the kinds that yield, a singular wins over a
// plural, because data sources come in pairs such as Subnet and Subnets.
func (c *Catalog) rank(n name, word string) int {
	switch {
	case n.other:
		return 3
	case !c.yielding[n.kind.Name]:
		return 0
	case strings.EqualFold(n.title, word):
		return 1
	default:
		return 2
	}
}

// Listed returns the kind with one of its names, at any version, or nil.
func (c *Catalog) Listed(listed *providerv1.KindName) *Kind {
	return c.WithFullName(NameOf(listed))
}

// WithFullName returns the kind that has a full name, as its own or as another, or nil.
func (c *Catalog) WithFullName(full string) *Kind {
	if k := c.byName[full]; k != nil {
		return k
	}
	word, _, _ := strings.Cut(full, ".")
	for _, n := range c.byWord[word] {
		if n.full() == full {
			return n.kind
		}
	}
	return nil
}

// PreferringUsed returns the same catalog, in which a kind that has resources wins a short name over kinds that have
// none. It calls used, which returns the full names of such kinds, only if a name needs that.
func (c *Catalog) PreferringUsed(used func() (map[string]bool, error)) *Catalog {
	preferring := *c
	preferring.used = used
	return &preferring
}

// Resolve finds a kind by a name that a person has typed. If several kinds match, it prefers one that has resources, if
// it knows of those, then one that has the name as its own and is not read-only, then one in the first preferred group
// that has a match, and then a built-in one, unless that leaves its name. Without preferred groups, "secret" is always
// the core Secret.
func (c *Catalog) Resolve(spelling string, preferred ...string) (*Kind, error) {
	word, group, _ := strings.Cut(strings.ToLower(spelling), ".")
	// An exact name wins, because one kind's plural may be the name of another kind in its group.
	if exact := c.WithFullName(word + "." + group); exact != nil {
		return exact, nil
	}
	matches := c.matching(spelling)
	if len(matches) == 0 {
		return nil, c.unknown(spelling, word)
	}
	// prefer narrows the matches down, unless that would leave none or there is only one kind.
	prefer := func(wanted func(name) bool) {
		if len(kindsOf(matches)) > 1 && slices.ContainsFunc(matches, wanted) {
			matches = slices.DeleteFunc(slices.Clone(matches), func(n name) bool { return !wanted(n) })
		}
	}
	prefer(func(n name) bool { return len(preferred) == 0 && n.kind.Name == Secret })
	if c.used != nil && len(kindsOf(matches)) > 1 {
		used, err := c.used()
		if err != nil {
			return nil, err
		}
		// A data source never takes a name from the kind that manages the same type.
		hasOwn := c.rank(matches[0], word) == 0
		prefer(func(n name) bool { return used[n.kind.Name] && (!hasOwn || !c.yielding[n.kind.Name]) })
	}
	best := slices.MinFunc(matches, func(a, b name) int { return c.rank(a, word) - c.rank(b, word) })
	prefer(func(n name) bool { return c.rank(n, word) == c.rank(best, word) })
	for _, group := range preferred {
		prefer(func(n name) bool { return n.group == group })
	}
	prefer(func(n name) bool { return !n.kind.Builtin.LeavesName })
	prefer(func(n name) bool { return n.kind.Builtin.Kind != nil })
	if kinds := kindsOf(matches); len(kinds) == 1 {
		return kinds[0], nil
	}
	var choices []string
	for _, n := range slices.CompactFunc(slices.Clone(matches), func(a, b name) bool { return a.kind == b.kind }) {
		choices = append(choices, n.qualified())
	}
	return nil, fmt.Errorf("the kind %q is ambiguous; say one of %s", spelling, strings.Join(choices, ", "))
}

// matching returns every name that a typed one may stand for. The caller must not modify the slice.
func (c *Catalog) matching(spelling string) []name {
	word, group, qualified := strings.Cut(strings.ToLower(spelling), ".")
	if !qualified {
		return c.byWord[word]
	}
	return slices.DeleteFunc(slices.Clone(c.byWord[word]), func(n name) bool { return !n.inGroup(group) })
}

func kindsOf(names []name) (kinds []*Kind) {
	for _, n := range names {
		if !slices.Contains(kinds, n.kind) {
			kinds = append(kinds, n.kind)
		}
	}
	return kinds
}

// Candidates returns every kind that a typed name may refer to.
func (c *Catalog) Candidates(spelling string) []*Kind { return kindsOf(c.matching(spelling)) }

// NamespaceFor returns the namespace that a request means, given the kind that it has typed and the namespace that it
// asks for.
func (c *Catalog) NamespaceFor(spelling, asked string) string {
	if matches := c.matching(spelling); len(matches) > 0 && matches[0].clusterScoped {
		return ClusterNamespace
	}
	return asked
}

func (c *Catalog) unknown(spelling, word string) error {
	hint := cmp.Or(suggest.ByWord(word, c.kindWords()), suggest.DidYouMean(word, slices.Collect(maps.Keys(c.byWord))))
	if namesakes := c.byWord[word]; len(namesakes) > 0 {
		hint = "; did you mean " + namesakes[0].full() + "?"
	}
	if hint == "" {
		hint = "; `setpoint kinds` lists those that are registered"
	}
	return fmt.Errorf("unknown kind %q%s", spelling, hint)
}

// kindWords returns the name of each kind as it is written in a manifest.
func (c *Catalog) kindWords() (words []string) {
	for _, k := range c.byName {
		words = append(words, k.Title())
	}
	return words
}

// Exact finds the kind of a manifest. If there is none, it returns the field that is wrong and what is wrong with
// it.
func (c *Catalog) Exact(apiVersion, kind string) (k *Kind, field, problem string) {
	switch {
	case kind == "":
		return nil, "kind", "is required"
	case apiVersion == "":
		return nil, "apiVersion", "is required"
	}
	group, version := manifest.SplitAPIVersion(apiVersion)
	var served, elsewhere string
	for _, n := range c.byWord[strings.ToLower(kind)] {
		switch {
		case n.title != kind:
		case n.group != group:
			elsewhere = cmp.Or(elsewhere, n.apiVersion())
		case n.version == version && n.apiVersion() == apiVersion:
			return n.kind, "", ""
		default:
			served = n.apiVersion()
		}
	}
	switch {
	case served != "":
		return nil, "apiVersion", fmt.Sprintf("%s is not served; did you mean %s?", apiVersion, served)
	case elsewhere != "":
		return nil, "apiVersion", fmt.Sprintf("unknown kind %s in %s; did you mean %s, or is its Provider not Ready yet?",
			kind, apiVersion, elsewhere)
	}
	names := c.kindWords()
	hint := cmp.Or(suggest.ByWord(kind, names), suggest.DidYouMean(kind, names))
	if hint == "" {
		hint = "; no Provider or KindDefinition has registered it, and `setpoint kinds` lists those that are"
	}
	return nil, "kind", fmt.Sprintf("unknown kind %s in %s%s", kind, apiVersion, hint)
}
