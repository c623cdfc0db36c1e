// Package catalog describes the kinds of resource: the built-in ones, and those that providers and KindDefinitions
// have registered. A Catalog and its Kinds are immutable, so they are safe for concurrent use.
package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/suggest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
)

// Catalog is the set of kinds at one moment. It is immutable.
type Catalog struct {
	byName map[string]*Kind
	// byWord indexes the kinds by their singular and plural, in lower case. Those that yield come last.
	byWord map[string][]*Kind
	// yielding has the full names of the read-only kinds, and of the ProviderConfig kinds that only they use. They leave
	// a short name to any other kind that has it.
	yielding map[string]bool
	// followed has the full names of the kinds whose changes wake resources that do not refer to them.
	followed map[string]bool
}

// New returns a catalog that has only the built-in kinds.
func New(builtins ...Builtin) *Catalog {
	var all []*Kind
	for _, b := range builtins {
		k := newKind(&storev1.KindRecord{Kind: b.Kind})
		k.Builtin = b
		all = append(all, k)
	}
	return index(all)
}

// WithRegistered returns a catalog of c's built-in kinds and exactly these registered ones. A kind that has not
// changed keeps its compiled schema.
func (c *Catalog) WithRegistered(records []*storev1.KindRecord) *Catalog {
	registered := make([]*Kind, len(records))
	for i, record := range records {
		registered[i] = newKind(record)
	}
	return c.keepingUnchanged(c.Of(""), registered)
}

// keepingUnchanged returns a catalog of the kinds in all and in registered. Of the latter, it takes from c those that
// are the same there.
func (c *Catalog) keepingUnchanged(all, registered []*Kind) *Catalog {
	for _, k := range registered {
		if old := c.Get(k.Name); old != nil && proto.Equal(old.Record, k.Record) {
			k = old
		}
		all = append(all, k)
	}
	return index(all)
}

func index(all []*Kind) *Catalog {
	c := &Catalog{byName: map[string]*Kind{}, byWord: map[string][]*Kind{}, followed: map[string]bool{}}
	for _, k := range all {
		c.byName[k.Name] = k
		if k.Builtin.Followed {
			c.followed[k.Name] = true
		}
		for _, related := range k.Record.GetRelated() {
			c.followed[NameOf(related)] = true
		}
	}
	c.yielding = yieldingKinds(all)
	ordered := c.All()
	slices.SortStableFunc(ordered, func(a, b *Kind) int { return c.rank(a, "") - c.rank(b, "") })
	for _, k := range ordered {
		for _, word := range slices.Compact([]string{strings.ToLower(k.Title()), k.Record.GetKind().GetPlural()}) {
			c.byWord[word] = append(c.byWord[word], k)
		}
	}
	return c
}

func yieldingKinds(all []*Kind) map[string]bool {
	yielding := map[string]bool{}
	for _, k := range all {
		if k.ReadOnly() {
			yielding[k.Name], yielding[k.Config()] = true, true
		}
	}
	for _, k := range all {
		if k.Managed() && !k.ReadOnly() {
			delete(yielding, k.Config())
		}
	}
	return yielding
}

// rank orders the kinds that a word may stand for. The lowest wins. Among those that yield, a singular wins over a
// plural, because data sources come in pairs such as Subnet and Subnets.
func (c *Catalog) rank(k *Kind, word string) int {
	switch {
	case !c.yielding[k.Name]:
		return 0
	case strings.EqualFold(k.Title(), word):
		return 1
	default:
		return 2
	}
}

// Get returns the kind with exactly that full name, or nil.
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

// Of returns the kinds whose Source is source.
func (c *Catalog) Of(source string) []*Kind {
	return slices.DeleteFunc(c.All(), func(k *Kind) bool { return k.Source() != source })
}

// With returns a copy of the catalog in which the kinds of a Source are replaced by registered.
func (c *Catalog) With(source string, registered ...*Kind) *Catalog {
	others := slices.DeleteFunc(c.All(), func(k *Kind) bool { return k.Source() == source })
	return c.keepingUnchanged(others, registered)
}

// WithDescendants returns a kind and every kind that its resources may have as descendants.
func (c *Catalog) WithDescendants(kind *Kind) []*Kind {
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

// Followed reports whether a change to a resource of a kind may wake resources that do not refer to it.
func (c *Catalog) Followed(name string) bool { return c.followed[name] }

// Resolve finds a kind by a name that a person has typed. If several kinds match, it takes the one in the first
// preferred group that has a match. A read-only kind counts only if no other kind matches.
func (c *Catalog) Resolve(spelling string, preferred ...string) (*Kind, error) {
	word, group, _ := strings.Cut(strings.ToLower(spelling), ".")
	matches := c.Candidates(spelling)
	// An exact name wins, because one kind's plural may be the name of another kind in its group.
	if exact := c.byName[word+"."+group]; exact != nil {
		return exact, nil
	}
	if len(matches) > 1 {
		best := slices.MinFunc(matches, func(a, b *Kind) int { return c.rank(a, word) - c.rank(b, word) })
		matches = slices.DeleteFunc(slices.Clone(matches), func(k *Kind) bool { return c.rank(k, word) > c.rank(best, word) })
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

// Candidates returns every kind that a typed name may refer to. The caller must not modify the slice.
func (c *Catalog) Candidates(spelling string) []*Kind {
	word, group, qualified := strings.Cut(strings.ToLower(spelling), ".")
	if !qualified {
		return c.byWord[word]
	}
	return slices.DeleteFunc(slices.Clone(c.byWord[word]), func(k *Kind) bool { return !k.inGroup(group) })
}

// inGroup accepts "postgres.setpoint.dev", "v1.postgres.setpoint.dev" and "postgres".
func (k *Kind) inGroup(spelling string) bool {
	_, group, _ := strings.Cut(k.qualifiedName(), ".")
	versioned := k.Record.GetKind().GetVersion() + "." + group
	return spelling == group || spelling == versioned || strings.HasPrefix(group, spelling+".")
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
		return nil, "apiVersion", fmt.Sprintf("unknown kind %s in %s; did you mean %s, or is its Provider not Ready yet?",
			kind, apiVersion, namesakes[0].APIVersion())
	}
	names := c.kindWords()
	hint := cmp.Or(suggest.ByWord(kind, names), suggest.DidYouMean(kind, names))
	if hint == "" {
		hint = "; no Provider or KindDefinition has registered it, and `setpoint kinds` lists those that are"
	}
	return nil, "kind", fmt.Sprintf("unknown kind %s in %s%s", kind, apiVersion, hint)
}
