package admission

import (
	"encoding/json"
	"fmt"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/suggest"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
)

func (c *Checker) policies(spec map[string]any) {
	const path = "spec.managementPolicies"
	switch policies, given := spec["managementPolicies"].([]any); {
	case !given:
	case len(policies) == 0:
		c.NoPolicies = true
	case slices.Contains(policies, catalog.Everything):
		if len(policies) > 1 {
			c.Refuse(path, `"*" allows everything, so it must stand alone`)
		}
	case !slices.Contains(policies, catalog.Observe):
		c.Refuse(path, "must include Observe, since Setpoint observes a resource before every write")
	}
}

const notForReadOnly = "does not apply to a read-only kind, which owns no external resource and never writes; remove it"

// refuseWriteFields refuses the fields that a read-only kind lacks. It takes them out of the spec, so that they are not
// also reported as unknown.
func (c *Checker) refuseWriteFields(spec map[string]any) {
	for _, name := range catalog.WriteFields() {
		if spec[name] != nil {
			c.Refuse(fieldpath.Key("spec", name), notForReadOnly)
		}
		delete(spec, name)
	}
}

// optionalFields returns the required fields that a spec may omit because it only observes. The spec has not been
// validated yet.
func (c *Checker) optionalFields(spec map[string]any) []string {
	var e catalog.Envelope
	policies, _ := spec["managementPolicies"].([]any)
	for _, policy := range policies {
		name, _ := policy.(string)
		e.ManagementPolicies = append(e.ManagementPolicies, name)
	}
	forProvider, _ := spec["forProvider"].(map[string]any)
	return e.NotRequired(c.Kind, forProvider)
}

func (c *Checker) ignoreFields(spec map[string]any) {
	entries, _ := spec["ignoreFields"].([]any)
	for i, entry := range entries {
		given, _ := entry.(string)
		c.Refuse(fieldpath.Index("spec.ignoreFields", i), ignoredProblem(c.Kind, given))
	}
}

// ignoredProblem refuses a path in ignoreFields that cannot name a field. The field that the user meant would
// otherwise be overwritten.
func ignoredProblem(kind *catalog.Kind, given string) string {
	steps, err := fieldpath.ParsePattern(catalog.IgnoredPath(kind, given))
	if err != nil || len(steps) == 0 {
		return fmt.Sprintf(`%q is not the path of a field in forProvider, such as connectionLimit or tags["a.b"]`, given)
	}
	shape := kind.ForProvider()
	for _, step := range steps {
		switch {
		case step.IsIndex && !shape.AllowsList():
			return fmt.Sprintf("%q has an index after a field that is no list", given)
		case step.IsIndex && step.Index != fieldpath.Every && (step.Index > 0 || !shape.AtMostOne()):
			return fmt.Sprintf("%q names an element by its position, which may change; "+
				"write [*] for each element, or name the whole list", given)
		case step.IsIndex:
			shape = shape.Element()
			continue
		case !shape.Allows(step.Key) && shape.Element().Declares(step.Key):
			return fmt.Sprintf("%q leads into a list; write [*] before .%s", given, step.Key)
		case !shape.Allows(step.Key):
			return fmt.Sprintf("%q names no field of forProvider%s", given, suggest.DidYouMean(step.Key, shape.Fields()))
		}
		shape = shape.Member(step.Key)
	}
	return ""
}

// rateLimit reads a ProviderConfig's rate limit, which has passed its schema.
func (c *Checker) rateLimit(v any) {
	if v == nil {
		return
	}
	number := func(v any) float64 {
		n, _ := v.(json.Number)
		f, _ := n.Float64()
		return f
	}
	perSecond, burst := number(v), 0.0
	if object, ok := v.(map[string]any); ok {
		perSecond, burst = number(object["perSecond"]), number(object["burst"])
	}
	if burst == 0 {
		burst = max(1, perSecond/10)
	}
	c.RateLimit = &workerv1.RateLimit{PerSecond: perSecond, Burst: int32(burst)}
}

// sharing reads the field sharedWith, which has passed its schema.
func (c *Checker) sharing(v any) {
	object, given := v.(map[string]any)
	if !given {
		return
	}
	c.Sharing = &storev1.Sharing{}
	namespaces, _ := object["namespaces"].([]any)
	for i, element := range namespaces {
		namespace, _ := element.(string)
		c.Sharing.Namespaces = append(c.Sharing.Namespaces, namespace)
		if namespace != "*" {
			c.Refuse(fieldpath.Index("spec."+manifest.SharedWithField+".namespaces", i), names.NamespaceProblem(namespace))
		}
	}
	through, _ := object["through"].([]any)
	for i, element := range through {
		listed, _ := element.(map[string]any)
		apiVersion, _ := listed["apiVersion"].(string)
		name, _ := listed["kind"].(string)
		// The kind must exist already. Otherwise anyone with the right "definitions" could define it later.
		kind, _, problem := c.Kinds.Exact(apiVersion, name)
		if kind != nil && !kind.Composite() {
			problem = name + " is not a composite kind"
		} else if kind != nil {
			c.Sharing.Through = append(c.Sharing.Through, kind.Name)
		}
		c.Refuse(fieldpath.Index("spec."+manifest.SharedWithField+".through", i), problem)
	}
}
