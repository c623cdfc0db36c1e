// Package external is the strategy for kinds that are defined without a controller. Setpoint validates and stores
// their resources, and never acts on them. A client of the API does, and reports their status.
package external

import (
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Registration registers the strategy.
func Registration() write.Registration {
	return write.Registration{Serves: (*catalog.Kind).External, New: func() write.Strategy { return strategy{} }}
}

type strategy struct{ write.Defaults }

// Validate enforces the immutable fields and transition rules of the definition's schema.
func (strategy) Validate(w *write.Writer, edit write.Edit) ([]fault.Violation, error) {
	return w.CheckTransition(edit)
}
