// Package namespace is the strategy for the built-in kind Namespace, which gives a namespace labels and annotations.
//
// A namespace works the same without such a resource, and deleting one deletes nothing else. Like any cluster-scoped
// resource, only an admin may change it, so the editors of a namespace cannot choose its labels.
package namespace

import (
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/rules/conditions"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// nameLabel is the label in which Kubernetes repeats a Namespace's name.
const nameLabel = "kubernetes.io/metadata.name"

// Registration registers the kind.
func Registration() write.Registration {
	return write.Registration{
		Builtin: &catalog.Builtin{Kind: &apiv1.Kind{
			Version: "v1", Kind: "Namespace", Plural: "namespaces", Class: apiv1.KindClass_KIND_CLASS_DATA,
			Description: "The labels and annotations of a namespace, which works the same without them.",
			SpecSchema:  `{"type": "object", "additionalProperties": false}`,
		}},
		New: func() write.Strategy { return strategy{} },
	}
}

type strategy struct{ write.Defaults }

func (strategy) Check(c *admission.Checker) {
	c.Refuse("metadata.name", names.NamespaceProblem(c.Name))
	if name, given := c.Labels[nameLabel]; given && name != c.Name {
		c.Refuse(fieldpath.Key("metadata.labels", nameLabel), "must be the name of the Namespace")
	}
}

func (strategy) Prepare(w *write.Writer, _, next *store.Record) error {
	return conditions.ShowStored(w, next)
}

// DeleteBlocker keeps the labels in place until the deletes within the namespace have ended.
func (strategy) DeleteBlocker(w *write.Writer, r *store.Record) string {
	return deletion.AwaitedInNamespace(w, r)
}
