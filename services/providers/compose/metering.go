package compose

import (
	"cmp"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// program returns a program that stops at maxExpressionCost. CEL counts a call's cost only after it has
// returned, by which time a single replace may have used all memory, and counts almost nothing if the types
// were not known in advance. So each call is replaced by one that counts its cost before it runs.
func (l *language) program(env *cel.Env, checked *cel.Ast) (cel.Program, error) {
	return env.Program(checked,
		cel.CostTracking(costEstimator{}), cel.CostLimit(maxExpressionCost),
		cel.InterruptCheckFrequency(100), cel.CustomDecoratorV2(l.meterCall))
}

func (l *language) meterCall(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok || len(call.Args()) == 0 {
		return step, nil
	}
	binding := cmp.Or(l.bindings[call.OverloadID()], l.bindings[call.Function()])
	if name := call.Function(); name == operators.Equals || name == operators.NotEquals {
		binding = &functions.Overload{Binary: func(a, b ref.Val) ref.Val {
			return types.Bool((types.Equal(a, b) == types.True) == (name == operators.Equals))
		}}
	}
	if binding == nil || binding.NonStrict {
		return step, nil
	}
	return &meteredCall{call.ID(), call.Function(), call.Args(), binding}, nil
}

type meteredCall struct {
	id       int64
	function string
	args     []interpreter.InterpretableV2
	binding  *functions.Overload
}

func (c *meteredCall) ID() int64        { return c.id }
func (c *meteredCall) Function() string { return c.function }

// OverloadID is empty so that CEL has no cost of its own for the call, and asks costEstimator.
func (c *meteredCall) OverloadID() string { return "" }

func (c *meteredCall) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, c.Exec)
}

func (c *meteredCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	args := make([]ref.Val, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.Exec(frame)
		if types.IsUnknownOrError(args[i]) {
			return args[i]
		}
	}
	frame.CostTracker().EvalVarArgs(frame, c.id, c, args, nil)
	return types.LabelErrNode(c.id, c.call(args))
}

func (c *meteredCall) call(args []ref.Val) ref.Val {
	switch b := c.binding; {
	case b.OperandTrait != 0 && !args[0].Type().HasTrait(b.OperandTrait):
	case len(args) == 1 && b.Unary != nil:
		return b.Unary(args[0])
	case len(args) == 2 && b.Binary != nil:
		return b.Binary(args[0], args[1])
	case b.Function != nil:
		return b.Function(args...)
	}
	return types.NewErr("no such overload: %s", c.function)
}

type costEstimator struct{}

func (costEstimator) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	return new(1 + callCost(function, args))
}
