package control

import (
	"context"
	"sync"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// requestedResource identifies the resource that a ResourceRef names. It may not exist.
type requestedResource struct {
	key string
	uid string
	// caller is who made the request.
	caller Caller
}

func find(c Caller, kinds *catalog.Catalog, ref *apiv1.ResourceRef) (requestedResource, error) {
	if ref.GetKind() == "" || ref.GetName() == "" {
		return requestedResource{}, fault.New(fault.Invalid, "a resource needs a kind and a name")
	}
	kind, err := kinds.Resolve(ref.GetKind())
	if err != nil {
		return requestedResource{}, unresolved(err)
	}
	namespace := kind.Namespace(kinds.NamespaceFor(ref.GetKind(), ref.GetNamespace()))
	if kind.Namespaced() {
		if err := checkNamespace(namespace); err != nil {
			return requestedResource{}, err
		}
	}
	if problem := names.Problem(ref.GetName()); problem != "" {
		return requestedResource{}, fault.New(fault.Invalid, "the name %q %s", ref.GetName(), problem)
	}
	return requestedResource{key: key.New(kind.Name, namespace, ref.GetName()), uid: ref.GetUid(), caller: c}, nil
}

// unresolved returns the error for a kind that could not be resolved. The name is at fault, unless the store is.
func unresolved(err error) error {
	if fault.Is(err, fault.Unavailable) {
		return err
	}
	return fault.New(fault.Invalid, "%v", err)
}

func checkNamespace(namespace string) error {
	if problem := names.NamespaceProblem(namespace); problem != "" {
		return fault.New(fault.Invalid, "the namespace %q %s", namespace, problem)
	}
	return nil
}

// kindsForNames returns the kinds by which to resolve the names in a request. It reads them from the database, since
// another replica may just have registered one that makes a short name valid or ambiguous.
func (s *Service) kindsForNames(ctx context.Context) (*catalog.Catalog, error) {
	kinds, err := s.Store.FreshKinds(ctx)
	if err != nil {
		return nil, err
	}
	return kinds.PreferringUsed(sync.OnceValues(func() (map[string]bool, error) { return s.Store.KindsInUse(ctx) })), nil
}

// find resolves a ref.
func (s *Service) find(ctx context.Context, c Caller, ref *apiv1.ResourceRef) (requestedResource, error) {
	kinds, err := s.kindsForNames(ctx)
	if err != nil {
		return requestedResource{}, err
	}
	return find(c, kinds, ref)
}

// findAuthorized is find, and also checks that the caller may use a verb on the resource.
func (s *Service) findAuthorized(
	ctx context.Context, c Caller, verb identity.Verb, ref *apiv1.ResourceRef,
) (requestedResource, error) {
	requested, err := s.find(ctx, c, ref)
	if err != nil {
		return requested, err
	}
	return requested, requested.caller.Check(verb, requested.key)
}

// findAllAuthorized is findAuthorized for many refs. It also returns the rows that an operation on them needs.
func findAllAuthorized(
	c Caller, kinds *catalog.Catalog, verb identity.Verb, refs []*apiv1.ResourceRef,
) ([]requestedResource, store.Needs, error) {
	var violations fault.List
	var resources []requestedResource
	var needs store.Needs
	for i, ref := range refs {
		requested, err := find(c, kinds, ref)
		if err == nil {
			err = requested.caller.Check(verb, requested.key)
		}
		if refusal := asRefusal(err); refusal != nil {
			violation := fault.Violation{Reason: refusal.Reason, Problem: refusal.Message}
			violations.Add(i, ref.GetKind()+"/"+ref.GetName(), violation)
			if violations.Full() {
				break
			}
		} else if err != nil {
			return nil, needs, err
		}
		resources = append(resources, requested)
		needs.Keys = append(needs.Keys, requested.key)
	}
	return resources, needs, violations.Err()
}

// changeOne is what a request does to each resource that it names. A violation refuses the request.
type changeOne func(*write.Writer, *store.Record) (*apiv1.Result, *fault.Violation, error)

// findAllToChange is findAllAuthorized for a request that is described by a verb, such as "pause".
func (s *Service) findAllToChange(
	ctx context.Context, c Caller, verb string, refs []*apiv1.ResourceRef,
) ([]requestedResource, error) {
	if err := checkCount(verb, len(refs)); err != nil {
		return nil, err
	}
	kinds, err := s.kindsForNames(ctx)
	if err != nil {
		return nil, err
	}
	resources, _, err := findAllAuthorized(c, kinds, identity.Change, refs)
	return resources, err
}

func keysOf(resources []requestedResource) []string {
	keys := make([]string, len(resources))
	for i, requested := range resources {
		keys[i] = requested.key
	}
	return keys
}

// changeEach changes resources that follow each other in a request, of which the first has the index first.
func changeEach(
	w *write.Writer, c Caller, first int, resources []requestedResource, change changeOne,
) (results []*apiv1.Result, err error) {
	var violations fault.List
	results = make([]*apiv1.Result, len(resources))
	for i, requested := range resources {
		var violation *fault.Violation
		if live := w.Get(requested.key); !requested.isVisible(live) {
			violation = &fault.Violation{Reason: fault.NotFound, Problem: requested.notFoundMessage()}
		} else if violation = c.rules(w.Tx).Modify(live); violation == nil {
			if results[i], violation, err = change(w, live); err != nil {
				return nil, err
			}
		}
		if violation != nil {
			violations.Add(first+i, key.Short(requested.key), *violation)
		}
	}
	return results, violations.Err()
}

// view runs fn on the resource that a ref names, without locking the store.
func (s *Service) view(
	ctx context.Context, c Caller, ref *apiv1.ResourceRef, fn func(*store.Tx, *store.Record) error,
) error {
	requested, err := s.findAuthorized(ctx, c, identity.Read, ref)
	if err != nil {
		return err
	}
	return s.Store.View(ctx, store.Needs{Keys: []string{requested.key}}, func(tx *store.Tx) error {
		if r := tx.Get(requested.key); requested.isVisible(r) {
			return fn(tx, r)
		}
		return requested.notFound()
	})
}

// isVisible reports whether r, which may be nil, is the requested resource and the caller can see it.
func (requested requestedResource) isVisible(r *store.Record) bool {
	return requested.matches(r) && requested.caller.Sees(r.GetResource())
}

// matches reports whether r, the record at the requested key, exists and has the requested UID, if one was given.
func (requested requestedResource) matches(r *store.Record) bool {
	return r != nil && (requested.uid == "" || requested.uid == r.UID())
}

func (requested requestedResource) notFoundMessage() string {
	if _, namespace, _ := key.Split(requested.key); namespace != "" {
		return "not found in namespace " + namespace
	}
	return "not found"
}

func (requested requestedResource) notFound() error {
	return fault.New(fault.NotFound, "%s %s", key.Short(requested.key), requested.notFoundMessage())
}
