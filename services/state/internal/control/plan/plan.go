// Package plan says what an apply would do in external systems. It stores nothing, and writes to none of them.
//
// It makes no decision about an external resource itself: a worker runs each resource's real pass up to its first
// write. This package orders the resources by dependency, and lets each see the planned result of those before it.
package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/diff"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/rules/fields"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Plan is what an apply would do.
type Plan struct {
	Steps []*apiv1.PlanStep
	// Preconditions has, for each step, a digest of what the step was based on. A saved plan is applied only if they are
	// unchanged.
	Preconditions []*storev1.Precondition
	// Busy says that an external resource could not be observed because a write to it is in progress.
	Busy bool
	// BuildsSecrets says that a $join or a $json with a Secret's value in it is new or edited. The plan is then another
	// for a caller who may not reveal that Secret.
	BuildsSecrets bool
}

// Workers sends a query to a worker, and returns its answer.
type Workers interface {
	Ask(context.Context, *workerv1.Query) (*workerv1.Answer, error)
}

type planner struct {
	w       *write.Writer
	tx      *store.Tx
	workers Workers
	began   time.Time

	nodes map[string]*node
	// writers maps the key of a connection secret to the node that writes it.
	writers map[string]*node
	// failing caches the results of waitCannotEnd by key.
	failing map[string]bool
	// buildsSecrets is as in Plan.
	buildsSecrets bool
}

// node is one resource of a plan.
type node struct {
	key string
	// before is nil for a new resource.
	before *store.Record
	step   *apiv1.PlanStep
	// level is greater than that of every node that it depends on. It is zero until it has been computed.
	level int
	// observed is a digest of the observation.
	observed []byte
	// notYetObservable says that the external resource is expected to exist, but cannot be observed before the apply.
	notYetObservable bool
	// newQuestion says that a read-only resource has new arguments, so that its connection secret may change.
	newQuestion bool
	// insideReplaced says that the external resource is contained in one that would be replaced.
	insideReplaced bool
	// waiting says that it is a child whose parent cannot render its spec yet.
	waiting bool
	// These sets cache the paths of the step's changes for changesStatusAt.
	changed, changedWithoutIndexes *fieldpath.Set
}

func (n *node) pruned() bool { return n.step.GetOutcome() == apiv1.Outcome_OUTCOME_PRUNED }

// Make plans an apply that has been made in a view, with the given results.
func Make(ctx context.Context, view *write.Writer, workers Workers, results []*apiv1.Result) (Plan, error) {
	p := &planner{
		w: view, tx: view.Tx, workers: workers, began: time.Now(),
		nodes: map[string]*node{}, writers: map[string]*node{}, failing: map[string]bool{},
	}
	var all []*node
	for _, result := range results {
		if err := ctx.Err(); err != nil {
			return Plan{}, err
		}
		n, err := p.add(key.Of(result.GetResource()), result.GetOutcome())
		if err != nil {
			return Plan{}, err
		}
		if !n.pruned() {
			if n.step.Patched, err = fields.Patched(p.tx, p.tx.Get(n.key)); err != nil {
				return Plan{}, err
			}
		}
		all = append(all, n)
	}
	for fresh := all; len(fresh) > 0; {
		users, err := p.addUsers(slices.DeleteFunc(slices.Clone(fresh), func(n *node) bool {
			return n.pruned() || n.before.Generation() == p.tx.Get(n.key).Generation()
		}))
		if err != nil {
			return Plan{}, err
		}
		if fresh, err = p.expand(ctx, slices.Concat(fresh, users)); err != nil {
			return Plan{}, err
		}
		all = slices.Concat(all, users, fresh)
	}
	var plan Plan
	for _, level := range p.levels(all) {
		if err := p.planLevel(ctx, level); err != nil {
			return Plan{}, err
		}
		for _, n := range level {
			n.step.Fails = p.fails(n)
			if n.step.GetAction() == apiv1.PlanAction_PLAN_ACTION_UNKNOWN && n.before.GetLedger().GetCall() != nil {
				plan.Busy = true
			}
			if n.shown() {
				plan.Steps = append(plan.Steps, n.step)
				plan.Preconditions = append(plan.Preconditions, n.precondition())
			}
		}
	}
	plan.BuildsSecrets = p.buildsSecrets
	return plan, nil
}

// shown reports whether the plan lists a node. It omits those that the request neither names nor affects.
func (n *node) shown() bool {
	return !n.step.GetIndirect() || n.waiting ||
		n.step.GetAction() != apiv1.PlanAction_PLAN_ACTION_NONE ||
		n.step.GetOutcome() != apiv1.Outcome_OUTCOME_UNCHANGED
}

