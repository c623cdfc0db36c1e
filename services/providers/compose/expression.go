package compose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// expression is one ${…}.
type expression struct {
	at        location
	source    string
	program   cel.Program
	result    *cel.Type
	positions *ast.SourceInfo
	paths     []path
}

func (c *compiler) expression(at location, source string) (*expression, error) {
	e := &expression{at: at, source: source}
	c.expressions++
	if c.expressions > maxExpressions {
		return nil, at.errorf("the definition has more than the limit of %d expressions", maxExpressions)
	}
	if strings.TrimSpace(source) == "" {
		return nil, at.errorf("${} has no expression in it; for a literal ${, write $${")
	}
	tree, issues := c.env.Parse(source)
	if issues.Err() == nil {
		orderLoops(tree.NativeRep())
		tree, issues = c.env.Check(tree)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, e.errorAt(first.Location, strings.TrimSuffix(first.Message, " (in container '')"))
	}
	e.result = tree.OutputType()
	e.positions = tree.NativeRep().SourceInfo()
	e.paths = pathsIn(tree.NativeRep().Expr(), nil)
	for _, p := range e.paths {
		if !slices.Contains(c.read, p.variable) {
			c.read = append(c.read, p.variable)
		}
		if p.variable != selfName {
			continue
		}
		if err := checkPath(c.self, p); err != nil {
			return nil, e.errorAt(e.positions.GetStartLocation(p.node), err.Error())
		}
	}
	var err error
	if e.program, err = c.lang.program(c.env, tree); err != nil {
		return nil, e.errorAt(common.NoLocation, err.Error())
	}
	return e, nil
}

func (e *expression) errorAt(where common.Location, problem string) error {
	position := "in"
	switch {
	case where.Line() > 1:
		position = fmt.Sprintf("at line %d, column %d of", where.Line(), where.Column()+1)
	case where.Line() == 1 && where.Column() >= 0:
		position = fmt.Sprintf("at column %d of", where.Column()+1)
	}
	return e.at.errorf("%s, %s ${%s}", truncate(problem), position, truncate(strings.ReplaceAll(e.source, "\n", " ")))
}

// render returns the expression's value as JSON.
func (e *expression) render(s scope) (any, error) {
	v, _, err := e.evaluate(s)
	return v, err
}

// evaluate also returns the latest other resource that the expression read, if any.
func (e *expression) evaluate(s scope) (v any, source string, err error) {
	vars := &lookups{scope: s}
	result, err := e.run(vars)
	var failure *types.Err
	switch {
	case errors.As(err, new(interpreter.EvalCancelledError)):
		return nil, "", e.errorAt(common.NoLocation,
			fmt.Sprintf("it costs more than the limit of %d for one expression", maxExpressionCost))
	case s.cost > maxSyncCost:
		return nil, "", e.errorAt(common.NoLocation,
			fmt.Sprintf("the expressions together cost more than the limit of %d for one resource", maxSyncCost))
	case s.ctx.Err() != nil:
		return nil, "", s.ctx.Err()
	case vars.blocked != nil:
		// This applies even if there is a result, since || and && ignore an operand that fails.
		return nil, "", vars.blocked
	case errors.As(err, &failure):
		return nil, "", e.explain(failure, vars)
	case err == nil:
		v, err = toJSON(result, &s.output)
	}
	if err != nil {
		return nil, "", e.errorAt(common.NoLocation, err.Error())
	}
	return v, vars.source, nil
}

func (e *expression) run(vars *lookups) (ref.Val, error) {
	result, details, err := e.program.ContextEval(vars.ctx, vars)
	vars.cost++
	if details != nil && details.ActualCost() != nil {
		vars.cost += *details.ActualCost()
	}
	return result, err
}

// explain turns an evaluation failure into a wait if another resource may still get the missing value, and
// otherwise into an error.
func (e *expression) explain(failure *types.Err, vars *lookups) error {
	problem := failure.Error()
	err := e.errorAt(e.positions.GetStartLocation(failure.NodeID()), problem)
	// CEL exports no types for these.
	absent := strings.HasPrefix(problem, "no such key") || strings.HasPrefix(problem, "index out of bounds") ||
		strings.HasPrefix(problem, "optional.none() dereference")
	inSelf := slices.ContainsFunc(e.paths, func(p path) bool {
		return p.node == failure.NodeID() && p.variable == selfName
	})
	if absent && (vars.forStatus || vars.source != "" && !inSelf) {
		return lacksValue(vars.source, err)
	}
	return err
}
