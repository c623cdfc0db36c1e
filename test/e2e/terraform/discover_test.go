package terraform_test

import (
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestDiscoverGivesManifestsThatPlanAsUnchanged(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startYard(sp, "", nil)
	y := newYard(sp, "default")
	sp.Apply(e2e.Manifest(yardVersion, "Sign", "ours", "forProvider: {name: ours}"), "--wait")
	y.put("sign-plain.json", `{"Paper": "card", "Text": "keep out", "RetentionDays": 0}`)
	y.put("sign-private.json", `{"Text": "https://me:url-secret@example.com", "RetentionDays": 7, `+
		`"UserData": "boot-secret", "Environment": {"KEY": "variable-secret"}, `+
		`"Headers": [{"Name": "X-Key", "Value": "header-secret"}]}`)
	y.put("sign-torn.json", `{"Text":`)

	manifests, warnings, err := sp.Try("", "discover", "sign")
	sp.Must(err)
	sp.Mentions(manifests, "external-name: sign/plain", "paper: card", "text: keep out", "retentionDays: 0",
		"external-name: sign/private", "retentionDays: 7")
	sp.Lacks("the manifests", manifests, "-secret", "redacted", "ours", "torn")
	sp.Mentions(warnings, `left out "torn"`, "Read failed")
	sp.Equal("the plan", sp.PlanSteps(manifests), "none sign-plain\nnone sign-private")
	sp.Apply(manifests, "--wait")
	sp.Equal("what is left", sp.Run("discover", "sign"), "")
	sp.Apply(strings.ReplaceAll(manifests, "- Observe", "- '*'"), "--wait")
	sp.Equal("the writes", y.writes(), "1 created, 0 updated, 0 deleted")

	sp.Mentions(sp.RunFailing("", "discover", "crate"), "the plugin yard 1.2.3 has no list for yard_crate")
	sp.Mentions(sp.RunFailing("", "discover", "ticket"), "lists yard_ticket only for a given paper")
	y.put("blind", "")
	sp.Mentions(sp.RunFailing("", "discover", "sign"), "it is too dark to read")
}
