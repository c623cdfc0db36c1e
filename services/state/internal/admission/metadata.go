package admission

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
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
)

// AllowedSecrets is the annotation of a composite resource that was edited by a principal who may not read Secrets. It
// has the names, separated by commas, of the Secrets that the resource and its descendants used until then.
const AllowedSecrets = "setpoint.dev/allowed-secrets"

// IsServerAnnotation reports whether an annotation is maintained by the server, so that a manifest cannot set it.
func IsServerAnnotation(annotation string) bool {
	return annotation == manifest.CreatePending || annotation == manifest.CreateSucceeded ||
		annotation == manifest.CreateFailed || annotation == AllowedSecrets
}

// AnnotationPath returns the manifest path of an annotation.
func AnnotationPath(annotation string) string {
	return fieldpath.Key("metadata.annotations", annotation)
}

func (c *Checker) metadata(m *apiv1.Metadata) {
	c.Refuse("metadata.name", names.Problem(c.Name))
	if c.Kind.Namespaced() {
		c.Refuse("metadata.namespace", names.NamespaceProblem(c.Namespace))
	}
	c.Labels = m.GetLabels()
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		problem := cmp.Or(names.QualifiedNameProblem(name), names.LabelValueProblem(c.Labels[name]))
		c.Refuse(fieldpath.Key("metadata.labels", name), problem)
	}
	c.annotations(m.GetAnnotations())
	for i, finalizer := range m.GetFinalizers() {
		if finalizer != storev1.Finalizer {
			c.Refuse(fieldpath.Index("metadata.finalizers", i), names.QualifiedNameProblem(finalizer))
			c.Finalizers = append(c.Finalizers, finalizer)
		}
	}
	slices.Sort(c.Finalizers)
	c.Finalizers = slices.Compact(c.Finalizers)

	_, named := c.Annotations[manifest.ExternalName]
	if !named && c.Name != "" && c.Kind.Traits().GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME {
		if problem := ExternalNameProblem(c.Kind, c.Name); problem != "" {
			c.Refuse("metadata.name", problem+"; choose a shorter name, or set the annotation "+manifest.ExternalName)
		}
	}
}

func (c *Checker) annotations(given map[string]string) {
	c.Annotations = make(map[string]string, len(given))
	for _, spelling := range slices.Sorted(maps.Keys(given)) {
		name, value := manifest.AnnotationKey(spelling), given[spelling]
		// kubectl stores a plain-text copy of a Secret's values in this annotation.
		leaksValues := c.Kind.Name == catalog.Secret && name == "kubectl.kubernetes.io/last-applied-configuration"
		if IsServerAnnotation(name) || leaksValues {
			continue
		}
		if other, twice := c.Annotations[name]; twice && other != value {
			c.Refuse(AnnotationPath(spelling), "disagrees with its crossplane.io spelling, which is the same key")
		}
		c.Refuse(AnnotationPath(spelling), cmp.Or(names.QualifiedNameProblem(name), annotationProblem(c.Kind, name, value)))
		c.Annotations[name] = value
	}
}

func annotationProblem(kind *catalog.Kind, name, value string) string {
	switch {
	case !strings.HasPrefix(name, "setpoint.dev/"):
		return ""
	case name != manifest.ExternalName && name != manifest.PollInterval && name != manifest.Paused:
		known := []string{manifest.ExternalName, manifest.PollInterval, manifest.Paused}
		return "unknown annotation" + suggest.DidYouMean(name, known)
	case name == manifest.Paused && kind.IsConfig():
		return "applies only to managed resources; to stop the writes through a ProviderConfig, use setpoint freeze"
	case !kind.Managed() && (name != manifest.Paused || !kind.Pausable()):
		return "applies only to managed resources"
	case name == manifest.Paused && value != "true" && value != "false":
		return `must be "true" or "false"`
	case name == manifest.Paused:
		return ""
	case name == manifest.ExternalName && kind.ReadOnly():
		return notForReadOnly
	case name == manifest.ExternalName:
		return ExternalNameProblem(kind, value)
	}
	interval, err := time.ParseDuration(value)
	if err != nil || interval < sweep.MinPollInterval || interval > sweep.MaxPollInterval {
		return fmt.Sprintf("must be a duration from %s to a year, such as 30s or 10m", sweep.MinPollInterval)
	}
	return ""
}

// ExternalNameProblem says why a name is not valid for an external resource of a kind, or returns "".
func ExternalNameProblem(kind *catalog.Kind, name string) string {
	limit := cmp.Or(int(kind.Traits().GetMaxExternalNameBytes()), limits.ExternalNameBytes)
	switch {
	case name == "":
		return "must not be empty"
	case len(name) > limit:
		return fmt.Sprintf("has %d bytes, past the limit of %d for the external name of a %s", len(name), limit, kind.Title())
	case strings.ContainsFunc(name, unicode.IsControl):
		return "must not contain control characters"
	default:
		return ""
	}
}
