package plan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/kinds/managed"
	"github.com/setpoint/setpoint/services/state/internal/kinds/providerconfig"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	// One query to a worker holds at most queryResources resources, or about queryBytes.
	queryResources = 250
	queryBytes     = 8 << 20
	maxOpenQueries = 4
)

// managedNode is the node of a managed resource, while its step is worked out.
type managedNode struct {
	*node
	record  *store.Record
	kind    *catalog.Kind
	m       *workerv1.Managed
	unknown inputs.Unknown
	frozen  string
	// readsAfter names a new resource that a read-only one depends on, and before which it cannot be read.
	readsAfter string
	preview    *workerv1.Preview
	// intent describes its first external write, if it would make one.
	intent *workerv1.Intent
}

// planLevel fills in the steps of nodes that do not depend on each other.
func (p *planner) planLevel(ctx context.Context, level []*node) error {
	var nodes, asked []*managedNode
	var records []*store.Record
	for _, n := range level {
		if err := p.addWarnings(n); err != nil {
			return err
		}
		if r := p.tx.Get(n.key); r != nil && p.tx.KindOf(r).Managed() {
			nodes = append(nodes, &managedNode{node: n, record: r, kind: p.tx.KindOf(r)})
			records = append(records, r)
		} else if err := p.planUnmanaged(n); err != nil {
			return err
		}
	}
	in := inputs.New(p.tx, p.w.Keys, records)
	for _, s := range nodes {
		if err := ctx.Err(); err != nil {
			return err
		}
		withheld := p.withheldSecrets(s)
		in.Pending = func(k, path string) bool { return slices.Contains(withheld, k) || p.isUnknown(k, path) }
		s.m, s.unknown = in.ManagedForPlan(s.record)
		// A plan shows what would happen once the freeze is lifted.
		s.frozen = s.m.GetFrozen()
		s.m.Frozen = ""
		s.m.Unknown = slices.Sorted(maps.Keys(s.unknown.Fields))
		if s.kind.ReadOnly() {
			s.readsAfter = p.newDependency(s.record)
			s.newQuestion = s.before.Generation() != s.record.Generation() ||
				!bytes.Equal(s.m.GetReferenced(), s.record.GetLedger().GetConvergedReferenced())
		}
		s.preview = s.previewWithoutObserving()
		if s.preview == nil {
			asked = append(asked, s)
		}
	}
	if err := p.fetchPreviews(ctx, asked); err != nil {
		return err
	}
	var needs store.Needs
	for _, s := range asked {
		needs.Identities = append(needs.Identities, binding.Identities(s.kind.Name, s.preview.GetLedger())...)
	}
	p.tx.Load(needs)
	for _, s := range nodes {
		if err := ctx.Err(); err != nil {
			return err
		}
		p.checkOwnership(s)
		if err := errors.Join(s.fillStep(), p.authorize(s), p.assumeOutcome(s), p.markContents(s)); err != nil {
			return err
		}
	}
	return nil
}

func blocked(reason, message string) *workerv1.Preview {
	return &workerv1.Preview{Action: apiv1.PlanAction_PLAN_ACTION_BLOCKED, Reason: reason, Message: message}
}

