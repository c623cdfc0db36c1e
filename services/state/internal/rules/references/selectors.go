package references

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	// maxChosen is how many resources the selector of a list may choose.
	maxChosen = 200
	// maxLookups is how many labels a Matcher looks up in one kind and namespace, before it reads all resources there.
	maxLookups = 8
)

// Matcher finds what selectors match. It caches what it reads, so it must not outlive a change of labels.
type Matcher struct {
	tx    rules.Reader
	pools map[string]*pool
	// children is keyed by the UID of their parent.
	children map[string][]*store.Record
}

// pool has what a Matcher has read of one kind and namespace.
type pool struct {
	// byLabel is keyed by NAME=VALUE. If the pool is complete, the key "" has all resources.
	byLabel  map[string][]*store.Record
	complete bool
}

// NewMatcher returns a Matcher over the resources as they are in tx now.
func NewMatcher(tx rules.Reader) *Matcher {
	return &Matcher{tx: tx, pools: map[string]*pool{}, children: map[string][]*store.Record{}}
}

// Choice returns the keys of the resources that an unchosen selector of r would choose now, sorted. If it cannot
// choose, it returns why not, and whether that is because nothing matches.
func (m *Matcher) Choice(r *store.Record, ref *storev1.Reference) (keys []string, problem string, none bool) {
	s := ref.GetSelector()
	var matches []*store.Record
	for _, other := range m.candidates(r, ref) {
		if len(matches) > maxChosen {
			break
		}
		if other.UID() != r.UID() && !other.Deleting() && Choosing(other) == ref.GetKey() &&
			hasLabels(other, s.GetLabels()) && Unshared(m.tx, r, other.Key()) == "" {
			matches = append(matches, other)
			keys = append(keys, other.Key())
		}
	}
	switch {
	case len(matches) == 0:
		return nil, "waiting for " + describe(ref) + ", which does not exist", true
	case len(matches) > 1 && !s.GetAll():
		return nil, fmt.Sprintf("the selector for %s is ambiguous, since it matches %s; "+
			"narrow it, or name one in a Ref", describe(ref), ListNames(r, matches)), false
	case len(matches) > maxChosen:
		return nil, fmt.Sprintf("the selector for %s matches more than the limit of %d", describe(ref), maxChosen), false
	}
	slices.Sort(keys)
	return keys, "", false
}

// candidates returns a list that has at least what a selector matches.
func (m *Matcher) candidates(r *store.Record, ref *storev1.Reference) []*store.Record {
	if ref.GetSelector().GetSameParent() {
		if m.children[r.GetParent()] == nil {
			m.children[r.GetParent()] = ownership.Children(m.tx, ownership.Parent(m.tx, r))
		}
		return m.children[r.GetParent()]
	}
	labels := ref.GetSelector().GetLabels()
	if len(labels) == 0 {
		return m.withLabel(ref.GetKey(), "", "")
	}
	var lists [][]*store.Record
	for name, value := range labels {
		lists = append(lists, m.withLabel(ref.GetKey(), name, value))
	}
	return slices.MinFunc(lists, func(a, b []*store.Record) int { return len(a) - len(b) })
}

// withLabel returns the resources under a key prefix that have a label, or all of them if its name is "".
func (m *Matcher) withLabel(prefix, name, value string) []*store.Record {
	p := m.pools[prefix]
	if p == nil {
		p = &pool{byLabel: map[string][]*store.Record{}}
		m.pools[prefix] = p
	}
	label := ""
	if name != "" {
		label = name + "=" + value
	}
	switch _, known := p.byLabel[label]; {
	case known || p.complete:
	case name != "" && len(p.byLabel) < maxLookups:
		p.byLabel[label] = m.tx.WithLabel(prefix, name, []string{value}, store.Filter{Live: true})
	default:
		all := m.tx.WithPrefix(prefix, store.Filter{Live: true})
		*p = pool{byLabel: map[string][]*store.Record{"": all}, complete: true}
		for _, r := range all {
			for name, value := range r.Meta().GetLabels() {
				p.byLabel[name+"="+value] = append(p.byLabel[name+"="+value], r)
			}
		}
	}
	return p.byLabel[label]
}

func hasLabels(r *store.Record, labels map[string]string) bool {
	for name, wanted := range labels {
		if value, has := r.Meta().GetLabels()[name]; !has || value != wanted {
			return false
		}
	}
	return true
}

// describe says what a selector looks for.
func describe(ref *storev1.Reference) string {
	kind, _, _ := strings.Cut(ref.GetSpelling(), ".")
	var labels []string
	for _, name := range slices.Sorted(maps.Keys(ref.GetSelector().GetLabels())) {
		labels = append(labels, name+"="+ref.GetSelector().GetLabels()[name])
	}
	text := "a resource of the kind " + kind
	if len(labels) > 0 {
		text += " labelled " + strings.Join(labels, ",")
	}
	if ref.GetSelector().GetSameParent() {
		text += " that has the same owner"
	}
	return text
}

// Choosing returns the key under which the unchosen selectors that could choose r are listed.
func Choosing(r *store.Record) string { return key.New(r.KindName(), r.Namespace(), "") }

// WithChoices returns the references of a new spec with the choices that a stored resource has made for the same
// selectors, and for a ProviderConfig that neither names.
func WithChoices(wanted []*storev1.Reference, live *store.Record) (kept []*storev1.Reference) {
	for _, ref := range wanted {
		before := len(kept)
		for _, had := range live.GetReferences() {
			sameSelector := ref.GetSelector() != nil && had.GetSpelling() == ref.GetSpelling()
			sameConfig := had.GetSpelling() == "" && had.GetKey() == ref.GetPreferredKey()
			if sameSelector || sameConfig {
				chosen := ref.CloneVT()
				chosen.Key = had.GetKey()
				kept = append(kept, chosen)
			}
		}
		if len(kept) == before {
			kept = append(kept, ref)
		}
	}
	return kept
}

// HasChoice reports whether a reference may stand for another resource than its key says.
func HasChoice(ref *storev1.Reference) bool {
	return ref.Unchosen() || ref.GetPreferredKey() != "" && ref.GetPreferredKey() != ref.GetKey()
}
