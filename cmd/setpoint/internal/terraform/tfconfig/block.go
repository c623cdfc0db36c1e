package tfconfig

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Block is a resource, data or provider block.
type Block struct {
	// IgnoreChanges has the paths in ignore_changes. IgnoreAll says that it is "all".
	IgnoreChanges [][]string
	IgnoreAll     bool
	// PreventDestroy is also true if its value cannot be evaluated.
	PreventDestroy bool
	// Unsupported has the names of the blocks and arguments that Setpoint has no counterpart of.
	Unsupported []string

	repetition
	// body lacks the meta-arguments.
	body hcl.Body
}

// repetition has the expressions of count and for_each, which may be nil.
type repetition struct{ count, forEach hcl.Expression }

func readResource(body hcl.Body) *Block {
	meta := take(body, "count", "for_each", "provider", "depends_on")
	content, rest, _ := meta.rest.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "lifecycle"}, {Type: "connection"}, {Type: "provisioner", LabelNames: []string{"type"}},
	}})
	b := &Block{repetition: meta.repetition(), body: rest}
	for _, inner := range content.Blocks {
		switch inner.Type {
		case "provisioner":
			b.Unsupported = append(b.Unsupported, "provisioner "+inner.Labels[0])
		case "lifecycle":
			b.readLifecycle(inner.Body)
		}
	}
	return b
}

func (b *Block) readLifecycle(body hcl.Body) {
	meta := take(body, "ignore_changes", "prevent_destroy", "create_before_destroy", "replace_triggered_by")
	isSet := func(name string) bool {
		return meta.attributes[name] != nil && !constant(meta.expression(name)).RawEquals(cty.False)
	}
	b.PreventDestroy = isSet("prevent_destroy")
	for _, name := range []string{"create_before_destroy", "replace_triggered_by"} {
		if isSet(name) {
			b.Unsupported = append(b.Unsupported, name)
		}
	}
	for _, name := range []string{"precondition", "postcondition"} {
		if len(blocks(meta.rest, name)) > 0 {
			b.Unsupported = append(b.Unsupported, name)
		}
	}
	ignored := meta.expression("ignore_changes")
	if ignored == nil {
		return
	}
	entries, _ := hcl.ExprList(ignored)
	b.IgnoreAll = hcl.ExprAsKeyword(ignored) == "all"
	for _, entry := range entries {
		traversal, problems := hcl.RelTraversalForExpr(entry)
		switch quoted := constantText(entry); {
		case !problems.HasErrors():
			b.IgnoreChanges = append(b.IgnoreChanges, stepsOf(traversal))
		case quoted == "*":
			b.IgnoreAll = true
		default:
			// Older configurations quote the names.
			b.IgnoreChanges = append(b.IgnoreChanges, []string{quoted})
		}
	}
}

// stepsOf returns the names and keys of a traversal as text.
func stepsOf(traversal hcl.Traversal) (steps []string) {
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			steps = append(steps, step.Name)
		case hcl.TraverseAttr:
			steps = append(steps, step.Name)
		case hcl.TraverseIndex:
			steps = append(steps, textOf(step.Key))
		}
	}
	return steps
}

// arguments are some attributes of a body, and the rest of it.
type arguments struct {
	attributes hcl.Attributes
	rest       hcl.Body
}

// take separates the named attributes from a body. Like the rest of this package, it leaves mistakes for Terraform to
// report.
func take(body hcl.Body, names ...string) arguments {
	schema := &hcl.BodySchema{}
	for _, name := range names {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	content, rest, _ := body.PartialContent(schema)
	return arguments{content.Attributes, rest}
}

// expression returns nil for an attribute that is not set.
func (a arguments) expression(name string) hcl.Expression {
	if a.attributes[name] == nil {
		return nil
	}
	return a.attributes[name].Expr
}

func (a arguments) text(name string) string { return constantText(a.expression(name)) }

func (a arguments) repetition() repetition {
	return repetition{a.expression("count"), a.expression("for_each")}
}

// blocks returns the blocks of one type that have no labels.
func blocks(body hcl.Body, blockType string) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: blockType}}})
	return content.Blocks
}

// constant returns the value of an expression that refers to nothing. Any other is unknown, and so is nil.
func constant(expression hcl.Expression) cty.Value {
	if expression == nil {
		return cty.DynamicVal
	}
	v, problems := expression.Value(nil)
	if problems.HasErrors() {
		return cty.DynamicVal
	}
	return v
}

func constantText(expression hcl.Expression) string { return textOf(constant(expression)) }

// textOf returns a string or a number as text, and "" for any other value.
func textOf(v cty.Value) string {
	switch {
	case !v.IsKnown() || v.IsNull():
		return ""
	case v.Type() == cty.String:
		return v.AsString()
	case v.Type() == cty.Number:
		return v.AsBigFloat().Text('f', -1)
	default:
		return ""
	}
}
