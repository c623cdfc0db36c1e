// Package tfschema represents a plugin's schema as one tree, in which blocks, nested attributes and plain types are
// handled alike. It converts that tree to JSON Schema, and converts values between the plugin's form and a manifest's.
package tfschema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"google.golang.org/protobuf/proto"

	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
)

// Node describes the type of a value. A node with neither Members nor an Element is a primitive, or has a dynamic type.
type Node struct {
	Type cty.Type
	// Members are the attributes and blocks of an object, sorted by Name.
	Members []*Member
	// Element describes the elements of a list, a set or a map.
	Element *Node
	// Structured is set for blocks and nested attributes, whose members have their own flags such as Required or Computed.
	Structured bool
	// Min and Max bound the length of a list of blocks. Zero is no bound.
	Min, Max int64
}

// Member is an attribute or a block.
type Member struct {
	*Node
	// Name is the plugin's name for the member, and Field is its name in a manifest.
	Name, Field string
	Description string

	Required, Optional, Computed bool
	Sensitive, WriteOnly         bool
	Deprecated                   bool
	// Masking is for a member that may hold a secret, although the plugin does not say so.
	Masking Masking
	// Block is set for a block. An absent collection of blocks is empty rather than null. So is an absent object if group
	// is set.
	Block, group bool
}

// Settable reports whether a configuration may give the member a value.
func (m *Member) Settable() bool { return m.Required || m.Optional }

// Secret reports whether the member's value must come from a Secret.
func (m *Member) Secret() bool { return m.Sensitive || m.WriteOnly }

// Hidden reports whether the member's value must not be shown.
func (m *Member) Hidden() bool { return m.Secret() || m.Masking != Unmasked }

// Absent returns the member's value in a configuration that does not mention it.
func (m *Member) Absent() cty.Value {
	switch {
	case m.group:
		return m.EmptyObject()
	case m.Block && m.Element != nil:
		return m.Collection(nil, nil)
	default:
		return cty.NullVal(m.Type)
	}
}

// EmptyObject returns the object whose members are all absent.
func (n *Node) EmptyObject() cty.Value {
	return n.Build(func(m *Member) cty.Value { return m.Absent() })
}

// Build returns an object in which each member has the value that the function returns for it.
func (n *Node) Build(of func(*Member) cty.Value) cty.Value {
	values := make(map[string]cty.Value, len(n.Members))
	for _, m := range n.Members {
		values[m.Name] = of(m)
	}
	return cty.ObjectVal(values)
}

// Collection returns a list or a set of elements, or a map of entries.
func (n *Node) Collection(elements []cty.Value, entries map[string]cty.Value) cty.Value {
	switch of := n.Element.Type; {
	case n.Type.IsMapType() && len(entries) == 0:
		return cty.MapValEmpty(of)
	case n.Type.IsMapType():
		return cty.MapVal(entries)
	case n.Type.IsSetType() && len(elements) == 0:
		return cty.SetValEmpty(of)
	case n.Type.IsSetType():
		return cty.SetVal(elements)
	case len(elements) == 0:
		return cty.ListValEmpty(of)
	default:
		return cty.ListVal(elements)
	}
}

// MapElements returns a collection with the result of the function for each element of v, which must be known and not
// null.
func (n *Node) MapElements(v cty.Value, of func(key, element cty.Value) cty.Value) cty.Value {
	var elements []cty.Value
	entries := map[string]cty.Value{}
	for key, element := range v.Elements() {
		if n.Type.IsMapType() {
			entries[key.AsString()] = of(key, element)
		} else {
			elements = append(elements, of(key, element))
		}
	}
	return n.Collection(elements, entries)
}

// Member returns the member with a plugin's name, or nil.
func (n *Node) Member(name string) *Member {
	byName := func(m *Member, name string) int { return strings.Compare(m.Name, name) }
	if i, found := slices.BinarySearchFunc(n.Members, name, byName); found {
		return n.Members[i]
	}
	return nil
}

// Single reports whether the node is a list of at most one block.
func (n *Node) Single() bool { return n.Max == 1 }

// HasValue reports whether a value is known and not null.
func HasValue(v cty.Value) bool { return v.IsKnown() && !v.IsNull() }

// Get returns a member of an object, which is null or unknown if the object is.
func Get(object cty.Value, m *Member) cty.Value {
	if object.IsNull() {
		return cty.NullVal(m.Type)
	}
	return object.GetAttr(m.Name)
}

// With returns an object with one member's value changed.
func With(object cty.Value, name string, v cty.Value) cty.Value {
	values := object.AsValueMap()
	values[name] = v
	return cty.ObjectVal(values)
}

