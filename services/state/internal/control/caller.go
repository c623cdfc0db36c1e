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
	// Connection tells one client from another, so that a script's many small writes can be recognised as bulk traffic.
	// It may be empty.
	Connection string

	// operation is the name of what is being called, for the audit log.
	operation string
}

// rules returns the access rules for the caller's writes in a transaction.
func (c Caller) rules(tx *store.Tx) access.Rules {
	return access.Rules{Principal: c.Principal, Tx: tx, Verb: identity.Write(tx.DryRun())}
}

// rulesForChange is rules for a question about what the caller could change.
func (c Caller) rulesForChange(tx *store.Tx) access.Rules {
	return access.Rules{Principal: c.Principal, Tx: tx, Verb: identity.Change}
}

// withActor makes the caller the actor of a store operation, in the history and the audit log.
func (c Caller) withActor(op store.Op) store.Op {
	op.Actor, op.Method = c.Name, c.operation
	return op
}

// cause returns the cause of everything that the call leads to. The action is for people to read.
func (c Caller) cause(tx *store.Tx, causeType storev1.CauseType, action string, deleteData bool) *consent.Cause {
	cause := &consent.Cause{
		Type: causeType, Actor: c.Name, Method: c.operation, Action: action, Time: timestamppb.New(tx.Now()),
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

// editCause is cause for a request that edits specs. One of them may be a definition's, so it has a limit on deletes.
func (c Caller) editCause(tx *store.Tx, causeType storev1.CauseType, action string, deleteData bool) *consent.Cause {
	cause := c.cause(tx, causeType, action, deleteData)
	cause.DeleteLimit = &storev1.DeleteLimit{Id: uuid.NewString(), Max: defaultMaxDeletes}
	return cause
}
