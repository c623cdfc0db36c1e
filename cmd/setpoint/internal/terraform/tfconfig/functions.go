package tfconfig

import (
	"encoding/base64"
	"errors"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// allFunctions returns the functions through which a reference can pass, and those that usually decide which
// arguments and blocks are set. The result of any other is unknown.
func (e *Evaluator) allFunctions() map[string]function.Function {
	return map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "chomp": stdlib.ChompFunc,
		"chunklist": stdlib.ChunklistFunc, "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
		"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "csvdecode": stdlib.CSVDecodeFunc,
		"distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc,
		"floor": stdlib.FloorFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc,
		"indent": stdlib.IndentFunc, "join": stdlib.JoinFunc, "jsondecode": stdlib.JSONDecodeFunc, "keys": stdlib.KeysFunc,
		"lower": stdlib.LowerFunc, "max": stdlib.MaxFunc, "merge": stdlib.MergeFunc, "min": stdlib.MinFunc,
		"range": stdlib.RangeFunc, "regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc,
		"replace": stdlib.ReplaceFunc, "reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc,
		"setproduct": stdlib.SetProductFunc, "setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc,
		"slice": stdlib.SliceFunc, "sort": stdlib.SortFunc, "split": stdlib.SplitFunc, "substr": stdlib.SubstrFunc,
		"title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc,
		"trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
		"upper": stdlib.UpperFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

		"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number),
		"tostring": stdlib.MakeToFunc(cty.String), "tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
		"tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),

		"coalesce": untyped(coalesce), "length": untyped(length), "lookup": untyped(lookup), "one": untyped(one),
		"base64encode": untyped(e.base64Encode), "file": untyped(e.file), "jsonencode": untyped(e.jsonEncode),
		"templatefile": untyped(e.templateFile), "can": attempting(can), "try": attempting(try),
	}
}

// untyped makes a function that takes any known arguments. A call with the wrong ones panics, which cty turns into an
// error.
func untyped(call func(args []cty.Value) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true},
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl:     func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(args) },
	})
}

func coalesce(args []cty.Value) (cty.Value, error) {
	for _, v := range args {
		if !v.IsNull() && !v.RawEquals(cty.StringVal("")) {
			return v, nil
		}
	}
	return cty.NilVal, errors.New("every argument is empty")
}

func length(args []cty.Value) (cty.Value, error) {
	if args[0].Type() == cty.String {
		return stdlib.Strlen(args[0])
	}
	return cty.NumberIntVal(int64(args[0].LengthInt())), nil
}

func lookup(args []cty.Value) (cty.Value, error) {
	if v, problems := hcl.Index(args[0], args[1], nil); !problems.HasErrors() {
		return v, nil
	}
	return args[2], nil
}

func one(args []cty.Value) (cty.Value, error) {
	if elements := args[0].AsValueSlice(); len(elements) > 0 {
		return elements[0], nil
	}
	return cty.NullVal(cty.DynamicPseudoType), nil
}

// base64Encode is unknown for a text with a placeholder, which would be lost in it.
func (e *Evaluator) base64Encode(args []cty.Value) (cty.Value, error) {
	text := args[0].AsString()
	if e.source.Plain(text) != text {
		return cty.DynamicVal, nil
	}
	return cty.StringVal(base64.StdEncoding.EncodeToString([]byte(text))), nil
}

func (e *Evaluator) jsonEncode(args []cty.Value) (cty.Value, error) {
	if !args[0].IsWhollyKnown() {
		return cty.DynamicVal, nil
	}
	return cty.StringVal(e.source.Encode(plain(args[0]))), nil
}

func (e *Evaluator) file(args []cty.Value) (cty.Value, error) {
	text, err := os.ReadFile(e.config.resolve(e.source.Plain(args[0].AsString())))
	return cty.StringVal(strings.ToValidUTF8(string(text), "")), err
}

func (e *Evaluator) templateFile(args []cty.Value) (cty.Value, error) {
	text, err := e.file(args)
	if err != nil {
		return cty.NilVal, err
	}
	template, problems := hclsyntax.ParseTemplate([]byte(text.AsString()), "", hcl.InitialPos)
	if problems.HasErrors() {
		return cty.NilVal, problems
	}
	// A template that included itself would never end.
	functions := e.allFunctions()
	delete(functions, "templatefile")
	v, problems := template.Value(&hcl.EvalContext{Variables: args[1].AsValueMap(), Functions: functions})
	if lacksFunction(problems) {
		return cty.DynamicVal, nil
	}
	if problems.HasErrors() {
		return cty.NilVal, problems
	}
	return v, nil
}
