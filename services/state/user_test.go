package state_test

import (
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// This file has the calls that a user makes. Those that start with "try" return the error instead of failing the test.

const (
	created    = apiv1.Outcome_OUTCOME_CREATED
	configured = apiv1.Outcome_OUTCOME_CONFIGURED
	unchanged  = apiv1.Outcome_OUTCOME_UNCHANGED
	deleting   = apiv1.Outcome_OUTCOME_DELETING
	deleted    = apiv1.Outcome_OUTCOME_DELETED
)

func toy(kind, name, spec string) *apiv1.Resource {
	return &apiv1.Resource{ApiVersion: "toys.example/v1", Kind: kind, Metadata: &apiv1.Metadata{Name: name}, Spec: spec}
}

func widget(name, forProvider string) *apiv1.Resource {
	return toy("Widget", name, `{"forProvider":`+forProvider+`}`)
}

func secret(name string, values map[string]string) *apiv1.Resource {
	return &apiv1.Resource{ApiVersion: "v1", Kind: "Secret", Metadata: &apiv1.Metadata{Name: name}, StringData: values}
}

func labelled(r *apiv1.Resource, labels map[string]string) *apiv1.Resource {
	r.Metadata.Labels = labels
	return r
}

func inNamespace(namespace string, r *apiv1.Resource) *apiv1.Resource {
	r.Metadata.Namespace = namespace
	return r
}

func uid(r *apiv1.Resource) string     { return r.GetMetadata().GetUid() }
func version(r *apiv1.Resource) string { return r.GetMetadata().GetResourceVersion() }

func (p *controlPlane) tryApply(resources ...*apiv1.Resource) error {
	_, err := p.api.Apply(p.ctx, &apiv1.ApplyRequest{Resources: resources})
	return err
}

// apply returns the result for the first resource.
func (p *controlPlane) apply(resources ...*apiv1.Resource) *apiv1.Result {
	p.t.Helper()
	response, err := p.api.Apply(p.ctx, &apiv1.ApplyRequest{Resources: resources})
	check(p.t, err)
	return response.GetResults()[0]
}

// put applies one resource, and returns it as stored.
func (p *controlPlane) put(r *apiv1.Resource) *apiv1.Resource {
	p.t.Helper()
	return p.apply(r).GetResource()
}

func (p *controlPlane) tryPatch(r *apiv1.Resource, patch string) error {
	_, err := p.api.Patch(p.ctx, &apiv1.PatchRequest{Ref: manifest.Ref(r), Patch: patch})
	return err
}

func (p *controlPlane) patch(r *apiv1.Resource, patch string) {
	p.t.Helper()
	check(p.t, p.tryPatch(r, patch))
}

// get returns nil for a resource that does not exist, and a Secret with its values.
func (p *controlPlane) get(r *apiv1.Resource) *apiv1.Resource {
	p.t.Helper()
	response, err := p.api.Get(p.ctx, &apiv1.GetRequest{Ref: manifest.Ref(r), Reveal: true})
	if err != nil {
		refused(p.t, err, "NOT_FOUND")
	}
	return response.GetResource()
}

func (p *controlPlane) exists(r *apiv1.Resource) bool {
	p.t.Helper()
	return p.get(r) != nil
}

func (p *controlPlane) condition(r *apiv1.Resource, conditionType string) status.Condition {
	p.t.Helper()
	s, err := status.Parse(p.get(r).GetStatus())
	check(p.t, err)
	return s.Get(conditionType)
}

func deletion(resources ...*apiv1.Resource) *apiv1.DeleteRequest {
	request := &apiv1.DeleteRequest{}
	for _, r := range resources {
		request.Resources = append(request.Resources, &apiv1.Deletion{Ref: manifest.Ref(r)})
	}
	return request
}

func (p *controlPlane) tryDelete(resources ...*apiv1.Resource) error {
	_, err := p.api.Delete(p.ctx, deletion(resources...))
	return err
}

// delete returns the outcome for the first resource.
func (p *controlPlane) delete(resources ...*apiv1.Resource) apiv1.Outcome {
	p.t.Helper()
	response, err := p.api.Delete(p.ctx, deletion(resources...))
	check(p.t, err)
	return response.GetResults()[0].GetOutcome()
}

// head returns the cursor of the latest revision.
func (p *controlPlane) head() string {
	p.t.Helper()
	response, err := p.api.List(p.ctx, &apiv1.ListRequest{PageSize: 1})
	check(p.t, err)
	return response.GetCursor()
}

func (p *controlPlane) events(r *apiv1.Resource) []*apiv1.Event {
	p.t.Helper()
	response, err := p.api.ListEvents(p.ctx, &apiv1.ListEventsRequest{Ref: manifest.Ref(r)})
	check(p.t, err)
	return response.GetEvents()
}
