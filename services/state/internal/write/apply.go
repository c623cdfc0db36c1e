package write

import (
	"fmt"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Options are what the resources of one apply share.
type Options struct {
	Adopt, AllowMissing bool
	// Set is the value of the label that they get, or "".
	Set string
}

// Apply merges a manifest that a user has given, with that metadata, into its resource.
func (e *Editor) Apply(index int, m *admission.Manifest, given *apiv1.Metadata, options Options) (err error) {
	live := e.Tx.Get(m.Key)
	if live.Deleting() {
		e.Refuse(index, m.Key, fault.Violation{
			Reason: fault.BeingDeleted, Problem: "is being deleted; wait until it has gone, then apply it again",
		})
		return nil
	}
	if live != nil || !options.AllowMissing {
		if e.Refuse(index, m.Key, Stale(live, given.GetResourceVersion())...) {
			return nil
		}
	}
	// An exported manifest has a UID, and may name an owner that it had on another server.
	exported := given.GetUid() != ""
	if parent := graph.Parent(e.Tx, live); graph.Composed(e.Tx, live) && (!exported || options.Set != "") {
		e.Refuse(index, m.Key, fault.Field("metadata.name", fmt.Sprintf(
			"is that of a child of %s; change that resource, or choose another name", parent.ShortName())))
		return nil
	}
	if exported && live.GetDeclaredSpec() != "" {
		if m, err = WithoutLateValues(live, m, nil); err != nil {
			return err
		}
	}
	ed := Edit{Live: live, Applied: appliedBy(m, live), Adopt: options.Adopt, exported: exported}
	// A file for a connection secret says nothing of its owner.
	if owners := given.GetOwnerReferences(); !exported && (len(owners) > 0 || live.GetParent() != "") && !e.Own(index, &ed, m, owners) {
		return nil
	}
	if graph.Composed(e.Tx, live) {
		// What a child's parent has declared stays the base of the parent's next apply.
		ed.Applied = LastApplied(live)
	}
	return e.mergeAndSave(index, m, ed, options.Set)
}

// ApplyChild merges a manifest that a parent has given into its child, which needs the
// siblings with those keys. The caller has made sure that the parent may have it.
func (e *Editor) ApplyChild(index int, m *admission.Manifest, parent *store.Record, needs []string, adopt bool) error {
	live := e.Tx.Get(m.Key)
	if live != nil && live.GetParent() == "" {
		// What a file had declared stays, and that file's set can no longer prune it.
		live = live.Clone()
		live.Applied = &storev1.Applied{Spec: "{}", Labels: []string{manifest.SetLabel}}
	}
	ed := Edit{Live: live, Applied: appliedBy(m, live), Adopt: adopt, parent: parent, needs: needs, composed: true}
	return e.mergeAndSave(index, m, ed, "")
}

func (e *Editor) mergeAndSave(index int, m *admission.Manifest, ed Edit, set string) (err error) {
	var violations []fault.Violation
	if ed.Wanted, ed.PausedByCommand = m, ed.Live.GetPausedByCommand(); ed.Live != nil {
		if ed.Wanted, violations, err = e.merge(ed.Live, m); err != nil || e.Refuse(index, m.Key, violations...) {
			return err
		}
	}
	if ed.Wanted, violations = joinSet(ed.Wanted, set); e.Refuse(index, m.Key, violations...) {
		return nil
	}
	return e.Save(index, ed)
}

// joinSet returns m as a member of a set, if there is one.
func joinSet(m *admission.Manifest, set string) (*admission.Manifest, []fault.Violation) {
	switch other := m.Labels[manifest.SetLabel]; {
	case set == "" || other == set:
		return m, nil
	case other != "":
		return nil, []fault.Violation{fault.Field("metadata.labels", fmt.Sprintf(
			"belongs to the set %q, whose next apply could prune it; take it out of that set first, with %s",
			other, manifest.Command("label", m.Kind.Name, m.Namespace, m.Name, manifest.SetLabel+"-")))}
	}
	member := *m
	member.Labels = merge.Map(m.Labels, nil, map[string]string{manifest.SetLabel: set})
	return &member, nil
}
