package decide

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/effect"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Intent describes the write that a step makes, or returns nil if it makes none. The Mark decides whether the write
// is allowed. The observation's secrets must have been masked.
func Intent(m *workerv1.Managed, got *providerv1.Observation, step Step) *workerv1.Intent {
	intent := intentOfStep(m, got, step)
	if intent == nil {
		return nil
	}
	intent.Referenced = m.GetReferenced()
	if step.Action == Update || step.Replace {
		for _, d := range Differences(m, got) {
			intent.ChangedPaths = append(intent.ChangedPaths, d.GetPath())
		}
	}
	return intent
}

func intentOfStep(m *workerv1.Managed, got *providerv1.Observation, step Step) *workerv1.Intent {
	switch {
	case step.Action == Create:
		return createIntent(m, got)
	case step.Action == Update:
		return updateIntent(m, got)
	case step.Replace:
		return replaceIntent(m, got)
	case step.Action == Delete:
		return effect.OfDelete(m.GetRoute().GetTraits(), m.GetLedger())
	default:
		return nil
	}
}

func createIntent(m *workerv1.Managed, got *providerv1.Observation) *workerv1.Intent {
	l := m.GetLedger()
	// A create removes data if it sets an expiry on what exists, as a bucket's lifecycle rule does.
	trim := trimIntent(m, got.GetConsequences())
	// For a replacement, the Mark of the delete has already checked whether the create may overwrite something.
	replacing := l.GetReplacing() && l.GetReplaceGeneration() == m.GetGeneration()
	overwrites := mayOverwrite(m, got) && !replacing
	switch {
	case l.GetOrigin() != none && !l.GetReplacing():
		return cmp.Or(trim, &workerv1.Intent{Effect: effect.Recreate})
	case replacing && m.GetRoute().GetTraits().GetHoldsData():
		// The delete needed consent, and the loss that was shown for it included this create's.
		return &workerv1.Intent{Effect: effect.Create}
	case trim != nil:
		// The ledger does not identify the external resource yet, so the id has to.
		trim.Id = effect.ID(effect.Trim, nil, trim.GetId(), got.GetTarget(), m.GetExternalName(), maskedSpec(m))
		if overwrites {
			trim.Overwrites = true
			trim.Loss += ", and " + overwritten
		}
		return trim
	case overwrites:
		id := effect.ID(effect.Overwrite, nil, got.GetTarget(), m.GetExternalName(), maskedSpec(m))
		return &workerv1.Intent{Effect: effect.Overwrite, Id: id, Loss: overwritten}
	default:
		return &workerv1.Intent{Effect: effect.Create}
	}
}

const overwritten = "any existing resource or setting that the create writes over, since this kind cannot check for one"

func mayOverwrite(m *workerv1.Managed, got *providerv1.Observation) bool {
	return m.GetRoute().GetTraits().GetCreateMayOverwrite() && !got.GetNameIsFree()
}

// maskedSpec keeps secrets out of an intent's id, which any viewer can read.
func maskedSpec(m *workerv1.Managed) string {
	return mask.Text(m.GetForProvider(), m.GetSecretValues())
}

func updateIntent(m *workerv1.Managed, got *providerv1.Observation) *workerv1.Intent {
	// If our own create had made the external resource, it would match the spec.
	if all := Differences(m, got); m.GetLedger().GetUnproven() && len(all) > 0 {
		intent := intentFor(effect.Overwrite, m, all)
		intent.Loss = fmt.Sprintf("settings of %q, which was found after a lost create and may be someone else's (%s)",
			m.GetExternalName(), summarize(all, Describe))
		return intent
	}
	if intent := trimIntent(m, Differences(m, got)); intent != nil {
		return intent
	}
	return &workerv1.Intent{Effect: effect.Update, ReferencesChanged: referencesChanged(m)}
}

// trimIntent returns nil if none of the differences is destructive.
func trimIntent(m *workerv1.Managed, differences []*providerv1.Difference) *workerv1.Intent {
	trims := slices.DeleteFunc(slices.Clone(differences),
		func(d *providerv1.Difference) bool { return !d.GetDestructive() })
	if len(trims) == 0 {
		return nil
	}
	intent := intentFor(effect.Trim, m, trims)
	intent.Loss = summarize(trims, func(d *providerv1.Difference) string {
		return fmt.Sprintf("%s (%s)", cmp.Or(d.GetLoss(), "stored data"), Describe(d))
	})
	return intent
}

func replaceIntent(m *workerv1.Managed, got *providerv1.Observation) *workerv1.Intent {
	forcing := slices.DeleteFunc(Differences(m, got), func(d *providerv1.Difference) bool {
		return !d.GetRequiresReplace()
	})
	intent := intentFor(effect.Replace, m, forcing)
	intent.Loss = fmt.Sprintf("%s (%s)", effect.Loss(m.GetRoute().GetTraits(), m.GetLedger()),
		summarize(forcing, Describe))
	if trim := trimIntent(m, got.GetConsequences()); trim != nil {
		intent.Id = effect.ID(effect.Replace, nil, intent.GetId(), trim.GetId())
		intent.Loss += ", and " + trim.GetLoss()
	}
	if mayOverwrite(m, got) {
		intent.Overwrites = true
		intent.Id = effect.ID(effect.Overwrite, nil, intent.GetId(), maskedSpec(m))
		intent.Loss += ", and " + overwritten
	}
	return intent
}

// intentFor returns the intent to remove some differences. Its id does not depend on their losses, because a count
// of messages may change faster than a person can approve it.
func intentFor(e apiv1.Effect, m *workerv1.Managed, differences []*providerv1.Difference) *workerv1.Intent {
	intent := &workerv1.Intent{Effect: e, ReferencesChanged: referencesChanged(m)}
	var details []string
	for _, d := range differences {
		intent.Paths = append(intent.Paths, d.GetPath())
		details = append(details, d.GetPath(), d.GetDesired(), d.GetObserved(), m.GetInputVersions()[d.GetPath()],
			d.GetLossId())
	}
	intent.Id = effect.ID(e, m.GetLedger(), details...)
	return intent
}

func referencesChanged(m *workerv1.Managed) bool {
	return !bytes.Equal(m.GetReferenced(), m.GetLedger().GetConvergedReferenced())
}

// summarize describes the first few differences, and counts the rest.
func summarize(differences []*providerv1.Difference, describe func(*providerv1.Difference) string) string {
	const named = 5
	var parts []string
	for _, d := range differences[:min(len(differences), named)] {
		parts = append(parts, describe(d))
	}
	if more := len(differences) - named; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}
