package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ConvertRecords has a kind's provider translate another tool's records. It stores nothing.
func (s *Service) ConvertRecords(
	ctx context.Context, c Caller, request *apiv1.ConvertRecordsRequest,
) (*apiv1.ConvertRecordsResponse, error) {
	if count := len(request.GetRecords()); count > 0 {
		if err := checkCount("convert", count); err != nil {
			return nil, err
		}
	}
	requested, err := s.findAuthorized(ctx, c, identity.Change, &apiv1.ResourceRef{
		Kind: request.GetKind(), Namespace: request.GetNamespace(),
		Name: cmp.Or(request.GetProviderConfig(), catalog.DefaultConfig),
	})
	if err != nil {
		return nil, err
	}
	question := &workerv1.ConvertQuestion{Imports: request.GetRecords()}
	err = s.Store.View(ctx, store.Needs{}, func(tx *store.Tx) (err error) {
		question.Route, err = s.routeForImport(c, tx, requested.key, request.GetProviderConfig() != "")
		return err
	})
	if err != nil {
		return nil, err
	}
	converted, err := s.convert(ctx, question)
	if err != nil {
		return nil, err
	}
	response := &apiv1.ConvertRecordsResponse{Description: converted.GetDescription()}
	for _, result := range converted.GetResults() {
		response.Results = append(response.Results, &apiv1.ConvertedRecord{
			Document: result.GetDocument(), PrivateState: result.GetPrivateState(), Error: result.GetError(),
		})
	}
	return response, nil
}

// routeForImport returns the route to a kind's provider. The key k has the kind, the namespace and the name of the
// ProviderConfig, which the route has only if withConfig is set.
func (s *Service) routeForImport(c Caller, tx *store.Tx, k string, withConfig bool) (*workerv1.Route, error) {
	name, namespace, config := key.Split(k)
	kind := tx.Kinds().Get(name)
	if kind == nil || kind.Record.GetKind().GetForeignType() == "" {
		return nil, fault.New(fault.Invalid, "%s has no counterpart in another tool, so it has no records to convert", name)
	}
	configKey := key.New(kind.Config(), namespace, config)
	violation := c.rules(tx).Need(apiv1.Right_RIGHT_ADOPT, k, "import what exists")
	if withConfig {
		violation = cmp.Or(violation, c.rules(tx).AmbientCredentials(kind, k, configKey))
	}
	if violation != nil {
		return nil, fault.New(violation.Reason, "%s", violation.Problem)
	}
	route, obstacle, err := inputs.New(tx, s.Pipeline.Keys, nil).Route(kind, configKey)
	switch {
	case err != nil:
		return nil, err
	case !withConfig:
		route.Scope.Config, route.RateLimit = "", nil
	case obstacle != "":
		return nil, fault.New(fault.ProviderFailed, "convert the records of %s: %s", kind.Name, obstacle)
	}
	return route, nil
}

func (s *Service) convert(
	ctx context.Context, question *workerv1.ConvertQuestion,
) (converted *providerv1.ConvertResponse, err error) {
	err = s.planning.run(ctx, func() error {
		answer, err := s.Workers.Ask(ctx, &workerv1.Query{Question: &workerv1.Query_Convert{Convert: question}})
		converted = answer.GetConverted()
		switch asked := len(question.GetImports()) + len(question.GetExports()); {
		case err != nil:
			return err
		case answer.GetError() != "":
			return fault.New(fault.ProviderFailed, "%s", answer.GetError())
		case converted == nil || len(converted.GetResults()) != asked:
			return fault.New(fault.ProviderFailed, "%d records were to be converted, and the answer has %d",
				asked, len(converted.GetResults()))
		default:
			return nil
		}
	})
	return converted, err
}

// checkPrivateStates refuses the private states of an apply that the caller may not give.
func (a *admittedApply) checkPrivateStates(c Caller, verb identity.Verb) error {
	for i, state := range a.GetPrivateStates() {
		if i < 0 || int(i) >= len(a.manifests) || len(state) == 0 {
			return fault.New(fault.Invalid, "private_states has an entry %d that is empty or belongs to no resource", i)
		}
		m := a.manifests[i]
		_, configNamespace, _ := key.Split((&store.Record{References: m.References}).ConfigKey())
		permitted := access.Rules{Principal: c.Principal, Verb: verb}
		violation := permitted.Need(apiv1.Right_RIGHT_ADOPT, m.Key, "import what exists")
		switch {
		case violation != nil:
			return admission.Error(m.Key, violation)
		case m.Kind.Record.GetKind().GetForeignType() == "", m.Kind.ReadOnly():
			return fault.New(fault.Invalid, "%s is of a kind that takes no private state", key.Short(m.Key))
		case configNamespace != m.Namespace && !c.Admin():
			// A state that names one external resource and describes another would get past the check for an owner.
			return c.Refuse("import %s through a shared ProviderConfig; only an admin may", key.Short(m.Key))
		}
	}
	return nil
}

