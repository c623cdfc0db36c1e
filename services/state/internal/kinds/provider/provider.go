// Package provider is the strategy for the built-in kind Provider. A Provider's pass asks the provider which kinds
// it serves, and registers either all of them or none. A description that would make a stored resource invalid is
// refused.
package provider

import (
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const specSchema = `{
  "type": "object",
  "additionalProperties": false,
  "required": ["address"],
  "properties": {
    "address": {
      "type": "string", "minLength": 1, "maxLength": 1024,
      "description": "Where workers reach the provider, as HOST:PORT."
    }
  }
}`

// Registration registers the kind.
func Registration() write.Registration {
	return write.Registration{
		Builtin: &catalog.Builtin{
			Kind: &apiv1.Kind{
				Group: catalog.OwnGroup, Version: "v1", Kind: "Provider", Plural: "providers",
				Class:       apiv1.KindClass_KIND_CLASS_SYSTEM,
				Description: "The address of a provider. Reconciling it registers the provider's kinds.",
				SpecSchema:  specSchema,
			},
			Right: apiv1.Right_RIGHT_PROVIDERS, Supporting: true,
		},
		New: func() write.Strategy { return strategy{} },
	}
}

type strategy struct{ write.Defaults }

func (strategy) AfterRemove(w *write.Writer, r *store.Record, _ bool) error {
	w.Tx.SetKinds(r.Key())
	return nil
}
