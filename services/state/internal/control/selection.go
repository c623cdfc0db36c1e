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
	// kind is the full name of one kind, or "" for several.
	kind        string
	managedOnly bool
	// supporting, unless it is nil, selects only the kinds whose Supporting has this value.
	supporting *bool
	// namespaces is nil for all.
	namespaces []string
	labels     selector.Selector
	fields     selector.Selector
	// caller is set once restrictTo has been called.
	caller     Caller
	restricted bool
}

func parseSelector(kinds *catalog.Catalog, given *apiv1.Selector) (selection, error) {
	s := selection{managedOnly: strings.EqualFold(given.GetKind(), "managed")}
	if given.GetKind() != "" && !s.managedOnly {
		kind, err := kinds.Resolve(given.GetKind())
		if err != nil {
			return s, unresolved(err)
		}
		s.kind = kind.Name
	}
	if namespace := kinds.NamespaceFor(given.GetKind(), given.GetNamespace()); namespace != "" {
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
			return s, fault.New(fault.Invalid, "the field selector: cannot select by %s, only by %s and %s",
				r.Key, nameField, namespaceField)
		}
	}
	return s, nil
}

// restrictTo narrows the selection to what a caller can see. Naming a namespace or a kind that it cannot see is an
// error, since an empty response would wrongly say that nothing is there.
func (s *selection) restrictTo(kinds *catalog.Catalog, c Caller) error {
	s.caller, s.restricted = c, true
	switch {
	case s.kind != "" && !c.SeesKind(s.kind):
		return c.Refuse("read the kind %s", s.kind)
	case s.namespaces == nil || s.kind != "" && !kinds.Get(s.kind).Namespaced():
		s.namespaces = c.Namespaces(s.kind)
	case !c.MayIn(identity.Read, s.namespaces[0]):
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
		return s.kind != "" && k.Name != s.kind ||
			s.managedOnly && !k.Managed() ||
			s.restricted && !s.caller.SeesKind(k.Name)
	})
	slices.SortFunc(selected, func(a, b *catalog.Kind) int {
		return strings.Compare(key.Prefix(a.Name, ""), key.Prefix(b.Name, ""))
	})
	return selected
}

// kindNames returns the names of the selected kinds. Nil means all kinds, including those that have been removed.
func (s selection) kindNames(kinds *catalog.Catalog) []string {
	seesAllKinds := !slices.ContainsFunc(s.caller.Scopes(identity.Read), limitsKinds)
	if s.kind == "" && !s.managedOnly && s.supporting == nil && seesAllKinds {
		return nil
	}
	names := []string{}
	for _, kind := range s.kinds(kinds) {
		names = append(names, kind.Name)
	}
	return names
}

func limitsKinds(scope identity.Scope) bool { return scope.Kinds != nil }

// keyPatterns returns LIKE patterns for the keys that the caller may read, or nil for all.
func (s selection) keyPatterns() (patterns []string) {
	orAll := func(values []string) []string {
		if values == nil {
			return []string{"%"}
		}
		return values
	}
	for _, scope := range s.caller.Scopes(identity.Read) {
		for _, kind := range orAll(scope.Kinds) {
			patterns = append(patterns, key.New(kind, "", "%"))
			for _, namespace := range orAll(scope.Namespaces) {
				patterns = append(patterns, key.New(kind, namespace, "%"))
			}
		}
	}
	return patterns
}

// namespacesOf returns the selected namespaces in which the caller can see a kind, or nil for all.
func (s selection) namespacesOf(kind string) []string {
	visible := s.caller.Namespaces(kind)
	if visible == nil || s.namespaces == nil {
		return append(visible, s.namespaces...)
	}
	return slices.DeleteFunc(visible, func(namespace string) bool { return !slices.Contains(s.namespaces, namespace) })
}

// prefixes returns the sorted key prefixes of the selected resources. No prefix covers a key that the caller cannot
// see, because a page token holds the last key that was read.
func (s selection) prefixes(listed []*catalog.Kind) (prefixes []string) {
	name := s.fields.Equalities()[nameField]
	for _, kind := range listed {
		switch namespaces := s.namespacesOf(kind.Name); {
		case !kind.Namespaced():
			prefixes = append(prefixes, key.New(kind.Name, "", name))
		case namespaces == nil:
			prefixes = append(prefixes, key.Prefix(kind.Name, ""))
		default:
			for _, namespace := range namespaces {
				prefixes = append(prefixes, key.New(kind.Name, namespace, name))
			}
		}
	}
	slices.Sort(prefixes)
	return prefixes
}

// requiredLabels returns the label selector. For a node's token it also selects only that node's Pods.
func (s selection) requiredLabels() selector.Selector {
	if node := s.caller.OnlyNode(); node != "" {
		return append(selector.Selector{{Key: pod.NodeLabel, Values: []string{node}}}, s.labels...)
	}
	return s.labels
}

// matchesKey reports whether a key matches the selection's kind, namespaces and fields.
func (s selection) matchesKey(k string) bool {
	kind, namespace, name := key.Split(k)
	if s.kind != "" && kind != s.kind {
		return false
	}
	if s.namespaces != nil && namespace != "" && !slices.Contains(s.namespaces, namespace) {
		return false
	}
	return len(s.fields) == 0 || s.fields.Matches(map[string]string{nameField: name, namespaceField: namespace})
}
