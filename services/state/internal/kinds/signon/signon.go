// Package signon has the strategies for the built-in kinds IdentityProvider and RoleBinding. They are only stored here.
// Package identity reads them, and contacts an issuer when someone presents its token or signs in.
package signon

import (
	"encoding/json"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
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
	})
}

func registration(strategy write.Strategy, kind *apiv1.Kind) write.Registration {
	kind.Group, kind.Version, kind.Class = catalog.OwnGroup, "v1", apiv1.KindClass_KIND_CLASS_DATA
	return write.Registration{
		Builtin: &catalog.Builtin{Kind: kind, Supporting: true, LeavesName: true},
		New:     func() write.Strategy { return strategy },
	}
}

// stored makes a resource Ready as soon as it is stored.
type stored struct{ write.Defaults }

func (stored) Prepare(w *write.Writer, _, next *store.Record) error {
	return conditions.ShowStored(w, next)
}

func refuse(c *admission.Checker, violations []fault.Violation) {
	for _, v := range violations {
		c.Refuse(v.Field, v.Problem)
	}
}

type providerStrategy struct{ stored }

func (providerStrategy) Check(c *admission.Checker) { refuse(c, identity.CheckProvider(c.Spec)) }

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

type bindingStrategy struct{ stored }

func (bindingStrategy) Check(c *admission.Checker) { refuse(c, identity.CheckBinding(c.Kinds, c.Spec)) }

// Declare gives a binding that a restore has suspended a new generation, so that applying it unchanged reinstates it.
func (bindingStrategy) Declare(_ *write.Writer, edit write.Edit, _ *store.Record) (bool, error) {
	return edit.Live != nil && !edit.Live.Deleting() && !edit.Live.Ready(), nil
}
