package output

import (
	"io"
	"time"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// HeldStep is the JSON form of a step that is held for approval.
type HeldStep struct {
	Resource     Ref    `json:"resource"`
	Owner        *Ref   `json:"owner,omitempty"`
	ID           string `json:"id"`
	Effect       string `json:"effect"`
	ExternalName string `json:"externalName,omitempty"`
	Loss         string `json:"loss"`
	Cause        Cause  `json:"cause"`
	Since        string `json:"since"`
	MayApprove   bool   `json:"mayApprove"`
}

// Cause is the request, and the caller, that led to a step.
type Cause struct {
	Actor       string `json:"actor"`
	Description string `json:"description"`
	Time        string `json:"time,omitempty"`
}

// HeldStepsOf converts steps to their JSON form, in order.
func HeldStepsOf(steps []*apiv1.HeldStep) []HeldStep {
	all := make([]HeldStep, len(steps))
	for i, s := range steps {
		all[i] = HeldStep{
			Resource: refOf(s.GetResource()), ID: s.GetId(), Effect: effect.Name(s.GetEffect()),
			ExternalName: s.GetExternalName(), Loss: s.GetLoss(),
			Cause: Cause{Actor: s.GetCause().GetActor(), Description: s.GetCause().GetDescription()},
			Since: manifest.Time(s.GetHoldTime()), MayApprove: s.GetMayApprove(),
		}
		if s.GetOwner() != nil {
			all[i].Owner = new(refOf(s.GetOwner()))
		}
		if requested := s.GetCause().GetTime(); requested != nil {
			all[i].Cause.Time = manifest.Time(requested)
		}
	}
	return all
}

// HeldStepName returns "stream.nats.setpoint.dev/orders".
func HeldStepName(step *apiv1.HeldStep) string { return Clean(refOf(step.GetResource()).String()) }

// Consequence returns one line with a held step's effect and the data that it would remove.
func Consequence(step *apiv1.HeldStep) string {
	return Clean(joinPresent(": ", effect.Name(step.GetEffect()), step.GetLoss()))
}

// ApprovalTable prints a row for each held step.
func ApprovalTable(w io.Writer, steps []*apiv1.HeldStep, namespaces, noHeaders bool) error {
	var rows [][]string
	if !noHeaders {
		rows = append(rows, []string{"NAMESPACE", "NAME", "EFFECT", "AGE", "LOSS", "CAUSE"})
	}
	now := time.Now()
	for _, s := range steps {
		rows = append(rows, []string{
			s.GetResource().GetNamespace(), HeldStepName(s), effect.Name(s.GetEffect()), ageOf(s.GetHoldTime(), now),
			s.GetLoss(), s.GetCause().GetDescription(),
		})
	}
	return writeNamespaced(w, rows, namespaces)
}
