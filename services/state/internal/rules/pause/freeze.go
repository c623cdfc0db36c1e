package pause

import (
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// FreezeCovers reports whether the scope of a freeze includes a managed resource or a Pod.
func FreezeCovers(scope *apiv1.FreezeScope, r *store.Record) bool {
	if config := scope.GetProviderConfig(); config != nil {
		return key.New(config.GetKind(), config.GetNamespace(), config.GetName()) == r.ConfigKey()
	}
	return scope.GetAll() || scope.GetNamespace() == r.Namespace()
}

// FreezeMessage says which freeze stops the writes for r and how to lift it, or returns "".
func FreezeMessage(freezes []*apiv1.Freeze, r *store.Record) string {
	i := slices.IndexFunc(freezes, func(f *apiv1.Freeze) bool { return FreezeCovers(f.GetScope(), r) })
	if i < 0 {
		return ""
	}
	scope, reason := freezes[i].GetScope(), freezes[i].GetReason()
	what, arguments := "everything", "--all"
	if config := scope.GetProviderConfig(); config != nil {
		what, arguments = "providerconfig/"+config.GetName(), config.GetKind()+"/"+config.GetName()
		if config.GetNamespace() != manifest.DefaultNamespace {
			arguments += " -n " + config.GetNamespace()
		}
	} else if !scope.GetAll() {
		what, arguments = "the namespace "+scope.GetNamespace(), "-n "+scope.GetNamespace()
	}
	if reason != "" {
		reason = " (" + reason + ")"
	}
	return fmt.Sprintf("%s is frozen%s; to go on, run `setpoint unfreeze %s`", what, reason, arguments)
}
