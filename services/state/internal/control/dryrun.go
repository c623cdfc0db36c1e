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
	// dryRunTimeout is how long a dry run waits to learn what would happen outside.
	dryRunTimeout = 10 * time.Second
	// maxLossesPerWarning is how many steps the warning of one result names.
	maxLossesPerWarning = 5
)

// warnOfLosses adds to the results of a dry run the steps that would destroy something or be
// held. Only a plan can tell, so without a worker there is no warning.
func (s *Service) warnOfLosses(ctx context.Context, c Caller, needs store.Needs, change func(*store.Tx) ([]*apiv1.Result, error), results []*apiv1.Result) {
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
	// A step of a child or a user goes with the result that it descends from, or else with the first.
	places := make(map[string]int, len(results))
	for i, result := range results {
		places[key.Of(result.GetResource())] = i
	}
	steps, owners := visibleSteps(c, p.Steps), map[string]string{}
	for _, step := range steps {
		if owner := step.GetOwner(); owner != nil {
			owners[keyOfRef(step.GetResource())] = keyOfRef(owner)
		}
	}
	warnings := map[int][]string{}
	for _, step := range steps {
		place := first
		for k := keyOfRef(step.GetResource()); k != ""; k = owners[k] {
			if i, named := places[k]; named {
				place = i
				break
			}
		}
		if text := lossWarning(step); text != "" {
			warnings[place] = append(warnings[place], text)
		}
	}
	for i, texts := range warnings {
		if more := len(texts) - maxLossesPerWarning; more > 0 {
			texts = append(texts[:maxLossesPerWarning], fmt.Sprintf("and %d more, which setpoint plan lists", more))
		}
		warn(results[i], strings.Join(texts, "; "))
	}
}

// mayLose reports whether a result could lead to a destructive step, so that a plan is worth its time.
func (s *Service) mayLose(result *apiv1.Result) bool {
	r := result.GetResource()
	switch kind := s.Store.Kinds().Get(key.KindOf(r)); result.GetOutcome() {
	case apiv1.Outcome_OUTCOME_UNCHANGED:
		return strings.Contains(r.GetStatus(), status.AwaitingApproval)
	case apiv1.Outcome_OUTCOME_CREATED:
		return kind != nil && (kind.Composite() || kind.HoldsData() || kind.Traits().GetCreateMayOverwrite())
	default:
		return true
	}
}

// lossWarning words a step that would be held, would destroy something or could not be checked, or returns "".
func lossWarning(step *apiv1.PlanStep) string {
	name := key.Short(keyOfRef(step.GetResource()))
	editsSpec := slices.ContainsFunc(step.GetManifestChanges(), func(c *apiv1.FieldChange) bool {
		return strings.HasPrefix(c.GetPath(), "spec.")
	})
	if editsSpec && (step.GetAction() == apiv1.PlanAction_PLAN_ACTION_UNKNOWN || step.GetReason() == status.ReconcilePaused) {
		return fmt.Sprintf("whether the edit of %s would destroy anything could not be checked: %s", name, step.GetMessage())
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
