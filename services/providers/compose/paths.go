package compose

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// path is a variable, and the fields and elements that an expression picks from it.
type path struct {
	variable string
	steps    []step
	// node is the ID of the syntax node that covers the whole path.
	node int64
}

// step picks a field by name, or else an element that is known only when it runs.
type step struct {
	field   string
	isField bool
}

// pathsIn lists the paths in an expression, each after the shorter ones that it extends. It skips the
// variables in local, and those that macros bind.
func pathsIn(e ast.Expr, local []string) (paths []path) {
	extend := func(operand ast.Expr, s step) {
		paths = pathsIn(operand, local)
		if n := len(paths); n > 0 && paths[n-1].node == operand.ID() {
			paths = append(paths, path{paths[n-1].variable, append(slices.Clone(paths[n-1].steps), s), e.ID()})
		}
	}
	var parts []ast.Expr
	switch e.Kind() {
	case ast.IdentKind:
		if !slices.Contains(local, e.AsIdent()) {
			return []path{{variable: strings.TrimPrefix(e.AsIdent(), "."), node: e.ID()}}
		}
	case ast.SelectKind:
		extend(e.AsSelect().Operand(), step{e.AsSelect().FieldName(), true})
	case ast.CallKind:
		call := e.AsCall()
		switch parts = call.Args(); call.FunctionName() {
		case operators.Index, operators.OptIndex, operators.OptSelect:
			field, isField := parts[1].AsLiteral().(types.String)
			extend(parts[0], step{string(field), isField})
			return append(pathsIn(parts[1], local), paths...)
		}
		if call.IsMemberFunction() {
			parts = append([]ast.Expr{call.Target()}, parts...)
		}
	case ast.ListKind:
		parts = e.AsList().Elements()
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			parts = append(parts, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			parts = append(parts, field.AsStructField().Value())
		}
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		paths = append(pathsIn(loop.IterRange(), local), pathsIn(loop.AccuInit(), local)...)
		local = append(slices.Clone(local), loop.IterVar(), loop.IterVar2(), loop.AccuVar())
		parts = []ast.Expr{loop.LoopCondition(), loop.LoopStep(), loop.Result()}
	}
	for _, part := range parts {
		paths = append(paths, pathsIn(part, local)...)
	}
	return paths
}
