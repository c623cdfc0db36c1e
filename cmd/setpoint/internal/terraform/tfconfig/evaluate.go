package tfconfig

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfstate"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

// Unknown stands for a value that could not be evaluated.
type Unknown struct {
	// From may have the placeholders of values that it depends on.
	From string
}

// Source gives expressions the values of resources. It may give a placeholder, which is a string, for any value. The
// placeholders in a result then show where its parts have come from.
type Source interface {
	// Instances returns the attributes of each instance of the resource with an address, by key.
	Instances(address string) map[any]cty.Value
	// Conceal returns what stands for the text of a sensitive variable.
	Conceal(text string) string
	// Encode returns what stands for the result of jsonencode.
	Encode(document any) string
	// Plain replaces the placeholders in a text with their values.
	Plain(text string) string
}

// Evaluator evaluates the blocks of one configuration.
type Evaluator struct {
	config    *Config
	source    Source
	functions map[string]function.Function
	root      *scope
}

// NewEvaluator returns an evaluator that takes the values of resources from a source.
func NewEvaluator(c *Config, source Source) *Evaluator {
	e := &Evaluator{config: c, source: source}
	e.functions = e.allFunctions()
	e.root = e.newScope(c.root)
	return e
}

// Evaluate returns what one instance of a block sets, as a JSON value that may contain Unknown. The block is in the
// module at a path, and has the given schema. A dynamic block whose number is not known is given once.
func (e *Evaluator) Evaluate(b *Block, modules tfstate.ModulePath, key any, schema *exchange.Node) map[string]any {
	s := e.root
	for _, step := range modules {
		s = s.child(step)
	}
	return s.body(b.body, schema, s.repeatOf(b.repetition, key))
}

func (s *scope) body(body hcl.Body, n *exchange.Node, local map[string]cty.Value) map[string]any {
	schema := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "dynamic", LabelNames: []string{"type"}}}}
	native, _ := body.(*hclsyntax.Body)
	for _, m := range n.Members {
		// Older plugins accept blocks for an attribute that is a list of objects.
		if m.Block || native != nil &&
			slices.ContainsFunc(native.Blocks, func(b *hclsyntax.Block) bool { return b.Type == m.Name }) {
			schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: m.Name})
		} else {
			schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: m.Name})
		}
	}
	content, _, _ := body.PartialContent(schema)
	set := map[string]any{}
	for name, attribute := range content.Attributes {
		set[name] = plain(s.evaluate(attribute.Expr, local))
	}
	for _, b := range content.Blocks {
		if b.Type != "dynamic" {
			s.addBlock(set, n.Member(b.Type), b.Body, local)
		} else if m := n.Member(b.Labels[0]); m != nil {
			s.addDynamicBlocks(set, m, b.Body, local)
		}
	}
	return set
}

func (s *scope) addBlock(set map[string]any, m *exchange.Member, body hcl.Body, local map[string]cty.Value) {
	if m.Element == nil {
		set[m.Name] = s.body(body, &m.Node, local)
		return
	}
	list, _ := set[m.Name].([]any)
	set[m.Name] = append(list, s.body(body, m.Element, local))
}

func (s *scope) addDynamicBlocks(set map[string]any, m *exchange.Member, body hcl.Body, local map[string]cty.Value) {
	meta := take(body, "for_each", "iterator")
	iterator := m.Name
	if given := meta.expression("iterator"); given != nil {
		iterator = hcl.ExprAsKeyword(given)
	}
	add := func(key, value cty.Value) {
		inner := maps.Clone(local)
		inner[iterator] = keyAndValue(key, value)
		for _, content := range blocks(meta.rest, "content") {
			s.addBlock(set, m, content.Body, inner)
		}
	}
	collection := s.evaluate(meta.expression("for_each"), local)
	if !isCollection(collection) {
		add(cty.DynamicVal, cty.DynamicVal)
		return
	}
	for key, value := range collection.Elements() {
		add(key, value)
	}
}

// plain converts a value to a JSON value.
func plain(v cty.Value) any {
	switch t := v.Type(); {
	case !v.IsKnown():
		return Unknown{}
	case v.IsNull():
		return nil
	case t == cty.Bool:
		return v.True()
	case t == cty.Number:
		return json.Number(textOf(v))
	case t == cty.String:
		return v.AsString()
	case t.IsMapType() || t.IsObjectType():
		object := map[string]any{}
		for key, member := range v.Elements() {
			object[key.AsString()] = plain(member)
		}
		return object
	case v.CanIterateElements():
		list := []any{}
		for _, element := range v.Elements() {
			list = append(list, plain(element))
		}
		return list
	default:
		return Unknown{}
	}
}