// FromBlock reads the schema of a resource type, a data source or a configuration.
func FromBlock(block *pluginv1.Block) (*Node, error) {
	members, err := fromAttributes(block.GetAttributes())
	if err != nil {
		return nil, err
	}
	for _, b := range block.GetBlocks() {
		inner, err := FromBlock(b.GetBlock())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", b.GetName(), err)
		}
		m := &Member{
			Node:        nest(inner, b.GetNesting()),
			Name:        b.GetName(),
			Description: b.GetBlock().GetDescription(),
			Deprecated:  b.GetBlock().GetDeprecated(),
			Required:    b.GetMinItems() > 0,
			Optional:    b.GetMinItems() == 0,
			Block:       true,
			group:       b.GetNesting() == pluginv1.Nesting_NESTING_GROUP,
		}
		switch {
		case m.Element != nil && !m.Type.IsMapType():
			m.Min, m.Max = b.GetMinItems(), b.GetMaxItems()
		case m.Element == nil && m.Type.IsCollectionType():
			// Blocks whose types may differ are encoded together with their types.
			m.Node = &Node{Type: cty.DynamicPseudoType}
		}
		members = append(members, m)
	}
	return object(members, true), nil
}

// FromIdentity reads the schema of a resource identity.
func FromIdentity(schema *pluginv1.IdentitySchema) (*Node, error) {
	block := &pluginv1.Block{}
	for _, a := range schema.GetAttributes() {
		block.Attributes = append(block.Attributes, &pluginv1.Attribute{
			Name: a.GetName(), Type: a.GetType(), Required: a.GetRequired(), Optional: !a.GetRequired(),
		})
	}
	return FromBlock(block)
}

func fromAttributes(all []*pluginv1.Attribute) (members []*Member, err error) {
	for _, a := range all {
		var five pluginv1.Attribute5
		_ = proto.Unmarshal(a.ProtoReflect().GetUnknown(), &five) // They were parsed once already.
		m := &Member{
			Name:        a.GetName(),
			Description: a.GetDescription(),
			Required:    a.GetRequired(),
			Optional:    a.GetOptional(),
			Computed:    a.GetComputed(),
			Sensitive:   a.GetSensitive(),
			WriteOnly:   a.GetWriteOnly() || five.GetWriteOnly(),
			Deprecated:  a.GetDeprecated(),
		}
		if a.GetNested() != nil {
			var inner []*Member
			inner, err = fromAttributes(a.GetNested().GetAttributes())
			m.Node = nest(object(inner, true), a.GetNested().GetNesting())
		} else {
			var t cty.Type
			if err = t.UnmarshalJSON(a.GetType()); err == nil {
				m.Node = fromType(t.WithoutOptionalAttributesDeep())
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.GetName(), err)
		}
		members = append(members, m)
	}
	return members, nil
}

func nest(inner *Node, nesting pluginv1.Nesting) *Node {
	var t cty.Type
	switch nesting {
	case pluginv1.Nesting_NESTING_LIST:
		t = cty.List(inner.Type)
	case pluginv1.Nesting_NESTING_SET:
		t = cty.Set(inner.Type)
	case pluginv1.Nesting_NESTING_MAP:
		t = cty.Map(inner.Type)
	default:
		return inner
	}
	if t.HasDynamicTypes() {
		return &Node{Type: t}
	}
	return &Node{Type: t, Element: inner, Structured: true}
}

func fromType(t cty.Type) *Node {
	switch {
	case t.IsObjectType():
		var members []*Member
		for _, name := range slices.Sorted(maps.Keys(t.AttributeTypes())) {
			members = append(members, &Member{Node: fromType(t.AttributeType(name)), Name: name, Optional: true})
		}
		return object(members, false)
	case t.IsCollectionType() && !t.HasDynamicTypes():
		return &Node{Type: t, Element: fromType(t.ElementType())}
	default:
		return &Node{Type: t}
	}
}

func object(members []*Member, structured bool) *Node {
	slices.SortFunc(members, func(a, b *Member) int { return strings.Compare(a.Name, b.Name) })
	types := make(map[string]cty.Type, len(members))
	spellings := make(map[string]int, len(members))
	for _, m := range members {
		types[m.Name] = m.Type
		m.Field = CamelCase(m.Name)
		spellings[m.Field]++
	}
	for _, m := range members {
		if spellings[m.Field] > 1 {
			m.Field = m.Name
		}
	}
	return &Node{Type: cty.Object(types), Members: members, Structured: structured}
}

// CamelCase turns cidr_block into cidrBlock.
func CamelCase(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}
