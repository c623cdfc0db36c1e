// Package write changes and deletes stored resources, under the same rules whether a
// person asks or a parent does.
package write

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/kinds/nodes"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Editor stores the edits of one write.
type Editor struct {
	Tx       *store.Tx
	Key      *seal.Ring
	Schedule sweep.Schedule
	// Permit, if set, judges each change. Live is nil for a new resource.
	Permit func(live, next *store.Record) *fault.Violation
	// Request is the request that makes the edits. It is nil for a Sync, whose edits take their causes from the parent.
	Request *consent.Cause
	// Why is what the history says of each edit.
	Why string
	// Prunes says that the request prunes a set.
	Prunes bool

	violations fault.List
	scheduler  nodes.Scheduler
	saved      map[int]saved
	// rotated is by the key of the Secret.
	rotated map[string]graph.Rotation
	// redefined has, by the place of each KindDefinition, the kind as it was before, or nil.
	redefined map[int]*catalog.Kind
}

// saved is what became of one edit.
type saved struct {
	key     string
	outcome apiv1.Outcome
	// linked says that it may be part of a cycle that was not there before.
	linked bool
	// renewed says that it has a new generation.
	renewed bool
	// was is the resource before the edit, and cause is the edit's. Both are nil if the caller could not change it.
	was   *store.Record
	cause *consent.Cause
}

// Edit is what one resource is to become.
type Edit struct {
	// Live is nil for a new resource.
	Live    *store.Record
	Wanted  *admission.Manifest
	Applied *storev1.Applied
	Adopt   bool
	// PausedByCommand says that the paused annotation, if set, is not an apply's.
	PausedByCommand bool

	// exported says that the manifest was read from a server.
	exported bool
	// parent, if set, is to own the resource, which needs the siblings with those keys.
	parent *store.Record
	needs  []string
	// composed says that the manifest is that parent's.
	composed bool
	// released says that it is to have no owner.
	released bool
	// cause is set by Save.
	cause *consent.Cause
}

// New returns an editor that has saved nothing.
func New(tx *store.Tx, k *seal.Ring, schedule sweep.Schedule) *Editor {
	return &Editor{
		Tx: tx, Key: k, Schedule: schedule, scheduler: nodes.Scheduler{Tx: tx},
		saved: map[int]saved{}, rotated: map[string]graph.Rotation{}, redefined: map[int]*catalog.Kind{},
	}
}

// Refuse records violations, and reports whether there were any.
func (e *Editor) Refuse(index int, k string, violations ...fault.Violation) bool {
	e.violations.Add(index, key.Short(k), violations...)
	return len(violations) > 0
}

// Err returns the violations so far, if there are any.
func (e *Editor) Err() error { return e.violations.Err() }

// Save stores an edit, unless it changes nothing or breaks a rule. Index is its place in the write.
func (e *Editor) Save(index int, ed Edit) (err error) {
	if ed.Wanted, err = keepNode(ed.Live, ed.Wanted); err != nil {
		return err
	}
	m, lost := keepCredentials(ed.Live, ed.Wanted)
	if ed.Wanted = m; e.Refuse(index, m.Key, lost...) {
		return nil
	}
	ed.cause = e.causeOf(ed)
	violations, err := checkEdit(e.Tx, ed)
	if err != nil || e.Refuse(index, m.Key, violations...) {
		return err
	}
	next := ed.Live.Clone()
	if ed.Live == nil {
		next = graph.NewRecord(e.Tx, m.Kind, m.Namespace, m.Name)
	}
	e.setParent(ed, next)
	if err := declare(ed, next); err != nil {
		return err
	}
	rotated, err := e.setValues(index, next, ed)
	if err != nil {
		return err
	}
	next.Adopt = next.GetAdopt() || ed.Adopt && mayAdopt(m, ed.Live)

	was, now := ed.Live.GetResource(), next.GetResource()
	if was == nil || ed.Live.Declared() != m.Spec || len(rotated) > 0 ||
		next.GetAdopt() != ed.Live.GetAdopt() || addsConsent(ed) ||
		was.GetMetadata().GetAnnotations()[manifest.ExternalName] != now.GetMetadata().GetAnnotations()[manifest.ExternalName] {
		e.Tx.Renew(next, e.Why)
		if err := noteCause(ed, next); err != nil {
			return err
		}
	}
	if next.Applied = ed.Applied; ed.Applied.GetSpec() == m.Spec {
		next.Applied.Spec = ""
	}
	if err := e.complete(index, ed, next); err != nil {
		return err
	}
	relinked := !slices.Equal(ed.Live.ReferenceKeys(), next.ReferenceKeys())
	result := saved{key: m.Key, outcome: apiv1.Outcome_OUTCOME_CONFIGURED, linked: relinked || next.GetParent() != ed.Live.GetParent()}
	switch {
	case was == nil:
		result.outcome = apiv1.Outcome_OUTCOME_CREATED
	case proto.Equal(was, now):
		result.outcome = apiv1.Outcome_OUTCOME_UNCHANGED
	}
	if e.Permit != nil {
		if violation := e.Permit(ed.Live, next); violation != nil && result.outcome != apiv1.Outcome_OUTCOME_UNCHANGED {
			e.Refuse(index, m.Key, *violation)
			return nil
		} else if violation != nil {
			// A file may repeat what its user could not change, and then takes nothing over.
			e.saved[index] = result
			return nil
		}
	}
	result.renewed, result.was, result.cause = next.Generation() != ed.Live.Generation(), ed.Live, ed.cause
	if e.saved[index] = result; relinked {
		graph.WakeHeldUp(e.Tx, ed.Live)
	}
	if next.GetParent() != ed.Live.GetParent() {
		if was := graph.Parent(e.Tx, ed.Live); was.Deleting() {
			e.Tx.Wake(was.UID(), e.Tx.Lane())
		}
		if ed.parent != nil && !graph.Composed(e.Tx, next) {
			enlist(e.Tx, next)
		}
	}
	if result.outcome != apiv1.Outcome_OUTCOME_UNCHANGED {
		return e.put(ed.Live, next, m)
	}
	// A file may take over a field that a patch has set, which takes no revision.
	// An export lists every field, and takes over none by merely being applied.
	if !ed.exported {
		e.Tx.Put(next)
	}
	return nil
}

