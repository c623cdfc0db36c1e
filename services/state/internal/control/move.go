package control

import (
	"cmp"
	"context"
	"maps"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/reference"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/rules/policies"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Move renames a resource.
func (s *Service) Move(ctx context.Context, c Caller, request *apiv1.MoveRequest) (*apiv1.MoveResponse, error) {
	verb := identity.Write(request.GetValidateOnly())
	from, err := s.findAuthorized(ctx, c, verb, request.GetRef())
	if err != nil {
		return refuse[*apiv1.MoveResponse](ctx, s, c, request, err)
	}
	_, namespace, name := key.Split(from.key)
	if namespace == "" {
		return nil, fault.New(fault.Invalid, "%s cannot be moved: cluster-scoped resources cannot be renamed",
			key.Short(from.key))
	}
	destination := &apiv1.ResourceRef{
		Kind:      request.GetRef().GetKind(),
		Namespace: cmp.Or(request.GetNamespace(), namespace),
		Name:      cmp.Or(request.GetName(), name),
	}
	to, err := s.findAuthorized(ctx, c, verb, destination)
	if err != nil {
		return refuse[*apiv1.MoveResponse](ctx, s, c, request, err)
	}
	op := store.Op{Needs: store.Needs{Keys: []string{from.key, to.key}}, DryRun: request.GetValidateOnly()}
	return mutate(ctx, s, c, request, op, func(tx *store.Tx) (*apiv1.MoveResponse, error) {
		live := tx.Get(from.key)
		if !from.isVisible(live) {
			return nil, from.notFound()
		}
		if err := cmp.Or(checkClusterScope(tx, live, destination), checkMovable(tx, live, to.key)); err != nil {
			return nil, err
		}
		return move(write.Move{Writer: s.writer(c, tx), Live: live, To: to.key, Origin: admission.Requested})
	})
}

// checkClusterScope refuses another namespace for a resource that is written, or asked for, under a cluster-scoped
// name. That name would then stand for another resource.
func checkClusterScope(tx *store.Tx, r *store.Record, to *apiv1.ResourceRef) error {
	written := manifest.Ref(spelling.Show(r.GetResource()))
	for _, kind := range []string{written.GetKind(), to.GetKind()} {
		if tx.Kinds().NamespaceFor(kind, to.GetNamespace()) != to.GetNamespace() {
			return fault.New(fault.Invalid, "%s/%s cannot be moved to another namespace, because it is cluster-scoped; "+
				"apply a ProviderConfig there instead", manifest.ShortKind(kind), r.Name())
		}
	}
	return nil
}

func checkMovable(tx *store.Tx, r *store.Record, to string) error {
	kind := tx.KindOf(r)
	switch owner := ownership.SecretOwner(tx, r); {
	case r.Deleting():
		return write.MoveError(r, fault.BeingDeleted, "it is being deleted")
	case owner != nil:
		return write.MoveError(r, fault.Invalid,
			"it is the connection secret of %s; change spec.writeConnectionSecretToRef there", owner.ShortName())
	case r.GetParent() != "":
		return write.MoveError(r, fault.Invalid,
			"it is a child of %s, which refers to it by name", ownership.Parent(tx, r).ShortName())
	case !kind.Composite() && len(ownership.Children(tx, r)) > 0:
		return write.MoveError(r, fault.Invalid, "its children refer to it by name")
	case kind.Defaulted():
		return write.MoveError(r, fault.Invalid, "its controller identifies it by name, and would treat it as a new resource")
	case tx.Get(to) != nil:
		return write.MoveError(r, fault.NameTaken, "%s exists already", key.ShortWithNamespace(to))
	default:
		return nil
	}
}

func move(m write.Move) (response *apiv1.MoveResponse, err error) {
	next := m.Renamed()
	response = &apiv1.MoveResponse{Resource: next.GetResource()}
	if next.Namespace() == m.Live.Namespace() {
		response.Rewritten, err = m.RewriteUsers()
	} else {
		err = changeNamespace(m.Writer, m.Live, next)
	}
	if err != nil {
		return nil, err
	}
	// A frozen ProviderConfig stays frozen under its new name.
	if freeze, others := splitFreezes(m.Tx, configScope(m.Live.Key())); freeze != nil {
		freeze.Scope = configScope(m.To)
		if err := m.Tx.SetFreezes(append(others, freeze)); err != nil {
			return nil, err
		}
	}
	return response, m.Finish(next)
}

// changeNamespace points the references of next at its new namespace. There each must resolve to the same value as
// before, or not resolve yet.
func changeNamespace(w *write.Writer, live, next *store.Record) error {
	users := references.Users(w, []*store.Record{live}, store.Filter{Limit: references.UsersToName})[live.UID()]
	if len(users) > 0 {
		return write.MoveError(live, fault.InUse, "it is in use by %s, and a reference cannot leave its namespace; "+
			"move those first, and they wait there until this one follows", references.NameUsers(w, live, users))
	}
	envelope, _ := catalog.ParseEnvelope(live.Declared()) // Only a managed resource has a config.
	for _, ref := range next.GetReferences() {
		kind, _, name := key.Split(ref.GetKey())
		given := reference.FromSpelling(ref.GetSpelling()).Namespace
		if ref.GetSpelling() == "" {
			given = envelope.ProviderConfigRef.Namespace
		}
		if given == "" && ref.GetKey() != ref.GetPreferredKey() {
			ref.Key = key.New(kind, next.Namespace(), name)
		}
		if blocked := references.DeletesBlockedBy(w, ref.GetKey()); len(blocked) > 0 {
			return write.MoveError(live, fault.BeingDeleted,
				"it would need %s, which is being deleted", key.ShortWithNamespace(blocked[0].Key()))
		}
	}
	// Its references may give other values there, which no one has consented to.
	consent.Withdraw(next)
	if _, problem := references.SharingProblem(w, next); problem != "" {
		return write.MoveError(live, fault.PermissionDenied, "%s", problem)
	}
	if err := checkPoliciesLeft(w, live, next.Namespace()); err != nil || !w.KindOf(live).Managed() {
		return err
	}
	if err := checkNewConfig(w, live, next); err != nil {
		return err
	}

	in := inputs.New(w, w.Keys, []*store.Record{live, next})
	before, after := in.Managed(live), in.Managed(next)
	if before.GetPartial() || after.GetPartial() || !live.HasExternal() {
		return nil
	}
	if before.GetForProvider() != after.GetForProvider() {
		return write.MoveError(live, fault.Invalid,
			"its references have other values in the namespace %s, so its external resource would change", next.Namespace())
	}
	// The same values need not be written again just because they come from other Secrets.
	if maps.Equal(before.GetInputVersions(), live.GetLedger().GetInputVersions()) {
		next.Ledger.InputVersions = after.GetInputVersions()
	}
	return nil
}

// checkPoliciesLeft refuses a move that takes an external resource out of a policy's reach, unless an admin makes it.
func checkPoliciesLeft(w *write.Writer, live *store.Record, namespace string) error {
	if w.Principal.Admin() || len(w.Kinds().Policies()) == 0 {
		return nil
	}
	for _, r := range append(ownership.Descendants(w, live), live) {
		for _, p := range policies.For(w, r) {
			guards := len(p.Spec.Rules) > 0 || p.Spec.Windows != nil || p.Spec.Budget != nil
			if guards && r.HasExternal() && !p.Covers(namespace) {
				return write.MoveError(live, fault.PermissionDenied,
					"policy/%s does not match the namespace %s, so only an admin may move it there", p.Name, namespace)
			}
		}
	}
	return nil
}

// checkNewConfig refuses a move to a ProviderConfig with a different target, and a move that would escape a freeze.
func checkNewConfig(w *write.Writer, live, next *store.Record) error {
	if frozen := pause.FreezeMessage(w.Freezes(), live); frozen != "" {
		return write.MoveError(live, fault.Invalid, "%s", frozen)
	}
	name := key.ShortWithNamespace(next.ConfigKey())
	config := w.Get(next.ConfigKey())
	switch target := live.GetLedger().GetTarget(); {
	case config == nil && w.Get(live.ConfigKey()) != nil:
		return write.MoveError(live, fault.Invalid, "it would need %s, which does not exist; apply that first", name)
	case config.GetTarget() != "" && target != "" && config.GetTarget() != target:
		return write.MoveError(live, fault.Invalid,
			"%s leads to another target than the one that its external resource is in", name)
	default:
		return nil
	}
}
