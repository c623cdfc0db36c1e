package policykind

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/status"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/policy"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/policies"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const (
	// One pass checks at most sliceResources resources, and stops early after sliceTime. The next follows after
	// slicePause, so that a scan never takes most of the writer's time.
	sliceResources = 500
	sliceTime      = 10 * time.Millisecond
	slicePause     = 50 * time.Millisecond
	rescanAfter    = 10 * time.Minute
	// kindsRecheck is how soon a policy looks again for kinds that are not registered.
	kindsRecheck = 5 * time.Second

	// violationReason is the reason of the event on a stored resource that breaks a rule.
	violationReason = "PolicyViolation"
)

// Reconcile searches for the stored resources that break the policy's rules on objects, one slice in each pass. Each of
// them gets an event. The status only counts them, since every namespace can read it.
func (strategy) Reconcile(w *write.Writer, r *store.Record) (write.Requeue, error) {
	p, next := w.Kinds().Policy(r.Name()), r.Clone()
	if next.GetScan().GetGeneration() != r.Generation() {
		next.Scan = &storev1.PolicyScan{Generation: r.Generation()}
	}
	onObjects := slices.ContainsFunc(p.Rules(), func(rule *policy.CompiledRule) bool { return !rule.ReadsEffect })
	if onObjects {
		if done, err := scanSlice(w, p, next.GetScan()); !done || err != nil {
			w.UpdateStatus(next)
			return write.Requeue{After: slicePause}, err
		}
	}
	var unknown []string
	for _, entry := range p.Spec.Match.Kinds {
		if len(namedBy(w.Kinds(), entry)) == 0 {
			unknown = append(unknown, entry.Kind+" of "+entry.APIVersion)
		}
	}
	if err := showResult(w, next, unknown); err != nil {
		return write.Requeue{}, err
	}
	switch {
	case len(unknown) > 0 && w.Now().Sub(r.GetAuthorship().GetTime().AsTime()) < inputs.NotFoundGrace:
		return write.Requeue{After: kindsRecheck}, nil
	case len(unknown) > 0 || onObjects:
		return write.Requeue{After: rescanAfter}, nil
	default:
		return write.Requeue{}, nil
	}
}

// scanSlice checks the next resources that a policy matches, and reports whether they were the last.
func scanSlice(w *write.Writer, p *policy.Policy, scan *storev1.PolicyScan) (done bool, err error) {
	began := time.Now()
	in := inputs.New(w, w.Keys, nil)
	for _, prefix := range prefixesOf(w, p) {
		if prefix < scan.GetAfter() && !strings.HasPrefix(scan.GetAfter(), prefix) {
			continue
		}
		records, last := w.Tx.After(prefix, scan.GetAfter(), sliceResources)
		for _, r := range records {
			change := policies.Change{Kind: w.KindOf(r), Old: r, Next: r}
			verdicts, undecided, err := change.Judge([]*policy.Policy{p})
			if undecided {
				change.Resolve = in.Managed
				verdicts, _, err = change.Judge([]*policy.Policy{p})
			}
			if err != nil {
				return false, err
			}
			// For a resource that is not changed, a denial is a warning too.
			if broken := effect.WithAction(verdicts, effect.Warn); len(broken) > 0 {
				scan.Violations++
				w.Warn(r, violationReason, effect.DescribeVerdicts(broken...))
			}
			scan.After = r.Key()
			if time.Since(began) > sliceTime {
				return false, nil
			}
		}
		if last != "" {
			scan.After = last
			return false, nil
		}
	}
	return true, nil
}

// prefixesOf returns the prefixes of the keys of the resources that a policy matches, in order.
func prefixesOf(w *write.Writer, p *policy.Policy) (prefixes []string) {
	for _, name := range w.KindsInUse() {
		if kind := w.Kinds().Get(name); kind == nil || !w.Kinds().Matches(p, kind) {
			continue
		}
		if len(p.Spec.Match.Namespaces) == 0 {
			prefixes = append(prefixes, key.Prefix(name, ""))
		}
		for _, namespace := range p.Spec.Match.Namespaces {
			prefixes = append(prefixes, key.Prefix(name, namespace))
		}
	}
	slices.Sort(prefixes)
	return slices.Compact(prefixes)
}

// showResult stores next with the result of its scan, and with the entries of its match that name no registered kind.
func showResult(w *write.Writer, next *store.Record, unknown []string) error {
	s, err := status.ParseOpen(next.Status())
	if err != nil {
		return err
	}
	violations := next.GetScan().GetViolations()
	s.Fields["violations"] = json.RawMessage(strconv.FormatInt(violations, 10))
	ready := status.Condition{
		Type: status.Ready, Status: status.True, Reason: status.Available, ObservedGeneration: next.Generation(),
	}
	if violations > 0 {
		ready.Message = fmt.Sprintf("stored resources that break its rules: %d; each has an event %s",
			violations, violationReason)
	}
	synced := status.Condition{
		Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess, ObservedGeneration: next.Generation(),
	}
	if len(unknown) > 0 {
		synced.Status, synced.Reason = status.False, status.DependencyNotFound
		synced.Message = "it is in force, but no such kind is registered: " + strings.Join(unknown, ", ")
	}
	s.Set(ready, w.Now())
	s.Set(synced, w.Now())
	next.Resource.Status, next.Scan = s.String(), nil
	w.UpdateStatus(next)
	return nil
}
