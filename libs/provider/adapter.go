package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Adapter serves kinds that have no Go types, one resource at a time, in the
// protocol's own messages. Its methods are called for many resources at once.
//
// The package runs each mutation once and independently of its call, classifies errors, and records traces. It
// knows neither the schemas nor the clients, so the Adapter itself must keep secrets out of its errors and
// observations, and refuse a mutation for a target other than the one that it is connected to.
type Adapter interface {
	Observe(ctx context.Context, scope *providerv1.Scope, r *providerv1.Resource) (*providerv1.Observation, error)
	// Create, Update and Delete may return a result together with an error. The result is what the write had done
	// before it failed. After a create, it means that the external resource exists.
	Create(ctx context.Context, scope *providerv1.Scope, m *providerv1.Mutation) (*providerv1.Done, error)
	Update(ctx context.Context, scope *providerv1.Scope, m *providerv1.Mutation) (*providerv1.Done, error)
	Delete(ctx context.Context, scope *providerv1.Scope, m *providerv1.Mutation) (*providerv1.Done, error)
}

// Lister is an Adapter that can also find the external resources of some kinds, for setpoint discover.
type Lister interface {
	// List returns a NotListableError for a kind that it can never list.
	List(ctx context.Context, scope *providerv1.Scope) ([]*providerv1.Found, error)
}

// NotListableError says why a kind cannot be listed.
type NotListableError string

func (e NotListableError) Error() string { return string(e) }

// Adapt returns a provider that serves the managed kinds in description with an Adapter.
func Adapt(description *providerv1.DescribeResponse, adapter Adapter) (*Provider, error) {
	if len(description.GetKinds()) == 0 || len(description.GetCompositeKinds()) > 0 ||
		description.GetWatches() || description.GetRunsDefinitions() {
		return nil, errors.New("adapt a provider: it must describe managed kinds, and nothing else")
	}
	p := &Provider{description: proto.CloneOf(description), kinds: map[kindName]handler{}}
	p.description.Version = versionOr(description.GetVersion())
	for _, k := range p.description.GetKinds() {
		name := kindName{k.GetApiVersion(), k.GetKind()}
		if p.kinds[name] != nil {
			return nil, fmt.Errorf("adapt the kind %s of %s: it is given twice", name.kind, name.apiVersion)
		}
		if k.GetTraits() == nil {
			return nil, fmt.Errorf("adapt the kind %s of %s: it has no traits", name.kind, name.apiVersion)
		}
		k.Traits.Timeout = optionalDuration(cmp.Or(k.GetTraits().GetTimeout().AsDuration(), defaultTimeout))
		p.kinds[name] = adaptedKind{adapter, k}
	}
	return p, nil
}

type adaptedKind struct {
	Adapter
	description *providerv1.Kind
}

func (k adaptedKind) describe() *providerv1.Kind { return k.description }

func (k adaptedKind) list(ctx context.Context, c *call) (found []*providerv1.Found, err error) {
	lister, lists := k.Adapter.(Lister)
	if !lists {
		return nil, status.Error(codes.Unimplemented, "it has no List function")
	}
	err = recovering(func() (err error) {
		found, err = lister.List(ctx, c.scope)
		return err
	})
	if reason, never := errors.AsType[NotListableError](err); never {
		return nil, status.Error(codes.Unimplemented, reason.Error())
	}
	return found, c.streamError(err)
}

func (k adaptedKind) observe(
	ctx context.Context, c *call, resources []*providerv1.Resource, results chan<- *providerv1.ObserveResult,
) {
	var all sync.WaitGroup
	defer all.Wait()
	for i, wire := range resources {
		all.Go(func() {
			ctx, it := c.begin(ctx, wire)
			var seen *providerv1.Observation
			err := recovering(func() (err error) {
				seen, err = k.Observe(ctx, c.scope, wire)
				return err
			})
			result := &providerv1.ObserveResult{
				Index: int32(i), Result: &providerv1.ObserveResult_Observation{Observation: seen},
			}
			if err != nil {
				result.Result = &providerv1.ObserveResult_Error{Error: it.fail(ctx, err)}
			}
			it.span.End()
			results <- result
		})
	}
}

func (k adaptedKind) mutate(ctx context.Context, c *call, m *providerv1.Mutation) *providerv1.Operation {
	ctx, it := c.begin(ctx, m.GetResource())
	defer it.span.End()
	write := k.Delete
	switch c.verb {
	case verbCreate:
		write = k.Create
	case verbUpdate:
		write = k.Update
	}
	var done *providerv1.Done
	err := recovering(func() (err error) {
		if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
			return Retry(errTooLate)
		}
		betweenFailpoints(func() { done, err = write(ctx, c.scope, m) })
		return err
	})
	if err != nil {
		return &providerv1.Operation{State: &providerv1.Operation_Error{Error: it.fail(ctx, err)}, Partial: done}
	}
	return &providerv1.Operation{State: &providerv1.Operation_Done{Done: cmp.Or(done, &providerv1.Done{})}}
}
