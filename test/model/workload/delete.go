package workload

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/model/oracle"
)

func isMember(d *document) bool { return d.role.isMember() }

func (r *Run) delete(ctx context.Context) error {
	d := r.focusOn(isMember)
	if d == nil {
		return nil
	}
	q := &oracle.Request{Verb: oracle.Remove, Names: []string{d.id()}, DeleteData: r.chance(40)}
	request := &apiv1.DeleteRequest{
		Resources: []*apiv1.Deletion{{Ref: r.ref(d)}}, DeleteData: q.DeleteData, RequestId: uuid.NewString(),
	}
	return r.send("delete "+d.name, q, func() error {
		_, err := call(ctx, r, r.Client.Delete, request)
		d.deleted = err == nil
		return err
	}, client.ErrProtected)
}

// prune applies the whole set but one member, and sometimes edits another.
func (r *Run) prune(ctx context.Context) error {
	victim := r.focusOn(func(d *document) bool { return d.inSet })
	kept := r.live(func(d *document) bool { return isMember(d) && d != victim })
	if victim == nil || len(kept) == 0 {
		return nil
	}
	edited := oneOf(r, kept...)
	o := r.someOptions()
	next := r.changed(edited)
	if r.chance(60) || !canApply(edited, next) {
		next = edited.spec
	}
	q := editOf(oracle.Prune, edited, next, o)
	q.Names = nil
	q.MaxDeletes = cmp.Or(o.maxDeletes, defaultMaxDeletes)
	request := &apiv1.ApplyRequest{
		Resources: []*apiv1.Resource{r.manifest(edited, next)}, DeleteData: o.deleteData, RequestId: uuid.NewString(),
		Set: &apiv1.ApplySet{Name: setName, Namespace: r.namespace, Prune: true},
	}
	if o.maxDeletes > 0 {
		request.Set.MaxDeletes = new(int32(o.maxDeletes))
	}
	for _, d := range kept {
		if d != edited {
			request.Resources = append(request.Resources, r.manifest(d, d.spec))
		}
	}
	what := fmt.Sprintf("prune %s, and apply the others, with %s {%s}", victim.name, edited.name, next)
	return r.send(what, q, func() error {
		response, err := call(ctx, r, r.Client.Apply, request)
		if err != nil {
			return err
		}
		victim.deleted = true
		r.stored(edited, next, response.GetResults()[0])
		for _, d := range kept {
			d.inSet = true
		}
		for _, result := range response.GetResults() {
			q.Names = append(q.Names, oracle.ID(result.GetResource().GetMetadata().GetName()))
		}
		return nil
	}, editRefusals()...)
}