// complete adds to next what Setpoint itself makes of a built-in kind.
func (e *Editor) complete(index int, ed Edit, next *store.Record) error {
	switch ed.Wanted.Kind.Name {
	case catalog.Pod:
		return e.scheduler.Place(next)
	case catalog.Node:
		return nodes.Show(e.Tx, next)
	case catalog.Definition:
		e.define(index, ed.Wanted)
	}
	return nil
}

// declare copies into r what an edit says, beside what the server keeps there.
func declare(ed Edit, r *store.Record) error {
	m, meta := ed.Wanted, r.Meta()
	annotations := maps.Clone(m.Annotations)
	for name, value := range meta.GetAnnotations() {
		if admission.IsView(name) {
			annotations[name] = value
		}
	}
	if annotations[manifest.ExternalName] != meta.GetAnnotations()[manifest.ExternalName] {
		r.DerivedName = ed.composed
	}
	meta.Labels, meta.Annotations, meta.Finalizers = m.Labels, annotations, m.Finalizers
	if m.Kind.Managed() {
		meta.Finalizers = append(slices.Clone(m.Finalizers), storev1.Finalizer)
		r.Topics = nil
		if m.ConnectionSecret != "" {
			r.Topics = []string{key.WrittenBy(graph.SecretKey(r, m.ConnectionSecret))}
		}
	}
	r.References, r.RateLimit, r.Sharing = m.References, m.RateLimit, m.Sharing
	referToNeeds(r)
	r.Paused, r.PausedByCommand = m.Paused() || r.GetPausedAbove() != "", ed.PausedByCommand && m.Annotations[manifest.Paused] == "true"
	if ed.Live != nil && ed.Live.Declared() == m.Spec {
		return nil
	}
	if !m.Kind.Managed() || ed.Live == nil {
		r.Resource.Spec, r.Adopt = m.Spec, false
		if family := r.GetFamily(); family != nil {
			family.Rewrites, family.RestingUntil = 0, nil
		}
		return nil
	}
	late, err := graph.LateValues(ed.Live)
	if err != nil {
		return err
	}
	if err := graph.TrackFields(r, ed.Live.Declared(), m.Spec); err != nil {
		return err
	}
	return graph.SetSpec(r, m.Spec, late)
}

// referToNeeds puts r's needs at the end of its references.
func referToNeeds(r *store.Record) {
	for _, k := range r.GetNeeds() {
		r.References = append(slices.Clip(r.GetReferences()), &storev1.Reference{Key: k, Spelling: key.Short(k)})
	}
}

