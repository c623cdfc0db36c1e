package write

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/reference"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Editor stores the edits of one request, or those that a composite resource's Sync makes to its children, all or
// nothing. Each edit has an index, which is its position in the request. The caller saves the edits and then calls
// Finish. If that fails, the transaction must be undone.
type Editor struct {
	*Writer
	// KindsBefore are the kinds as they were before the first edit.
	KindsBefore *catalog.Catalog
	// Prunes says that the request prunes an apply set.
	Prunes bool

	// request says who asked for the edits, and with what consent. It is nil for a Sync, whose edits take that from
	// the parent. cause is what each edit passes to Update.
	request    *consent.Cause
	cause      Cause
	violations fault.List
	saved      map[int]*Saved
}

// Edit is the requested state of one resource.
type Edit struct {
	// Live is the stored resource, or nil for a new one. Wanted is its manifest after the three-way merge.
	Live   *store.Record
	Wanted *admission.Manifest
	// Applied becomes the base of the next three-way merge.
	Applied *storev1.Applied
	Adopt   bool
	// PrivateState, if set, replaces the provider's private state.
	PrivateState []byte
	// PausedByCommand says that the paused annotation, if it is set, did not come from an apply.
	PausedByCommand bool

	// Rendered says that the manifest comes from the resource's parent.
	Rendered bool
	// Cause is set by Save.
	Cause *consent.Cause

	// exported says that the manifest was read from a server.
	exported bool
	// parent, if set, becomes the owner of the resource. needs has the keys of the siblings that the resource depends
	// on.
	parent *store.Record
	needs  []string
	// released says that the edit removes the resource's owner.
	released bool
}

// SpecChanged reports whether the edit creates the resource or changes its declared spec.
func (edit Edit) SpecChanged() bool {
	return edit.Live == nil || edit.Live.Declared() != edit.Wanted.Spec
}

// Saved is the result of one edit.
type Saved struct {
	Index   int
	Key     string
	Outcome apiv1.Outcome
	// Old is the resource before the edit, or nil if it is new.
	Old *store.Record
	// Cause is nil if the edit only repeated a resource that the principal may not change.
	Cause *consent.Cause
	// Generated has the references to the values of Secrets that the manifest asks to have generated.
	Generated []reference.Reference

	newGeneration bool
	// relinked says that its references or its parent have changed, so it may be part of a new cycle.
	relinked bool
}

// EditFor returns an editor for the edits that a request makes.
func (w *Writer) EditFor(request *consent.Cause) *Editor {
	return w.newEditor(request, Cause{Reason: request.GetAction(), Origin: admission.Requested})
}

// EditChildren returns an editor for the edits that a parent makes. The reason is for the children's histories.
func (w *Writer) EditChildren(reason string) *Editor {
	return w.newEditor(nil, Cause{Reason: reason, Origin: admission.Rendered})
}

func (w *Writer) newEditor(request *consent.Cause, cause Cause) *Editor {
	w.edited = map[string]bool{}
	return &Editor{Writer: w, KindsBefore: w.Kinds(), request: request, cause: cause, saved: map[int]*Saved{}}
}

// Refuse records the violations of an edit, and reports whether there were any.
func (e *Editor) Refuse(index int, k string, violations ...fault.Violation) bool {
	e.violations.Add(index, key.Short(k), violations...)
	return len(violations) > 0
}

// Err returns the violations so far, if there are any.
func (e *Editor) Err() error { return e.violations.Err() }

// Save validates an edit and stores it. A violation is not an error here: Finish returns them all together.
func (e *Editor) Save(index int, edit Edit) error {
	strategy, k := e.Strategy(edit.Wanted.Kind), edit.Wanted.Key
	// A manifest that was exported has placeholders for its credentials.
	restored := *edit.Wanted
	var violations []fault.Violation
	restored.Spec, violations = redact.Restore(restored.Kind, restored.Spec, edit.Live.Declared())
	if e.Refuse(index, k, violations...) {
		return nil
	}
	amended, violations, err := strategy.Amend(edit.Live, &restored)
	if err != nil || e.Refuse(index, k, violations...) {
		return err
	}
	edit.Wanted = amended
	edit.Cause = e.causeOf(edit)
	violations, err = strategy.Validate(e.Writer, edit)
	if err != nil || e.Refuse(index, k, append(e.checkDependencies(edit), violations...)...) {
		return err
	}
	next, err := e.build(strategy, edit)
	if err != nil {
		return err
	}

	live := edit.Live
	saved := &Saved{
		Index: index, Key: k, Outcome: apiv1.Outcome_OUTCOME_CONFIGURED, Old: live, Cause: edit.Cause,
		Generated:     edit.Wanted.Translation.Generated,
		newGeneration: GenerationChanged(live, next),
		relinked:      next.GetParent() != live.GetParent() || !slices.Equal(live.ReferenceKeys(), next.ReferenceKeys()),
	}
	if live == nil {
		saved.Outcome = apiv1.Outcome_OUTCOME_CREATED
	} else if proto.Equal(live.GetResource(), next.GetResource()) {
		e.saveUnchanged(saved, edit, next)
		return nil
	}
	cause := e.cause
	if edit.Rendered {
		cause.authors = edit.parent.GetAuthors()
	}
	violation, err := e.update(live, next, cause)
	if violation != nil {
		e.Refuse(index, k, *violation)
	}
	if violation != nil || err != nil {
		return err
	}
	e.saved[index] = saved
	e.edited[next.UID()] = saved.newGeneration && !edit.Rendered
	if next.Deleting() {
		e.Tx.Wake(next.UID(), e.Tx.Lane()) // The edit may have removed what blocked the delete.
	}
	if saved.relinked {
		e.relink(live, next)
	}
	return nil
}

