package view

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/internal/resource/suggest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Conditions returns the conditions that Setpoint itself sets, spelt as filters.
func (List) Conditions() (all []string) {
	add := func(conditionType string, reasons ...string) {
		for _, value := range append([]string{status.True, status.False}, reasons...) {
			all = append(all, conditionType+"="+value)
		}
	}
	add(status.Ready, status.Unknown, status.Available, status.Creating, status.Deleting, status.Unavailable,
		status.ChildFailing, status.UpdatingInstances, "CrashLoopBackOff", "ImagePullBackOff", "Completed")
	add(status.Synced, status.ReconcileSuccess, status.ReconcileError, status.ReconcilePaused, status.WaitingForDependency,
		status.DependencyNotFound, status.AwaitingApproval, status.NotConverging, status.InstancesFailing,
		status.AlreadyExists, status.CreateOutcomeUnknown, status.TargetChanged, status.Missing, status.PolicyDenied)
	add(status.UpToDate, status.Matched, status.Updating, status.Drifted)
	for _, ofWorkloads := range []string{"Available", "Progressing", "Complete", "Failed", "Suspended"} {
		add(ofWorkloads)
	}
	return all
}

// checkCondition says what is wrong with a condition filter that has matched nothing, or returns "". Without
// this, a typo would give an empty list, which looks like good news. A controller may set any condition, so
// one that any resource has is valid.
func (s Source) checkCondition(ctx context.Context, condition string) (string, error) {
	known := List{}.Conditions()
	typed := strings.ReplaceAll(condition, " ", "")
	if typed == "" || slices.ContainsFunc(known, func(c string) bool { return strings.EqualFold(c, typed) }) {
		return "", nil
	}
	holders, err := s.API.List(ctx, &apiv1.ListRequest{Condition: condition, PageSize: 1})
	if err != nil || len(holders.GetResources()) > 0 {
		return "", err
	}
	return fmt.Sprintf("%q is not a known condition, and no resource has it%s",
		condition, suggest.DidYouMean(typed, known)), nil
}
