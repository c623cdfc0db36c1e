// Package configmap is the strategy for the built-in kind ConfigMap.
//
// Its values are an ordinary part of its spec, so they reach its users in the same way as any other referenced value.
package configmap

import (
	"encoding/base64"
	"maps"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/configmap"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/rules/conditions"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Registration registers the kind.
func Registration() write.Registration {
	return write.Registration{
		Builtin: &catalog.Builtin{Kind: &apiv1.Kind{
			Version: "v1", Kind: manifest.ConfigMapKind, Plural: "configmaps", Namespaced: true,
			Class:       apiv1.KindClass_KIND_CLASS_DATA,
			Description: "Values that are not secret, for references and Pods.",
			SpecSchema:  catalog.SchemaOf[configmap.Spec](),
		}},
		New: func() write.Strategy { return strategy{} },
	}
}

type strategy struct{ write.Defaults }

func (strategy) Check(c *admission.Checker) {
	spec, _ := configmap.Parse(c.Spec) // It has passed its schema.
	for _, name := range slices.Sorted(maps.Keys(spec.Data)) {
		c.Refuse(fieldpath.Key("data", name), names.SecretKeyProblem(name))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.BinaryData)) {
		path := fieldpath.Key("binaryData", name)
		c.Refuse(path, names.SecretKeyProblem(name))
		if _, both := spec.Data[name]; both {
			c.Refuse(path, "is in data too; keep one of them")
		} else if _, err := base64.StdEncoding.DecodeString(spec.BinaryData[name]); err != nil {
			c.Refuse(path, "is not base64; plain text goes under data")
		}
	}
}

// Validate refuses to change an immutable ConfigMap.
func (strategy) Validate(_ *write.Writer, edit write.Edit) ([]fault.Violation, error) {
	live, err := configmap.Parse(edit.Live.Declared())
	if err != nil || !live.Immutable {
		return nil, err
	}
	wanted, err := configmap.Parse(edit.Wanted.Spec)
	if err != nil || wanted.Immutable && maps.Equal(live.Data, wanted.Data) &&
		maps.Equal(live.BinaryData, wanted.BinaryData) {
		return nil, err
	}
	const problem = "is true, so the ConfigMap cannot be changed; delete it first, or use another name"
	return []fault.Violation{fault.Field("immutable", problem)}, nil
}

func (strategy) Prepare(w *write.Writer, _, next *store.Record) error {
	return conditions.ShowStored(w, next)
}

func (strategy) AfterUpdate(w *write.Writer, old, next *store.Record) {
	if write.GenerationChanged(old, next) && old.Deleting() == next.Deleting() {
		w.Tx.WakeUsers(next.Key(), workerv1.Lane_LANE_BULK)
	}
}