// saveUnchanged handles an edit that changes nothing visible. Such an edit may still take over a field that a patch
// has set.
func (e *Editor) saveUnchanged(saved *Saved, edit Edit, next *store.Record) {
	saved.Outcome = apiv1.Outcome_OUTCOME_UNCHANGED
	e.saved[saved.Index] = saved
	if e.admit(edit.Live, next, e.cause.Origin) != nil {
		// A file may repeat a resource that its user is not allowed to change. It then takes over no fields.
		saved.Old, saved.Cause = nil, nil
		return
	}
	// An export lists every field, so applying it takes over none.
	if !edit.exported {
		e.UpdateStatus(next)
	}
	if saved.relinked {
		e.relink(edit.Live, next)
	}
}

// checkDependencies refuses a new dependency on a resource that is being deleted. That delete was accepted because
// all its users were being deleted too, and a new user would block it for ever.
func (e *Editor) checkDependencies(edit Edit) (violations []fault.Violation) {
	had := edit.Live.ReferenceKeys()
	if edit.Live != nil {
		had = append(had, edit.Wanted.Kind.Source())
	}
	for _, k := range edit.Wanted.Dependencies() {
		if blocked := references.DeletesBlockedBy(e, k); len(blocked) > 0 && !slices.Contains(had, k) &&
			!e.outOfReach(edit, k) {
			violations = append(violations, fault.Violation{
				Reason: fault.BeingDeleted, Field: "spec",
				Problem: fmt.Sprintf("needs %s, which is being deleted", blocked[0].ShortName()),
			})
		}
	}
	return violations
}

// outOfReach reports whether the key k is of a resource in another namespace that the principal may neither read nor
// use. A later check refuses the edit, and says nothing about that resource.
func (e *Editor) outOfReach(edit Edit, k string) bool {
	r := &store.Record{Resource: edit.Wanted.Resource()}
	return !edit.Rendered && references.IsForeign(r, k) && !e.Principal.May(identity.Read, k) &&
		(slices.Contains(edit.Wanted.ForeignSecrets(), k) || references.Unshared(e, r, k) != "")
}

// build returns the record that an edit leads to.
func (e *Editor) build(strategy Strategy, edit Edit) (*store.Record, error) {
	live, m := edit.Live, edit.Wanted
	next := live.Clone()
	if live == nil {
		next = e.NewRecord(m.Kind, m.Namespace, m.Name)
	}
	e.setParent(edit, next)
	declare(edit, next)
	needsGeneration, err := strategy.Declare(e.Writer, edit, next)
	if err != nil {
		return nil, err
	}
	externalName := func(r *store.Record) string { return r.Meta().GetAnnotations()[manifest.ExternalName] }
	adoptionChanged := next.GetAdopt() != live.GetAdopt() || externalName(next) != externalName(live)
	if needsGeneration || edit.SpecChanged() || adoptionChanged {
		e.startGeneration(live, next, e.cause)
	}
	next.Applied = edit.Applied
	if next.GetApplied().GetSpec() == m.Spec {
		next.Applied.Spec = ""
	}
	return next, strategy.Complete(e.Writer, edit, next)
}

