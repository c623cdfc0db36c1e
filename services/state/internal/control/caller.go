package control

import (
	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Caller is the principal who makes a call, with what the transport knows about that call.
type Caller struct {
	identity.Principal
	// Retry says that an earlier attempt of the same request was never answered.
	Retry bool
	// Connection identifies the client, so that a script's many small writes can be recognised as bulk traffic. It may be
	// empty.
	Connection string

	// operation is the name of the operation being called, for the audit log.
	operation string
}

// rules returns the access rules for the caller's writes in a transaction.
func (c Caller) rules(tx *store.Tx) access.Rules {
	return access.Rules{Principal: c.Principal, Tx: tx, Verb: identity.Write(tx.DryRun())}
}

// rulesForChange returns the access rules for a real change, even in a view or a dry run.
func (c Caller) rulesForChange(tx *store.Tx) access.Rules {
	return access.Rules{Principal: c.Principal, Tx: tx, Verb: identity.Change}
}

// withActor returns op with the caller as its actor, for the history and the audit log.
func (c Caller) withActor(op store.Op) store.Op {
	op.Actor, op.Method = c.Name, c.operation
	return op
}

// cause returns the cause to record on every change that results from the call. The action is shown to people.
func (c Caller) cause(tx *store.Tx, causeType storev1.CauseType, action string, deleteData bool) *consent.Cause {
	cause := &consent.Cause{
		Type: causeType, Actor: c.Name, People: c.People, Method: c.operation, Action: action,
		Time: timestamppb.New(tx.Now()),
	}
	if deleteData {
		cause.DeleteData = &storev1.Permissions{}
		for _, scope := range c.Scopes(identity.Write(tx.DryRun())) {
			cause.DeleteData.Scopes = append(cause.DeleteData.Scopes,
				&storev1.Scope{Namespaces: scope.Namespaces, Kinds: scope.Kinds})
		}
	}
	return cause
}

// editCause is cause for a request that edits specs. Editing a definition can delete children, so this cause also has a
// limit on deletes.
func (c Caller) editCause(tx *store.Tx, causeType storev1.CauseType, action string, deleteData bool) *consent.Cause {
	cause := c.cause(tx, causeType, action, deleteData)
	cause.DeleteLimit = &storev1.DeleteLimit{Id: uuid.NewString(), Max: defaultMaxDeletes}
	return cause
}
