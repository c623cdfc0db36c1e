package control

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Apply creates or updates resources, all or nothing.
func (s *Service) Apply(ctx context.Context, c Caller, request *apiv1.ApplyRequest) (*apiv1.ApplyResponse, error) {
	if len(request.GetSavedPlan()) > 0 {
		return s.applyPlan(ctx, c, request)
	}
	a, err := s.admit(ctx, c, identity.Write(request.GetValidateOnly()), request)
	if err != nil {
		return refuse[*apiv1.ApplyResponse](ctx, s, c, request, err)
	}
	change := func(tx *store.Tx) ([]*apiv1.Result, error) { return s.apply(c, tx, a) }
	op := store.Op{Needs: a.needs, DryRun: request.GetValidateOnly()}
	response, err := mutate(ctx, s, c, request, op, func(tx *store.Tx) (*apiv1.ApplyResponse, error) {
		uncompared := a.uncompared(c, tx)
		results, err := change(tx)
		noteUncomparedResults(results, uncompared...)
		return &apiv1.ApplyResponse{Results: results}, err
	})
	if err == nil && op.DryRun {
		s.warnOfLosses(ctx, c, op.Needs, change, response.GetResults())
	}
	return response, err
}

// admittedApply is an apply that has passed all the checks that run before the store is locked.
type admittedApply struct {
	*apiv1.ApplyRequest
	kinds     *catalog.Catalog
	manifests []*admission.Manifest
	// set is the value of the apply set label that its resources get, or "".
	set   string
	needs store.Needs
}

// admit validates an apply and checks the caller's access, without locking the store.
func (s *Service) admit(
	ctx context.Context, c Caller, verb identity.Verb, request *apiv1.ApplyRequest,
) (*admittedApply, error) {
	resources := request.GetResources()
	if len(resources) == 0 && request.GetSet().GetPrune() {
		return nil, fault.New(fault.Invalid,
			"there are no resources to apply, and an empty input never prunes; to empty the set, delete its resources")
	}
	if err := checkCount("apply", len(resources)); err != nil {
		return nil, err
	}
	size := proto.Size(request)
	if size > limits.RequestBytes {
		return nil, fault.New(fault.LimitExceeded,
			"%d bytes are past the limit of 32 MiB for one apply; send them in parts", size)
	}
	set, err := setLabel(request.GetSet())
	if err != nil {
		return nil, err
	}
	a := &admittedApply{ApplyRequest: request, kinds: s.Store.Kinds(), set: set}
	validate := func() (err error) {
		a.manifests, err = s.admitAll(a.kinds, resources)
		return err
	}
	check := validate
	if size > largeRequestBytes {
		check = func() error { return s.validating.run(ctx, validate) }
	}
	if err := check(); err != nil {
		// A refused resource may be of a kind that another replica has just registered.
		fresh, freshErr := s.Store.FreshKinds(ctx)
		if freshErr != nil || fresh == a.kinds {
			return nil, cmp.Or(freshErr, err)
		}
		a.kinds = fresh
		if err := check(); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(a.authorize(c, verb), a.checkPrivateStates(c, verb)); err != nil {
		return nil, err
	}
	for _, m := range a.manifests {
		a.needs.Keys = append(a.needs.Keys, m.Key)
		a.needs.Related = append(a.needs.Related, m.Dependencies()...)
	}
	return a, nil
}

// authorize refuses an apply that names a resource or an apply set to which the caller has no access.
func (a *admittedApply) authorize(c Caller, verb identity.Verb) error {
	namespace := cmp.Or(a.GetSet().GetNamespace(), manifest.DefaultNamespace)
	if a.set != "" && !c.MayIn(verb, namespace) {
		return c.Refuse("use a set of the namespace %s%s", namespace, c.NamespaceHint(namespace))
	}
	var violations fault.List
	for i, m := range a.manifests {
		if err := c.Check(verb, m.Key); err != nil && !violations.Full() {
			violations.Add(i, key.Short(m.Key), fault.Violation{Reason: fault.PermissionDenied, Problem: err.Error()})
		}
	}
	return violations.Err()
}

// apply stores the resources of an admitted apply, and prunes its set if it asks for that.
func (s *Service) apply(c Caller, tx *store.Tx, a *admittedApply) ([]*apiv1.Result, error) {
	manifests := a.manifests
	if tx.Kinds() != a.kinds {
		// The kinds have changed since the manifests were validated.
		var err error
		manifests, err = store.Precomputed(tx, true, func() []byte { return fmt.Appendf(nil, "admit %p", tx.Kinds()) },
			func() ([]*admission.Manifest, error) { return s.admitAll(tx.Kinds(), a.GetResources()) })
		if err != nil {
			return nil, err
		}
	}
	cause := c.editCause(tx, consent.Edit, "apply", a.GetDeleteData())
	if set := a.GetSet(); set != nil && set.MaxDeletes != nil {
		cause.DeleteLimit.Max = set.GetMaxDeletes()
	}
	e := s.newEditor(c, tx, len(manifests), cause)
	e.Prunes = a.GetSet().GetPrune()
	options := write.ApplyOptions{Adopt: a.GetAdopt(), AllowMissing: a.GetAllowMissing(), Set: a.set}
	// Definitions go first, since the others may be of their kinds.
	for _, definitions := range []bool{true, false} {
		for i, m := range manifests {
			if (m.Defines != nil) != definitions {
				continue
			}
			if hidesValues(c, m) {
				var err error
				if m, err = access.WithStoredValues(e.Keys, tx.Get(m.Key), m); err != nil {
					return nil, err
				}
			}
			options.PrivateState = a.GetPrivateStates()[int32(i)]
			if err := e.Apply(i, m, a.GetResources()[i].GetMetadata(), options); err != nil {
				return nil, err
			}
		}
		if err := e.Err(); err != nil {
			return nil, err
		}
	}
	results, err := e.Finish()
	if err != nil || !a.GetSet().GetPrune() {
		return results, err
	}
	pruned, err := s.prune(e.Writer, c, a, results, cause)
	return append(results, pruned...), err
}

// admitAll validates each manifest, and refuses a resource that is given twice.
func (s *Service) admitAll(kinds *catalog.Catalog, resources []*apiv1.Resource) ([]*admission.Manifest, error) {
	var violations fault.List
	manifests := make([]*admission.Manifest, len(resources))
	indexes := make(map[string]int, len(resources))
	// Definitions go first, since the other resources are validated against the kinds that they define.
	for _, definitions := range []bool{true, false} {
		for i, r := range resources {
			if (key.KindOf(r) == catalog.Definition) != definitions {
				continue
			}
			m, problems := s.Pipeline.Check(kinds, r)
			if m != nil {
				if first, twice := indexes[m.Key]; twice {
					problem := fmt.Sprintf("is given twice, as resources %d and %d of this apply", first+1, i+1)
					problems = append(problems, fault.Field("metadata.name", problem))
				}
				manifests[i] = m
				indexes[m.Key] = i
				if m.Defines != nil {
					kinds = kinds.With(m.Key, m.Defines)
				}
			}
			violations.Add(i, manifest.ShortName(r), problems...)
			if violations.Full() {
				break
			}
		}
		if len(violations) > 0 {
			break
		}
	}
	return manifests, violations.Err()
}
