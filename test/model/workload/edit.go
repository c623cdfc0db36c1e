package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/model/oracle"
)

const (
	setName = "all"
	// keptGenerations is how far back a rollback may go.
	keptGenerations = 4
)

func anyDocument(*document) bool { return true }

// replenish declares new resources in place of those that have been deleted.
func (r *Run) replenish(ctx context.Context) error {
	for i, count := range []int{silo: 3, blindSilo: 1, rack: 1, depot: 1} {
		for range count - len(r.live(func(d *document) bool { return d.role == role(i) })) {
			if err := r.create(ctx, role(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Run) create(ctx context.Context, role role) error {
	d := &document{role: role, name: fmt.Sprint(role.String(), r.next())}
	var o options
	switch {
	case role.isDefinition():
		d.name = role.String() + "." + r.group()
	case role == blindSilo:
		o = options{adopt: r.chance(50), deleteData: r.chance(50)}
		if err := r.takeName(ctx, d.name); err != nil {
			return err
		}
	}
	return r.apply(ctx, d, r.firstSpec(role), o)
}

// editOf describes a request that gives d a spec.
func editOf(verb oracle.Verb, d *document, s spec, o options) *oracle.Request {
	q := &oracle.Request{Verb: verb, DeleteData: o.deleteData, Adopt: o.adopt}
	if d.role.isDefinition() {
		q.Definition = d.id()
		q.MaxDeletes = cmp.Or(o.maxDeletes, defaultMaxDeletes)
		return q
	}
	q.Names = []string{d.id()}
	if s != d.spec {
		q.Edited = d.id()
	}
	return q
}

// stored notes that d has a spec now.
func (r *Run) stored(d *document, s spec, result *apiv1.Result) {
	if !slices.Contains(r.documents, d) {
		r.documents = append(r.documents, d)
	}
	if s != d.spec {
		d.history = append(d.history, generation{result.GetResource().GetMetadata().GetGeneration(), s})
		d.history = d.history[max(0, len(d.history)-keptGenerations):]
	}
	d.spec = s
}

// editRefusals are the errors that an edit may get, because it would destroy data or replace something that must be
// kept.
func editRefusals() []error { return []error{client.ErrProtected} }

func (r *Run) apply(ctx context.Context, d *document, s spec, o options) error {
	request := &apiv1.ApplyRequest{
		Resources: []*apiv1.Resource{r.manifest(d, s)}, DeleteData: o.deleteData, Adopt: o.adopt, RequestId: uuid.NewString(),
	}
	switch {
	case d.role.isMember():
		request.Set = &apiv1.ApplySet{Name: setName, Namespace: r.namespace}
	case d.role.isDefinition() && o.maxDeletes > 0:
		request.Set = &apiv1.ApplySet{MaxDeletes: new(int32(o.maxDeletes))}
	}
	what := fmt.Sprintf("apply %s {%s}", d.name, s)
	if o.adopt {
		what += " --adopt"
	}
	return r.send(what, editOf(oracle.Edit, d, s, o), func() error {
		response, err := call(ctx, r, r.Client.Apply, request)
		if err == nil {
			r.stored(d, s, response.GetResults()[0])
			d.inSet = d.role.isMember()
		}
		return err
	}, editRefusals()...)
}

// canApply says that an apply would give d the spec. It would not remove what a patch has set.
func canApply(d *document, s spec) bool {
	return (s.policy != "" || d.spec.policy == "") && (s.recreate || !d.spec.recreate)
}

// write gives d a spec, by an apply or by a patch.
func (r *Run) write(ctx context.Context, d *document, s spec, o options) error {
	if r.chance(60) && (canApply(d, s) || d.role.isDefinition()) {
		return r.apply(ctx, d, s, o)
	}
	o.maxDeletes = 0
	request := &apiv1.PatchRequest{
		Ref: r.ref(d), Patch: r.patch(d, s), DeleteData: o.deleteData, RequestId: uuid.NewString(),
	}
	return r.send(fmt.Sprintf("patch %s {%s}", d.name, s), editOf(oracle.Edit, d, s, o), func() error {
		response, err := call(ctx, r, r.Client.Patch, request)
		if err == nil {
			r.stored(d, s, response.GetResult())
		}
		return err
	}, editRefusals()...)
}

func (r *Run) edit(ctx context.Context) error {
	d := r.focusOn(anyDocument)
	return r.write(ctx, d, r.changed(d), r.someOptions())
}

// applyAgain changes nothing, and passes --delete-data.
func (r *Run) applyAgain(ctx context.Context) error {
	d := r.focusOn(anyDocument)
	return r.write(ctx, d, d.spec, options{deleteData: true})
}

func hasHistory(d *document) bool { return len(d.history) > 1 }

// undo writes the spec before the latest edit again.
func (r *Run) undo(ctx context.Context) error {
	d := r.focusOn(hasHistory)
	if d == nil {
		return nil
	}
	return r.write(ctx, d, d.history[len(d.history)-2].spec, options{})
}

// undoHeld undoes the latest edit of a document that is held or has a child that is.
func (r *Run) undoHeld(ctx context.Context) error {
	r.focus = r.pick(func(d *document) bool { return r.last[d.id()].Reason == awaitingApproval })
	return r.undo(ctx)
}

func (r *Run) rollBack(ctx context.Context) error {
	d := r.focusOn(hasHistory)
	if d == nil {
		return nil
	}
	return r.rollBackTo(ctx, d, oneOf(r, d.history[:len(d.history)-1]...), options{deleteData: r.chance(50)})
}

func (r *Run) rollBackTo(ctx context.Context, d *document, to generation, o options) error {
	request := &apiv1.RollbackRequest{
		Ref: r.ref(d), Generation: to.number, DeleteData: o.deleteData, RequestId: uuid.NewString(),
	}
	return r.send(fmt.Sprintf("rollback %s {%s}", d.name, to.spec), editOf(oracle.Rollback, d, to.spec, o), func() error {
		response, err := call(ctx, r, r.Client.Rollback, request)
		if err == nil {
			r.stored(d, to.spec, response.GetResult())
		}
		return err
	}, editRefusals()...)
}

func (r *Run) move(ctx context.Context) error {
	d := r.focusOn(func(d *document) bool { return d.role == silo || d.role == ownSource })
	request := &apiv1.MoveRequest{Ref: r.ref(d), Name: fmt.Sprint(d.id(), ".", r.next()), RequestId: uuid.NewString()}
	return r.send(fmt.Sprintf("move %s to %s", d.name, request.GetName()), &oracle.Request{}, func() error {
		if _, err := call(ctx, r, r.Client.Move, request); err != nil {
			return err
		}
		d.name = request.GetName()
		d.inSet = false
		// An earlier spec still has the old name in its references.
		for _, user := range r.documents {
			user.history = slices.DeleteFunc(user.history, func(g generation) bool {
				return g.spec.limit.source == d || g.spec.blockSize.source == d
			})
		}
		return nil
	})
}
