package workload

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
	"github.com/setpoint/setpoint/test/model/oracle"
)

func (r *Run) config() *apiv1.Resource {
	return &apiv1.Resource{
		ApiVersion: simVersion, Kind: "ProviderConfig", Metadata: &apiv1.Metadata{Name: "default", Namespace: r.namespace},
		Spec: fmt.Sprintf(`{"target":%q}`, r.target()),
	}
}

func (r *Run) pointAtTarget(ctx context.Context) error {
	request := &apiv1.ApplyRequest{Resources: []*apiv1.Resource{r.config()}, RequestId: uuid.NewString()}
	return r.send("point the ProviderConfig at "+r.target(), &oracle.Request{}, func() error {
		_, err := call(ctx, r, r.Client.Apply, request)
		return err
	})
}

// rebind moves everything to a new target, whose copy of the former one has gaps and differences.
func (r *Run) rebind(ctx context.Context) error {
	former := r.target()
	r.rebinds++
	if err := r.take(ctx, (*Run).pointAtTarget, (*Run).resume, (*Run).drain); err != nil {
		return err
	}
	if err := r.copyFrom(ctx, former); err != nil {
		return err
	}
	q := &oracle.Request{Verb: oracle.Rebind, DeleteData: r.chance(50)}
	request := &apiv1.ResolveRequest{
		Ref: refTo(r.config()), Resolution: &apiv1.ResolveRequest_Rebind{Rebind: true},
		DeleteData: q.DeleteData, RequestId: uuid.NewString(),
	}
	return r.send("rebind", q, func() error {
		response, err := call(ctx, r, r.Client.Resolve, request)
		for _, freed := range response.GetResources() {
			q.Names = append(q.Names, oracle.ID(freed.GetMetadata().GetName()))
		}
		return err
	})
}

func (r *Run) copyFrom(ctx context.Context, former string) error {
	all, err := r.existing(ctx, former)
	if err != nil {
		return err
	}
	var calls []simworld.Call
	for _, t := range all {
		switch {
		case r.takesData(t) && r.chance(5):
			r.Log("by hand: leave %s out of the copy", t.Name)
			r.vanished[oracle.ID(t.Name)] = t
			continue
		case r.takesData(t) && r.chance(20):
			t.Storage = r.drifted(t.Storage)
			r.Log("by hand: copy %s as %+v", t.Name, t.Storage)
		}
		calls = append(calls, copying(t))
	}
	_, err = r.byHand(ctx, calls...)
	return err
}
