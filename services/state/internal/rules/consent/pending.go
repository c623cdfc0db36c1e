package consent

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// NoteEdit records in r, a managed resource, the change from one declared spec to another.
func NoteEdit(kind *catalog.Kind, r *store.Record, from, to string, cause *Cause) error {
	before, err := readSpec(from)
	if err != nil {
		return err
	}
	after, err := readSpec(to)
	if err != nil {
		return err
	}
	byPolicy := ownEdit(cause) && after.Consents()
	allowsReplace := after.Replace() && !before.Replace()
	for _, earlier := range r.GetPending() {
		// An edit that adds a policy is meant to give consent to the resource's own earlier edits.
		adds := byPolicy && ownEdit(earlier.GetCause()) && (allowsReplace || !before.Consents())
		earlier.PolicyConsents = after.Consents() && (earlier.GetPolicyConsents() || adds)
		if allowsReplace && HasDeleteData(cause) {
			earlier.Cause = cause
		}
	}
	// Allowing updates again lets drift be repaired. Only --delete-data consents to a trim by that repair.
	switch allowsUpdate := after.May(catalog.Update) && !before.May(catalog.Update); {
	case allowsUpdate && (HasDeleteData(cause) || !allowsReplace):
		note(r, &storev1.PendingChange{Cause: cause})
	case allowsReplace:
		note(r, &storev1.PendingChange{Cause: cause, PolicyConsents: byPolicy, ReplaceOnly: true})
	}
	fields := changedFields(before.fields, after.fields)
	for _, path := range before.Ignored(kind) {
		if !slices.Contains(after.Ignored(kind), path) {
			fields = append(fields, fieldOf(path))
		}
	}
	if len(fields) > 0 {
		note(r, &storev1.PendingChange{Cause: cause, Fields: fields, PolicyConsents: byPolicy})
	}
	return nil
}

// NoteWhole records in r, a managed resource, a change that affects all its fields, such as its creation, an
// adoption or a rebind. It replaces all pending changes.
func NoteWhole(r *store.Record, cause *Cause) {
	envelope, _ := catalog.ParseEnvelope(r.Declared()) // An unreadable spec gives no consent.
	r.Pending = []*storev1.PendingChange{{Cause: cause, PolicyConsents: ownEdit(cause) && envelope.Consents()}}
}

// NoteFields records in r, a managed resource, that references give some of its fields new values.
func NoteFields(r *store.Record, fields []string, cause *Cause) {
	note(r, &storev1.PendingChange{Cause: cause, Fields: fields})
}

// NotePassedOn is like NoteFields, for a cause with consent. It skips a field that has been edited since that
// request, because the field may now have a reference that the request never saw. Such a field keeps the consent of
// its own edit, if that had any.
func NotePassedOn(r *store.Record, fields []string, cause *Cause) (noted bool) {
	for _, change := range r.GetPending() {
		if !change.GetCause().GetTime().AsTime().After(cause.GetTime().AsTime()) {
			continue
		}
		for _, field := range fields {
			delete(change.GetReferenced(), field)
		}
		fields = merge.Set(fields, change.GetFields(), nil)
	}
	if len(fields) > 0 {
		NoteFields(r, fields, cause)
	}
	return len(fields) > 0
}

// note adds a pending change. It removes the change's fields from the earlier changes, and withdraws an approval
// that covers any of them.
func note(r *store.Record, change *storev1.PendingChange) {
	changesPath := func(path string) bool { return slices.Contains(change.GetFields(), fieldOf(path)) }
	if slices.ContainsFunc(r.GetConsent().GetPaths(), changesPath) {
		r.Consent = nil
	}
	r.Pending = slices.DeleteFunc(r.GetPending(), func(earlier *storev1.PendingChange) bool {
		if len(earlier.GetFields()) == 0 {
			return len(change.GetFields()) == 0
		}
		earlier.Fields = merge.Set(earlier.GetFields(), change.GetFields(), nil)
		return len(earlier.GetFields()) == 0
	})
	r.Pending = append(r.Pending, change)
}

// Use marks the consent of r's pending changes and of its last step as used. Their causes stay.
func Use(r *store.Record) {
	for _, change := range r.GetPending() {
		change.Used = true
	}
	if r.GetConsent().GetEffect() != effect.Delete {
		r.Consent = nil
	}
}

// Converged clears the pending changes of a managed resource that now matches its spec. A delete that its parent is
// waiting for is unrelated to that spec, and stays held or approved.
func Converged(r *store.Record) {
	Use(r)
	r.Pending, r.PolicyApproval = nil, nil
	EndHold(r)
}

// EndHold ends a hold that r's own Mark has placed. It leaves a hold that a parent has placed.
func EndHold(r *store.Record) {
	if r.GetHold().GetDroppedBy() == "" {
		r.Hold = nil
	}
}

// Withdraw removes all consent from r, including what it has yet to pass on, and ends its hold.
func Withdraw(r *store.Record) {
	for _, change := range r.GetFanOuts() {
		if HasDeleteData(change.GetCause()) {
			change.Cause = WithoutConsent(change.GetCause())
		}
	}
	r.Pending = nil
	r.Consent, r.DropConsent, r.PolicyApproval = nil, nil, nil
	r.Hold = nil
}

// WithdrawFromDelete removes --delete-data from r's delete, if the delete was accepted with it.
func WithdrawFromDelete(r *store.Record) {
	if r.GetDeleteData() {
		r.Deletion = WithoutConsent(Deletion(r))
		r.DeleteData = false
	}
}

// Changed reports whether r's newest pending change lists all the given fields.
func Changed(r *store.Record, fields []string) bool {
	pending := r.GetPending()
	return len(pending) > 0 && len(merge.Set(fields, pending[len(pending)-1].GetFields(), nil)) == 0
}

// HasUnusedDeleteData reports whether r has a pending change with --delete-data whose consent has not been used.
func HasUnusedDeleteData(r *store.Record) bool {
	return slices.ContainsFunc(r.GetPending(), func(c *storev1.PendingChange) bool {
		return HasDeleteData(c.GetCause()) && !c.GetUsed()
	})
}

// ownEdit reports whether a cause is an edit of the resource's own spec, and did not arrive through another
// resource.
func ownEdit(cause *Cause) bool { return cause.GetType() == Edit && cause.GetVia() == "" }

// spec is the declared spec of a managed resource.
type spec struct {
	catalog.Envelope
	// fields has the JSON text of each top-level field of forProvider.
	fields map[string]string
}

func readSpec(text string) (spec, error) {
	envelope, err := catalog.ParseEnvelope(text)
	s := spec{Envelope: envelope, fields: map[string]string{}}
	for name, value := range gjson.Parse(envelope.ForProvider).Map() {
		s.fields[name] = value.Raw
	}
	return s, err
}

func changedFields(before, after map[string]string) (names []string) {
	for _, name := range merge.Set(slices.Collect(maps.Keys(before)), nil, slices.Collect(maps.Keys(after))) {
		if before[name] != after[name] {
			names = append(names, name)
		}
	}
	return names
}

// fieldOf returns the top-level field of a path.
func fieldOf(path string) string {
	if steps, err := fieldpath.ParsePattern(path); err == nil && len(steps) > 0 {
		return steps[0].Key
	}
	return path
}
