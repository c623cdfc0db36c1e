package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/jsondoc"
	"github.com/setpoint/setpoint/internal/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/access"
	"github.com/setpoint/setpoint/services/state/internal/auth"
	"github.com/setpoint/setpoint/services/state/internal/edit"
	"github.com/setpoint/setpoint/services/state/internal/fault"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/inputs"
	"github.com/setpoint/setpoint/services/state/internal/key"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
	"github.com/setpoint/setpoint/services/state/internal/reference"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Move renames a resource.
func (s *Service) Move(ctx context.Context, request *apiv1.MoveRequest) (*apiv1.MoveResponse, error) {
	verb := auth.Write(request.GetValidateOnly())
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
		m := &move{Service: s, permitted: rules(ctx, tx), tx: tx, from: from.key, to: to.key, live: tx.Get(from.key)}
		switch owner := graph.Owner(tx, m.live); {
		case !from.is(m.live):
			return nil, from.notFound()
		case store.Deleting(m.live):
			return nil, m.refuse(fault.BeingDeleted, "it is being deleted")
		case owner != nil:
			return nil, m.refuse(fault.Invalid, "it is the connection secret of %s; change spec.writeConnectionSecretToRef there", manifest.ShortName(owner.GetResource()))
		case m.live.GetParent() != "":
			return nil, m.refuse(fault.Invalid, "it is a child of %s, which knows it by its name", manifest.ShortName(graph.Parent(tx, m.live).GetResource()))
		case !graph.Kind(tx, m.live).Composite() && len(graph.Children(tx, m.live)) > 0:
			return nil, m.refuse(fault.Invalid, "its children know it by its name")
		case graph.Kind(tx, m.live).Defaulted():
			return nil, m.refuse(fault.Invalid, "its controller goes by its name, and would start afresh under another")
		case tx.Get(to.key) != nil:
			return nil, m.refuse(fault.NameTaken, "%s exists already", key.Located(to.key))
		}
		return m.run()
	})
}

// move gives the resource live, whose key is from, the free key to.
type move struct {
	*Service
	permitted access.Rules
	tx        *store.Tx
	from, to  string
	live      *store.Record
}

func (m *move) refuse(reason apiv1.ErrorReason, format string, args ...any) error {
	return fault.New(reason, "move %s: %s", key.Short(m.from), fmt.Sprintf(format, args...))
}

func (m *move) run() (*apiv1.MoveResponse, error) {
	tx, kind, next := m.tx, graph.Kind(m.tx, m.live), store.Clone(m.live)
	meta := next.GetResource().GetMetadata()
	_, namespace, name := key.Split(m.to)
	abroad := namespace != meta.GetNamespace()
	tx.Because("move of " + key.Located(m.from))
	next.FirstName, meta.Namespace, meta.Name = cmp.Or(next.GetFirstName(), meta.GetName()), namespace, name
	// Until a file declares the new name, the apply of the old one would prune it.
	delete(meta.GetLabels(), manifest.SetLabel)

	response := &apiv1.MoveResponse{}
	var err error
	if abroad {
		err = m.emigrate(next)
	} else {
		response.Rewritten, err = m.rewriteUsers(name)
	}
	if err != nil {
		return nil, err
	}
	if err := access.Error(m.from, m.permitted.Edit(m.live, next)); err != nil {
		return nil, err
	}
	if err := m.takeAlong(next); err != nil {
		return nil, err
	}
	tx.Put(next)
	if path := graph.NewCycleFinder(tx).From(m.to); path != "" {
		return nil, m.refuse(fault.Invalid, "its references would form a cycle: %s", path)
	}
	tell(tx, next, "Moved", fmt.Sprintf("%s moved it from %s", tx.Actor(), key.Located(m.from)))
	if !kind.Data() || abroad {
		tx.Wake(store.UID(next), workerv1.Lane_LANE_EDIT)
	}
	tx.WakeUsers(m.to, workerv1.Lane_LANE_BULK)
	graph.WakeHints(tx, next)
	response.Resource = next.GetResource()
	return response, nil
}

// takeAlong brings what goes by the resource's name in line with next.
func (m *move) takeAlong(next *store.Record) error {
	tx := m.tx
	if name := m.live.GetConnectionSecret(); name != "" {
		if secret := store.Clone(tx.Get(graph.SecretKey(m.live, name))); graph.Owns(store.UID(next), secret) {
			if to := graph.SecretKey(next, name); to != graph.SecretKey(m.live, name) && tx.Get(to) != nil {
				return m.refuse(fault.NameTaken, "its connection secret cannot follow, since %s exists already", key.Located(to))
			}
			meta := secret.GetResource().GetMetadata()
			meta.Namespace, meta.OwnerReferences = next.GetResource().GetMetadata().GetNamespace(), graph.OwnerReference(next)
			tx.Put(secret)
			tx.WakeUsers(key.Of(secret.GetResource()), workerv1.Lane_LANE_BULK)
		}
	}
	if freeze, others := splitFreezes(tx, configScope(m.from)); freeze != nil {
		freeze.Scope = configScope(m.to)
		if err := tx.SetFreezes(append(others, freeze)); err != nil {
			return err
		}
	}
	if graph.Kind(tx, next).Data() {
		return graph.ShowStored(tx, next)
	}
	return graph.ShowPause(tx, m.live, next)
}

