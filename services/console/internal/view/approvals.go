package view

import (
	"context"
	"time"

	"github.com/setpoint/setpoint/internal/resource/effect"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// How many held steps the page of approvals shows, and how many a resource's pages do.
const (
	listedSteps  = 200
	headingSteps = 5
)

// Approvals is the page of the steps that are held for approval.
type Approvals struct {
	Steps []HeldStep
	// More is true if further steps were left out.
	More bool
}

// HeldStep is a step that waits for approval.
type HeldStep struct {
	Name Name
	// Owner is nil unless the resource is a child.
	Owner                *Name
	UID, ID              string
	Effect, ExternalName string
	Loss, Cause          string
	Since                time.Time
	MayApprove           bool
	CSRFToken            string
	// Verdicts and Paths are set if policies hold the step. Waits says that they hold it for a window or a budget.
	Verdicts, Paths []string
	Waits           bool
	// Back is the path of the page that shows the step, to which approving returns.
	Back string
}

// Title names the page.
func (Approvals) Title() string { return "Approvals" }

// ApprovalsPath is the path of the page of held steps.
const ApprovalsPath = "/approvals"

// Approvals reads the page of held steps.
func (s Source) Approvals(ctx context.Context) (Approvals, error) {
	return s.heldSteps(ctx, &apiv1.Selector{}, listedSteps, ApprovalsPath)
}

// heldSteps reads the first held steps of the resources that selector matches, and of all that those own.
func (s Source) heldSteps(ctx context.Context, selector *apiv1.Selector, most int, back string) (Approvals, error) {
	var a Approvals
	request := &apiv1.ListApprovalsRequest{Selector: selector, PageSize: int32(most + 1)}
	for {
		page, err := s.API.ListApprovals(ctx, request)
		if err != nil {
			return a, err
		}
		for _, step := range page.GetSteps() {
			a.Steps = append(a.Steps, s.heldStep(step, back))
		}
		if len(a.Steps) > most {
			return Approvals{Steps: a.Steps[:most], More: true}, nil
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return a, nil
		}
	}
}

func (s Source) heldStep(step *apiv1.HeldStep, back string) HeldStep {
	held := HeldStep{
		Name: nameOfRef(step.GetResource()), UID: step.GetResource().GetUid(), ID: step.GetId(),
		Effect: effect.Name(step.GetEffect()), ExternalName: step.GetExternalName(),
		Loss: step.GetLoss(), Cause: step.GetCause().GetDescription(), Since: step.GetHoldTime().AsTime(),
		MayApprove: step.GetMayApprove(), CSRFToken: s.CSRFToken, Back: back,
	}
	held.Paths = step.GetPaths()
	for _, v := range step.GetVerdicts() {
		held.Verdicts = append(held.Verdicts, effect.DescribeVerdicts(v))
		held.Waits = v.GetAction() == effect.Wait
	}
	if step.GetOwner() != nil {
		held.Owner = new(nameOfRef(step.GetOwner()))
	}
	return held
}
