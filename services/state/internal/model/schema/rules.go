package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

const (
	rulesKeyword = "x-kubernetes-validations"
	// ruleBudget is the most that all the rules may cost for one document, in CEL's cost units.
	ruleBudget    = 1_000_000
	maxRuleLength = 10_000
)

var ruleEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return NewEnvironment(cel.Variable("self", cel.DynType), cel.Variable("oldSelf", cel.DynType))
})

// NewEnvironment returns the CEL environment of rules, with the given variables.
func NewEnvironment(variables ...cel.EnvOption) (*cel.Env, error) {
	return cel.NewEnv(append(variables,
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true),
		cel.ParserExpressionSizeLimit(maxRuleLength), cel.ASTValidators(cel.ValidateRegexLiterals()),
		ext.Strings(), ext.Lists(), ext.Sets(), ext.TwoVarComprehensions(),
	)...)
}

// rule is one entry of x-kubernetes-validations. Reason is accepted for compatibility with Kubernetes, and has no
// effect.
type rule struct {
	Rule, Message, MessageExpression, FieldPath, Reason string
	OptionalOldSelf                                     bool

	test, message cel.Program
	// transition is true if the rule reads oldSelf.
	transition bool
}

// rules is the compiled form of x-kubernetes-validations. They are evaluated separately from the rest of the schema,
// because they share a cost budget and may need the document's previous state.
type rules []*rule

func (rules) Validate(*jsonschema.ValidatorContext, any) {}

func compileRule(entry any) (*rule, error) {
	r := &rule{}
	decoder := json.NewDecoder(strings.NewReader(jsondoc.Encode(entry)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(r); err != nil || r.Rule == "" {
		return nil, errors.New("must have a rule, " +
			"and may have message, messageExpression, fieldPath, reason and optionalOldSelf")
	}
	var err error
	if r.test, r.transition, err = compileExpression(r.Rule, cel.BoolType); err != nil {
		return nil, fmt.Errorf("rule: %w", err)
	}
	if r.MessageExpression != "" {
		if r.message, _, err = compileExpression(r.MessageExpression, cel.StringType); err != nil {
			return nil, fmt.Errorf("messageExpression: %w", err)
		}
	}
	return r, nil
}

func compileExpression(text string, want *cel.Type) (program cel.Program, readsOld bool, err error) {
	env, err := ruleEnvironment()
	if err != nil {
		return nil, false, err
	}
	checked, issues := env.Compile(text)
	if issues.Err() != nil {
		return nil, false, errors.New(issues.Errors()[0].Message)
	}
	if got := checked.OutputType(); !got.IsExactType(want) && !got.IsExactType(cel.DynType) {
		return nil, false, fmt.Errorf("must give a %s, not a %s", want, got)
	}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		readsOld = readsOld || reference.Name == "oldSelf"
	}
	program, err = env.Program(checked, cel.CostLimit(ruleBudget))
	return program, readsOld, err
}

// HasRules reports whether the schema has any x-kubernetes-validations.
func (s *Schema) HasRules() bool { return s.hasRules }

// CheckRules returns the rules that doc violates, except those that compare it with its previous state. Doc must
// have passed Check.
func (s *Schema) CheckRules(doc any) []*jsondoc.Error { return s.checkRules(doc, nil, false) }

// CheckTransition returns the rules that a change from old to doc violates. Old is nil for a new document.
func (s *Schema) CheckTransition(old, doc any) []*jsondoc.Error { return s.checkRules(doc, old, true) }

func (s *Schema) checkRules(doc, old any, transitions bool) []*jsondoc.Error {
	if !s.hasRules {
		return nil
	}
	c := ruleCheck{transitions: transitions}
	c.visit("", s.Shape, ForCEL(s.Shape, doc), ForCEL(s.Shape, old))
	return c.problems
}

type ruleCheck struct {
	transitions bool
	cost        uint64
	problems    []*jsondoc.Error
}

func (c *ruleCheck) visit(path string, shape *Shape, value, old any) {
	if shape == nil || value == nil {
		return
	}
	for _, s := range shape.all() {
		for _, extension := range s.Extensions {
			found, _ := extension.(rules)
			for _, r := range found {
				c.evaluate(path, r, value, old)
			}
		}
	}
	list, _ := value.([]any)
	for i, element := range list {
		c.visit(fieldpath.Index(path, i), shape.Element(), element, nil)
	}
	object, _ := value.(map[string]any)
	oldObject, _ := old.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		c.visit(fieldpath.Key(path, name), shape.Member(name), object[name], oldObject[name])
	}
}

func (c *ruleCheck) evaluate(path string, r *rule, value, old any) {
	if c.cost > ruleBudget || r.transition != c.transitions || r.transition && old == nil && !r.OptionalOldSelf {
		return
	}
	if r.OptionalOldSelf && old == nil {
		old = types.OptionalNone
	} else if r.OptionalOldSelf {
		old = types.OptionalOf(types.DefaultTypeAdapter.NativeToValue(old))
	}
	variables := map[string]any{"self": value, "oldSelf": old}
	refuse := func(problem string) {
		at := fieldpath.Join(path, strings.TrimPrefix(r.FieldPath, "."))
		c.problems = append(c.problems, &jsondoc.Error{Path: at, Problem: problem})
	}
	switch holds, err := c.run(r.test, variables); {
	case c.cost > ruleBudget:
		refuse("the rules of its schema are past their cost limit at " + r.Rule)
	case err != nil:
		refuse(fmt.Sprintf("the rule %s cannot be evaluated: %v", r.Rule, err))
	case holds != true:
		var worded any
		if r.message != nil {
			worded, _ = c.run(r.message, variables) // If this fails, the plain message is used.
		}
		text, _ := worded.(string)
		refuse(cmp.Or(text, r.Message, "breaks the rule "+r.Rule))
	}
}

func (c *ruleCheck) run(program cel.Program, variables map[string]any) (any, error) {
	result, details, err := program.Eval(variables)
	if details != nil && details.ActualCost() != nil {
		c.cost += *details.ActualCost()
	}
	if err != nil {
		return nil, err
	}
	return result.Value(), nil
}

// ForCEL copies a document and converts its numbers for CEL. A whole number becomes an int, unless the schema gives
// its type as number.
func ForCEL(shape *Shape, v any) any {
	switch v := v.(type) {
	case json.Number:
		isDouble := slices.ContainsFunc(shape.all(), func(s *jsonschema.Schema) bool {
			return s.Types != nil && slices.Contains(s.Types.ToStrings(), "number")
		})
		if whole, err := v.Int64(); err == nil && !isDouble {
			return whole
		}
		double, _ := v.Float64() // A number that is out of range becomes an infinity.
		return double
	case []any:
		list := make([]any, len(v))
		element := shape.Element()
		for i := range v {
			list[i] = ForCEL(element, v[i])
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for name, member := range v {
			object[name] = ForCEL(shape.Member(name), member)
		}
		return object
	default:
		return v
	}
}
