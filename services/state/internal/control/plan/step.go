package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/diff"
)

// fillStep turns the worker's preview into the node's step.
func (s *managedNode) fillStep() error {
	step, preview := s.step, s.preview
	s.observed = preview.GetDigest()
	step.Action, step.Reason, step.Changes = preview.GetAction(), preview.GetReason(), preview.GetChanges()
	step.Adopts = preview.GetAdopts()
	s.intent = preview.GetIntent()
	step.ExternalName = cmp.Or(preview.GetExternalName(), s.m.GetExternalName())
	s.note(preview.GetMessage())

	switch step.GetAction() {
	case apiv1.PlanAction_PLAN_ACTION_CREATE:
		spec, err := jsondoc.ParseObject(s.m.GetForProvider())
		if err != nil {
			return err
		}
		if len(spec) > 0 {
			step.Changes = append(s.hideSecrets(diff.Between("", nil, spec)), step.GetChanges()...)
		}
		s.addUnknown()
	case apiv1.PlanAction_PLAN_ACTION_NONE, apiv1.PlanAction_PLAN_ACTION_UPDATE, apiv1.PlanAction_PLAN_ACTION_REPLACE:
		if !s.m.GetPolicy().GetNoUpdate() && !s.pruned() && !s.notYetObservable {
			s.addUnknown()
		}
	default:
		for name, from := range s.unknown.Fields {
			for _, c := range step.GetChanges() {
				if c.GetPath() == fieldpath.Key("", name) {
					c.UnknownFrom = from
				}
			}
		}
	}
	action := step.GetAction()
	writes := action != apiv1.PlanAction_PLAN_ACTION_NONE && action != apiv1.PlanAction_PLAN_ACTION_ORPHAN
	if s.frozen != "" && s.proceeds() && writes {
		s.note("it would wait, because " + s.frozen)
	}
	return nil
}

func (s *managedNode) note(text string) {
	if s.step.GetMessage() != "" && text != "" {
		s.step.Message += "; "
	}
	s.step.Message += text
}

func (s *managedNode) hideSecrets(changes []*apiv1.FieldChange) []*apiv1.FieldChange {
	secrets := fieldpath.NewSet(slices.Collect(maps.Keys(s.m.GetInputVersions()))...)
	for _, c := range changes {
		if secrets.Overlaps(c.GetPath()) {
			c.After, c.Sensitive = "", true
		}
	}
	return changes
}

// addUnknown adds the fields whose values are known only after the apply. It assumes that each of them changes.
func (s *managedNode) addUnknown() {
	step := s.step
	creating := step.GetAction() == apiv1.PlanAction_PLAN_ACTION_CREATE
	observed, _ := jsondoc.ParseObject(s.preview.GetAtProvider()) // The worker has parsed it.
	for name, from := range s.unknown.Fields {
		shape := s.kind.ForProvider().Member(name)
		values, _ := shape.Values()
		c := &apiv1.FieldChange{
			Path: fieldpath.Key("", name), Before: jsondoc.Text(observed[name]),
			Unknown: true, UnknownFrom: from, Sensitive: shape.Sensitive() || values.Sensitive(),
		}
		if !creating && fieldpath.WithinAny(c.GetPath(), s.m.GetPolicy().GetIgnored()) {
			continue
		}
		c.ForcesReplacement = shape.Immutable() && !creating
		// The provider may have reported this field too. Its verdict is kept, but it does not know the value's source.
		step.Changes = slices.DeleteFunc(step.GetChanges(), func(judged *apiv1.FieldChange) bool {
			same := judged.GetPath() == c.GetPath()
			c.ForcesReplacement = c.GetForcesReplacement() || same && judged.GetForcesReplacement()
			return same
		})
		step.Changes = append(step.Changes, c)
		switch {
		case shape.Identity() && !creating && s.insideReplaced:
			step.Action = apiv1.PlanAction_PLAN_ACTION_REPLACE
			s.intent = nil
			step.Effect, step.Destructive, step.Loss = effect.Replace, true, s.loss()
			s.note("it lies inside " + from + ", and goes with it")
		case step.GetDestructive():
		case c.GetForcesReplacement() && s.m.GetPolicy().GetReplace():
			step.Action = apiv1.PlanAction_PLAN_ACTION_REPLACE
			s.intendReplace(c.GetPath())
		case step.GetAction() == apiv1.PlanAction_PLAN_ACTION_NONE:
			step.Action = apiv1.PlanAction_PLAN_ACTION_UPDATE
			s.intent = &workerv1.Intent{Effect: effect.Update}
		}
	}
	slices.SortStableFunc(step.GetChanges(), func(a, b *apiv1.FieldChange) int {
		return strings.Compare(a.GetPath(), b.GetPath())
	})
}
