package upjet

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/reference"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// The members of a spec that have fields.
const (
	ForProvider  = "forProvider"
	InitProvider = "initProvider"
)

// Source is a managed resource, together with what is known of its type.
type Source struct {
	*exchange.Managed
	Root      *tfschema.Node
	Spellings *providerv1.Spellings
	// LeftOut has the names of the Options that the spec is not to have.
	LeftOut map[string]bool
}

// Spec is what the kind accepts of a Source's spec.
type Spec struct {
	// Written has forProvider and initProvider, in their spelling.
	Written map[string]any
	// Values has the fields of both as a provider gets them: without references, and with the values of Secrets.
	// Own has only those of forProvider.
	Values, Own map[string]any
	References  []exchange.Reference
	// Ignored has the paths that initProvider sets in lists of several blocks. Setpoint takes those in ignoreFields.
	Ignored []string
	// Options are the fields that could be left out, and Unknown has the paths of those that the kind does not have.
	Options []Option
	Unknown []string
	// Missing has the keys of Secrets that are not known, by the top-level field that needs them.
	Missing map[string][]string
}

// Option is an optional field, in all the blocks that have it.
type Option struct {
	// Name has the fields that lead to it, joined by dots. Top is the plugin's name for the first.
	Name, Top string
	// Blank says that it has only empty or zero values, as late initialisation gives it.
	Blank bool
}

// place is where an object is in a spec.
type place struct {
	path string
	// blocks has the fields that lead to it, each followed by a dot. top is the first, or nil at the top.
	blocks string
	top    *tfschema.Member
}

type reader struct {
	Source
	Spec
}

// Read reads the spec.
func (s Source) Read() *Spec {
	r := &reader{s, Spec{Written: map[string]any{}, Missing: map[string][]string{}}}
	fields, initial := r.Renamed(s.ForProvider), r.Renamed(s.InitProvider)
	r.takeOutLists(fields, initial)
	written, own := r.object(s.Root, fields, place{path: ForProvider})
	writtenInitial, initialValues := r.object(s.Root, initial, place{path: InitProvider})
	r.Written[ForProvider], r.Own = written, own
	if len(writtenInitial) > 0 {
		r.Written[InitProvider] = writtenInitial
	}
	r.Values, _ = Complete(own, initialValues).(map[string]any)
	slices.SortStableFunc(r.Options, func(a, b Option) int {
		// Of two that conflict, the one with the longer name is usually derived, as availabilityZoneId is.
		return cmp.Or(rank(b.Blank)-rank(a.Blank), len(b.Name)-len(a.Name))
	})
	return &r.Spec
}

func rank(first bool) int {
	if first {
		return 1
	}
	return 0
}

// Renamed returns a copy of some fields, in which those with a former name have the current one.
func (s Source) Renamed(fields map[string]any) map[string]any {
	renamed := map[string]any{}
	maps.Copy(renamed, fields)
	for former, current := range s.Spellings.GetRenamed() {
		if v := fields[former]; v != nil && memberOf(s.Root, former) == nil {
			delete(renamed, former)
			renamed[current] = Complete(fields[current], v)
		}
	}
	return renamed
}

// takeOutLists removes the lists of several blocks from initProvider if forProvider has them too.
func (r *reader) takeOutLists(own, initial map[string]any) {
	for _, field := range slices.Sorted(maps.Keys(initial)) {
		blocks, _ := initial[field].([]any)
		owned, _ := own[field].([]any)
		if m := memberOf(r.Root, field); m == nil || !hasBlocks(m.Node) || owned == nil || max(len(blocks), len(owned)) < 2 {
			continue
		}
		delete(initial, field)
		own[field] = Complete(owned, blocks)
		for i, block := range blocks[:min(len(blocks), len(owned))] {
			members, _ := block.(map[string]any)
			declared, _ := owned[i].(map[string]any)
			for _, name := range slices.Sorted(maps.Keys(members)) {
				if path := fieldpath.Key(field+"[*]", name); declared[name] == nil && !slices.Contains(r.Ignored, path) {
					r.Ignored = append(r.Ignored, path)
				}
			}
		}
	}
}

func (r *reader) object(n *tfschema.Node, given map[string]any, at place) (written, values map[string]any) {
	written, values = map[string]any{}, map[string]any{}
	references := map[string]*exchange.Reference{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		v, m := given[name], memberOf(n, name)
		secret := memberOf(n, strings.TrimSuffix(name, "SecretRef"))
		switch rule, field := r.referenceField(n, at, name); {
		case v == nil:
		case m != nil:
			r.member(m, v, at, written, values)
		case secret != nil && secret.Settable():
			if !r.LeftOut[at.blocks+secret.Field] {
				written[name] = v
				r.secret(secret, v, at, values)
			}
		case rule != nil:
			written[name] = v
			addReference(references, at, name, memberOf(n, field), rule)
		case at.top == nil && r.Spellings.GetGenerators()[name] != "":
			field := r.Spellings.GetGenerators()[name]
			if given[field+"SecretRef"] != nil && !r.LeftOut[field] {
				written[name] = v
			}
		// Without its rule, a reference has nothing to add to the value that is beside it.
		case !isBlank(v) && !reference.IsFieldName(name):
			r.Unknown = append(r.Unknown, fieldpath.Key(at.path, name))
		}
	}
	for _, field := range slices.Sorted(maps.Keys(references)) {
		r.References = append(r.References, *references[field])
	}
	return written, values
}

