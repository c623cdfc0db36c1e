package input

import (
	"cmp"
	"encoding/json"
	"math/big"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

var (
	decimal   = regexp.MustCompile(`^(?:\+|(-))?(?:(\d+)(\.\d*)?|(\.\d+))([eE][-+]?\d+)?$`)
	hexOctal  = regexp.MustCompile(`^0(?:x[0-9a-fA-F]{1,300}|o[0-7]{1,300})$`)
	notFinite = regexp.MustCompile(`^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$`)
	// YAML 1.1 reads these as numbers, and YAML 1.2 as text.
	disputed = regexp.MustCompile(`^(?:[-+]?(?:0b[01_]+|\d+(?:_\d+)+(?:\.\d*)?)|[-+]0x[0-9a-fA-F]+)$`)

	octalMode = regexp.MustCompile(`^0[0-7]{1,4}$`)
	modePath  = regexp.MustCompile(`\.volumes\[\d+]\.(?:secret|configMap)\.(?:defaultMode|items\[\d+]\.mode)$`)
)

// isFileMode reports whether a scalar gives the permissions of a volume's files with a leading zero. There it can only
// be octal, as it is in Kubernetes.
func isFileMode(n *yaml.Node, at *place) bool {
	return octalMode.MatchString(n.Value) && modePath.MatchString(at.String())
}

// scalar returns the JSON value of a scalar, or the reason that it has none. It does not use the library's own
// conversion, which rounds numbers and parses dates.
func scalar(n *yaml.Node) (v any, problem string) {
	if n.Style&yaml.TaggedStyle != 0 {
		return tagged(n)
	}
	if n.Style != 0 {
		return n.Value, ""
	}
	return plain(n.Value)
}

func tagged(n *yaml.Node) (any, string) {
	want := map[string]string{"!!int": "a number", "!!float": "a number", "!!bool": "a boolean", "!!null": "null"}[n.Tag]
	switch {
	case n.Tag == "!!str", n.Tag == "!!timestamp":
		return n.Value, ""
	case want == "":
		return nil, unsupportedTag
	}
	v, problem := plain(n.Value)
	if problem == "" && jsondoc.TypeName(v) != want {
		return nil, "is tagged as " + want + " but is " + jsondoc.TypeName(v)
	}
	return v, problem
}

const unsupportedTag = "has a YAML tag that JSON cannot hold; remove it, or put a value that starts with ! in quotes"

func plain(text string) (any, string) {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil, ""
	case "true", "True", "TRUE":
		return true, ""
	case "false", "False", "FALSE":
		return false, ""
	}
	if strings.IndexByte("+-.0123456789", text[0]) < 0 {
		return text, ""
	}
	if parts := decimal.FindStringSubmatch(text); parts != nil {
		return number(parts[1], parts[2], parts[3]+parts[4], parts[5])
	}
	switch {
	case hexOctal.MatchString(text):
		n, _ := new(big.Int).SetString(text, 0)
		return json.Number(n.String()), ""
	case notFinite.MatchString(text):
		return nil, "is infinite or not a number, which JSON cannot hold; put it in quotes if it is text"
	case disputed.MatchString(text):
		return nil, "is a number to some YAML readers and text to others; write plain decimal digits, or put it in quotes"
	}
	return text, ""
}

// number returns a decimal in JSON's syntax, with the digits that it was given.
func number(sign, whole, fraction, exponent string) (any, string) {
	if len(whole) > 1 && whole[0] == '0' {
		return nil, "has a leading zero, which is octal to some YAML readers and decimal to others; " +
			"write it in decimal without the zero, or put it in quotes"
	}
	if fraction == "." {
		fraction = ".0"
	}
	v, err := jsondoc.Parse(sign + cmp.Or(whole, "0") + fraction + exponent)
	if err != nil {
		return nil, err.Error()
	}
	return v, ""
}
