package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/kinds/composite"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const (
	// maxSyncRounds bounds how often one parent may ask for more related resources.
	maxSyncRounds = 10
	// maxNodes bounds the resources of one plan, including all descendants.
	maxNodes = 5 * limits.RequestResources
)

// expand runs, in the view, one Sync of each composite and KindDefinition among the nodes. It returns the nodes of
// their children.
func (p *planner) expand(ctx context.Context, nodes []*node) (added []*node, err error) {
	var parents []*node
	for _, n := range nodes {
		switch r := p.tx.Get(n.key); {
		case n.pruned():
			below, err := p.addPrunedChildren(n)
			if err != nil {
				return nil, err
			}
			added = append(added, below...)
		case r == nil || r.Deleting() || p.syncer(r) == nil:
		case r.GetPaused():
			n.block(apiv1.PlanAction_PLAN_ACTION_BLOCKED, status.ReconcilePaused, "it is paused, so its children do not change")
		default:
			parents = append(parents, n)
		}
	}
	for part := range slices.Chunk(parents, queryResources) {
		for round := 0; len(part) > 0; round++ {
			var children []*node
			if part, children, err = p.sync(ctx, part, round == maxSyncRounds); err != nil {
				return nil, err
			}
			added = append(added, children...)
			if len(p.nodes) > maxNodes {
				return nil, fault.New(fault.LimitExceeded,
					"the plan would cover more resources than the limit of %d; plan fewer at a time", maxNodes)
			}
		}
	}
	return added, nil
}

// syncer returns the strategy of r if its passes call a provider's Sync, or nil.
func (p *planner) syncer(r *store.Record) composite.Syncer {
	syncer, _ := p.w.Strategy(p.tx.KindOf(r)).(composite.Syncer)
	return syncer
}

func (n *node) block(action apiv1.PlanAction, reason, message string) {
	n.step.Action, n.step.Reason, n.step.Message = action, reason, message
}

// sync has a worker call Sync for each parent. It returns the parents that need another round, and the children of the
// others.
func (p *planner) sync(ctx context.Context, parents []*node, last bool) (again, added []*node, err error) {
	question := &workerv1.SyncQuestion{}
	var asked []*node
	for _, n := range parents {
		r := p.tx.Get(n.key)
		c, err := p.syncer(r).Gather(p.w, r)
		if err != nil {
			return nil, nil, err
		}
		if c != nil {
			question.Resources = append(question.Resources, c)
			asked = append(asked, n)
		}
	}
	if len(asked) == 0 {
		return nil, nil, nil
	}
	answer, err := p.workers.Ask(ctx, &workerv1.Query{Question: &workerv1.Query_Sync{Sync: question}})
	if err != nil {
		return nil, nil, err
	}
	if len(answer.GetSyncs()) != len(asked) {
		return nil, nil, fmt.Errorf("a worker gave %d answers for %d resources", len(answer.GetSyncs()), len(asked))
	}
	for i, n := range asked {
		c, result := question.GetResources()[i], answer.GetSyncs()[i]
		synced := &workerv1.Synced{Ref: c.GetRef(), Generation: c.GetGeneration(), Result: result}
		read := composite.Read(p.w.Pipeline, p.tx.Kinds(), synced)
		p.tx.Load(store.Needs{Keys: read.Keys()})
		read.Planning = true
		r := p.tx.Get(n.key)
		outcome, err := p.syncer(r).Record(p.w, r, read)
		switch failure := result.GetError(); {
		case err != nil:
			return nil, nil, err
		case outcome.Again && !last:
			again = append(again, n)
		case outcome.Again:
			n.block(apiv1.PlanAction_PLAN_ACTION_UNKNOWN, "", "it keeps asking for more related resources")
		case failure != nil && failure.GetClass() != providerv1.ErrorClass_ERROR_CLASS_TERMINAL && c.GetProblem() == "":
			n.block(apiv1.PlanAction_PLAN_ACTION_UNKNOWN, "", outcome.Problem)
		case outcome.Problem != "":
			n.block(apiv1.PlanAction_PLAN_ACTION_BLOCKED, status.ReconcileError, outcome.Problem)
		default:
			children, err := p.addChildren(n, outcome)
			if err != nil {
				return nil, nil, err
			}
			added = append(added, children...)
		}
	}
	return again, added, nil
}

