package output

import (
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// PlanFormat is the version of a Plan's JSON. Within a version, fields are only added.
const PlanFormat = 1

// Plan is what an apply would do. Scripts depend on its JSON form.
type Plan struct {
	FormatVersion int `json:"formatVersion"`
	// Changes says whether anything would change, in an external resource or in the store.
	Changes bool        `json:"changes"`
	Summary PlanSummary `json:"summary"`
	Steps   []PlanStep  `json:"steps"`
	// SavedPlan is set only in a plan's file.
	SavedPlan []byte `json:"savedPlan,omitempty"`
}

// PlanSummary counts steps. Each step is counted in exactly one of the fields before Adopt, and also in each of
// the remaining fields that applies to it.
type PlanSummary struct {
	Create      int `json:"create"`
	Update      int `json:"update"`
	Replace     int `json:"replace"`
	Delete      int `json:"delete"`
	Orphan      int `json:"orphan"`
	Blocked     int `json:"blocked"`
	Unknown     int `json:"unknown"`
	StoredOnly  int `json:"storedOnly"`
	Unchanged   int `json:"unchanged"`
	Adopt       int `json:"adopt"`
	Destructive int `json:"destructive"`
	Trim        int `json:"trim"`
	Overwrite   int `json:"overwrite"`
	Recreate    int `json:"recreate"`
	Held        int `json:"held"`
	// Failing counts the blocked steps at which the apply would get stuck.
	Failing int `json:"failing"`
}

// PlanStep is what an apply would do to one resource and its external resource.
type PlanStep struct {
	Resource        Ref       `json:"resource"`
	Action          string    `json:"action"`
	Effect          string    `json:"effect,omitempty"`
	Outcome         string    `json:"outcome"`
	ExternalName    string    `json:"externalName,omitempty"`
	Changes         []Change  `json:"changes"`
	ManifestChanges []Change  `json:"manifestChanges"`
	Patched         []Change  `json:"patched,omitempty"`
	Fails           bool      `json:"fails,omitempty"`
	Adopts          bool      `json:"adopts"`
	Destructive     bool      `json:"destructive"`
	Loss            string    `json:"loss,omitempty"`
	Held            bool      `json:"held"`
	Indirect        bool      `json:"indirect"`
	Owner           *Ref      `json:"owner,omitempty"`
	Reason          string    `json:"reason,omitempty"`
	Message         string    `json:"message,omitempty"`
	Verdicts        []Verdict `json:"verdicts,omitempty"`
}

// The values of a PlanStep's Action.
const (
	actionNone    = "none"
	actionCreate  = "create"
	actionUpdate  = "update"
	actionReplace = "replace"
	actionDelete  = "delete"
	actionOrphan  = "orphan"
	actionBlocked = "blocked"
	actionUnknown = "unknown"
)

// The values of a PlanStep's Effect that say more than its Action does.
const (
	effectTrim      = "trim"
	effectOverwrite = "overwrite"
	effectRecreate  = "recreate"
)

// NewPlan builds a Plan from steps, in order.
func NewPlan(steps []*apiv1.PlanStep) Plan {
	p := Plan{FormatVersion: PlanFormat, Steps: make([]PlanStep, len(steps))}
	for i, s := range steps {
		p.Steps[i] = PlanStep{
			Resource: refOf(s.GetResource()), Action: actionOf(s.GetAction()), Outcome: Outcome(s.GetOutcome()),
			ExternalName: s.GetExternalName(), Changes: changesOf(s.GetChanges()),
			ManifestChanges: changesOf(s.GetManifestChanges()),
			Adopts:          s.GetAdopts(), Destructive: s.GetDestructive(), Indirect: s.GetIndirect(), Reason: s.GetReason(),
			Message: s.GetMessage(),
			Loss:    s.GetLoss(), Held: s.GetReason() == status.AwaitingApproval, Patched: changesOf(s.GetPatched()),
			Fails: s.GetFails(), Verdicts: verdictsOf(s.GetVerdicts()),
		}
		if s.GetEffect() != apiv1.Effect_EFFECT_UNSPECIFIED {
			p.Steps[i].Effect = effect.Name(s.GetEffect())
		}
		if s.GetOwner() != nil {
			p.Steps[i].Owner = new(refOf(s.GetOwner()))
		}
		p.Summary.count(p.Steps[i])
	}
	p.Changes = slices.ContainsFunc(p.Steps, func(s PlanStep) bool { return s.writes() || s.stores() })
	return p
}

// actionOf returns "unknown" for an action that this binary does not know, so that a step from a newer server
// never looks harmless.
func actionOf(action apiv1.PlanAction) string {
	if _, known := apiv1.PlanAction_name[int32(action)]; !known || action == apiv1.PlanAction_PLAN_ACTION_UNSPECIFIED {
		return actionUnknown
	}
	return strings.ToLower(strings.TrimPrefix(action.String(), "PLAN_ACTION_"))
}

// writes reports whether the external resource would change.
func (s PlanStep) writes() bool {
	return slices.Contains([]string{actionCreate, actionUpdate, actionReplace, actionDelete}, s.Action)
}

// stores reports whether the stored resource would change.
func (s PlanStep) stores() bool {
	return s.Adopts || s.Action == actionOrphan || s.Outcome != Outcome(apiv1.Outcome_OUTCOME_UNCHANGED)
}

func (sum *PlanSummary) count(s PlanStep) {
	switch s.Action {
	case actionCreate:
		sum.Create++
	case actionUpdate:
		sum.Update++
	case actionReplace:
		sum.Replace++
	case actionDelete:
		sum.Delete++
	case actionOrphan:
		sum.Orphan++
	case actionBlocked:
		sum.Blocked++
	case actionUnknown:
		sum.Unknown++
	case actionNone:
		if s.stores() {
			sum.StoredOnly++
		} else {
			sum.Unchanged++
		}
	}
	if s.Adopts {
		sum.Adopt++
	}
	if s.Destructive {
		sum.Destructive++
	}
	if s.Fails {
		sum.Failing++
	}
	if s.Held {
		sum.Held++
	}
	switch s.Effect {
	case effectTrim:
		sum.Trim++
	case effectOverwrite:
		sum.Overwrite++
	case effectRecreate:
		sum.Recreate++
	}
}
