package admission

import (
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Origin says where a change came from.
type Origin int

const (
	// Internal is a change that Setpoint makes by itself, or for a command that has been authorised already, such as
	// a delete or a pause.
	Internal Origin = iota
	// Requested is an apply, a patch, a rollback or a move that names the resource.
	Requested
	// Rewritten is the change to a resource's references when another resource is moved.
	Rewritten
	// Rendered is a parent's change to one of its children.
	Rendered
)

// Change is one update of a resource. Old is nil if the resource is new.
type Change struct {
	Old, Next *store.Record
	Origin    Origin
	// Principal is the caller. It is the zero value for a change that results from a worker's report.
	Principal identity.Principal
	// DryRun says that the change will not be stored.
	DryRun bool
}

// Controller checks every change that passes through the write pipeline.
type Controller interface {
	// Admit returns why the change is refused, or nil.
	Admit(tx rules.Reader, change Change) *fault.Violation
}

// Error converts a violation by the resource with the key k to an error. A nil violation gives nil.
func Error(k string, v *fault.Violation) error {
	if v == nil {
		return nil
	}
	return fault.New(v.Reason, "%s: %s", key.Short(k), v.Problem)
}
