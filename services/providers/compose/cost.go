package compose

import (
	"math/bits"
	"regexp/syntax"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// overLimit is the cost at which counting stops.
const overLimit = maxExpressionCost + 1

// callCost estimates the time and memory that a call may take, from its arguments alone.
func callCost(function string, args []ref.Val) uint64 {
	switch function {
	case "lists.range":
		n, _ := args[0].(types.Int)
		return uint64(min(max(n, 0), overLimit))
	case "size":
		return textSize(args[0])
	case "dyn", "type", "first", "last", "value", "hasValue", "optional.of", "optional.ofNonZeroValue":
		return 0
	case inOrder, "reverse", "slice", "optional.unwrap", "unwrapOpt":
		return length(args[0])
	case operators.Add:
		// A macro appends to its result in place.
		if _, inPlace := args[0].(traits.MutableLister); inPlace {
			return length(args[1])
		}
		return length(args[0]) + length(args[1])
	case "cel.@mapInsert":
		// To check the map's type, CEL copies its keys.
		return length(args[0])/4 + length(args[1])
	case operators.In:
		if _, isMap := args[1].(traits.Mapper); isMap {
			return textSize(args[0])
		}
	case "split":
		return deepSize(args...) + uint64(strings.Count(textOf(args[0]), textOf(args[1])))
	case "replace":
		count := strings.Count(textOf(args[0]), textOf(args[1]))
		if most, limited := args[len(args)-1].(types.Int); limited && most >= 0 {
			count = min(count, int(most))
		}
		return deepSize(args...) + uint64(count)*uint64(len(textOf(args[2])))/bytesPerUnit
	case "join":
		return deepSize(args...) + length(args[0])*uint64(len(textOf(args[len(args)-1])))/bytesPerUnit
	case "format":
		// A number can come out with 300 digits and 100 decimals.
		return deepSize(args...) + uint64(strings.Count(textOf(args[0]), "%"))*400/bytesPerUnit
	case "indexOf", "lastIndexOf":
		return deepSize(args[0]) * deepSize(args[1])
	case "matches":
		return deepSize(args[0]) * patternSize(textOf(args[1]))
	case "sort", "@sortByAssociatedKeys":
		keys := args[len(args)-1]
		return deepSize(keys) * uint64(bits.Len64(length(keys)))
	case "distinct", "sets.contains", "sets.equivalent", "sets.intersects":
		// Each element is compared with every other, and one comparison costs far less than a step.
		return deepSize(args...) + deepSize(args[0])*length(args[len(args)-1])/4
	}
	return deepSize(args...)
}

// deepSize returns the size of values with all their contents, up to overLimit.
func deepSize(values ...ref.Val) uint64 {
	var total uint64
	var add func(ref.Val)
	add = func(v ref.Val) {
		total += 1 + textSize(v)
		switch v := v.(type) {
		case *types.Optional:
			if v.HasValue() {
				add(v.GetValue())
			}
		case traits.Iterable:
			m, isMap := v.(traits.Mapper)
			for it := v.Iterator(); total < overLimit && it.HasNext() == types.True; {
				element := it.Next()
				add(element)
				if isMap {
					add(m.Get(element))
				}
			}
		}
	}
	for _, v := range values {
		add(v)
	}
	return min(total, overLimit)
}

// length returns the size of a value without the contents of its elements.
func length(v ref.Val) uint64 {
	switch v.(type) {
	case traits.Lister, traits.Mapper:
		n, _ := v.(traits.Sizer).Size().(types.Int)
		return uint64(n)
	default:
		return textSize(v)
	}
}

func textSize(v ref.Val) uint64 {
	if raw, ok := v.(types.Bytes); ok {
		return uint64(len(raw)) / bytesPerUnit
	}
	return uint64(len(textOf(v))) / bytesPerUnit
}

func textOf(v ref.Val) string {
	text, _ := v.(types.String)
	return string(text)
}

// patternSize returns the size of a regular expression with its repetitions expanded.
func patternSize(pattern string) uint64 {
	if len(pattern) > maxExpressionLength {
		return overLimit
	}
	var size func(*syntax.Regexp) int
	size = func(re *syntax.Regexp) int {
		n := 1 + len(re.Rune)
		for _, sub := range re.Sub {
			n += size(sub)
		}
		return min(n*max(1, re.Min, re.Max), overLimit)
	}
	weight := 1 + len(pattern)
	if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil {
		weight += size(parsed)
	}
	return uint64(weight)
}
