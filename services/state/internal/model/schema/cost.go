package schema

import (
	"errors"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The cost of a validation is about the number of times that a subschema is applied to a value. References can make it
// exponential in the size of a schema, and recursion in the depth of a document.
const (
	// maxCostOfValue is the most that a subschema may cost for a value without members.
	maxCostOfValue = 10_000
	// maxCostOfSchema is the most that all subschemas together may cost for such a value.
	maxCostOfSchema = 2_000_000
	// A document may cost baseCost, and costPerValue for each of its values.
	baseCost     = 100_000
	costPerValue = 20
	// unitSize is the number of enum values, or of bytes that are matched against a pattern, that count as one.
	unitSize = 32
)

// CheckCost refuses a schema that would be too costly even for the smallest document.
func (s *Schema) CheckCost() error {
	all := []*jsonschema.Schema{s.compiled}
	seen := map[*jsonschema.Schema]bool{s.compiled: true}
	total := 0
	var dynamic, embedded bool
	for i := 0; i < len(all); i++ {
		c := costCounter{left: maxCostOfValue}
		c.apply(all[i], nil, nil)
		if total += maxCostOfValue - c.left; c.left < 0 || total > maxCostOfSchema {
			return errors.New("is past the cost limit, because its allOf, anyOf, oneOf and $ref apply too many schemas " +
				"to one value; refer to each definition only once for a value")
		}
		dynamic = dynamic || all[i].DynamicRef != nil
		embedded = embedded || i > 0 && all[i].ID != ""
		for _, sub := range slices.Concat(forSameValue(all[i]), forMembers(all[i]), forElements(all[i])) {
			if !seen[sub] {
				seen[sub] = true
				all = append(all, sub)
			}
		}
	}
	if dynamic && embedded {
		return errors.New("has both $dynamicRef and a nested $id, so its cost cannot be limited; use $ref")
	}
	return nil
}

// tooCostly reports whether validating doc would be past the cost limit. It takes no longer than that limit allows.
func (s *Schema) tooCostly(doc any) bool {
	c := costCounter{left: baseCost + costPerValue*countValues(doc)}
	c.apply(s.compiled, doc, nil)
	return c.left < 0
}

func countValues(v any) int {
	count := 1
	switch v := v.(type) {
	case string:
		count += len(v) / unitSize
	case []any:
		for _, element := range v {
			count += countValues(element)
		}
	case map[string]any:
		for _, member := range v {
			count += countValues(member)
		}
	}
	return count
}

// costCounter walks a document as the validator would if it took every branch.
type costCounter struct{ left int }

// apply counts the cost of a schema, which may be nil, for a value. Outer has the schemas that led to it for the same
// value. The validator stops at such a cycle too.
func (c *costCounter) apply(s *jsonschema.Schema, v any, outer []*jsonschema.Schema) {
	if s == nil || c.left < 0 || slices.Contains(outer, s) {
		return
	}
	c.left -= 1 + len(outer)/unitSize
	if s.Enum != nil {
		c.left -= len(s.Enum.Values) / unitSize
	}
	for _, sub := range forSameValue(s) {
		c.apply(sub, v, append(outer, s))
	}
	switch v := v.(type) {
	case string:
		if s.Pattern != nil {
			c.left -= len(v) / unitSize * (1 + len(s.Pattern.String())/(8*unitSize))
		}
	case []any:
		for _, sub := range forElements(s) {
			for _, element := range v {
				c.apply(sub, element, nil)
			}
		}
	case map[string]any:
		for name, member := range v {
			c.applyToMember(s, name, member)
		}
	}
}

func (c *costCounter) applyToMember(s *jsonschema.Schema, name string, member any) {
	if c.left -= len(s.PatternProperties); c.left < 0 {
		return
	}
	c.apply(s.PropertyNames, name, nil)
	c.apply(s.Properties[name], member, nil)
	for pattern, sub := range s.PatternProperties {
		if pattern.MatchString(name) {
			c.apply(sub, member, nil)
		}
	}
	if s.Properties[name] == nil {
		additional, _ := s.AdditionalProperties.(*jsonschema.Schema)
		c.apply(additional, member, nil)
		c.apply(s.UnevaluatedProperties, member, nil)
	}
}

// forSameValue returns the subschemas that may apply to the same value as s.
func forSameValue(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, present(s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else))
	if s.DynamicRef != nil {
		all = append(all, s.DynamicRef.Ref)
	}
	for _, dependency := range s.Dependencies {
		sub, _ := dependency.(*jsonschema.Schema)
		all = append(all, present(sub)...)
	}
	return slices.AppendSeq(all, maps.Values(s.DependentSchemas))
}

// forMembers returns the subschemas that may apply to the members of an object, or to their names.
func forMembers(s *jsonschema.Schema) []*jsonschema.Schema {
	additional, _ := s.AdditionalProperties.(*jsonschema.Schema)
	all := present(additional, s.UnevaluatedProperties, s.PropertyNames)
	return slices.AppendSeq(slices.AppendSeq(all, maps.Values(s.Properties)), maps.Values(s.PatternProperties))
}

// forElements returns the subschemas that may apply to the elements of a list.
func forElements(s *jsonschema.Schema) []*jsonschema.Schema {
	// Drafts before 2020-12 use Items for both PrefixItems and Items2020.
	one, _ := s.Items.(*jsonschema.Schema)
	each, _ := s.Items.([]*jsonschema.Schema)
	additional, _ := s.AdditionalItems.(*jsonschema.Schema)
	return slices.Concat(s.PrefixItems, each, present(one, additional, s.Items2020, s.UnevaluatedItems, s.Contains))
}

// present returns the schemas that are not nil.
func present(schemas ...*jsonschema.Schema) (all []*jsonschema.Schema) {
	for _, s := range schemas {
		if s != nil {
			all = append(all, s)
		}
	}
	return all
}
