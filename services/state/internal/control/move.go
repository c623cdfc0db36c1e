package control

import (
	"cmp"
	"context"
	"maps"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Move renames a resource.
func (s *Service) Move(ctx context.Context, request *apiv1.MoveRequest) (*apiv1.MoveResponse, error) {
	verb := identity.Write(request.GetValidateOnly())
	from, err := s.locate(ctx, verb, request.GetRef())
	if err != nil {
		return refuse[*apiv1.MoveResponse](ctx, s, request, err)
	}
	_, namespace, name := key.Split(from.key)
	if namespace == "" {
		return nil, fault.New(fault.Invalid, "%s cannot be moved, since others go by its name", key.Short(from.key))
	}
	to, err := s.locate(ctx, verb, &apiv1.ResourceRef{
		Kind: request.GetRef().GetKind(), Namespace: cmp.Or(request.GetNamespace(), namespace), Name: cmp.Or(request.GetName(), name),
	})
	if err != nil {
		return refuse[*apiv1.MoveResponse](ctx, s, request, err)
	}
	op := store.Op{Needs: store.Needs{Keys: []string{from.key, to.key}}, DryRun: request.GetValidateOnly()}
	return mutate(ctx, s, request, op, func(tx *store.Tx) (*apiv1.MoveResponse, error) {
		m := &move{Move: write.Move{Tx: tx, From: from.key, To: to.key, Live: tx.Get(from.key)}, service: s, permitted: rules(ctx, tx)}
		switch owner := graph.Owner(tx, m.Live); {
		case !from.is(m.Live):
			return nil, from.notFound()
		case m.Live.Deleting():
			return nil, m.Refuse(fault.BeingDeleted, "it is being deleted")
		case owner != nil:
			return nil, m.Refuse(fault.Invalid, "it is the connection secret of %s; change spec.writeConnectionSecretToRef there", owner.ShortName())
		case m.Live.GetParent() != "":
			return nil, m.Refuse(fault.Invalid, "it is a child of %s, which knows it by its name", graph.Parent(tx, m.Live).ShortName())
		case !tx.KindOf(m.Live).Composite() && len(graph.Children(tx, m.Live)) > 0:
			return nil, m.Refuse(fault.Invalid, "its children know it by its name")
		case tx.KindOf(m.Live).Defaulted():
			return nil, m.Refuse(fault.Invalid, "its controller goes by its name, and would start afresh under another")
		case tx.Get(to.key) != nil:
			return nil, m.Refuse(fault.NameTaken, "%s exists already", key.Located(to.key))
		}
		return m.run()
	})
}

// move is a Move that a caller has asked for.
type move struct {
	write.Move
	service   *Service
	permitted access.Rules
}

func (m *move) run() (*apiv1.MoveResponse, error) {
	next, response := m.Renamed(), &apiv1.MoveResponse{}
	var err error
	if next.Namespace() != m.Live.Namespace() {
		err = m.emigrate(next)
	} else {
		response.Rewritten, err = m.RewriteUsers(func(user *store.Record) error {
			k := user.Key()
			return cmp.Or(m.permitted.Check(identity.Read, k), access.Error(k, m.permitted.Touch(user)))
		})
	}
	if err != nil {
		return nil, err
	}
	if err := access.Error(m.From, m.permitted.Edit(m.Live, next)); err != nil {
		return nil, err
	}
	if freeze, others := splitFreezes(m.Tx, configScope(m.From)); freeze != nil {
		freeze.Scope = configScope(m.To)
		if err := m.Tx.SetFreezes(append(others, freeze)); err != nil {
			return nil, err
		}
	}
	response.Resource = next.GetResource()
	return response, m.Put(next)
}

// emigrate aims the references of next at its new namespace, where they must mean
// what they meant before, or nothing yet.
func (m *move) emigrate(next *store.Record) error {
	tx, live := m.Tx, m.Live
	if users := graph.Users(tx, []*store.Record{live}, store.Filter{Limit: graph.UsersToName})[live.UID()]; len(users) > 0 {
		return m.Refuse(fault.InUse, "it is in use by %s, and a reference cannot leave its namespace; move those first, and they wait there until this one follows", graph.Name(live, users))
	}
	envelope, _ := catalog.ParseEnvelope(live.Declared()) // Only a managed resource has a config.
	for _, ref := range next.GetReferences() {
		if kind, _, name := key.Split(ref.GetKey()); ref.GetSpelling() != "" || envelope.ProviderConfigRef.Namespace == "" {
			ref.Key = key.New(kind, next.Namespace(), name)
		}
		if going := graph.Going(tx, ref.GetKey()); len(going) > 0 {
			return m.Refuse(fault.BeingDeleted, "it would need %s, which is being deleted", key.Located(going[0].Key()))
		}
	}
	tx.Renew(next, m.Why())
	// Its references may give other values there, which no one has consented to.
	consent.Withdraw(next)
	if !tx.KindOf(live).Managed() {
		return nil
	}
	if problem := graph.Unshared(tx, next); problem != "" {
		return m.Refuse(fault.PermissionDenied, "%s", problem)
	}
	graph.Place(tx, m.service.Schedule, next)
	if frozen := graph.Frozen(tx.Freezes(), live); frozen != "" {
		return m.Refuse(fault.Invalid, "%s", frozen)
	}
	switch config, target := tx.Get(next.ConfigKey()), live.GetLedger().GetTarget(); {
	case config == nil && tx.Get(live.ConfigKey()) != nil:
		return m.Refuse(fault.Invalid, "it would need %s, which does not exist; apply that first", key.Located(next.ConfigKey()))
	case config.GetTarget() != "" && target != "" && config.GetTarget() != target:
		return m.Refuse(fault.Invalid, "%s leads to another target than the one that its thing is in", key.Located(next.ConfigKey()))
	}
	in := inputs.New(tx, m.service.Key, []*store.Record{live, next})
	before, after := in.Managed(live), in.Managed(next)
	if before.GetPartial() || after.GetPartial() || !live.HasExternal() {
		return nil
	}
	if before.GetForProvider() != after.GetForProvider() {
		return m.Refuse(fault.Invalid, "its references have other values in the namespace %s, so its thing would change", after.GetNamespace())
	}
	// The same values, from other Secrets, need not be written again.
	if maps.Equal(before.GetInputVersions(), live.GetLedger().GetInputVersions()) {
		next.Ledger.InputVersions = after.GetInputVersions()
	}
	return nil
}