// rewriteUsers makes the references to the resource use its new name.
func (m *move) rewriteUsers(name string) ([]*apiv1.Resource, error) {
	var rewritten []*apiv1.Resource
	for _, user := range m.tx.Users([]string{m.from}, store.Filter{})[m.from] {
		if graph.Composed(m.tx, user) || key.KindOf(user.GetResource()) == kinds.Pod {
			return nil, m.refuse(fault.InUse, "it is in use by %s, whose reference to it cannot be rewritten", manifest.ShortName(user.GetResource()))
		}
		k := key.Of(user.GetResource())
		if err := cmp.Or(m.permitted.Check(auth.Read, k), access.Error(k, m.permitted.Touch(user))); err != nil {
			return nil, m.refuse(fault.PermissionDenied, "a reference to it would have to be rewritten: %v", err)
		}
		next, spellings := store.Clone(user), map[string]string{}
		for _, ref := range next.GetReferences() {
			if ref.GetKey() != m.from {
				continue
			}
			kind, _, _ := strings.Cut(ref.GetSpelling(), "/")
			ref.Key, spellings[ref.GetSpelling()] = m.to, kind+"/"+name
			if ref.GetSpelling() != "" {
				ref.Spelling = kind + "/" + name
			}
		}
		spec, err := respell(store.Declared(user), spellings, name)
		if err != nil {
			return nil, err
		}
		late, err := graph.LateValues(user)
		if err != nil {
			return nil, err
		}
		next.Applied = edit.LastApplied(user)
		next.Resource.Metadata.Generation++
		if err := errors.Join(graph.SetSpec(next, spec, late), graph.ShowPause(m.tx, user, next)); err != nil {
			return nil, err
		}
		if graph.Kind(m.tx, next).Data() {
			if err := graph.ShowStored(m.tx, next); err != nil {
				return nil, err
			}
		}
		m.tx.Put(next)
		rewritten = append(rewritten, next.GetResource())
	}
	return rewritten, nil
}

// respell replaces the spellings of references in a spec. The spelling "" stands for
// its ProviderConfig, whose new name is given.
func respell(text string, spellings map[string]string, name string) (string, error) {
	parsed, err := jsondoc.ParseObject(text)
	if err != nil {
		return "", err
	}
	spec, _ := reference.Replace(parsed, func(_ string, r reference.Reference) (any, bool) {
		r.From = cmp.Or(spellings[r.From], r.From)
		return r.Object(), true
	}).(map[string]any)
	dependencies, _ := spec["dependsOn"].([]any)
	for i, dependency := range dependencies {
		if spelling, _ := dependency.(string); spelling != "" && spellings[spelling] != "" {
			dependencies[i] = spellings[spelling]
		}
	}
	if _, isConfig := spellings[""]; isConfig {
		ref := map[string]any{}
		if given, ok := spec["providerConfigRef"].(map[string]any); ok {
			ref = given
		}
		ref["name"], spec["providerConfigRef"] = name, ref
	}
	return jsondoc.Encode(spec), nil
}

// emigrate aims the references of next at its new namespace, where they must mean
// what they meant before, or nothing yet.
func (m *move) emigrate(next *store.Record) error {
	tx, live := m.tx, m.live
	if users := graph.Users(tx, []*store.Record{live}, store.Filter{Limit: graph.UsersToName})[store.UID(live)]; len(users) > 0 {
		return m.refuse(fault.InUse, "it is in use by %s, and a reference cannot leave its namespace; move those first, and they wait there until this one follows", graph.Name(live, users))
	}
	envelope, _ := kinds.ParseEnvelope(store.Declared(live)) // Only a managed resource has a config.
	for _, ref := range next.GetReferences() {
		if kind, _, name := key.Split(ref.GetKey()); ref.GetSpelling() != "" || envelope.ProviderConfigRef.Namespace == "" {
			ref.Key = key.New(kind, next.GetResource().GetMetadata().GetNamespace(), name)
		}
		if going := graph.Going(tx, ref.GetKey()); len(going) > 0 {
			return m.refuse(fault.BeingDeleted, "it would need %s, which is being deleted", key.Located(key.Of(going[0].GetResource())))
		}
	}
	next.Resource.Metadata.Generation++
	if !graph.Kind(tx, live).Managed() {
		return nil
	}
	if problem := graph.Unshared(tx, next); problem != "" {
		return m.refuse(fault.PermissionDenied, "%s", problem)
	}
	graph.Place(tx, m.Schedule, next)
	if frozen := graph.Frozen(tx.Freezes(), live); frozen != "" {
		return m.refuse(fault.Invalid, "%s", frozen)
	}
	switch config, target := tx.Get(graph.ConfigKey(next)), live.GetLedger().GetTarget(); {
	case config == nil && tx.Get(graph.ConfigKey(live)) != nil:
		return m.refuse(fault.Invalid, "it would need %s, which does not exist; apply that first", key.Located(graph.ConfigKey(next)))
	case config.GetTarget() != "" && target != "" && config.GetTarget() != target:
		return m.refuse(fault.Invalid, "%s leads to another target than the one that its thing is in", key.Located(graph.ConfigKey(next)))
	}
	in := inputs.New(tx, m.Key, []*store.Record{live, next})
	before, after := in.Managed(live), in.Managed(next)
	if before.GetPartial() || after.GetPartial() || !graph.HasThing(live) {
		return nil
	}
	if before.GetForProvider() != after.GetForProvider() {
		return m.refuse(fault.Invalid, "its references have other values in the namespace %s, so its thing would change", after.GetNamespace())
	}
	// The same values, from other Secrets, need not be written again.
	if maps.Equal(before.GetInputVersions(), live.GetLedger().GetInputVersions()) {
		next.Ledger.InputVersions = after.GetInputVersions()
	}
	return nil
}
