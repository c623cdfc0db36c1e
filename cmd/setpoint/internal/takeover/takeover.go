// Package takeover has what the imports from other tools share. Each stores observers, which change no external
// resource, and makes the manifests that take those resources over.
package takeover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// ProvidersFile is the name of the file with the ProviderConfigs.
const ProvidersFile = "providers.yaml"

// Result is what an import has stored, and what is left to do.
type Result struct {
	// Files has the manifests that take the resources over, by the name of their file.
	Files map[string][]map[string]any
	// Kept has the files in which an earlier import has put resources that have since been taken over, and that the
	// input no longer has. Files lacks those resources, so it must not replace them.
	Kept map[string]bool
	// Unchanged has the files that already have their manifests, although maybe with other comments or layout.
	Unchanged map[string]bool
	// Release has the text of the files that make the other tool let go, by their name.
	Release map[string]string
	// Notes lists what a person has to supply or decide, and what was left out.
	Notes []string
	// Observers are the resources that were stored. TakenOver counts those that were left alone, because they have been
	// taken over since an earlier import.
	Observers []*apiv1.Resource
	TakenOver int

	// sources has what each observer was stored from, by its UID.
	sources map[string]Observer
}

// Observer is a resource that is to be stored as an observer.
type Observer struct {
	// Address is its name in the other tool, and Manifest is what takes it over.
	Address  string
	Manifest map[string]any
	// ReadOnly says that its kind never writes, and so takes no policies.
	ReadOnly bool
	// PrivateState and Secret may be nil. They are stored together with the resource.
	PrivateState []byte
	Secret       *apiv1.Resource
	// Bytes is roughly how much of a request it takes.
	Bytes int
}

// Store stores observers, and adds them to the result.
func (r *Result) Store(ctx context.Context, c *client.Client, observers []Observer) error {
	r.sources = map[string]Observer{}
	for _, batch := range Batches(observers, func(o Observer) int { return o.Bytes }) {
		request := &apiv1.ApplyRequest{PrivateStates: map[int32][]byte{}}
		var secrets []*apiv1.Resource
		for i, o := range batch {
			resource, err := o.resource()
			if err != nil {
				return fmt.Errorf("%s: %w", o.Address, err)
			}
			request.Resources = append(request.Resources, resource)
			if len(o.PrivateState) > 0 {
				request.PrivateStates[int32(i)] = o.PrivateState
			}
			if o.Secret != nil {
				secrets = append(secrets, o.Secret)
			}
		}
		request.Resources = append(request.Resources, secrets...)
		response, err := Apply(ctx, c, request)
		if err != nil {
			return err
		}
		for i, applied := range response.GetResults()[:len(batch)] {
			r.Observers = append(r.Observers, applied.GetResource())
			r.sources[applied.GetResource().GetMetadata().GetUid()] = batch[i]
		}
	}
	return nil
}

func (o Observer) spec() map[string]any {
	spec, _ := o.Manifest["spec"].(map[string]any)
	return spec
}

func (o Observer) resource() (*apiv1.Resource, error) {
	doc, spec := maps.Clone(o.Manifest), maps.Clone(o.spec())
	if !o.ReadOnly {
		spec[Policies] = ObserveOnly()
	}
	doc["spec"] = spec
	return ResourceOf(doc)
}

// Policies is the field of a spec that has its management policies.
const Policies = "managementPolicies"

// ObserveOnly returns the management policies of an observer.
func ObserveOnly() []any { return []any{"Observe"} }

// OnlyObserves reports whether a resource has the policies of ObserveOnly.
func OnlyObserves(r *apiv1.Resource) bool {
	return gjson.Get(r.GetSpec(), Policies).Raw == `["Observe"]`
}

// Allows reports whether the management policies of a spec allow an action, such as Update.
func Allows(spec map[string]any, action string) bool {
	policies, given := spec[Policies].([]any)
	return !given || slices.Contains(policies, "*") || slices.Contains(policies, any(action))
}

// Apply sends one of the applies of an import.
func Apply(ctx context.Context, c *client.Client, request *apiv1.ApplyRequest) (*apiv1.ApplyResponse, error) {
	response, err := c.Apply(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("%w\nWhat was stored before this only observes, and the import can be repeated", err)
	}
	return response, nil
}

// List returns the resources of a kind in a namespace.
func List(ctx context.Context, c *client.Client, kind, namespace string) (all []*apiv1.Resource, err error) {
	for page, err := range c.Pages(ctx, &apiv1.Selector{Kind: kind, Namespace: namespace}) {
		if err != nil {
			return nil, fmt.Errorf("list the existing resources: %w", err)
		}
		all = append(all, page.GetResources()...)
	}
	return all, nil
}

// ResourceOf returns the resource that a manifest declares.
func ResourceOf(doc map[string]any) (*apiv1.Resource, error) {
	r, faults := manifest.Decode(doc)
	if len(faults) > 0 {
		return nil, faults[0]
	}
	return r, nil
}

// Failure returns an error that names some of the resources that cannot be imported, or nil if there are none.
func Failure(failures []string, advice string) error {
	const named = 10
	if len(failures) == 0 {
		return nil
	}
	if more := len(failures) - named; more > 0 {
		failures = append(failures[:named], fmt.Sprintf("and %d more", more))
	}
	return errors.New("cannot import " + strings.Join(failures, "\n") + "\n" + advice)
}