// ExportRecords has their providers describe resources in the form of another tool. It first commits an audit entry
// for each.
func (s *Service) ExportRecords(
	ctx context.Context, c Caller, request *apiv1.ExportRecordsRequest,
) (*apiv1.ExportRecordsResponse, error) {
	resources, err := s.findAllToChange(ctx, c, "export", request.GetResources())
	if err != nil {
		return nil, err
	}
	managed, err := s.revealForExport(ctx, c, resources)
	if err != nil {
		return nil, err
	}
	response := &apiv1.ExportRecordsResponse{}
	byRoute := map[*workerv1.Route][]int{}
	for i, m := range managed {
		result := &apiv1.ExportedRecord{Error: cmp.Or(m.GetProblem(), m.GetWaiting())}
		response.Results = append(response.Results, result)
		if result.GetError() == "" {
			byRoute[m.GetRoute()] = append(byRoute[m.GetRoute()], i)
		}
	}
	for route, indexes := range byRoute {
		question := &workerv1.ConvertQuestion{Route: route}
		for _, i := range indexes {
			question.Exports = append(question.Exports, managed[i])
		}
		converted, err := s.convert(ctx, question)
		if err != nil {
			return nil, fmt.Errorf("export %s: %w", key.Short(resources[indexes[0]].key), err)
		}
		for j, result := range converted.GetResults() {
			response.Results[indexes[j]] = &apiv1.ExportedRecord{
				Document: result.GetDocument(), Error: result.GetError(), SecretValues: managed[indexes[j]].GetSecretValues(),
			}
		}
	}
	return response, nil
}

// revealForExport returns the inputs of resources, with their secrets, once it has recorded who gets them.
func (s *Service) revealForExport(
	ctx context.Context, c Caller, resources []requestedResource,
) (managed []*workerv1.Managed, err error) {
	var records []*store.Record
	needs := store.Needs{Keys: keysOf(resources)}
	err = s.Store.View(ctx, needs, func(tx *store.Tx) error {
		for _, requested := range resources {
			r := tx.Get(requested.key)
			if !requested.isVisible(r) {
				return requested.notFound()
			}
			if err := checkExport(c, tx, r); err != nil {
				return err
			}
			records = append(records, r)
		}
		in := inputs.New(tx, s.Pipeline.Keys, records)
		for _, r := range records {
			m := in.Managed(r)
			m.Problem = cmp.Or(m.GetProblem(), whyNotExported(tx.KindOf(r), r))
			managed = append(managed, m)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	audit := store.Op{Bulk: len(records) > store.SmallOp, Run: func(tx *store.Tx) error {
		for _, r := range records {
			tx.Audit("exported", r.Key(), r.GetResource())
		}
		return nil
	}}
	return managed, s.Store.Do(ctx, c.withActor(audit))
}

// checkExport requires the right to reveal every Secret in the namespaces of r and of its ProviderConfig, and
// any other that they use. The provider's state may hold any secret that r has had.
func checkExport(c Caller, tx *store.Tx, r *store.Record) error {
	if tx.KindOf(r).Record.GetKind().GetForeignType() == "" {
		return fault.New(fault.Invalid, "%s has no counterpart in another tool, so it cannot be exported", r.ShortName())
	}
	_, configNamespace, _ := key.Split(r.ConfigKey())
	revealed := slices.Concat([]string{references.SecretKey(r, ""), key.New(catalog.Secret, configNamespace, "")},
		references.ForeignSecrets(r.Namespace(), r.GetReferences(), ""),
		references.ForeignSecrets(configNamespace, tx.Get(r.ConfigKey()).GetReferences(), ""))
	for _, secrets := range revealed {
		if _, namespace, _ := key.Split(secrets); !access.MayReveal(c.Principal, secrets) {
			return c.Refuse("export %s, which would reveal Secrets of the namespace %s", r.ShortName(), namespace)
		}
	}
	return nil
}

// whyNotExported says why another tool must not be given r's external resource, or returns "".
func whyNotExported(kind *catalog.Kind, r *store.Record) string {
	switch ledger := r.GetLedger(); {
	case kind.ReadOnly():
		return "it is a data source, which has no external resource to hand over"
	case r.Deleting():
		return "it is being deleted"
	case ledger.GetCall() != nil || ledger.GetCreateUnresolved():
		return "a write is under way; export it again when that has ended"
	case !r.HasExternal() && ledger.GetWatched() == "":
		return "it has no external resource"
	default:
		return ""
	}
}
