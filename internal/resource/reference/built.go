package reference

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
)

// IsBuilt reports whether an object is a $join or a $json, which stand for a string.
func IsBuilt(object map[string]any) bool {
	_, isJoin := object[joinMarker]
	_, isJSON := object[jsonMarker]
	return isJoin || isJSON
}

// parseBuilt returns the marker of a $join or a $json, and what it is built from. Any other object has the marker "".
func parseBuilt(object map[string]any) (marker string, operand any, err error) {
	if !IsBuilt(object) {
		return "", nil, nil
	}
	marker = jsonMarker
	if _, isJoin := object[joinMarker]; isJoin {
		marker = joinMarker
	}
	operand = object[marker]
	if _, isList := operand.([]any); len(object) > 1 {
		err = errors.New(marker + " must be the only field of its object")
	} else if marker == joinMarker && !isList {
		err = errors.New("$join takes a list of parts, not " + jsondoc.TypeName(operand))
	}
	return marker, operand, err
}

// Within validates a value, and returns the references in it.
func Within(v any) (references []Reference, err error) {
	object, _ := v.(map[string]any)
	inner, _ := v.([]any)
	switch marker, operand, err := parseBuilt(object); {
	case err != nil:
		return nil, err
	case marker == joinMarker:
		inner, _ = operand.([]any)
		for _, part := range inner {
			if err := checkPart(part); err != nil {
				return nil, err
			}
		}
	case marker == jsonMarker:
		inner = []any{operand}
	case Is(object):
		r, err := Parse(object)
		return []Reference{r}, err
	default:
		for _, name := range slices.Sorted(maps.Keys(object)) {
			inner = append(inner, object[name])
		}
	}
	for _, v := range inner {
		found, err := Within(v)
		if err != nil {
			return nil, err
		}
		references = append(references, found...)
	}
	return references, nil
}

// checkPart refuses a part of a $join that cannot give text.
func checkPart(part any) error {
	object, _ := part.(map[string]any)
	if !Is(object) {
		_, err := partText(part)
		return err
	}
	if r, err := Parse(object); err == nil && r.Whole() {
		return errors.New("a reference in a $join needs a path or a key")
	}
	return nil
}

// Build returns a copy of v, the value at a path, in which each $join and $json is replaced by its string. Their
// references must have been replaced already. It passes each string that is not part of another to built, and adds its
// length to size, which may not pass the limit of a resource.
func Build(path string, v any, size *int, built func(path, text string)) (any, error) {
	return (&builder{built: built, size: size}).build(path, v, false)
}

type builder struct {
	built func(path, text string)
	// size is checked at each level, because each $json within another doubles the number of backslashes.
	size *int
}

func (b *builder) build(path string, v any, inside bool) (_ any, err error) {
	switch v := v.(type) {
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			if list[i], err = b.build(within(path, inside, fieldpath.Index(path, i)), element, inside); err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[string]any:
		if marker, operand, err := parseBuilt(v); marker != "" && err == nil {
			return b.text(path, marker, operand, inside)
		}
		object := make(map[string]any, len(v))
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if object[name], err = b.build(within(path, inside, fieldpath.Key(path, name)), v[name], inside); err != nil {
				return nil, err
			}
		}
		return object, nil
	default:
		return v, nil
	}
}

// within returns the path of a part of a value. The parts of a built string have the path of that string.
func within(path string, inside bool, pathOfPart string) string {
	if inside {
		return path
	}
	return pathOfPart
}

func (b *builder) text(path, marker string, operand any, inside bool) (string, error) {
	before := *b.size
	operand, err := b.build(path, operand, true)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	if parts, _ := operand.([]any); marker == joinMarker {
		for _, part := range parts {
			piece, err := partText(part)
			if err != nil {
				return "", fmt.Errorf("%s: %w", path, err)
			}
			text.WriteString(piece)
		}
	} else {
		text.WriteString(jsondoc.Encode(operand))
	}
	if *b.size = before + text.Len(); *b.size > limits.ResourceBytes {
		return "", errors.New(path + ": the strings that $join and $json build are past the limit of 1 MiB together")
	}
	if !inside {
		b.built(path, text.String())
	}
	return text.String(), nil
}

func partText(part any) (string, error) {
	switch part := part.(type) {
	case string:
		return part, nil
	case json.Number:
		return part.String(), nil
	case bool:
		return strconv.FormatBool(part), nil
	default:
		return "", errors.New("a part of $join must be a string, a number or a boolean, not " + jsondoc.TypeName(part) +
			"; $json turns any value into text")
	}
}

// Join returns the $join of some parts.
func Join(parts ...any) map[string]any { return map[string]any{joinMarker: parts} }
