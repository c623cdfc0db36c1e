package control

import (
	"context"
	"fmt"
	"slices"
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// RotatePassword starts a generation that asks for new generated secrets. The pass for that generation generates them,
// and stores them at its Mark.
func (s *Service) RotatePassword(
	ctx context.Context, c Caller, request *apiv1.RotatePasswordRequest,
) (*apiv1.RotatePasswordResponse, error) {
	requested, err := s.findAuthorized(ctx, c, identity.Change, request.GetRef())
	if err != nil {
		return refuse[*apiv1.RotatePasswordResponse](ctx, s, c, request, err)
	}
	op := store.Op{Needs: store.Needs{Keys: []string{requested.key}}}
	return mutate(ctx, s, c, request, op, func(tx *store.Tx) (*apiv1.RotatePasswordResponse, error) {
		r := tx.Get(requested.key)
		if !requested.isVisible(r) {
			return nil, requested.notFound()
		}
		if err := admission.Error(requested.key, c.rules(tx).Modify(r)); err != nil {
			return nil, err
		}
		names, err := rotatable(tx, r)
		if err != nil {
			return nil, err
		}
		const action = "password rotation"
		next := r.Clone()
		next.Rotation = r.Generation() + 1
		consent.NoteFields(next, names, consent.ForResource(c.cause(tx, consent.Other, action, false), requested.key))
		cause := write.Cause{Reason: action, NewGeneration: true, Lane: workerv1.Lane_LANE_EDIT}
		if err := s.writer(c, tx).Update(r, next, cause); err != nil {
			return nil, err
		}
		return &apiv1.RotatePasswordResponse{Resource: next.GetResource()}, nil
	})
}

// rotatable returns the names of r's generated secrets, or an error that says why they cannot be rotated now.
func rotatable(tx *store.Tx, r *store.Record) ([]string, error) {
	refusal := func(why string) error {
		return fault.New(fault.Invalid, "cannot rotate the password of %s: %s", key.Short(r.Key()), why)
	}
	kind := tx.KindOf(r)
	all := kind.Traits().GetGeneratedSecrets()
	if len(all) == 0 && len(kind.Record.GetSpellings().GetGenerators()) > 0 {
		return nil, refusal("it is the value of the Secret that the spec names; put a new value in that Secret")
	}
	if len(all) == 0 {
		return nil, refusal(fmt.Sprintf("Setpoint generates no password for the kind %s%s",
			r.GetResource().GetKind(), childrenHint(tx, r)))
	}
	envelope, err := catalog.ParseEnvelope(r.Declared())
	if err != nil {
		return nil, err
	}
	names := inputs.Generated(kind, envelope)
	ignored := func(name string) bool { return fieldpath.WithinAny(name, envelope.Ignored(kind)) }
	switch frozen := pause.FreezeMessage(tx.Freezes(), r); {
	case len(names) == 0:
		return nil, refusal(fmt.Sprintf("it is not generated, since spec.forProvider.%s declares it; "+
			"change that Secret, or remove the field", all[0]))
	case slices.ContainsFunc(names, ignored):
		return nil, refusal("it is listed in spec.ignoreFields; take it out of that list first")
	case !envelope.May(catalog.Update):
		return nil, refusal("spec.managementPolicies lacks Update")
	case r.Deleting():
		return nil, refusal("it is being deleted")
	case r.GetPaused():
		return nil, refusal("it is paused; resume it first")
	case frozen != "":
		return nil, refusal(frozen)
	case r.ParkedAs() != "":
		return nil, refusal(fmt.Sprintf("it is parked as %s; resolve that first", r.ParkedAs()))
	case r.GetLedger().GetOrigin() == workerv1.Origin_ORIGIN_UNSPECIFIED:
		return nil, refusal("its external resource has not been created or adopted yet")
	default:
		return names, nil
	}
}

// childrenHint returns a hint that names a few of a composite's children that have generated secrets, or "".
func childrenHint(tx *store.Tx, r *store.Record) string {
	const limit = 5
	var names []string
	for _, child := range ownership.Children(tx, r) {
		if len(names) < limit && len(tx.KindOf(child).Traits().GetGeneratedSecrets()) > 0 {
			names = append(names, key.Short(child.Key()))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "; name its child " + strings.Join(names, " or ")
}
