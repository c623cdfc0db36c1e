// Package kinds lists the strategies in its subpackages: one for each built-in kind, and one for each class of
// registered kind. Every kind in a catalog is served by exactly one of them.
//
// To add a built-in kind, write its package and list it here.
package kinds

import (
	"github.com/setpoint/setpoint/services/state/internal/kinds/composite"
	"github.com/setpoint/setpoint/services/state/internal/kinds/configmap"
	"github.com/setpoint/setpoint/services/state/internal/kinds/definition"
	"github.com/setpoint/setpoint/services/state/internal/kinds/external"
	"github.com/setpoint/setpoint/services/state/internal/kinds/managed"
	"github.com/setpoint/setpoint/services/state/internal/kinds/namespace"
	"github.com/setpoint/setpoint/services/state/internal/kinds/node"
	"github.com/setpoint/setpoint/services/state/internal/kinds/notifier"
	"github.com/setpoint/setpoint/services/state/internal/kinds/policykind"
	"github.com/setpoint/setpoint/services/state/internal/kinds/provider"
	"github.com/setpoint/setpoint/services/state/internal/kinds/providerconfig"
	"github.com/setpoint/setpoint/services/state/internal/kinds/secret"
	"github.com/setpoint/setpoint/services/state/internal/kinds/signon"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// All returns every registration. When one request edits several kinds, their batch steps run in this order.
func All() []write.Registration {
	return []write.Registration{
		managed.Registration(),
		composite.Registration(),
		external.Registration(),
		providerconfig.Registration(),
		secret.Registration(),
		configmap.Registration(),
		namespace.Registration(),
		policykind.Registration(),
		provider.Registration(),
		definition.Registration(),
		node.Registration(),
		node.PodRegistration(),
		notifier.Registration(),
		signon.ProviderRegistration(),
		signon.BindingRegistration(),
	}
}
