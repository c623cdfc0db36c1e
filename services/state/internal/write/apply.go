package write

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ApplyOptions are the options of an apply for one of its resources.
type ApplyOptions struct {
	Adopt, AllowMissing bool
	// Set is the value of the label that marks the members of the apply set, or "".
	Set string
	// PrivateState is the state that the resource's provider has made of another tool's record, or nil.
	PrivateState []byte
}

// Apply merges a user's manifest into its resource. Given is the metadata as the user wrote it.
func (e *Editor) Apply(index int, m *admission.Manifest, given *apiv1.Metadata, options ApplyOptions) (err error) {
	live := e.Get(m.Key)
	// A manifest with a UID was exported, as by get -o yaml. It may name an owner that it had on another server.
	exported := given.GetUid() != ""
	if e.Refuse(index, m.Key, e.checkApply(live, given, options)...) {
		return nil
	}
	if exported && live.GetDeclaredSpec() != "" {
		if m, err = e.WithoutLateValues(live, m, nil); err != nil {
			return err
		}
	}

	m = withOwnName(live, m)
	edit := Edit{Live: live, Applied: appliedBy(m, live), PrivateState: options.PrivateState, exported: exported}
	edit.Adopt = options.Adopt || m.Translation.NamesExisting && (!exported || live == nil)
	// A file for a connection secret does not mention its owner, and must not remove it.
	owners := given.GetOwnerReferences()
	if !exported && (len(owners) > 0 || live.GetParent() != "") && !e.SetOwner(index, &edit, m, owners) {
		return nil
	}
	if ownership.Composed(e, live) {
		// What the parent has declared stays the base of the parent's next apply.
		edit.Applied = LastApplied(live)
	}
	return e.mergeAndSave(index, m, edit, options.Set)
}

func (e *Editor) checkApply(live *store.Record, given *apiv1.Metadata, options ApplyOptions) []fault.Violation {
	if live.Deleting() {
		return []fault.Violation{{
			Reason: fault.BeingDeleted, Problem: "is being deleted; wait until it has gone, then apply it again",
		}}
	}
	if stale := CheckVersion(live, given.GetResourceVersion()); stale != nil && (live != nil || !options.AllowMissing) {
		return stale
	}
	if ownership.Composed(e, live) && (given.GetUid() == "" || options.Set != "") {
		return []fault.Violation{fault.Field("metadata.name", fmt.Sprintf(
			"is that of a child of %s; change that resource, or choose another name", ownership.Parent(e, live).ShortName()))}
	}
	return nil
}

// ApplyChild merges a parent's manifest into its child, which depends on the siblings whose keys are in needs.
// The caller has made sure that the parent may own the child.
func (e *Editor) ApplyChild(index int, m *admission.Manifest, parent *store.Record, needs []string, adopt bool) error {
	live := e.Get(m.Key)
	if live != nil && live.GetParent() == "" {
		// The parent adopts the resource. The fields that a file had declared stay, and that file's apply set can no
		// longer prune it.
		live = live.Clone()
		live.Applied = &storev1.Applied{Spec: "{}", Labels: []string{manifest.SetLabel}}
	}
	m = withOwnName(live, m)
	edit := Edit{Live: live, Applied: appliedBy(m, live), Adopt: adopt, Rendered: true, parent: parent, needs: needs}
	return e.mergeAndSave(index, m, edit, "")
}

// withOwnName returns m with the name that live's external resource has, if m has only taken the resource's name for it
// by default. That default may have changed since, as it does by a move.
func withOwnName(live *store.Record, m *admission.Manifest) *admission.Manifest {
	field := m.Translation.Naming().NameField
	name := binding.NameInField(live, field)
	if name == "" || m.Translation.NamesExisting || name == spelling.NameInSpec(m.Spec) {
		return m
	}
	spec, forProvider, _ := catalog.ParseSpec(m.Spec) // It has passed its schema.
	forProvider[field] = name
	named := *m
	named.Spec = jsondoc.Encode(spec)
	named.Given = named.Spec
	return &named
}

