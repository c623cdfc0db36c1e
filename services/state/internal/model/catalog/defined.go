package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

// definitionSpec is the spec of a KindDefinition.
type definitionSpec struct {
	APIVersion, Kind, Description string
	Schema                        json.RawMessage
	PrinterColumns                []struct{ Name, Path string }
	Children, Related             []kindName
	Controller                    *struct {
		Provider string
		Config   json.RawMessage
	}
}

type kindName struct{ APIVersion, Kind string }

// FromDefinition returns the kind that a KindDefinition registers, given its name and a spec that has passed schema
// validation. If the definition is invalid, the error has the manifest path of the problem.
func FromDefinition(name, spec string) (*Kind, *jsondoc.Error) {
	var d definitionSpec
	if err := json.Unmarshal([]byte(spec), &d); err != nil {
		return nil, &jsondoc.Error{Path: "spec", Problem: err.Error()}
	}
	plural, group, _ := strings.Cut(name, ".")
	wanted, _ := manifest.SplitAPIVersion(d.APIVersion)
	if wanted != "" && (group != wanted || !pluralPattern.MatchString(plural)) {
		example := pluralOf(d.Kind) + "." + wanted
		return nil, &jsondoc.Error{
			Path: "metadata.name", Problem: "must be the kind's plural and its group, as in " + example,
		}
	}
	kind, err := named(d.APIVersion, d.Kind, plural)
	if err != nil {
		return nil, &jsondoc.Error{Path: "spec", Problem: err.Error()}
	}
	kind.Class = apiv1.KindClass_KIND_CLASS_EXTERNAL
	kind.Definition = name
	kind.Description = d.Description
	doc, err := jsondoc.ParseDepth(cmp.Or(string(d.Schema), emptyObjectSchema), schema.MaxDepth)
	if err != nil {
		return nil, &jsondoc.Error{Path: "spec.schema", Problem: err.Error()}
	}
	if problem := schema.Lint(doc); problem != nil {
		return nil, &jsondoc.Error{Path: fieldpath.Join("spec.schema", problem.Path), Problem: problem.Problem}
	}
	closeObjects(doc)
	kind.SpecSchema = jsondoc.Encode(doc)
	for i, c := range d.PrinterColumns {
		column, err := columnOf(c.Name, c.Path)
		if err != nil {
			return nil, &jsondoc.Error{Path: fieldpath.Index("spec.printerColumns", i), Problem: err.Error()}
		}
		kind.Columns = append(kind.Columns, column)
	}
	record := &storev1.KindRecord{Kind: kind, Children: wireNames(d.Children), Related: wireNames(d.Related)}
	if d.Controller != nil {
		kind.Class = apiv1.KindClass_KIND_CLASS_COMPOSITE
		kind.Provider = d.Controller.Provider
		record.Config = cmp.Or(string(d.Controller.Config), "{}")
	} else if len(d.Children)+len(d.Related) > 0 {
		return nil, &jsondoc.Error{
			Path: "spec.controller", Problem: "is required for a kind that has children or related resources",
		}
	}
	k := newKind(record)
	if err := k.CheckSchema(); err != nil {
		return nil, &jsondoc.Error{Path: "spec.schema", Problem: err.Error()}
	}
	return k, nil
}

func wireNames(names []kindName) (wire []*providerv1.KindName) {
	for _, n := range names {
		wire = append(wire, &providerv1.KindName{ApiVersion: n.APIVersion, Kind: n.Kind})
	}
	return wire
}

// columnOf validates a column. It also accepts a path with a leading dot, as Kubernetes writes it.
func columnOf(name, path string) (*apiv1.Column, error) {
	path = strings.TrimPrefix(path, ".")
	if _, err := fieldpath.Parse(path); err != nil || name == "" || path == "" {
		return nil, errors.New("a column needs a name, and a path such as status.readyReplicas")
	}
	return &apiv1.Column{Name: name, Path: path}, nil
}

// closeObjects makes unknown fields an error wherever a schema lists an object's properties and does not say whether
// others are allowed.
func closeObjects(v any) {
	s, _ := v.(map[string]any)
	open := false
	// With any of these, other schemas may list further properties.
	for _, keyword := range []string{
		"additionalProperties", "unevaluatedProperties", "x-kubernetes-preserve-unknown-fields",
		"$ref", "allOf", "anyOf", "oneOf", "if",
	} {
		open = open || s[keyword] != nil
	}
	if s["properties"] != nil && !open {
		s["additionalProperties"] = false
	}
	for _, keyword := range []string{"properties", "patternProperties", "$defs", "definitions"} {
		members, _ := s[keyword].(map[string]any)
		for _, member := range members {
			closeObjects(member)
		}
	}
	for _, keyword := range []string{"items", "additionalProperties"} {
		if s[keyword] != nil {
			closeObjects(s[keyword])
		}
	}
}

// CheckSchema returns an error if the kind's schema does not compile or rejects its own defaults.
func (k *Kind) CheckSchema() error {
	s, err := k.Schema()
	if err != nil || !k.Defaulted() {
		return err
	}
	if err := s.CheckCost(); err != nil {
		return err
	}
	defaults := map[string]any{}
	s.Shape.FillDefaults(defaults)
	for _, problem := range s.Check(defaults, nil) {
		if _, isDefault := jsondoc.Lookup(defaults, problem.Path); isDefault && problem.Path != "" {
			return fmt.Errorf("the default of %s %s", problem.Path, problem.Problem)
		}
	}
	return nil
}

// Definition returns a composite kind in the form that is sent to its provider.
func (k *Kind) Definition() *providerv1.Definition {
	kind := k.Record.GetKind()
	return &providerv1.Definition{Config: k.Record.GetConfig(), Kind: &providerv1.CompositeKind{
		ApiVersion: k.APIVersion(), Kind: kind.GetKind(), Plural: kind.GetPlural(), SpecSchema: kind.GetSpecSchema(),
		Children: k.Record.GetChildren(), Related: k.Record.GetRelated(),
	}}
}

// NameOf returns the full name of a kind that a definition lists.
func NameOf(listed *providerv1.KindName) string {
	group, _ := manifest.SplitAPIVersion(listed.GetApiVersion())
	return manifest.KindName(group, listed.GetKind())
}

// fixedPolicies implements Kind.FixedPolicies.
func fixedPolicies(config string) string {
	var found []string
	var fixed func(path string, v any) bool
	fixed = func(path string, v any) bool {
		all := true
		list, _ := v.([]any)
		for i, element := range list {
			all = fixed(fieldpath.Index(path, i), element) && all
		}
		object, _ := v.(map[string]any)
		for name, member := range object {
			if name == "deletionPolicy" {
				found = append(found, path+"="+jsondoc.Encode(member))
				all = all && (member == Delete || member == "Orphan")
			}
			all = fixed(fieldpath.Key(path, name), member) && all && name != "managementPolicies"
		}
		return all
	}
	if doc, err := jsondoc.Parse(config); err != nil || !fixed("", doc) {
		return ""
	}
	slices.Sort(found)
	return strings.Join(found, "\n")
}
