package ledger_test

import (
	"testing"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
)

func TestTheResultOfALateCreateFromAnOlderSpecIsReplaced(t *testing.T) {
	l := &workerv1.Ledger{}
	traits := &providerv1.Traits{FoundBy: providerv1.FoundBy_FOUND_BY_NAME}
	at := time.Unix(0, 0)
	m := &workerv1.Managed{
		Uid: "uid", ExternalName: "app", Ledger: l, Route: &workerv1.Route{Traits: traits},
		Policy: &workerv1.Policy{Replace: true},
	}
	for m.Generation < 2 {
		m.Generation++
		ledger.Begin(l, m, &providerv1.Observation{Target: "server"}, workerv1.Verb_VERB_CREATE, "call", at)
		ledger.Unanswered(l, traits)
	}
	got := &providerv1.Observation{
		Target: "server", Exists: true, Stamp: "uid",
		Differences: []*providerv1.Difference{{Path: "shape", RequiresReplace: true}},
	}
	ledger.Observed(m, got, at)
	ledger.Bind(l, m, got, workerv1.Origin_ORIGIN_CREATED, at)
	if step := decide.Next(m, got, at); !step.Replace {
		t.Errorf("got %+v, want a replacement", step)
	}
}