// previewWithoutObserving returns the preview of a resource that cannot or may not be observed. Otherwise it returns
// nil.
func (s *managedNode) previewWithoutObserving() *workerv1.Preview {
	if s.record.GetPaused() {
		return blocked(status.ReconcilePaused, "it is paused, so its external resource is neither observed nor changed")
	}
	if finalizers := s.record.UserFinalizers(); s.pruned() && len(finalizers) > 0 {
		s.step.Message = "it would wait for its finalizers to be removed: " + strings.Join(finalizers, ", ")
	}
	if s.m.GetWaiting() != "" && !s.pruned() {
		if s.m.GetNotFoundTime() != nil {
			return blocked(status.DependencyNotFound, s.m.GetWaiting())
		}
		return blocked(status.WaitingForDependency, s.m.GetWaiting())
	}
	if s.kind.ReadOnly() && s.pruned() {
		return nil
	}
	from := s.unknown.Config
	shape := s.kind.ForProvider()
	for _, name := range slices.Sorted(maps.Keys(s.unknown.Fields)) {
		if s.kind.ReadOnly() || !s.record.HasExternal() && (shape.Requires(name) || shape.Member(name).Identity()) {
			from = cmp.Or(from, s.unknown.Fields[name])
		}
	}
	from = cmp.Or(from, s.readsAfter)
	switch {
	case from == "" || s.m.GetProblem() != "":
		return nil
	case s.record.HasExternal():
		return &workerv1.Preview{
			Action:  apiv1.PlanAction_PLAN_ACTION_UNKNOWN,
			Message: "its ProviderConfig takes a value from " + from + ", which is known after apply",
		}
	case s.kind.ReadOnly():
		s.notYetObservable = true
		return &workerv1.Preview{
			Action: apiv1.PlanAction_PLAN_ACTION_NONE, Message: "it is read during the apply, after " + from,
		}
	case s.m.GetPolicy().GetNoCreate():
		s.notYetObservable = true
		return &workerv1.Preview{
			Action:  apiv1.PlanAction_PLAN_ACTION_NONE,
			Message: "it can be observed only when " + from + " exists",
		}
	default:
		return &workerv1.Preview{Action: apiv1.PlanAction_PLAN_ACTION_CREATE, Intent: &workerv1.Intent{Effect: effect.Create}}
	}
}

// fetchPreviews has workers run the pass of each node up to its first write.
func (p *planner) fetchPreviews(ctx context.Context, nodes []*managedNode) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxOpenQueries)
	for len(nodes) > 0 && ctx.Err() == nil {
		question := &workerv1.PreviewQuestion{}
		for size := 0; len(question.GetResources()) < min(len(nodes), queryResources) && size < queryBytes; {
			m := nodes[len(question.GetResources())].m
			question.Resources = append(question.Resources, m)
			size += proto.Size(m)
		}
		part := nodes[:len(question.GetResources())]
		nodes = nodes[len(part):]
		group.Go(func() error {
			question.Now = timestamppb.New(p.tx.Now().Add(time.Since(p.began)))
			answer, err := p.workers.Ask(ctx, &workerv1.Query{Question: &workerv1.Query_Preview{Preview: question}})
			if err == nil && len(answer.GetPreviews()) != len(part) {
				err = fmt.Errorf("a worker gave %d answers for %d resources", len(answer.GetPreviews()), len(part))
			}
			for i := 0; i < len(part) && err == nil; i++ {
				part[i].preview = answer.GetPreviews()[i]
			}
			return err
		})
	}
	stopped := ctx.Err()
	return cmp.Or(group.Wait(), stopped)
}

// checkOwnership runs the checks of owner and target that the pass's first Mark would run. It binds the external
// resource in the view, so that two resources of one plan cannot both own it.
func (p *planner) checkOwnership(s *managedNode) {
	l := s.preview.GetLedger()
	if l == nil {
		return
	}
	verdict := s.preview
	switch owner := binding.OtherOwner(p.tx, s.kind.Name, s.record.UID(), l); {
	case owner != nil:
		message := status.Owned(s.preview.GetExternalName(), binding.OtherOwnerName(s.record, owner))
		verdict = blocked(status.AlreadyExists, message)
	case s.preview.GetReason() == status.AlreadyExists:
	case l.GetTarget() != s.record.GetLedger().GetTarget() && !providerconfig.JoinTarget(p.w, s.record, l.GetTarget()):
		verdict = blocked(status.TargetChanged,
			"its ProviderConfig leads to another target than the one that its other resources are bound to")
	default:
		managed.Bind(p.w, s.record, l)
	}
	verdict.ExternalName, verdict.Digest = s.preview.GetExternalName(), s.preview.GetDigest()
	s.preview = verdict
}

