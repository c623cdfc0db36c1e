package main

import (
	"context"
	"encoding/json"
	"fmt"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// policies measures the cost of 50 policies, of which five match the load. Each has a rule on objects and one on
// effects.
func policies(ctx context.Context, s settings) error {
	for _, l := range []load{s.singly("single", s.widgets), s.inBulk("bulk", s.widgets)} {
		with := func(count int) func() (float64, error) {
			return func() (rate float64, err error) {
				err = withRig(ctx, s, tuning{}, func(r *rig) (err error) {
					if err := r.applyPolicies(ctx, count, l.namespace); err != nil {
						return err
					}
					if rate, err = r.throughput(ctx, l); err != nil {
						return err
					}
					return r.verify(writes{creates: l.widgets})
				})
				return rate, err
			}
		}
		err := ratios(s, variant{l.namespace + ", no policy", 0, with(0)},
			variant{l.namespace + ", 50 policies", 0.85, with(50)})
		if err != nil {
			return err
		}
	}
	return nil
}

// applyPolicies stores some policies for Widgets. Every tenth matches the namespace.
func (r *rig) applyPolicies(ctx context.Context, count int, namespace string) error {
	type object = map[string]any
	for i := range count {
		matched := fmt.Sprintf("other-%d", i)
		if i%10 == 0 {
			matched = namespace
		}
		spec, err := json.Marshal(object{
			"match": object{
				"kinds": []object{{"apiVersion": "sim.setpoint.dev/v1", "kind": "Widget"}}, "namespaces": []string{matched},
			},
			"rules": []object{
				{
					"when": fmt.Sprintf(`object.spec.forProvider.data.replicas > %d || `+
						`!(object.spec.forProvider.data.tags.team in ["platform", "payments"])`, 100+i),
					"action": "Deny", "message": "too many replicas, or an unknown team",
				},
				{
					"when":   `object.spec.forProvider.data.tags.?env.orValue("") == "prod" && effect.action == "delete"`,
					"action": "RequireApproval", "message": "a delete in production takes a second person",
				},
			},
		})
		if err != nil {
			return err
		}
		_, err = r.Client.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{{
			ApiVersion: "setpoint.dev/v1", Kind: "Policy", Metadata: &apiv1.Metadata{Name: fmt.Sprintf("policy-%d", i)},
			Spec: string(spec),
		}}})
		if err != nil {
			return err
		}
	}
	return nil
}
