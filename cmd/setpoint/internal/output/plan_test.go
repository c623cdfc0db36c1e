package output

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func step(name string, action apiv1.PlanAction, outcome apiv1.Outcome, changes ...*apiv1.FieldChange) *apiv1.PlanStep {
	return &apiv1.PlanStep{
		Resource: &apiv1.ResourceRef{Kind: "db", Namespace: "default", Name: name},
		Action:   action, Outcome: outcome, Changes: changes,
	}
}

func TestAPlanSaysWhatEachStepCosts(t *testing.T) {
	replace := step("a", apiv1.PlanAction_PLAN_ACTION_REPLACE, apiv1.Outcome_OUTCOME_CONFIGURED,
		&apiv1.FieldChange{Path: "encoding", Before: `"UTF8"`, After: `"LATIN1"`, ForcesReplacement: true},
		&apiv1.FieldChange{Path: "limit", Before: "5"})
	replace.Destructive = true
	replace.ExternalName = "Orders"
	replace.ManifestChanges = []*apiv1.FieldChange{
		{Path: "spec.forProvider.encoding", After: `"LATIN1"`}, {Path: "spec.replacePolicy", After: `"Replace"`},
	}
	user := step("b", apiv1.PlanAction_PLAN_ACTION_UPDATE, apiv1.Outcome_OUTCOME_UNCHANGED,
		&apiv1.FieldChange{Path: "id", Before: "1", UnknownFrom: "db/a"})
	user.Indirect = true
	adopt := step("c", apiv1.PlanAction_PLAN_ACTION_NONE, apiv1.Outcome_OUTCOME_CREATED)
	adopt.Adopts = true
	var got strings.Builder
	if err := NewPlan([]*apiv1.PlanStep{
		replace, user, adopt,
		step("quiet", apiv1.PlanAction_PLAN_ACTION_NONE, apiv1.Outcome_OUTCOME_UNCHANGED),
		step("d", apiv1.PlanAction_PLAN_ACTION_ORPHAN, apiv1.Outcome_OUTCOME_PRUNED),
	}).Print(&got); err != nil {
		t.Fatal(err)
	}
	const want = `-/+ replace db/a (external name "Orders") (destructive: replace)
      ~ encoding: "UTF8" -> "LATIN1" (forces replacement)
      - limit: 5 -> (none)
      in the manifest:
        + spec.replacePolicy: "Replace"

  ~ update db/b (because something that it uses changes)
      ~ id: 1 -> (known after apply) from db/a

 <= adopt db/c (stored only)

  - orphan db/d (the resource is deleted, and its external resource is kept)

Plan: 1 to update, 1 to replace, 1 to orphan, 1 stored only, 1 unchanged; of these, 1 to adopt and 1 destructive.
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestAPlanShowsEffectsLossesAndHolds(t *testing.T) {
	trim := step("a", apiv1.PlanAction_PLAN_ACTION_UPDATE, apiv1.Outcome_OUTCOME_CONFIGURED,
		&apiv1.FieldChange{Path: "maxMsgs", Before: "1000", After: "10"})
	trim.Effect = apiv1.Effect_EFFECT_TRIM
	trim.Destructive = true
	trim.Loss = "990 of 1,000 messages"
	overwrite := step("b", apiv1.PlanAction_PLAN_ACTION_CREATE, apiv1.Outcome_OUTCOME_CREATED)
	overwrite.Effect = apiv1.Effect_EFFECT_OVERWRITE
	overwrite.Destructive = true
	overwrite.Reason = "AwaitingApproval"
	recreate := step("c", apiv1.PlanAction_PLAN_ACTION_CREATE, apiv1.Outcome_OUTCOME_UNCHANGED)
	recreate.Effect = apiv1.Effect_EFFECT_RECREATE
	var got strings.Builder
	if err := NewPlan([]*apiv1.PlanStep{trim, overwrite, recreate}).Print(&got); err != nil {
		t.Fatal(err)
	}
	const want = `  ~ update db/a (destructive: trim)
      ! would lose: 990 of 1,000 messages
      ~ maxMsgs: 1000 -> 10

  + create db/b (destructive: overwrite) (would be held for approval)
      # AwaitingApproval

  + create db/c (recreate: the external resource has vanished)

` + "Plan: 2 to create, 1 to update; " +
		"of these, 1 to recreate, 1 to trim, 1 to overwrite, 2 destructive and 1 held for approval.\n"
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestAnActionOfANewerServerNeverPassesForNoChange(t *testing.T) {
	plan := NewPlan([]*apiv1.PlanStep{step("a", 99, apiv1.Outcome_OUTCOME_UNCHANGED)})
	var got strings.Builder
	if err := plan.Print(&got); err != nil || plan.Summary.Unknown != 1 || strings.Contains(got.String(), "No changes") {
		t.Errorf("%v, %+v:\n%s", err, plan.Summary, &got)
	}
}

func TestPrintingAPlanIsLinearInItsChanges(t *testing.T) {
	allocations := func(keys int) float64 {
		s := step("map", apiv1.PlanAction_PLAN_ACTION_UPDATE, apiv1.Outcome_OUTCOME_CONFIGURED)
		for i := range keys {
			path := fmt.Sprint("data.a-key-that-is-too-long-for-the-stack-", i)
			s.Changes = append(s.Changes, &apiv1.FieldChange{Path: path, Before: "0", After: "1"})
			s.ManifestChanges = append(s.ManifestChanges, &apiv1.FieldChange{Path: "spec.forProvider." + path, After: "1"})
		}
		return testing.AllocsPerRun(1, func() {
			var b strings.Builder
			if err := NewPlan([]*apiv1.PlanStep{s}).Print(&b); err != nil || strings.Count(b.String(), "a-key") != keys {
				t.Errorf("got %v:\n%s", err, b.String())
			}
		})
	}
	if small, large := allocations(100), allocations(1000); large > 13*small {
		t.Errorf("100 changes take %.0f allocations, and 1,000 take %.0f", small, large)
	}
}
