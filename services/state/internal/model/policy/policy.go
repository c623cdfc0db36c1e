package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"github.com/setpoint/setpoint/internal/resource/effect"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

// costLimit is the most that one rule may cost for one resource, in CEL's cost units.
const costLimit = 100_000

// The variables of a rule. Each field of effect is declared by itself, so that a misspelt one does not compile.
const (
	Object            = "object"
	OldObject         = "oldObject"
	EffectAction      = "effect.action"
	EffectDestructive = "effect.destructive"
	EffectPaths       = "effect.paths"
	EffectCause       = "effect.cause"
	EffectActor       = "effect.actor"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return schema.NewEnvironment(
		cel.Variable(Object, cel.MapType(cel.StringType, cel.DynType)), cel.Variable(OldObject, cel.DynType),
		cel.Variable(EffectAction, cel.StringType), cel.Variable(EffectDestructive, cel.BoolType),
		cel.Variable(EffectPaths, cel.ListType(cel.StringType)),
		cel.Variable(EffectCause, cel.StringType), cel.Variable(EffectActor, cel.StringType),
	)
})

// Policy is a stored Policy. It is immutable.
type Policy struct {
	Name string
	// Text is the spec as JSON.
	Text string
	Spec Spec
	// Rules returns the rules, which it compiles on first use.
	Rules func() []*CompiledRule
	// Schedule returns the change windows, or nil if there are none.
	Schedule func() (*Schedule, error)
}

// New returns the policy with a name and a spec that has passed its schema.
func New(name, text string) *Policy {
	p := &Policy{Name: name, Text: text}
	_ = json.Unmarshal([]byte(text), &p.Spec) // It has passed its schema.
	p.Rules = sync.OnceValue(func() (rules []*CompiledRule) {
		for _, rule := range p.Spec.Rules {
			compiled := &CompiledRule{Rule: rule, policy: name}
			compiled.Err = compiled.compile()
			rules = append(rules, compiled)
		}
		return rules
	})
	p.Schedule = sync.OnceValues(p.Spec.Windows.schedule)
	return p
}

// Covers reports whether the policy is for the resources of a namespace, which is "" for a cluster-scoped one.
func (p *Policy) Covers(namespace string) bool {
	return len(p.Spec.Match.Namespaces) == 0 || slices.Contains(p.Spec.Match.Namespaces, namespace)
}

// RequiresApproval reports whether the rule's action is RequireApproval.
func (r Rule) RequiresApproval() bool { return r.Action == effect.ActionName(effect.RequireApproval) }

// CompiledRule is a rule that is ready to be evaluated.
type CompiledRule struct {
	Rule
	// Err says why the rule does not compile.
	Err                   error
	ReadsEffect, ReadsOld bool

	policy  string
	program cel.Program
}

func (r *CompiledRule) compile() error {
	env, err := environment()
	if err != nil {
		return err
	}
	checked, issues := env.Compile(r.When)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message := strings.TrimSuffix(first.Message, " (in container '')")
		if first.Location.Line() < 1 {
			return errors.New(message)
		}
		return fmt.Errorf("line %d, column %d: %s", first.Location.Line(), first.Location.Column()+1, message)
	}
	if got := checked.OutputType(); !got.IsExactType(cel.BoolType) && !got.IsExactType(cel.DynType) {
		return fmt.Errorf("must give a bool, not a %s", got)
	}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		r.ReadsOld = r.ReadsOld || reference.Name == OldObject
		r.ReadsEffect = r.ReadsEffect || strings.HasPrefix(reference.Name, "effect.")
	}
	if r.ReadsOld && r.ReadsEffect {
		return errors.New("reads both effect and oldObject, but a step has no old object; effect.paths says what it changes")
	}
	r.program, err = env.Program(checked, cel.CostLimit(costLimit))
	return err
}

// Unknown stands in a document for a value that is not known yet.
func Unknown() any { return types.NewUnknown(0, nil) }

// ErrUndecided says that a rule's result depends on a value that is not known yet.
var ErrUndecided = errors.New("it depends on the value of a reference")

// Applies evaluates the rule's condition.
func (r *CompiledRule) Applies(variables map[string]any) (bool, error) {
	if r.Err != nil {
		return false, r.Err
	}
	result, _, err := r.program.Eval(variables)
	if err != nil {
		return false, err
	}
	if types.IsUnknown(result) {
		return false, ErrUndecided
	}
	applies, isBool := result.Value().(bool)
	if !isBool {
		return false, fmt.Errorf("it gives a %s, not a bool", result.Type().TypeName())
	}
	return applies, nil
}

// Verdict returns the verdict of the rule when it applies.
func (r *CompiledRule) Verdict() *apiv1.PolicyVerdict {
	action := effect.Deny
	for _, other := range []apiv1.PolicyAction{effect.Warn, effect.RequireApproval} {
		if r.Action == effect.ActionName(other) {
			action = other
		}
	}
	return &apiv1.PolicyVerdict{Policy: r.policy, Action: action, Message: r.Message}
}

// Unevaluated returns a verdict that says why the rule cannot be evaluated.
func (r *CompiledRule) Unevaluated(action apiv1.PolicyAction, why string) *apiv1.PolicyVerdict {
	return &apiv1.PolicyVerdict{
		Policy: r.policy, Action: action, Message: fmt.Sprintf("the rule %q cannot be evaluated: %s", r.Message, why),
	}
}

// SameVerdict reports whether two verdicts come from the same rule or the same limit.
func SameVerdict(a, b *apiv1.PolicyVerdict) bool {
	return a.GetPolicy() == b.GetPolicy() && a.GetAction() == b.GetAction() && a.GetMessage() == b.GetMessage()
}
