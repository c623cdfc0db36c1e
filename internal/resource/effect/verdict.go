package effect

import (
	"fmt"
	"strings"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// The actions of a policy.
const (
	Warn            = apiv1.PolicyAction_POLICY_ACTION_WARN
	Deny            = apiv1.PolicyAction_POLICY_ACTION_DENY
	RequireApproval = apiv1.PolicyAction_POLICY_ACTION_REQUIRE_APPROVAL
	Wait            = apiv1.PolicyAction_POLICY_ACTION_WAIT
)

// ActionName spells the action of a policy as its rules do.
func ActionName(action apiv1.PolicyAction) string {
	return map[apiv1.PolicyAction]string{
		Warn: "Warn", Deny: "Deny", RequireApproval: "RequireApproval", Wait: "Wait",
	}[action]
}

// DescribeVerdicts returns the verdicts of policies as text for people.
func DescribeVerdicts(verdicts ...*apiv1.PolicyVerdict) string {
	verbs := map[apiv1.PolicyAction]string{
		Warn: "warns", Deny: "denies it", RequireApproval: "requires a second person's approval", Wait: "makes it wait",
	}
	texts := make([]string, len(verdicts))
	for i, v := range verdicts {
		var until string
		if v.GetUntil() != nil {
			until = " until " + v.GetUntil().AsTime().Format(time.RFC3339)
		}
		texts[i] = fmt.Sprintf("policy/%s %s%s: %s", v.GetPolicy(), verbs[v.GetAction()], until, v.GetMessage())
	}
	return strings.Join(texts, "; ")
}

// WithAction returns the verdicts that have an action.
func WithAction(verdicts []*apiv1.PolicyVerdict, action apiv1.PolicyAction) (found []*apiv1.PolicyVerdict) {
	for _, v := range verdicts {
		if v.GetAction() == action {
			found = append(found, v)
		}
	}
	return found
}
