// Package names validates names, namespaces, labels and the keys of Secrets. Each function returns a description of
// what is wrong, or "" for a valid value.
package names

import (
	"fmt"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
)

const (
	// MaxNameBytes limits a name. MaxLabelBytes limits a namespace and each part of a label.
	MaxNameBytes  = 253
	MaxLabelBytes = 63
)

// Problem says what is wrong with a resource's name, or returns "".
func Problem(name string) string {
	switch {
	case name == "":
		return "is required"
	case len(name) > MaxNameBytes:
		return fmt.Sprintf("has %d bytes, past the limit of %d", len(name), MaxNameBytes)
	case !wellFormed(name, false, "-."):
		return "must be lower-case letters, digits, '-' and '.', and start and end with a letter or digit; " +
			"an external name of another form goes in the annotation " + manifest.ExternalName
	default:
		return ""
	}
}

// NamespaceProblem says what is wrong with a namespace, or returns "".
func NamespaceProblem(namespace string) string {
	if len(namespace) > MaxLabelBytes || !wellFormed(namespace, false, "-") {
		return fmt.Sprintf("must be at most %d lower-case letters, digits and '-', and start and end with a letter or digit",
			MaxLabelBytes)
	}
	return ""
}

// QualifiedNameProblem checks the key of a label or an annotation, or a finalizer.
func QualifiedNameProblem(name string) string {
	prefixOK := true
	if prefix, rest, ok := strings.Cut(name, "/"); ok {
		prefixOK = Problem(prefix) == ""
		name = rest
	}
	if !prefixOK || name == "" || LabelValueProblem(name) != "" {
		return fmt.Sprintf("the key must be at most %d letters, digits, '-', '_' and '.', "+
			"after an optional prefix like example.com/", MaxLabelBytes)
	}
	return ""
}

// LabelValueProblem checks the value of a label.
func LabelValueProblem(value string) string {
	if value != "" && (len(value) > MaxLabelBytes || !wellFormed(value, true, "-_.")) {
		return fmt.Sprintf("must be at most %d letters, digits, '-', '_' and '.', and start and end with a letter or digit",
			MaxLabelBytes)
	}
	return ""
}

// SecretKeyProblem checks the key of a value in a Secret.
func SecretKeyProblem(name string) string {
	if name == "" || len(name) > MaxNameBytes || !wellFormed("a"+name+"a", true, "-_.") {
		return fmt.Sprintf("the key must be at most %d letters, digits, '-', '_' and '.'", MaxNameBytes)
	}
	return ""
}

// wellFormed reports whether s consists of letters, digits and punctuation, and starts and ends with a letter or
// digit.
func wellFormed(s string, upperCase bool, punctuation string) bool {
	for i := range len(s) {
		switch c := s[i]; {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', upperCase && 'A' <= c && c <= 'Z':
		case i == 0 || i == len(s)-1 || strings.IndexByte(punctuation, c) < 0:
			return false
		}
	}
	return s != ""
}
