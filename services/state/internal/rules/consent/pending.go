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
		// An edit that adds a policy is there to let the resource's own earlier edits through.
		adds := byPolicy && ownEdit(earlier.GetCause()) && (allowsReplace || !before.Consents())
		earlier.PolicyConsents = after.Consents() && (earlier.GetPolicyConsents() || adds)
		if allowsReplace && Flagged(cause) {
			earlier.Cause = cause
		}
	}
	// Allowing updates again lets drift be repaired. Only --delete-data consents to what that trims.
	switch allowsUpdate := after.May(catalog.Update) && !before.May(catalog.Update); {
	case allowsUpdate && (Flagged(cause) || !allowsReplace):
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

// NoteWhole records in r, a managed resource, a change that concerns all its fields, such as
// its creation, an adoption or a rebind. It takes the place of all that were pending.
func NoteWhole(r *store.Record, cause *Cause) {
	envelope, _ := catalog.ParseEnvelope(r.Declared()) // What cannot be read consents to nothing.
	r.Pending = []*storev1.PendingChange{{Cause: cause, PolicyConsents: ownEdit(cause) && envelope.Consents()}}
}

// NoteFields records in r, a managed resource, that references give some of its fields new values.
func NoteFields(r *store.Record, fields []string, cause *Cause) {
	note(r, &storev1.PendingChange{Cause: cause, Fields: fields})
}

// NotePassedOn is NoteFields for a cause with consent. A field that has been edited since that request keeps
// the consent of its edit, or the lack of it: the reference may be one that the request never saw.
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

// note adds a change, which takes its fields over from the earlier ones, and from an approval of one of them.
func note(r *store.Record, change *storev1.PendingChange) {
	if slices.ContainsFunc(r.GetConsent().GetPaths(), func(path string) bool { return slices.Contains(change.GetFields(), fieldOf(path)) }) {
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

// Use ends the consent that r's pending changes and its last step had. Their causes stay.
func Use(r *store.Record) {
	for _, change := range r.GetPending() {
		change.Used = true
	}
	if r.GetConsent().GetEffect() != effect.Delete {
		r.Consent = nil
	}
}

// Converged forgets the changes of a managed resource that matches its spec. A delete that
// its parent waits for has nothing to do with that spec, and stays held or approved.
func Converged(r *store.Record) {
	Use(r)
	r.Pending = nil
	EndHold(r)
}

// EndHold drops the step that r's own Mark has held, if any.
func EndHold(r *store.Record) {
	if r.GetHold().GetDroppedBy() == "" {
		r.Hold = nil
	}
}

// Withdraw takes all consent from r, and ends its hold.
func Withdraw(r *store.Record) { r.Pending, r.Consent, r.Hold = nil, nil, nil }

// WithdrawFromDelete takes --delete-data from r's delete, if that has been accepted with it.
func WithdrawFromDelete(r *store.Record) {
	if r.GetDeleteData() {
		r.Deletion, r.DeleteData = WithoutConsent(Deletion(r)), false
	}
}

// Changed reports whether r's newest pending change lists all of some fields.
func Changed(r *store.Record, fields []string) bool {
	pending := r.GetPending()
	return len(pending) > 0 && len(merge.Set(fields, pending[len(pending)-1].GetFields(), nil)) == 0
}

// AnyFlagged reports whether a change with --delete-data is pending on r, and its consent is unused.
func AnyFlagged(r *store.Record) bool {
	return slices.ContainsFunc(r.GetPending(), func(c *storev1.PendingChange) bool { return Flagged(c.GetCause()) && !c.GetUsed() })
}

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

// fieldOf returns the top-level field in which a path lies.
func fieldOf(path string) string {
	if steps, err := fieldpath.ParsePattern(path); err == nil && len(steps) > 0 {
		return steps[0].Key
	}
	return path
}
