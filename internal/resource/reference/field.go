package reference

import (
	"slices"
	"strings"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

var fieldSuffixes = []string{"Ref", "Refs", "Selector"}

// IsFieldName reports whether a member is named like one that stands for a reference, as vpcIdRef is.
func IsFieldName(name string) bool {
	return !strings.HasSuffix(name, "SecretRef") &&
		slices.ContainsFunc(fieldSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// FieldRule returns the rule for a member such as vpcIdRef, or nil, and the field that the member stands for. Blocks
// has the names of the blocks that lead to the member's object, each followed by a dot. Lookup describes a field of
// that object.
func FieldRule(
	rules []*providerv1.ReferenceField, blocks, name string, lookup func(field string) (settable, isList bool),
) (*providerv1.ReferenceField, string) {
	for _, suffix := range fieldSuffixes {
		stem, found := strings.CutSuffix(name, suffix)
		if !found {
			continue
		}
		for _, rule := range rules {
			field := rule.GetField()[strings.LastIndex(rule.GetField(), ".")+1:]
			if !slices.Contains(rule.GetStems(), stem) || !rule.GetAnywhere() && rule.GetField() != blocks+field {
				continue
			}
			if settable, isList := lookup(field); settable && (suffix == "Selector" || isList == (suffix == "Refs")) {
				return rule, field
			}
		}
	}
	return nil, ""
}