func (p *planner) addChildren(parent *node, outcome composite.Outcome) (added []*node, err error) {
	parent.step.Message = outcome.Blocker
	for _, result := range outcome.Results {
		n, err := p.addChild(parent, key.Of(result.GetResource()), result.GetOutcome())
		if err != nil {
			return nil, err
		}
		added = append(added, n...)
	}
	for to, from := range outcome.Moved {
		if err := p.showMove(from, to); err != nil {
			return nil, err
		}
	}
	for _, w := range outcome.Waiting {
		if p.nodes[w.Key] != nil {
			continue
		}
		n := p.newNode(w.Key, apiv1.Outcome_OUTCOME_UNCHANGED)
		n.waiting = true
		n.step.Indirect = true
		n.step.Owner = parent.step.GetResource()
		n.step.Message = "its spec is known only once " + w.For + " is Ready"
		if n.before == nil {
			n.step.Outcome = apiv1.Outcome_OUTCOME_CREATED
		}
		added = append(added, n)
	}
	return added, nil
}

// showMove describes the rename of a child in its step.
func (p *planner) showMove(from, to string) error {
	changes, err := manifestChanges(p.tx.Stored(from), p.tx.Get(to))
	name := &apiv1.FieldChange{
		Path:   "metadata.name",
		Before: jsondoc.Encode(key.Ref(from).GetName()),
		After:  jsondoc.Encode(key.Ref(to).GetName()),
	}
	step := p.nodes[to].step
	step.Outcome = apiv1.Outcome_OUTCOME_CONFIGURED
	step.ManifestChanges = append(changes, name)
	step.Message = "it is moved from " + key.Short(from) + ", and keeps its external resource"
	return err
}

// addChild returns a new node for a child. If the plan already has one, it updates that and returns none.
func (p *planner) addChild(parent *node, k string, outcome apiv1.Outcome) ([]*node, error) {
	known := p.nodes[k]
	if known != nil && outcome == apiv1.Outcome_OUTCOME_UNCHANGED {
		return nil, nil
	}
	n, err := p.add(k, outcome)
	if err != nil {
		return nil, err
	}
	n.step.Indirect = true
	n.step.Owner = parent.step.GetResource()
	if known != nil {
		n.step.Indirect = known.step.GetIndirect()
		*known = *n
		p.nodes[k] = known
		return nil, nil
	}
	return []*node{n}, nil
}

// addPrunedChildren returns the nodes of the children that are deleted with a pruned parent.
func (p *planner) addPrunedChildren(parent *node) (added []*node, err error) {
	for _, k := range slices.Sorted(maps.Keys(parent.before.GetComposite().GetChildren())) {
		if p.tx.Stored(k).GetParent() != parent.before.UID() {
			continue
		}
		// The real delete may reach the child only after the parent's users are gone, so the plan starts it here.
		if child := p.tx.Get(k); child != nil {
			if _, err := p.w.AcceptChildDelete(child, p.tx.Get(parent.key)); err != nil {
				return nil, err
			}
		}
		n, err := p.addChild(parent, k, apiv1.Outcome_OUTCOME_PRUNED)
		if err != nil {
			return nil, err
		}
		added = append(added, n...)
	}
	return added, nil
}

// planUnmanaged fills in the step of a node that has no external resource for a provider to observe.
func (p *planner) planUnmanaged(n *node) error {
	name, _, _ := key.Split(n.key)
	kind, r := p.tx.Kinds().Get(name), p.tx.Get(n.key)
	if kind == nil || !n.proceeds() {
		return nil
	}
	if kind.Builtin.RunsProcesses || kind.Composite() || kind.Managed() && n.waiting {
		switch n.step.GetOutcome() {
		case apiv1.Outcome_OUTCOME_CREATED:
			n.step.Action = apiv1.PlanAction_PLAN_ACTION_CREATE
		case apiv1.Outcome_OUTCOME_PRUNED:
			n.step.Action = apiv1.PlanAction_PLAN_ACTION_DELETE
		case apiv1.Outcome_OUTCOME_CONFIGURED:
			if n.before.Declared() != r.Declared() {
				n.step.Action = apiv1.PlanAction_PLAN_ACTION_UPDATE
			}
		}
	}
	if r == nil || n.pruned() || !kind.Defaulted() {
		return nil
	}
	n.notYetObservable = n.before == nil
	return p.assumeReady(r, true, "")
}
