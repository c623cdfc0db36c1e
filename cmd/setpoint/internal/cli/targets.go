package cli

import (
	"context"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// target is a resource that a request will name.
type target struct {
	ref *apiv1.ResourceRef
	// subject names it in messages, unless it came from a document.
	subject  string
	document *input.Document
	// resource is set if the target has been looked up.
	resource *apiv1.Resource
}

// targets returns the resources of the query. It looks up selectors, and leaves names for the request to check.
func (q query) targets(ctx context.Context, c *client.Client) ([]target, error) {
	if q.selectors != nil {
		resources, err := q.fetchAll(ctx, c)
		return pinnedTargets(resources), err
	}
	targets := make([]target, len(q.refs))
	for i, ref := range q.refs {
		targets[i] = target{ref: ref, subject: subjectOf(ref)}
		if q.documents != nil {
			targets[i].document = &q.documents[i]
		}
	}
	return targets, nil
}

func pinnedTargets(resources []*apiv1.Resource) []target {
	targets := make([]target, len(resources))
	for i, name := range displayNames(resources) {
		targets[i] = target{ref: client.RefOf(resources[i]), subject: name, resource: resources[i]}
	}
	return targets
}

func subjectOf(ref *apiv1.ResourceRef) string { return ref.GetKind() + "/" + ref.GetName() }

func refsOf(targets []target) []*apiv1.ResourceRef {
	refs := make([]*apiv1.ResourceRef, len(targets))
	for i, t := range targets {
		refs[i] = t.ref
	}
	return refs
}

// attributeError adds to err which of a request's targets the server refused.
func attributeError(err error, targets []target) error {
	var documents []input.Document
	var subjects []string
	for _, t := range targets {
		subjects = append(subjects, t.subject)
		if t.document != nil {
			documents = append(documents, *t.document)
		}
	}
	if documents != nil {
		return input.Locate(err, documents)
	}
	return input.Attribute(err, subjects)
}
