package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/mapping"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

var (
	// nameAttribute matches the attributes by which a spec may name an existing external resource.
	nameAttribute = regexp.MustCompile(`(^|_)(name|filename|path|key|bucket|identifier|id|arn|url|` +
		`alias|domain|email|hostname|repository|slug|username)$`)
	optionalPart = regexp.MustCompile(`\[[^\[\]]*\]`)
)

// IsNameAttribute reports whether a top-level attribute looks as if it named an external resource.
func IsNameAttribute(m *tfschema.Member) bool {
	return m.Settable() && !m.Hidden() && nameAttribute.MatchString(m.Name)
}

// Lookup is a mapping's lookup that has been checked against the type's schema.
type Lookup struct {
	mapping.Lookup
	// IDIsName says that the id has all of the Names in it.
	IDIsName bool
	// Absence tells which results of the lookup mean "not found".
	Absence Absence
	// Exceptions matches the specs that cannot be looked up.
	Exceptions Conditions
	// Probe is nil unless the lookup has freeIfEmpty.
	Probe *Probe
	// Optional marks a lookup from package crossplane. The target refuses duplicates, so a create may go ahead if it
	// fails.
	Optional bool
}

// Absence tells when an import or a read has found nothing, although the plugin does not say so.
type Absence struct {
	// Error may be nil.
	Error *regexp.Regexp
	State Conditions
}

// Conditions has a pattern for the text of each of some attributes.
type Conditions map[string]*regexp.Regexp

// Match reports whether there are conditions, and a value meets them all.
func (c Conditions) Match(t *plugin.Type, v cty.Value) bool {
	for name, pattern := range c {
		if !pattern.MatchString(t.Member(name).Text(v.GetAttr(name))) {
			return false
		}
	}
	return len(c) > 0
}

