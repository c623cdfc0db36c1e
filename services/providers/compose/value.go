package compose

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
)

// object is a JSON object. Its numbers are json.Number.
type object = map[string]any

// omitted is what an optional without a value renders to. The object or list around it
// leaves it out.
type omitted struct{}

// parseObject parses a manifest, a schema or a config. It returns nil for no text.
func parseObject(text []byte) (object, error) {
	if len(text) == 0 {
		return nil, nil
	}
	// A manifest wraps a status, which may itself be manifest.Depth deep.
	v, err := jsondoc.ParseDepth(string(text), manifest.Depth+1)
	o, isObject := v.(object)
	if v != nil && !isObject {
		return nil, errors.New("must be an object, not " + typeName(v))
	}
	return o, err
}

func typeName(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case omitted:
		return "an optional without a value"
	case bool:
		return "a boolean"
	case json.Number:
		return "a number"
	case string:
		return "a string"
	case []any:
		return "a list"
	default:
		return "an object"
	}
}

// toCEL returns a copy of a JSON value that expressions can read.
func toCEL(v any) any {
	switch v := v.(type) {
	case nil:
		return types.NullValue
	case omitted:
		return types.OptionalNone
	case json.Number:
		return numberToCEL(string(v))
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = toCEL(element)
		}
		return list
	case object:
		members := make(map[string]any, len(v))
		for name, member := range v {
			members[name] = toCEL(member)
		}
		return members
	default:
		return v
	}
}

// numberToCEL chooses the type by the value and not by its spelling, as JSON Schema does: 3.0 is an integer.
func numberToCEL(text string) ref.Val {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(n)
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return types.Uint(n)
	}
	if !strings.ContainsAny(text, ".eE") {
		return hugeNumber(text)
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return hugeNumber(text)
	}
	if f == math.Trunc(f) {
		if exact, ok := new(big.Rat).SetString(text); ok && exact.IsInt() && exact.Num().IsInt64() {
			return types.Int(exact.Num().Int64())
		}
	}
	return types.Double(f)
}

// hugeNumber is a number that no type of CEL holds. It can be passed on, digit for
// digit, but not computed with.
type hugeNumber string

func (n hugeNumber) Type() ref.Type              { return types.NewOpaqueType("huge_number") }
func (n hugeNumber) Value() any                  { return json.Number(n) }
func (n hugeNumber) Equal(other ref.Val) ref.Val { return types.Bool(other == ref.Val(n)) }

func (n hugeNumber) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.New("the number does not fit in 64 bits")
}

func (n hugeNumber) ConvertToType(t ref.Type) ref.Val {
	if t == types.TypeType {
		return types.NewOpaqueType("huge_number")
	}
	return types.NewErr("the number does not fit in 64 bits")
}

// toJSON converts the result of an expression. A small value can expand to a huge one by holding the same
// list many times, so each part is counted against the budget before it is built.
func toJSON(v ref.Val, budget *outputBudget) (any, error) {
	if err := budget.take(0); err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case types.Null:
		return nil, nil
	case types.Bool:
		return bool(v), nil
	case types.Int:
		return json.Number(strconv.FormatInt(int64(v), 10)), nil
	case types.Uint:
		return json.Number(strconv.FormatUint(uint64(v), 10)), nil
	case types.Double:
		text, err := json.Marshal(float64(v))
		if err != nil {
			return nil, fmt.Errorf("JSON has no number %v", float64(v))
		}
		return json.Number(text), nil
	case hugeNumber:
		return json.Number(v), budget.take(len(v))
	case types.String:
		return string(v), budget.take(len(v))
	case types.Bytes:
		if err := budget.take(base64.StdEncoding.EncodedLen(len(v))); err != nil {
			return nil, err
		}
		return base64.StdEncoding.EncodeToString(v), nil
	case types.Timestamp, types.Duration:
		return toJSON(v.ConvertToType(types.StringType), budget)
	case *types.Optional:
		if !v.HasValue() {
			return omitted{}, nil
		}
		return toJSON(v.GetValue(), budget)
	case traits.Mapper:
		return mapToJSON(v, budget)
	case traits.Lister:
		return listToJSON(v, budget)
	default:
		return nil, fmt.Errorf("JSON has no value of the type %s", v.Type().TypeName())
	}
}

func listToJSON(from traits.Lister, budget *outputBudget) (any, error) {
	list := []any{}
	for it := from.Iterator(); it.HasNext() == types.True; {
		element, err := toJSON(it.Next(), budget)
		if err != nil {
			return nil, err
		}
		if !isOmitted(element) {
			list = append(list, element)
		}
	}
	return list, nil
}

func mapToJSON(from traits.Mapper, budget *outputBudget) (any, error) {
	members := object{}
	for _, key := range keysInOrder(from) {
		name, ok := key.(types.String)
		if !ok {
			return nil, fmt.Errorf("the keys of an object must be strings, not of the type %s", key.Type().TypeName())
		}
		if err := budget.take(len(name)); err != nil {
			return nil, err
		}
		member, err := toJSON(from.Get(key), budget)
		if err != nil {
			return nil, err
		}
		if !isOmitted(member) {
			members[string(name)] = member
		}
	}
	return members, nil
}

func isOmitted(v any) bool {
	_, is := v.(omitted)
	return is
}

func keysInOrder(m traits.Mapper) (keys []ref.Val) {
	for it := m.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		if byType := strings.Compare(a.Type().TypeName(), b.Type().TypeName()); byType != 0 {
			return byType
		}
		if comparer, ok := a.(traits.Comparer); ok {
			order, _ := comparer.Compare(b).(types.Int)
			return int(order)
		}
		return 0
	})
	return keys
}
