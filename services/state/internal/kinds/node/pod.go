package node

import (
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/fields"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// PodRegistration registers the kind Pod.
func PodRegistration() write.Registration {
	return write.Registration{
		Builtin: &catalog.Builtin{
			Kind: &apiv1.Kind{
				Version: pod.APIVersion, Kind: pod.Kind, Plural: "pods", Namespaced: true,
				Class:       apiv1.KindClass_KIND_CLASS_EXTERNAL,
				Description: "Processes or containers that run together on one node.",
				SpecSchema:  catalog.SchemaOf[pod.Spec](),
				Columns: []*apiv1.Column{
					{Name: "Phase", Path: "status.phase"},
					{Name: "Restarts", Path: "status.containerStatuses[0].restartCount"},
					{Name: "Node", Path: "spec.nodeName"},
				},
			},
			RunsProcesses: true, Disposable: true, CompletesSpec: true, PlainReferences: true,
		},
		New: func() write.Strategy { return &podStrategy{} },
	}
}

type podStrategy struct {
	write.Defaults
	scheduler scheduler
}

// Check validates the containers, and records the Secrets and ConfigMaps that the Pod uses.
func (*podStrategy) Check(c *admission.Checker) {
	spec, err := pod.ParseSpec(c.Spec)
	if err != nil {
		c.Refuse("spec", err.Error())
		return
	}
	for _, invalid := range spec.Check() {
		c.RefuseInSpec(invalid)
	}
	for _, source := range spec.Sources() {
		if _, err := c.DependOn(source.String()); err != nil {
			c.Refuse("spec", fmt.Sprintf("%q is not the name of a %s", source.Name, c.Kinds.Get(source.Kind).Title()))
		}
	}
}

// Amend keeps a Pod on its node if the manifest names none.
func (*podStrategy) Amend(live *store.Record, m *admission.Manifest) (*admission.Manifest, []fault.Violation, error) {
	if nodeName(live) == "" {
		return m, nil, nil
	}
	spec, err := jsondoc.ParseObject(m.Spec)
	if err != nil || spec["nodeName"] != nil {
		return m, nil, err
	}
	spec["nodeName"] = nodeName(live)
	bound := *m
	bound.Spec = jsondoc.Encode(spec)
	return &bound, nil, nil
}

// Validate refuses to move a Pod to another node.
func (*podStrategy) Validate(_ *write.Writer, edit write.Edit) ([]fault.Violation, error) {
	m := edit.Wanted
	violations, err := fields.CheckTransition(m.Kind, m.Key, edit.Live.Declared(), m.Spec)
	current, wanted := gjson.Get(edit.Live.Declared(), "nodeName").Value(), gjson.Get(m.Spec, "nodeName").Value()
	if current != nil && current != wanted {
		violations = append(violations, fields.ImmutableViolation(m.Key, "nodeName", current, wanted))
	}
	return violations, err
}

// Complete binds the Pod to a node in the transaction that creates it.
func (s *podStrategy) Complete(w *write.Writer, edit write.Edit, next *store.Record) error {
	return s.scheduler.place(w, edit.Live, next)
}

func (*podStrategy) CheckEdits(*write.Editor, []write.Saved) {}

// FinishEdits requests a pass for each Pod that has no node. That pass shows the Pod as failing once its grace
// period is over.
func (*podStrategy) FinishEdits(e *write.Editor, edits []write.Saved) error {
	for _, edit := range edits {
		r := e.Get(edit.Key)
		if edit.Outcome != apiv1.Outcome_OUTCOME_UNCHANGED && graceLeft(e, r.Condition(status.Ready)) > 0 {
			e.Tx.Wake(r.UID(), e.Tx.Lane())
		}
	}
	return nil
}

// DeleteBlocker keeps a Pod until its node has stopped it, or is lost.
func (*podStrategy) DeleteBlocker(w *write.Writer, r *store.Record) string {
	node := nodeOf(w, r)
	if agent := node.GetNode(); agent != nil && !agent.GetLost() && !pod.ParseStatus(r.Status()).Finished() {
		return "waiting for " + node.ShortName() + " to stop it"
	}
	return ""
}

// AfterRemove wakes the Pods that have no node, if this one has left room for them.
func (*podStrategy) AfterRemove(w *write.Writer, r *store.Record, _ bool) error {
	if nodeName(r) != "" && requestsOf(r) != (pod.Amount{}) {
		w.Tx.WakeUsers(key.Topic(nodeKind, "", ""), workerv1.Lane_LANE_BULK)
	}
	return nil
}

// roomInterval is how often a Pod whose requests fit on no node is placed again.
const roomInterval = 5 * time.Second

// Reconcile binds a Pod that has no node, and evicts one whose node is lost.
func (s *podStrategy) Reconcile(w *write.Writer, live *store.Record) (write.Requeue, error) {
	next := live.Clone()
	if err := s.scheduler.place(w, live, next); err != nil {
		return write.Requeue{}, err
	}
	if err := w.Update(live, next, write.Cause{Reason: "scheduling"}); err != nil {
		return write.Requeue{}, err
	}
	if evictable, err := s.scheduler.evictable(w, next); !evictable || err != nil {
		after := graceLeft(w, next.Condition(status.Ready))
		// A Pod that finishes makes room on its node, and wakes no other Pod.
		if nodeName(next) == "" && requestsOf(next) != (pod.Amount{}) && (after <= 0 || after > roomInterval) {
			after = roomInterval
		}
		return write.Requeue{After: after}, err
	}
	if pause.FreezeMessage(w.Freezes(), next) != "" {
		return write.Requeue{Frozen: true}, nil
	}
	message := fmt.Sprintf("deleted %s, since node/%s is lost", next.ShortName(), nodeName(next))
	w.Warn(ownership.Parent(w, next), "Evicted", message)
	const reason = "loss of its node"
	evicted, err := w.AcceptDelete(next, consent.Unrequested(reason), reason)
	if err != nil {
		return write.Requeue{}, err
	}
	return write.Requeue{}, w.StartDeletes(evicted)
}

// Retried reports whether a failing Pod belongs to a Job, and has either finished or is being restarted.
func (*podStrategy) Retried(parent, child *store.Record) bool {
	if !isJob(parent) {
		return false
	}
	spec, _ := pod.ParseSpec(child.Declared()) // It has passed its schema.
	reason, _ := health.Why(child.GetResource())
	restarting := spec.RestartPolicy == pod.OnFailure && reason == pod.CrashLoopBackOff
	return restarting || pod.ParseStatus(child.Status()).Finished()
}

// Superseded reports whether a Pod has failed, and is kept for its log by a Job that is complete.
func (*podStrategy) Superseded(parent, child *store.Record) bool {
	return isJob(parent) && pod.ParseStatus(child.Status()).Phase == pod.Failed
}

func isJob(r *store.Record) bool { return r.KindName() == "job.batch" }

// nodeName returns the name of the node that a Pod is bound to, or "".
func nodeName(r *store.Record) string { return r.Meta().GetLabels()[pod.NodeLabel] }

// nodeOf returns the Node that a Pod is bound to, or nil.
func nodeOf(tx rules.Reader, r *store.Record) *store.Record {
	if name := nodeName(r); name != "" {
		return tx.Get(key.New(nodeKind, "", name))
	}
	return nil
}