func (e *Editor) setValues(index int, next *store.Record, ed Edit) ([]string, error) {
	m := ed.Wanted
	if m.Kind.Name != catalog.Secret {
		return nil, nil
	}
	rotated, err := graph.SetValues(e.Tx, e.Key, next, m.Values)
	if len(rotated) == 0 {
		return nil, err
	}
	if owner := graph.Owner(e.Tx, next); owner != nil {
		e.Refuse(index, m.Key, fault.Field("stringData", fmt.Sprintf("is the connection secret of %s, which alone writes its values",
			owner.ShortName())))
	}
	// A Secret that a user has written is theirs, whatever it was before.
	e.rotated[m.Key], next.ReleasedFrom = graph.Rotation{Keys: rotated, Cause: ed.cause}, ""
	return rotated, err
}

// mayAdopt reports whether asking for adoption means anything for r.
func mayAdopt(m *admission.Manifest, r *store.Record) bool {
	kind := m.Kind
	if kind.Composite() {
		s, _ := status.Parse(r.Status()) // What cannot be read is not Ready.
		return r.Declared() != m.Spec || s.Get(status.Ready).Status != status.True || s.Get(status.Synced).Status != status.True
	}
	l := r.GetLedger()
	return kind.Managed() && (l.GetOrigin() == workerv1.Origin_ORIGIN_UNSPECIFIED || l.GetUnproven() || r.ParkedAs() == status.AlreadyExists)
}

// put stores next, and sets off what follows from it.
func (e *Editor) put(live, next *store.Record, m *admission.Manifest) error {
	uid := next.UID()
	if m.Kind.Managed() {
		graph.Place(e.Tx, e.Schedule, next)
	}
	if err := graph.ShowPause(e.Tx, live, next); err != nil {
		return err
	}
	if m.Kind.Data() {
		if err := graph.ShowStored(e.Tx, next); err != nil {
			return err
		}
	}
	e.Tx.Put(next)

	newGeneration := next.Generation() != live.Generation()
	if next.Deleting() || newGeneration && !m.Kind.Data() && !m.Kind.External() {
		e.Tx.Wake(uid, e.Tx.Lane())
	}
	if m.Kind.Name == catalog.Pod && e.scheduler.Recheck(uid) > 0 {
		e.Tx.Wake(uid, e.Tx.Lane())
	}
	// Users of a managed resource's spec or status wake when its pass is reported.
	if m.Kind.Data() && newGeneration {
		e.Tx.WakeUsers(m.Key, workerv1.Lane_LANE_BULK)
		graph.WakeHints(e.Tx, next)
	}
	return nil
}

// Finish checks what can only be judged once all edits are in, and returns the result
// of each that was saved, in the order of their places.
func (e *Editor) Finish() ([]*apiv1.Result, error) {
	places, cycles := slices.Sorted(maps.Keys(e.saved)), graph.NewCycleFinder(e.Tx)
	for _, i := range places {
		s := e.saved[i]
		if problem := graph.Unshared(e.Tx, e.Tx.Get(s.key)); problem != "" && s.renewed && !e.Tx.Get(s.key).Deleting() {
			e.Refuse(i, s.key, fault.Violation{Reason: fault.PermissionDenied, Field: "spec.providerConfigRef", Problem: problem})
		}
		if s.linked {
			if path := cycles.From(s.key); path != "" {
				e.Refuse(i, s.key, fault.Field("spec", "its references form a cycle: "+path))
			}
		}
	}
	for _, i := range slices.Sorted(maps.Keys(e.redefined)) {
		e.Refuse(i, e.saved[i].key, e.checkDefinition(e.saved[i].key, e.redefined[i])...)
	}
	if err := e.violations.Err(); err != nil {
		return nil, err
	}
	e.linkDefinitions()
	if err := errors.Join(e.passOnConsent(places), graph.Rotate(e.Tx, e.rotated), e.renewInstances(), e.approveHeld()); err != nil {
		return nil, err
	}
	if err := inputs.Propagate(e.Tx, e.Key, e.withoutPass(places)); err != nil {
		return nil, err
	}
	results := make([]*apiv1.Result, len(places))
	for n, i := range places {
		results[n] = &apiv1.Result{Resource: e.Tx.Get(e.saved[i].key).GetResource(), Outcome: e.saved[i].outcome}
	}
	return results, nil
}

// withoutPass returns the changed resources that no pass is going to report on. The others pass their values on then.
func (e *Editor) withoutPass(places []int) (records []*store.Record) {
	for _, i := range places {
		s := e.saved[i]
		if s.outcome != apiv1.Outcome_OUTCOME_CONFIGURED {
			continue
		}
		r := e.Tx.Get(s.key)
		if kind := e.Tx.KindOf(r); !s.renewed || kind.Data() || kind.External() {
			records = append(records, r)
		}
	}
	return records
}
