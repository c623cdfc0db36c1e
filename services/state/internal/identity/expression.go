package identity

import (
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"

	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

// expressionBudget is the most that one evaluation may cost, in CEL's cost units.
const expressionBudget = 100_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return schema.NewEnvironment(cel.Variable("claims", cel.MapType(cel.StringType, cel.DynType)))
})

// expression is CEL over the claims of a token.
type expression struct{ program cel.Program }

func compile(text string, want *cel.Type) (*expression, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("line %d, column %d: %s",
			max(first.Location.Line(), 1), max(first.Location.Column()+1, 1), first.Message)
	}
	if got := checked.OutputType(); !got.IsExactType(want) && !got.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("must give a %s, not a %s", want, got)
	}
	program, err := env.Program(checked, cel.CostLimit(expressionBudget))
	return &expression{program}, err
}

// evaluate fails for a claim that is missing, and at the cost limit.
func (e *expression) evaluate(claims map[string]any) (any, error) {
	result, _, err := e.program.Eval(map[string]any{"claims": claims})
	if err != nil {
		return nil, err
	}
	return result.Value(), nil
}
