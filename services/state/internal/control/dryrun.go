package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	// dryRunTimeout is how long a dry run waits for the plan of its external writes.
	dryRunTimeout = 10 * time.Second
	// maxLossesPerWarning is how many steps the warning of one result lists.
	maxLossesPerWarning = 5
)

// warnOfLosses adds warnings to the results of a dry run, for the steps that would destroy something or be held. That
// takes a plan, so there are no warnings while no worker is connected.
func (s *Service) warnOfLosses(
	ctx context.Context, c Caller, needs store.Needs, change func(*store.Tx) ([]*apiv1.Result, error),
	results []*apiv1.Result,
) {
	first := slices.IndexFunc(results, s.mayLose)
	if first < 0 || !s.Workers.Connected() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	p, err := s.planEdit(ctx, c, needs, change)
	if err != nil {
		warn(results[first], "whether this would destroy anything could not be checked; run setpoint plan")
		return
	}
	// The warning for an indirect step goes on the result of its nearest ancestor, or else on the first risky result.
	indexes := make(map[string]int, len(results))
	for i, result := range results {
		indexes[key.Of(result.GetResource())] = i
	}
	steps := visibleSteps(c, p.Steps)
	owners := map[string]string{}
	for _, step := range steps {
		if owner := step.GetOwner(); owner != nil {
			owners[keyOfRef(step.GetResource())] = keyOfRef(owner)
		}
	}
	warnings := map[int][]string{}
	for _, step := range steps {
		index := first
		for k := keyOfRef(step.GetResource()); k != ""; k = owners[k] {
			if i, named := indexes[k]; named {
				index = i
				break
			}
		}
		if text := lossWarning(step); text != "" {
			warnings[index] = append(warnings[index], text)
		}
	}
	for i, texts := range warnings {
		if more := len(texts) - maxLossesPerWarning; more > 0 {
			texts = append(texts[:maxLossesPerWarning], fmt.Sprintf("and %d more, which setpoint plan lists", more))
		}
		warn(results[i], strings.Join(texts, "; "))
	}
}

// mayLose reports whether a result could lead to a destructive step. If none can, the dry run skips the plan.
func (s *Service) mayLose(result *apiv1.Result) bool {
	r := result.GetResource()
	kind := s.Store.Kinds().Get(key.KindOf(r))
	switch result.GetOutcome() {
	case apiv1.Outcome_OUTCOME_UNCHANGED:
		return strings.Contains(r.GetStatus(), status.AwaitingApproval)
	case apiv1.Outcome_OUTCOME_CREATED:
		return kind != nil && (kind.Composite() || kind.HoldsData() || kind.Traits().GetCreateMayOverwrite() ||
			kind.Managed() && len(s.Store.Kinds().PoliciesFor(kind, r.GetMetadata().GetNamespace())) > 0)
	default:
		return true
	}
}

// lossWarning describes a step that would be held, would destroy something or could not be checked. For any other step
// it returns "".
func lossWarning(step *apiv1.PlanStep) string {
	name := key.Short(keyOfRef(step.GetResource()))
	editsSpec := slices.ContainsFunc(step.GetManifestChanges(), func(c *apiv1.FieldChange) bool {
		return strings.HasPrefix(c.GetPath(), "spec.")
	})
	unchecked := step.GetAction() == apiv1.PlanAction_PLAN_ACTION_UNKNOWN || step.GetReason() == status.ReconcilePaused
	if editsSpec && unchecked {
		return fmt.Sprintf("whether the edit of %s would destroy anything could not be checked: %s", name, step.GetMessage())
	}
	stops := slices.DeleteFunc(slices.Clone(step.GetVerdicts()), func(v *apiv1.PolicyVerdict) bool {
		return v.GetAction() == effect.Warn
	})
	if len(stops) > 0 {
		text := fmt.Sprintf("the %s of %s", effect.Name(step.GetEffect()), name)
		if step.GetLoss() != "" {
			text += ", which would lose " + step.GetLoss() + ","
		}
		return text + " would be stopped; " + effect.DescribeVerdicts(stops...)
	}
	held := step.GetReason() == status.AwaitingApproval
	if !held && !step.GetDestructive() {
		return ""
	}
	text := fmt.Sprintf("the %s of %s would lose %s", effect.Name(step.GetEffect()), name, cmp.Or(step.GetLoss(), "data"))
	if held {
		text += ", and would be held for approval"
	}
	return text
}

func warn(result *apiv1.Result, text string) {
	if result.GetWarning() != "" {
		text = result.GetWarning() + "; " + text
	}
	result.Warning = text
}

func keyOfRef(ref *apiv1.ResourceRef) string {
	return key.New(ref.GetKind(), ref.GetNamespace(), ref.GetName())
}
