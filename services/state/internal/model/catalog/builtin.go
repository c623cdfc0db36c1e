package catalog

import (
	"fmt"
	"reflect"

	"github.com/setpoint/setpoint/internal/resource/goschema"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// The full names of the built-in kinds that the resource model itself depends on.
const (
	Secret     = "secret"
	ConfigMap  = "configmap"
	Namespace  = "namespace"
	Provider   = "provider." + OwnGroup
	Definition = "kinddefinition." + OwnGroup

	IdentityProvider = "identityprovider." + OwnGroup
	RoleBinding      = "rolebinding." + OwnGroup
	Policy           = "policy." + OwnGroup
)

// OwnGroup is the API group of Setpoint's own kinds.
const OwnGroup = "setpoint.dev"

const configKind = "ProviderConfig"

// ConfigOf returns the full name of a group's ProviderConfig.
func ConfigOf(group string) string { return manifest.KindName(group, configKind) }

// Builtin describes a kind that is compiled in. Its flags let the rules and admission treat the kind specially
// without knowing its name. They are all zero for a registered kind.
type Builtin struct {
	Kind *apiv1.Kind
	// Right is what a principal other than an admin needs to change such a resource.
	Right apiv1.Right
	// RunsProcesses is true if a resource runs programs on a node. Declaring one requires the right "processes", a
	// plan shows it as a step, and only its node may report its status.
	RunsProcesses bool
	// Supporting is true if the resources exist only to serve other resources.
	Supporting bool
	// LeavesName is true if the kind leaves its short name to a registered kind that has the same, as Policy does.
	LeavesName bool
	// NoController is true if no outside controller acts on a resource. It then cannot be paused, and no client
	// reports its status.
	NoController bool
	// Followed is true if other resources subscribe to every change of the kind.
	Followed bool
	// Disposable is true if deleting a resource does not count against --max-deletes.
	Disposable bool
	// CompletesSpec is true if Setpoint adds fields to the spec. Those are not reported as patched.
	CompletesSpec bool
	// PlainReferences is true if the spec names other resources in ordinary fields, which a move cannot rewrite.
	PlainReferences bool
	// TakesSecrets is true if the sensitive fields of the spec refer to Secrets.
	TakesSecrets bool
	// OpaquePaths are the paths within the spec where a $from is data and not a reference.
	OpaquePaths []string
}

// Sensitive is the type of a field of a built-in kind whose value must come from a Secret.
type Sensitive string

// SchemaOf returns the JSON Schema of a built-in kind's spec. It panics if the type has none.
func SchemaOf[Spec any]() string {
	s, err := goschema.Of(reflect.TypeFor[Spec](), reflect.TypeFor[Sensitive]())
	if err != nil {
		panic(fmt.Sprintf("a built-in kind has no schema: %v", err))
	}
	return s.Schema()
}