// mergeAndSave merges m with the stored resource, if there is one, adds it to the apply set and saves the result.
func (e *Editor) mergeAndSave(index int, m *admission.Manifest, edit Edit, set string) (err error) {
	var violations []fault.Violation
	edit.Wanted = m
	edit.PausedByCommand = edit.Live.GetPausedByCommand()
	if edit.Live != nil {
		edit.Wanted, violations, err = e.merge(edit.Live, m, edit.Rendered)
		if err != nil || e.Refuse(index, m.Key, violations...) {
			return err
		}
	}
	edit.Wanted, violations = joinSet(edit.Wanted, set)
	if e.Refuse(index, m.Key, violations...) {
		return nil
	}
	return e.Save(index, edit)
}

// appliedBy returns what an apply of m declares, which becomes the base of the next three-way merge.
func appliedBy(m *admission.Manifest, live *store.Record) *storev1.Applied {
	applied := &storev1.Applied{
		Spec:        m.Given,
		Labels:      slices.Sorted(maps.Keys(m.Labels)),
		Annotations: slices.Sorted(maps.Keys(m.Annotations)),
		Finalizers:  m.Finalizers,
		SecretKeys:  slices.Sorted(maps.Keys(m.Values)),
	}
	if len(m.Values) == 0 {
		applied.SecretKeys = live.GetApplied().GetSecretKeys()
	}
	return applied
}

const deletionPolicy, orphan = "deletionPolicy", "Orphan"

// merge is the three-way merge of an apply: it removes what the last apply declared and m does not, and keeps what
// others have added to live. Rendered says that m comes from live's parent.
func (e *Editor) merge(
	live *store.Record, m *admission.Manifest, rendered bool,
) (*admission.Manifest, []fault.Violation, error) {
	last, meta := LastApplied(live), live.Meta()
	merged := *m
	merged.Labels = merge.Map(meta.GetLabels(), last.GetLabels(), m.Labels)
	merged.Annotations = merge.Map(meta.GetAnnotations(), last.GetAnnotations(), m.Annotations)
	merged.Finalizers = merge.Set(live.UserFinalizers(), last.GetFinalizers(), m.Finalizers)
	if name, named := meta.GetAnnotations()[manifest.ExternalName]; named && live.Bound() {
		merged.Annotations[manifest.ExternalName] = cmp.Or(m.Annotations[manifest.ExternalName], name)
	}
	if live.GetPausedByCommand() {
		merged.Annotations[manifest.Paused] = "true"
	}
	if last.GetSpec() != live.Declared() {
		var err error
		merged.Spec, err = Precomputed(e.Writer, fmt.Sprint("merge ", rendered),
			m.Kind, live, m.Given, func() (string, error) {
				return mergeSpecs(live.Declared(), last.GetSpec(), m.Given, rendered)
			})
		if err != nil {
			return nil, nil, err
		}
	}
	if err := e.Strategy(m.Kind).Merge(e.Writer, live, m, &merged); err != nil {
		return nil, nil, err
	}

	if merged.Spec == m.Spec && len(merged.Values) == len(m.Values) && len(merged.Labels) == len(m.Labels) &&
		userAnnotations(merged.Annotations) == userAnnotations(m.Annotations) {
		return &merged, nil, nil
	}
	// Others have added to the resource, so the result has to be validated again.
	return e.CheckEdited(m.Kind, merged.Resource())
}

func mergeSpecs(declaredText, lastAppliedText, givenText string, rendered bool) (string, error) {
	var specs [3]map[string]any
	for i, text := range []string{declaredText, lastAppliedText, givenText} {
		var err error
		if specs[i], err = jsondoc.ParseObject(text); err != nil {
			return "", err
		}
		spelling.RestoreFields(specs[i])
	}
	declared, lastApplied, given := specs[0], specs[1], specs[2]
	// A patch is the only way to keep one child's external resource, so its parent must not undo that patch.
	if rendered && declared[deletionPolicy] == orphan && lastApplied[deletionPolicy] != orphan {
		delete(lastApplied, deletionPolicy)
		delete(given, deletionPolicy)
	}
	return jsondoc.Encode(merge.Spec(declared, lastApplied, given)), nil
}

// userAnnotations counts the annotations that the server does not add by itself.
func userAnnotations(annotations map[string]string) int {
	count := 0
	for name := range annotations {
		if !admission.IsServerAnnotation(name) && name != manifest.ExternalName {
			count++
		}
	}
	return count
}

// joinSet returns m as a member of an apply set, if there is one.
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