// member adds a member's value to those of its object.
func (r *reader) member(m *tfschema.Member, v any, at place, written, values map[string]any) {
	name := at.blocks + m.Field
	if !m.Settable() || r.LeftOut[name] {
		return
	}
	inner := place{path: fieldpath.Key(at.path, m.Field), blocks: name + ".", top: cmp.Or(at.top, m)}
	w, value := r.value(m.Node, v, inner)
	if value == nil {
		r.Unknown = append(r.Unknown, inner.path)
		return
	}
	written[m.Field], values[m.Field] = w, value
	switch i := slices.IndexFunc(r.Options, func(o Option) bool { return o.Name == name }); {
	case m.Required:
	case i < 0:
		r.Options = append(r.Options, Option{Name: name, Top: inner.top.Name, Blank: isBlank(v)})
	case !isBlank(v):
		r.Options[i].Blank = false
	}
}

// value returns nil for a value that does not have the node's type.
func (r *reader) value(n *tfschema.Node, v any, at place) (written, value any) {
	object, isObject := v.(map[string]any)
	list, isList := v.([]any)
	switch {
	case n.Type.IsObjectType() && isObject:
		return r.object(n, object, at)
	case n.Type.IsObjectType() && len(list) == 1:
		return r.value(n, list[0], at)
	case hasBlocks(n) && isObject:
		return r.object(n.Element, object, at)
	case hasBlocks(n) && isList:
		allWritten, values := make([]any, len(list)), make([]any, len(list))
		for i, element := range list {
			block, _ := element.(map[string]any)
			allWritten[i], values[i] = r.object(n.Element, block, place{fieldpath.Index(at.path, i), at.blocks, at.top})
		}
		return allWritten, values
	}
	converted := n.Reveal(State(n, v))
	return converted, converted
}

// secret adds the value of a SecretRef to those of its object.
func (r *reader) secret(m *tfschema.Member, v any, at place, values map[string]any) {
	refs, isList := v.([]any)
	if !isList {
		refs = []any{v}
	}
	var found []any
	for _, element := range refs {
		ref, _ := element.(map[string]any)
		key, _ := ref["key"].(string)
		name, top := exchange.SecretName(ref), cmp.Or(at.top, m).Field
		switch value, known := r.Secrets[name][key]; {
		case known:
			found = append(found, value)
		case key == "" && r.Secrets[name] != nil:
			all := map[string]any{}
			for key, value := range r.Secrets[name] {
				all[key] = value
			}
			found = append(found, all)
		case key == "":
			r.Missing[top] = append(r.Missing[top], "the Secret "+strings.TrimPrefix(name, "/"))
		default:
			r.Missing[top] = append(r.Missing[top], "the key "+key+" of the Secret "+strings.TrimPrefix(name, "/"))
		}
	}
	switch {
	case len(found) < len(refs):
	case isList:
		values[m.Field] = found
	default:
		values[m.Field] = found[0]
	}
}

// referenceField returns the rule for a member such as vpcIdRef, or nil, and the field that the member stands for.
func (r *reader) referenceField(n *tfschema.Node, at place, name string) (*providerv1.ReferenceField, string) {
	return reference.FieldRule(r.Spellings.GetReferences(), at.blocks, name, func(field string) (settable, isList bool) {
		m := memberOf(n, field)
		return m != nil && m.Settable(), m != nil && m.Type != cty.String
	})
}

func addReference(
	all map[string]*exchange.Reference, at place, name string, m *tfschema.Member, rule *providerv1.ReferenceField,
) {
	if all[m.Field] == nil {
		all[m.Field] = &exchange.Reference{
			In: at.path, Field: m.Field, Set: m.Type.IsSetType(),
			Kind: rule.GetKind(), Path: rule.GetPath(), Prefix: rule.GetPrefix(),
		}
	}
	if strings.HasSuffix(name, "Selector") {
		all[m.Field].Selector = name
	} else {
		all[m.Field].Ref = name
	}
}

func isBlank(v any) bool {
	switch v := v.(type) {
	case []any:
		return !slices.ContainsFunc(v, func(element any) bool { return !isBlank(element) })
	case map[string]any:
		return isBlank(slices.Collect(maps.Values(v)))
	default:
		return v == nil || v == "" || v == false || v == json.Number("0")
	}
}
