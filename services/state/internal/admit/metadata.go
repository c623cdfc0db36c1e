package admit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/suggest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
)

// Finalizer shows on each managed resource, whose record stays until its thing is gone.
const Finalizer = "setpoint.dev/external-resource"

const (
	// MinPollInterval keeps a sweep from becoming a busy loop.
	MinPollInterval = 100 * time.Millisecond
	maxPollInterval = 365 * 24 * time.Hour

	maxNameBytes  = 253
	maxLabelBytes = 63
)

// IsView reports whether an annotation only shows what the server keeps.
func IsView(annotation string) bool {
	return annotation == manifest.CreatePending || annotation == manifest.CreateSucceeded || annotation == manifest.CreateFailed
}

// AnnotationPath returns the manifest path of an annotation.
func AnnotationPath(annotation string) string {
	return fieldpath.Key("metadata.annotations", annotation)
}

func (c *checker) metadata(m *apiv1.Metadata) {
	c.refuse("metadata.name", NameProblem(c.Name))
	if c.Kind.Namespaced() {
		c.refuse("metadata.namespace", NamespaceProblem(c.Namespace))
	}
	if c.Kind.Name == kinds.Node && len(c.Name) > maxLabelBytes {
		c.refuse("metadata.name", fmt.Sprintf("has %d bytes, past the limit of %d for a Node", len(c.Name), maxLabelBytes))
	}
	c.Labels = m.GetLabels()
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		c.refuse(fieldpath.Key("metadata.labels", name), cmp.Or(qualifiedNameProblem(name), labelValueProblem(c.Labels[name])))
	}
	c.annotations(m.GetAnnotations())
	for i, finalizer := range m.GetFinalizers() {
		if finalizer != Finalizer {
			c.refuse(fieldpath.Index("metadata.finalizers", i), qualifiedNameProblem(finalizer))
			c.Finalizers = append(c.Finalizers, finalizer)
		}
	}
	slices.Sort(c.Finalizers)
	c.Finalizers = slices.Compact(c.Finalizers)

	_, named := c.Annotations[manifest.ExternalName]
	if traits := c.Kind.Record.GetTraits(); !named && c.Name != "" && traits.GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME {
		if problem := ExternalNameProblem(c.Kind, c.Name); problem != "" {
			c.refuse("metadata.name", problem+"; choose a shorter name, or set the annotation "+manifest.ExternalName)
		}
	}
}

func (c *checker) annotations(given map[string]string) {
	c.Annotations = make(map[string]string, len(given))
	for _, spelling := range slices.Sorted(maps.Keys(given)) {
		name, value := manifest.AnnotationKey(spelling), given[spelling]
		// kubectl keeps a copy of a Secret's values there, in the clear.
		if IsView(name) || c.Kind.Name == kinds.Secret && name == "kubectl.kubernetes.io/last-applied-configuration" {
			continue
		}
		if other, twice := c.Annotations[name]; twice && other != value {
			c.refuse(AnnotationPath(spelling), "disagrees with its crossplane.io spelling, which is the same key")
		}
		c.refuse(AnnotationPath(spelling), cmp.Or(qualifiedNameProblem(name), annotationProblem(c.Kind, name, value)))
		c.Annotations[name] = value
	}
}

func annotationProblem(kind *kinds.Kind, name, value string) string {
	switch {
	case !strings.HasPrefix(name, "setpoint.dev/"):
		return ""
	case name != manifest.ExternalName && name != manifest.PollInterval && name != manifest.Paused:
		return "unknown annotation" + suggest.DidYouMean(name, []string{manifest.ExternalName, manifest.PollInterval, manifest.Paused})
	case name == manifest.Paused && kind.IsConfig():
		return "applies only to managed resources; to stop the writes through a ProviderConfig, use setpoint freeze"
	case !kind.Managed() && (name != manifest.Paused || !kind.Pausable()):
		return "applies only to managed resources"
	case name == manifest.Paused && value != "true" && value != "false":
		return `must be "true" or "false"`
	case name == manifest.Paused:
		return ""
	case name == manifest.ExternalName:
		return ExternalNameProblem(kind, value)
	}
	if interval, err := time.ParseDuration(value); err != nil || interval < MinPollInterval || interval > maxPollInterval {
		return fmt.Sprintf("must be a duration from %s to a year, such as 30s or 10m", MinPollInterval)
	}
	return ""
}

// ExternalNameProblem says what is wrong with a thing's name, or returns "".
func ExternalNameProblem(kind *kinds.Kind, name string) string {
	limit := cmp.Or(int(kind.Record.GetTraits().GetMaxExternalNameBytes()), limits.ExternalNameBytes)
	switch {
	case name == "":
		return "must not be empty"
	case len(name) > limit:
		return fmt.Sprintf("has %d bytes, past the limit of %d for the external name of a %s", len(name), limit, kind.Record.GetKind().GetKind())
	case strings.ContainsFunc(name, unicode.IsControl):
		return "must not contain control characters"
	default:
		return ""
	}
}

// NameProblem says what is wrong with a resource's name, or returns "".
func NameProblem(name string) string {
	switch {
	case name == "":
		return "is required"
	case len(name) > maxNameBytes:
		return fmt.Sprintf("has %d bytes, past the limit of %d", len(name), maxNameBytes)
	case !spelled(name, false, "-."):
		return "must be lower-case letters, digits, '-' and '.', and start and end with a letter or digit; " +
			"an outside name of another form goes in the annotation " + manifest.ExternalName
	default:
		return ""
	}
}

// NamespaceProblem says what is wrong with a namespace, or returns "".
func NamespaceProblem(namespace string) string {
	if len(namespace) > maxLabelBytes || !spelled(namespace, false, "-") {
		return fmt.Sprintf("must be at most %d lower-case letters, digits and '-', and start and end with a letter or digit", maxLabelBytes)
	}
	return ""
}

func qualifiedNameProblem(name string) string {
	prefixOK := true
	if prefix, rest, ok := strings.Cut(name, "/"); ok {
		prefixOK, name = NameProblem(prefix) == "", rest
	}
	if !prefixOK || name == "" || labelValueProblem(name) != "" {
		return fmt.Sprintf("the key must be at most %d letters, digits, '-', '_' and '.', after an optional prefix like example.com/", maxLabelBytes)
	}
	return ""
}

func labelValueProblem(value string) string {
	if value != "" && (len(value) > maxLabelBytes || !spelled(value, true, "-_.")) {
		return fmt.Sprintf("must be at most %d letters, digits, '-', '_' and '.', and start and end with a letter or digit", maxLabelBytes)
	}
	return ""
}

func secretKeyProblem(name string) string {
	if name == "" || len(name) > maxNameBytes || !spelled("a"+name+"a", true, "-_.") {
		return fmt.Sprintf("the key must be at most %d letters, digits, '-', '_' and '.'", maxNameBytes)
	}
	return ""
}

// spelled reports whether s is letters and digits, with punctuation only inside.
func spelled(s string, upperCase bool, punctuation string) bool {
	for i := range len(s) {
		switch c := s[i]; {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', upperCase && 'A' <= c && c <= 'Z':
		case i == 0 || i == len(s)-1 || strings.IndexByte(punctuation, c) < 0:
			return false
		}
	}
	return s != ""
}
