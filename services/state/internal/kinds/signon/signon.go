// Package signon has the strategies for the built-in kinds IdentityProvider and RoleBinding. They are only stored here.
// Package identity reads them, and contacts an issuer when someone presents its token or signs in.
package signon

import (
	"encoding/json"

	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/conditions"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// ProviderRegistration registers IdentityProvider.
func ProviderRegistration() write.Registration {
	return registration(providerStrategy{}, &apiv1.Kind{
		Kind: "IdentityProvider", Plural: "identityproviders", SpecSchema: catalog.SchemaOf[identity.ProviderSpec](),
		Description: "An OpenID Connect issuer, through which people sign in or whose tokens CI jobs present.",
	})
}

// BindingRegistration registers RoleBinding.
func BindingRegistration() write.Registration {
	return registration(bindingStrategy{}, &apiv1.Kind{
		Kind: "RoleBinding", Plural: "rolebindings", SpecSchema: catalog.SchemaOf[identity.BindingSpec](),
		Description: "Gives a role to the identities of an IdentityProvider whose claims satisfy an expression.",
		Columns:     []*apiv1.Column{{Name: "Provider", Path: "spec.identityProvider"}, {Name: "Role", Path: "spec.role"}},
	})
}

func registration(strategy write.Strategy, kind *apiv1.Kind) write.Registration {
	kind.Group, kind.Version, kind.Class = catalog.OwnGroup, "v1", apiv1.KindClass_KIND_CLASS_DATA
	return write.Registration{
		Builtin: &catalog.Builtin{Kind: kind, Supporting: true, LeavesName: true, PlainReferences: true},
		New:     func() write.Strategy { return strategy },
	}
}

func refuse(c *admission.Checker, violations []fault.Violation) {
	for _, v := range violations {
		c.Refuse(v.Field, v.Problem)
	}
}

type providerStrategy struct{ write.Defaults }

// Check also makes the provider a user of its client's Secret, which then cannot be deleted.
func (providerStrategy) Check(c *admission.Checker) {
	violations := identity.CheckProvider(c.Spec)
	refuse(c, violations)
	var spec identity.ProviderSpec
	if len(violations) == 0 && json.Unmarshal([]byte(c.Spec), &spec) == nil && spec.ClientSecretRef != nil {
		k := spec.ClientSecretRef.RecordKey()
		c.References = append(c.References, &storev1.Reference{Key: k, Spelling: key.Short(k)})
	}
}

func (providerStrategy) Prepare(w *write.Writer, old, next *store.Record) error {
	if old == nil {
		if err := updateBindings(w, next.Name(), true); err != nil {
			return err
		}
	}
	return conditions.ShowStored(w, next)
}

func (providerStrategy) AfterRemove(w *write.Writer, r *store.Record, _ bool) error {
	return updateBindings(w, r.Name(), false)
}

// updateBindings shows on the bindings of the provider with a name whether it exists.
func updateBindings(w *write.Writer, name string, exists bool) error {
	for _, r := range w.OfKind(catalog.RoleBinding, store.Filter{Live: true}) {
		if providerOf(r) != name {
			continue
		}
		next := r.Clone()
		if err := showProvider(w, next, exists); err != nil {
			return err
		}
		w.UpdateStatus(next)
	}
	return nil
}

func providerOf(binding *store.Record) string {
	var spec identity.BindingSpec
	_ = json.Unmarshal([]byte(binding.Declared()), &spec) // It has passed its schema.
	return spec.IdentityProvider
}

// showProvider shows in the status of a binding whether its provider exists. It leaves Ready, which says whether a
// restore has suspended the binding.
func showProvider(w *write.Writer, binding *store.Record, exists bool) error {
	s, err := status.Parse(binding.Status())
	if err != nil {
		return err
	}
	synced := status.Condition{
		Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess, ObservedGeneration: binding.Generation(),
	}
	if !exists {
		synced.Status, synced.Reason = status.False, status.DependencyNotFound
		synced.Message = "it gives no one its role, because identityprovider/" + providerOf(binding) + " does not exist"
	}
	s.Set(synced, w.Now())
	binding.Resource.Status = s.String()
	return nil
}

// Validate refuses a second provider for the same tokens, since only one's bindings would apply to them.
func (providerStrategy) Validate(w *write.Writer, edit write.Edit) ([]fault.Violation, error) {
	var wanted identity.ProviderSpec
	if err := json.Unmarshal([]byte(edit.Wanted.Spec), &wanted); err != nil {
		return nil, err
	}
	for _, r := range w.OfKind(catalog.IdentityProvider, store.Filter{Live: true}) {
		var other identity.ProviderSpec
		if err := json.Unmarshal([]byte(r.Declared()), &other); err != nil {
			return nil, err
		}
		if r.Key() != edit.Wanted.Key && other.Issuer == wanted.Issuer && other.Audience == wanted.Audience {
			return []fault.Violation{fault.Field("spec.audience", r.ShortName()+" has this issuer and audience already")}, nil
		}
	}
	return nil, nil
}

type bindingStrategy struct{ write.Defaults }

func (bindingStrategy) Check(c *admission.Checker) { refuse(c, identity.CheckBinding(c.Kinds, c.Spec)) }

func (bindingStrategy) Prepare(w *write.Writer, _, next *store.Record) error {
	if err := conditions.ShowStored(w, next); err != nil || next.Deleting() {
		return err
	}
	return showProvider(w, next, w.Get(key.New(catalog.IdentityProvider, "", providerOf(next))) != nil)
}

// Declare gives a binding that a restore has suspended a new generation, so that applying it unchanged reinstates it.
func (bindingStrategy) Declare(_ *write.Writer, edit write.Edit, _ *store.Record) (bool, error) {
	return edit.Live != nil && !edit.Live.Deleting() && !edit.Live.Ready(), nil
}
