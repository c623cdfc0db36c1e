package pass

import (
	"encoding/json"
	"slices"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/present/listdiff"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
)

// A status lists at most maxDrift differences, with at most maxDriftValueBytes of each value. Lists of objects are
// kept whole until together they reach maxDriftListBytes.
const (
	maxDrift           = 100
	maxDriftValueBytes = 1000
	maxDriftListBytes  = 2 * maxListBytes
)

// setDrift sets the condition UpToDate and the list of drifted fields.
func (p *pass) setDrift(end *ending) {
	l := p.m.GetLedger()
	c := status.Condition{
		Type: status.UpToDate, Status: status.False, Reason: status.Drifted, ObservedGeneration: p.m.GetGeneration(),
	}
	var changes []*apiv1.FieldChange
	switch {
	case p.m.GetDeleting():
		c.Type = ""
	case end.Reason == status.Missing, end.Action == decide.Halt && p.lost():
		c.Message = "the external resource does not exist"
		changes = []*apiv1.FieldChange{{Path: status.Exists, Before: "false", After: "true"}}
	case (status.Parked(end.Reason) || p.got != nil) && !p.ours():
		c.Type = ""
	case p.got == nil:
		return
	default:
		c.Message = p.differences()
		changes = p.changes()
	}
	switch {
	case c.Type == "":
	case len(changes) == 0 && end.Action == decide.Rest && p.notReset() != "":
		c.Reason = status.NotReset
		c.Message = p.notReset()
		changes = asChanges(slices.Concat(p.got.GetNotReset(), p.retained()))
	case len(changes) == 0 && end.Action == decide.Rest:
		c.Status = status.True
		c.Reason = status.Matched
		c.Message = p.got.GetMessage()
		if contested, _ := ledger.Contested(l); len(contested) > 0 {
			c.Message = contestedMessage(contested)
		}
	case len(changes) == 0 && p.status.Get(status.UpToDate).Status == status.True:
		return
	case len(changes) == 0:
		c.Type = ""
	case l.GetCall().GetVerb() == workerv1.Verb_VERB_UPDATE, p.ours() && end.Action != decide.Rest && !ledger.Drifted(p.m):
		c.Reason = status.Updating
	}
	p.status.Drift = p.drift(changes)
	p.status.Contested, _ = ledger.Contested(l)
	if c.Type == "" {
		p.status.Remove(status.UpToDate)
	} else {
		p.status.Set(c, p.claim.Now())
	}
}

// lost reports whether the resource had an external resource and the latest observation did not find it.
func (p *pass) lost() bool {
	l := p.m.GetLedger()
	return p.got != nil && !p.got.GetExists() && decide.SameTarget(l, p.got) &&
		l.GetOrigin() != workerv1.Origin_ORIGIN_UNSPECIFIED
}

// changes returns the differences in the latest observation, without secrets.
func (p *pass) changes() []*apiv1.FieldChange {
	changes := asChanges(decide.Differences(p.m, p.got))
	for _, path := range p.unseen() {
		changes = append(changes, &apiv1.FieldChange{Path: path, Sensitive: true})
	}
	return changes
}

func asChanges(differences []*providerv1.Difference) (changes []*apiv1.FieldChange) {
	for _, d := range differences {
		changes = append(changes, &apiv1.FieldChange{
			Path: d.GetPath(), Before: asJSON(d.GetObserved()), After: asJSON(d.GetDesired()),
			Sensitive: d.GetObserved() == "" && d.GetDesired() == "" && !d.GetUnknown(),
			Unknown:   d.GetUnknown(), ForcesReplacement: d.GetRequiresReplace(),
		})
	}
	return changes
}

// asJSON returns a value as JSON text. A value that is not valid JSON, because it was masked or truncated or the
// provider sent it so, becomes a string.
func asJSON(text string) string {
	if text == "" {
		return ""
	}
	if v, err := jsondoc.Parse(text); err == nil {
		return jsondoc.Encode(v)
	}
	return jsondoc.Encode(text)
}

// drift converts changes to status entries. Each has the time of the first pass that found a difference at its path.
func (p *pass) drift(changes []*apiv1.FieldChange) []status.Drift {
	var all []status.Drift
	allowance := maxDriftListBytes
	for _, c := range changes[:min(len(changes), maxDrift)] {
		d := status.Drift{
			Path: c.GetPath(), Desired: brief(c.GetAfter()), Observed: brief(c.GetBefore()),
			Since: p.claim.Now().UTC().Truncate(time.Second),
		}
		size := len(c.GetAfter()) + len(c.GetBefore())
		if size <= allowance && listdiff.Of(c.GetBefore(), c.GetAfter()) != nil {
			d.Desired = json.RawMessage(c.GetAfter())
			d.Observed = json.RawMessage(c.GetBefore())
			allowance -= size
		}
		if i := slices.IndexFunc(p.status.Drift, func(old status.Drift) bool { return old.Path == d.Path }); i >= 0 {
			d.Since = p.status.Drift[i].Since
		}
		all = append(all, d)
	}
	return all
}

func brief(value string) json.RawMessage {
	if len(value) > maxDriftValueBytes {
		value = jsondoc.Encode(clip(value, maxDriftValueBytes))
	}
	return json.RawMessage(value)
}
