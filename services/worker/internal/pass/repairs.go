package pass

import (
	"context"
	"fmt"
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
)

// correctedDrift starts the message of the event for each successful repair.
const correctedDrift = "corrected drift in "

// announceRepairs records the event for a repair only once an observation has found nothing left to change, because
// a target may accept a write that has no effect. It must be called before ledger.Rest.
func (p *pass) announceRepairs(ctx context.Context, end *ending) {
	l := p.m.GetLedger()
	repair := l.GetUnconfirmedRepair()
	if !ledger.Drifted(p.m) {
		// The resource has been edited since, so the next match is due to that edit and not to the repair.
		repair = ""
		l.UnconfirmedRepair = ""
	}
	if end.Action != decide.Rest {
		if repair != "" && p.done[workerv1.Verb_VERB_UPDATE] {
			p.record(ctx, normal(updated, "sent an update for drift in "+strings.TrimPrefix(repair, correctedDrift)))
		}
		return
	}
	switch {
	case l.GetVanished() && l.GetOrigin() == workerv1.Origin_ORIGIN_CREATED:
		p.record(ctx, repaired(recreated, fmt.Sprintf("%s%s: %q had gone, and was created again without what it held",
			correctedDrift, status.Exists, p.m.GetExternalName())))
	case repair != "":
		p.record(ctx, repaired(updated, repair))
	}
	l.Vanished = false
	l.UnconfirmedRepair = ""
}

// repaired returns the event for a successful drift repair.
func repaired(reason, message string) *workerv1.Event {
	event := normal(reason, message)
	event.Repair = true
	return event
}