func (p *planner) newNode(k string, outcome apiv1.Outcome) *node {
	step := &apiv1.PlanStep{Resource: key.Ref(k), Outcome: outcome, Action: apiv1.PlanAction_PLAN_ACTION_NONE}
	p.nodes[k] = &node{key: k, before: p.tx.Stored(k), step: step}
	return p.nodes[k]
}

func (p *planner) add(k string, outcome apiv1.Outcome) (*node, error) {
	n := p.newNode(k, outcome)
	r := p.tx.Get(k)
	if n.pruned() {
		return n, nil
	}
	if p.tx.KindOf(r).Managed() {
		envelope, err := catalog.ParseEnvelope(r.Declared())
		if err != nil {
			return nil, err
		}
		if name := envelope.WriteConnectionSecretToRef.From(r.Namespace()); name != "" {
			p.writers[references.SecretKey(r, name)] = n
		}
	}
	var err error
	if outcome == apiv1.Outcome_OUTCOME_CONFIGURED {
		n.step.ManifestChanges, err = manifestChanges(n.before, r)
	}
	return n, err
}

// addUsers adds every resource that uses the nodes, directly or not. A new password, address or id also affects
// resources that the request does not name.
func (p *planner) addUsers(from []*node) (added []*node, err error) {
	for len(from) > 0 {
		var records []*store.Record
		for _, n := range from {
			records = append(records, p.tx.Get(n.key))
		}
		users := references.Users(p.tx, records, store.Filter{Live: true, Limit: limits.RequestResources + len(p.nodes)})
		start := len(added)
		for i, used := range from {
			for _, user := range users[records[i].UID()] {
				if p.nodes[user.Key()] != nil {
					continue
				}
				if len(added) == limits.RequestResources {
					used.step.Message = "more resources use it than the 10,000 that a plan looks at"
					break
				}
				n, err := p.add(user.Key(), apiv1.Outcome_OUTCOME_UNCHANGED)
				if err != nil {
					return nil, err
				}
				n.step.Indirect = true
				added = append(added, n)
			}
		}
		from = added[start:]
	}
	return added, nil
}

// levels groups nodes so that each comes after its dependencies. Deletes come last, in reverse order.
func (p *planner) levels(nodes []*node) [][]*node {
	byRank := map[int][]*node{}
	for _, n := range nodes {
		rank := p.level(n)
		if n.pruned() {
			rank = 2*len(nodes) + 1 - rank
		} else if n.waiting && n.before == nil {
			rank = len(nodes)
		}
		byRank[rank] = append(byRank[rank], n)
	}
	var levels [][]*node
	for _, rank := range slices.Sorted(maps.Keys(byRank)) {
		levels = append(levels, byRank[rank])
	}
	return levels
}

func (p *planner) level(n *node) int {
	if n.level == 0 {
		// Setting this first stops the recursion in a cycle through connection secrets that do not exist yet.
		n.level = 1
		needs := cmp.Or(p.tx.Get(n.key), n.before).ReferenceKeys()
		// A child is created after its parent, and deleted before it.
		if owner := n.step.GetOwner(); owner != nil {
			needs = append(needs, key.New(owner.GetKind(), owner.GetNamespace(), owner.GetName()))
		}
		if name, _, _ := key.Split(n.key); p.tx.Kinds().Get(name) != nil {
			needs = append(needs, p.tx.Kinds().Get(name).Source())
		}
		for _, k := range needs {
			if needed := cmp.Or(p.nodes[k], p.writers[k]); needed != nil && needed != n {
				n.level = max(n.level, p.level(needed)+1)
			}
		}
	}
	return n.level
}

// manifestChanges lists the differences between the manifests of two records.
func manifestChanges(before, after *store.Record) ([]*apiv1.FieldChange, error) {
	var documents [2]map[string]any
	for i, r := range []*store.Record{before, after} {
		var err error
		declared := declaration(cmp.Or(before, after).GetResource(), r)
		declared.Metadata.Name = r.Name()
		if documents[i], err = manifest.Encode(spelling.Show(declared)); err != nil {
			return nil, err
		}
	}
	changes := diff.Manifests("", documents[0], documents[1])
	return append(changes, diff.Values(before.GetValueGenerations(), after.GetValueGenerations())...), nil
}

// declaration returns a resource of the same kind as like, with only the fields of r that users set.
func declaration(like *apiv1.Resource, r *store.Record) *apiv1.Resource {
	meta := r.Meta()
	annotations := maps.Clone(meta.GetAnnotations())
	maps.DeleteFunc(annotations, func(name, _ string) bool { return admission.IsServerAnnotation(name) })
	return &apiv1.Resource{
		ApiVersion: like.GetApiVersion(), Kind: like.GetKind(), Spec: r.Declared(),
		Metadata: &apiv1.Metadata{Labels: meta.GetLabels(), Annotations: annotations, Finalizers: meta.GetFinalizers()},
	}
}
