package control

import (
	"context"
	"slices"
	"strings"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds/providerconfig"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Resolve records a person's decision about a parked resource, and restarts its passes.
func (s *Service) Resolve(
	ctx context.Context, c Caller, request *apiv1.ResolveRequest,
) (*apiv1.ResolveResponse, error) {
	requested, err := s.findAuthorized(ctx, c, identity.Change, request.GetRef())
	if err != nil {
		return refuse[*apiv1.ResolveResponse](ctx, s, c, request, err)
	}
	chosen, err := resolutionOf(request)
	if err != nil {
		return nil, err
	}
	if request.GetExternalName() != "" {
		rules := access.Rules{Principal: c.Principal, Verb: identity.Change}
		violation := rules.Need(apiv1.Right_RIGHT_ADOPT, requested.key, "adopt what exists")
		if err := admission.Error(requested.key, violation); err != nil {
			return nil, err
		}
	}
	r := resolver{Service: s, resolution: chosen, requested: requested, request: request}
	if request.GetPlan() {
		return r.plan(ctx)
	}
	// Only the rebind of a ProviderConfig concerns many resources.
	var users []*store.Record
	if request.GetRebind() {
		err := s.Store.View(ctx, store.Needs{Keys: []string{requested.key}}, func(tx *store.Tx) (err error) {
			users, err = r.candidates(tx)
			return err
		})
		if err != nil && asRefusal(err) == nil {
			return nil, err
		}
	}
	if former := chosen.formerTargets(users); len(users) > write.Slice && (len(former) > 0 || c.Retry) {
		return r.inSlices(ctx, users, former)
	}
	op := store.Op{Needs: store.Needs{Keys: []string{requested.key}}}
	return mutate(ctx, s, c, request, op, func(tx *store.Tx) (*apiv1.ResolveResponse, error) {
		freed, err := r.resolveAll(tx)
		return r.response(freed), err
	})
}

// resolver carries out one Resolve.
type resolver struct {
	*Service
	resolution
	requested requestedResource
	request   *apiv1.ResolveRequest
}

// subject returns the resource that the request names, if the caller may change it.
func (r resolver) subject(tx *store.Tx) (*store.Record, error) {
	named := tx.Get(r.requested.key)
	if !r.requested.isVisible(named) {
		return nil, r.requested.notFound()
	}
	return named, admission.Error(r.requested.key, r.requested.caller.rules(tx).Modify(named))
}

// candidates returns the resource that the request names or, for the rebind of a ProviderConfig, its users.
func (r resolver) candidates(tx *store.Tx) ([]*store.Record, error) {
	named, err := r.subject(tx)
	if err != nil {
		return nil, err
	}
	if tx.KindOf(named).IsConfig() && r.request.GetRebind() {
		return tx.Users([]string{named.Key()}, store.Filter{})[named.Key()], nil
	}
	return []*store.Record{named}, nil
}

// resolveAll resolves in one transaction all that the request concerns.
func (r resolver) resolveAll(tx *store.Tx) ([]*apiv1.Result, error) {
	records, err := r.candidates(tx)
	if err != nil {
		return nil, err
	}
	if records = r.affected(records, r.formerTargets(records)); len(records) > 0 {
		return r.resolve(tx, records, true)
	}
	what := key.Short(r.requested.key) + " is not"
	if tx.KindOf(tx.Get(r.requested.key)).IsConfig() && r.request.GetRebind() {
		what = "no user of " + key.Short(r.requested.key) + " is"
	}
	return nil, fault.New(fault.NotParked, "%s parked as %s, so there is nothing to resolve in that way",
		what, strings.Join(r.reasons, " or "))
}

// inSlices rebinds those users of a ProviderConfig that are parked, or are bound to one of the former targets.
func (r resolver) inSlices(
	ctx context.Context, users []*store.Record, former map[string]bool,
) (*apiv1.ResolveResponse, error) {
	keys := make([]string, len(users))
	for i, user := range users {
		keys[i] = user.Key()
	}
	run := func(tx *store.Tx, first, end int) (*apiv1.ResolveResponse, error) {
		if _, err := r.subject(tx); err != nil {
			return nil, err
		}
		var records []*store.Record
		for _, k := range keys[first:end] {
			if user := tx.Get(k); user != nil && slices.Contains(user.ReferenceKeys(), r.requested.key) {
				records = append(records, user)
			}
		}
		freed, err := r.resolve(tx, r.affected(records, former), first == 0)
		return r.response(freed), err
	}
	return mutateInSlices(ctx, r.Service, r.requested.caller, slicedRequest[*apiv1.ResolveResponse]{
		mutation: r.request, verb: "rebind", keys: keys, run: run,
	})
}

// resolve applies the resolution to some records. First says that no earlier transaction has resolved others.
func (r resolver) resolve(tx *store.Tx, records []*store.Record, first bool) (freed []*apiv1.Result, err error) {
	c, k := r.requested.caller, r.requested.key
	w := r.writer(c, tx)
	if named := tx.Get(k); first && tx.KindOf(named).IsConfig() {
		providerconfig.ForgetTarget(w, named)
	}
	var needs store.Needs
	for _, record := range records {
		needs.Work = append(needs.Work, work.PassOf(record.UID()))
		needs.Identities = append(needs.Identities, binding.Identities(record.KindName(), record.GetLedger())...)
	}
	tx.Load(needs)
	useBulkLaneIfLarge(tx, len(records))
	cause := consent.ForResource(c.cause(tx, consent.Other, r.action, r.request.GetDeleteData()), k)
	for _, record := range records {
		resource, err := r.resolution.apply(w, w.ByUID(record.UID()), consent.ToUser(cause, k, record))
		if err != nil {
			return nil, err
		}
		freed = append(freed, &apiv1.Result{Resource: resource, Outcome: apiv1.Outcome_OUTCOME_CONFIGURED})
	}
	return freed, nil
}

func (r resolver) response(freed []*apiv1.Result) *apiv1.ResolveResponse {
	response := &apiv1.ResolveResponse{}
	for _, result := range freed {
		if r.requested.caller.Sees(result.GetResource()) {
			response.Resources = append(response.Resources, result.GetResource())
		}
	}
	return response
}

func (r resolver) plan(ctx context.Context) (*apiv1.ResolveResponse, error) {
	var response *apiv1.ResolveResponse
	needs := store.Needs{Keys: []string{r.requested.key}}
	p, err := r.planEdit(ctx, r.requested.caller, needs, func(tx *store.Tx) ([]*apiv1.Result, error) {
		freed, err := r.resolveAll(tx)
		response = r.response(freed)
		return freed, err
	})
	if err != nil {
		return nil, err
	}
	// The view assigned versions, but stored nothing, so later changes will get the same ones.
	for _, resource := range response.GetResources() {
		resource.Metadata.ResourceVersion = ""
	}
	response.Steps = visibleSteps(r.requested.caller, p.Steps)
	return response, nil
}
