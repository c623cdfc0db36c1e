package output

import (
	"io"
	"slices"
	"strings"
	"time"

	"cmp"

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
	// Verdicts and Paths are set if a policy holds the step.
	Verdicts []Verdict `json:"verdicts,omitempty"`
	Paths    []string  `json:"paths,omitempty"`
}

// Verdict is the JSON form of what a policy says.
type Verdict struct {
	Policy  string `json:"policy"`
	Action  string `json:"action"`
	Message string `json:"message"`
	Until   string `json:"until,omitempty"`

	text string
}

func verdictsOf(verdicts []*apiv1.PolicyVerdict) (all []Verdict) {
	for _, v := range verdicts {
		verdict := Verdict{
			Policy: v.GetPolicy(), Action: effect.ActionName(v.GetAction()), Message: v.GetMessage(),
			text: effect.DescribeVerdicts(v),
		}
		if v.GetUntil() != nil {
			verdict.Until = manifest.Time(v.GetUntil())
		}
		all = append(all, verdict)
	}
	return all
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
			Verdicts: verdictsOf(s.GetVerdicts()), Paths: s.GetPaths(),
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
	return Clean(joinPresent(": ", effectWithPaths(step), step.GetLoss()))
}

// effectWithPaths names a held step's effect, and the fields that it changes unless its loss says that.
func effectWithPaths(step *apiv1.HeldStep) string {
	if step.GetLoss() != "" {
		return effect.Name(step.GetEffect())
	}
	return joinPresent(" of ", effect.Name(step.GetEffect()), strings.Join(step.GetPaths(), ", "))
}

// ApprovalTable prints a row for each held step.
func ApprovalTable(w io.Writer, steps []*apiv1.HeldStep, namespaces, noHeaders bool) error {
	header := []string{"NAMESPACE", "NAME", "EFFECT", "AGE", "LOSS", "CAUSE", "POLICY"}
	if !slices.ContainsFunc(steps, func(s *apiv1.HeldStep) bool { return len(s.GetVerdicts()) > 0 }) {
		header = header[:len(header)-1]
	}
	var rows [][]string
	if !noHeaders {
		rows = append(rows, header)
	}
	now := time.Now()
	for _, s := range steps {
		rows = append(rows, []string{
			s.GetResource().GetNamespace(), HeldStepName(s), effectWithPaths(s), ageOf(s.GetHoldTime(), now),
			cmp.Or(s.GetLoss(), "-"), s.GetCause().GetDescription(), cmp.Or(effect.DescribeVerdicts(s.GetVerdicts()...), "-"),
		}[:len(header)])
	}
	return writeNamespaced(w, rows, namespaces)
}
