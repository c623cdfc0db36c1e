package tfconfig

import (
	"errors"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// attempting makes a function whose result depends on the first of its arguments that does not fail. That of HCL would
// count a function that only Terraform has as a failure, and go on to the fallback.
func attempting(result func(first cty.Value, found bool) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Type: customdecode.ExpressionClosureType},
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			for _, arg := range args {
				switch v, problems := customdecode.ExpressionClosureFromVal(arg).Value(); {
				case lacksFunction(problems), !problems.HasErrors() && !v.IsWhollyKnown():
					return cty.DynamicVal, nil
				case !problems.HasErrors():
					return result(v, true)
				}
			}
			return result(cty.NilVal, false)
		},
	})
}

func try(first cty.Value, found bool) (cty.Value, error) {
	if !found {
		return cty.NilVal, errors.New("every argument fails")
	}
	return first, nil
}

func can(_ cty.Value, found bool) (cty.Value, error) { return cty.BoolVal(found), nil }

func lacksFunction(problems hcl.Diagnostics) bool {
	return slices.ContainsFunc(problems, func(problem *hcl.Diagnostic) bool {
		_, lacks := hcl.DiagnosticExtra[hclsyntax.FunctionCallUnknownDiagExtra](problem)
		return lacks
	})
}
