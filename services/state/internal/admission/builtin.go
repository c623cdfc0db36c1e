package admission

import (
	"fmt"

	"github.com/setpoint/setpoint/internal/resource/pod"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
)

// builtIn checks what a schema cannot, in the spec of a built-in kind that has passed its schema.
func (c *checker) builtIn() {
	switch c.Kind.Name {
	case catalog.Pod:
		c.pod()
	case catalog.Definition:
		c.definition()
	}
}

func (c *checker) pod() {
	spec, err := pod.ParseSpec(c.Spec)
	if err != nil {
		c.refuse("spec", err.Error())
		return
	}
	for _, problem := range spec.Check() {
		c.refuseInSpec(problem)
	}
	for _, name := range spec.Secrets() {
		if _, err := c.dependOn(catalog.Secret + "/" + name); err != nil {
			c.refuse("spec.containers", fmt.Sprintf("%q is not the name of a Secret", name))
		}
	}
}

func (c *checker) definition() {
	defined, problem := catalog.FromDefinition(c.Name, c.Spec)
	if problem != nil {
		c.refuse(problem.Path, problem.Problem)
		return
	}
	if other := c.catalog.Get(defined.Name); other != nil && other.Source() != c.Key {
		c.refuse("spec.kind", fmt.Sprintf("%s is registered already, by %s", defined.Name, key.Short(other.Source())))
	}
	if c.Defines = defined; defined.Composite() {
		c.refuse("spec.controller.provider", names.Problem(defined.Record.GetKind().GetProvider()))
		c.References = append(c.References, &storev1.Reference{Key: defined.ProviderKey(), Spelling: key.Short(defined.ProviderKey())})
	}
}
