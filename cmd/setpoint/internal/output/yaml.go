package output

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

func toYAML(v any) (string, error) {
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := cmp.Or(encoder.Encode(yamlNode(v)), encoder.Close()); err != nil {
		return "", fmt.Errorf("write YAML: %w", err)
	}
	return b.String(), nil
}

func yamlNode(v any) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	switch v := v.(type) {
	case bool:
		n.Value = strconv.FormatBool(v)
	case json.Number:
		n.Value = string(v)
	case string:
		n.Value = v
		n.Style = styleOf(v)
	case []any:
		n = &yaml.Node{Kind: yaml.SequenceNode}
		for _, element := range v {
			n.Content = append(n.Content, yamlNode(element))
		}
	case map[string]any:
		n = &yaml.Node{Kind: yaml.MappingNode}
		for _, key := range orderedKeys(v) {
			n.Content = append(n.Content, yamlNode(key), yamlNode(v[key]))
		}
	}
	return n
}

// orderedKeys sorts keys by name, except that a manifest starts with apiVersion, kind and metadata, and ends with
// status.
func orderedKeys(object map[string]any) []string {
	keys := slices.Sorted(maps.Keys(object))
	if _, isManifest := object["apiVersion"]; isManifest {
		rank := map[string]int{"apiVersion": -3, "kind": -2, "metadata": -1, "status": 1}
		slices.SortStableFunc(keys, func(a, b string) int { return rank[a] - rank[b] })
	}
	return keys
}

// notText matches the strings that some parser of YAML 1.1 or 1.2 would read as another type.
var notText = regexp.MustCompile(`(?i)^(?:|~|null|true|false|y|n|yes|no|on|off|<<|=` +
	`|[-+]?\.(?:inf|nan)|[-+]?[\d.][\d_.:]*(?:e[-+]?[\d_]+)?|[-+][_\d.]+|[-+]?0[box][\da-f_]+` +
	`|\d{4}-\d\d?-\d\d?(?:[t\s].*)?)$`)

// mayNotBeText rules out most strings without the cost of notText, whose words have at most five letters.
func mayNotBeText(s string) bool {
	return utf8.RuneCountInString(s) <= len("false") || strings.IndexByte("+-.0123456789", s[0]) >= 0
}

// styleOf returns the quoting style of a string. The library adds quotes only where the syntax requires them.
func styleOf(s string) yaml.Style {
	unusual := strings.ContainsFunc(s, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
	switch {
	case unusual, mayNotBeText(s) && notText.MatchString(s):
		return yaml.DoubleQuotedStyle
	case !strings.Contains(s, "\n"):
		return 0
	case s[0] == ' ' || s[0] == '\n':
		// The library miscounts the indentation of a block that starts with space.
		return yaml.DoubleQuotedStyle
	default:
		return yaml.LiteralStyle
	}
}
