package compose

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
)

const (
	selfName = "self"
	// inOrder is the function that wraps what a macro loops over. Its name is not valid CEL, so no expression
	// can call it.
	inOrder = "@inOrder"

	reservedNames = selfName + ` true false null in as break const continue else for function if import let loop
		package namespace return var void while bool bytes double dyn int list map null_type optional_type string
		type uint base64 cel google json lists optional sets strings`
)

// language is CEL with the functions that templates may call.
type language struct {
	env *cel.Env
	// bindings has the implementation of each function, by overload and by name.
	bindings map[string]*functions.Overload
	// namePattern matches names that are valid both as CEL variables and as label values.
	namePattern *regexp.Regexp
}

func newLanguage() (*language, error) {
	anything := cel.TypeParamType("T")
	// The extensions' versions are pinned, so that no new function appears before callCost knows about it.
	env, err := cel.NewEnv(
		cel.OptionalTypes(cel.OptionalTypesVersion(2)), cel.CrossTypeNumericComparisons(true),
		cel.EnableIdentifierEscapeSyntax(),
		cel.DefaultUTCTimeZone(true), cel.ParserExpressionSizeLimit(maxExpressionLength),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(ext.StringsVersion(5)), ext.Lists(ext.ListsVersion(3)),
		ext.Sets(ext.SetsVersion(0)), ext.Encoders(ext.EncodersVersion(0)),
		ext.Bindings(ext.BindingsVersion(0)), ext.TwoVarComprehensions(ext.TwoVarComprehensionsVersion(0)),
		cel.Function("hash",
			cel.Overload("hash_string", []*cel.Type{cel.StringType}, cel.StringType, cel.UnaryBinding(hash))),
		cel.Function("json.encode",
			cel.Overload("json_encode", []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(encodeJSON))),
		cel.Function(inOrder, cel.Overload("in_order", []*cel.Type{anything}, anything, cel.UnaryBinding(sortMap))),
		cel.Variable(selfName, cel.DynType),
	)
	if err != nil {
		return nil, err
	}
	l := &language{env, map[string]*functions.Overload{}, regexp.MustCompile(`^[a-zA-Z](\w{0,61}[a-zA-Z0-9])?$`)}
	for _, function := range env.Functions() {
		bindings, err := function.Bindings()
		if err != nil {
			return nil, err
		}
		for _, binding := range bindings {
			l.bindings[binding.Operator] = binding
		}
	}
	return l, nil
}

// checkName returns an error if name is not valid for an id or a variable.
func (l *language) checkName(at location, name string) error {
	if !l.namePattern.MatchString(name) {
		return at.errorf("%q cannot be the name of a variable; use up to 63 letters, digits and inner underscores, "+
			"and start with a letter", truncate(name))
	}
	if slices.Contains(strings.Fields(reservedNames), name) {
		return at.errorf("%s is reserved; choose another name", name)
	}
	return nil
}

// hash ends up in the names of databases, so its result can never change.
func hash(text ref.Val) ref.Val {
	sum := sha256.Sum256([]byte(text.(types.String)))
	return types.String(hex.EncodeToString(sum[:]))
}

// encodeJSON replaces the extension's json.encode, which converts numbers to float64.
func encodeJSON(v ref.Val) ref.Val {
	plain, err := toJSON(v, new(outputBudget))
	if err != nil {
		return types.WrapErr(err)
	}
	if isOmitted(plain) {
		plain = nil
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(plain); err != nil {
		return types.WrapErr(err)
	}
	return types.String(strings.TrimSuffix(text.String(), "\n"))
}

// orderLoops makes the macros of a parsed expression visit a map's keys in order. CEL
// leaves the order to Go, and a list made from a map would differ at each Sync.
func orderLoops(parsed *ast.AST) {
	factory := ast.NewExprFactory()
	next := ast.MaxID(parsed)
	ast.PostOrderVisit(parsed.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.ComprehensionKind {
			return
		}
		loop := e.AsComprehension()
		next++
		if offsets, known := parsed.SourceInfo().GetOffsetRange(loop.IterRange().ID()); known {
			parsed.SourceInfo().SetOffsetRange(next, offsets)
		}
		e.SetKindCase(factory.NewComprehensionTwoVar(e.ID(), factory.NewCall(next, inOrder, loop.IterRange()),
			loop.IterVar(), loop.IterVar2(), loop.AccuVar(), loop.AccuInit(),
			loop.LoopCondition(), loop.LoopStep(), loop.Result()))
	}))
}

func sortMap(v ref.Val) ref.Val {
	if m, ok := v.(traits.Mapper); ok {
		return sortedMap{m}
	}
	return v
}

type sortedMap struct{ traits.Mapper }

func (m sortedMap) Iterator() traits.Iterator {
	return types.NewRefValList(types.DefaultTypeAdapter, keysInOrder(m.Mapper)).Iterator()
}