// markContents flags the nodes whose external resources would be destroyed along with one that is replaced.
func (p *planner) markContents(s *managedNode) error {
	if s.step.GetEffect() != effect.Replace {
		return nil
	}
	inside, err := binding.Inside(p.tx, s.record)
	for _, r := range inside {
		if n := p.nodes[r.Key()]; n != nil {
			n.insideReplaced = true
		}
	}
	return err
}

// assumeOutcome gives a resource, in the view, the status that it would have after its step.
func (p *planner) assumeOutcome(s *managedNode) error {
	if s.pruned() || s.record.GetPaused() {
		return nil
	}
	return p.assumeReady(p.tx.Get(s.key), s.proceeds(), s.preview.GetAtProvider())
}

func (p *planner) assumeReady(r *store.Record, isReady bool, atProvider string) error {
	known, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	ready := status.Condition{Type: status.Ready, Status: status.True, ObservedGeneration: r.Generation()}
	if !isReady {
		ready.Status = status.False
	} else if atProvider != "" {
		known.AtProvider = []byte(atProvider)
	}
	known.Set(ready, p.tx.Now())
	next := r.Clone()
	next.Resource.Status = known.String()
	p.w.UpdateStatus(next)
	return nil
}

// proceeds reports whether the node's step is known and not blocked.
func (n *node) proceeds() bool {
	action := n.step.GetAction()
	return action != apiv1.PlanAction_PLAN_ACTION_BLOCKED && action != apiv1.PlanAction_PLAN_ACTION_UNKNOWN
}

// fresh reports whether all of the node's status is known only after the apply.
func (n *node) fresh() bool {
	action := n.step.GetAction()
	return action == apiv1.PlanAction_PLAN_ACTION_CREATE || action == apiv1.PlanAction_PLAN_ACTION_REPLACE ||
		n.notYetObservable
}

// newDependency returns the name of a resource that r refers to and whose external resource is yet to be made, or "".
func (p *planner) newDependency(r *store.Record) string {
	for _, k := range r.ReferenceKeys() {
		if n := p.nodes[k]; n != nil && n.fresh() {
			return key.Short(k)
		}
	}
	return ""
}

// isUnknown reports whether the value at a path of a resource is known only after a planned step has run.
func (p *planner) isUnknown(k, path string) bool {
	n, isSecret := p.nodes[k], false
	if n == nil {
		n, isSecret = p.writers[k], true
	}
	if n == nil || !n.proceeds() {
		return false
	}
	fresh := n.fresh()
	changes := n.step.GetChanges()
	if n.step.GetAction() != apiv1.PlanAction_PLAN_ACTION_UPDATE {
		changes = nil
	}
	if isSecret {
		return fresh || n.newQuestion || p.tx.Get(k) == nil ||
			slices.ContainsFunc(changes, (*apiv1.FieldChange).GetSensitive)
	}
	if path == "metadata.uid" {
		return n.before == nil
	}
	if fresh {
		return path != "" && (fieldpath.Within(path, "status") || !p.has(k, path))
	}
	return path != "" && len(changes) > 0 && n.changesStatusAt(path)
}

// changesStatusAt reports whether the node's changes affect the value at a path of its manifest. Its step must be
// filled in.
func (n *node) changesStatusAt(path string) bool {
	if n.changed == nil {
		n.changed = fieldpath.NewSet()
		n.changedWithoutIndexes = fieldpath.NewSet()
		for _, c := range n.step.GetChanges() {
			changed := fieldpath.Join("status.atProvider", c.GetPath())
			n.changed.Add(changed)
			n.changedWithoutIndexes.Add(fieldpath.WithoutIndexes(changed))
		}
	}
	// A reference may treat a list of one block as an object, and omit the index.
	if path == fieldpath.WithoutIndexes(path) {
		return n.changedWithoutIndexes.Overlaps(path)
	}
	return n.changed.Overlaps(path)
}

// has reports whether the resource with a key has a value at a path.
func (p *planner) has(k, path string) bool {
	value, _ := spelling.ValueAt(p.tx.Get(k).GetResource(), path) // A resource that cannot be encoded has no values.
	return value != nil
}