// declare copies into next what the manifests of all kinds have in common.
func declare(edit Edit, next *store.Record) {
	m, meta := edit.Wanted, next.Meta()
	annotations := maps.Clone(m.Annotations)
	for name, value := range meta.GetAnnotations() {
		if admission.IsServerAnnotation(name) {
			annotations[name] = value
		}
	}
	if annotations[manifest.ExternalName] != meta.GetAnnotations()[manifest.ExternalName] {
		next.DerivedName = edit.Rendered || m.Translation.Naming().IdentifierField != ""
	}
	meta.Labels, meta.Annotations, meta.Finalizers = m.Labels, annotations, m.Finalizers
	SetReferences(next, m.References, next.GetNeeds())
	next.Paused = m.Paused() || next.GetPausedAncestor() != ""
	next.PausedByCommand = edit.PausedByCommand && m.Annotations[manifest.Paused] == "true"
	if edit.SpecChanged() {
		SetSpec(next, m.Spec)
	}
}

// SetReferences gives next the references of its spec, followed by one for each key in needs.
func SetReferences(next *store.Record, inSpec []*storev1.Reference, needs []string) {
	next.References, next.Needs = slices.Clip(inSpec), needs
	for _, k := range needs {
		next.References = append(next.References, &storev1.Reference{Key: k, Spelling: key.Short(k)})
	}
}

// Finish runs the checks that need all edits to be saved, and passes the changes on to the resources that depend on
// them. It returns the result of each edit, in the order of their indexes.
func (e *Editor) Finish() ([]*apiv1.Result, error) {
	var edits []*Saved
	for _, index := range slices.Sorted(maps.Keys(e.saved)) {
		edits = append(edits, e.saved[index])
	}
	if err := e.makeChoices(edits); err != nil {
		return nil, err
	}
	e.checkReferences(edits)
	if err := e.checkPolicies(edits); err != nil {
		return nil, err
	}
	batches := e.batches(edits)
	for _, b := range batches {
		b.strategy.CheckEdits(e, b.edits)
	}
	if err := e.Err(); err != nil {
		return nil, err
	}

	if err := e.passOnConsent(edits); err != nil {
		return nil, err
	}
	for _, b := range batches {
		if err := b.strategy.FinishEdits(e, b.edits); err != nil {
			return nil, err
		}
	}
	if err := e.catchUpEdited(edits); err != nil {
		return nil, err
	}
	if err := e.approveHeld(edits); err != nil {
		return nil, err
	}
	if err := e.PropagateValues(e.changedWithoutPass(edits)); err != nil {
		return nil, err
	}

	results := make([]*apiv1.Result, len(edits))
	for i, s := range edits {
		r := e.Get(s.Key)
		results[i] = &apiv1.Result{Resource: r.GetResource(), Outcome: s.Outcome, Warning: e.policyWarning(r)}
	}
	return results, nil
}

// checkReferences refuses the use of a resource that is not shared, and references that form a cycle.
func (e *Editor) checkReferences(edits []*Saved) {
	cycles := references.NewCycleFinder(e)
	for _, s := range edits {
		if r := e.Get(s.Key); s.newGeneration && !r.Deleting() {
			if unshared, problem := references.SharingProblem(e, r); problem != "" {
				field := "spec"
				if unshared == r.ConfigKey() {
					field = "spec.providerConfigRef"
				}
				e.Refuse(s.Index, s.Key, fault.Violation{Reason: fault.PermissionDenied, Field: field, Problem: problem})
				continue // A cycle through it would name what it refers to.
			}
		}
		if !s.relinked {
			continue
		}
		if path := cycles.From(s.Key); path != "" {
			e.Refuse(s.Index, s.Key, fault.Field("spec", "its references form a cycle: "+path))
		}
	}
}

// batch is the edits of the kinds that share a BatchStrategy.
type batch struct {
	strategy BatchStrategy
	edits    []Saved
}

// batches groups edits by their strategies, in the order in which those are registered.
func (e *Editor) batches(edits []*Saved) []batch {
	all := make([]batch, len(e.Strategies))
	for _, s := range edits {
		kind := e.KindOf(e.Get(s.Key))
		if strategy, ok := e.Strategy(kind).(BatchStrategy); ok && s.Cause != nil {
			b := &all[e.registrationOf(kind)]
			b.strategy = strategy
			b.edits = append(b.edits, *s)
		}
	}
	return slices.DeleteFunc(all, func(b batch) bool { return b.strategy == nil })
}

// EditedNow reports whether the current request has edited r, and so given it a new generation.
func (w *Writer) EditedNow(r *store.Record) bool { return w.edited[r.UID()] }

// changedWithoutPass returns the changed resources that no pass will report on. The values of the others are
// propagated with that report.
func (e *Editor) changedWithoutPass(edits []*Saved) (records []*store.Record) {
	for _, s := range edits {
		if s.Outcome != apiv1.Outcome_OUTCOME_CONFIGURED {
			continue
		}
		if r := e.Get(s.Key); !s.newGeneration || !e.KindOf(r).HasPasses() {
			records = append(records, r)
		}
	}
	return records
}
