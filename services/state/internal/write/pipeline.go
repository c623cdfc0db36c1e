// Package write is the one path by which a stored resource changes.
//
// Writer.Update changes what is declared: the spec, the metadata or the name. It alone raises a generation, and it
// passes every change to admission. Writer.UpdateStatus stores what was observed, and cannot change what is
// declared. An Editor turns manifests into updates. The behaviour that is specific to a kind is in its Strategy.
package write

import (
	"slices"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Pipeline is the configuration that all writes share.
type Pipeline struct {
	Keys     *seal.Ring
	Schedule sweep.Schedule
	// Strategies are searched in order for the first that serves a kind.
	Strategies []Registration
	// Admission checks every update.
	Admission []admission.Controller
}

// Check validates a manifest and converts it to its stored form. It needs no transaction.
func (p *Pipeline) Check(kinds *catalog.Catalog, r *apiv1.Resource) (*admission.Manifest, []fault.Violation) {
	return p.check(kinds, r, admission.Written)
}

func (p *Pipeline) check(
	kinds *catalog.Catalog, r *apiv1.Resource, form admission.Form,
) (*admission.Manifest, []fault.Violation) {
	return admission.Check(kinds, r, form, func(c *admission.Checker) {
		p.Strategies[p.registrationOf(c.Kind)].New().Check(c)
	})
}

func (p *Pipeline) registrationOf(kind *catalog.Kind) int {
	i := slices.IndexFunc(p.Strategies, func(r Registration) bool { return r.serves(kind) })
	if i < 0 {
		panic("no strategy is registered for the kind " + kind.Name)
	}
	return i
}

// Writer makes the writes of one transaction. It reads through that transaction too.
type Writer struct {
	*Pipeline
	rules.Reader
	Tx *store.Tx
	// Principal is the caller that asked for the writes. It is the zero value if they result from a worker's call.
	Principal identity.Principal

	// strategies has an instance for each registration that has been needed.
	strategies []Strategy
	// reached counts the resources that the transaction's changes have been passed on to.
	reached int
	// edited has the UIDs of the resources to which the latest Editor has given a new generation.
	edited map[string]bool
	// storedFanOut is true once a change has been left to a fan-out.
	storedFanOut bool
	// contents is made when Authorize first needs it, and is shared by the Marks of one request.
	contents *binding.Contents
	// judged has what the policies have said of each edit, by UID.
	judged map[string]judgement
}

// Begin returns a writer for a transaction.
func (p *Pipeline) Begin(tx *store.Tx, principal identity.Principal) *Writer {
	return &Writer{Pipeline: p, Reader: tx, Tx: tx, Principal: principal, strategies: make([]Strategy, len(p.Strategies))}
}

// Strategy returns the strategy of a kind.
func (w *Writer) Strategy(kind *catalog.Kind) Strategy {
	i := w.registrationOf(kind)
	if w.strategies[i] == nil {
		w.strategies[i] = w.Strategies[i].New()
	}
	return w.strategies[i]
}

// Event records a routine event about r.
func (w *Writer) Event(r *store.Record, reason, message string) {
	w.recordEvent(r, apiv1.EventType_EVENT_TYPE_NORMAL, reason, message)
}

// Warn records a warning about r.
func (w *Writer) Warn(r *store.Record, reason, message string) {
	w.recordEvent(r, apiv1.EventType_EVENT_TYPE_WARNING, reason, message)
}

func (w *Writer) recordEvent(r *store.Record, eventType apiv1.EventType, reason, message string) {
	w.Tx.RecordEvent(store.Event{Key: r.Key(), UID: r.UID(), Type: eventType, Reason: reason, Message: message})
}
