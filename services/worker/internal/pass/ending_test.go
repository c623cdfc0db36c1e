package pass

import (
	"testing"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// staleClaim simulates a mark that is stored but whose answer is lost, and whose retry is refused because the
// resource has been edited.
type staleClaim struct {
	*workerv1.Claim
	stored string
}

func (*staleClaim) Now() time.Time                         { return time.Now() }
func (*staleClaim) Latest() time.Time                      { return time.Now() }
func (*staleClaim) Live() bool                             { return true }
func (*staleClaim) Owner(*workerv1.Ledger) (string, error) { return "", nil }

func (c *staleClaim) Mark(_ string, progress *workerv1.Progress, _ *workerv1.Intent) (*workerv1.MarkResult, error) {
	c.stored = progress.GetStatus()
	return &workerv1.MarkResult{Verdict: workerv1.Verdict_VERDICT_STALE}, nil
}

func TestAnInterruptedPassDoesNotOverwriteTheStatusOfItsMark(t *testing.T) {
	claim := &staleClaim{Claim: &workerv1.Claim{Work: &workerv1.Claim_Managed{Managed: &workerv1.Managed{
		Generation: 2, ExternalName: "a", Status: `{"conditions":[{"type":"Synced","status":"True","observedGeneration":1}]}`,
	}}}}
	p := new(Runner).newPass(claim)
	p.got = &providerv1.Observation{Target: "sim"}
	p.refused = "operation"
	report := p.report(t.Context(), p.begin(t.Context(), workerv1.Verb_VERB_CREATE, p.refused, nil))
	if reported := report.GetOutcome().GetProgress().GetStatus(); claim.stored == "" || reported != "" {
		t.Errorf("the mark stored %q, and the report replaces it with %q", claim.stored, reported)
	}
}

func (*staleClaim) Took(string, time.Time) {}