func compileConditions(t *plugin.Type, patterns map[string]string) (c Conditions, err error) {
	c = Conditions{}
	for _, name := range slices.Sorted(maps.Keys(patterns)) {
		if err := checkAttributes(t.Node, name); err != nil {
			return nil, err
		}
		if c[name], err = regexp.Compile(patterns[name]); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func compileAbsence(t *plugin.Type, notFound string, absentWhen map[string]string) (a Absence, err error) {
	a.State, err = compileConditions(t, absentWhen)
	if err == nil && notFound != "" {
		a.Error, err = regexp.Compile(notFound)
	}
	return a, err
}

// placeholders returns the attributes that a template has in braces.
func placeholders(template string) (names []string) {
	for _, match := range placeholder.FindAllString(template, -1) {
		names = append(names, strings.Trim(match, "{}"))
	}
	return names
}

func newLookup(t *plugin.Type, rule mapping.Lookup, source *plugin.Type) (l *Lookup, err error) {
	l = &Lookup{Lookup: rule}
	inID := placeholders(rule.Import + rule.Read)
	if source != nil {
		if err := checkAttributes(source.Node, inID...); err != nil {
			return nil, err
		}
		inID = nil
	}
	if len(l.Names) == 0 {
		l.Names = inID
		l.IDIsName = true
	}
	for _, name := range slices.Concat(l.Names, inID) {
		if err := checkAttributes(t.Node, name); err != nil {
			return nil, err
		}
		if m := t.Member(name); m.Hidden() || !m.Settable() {
			return nil, errors.New("the mapping's lookup may use only attributes that can be set and are not sensitive")
		}
	}
	switch {
	case len(l.Names) == 0:
		return nil, errors.New("the mapping's lookup needs names, or an import or a read with attributes in braces")
	case rule.Read != "" && rule.Import+rule.DataSource != "":
		return nil, errors.New("the mapping's lookup has a read, and so can have no import or dataSource")
	case rule.FreeIfEmpty != nil && l.CanLookUp():
		return nil, errors.New("the mapping's lookup has freeIfEmpty, and so can have no import, read or dataSource")
	case rule.NoImport && rule.Import != "":
		return nil, errors.New("the mapping's lookup has both import and noImport")
	case (rule.Read != "" || rule.DataSource != "") && !hasID(t):
		return nil, errors.New("the mapping's lookup by read or dataSource needs a type with an id")
	case rule.DataSource != "" && !AcceptsNames(source, t, l.Names):
		return nil, fmt.Errorf("the plugin has no data source %s that takes the lookup's names and returns an id",
			rule.DataSource)
	}
	if l.Exceptions, err = compileConditions(t, rule.Unless); err != nil {
		return nil, err
	}
	l.Absence, err = compileAbsence(t, rule.NotFound, rule.AbsentWhen)
	return l, err
}

func hasID(t *plugin.Type) bool { return t.Member("id") != nil && t.Member("id").Type == cty.String }

// AcceptsNames reports whether a data source, which may be nil, returns an id for some attributes of a type and
// needs no others.
func AcceptsNames(source, t *plugin.Type, names []string) bool {
	if source == nil || !hasID(source) {
		return false
	}
	for _, name := range names {
		if m := source.Member(name); m == nil || !m.Settable() || !m.Type.Equals(t.Member(name).Type) {
			return false
		}
	}
	return !slices.ContainsFunc(source.Members, func(m *tfschema.Member) bool {
		return m.Required && !slices.Contains(names, m.Name)
	})
}

// ID returns the id to import or read for a state or a plan. It is "" if a value is missing.
func (l *Lookup) ID(t *plugin.Type, v cty.Value) string {
	text := func(name string) string { return t.Member(name).Text(v.GetAttr(name)) }
	lacksValue := func(template string) bool {
		return slices.ContainsFunc(placeholders(template), func(name string) bool { return text(name) == "" })
	}
	template := optionalPart.ReplaceAllStringFunc(cmp.Or(l.Import, l.Read), func(part string) string {
		if lacksValue(part) {
			return ""
		}
		return strings.Trim(part, "[]")
	})
	if lacksValue(template) {
		return ""
	}
	return expand(template, t, v)
}

// BindsByName reports whether a resource's identity is the name of its external resource rather than the id.
func (l *Lookup) BindsByName() bool { return l != nil && (l.NoImport || !l.CanLookUp()) }

// CanLookUp reports whether the lookup has an import, a read or a data source, rather than only names.
func (l *Lookup) CanLookUp() bool { return l.Import+l.Read+l.DataSource != "" }

// prepareLookup works out whether a create could overwrite something, and how to look first.
func (k *Kind) prepareLookup(t *plugin.Type, sources map[string]*pluginv1.Schema) (err error) {
	k.Source = func() (*plugin.Type, error) { return nil, nil }
	if k.FoundByName() {
		return nil
	}
	rule := k.Rule.Lookup
	traits := k.Described.GetTraits()
	if rule == nil {
		traits.CreateMayOverwrite, err = k.mayOverwrite(t)
		if traits.GetCreateMayOverwrite() {
			k.useSource(k.TypeName, sources)
		}
		return err
	}
	traits.CreateMayOverwrite = true
	k.useSource(rule.DataSource, sources)
	source, err := k.Source()
	if err != nil {
		return err
	}
	if k.Lookup, err = newLookup(t, *rule, source); err != nil {
		return err
	}
	k.Lookup.Probe, err = newProbe(t, rule.FreeIfEmpty, sources)
	return err
}

func (k *Kind) useSource(name string, sources map[string]*pluginv1.Schema) {
	if sources[name] != nil {
		k.Source = lazyArguments(name, sources[name])
	}
}

// mayOverwrite reports whether the create of a type without a lookup may overwrite something, and sets Overwrites.
func (k *Kind) mayOverwrite(t *plugin.Type) (bool, error) {
	if refuses := k.Rule.RefusesDuplicates; refuses != nil {
		k.Overwrites = !*refuses
		return k.Overwrites, nil
	}
	for _, pattern := range k.Plugin.Mapping.Overwrites {
		matches, err := path.Match(pattern, k.TypeName)
		if err != nil {
			return false, fmt.Errorf("the mapping's pattern %q: %w", pattern, err)
		}
		k.Overwrites = k.Overwrites || matches
	}
	return k.Overwrites || !k.Plugin.Mapping.RefusesDuplicates && slices.ContainsFunc(t.Members, IsNameAttribute), nil
}
