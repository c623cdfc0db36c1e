package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// rollback never carries consent. It is refused if its plan shows a loss, and the server holds for
// approval a destructive step that the plan could not see.
func rollback(ctx context.Context, api *client.Client, ref *apiv1.ResourceRef, r *http.Request) (string, error) {
	generation, err := strconv.ParseInt(r.PostFormValue("generation"), 10, 64)
	if err != nil || generation < 1 {
		return "", fmt.Errorf("%w: the form names no generation to roll back to", client.ErrInvalid)
	}
	planned, err := api.Rollback(ctx, &apiv1.RollbackRequest{Ref: ref, Generation: generation, Plan: true})
	if err != nil {
		// Do not wrap the timeout, or the user would be told that the rollback may still take effect.
		if ctx.Err() != nil {
			return "", fmt.Errorf("%w: nothing was done, since its plan took too long; use setpoint rollback",
				client.ErrProtected)
		}
		return "", err
	}
	if danger := possibleLoss(planned); danger != "" {
		flags := []string{"--to", strconv.FormatInt(generation, 10)}
		if slices.ContainsFunc(planned.GetSteps(), (*apiv1.PlanStep).GetDestructive) {
			flags = append(flags, "--delete-data")
		}
		return "", fmt.Errorf("%w: nothing was done, since %s; if that is meant, run %s", client.ErrProtected, danger,
			manifest.Command("rollback", ref.GetKind(), ref.GetNamespace(), ref.GetName(), flags...))
	}
	response, err := api.Rollback(ctx, &apiv1.RollbackRequest{Ref: ref, Generation: generation})
	if unchanged(response.GetResult()) {
		return fmt.Sprintf("Nothing was changed: the spec is already that of generation %d.", generation), err
	}
	notice := fmt.Sprintf("Rolled back to the spec of generation %d.", generation)
	if health.Of(response.GetResult().GetResource()) == health.Paused {
		notice += " It takes effect once the resource is no longer paused or frozen. " +
			"A destructive step then waits for approval."
	}
	return withWarnings(notice, response.GetResult()), err
}

// possibleLoss says what a planned rollback could destroy, or returns "".
func possibleLoss(planned *apiv1.RollbackResponse) string {
	var spec struct {
		ForProvider   json.RawMessage
		ReplacePolicy string
	}
	// A spec that does not fit is not that of a managed resource.
	_ = json.Unmarshal([]byte(planned.GetResult().GetResource().GetSpec()), &spec)
	// When the plan is incomplete, only a managed resource that may not be replaced is sure to keep its
	// external resource.
	keeps := spec.ForProvider != nil && spec.ReplacePolicy != "Replace"
	for _, step := range planned.GetSteps() {
		name := step.GetResource().GetKind() + "/" + step.GetResource().GetName()
		switch action := step.GetAction(); {
		case step.GetDestructive(), step.GetLoss() != "":
			return "it would destroy " + name + " or data in it (" + step.GetLoss() + ")"
		case !keeps && (action == apiv1.PlanAction_PLAN_ACTION_BLOCKED || action == apiv1.PlanAction_PLAN_ACTION_UNKNOWN):
			return "it may destroy something, and what it would do to " + name +
				" cannot be told now (" + step.GetMessage() + ")"
		}
	}
	return ""
}
