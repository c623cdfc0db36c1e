package control

import (
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/selector"
)

const (
	nameField      = "metadata.name"
	namespaceField = "metadata.namespace"
)

// selection is a parsed Selector.
type selection struct {
	// kind is a Name, or "" for many kinds.
	kind        string
	managedOnly bool
	// supporting, unless it is nil, is what the kinds' Supporting must be.
	supporting *bool
	// namespaces is nil for all.
	namespaces []string
	labels     selector.Selector
	fields     selector.Selector
	// caller is set by confine.
	caller identity.Caller
}

func parseSelector(kinds *catalog.Catalog, given *apiv1.Selector) (selection, error) {
	s := selection{managedOnly: strings.EqualFold(given.GetKind(), "managed")}
	if given.GetKind() != "" && !s.managedOnly {
		kind, err := kinds.Resolve(given.GetKind())
		if err != nil {
			return s, fault.New(fault.Invalid, "%v", err)
		}
		s.kind = kind.Name
	}
	if namespace := given.GetNamespace(); namespace != "" {
		if err := checkNamespace(namespace); err != nil {
			return s, err
		}
		s.namespaces = []string{namespace}
	}
	var err error
	if s.labels, err = selector.Parse(given.GetLabels()); err != nil {
		return s, fault.New(fault.Invalid, "the label selector: %v", err)
	}
	if s.fields, err = selector.Parse(given.GetFields()); err != nil {
		return s, fault.New(fault.Invalid, "the field selector: %v", err)
	}
	for _, r := range s.fields {
		if r.Key != nameField && r.Key != namespaceField {
			return s, fault.New(fault.Invalid, "the field selector: cannot select by %s, only by %s and %s", r.Key, nameField, namespaceField)
		}
	}
	return s, nil
}

// confine narrows the selection to what a caller can see. To name a namespace or a kind
// that it cannot is an error, since an empty answer would say that nothing is there.
func (s *selection) confine(kinds *catalog.Catalog, c identity.Caller) error {
	s.caller = c
	switch {
	case s.kind != "" && !c.Knows(s.kind):
		return c.Refuse("read the kind %s", s.kind)
	case s.namespaces == nil || s.kind != "" && !kinds.Get(s.kind).Namespaced():
		s.namespaces = c.Namespaces()
	case !c.In(s.namespaces[0]):
		return c.Refuse("read the namespace %s%s", s.namespaces[0], c.NamespaceHint(s.namespaces[0]))
	}
	return nil
}

// kinds returns the selected kinds, in the order of their keys.
func (s selection) kinds(kinds *catalog.Catalog) []*catalog.Kind {
	selected := slices.DeleteFunc(kinds.All(), func(k *catalog.Kind) bool {
		if s.supporting != nil && k.Supporting() != *s.supporting {
			return true
		}
		return s.kind != "" && k.Name != s.kind || s.managedOnly && !k.Managed() || !s.caller.Knows(k.Name)
	})
	slices.SortFunc(selected, func(a, b *catalog.Kind) int { return strings.Compare(key.Prefix(a.Name, ""), key.Prefix(b.Name, "")) })
	return selected
}

// kindNames returns those of the selected kinds, or nil for all, even those that have gone.
func (s selection) kindNames(kinds *catalog.Catalog) []string {
	if s.kind == "" && !s.managedOnly && s.supporting == nil && len(s.caller.GetKinds()) == 0 {
		return nil
	}
	names := []string{}
	for _, kind := range s.kinds(kinds) {
		names = append(names, kind.Name)
	}
	return names
}

// prefixes returns, in order, what the selected keys of the kinds start with. A page's token
// holds the last key that was read, so no prefix reaches beyond what the caller can see.
func (s selection) prefixes(listed []*catalog.Kind) (prefixes []string) {
	name := s.fields.Equalities()[nameField]
	for _, kind := range listed {
		switch {
		case !kind.Namespaced():
			prefixes = append(prefixes, key.New(kind.Name, "", name))
		case s.namespaces == nil:
			prefixes = append(prefixes, key.Prefix(kind.Name, ""))
		default:
			for _, namespace := range s.namespaces {
				prefixes = append(prefixes, key.New(kind.Name, namespace, name))
			}
		}
	}
	slices.Sort(prefixes)
	return prefixes
}

// requiredLabels returns the selector's, with that of a node's own Pods.
func (s selection) requiredLabels() selector.Selector {
	if node := s.caller.GetNode(); node != "" {
		return append(selector.Selector{{Key: pod.NodeLabel, Values: []string{node}}}, s.labels...)
	}
	return s.labels
}

// matchesKey checks all of the selection that a key can tell.
func (s selection) matchesKey(k string) bool {
	kind, namespace, name := key.Split(k)
	if s.kind != "" && kind != s.kind || s.namespaces != nil && namespace != "" && !slices.Contains(s.namespaces, namespace) {
		return false
	}
	return len(s.fields) == 0 || s.fields.Matches(map[string]string{nameField: name, namespaceField: namespace})
}
