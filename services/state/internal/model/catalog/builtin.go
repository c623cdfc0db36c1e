package catalog

import (
	"fmt"
	"reflect"

	"github.com/setpoint/setpoint/internal/resource/goschema"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
)

// The Names of the built-in kinds.
const (
	Secret     = "secret"
	Pod        = "pod"
	Node       = "node"
	Provider   = "provider." + ownGroup
	Definition = "kinddefinition." + ownGroup
)

const (
	ownGroup   = "setpoint.dev"
	configKind = "ProviderConfig"
)

// ConfigOf returns the Name of a group's ProviderConfig.
func ConfigOf(group string) string { return manifest.KindName(group, configKind) }

const providerSchema = `{
  "type": "object",
  "additionalProperties": false,
  "required": ["address"],
  "properties": {
    "address": {"type": "string", "minLength": 1, "maxLength": 1024, "description": "Where workers reach the provider, as HOST:PORT."}
  }
}`

const definitionSchema = `{
  "type": "object",
  "additionalProperties": false,
  "required": ["apiVersion", "kind"],
  "properties": {
    "apiVersion": {"type": "string", "description": "The new kind's group and version, as in example.com/v1. The definition is named PLURAL.GROUP."},
    "kind": {"type": "string", "description": "The new kind's name, as in RedisCluster."},
    "description": {"type": "string", "description": "What setpoint explain says about the kind."},
    "schema": {
      "type": "object",
      "description": "The JSON Schema of spec. Its defaults are filled in. An object that lists properties has no others, unless it says so."
    },
    "printerColumns": {
      "type": "array", "maxItems": 20, "description": "What setpoint get shows.",
      "items": {
        "type": "object", "additionalProperties": false, "required": ["name", "path"],
        "properties": {
          "name": {"type": "string", "maxLength": 40},
          "path": {"type": "string", "description": "A path in the manifest, as in status.primary."}
        }
      }
    },
    "children": {"type": "array", "maxItems": 100, "description": "The kinds that a resource may own.", "items": ` + kindNameSchema + `},
    "related": {"type": "array", "maxItems": 100, "description": "The kinds of the other resources that its controller may read.", "items": ` + kindNameSchema + `},
    "controller": {
      "type": "object", "additionalProperties": false, "required": ["provider"],
      "description": "What turns a resource into its children. Without it, a client of the API acts on the resources and reports their status.",
      "properties": {
        "provider": {"type": "string", "description": "The name of a Provider, such as compose."},
        "config": {"type": "object", "description": "What that provider needs to know."}
      }
    }
  }
}`

const kindNameSchema = `{
  "type": "object", "additionalProperties": false, "required": ["apiVersion", "kind"],
  "properties": {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}
}`

// managedSchema lacks forProvider, which is each kind's own.
const managedSchema = `{
  "type": "object",
  "additionalProperties": false,
  "properties": {
    "providerConfigRef": {
      "type": "object", "additionalProperties": false, "required": ["name"],
      "description": "The ProviderConfig that says where the thing is. Without it, the one named default.",
      "properties": {
        "name": {"type": "string"},
        "namespace": {"type": "string", "description": "Where the ProviderConfig is, if it is shared from another namespace."}
      }
    },
    "writeConnectionSecretToRef": {
      "type": "object", "additionalProperties": false, "required": ["name"],
      "description": "A Secret, in this namespace, that Setpoint fills with what it takes to connect to the thing.",
      "properties": {"name": {"type": "string"}}
    },
    "deletionPolicy": {
      "enum": ["Delete", "Orphan"],
      "description": "What deleting the resource does to the thing. Spelling out Delete consents to destroying its data."
    },
    "managementPolicies": {
      "type": "array", "items": {"enum": ["*", "Observe", "Create", "Update", "Delete", "LateInitialize"]},
      "description": "What Setpoint may do to the thing: * for everything, which is the default, or a list that includes Observe. The empty list pauses the resource."
    },
    "ignoreFields": {
      "type": "array", "items": {"type": "string"}, "maxItems": 100,
      "description": "Paths within forProvider that are set at create and then left to others. In a path, [*] stands for each element of a list."
    },
    "replacePolicy": {
      "enum": ["Refuse", "Replace"],
      "description": "What a change to an immutable field does: it is refused, which is the default, or the thing is deleted and created again."
    },
    "ifMissing": {
      "enum": ["Recreate", "Hold"],
      "description": "What happens when the thing has vanished: it is created again, or the resource parks. Hold is the default for an adopted thing."
    },
    "dependsOn": {
      "type": "array", "items": {"type": "string"},
      "description": "Resources, as KIND/NAME, that must be Ready before this one and are deleted after it."
    }
  }
}`

const sharedWithSchema = `{
  "type": "object", "additionalProperties": false, "required": ["namespaces"],
  "description": "Lets resources of other namespaces use this ProviderConfig, whose Secrets stay unreadable there. Only an admin may set it.",
  "properties": {
    "namespaces": {"type": "array", "minItems": 1, "maxItems": 1000, "items": {"type": "string"}, "description": "Their names, or * for all."},
    "through": {
      "type": "array", "minItems": 1, "maxItems": 100, "items": ` + kindNameSchema + `,
      "description": "Composite kinds. If given, only what their resources make may use it."
    }
  }
}`

const rateLimitSchema = `{
  "type": ["object", "number"], "additionalProperties": false, "required": ["perSecond"], "minimum": 0.01, "maximum": 100000,
  "description": "One budget of calls to the target for all workers together. A call observes or writes one resource. A number stands for perSecond.",
  "properties": {
    "perSecond": {"type": "number", "minimum": 0.01, "maximum": 100000, "description": "Calls a second, on average."},
    "burst": {"type": "integer", "minimum": 1, "maximum": 100000, "description": "How many calls may be made at once; a tenth of perSecond unless given."}
  }
}`

func builtin() []*storev1.KindRecord {
	return []*storev1.KindRecord{
		{Kind: &apiv1.Kind{
			Version: "v1", Kind: "Secret", Plural: "secrets", Class: apiv1.KindClass_KIND_CLASS_DATA, Namespaced: true,
			Description: "Values that are sealed in the store and reach only the calls that need them.",
			SpecSchema:  `{"type": "object", "additionalProperties": false}`,
		}},
		{Kind: &apiv1.Kind{
			Group: ownGroup, Version: "v1", Kind: "Provider", Plural: "providers", Class: apiv1.KindClass_KIND_CLASS_SYSTEM,
			Description: "The address of a provider. Reconciling it registers the provider's kinds.",
			SpecSchema:  providerSchema,
		}},
		{Kind: &apiv1.Kind{
			Group: ownGroup, Version: "v1", Kind: "KindDefinition", Plural: "kinddefinitions", Class: apiv1.KindClass_KIND_CLASS_SYSTEM,
			Description: "A kind of your own, which exists as soon as this is stored.",
			SpecSchema:  definitionSchema,
		}},
		{Kind: &apiv1.Kind{
			Version: pod.APIVersion, Kind: pod.Kind, Plural: "pods", Class: apiv1.KindClass_KIND_CLASS_EXTERNAL, Namespaced: true,
			Description: "Processes or containers that run together on one node.",
			SpecSchema:  schemaOf[pod.Spec](),
			Columns: []*apiv1.Column{
				{Name: "Phase", Path: "status.phase"}, {Name: "Restarts", Path: "status.containerStatuses[0].restartCount"}, {Name: "Node", Path: "spec.nodeName"},
			},
		}},
		{Kind: &apiv1.Kind{
			Version: pod.APIVersion, Kind: pod.NodeKind, Plural: "nodes", Class: apiv1.KindClass_KIND_CLASS_EXTERNAL,
			Description: "A host that runs Pods. Its agent, setpoint serve node, makes it.",
			SpecSchema:  schemaOf[pod.NodeSpec](),
			Columns:     []*apiv1.Column{{Name: "Images", Path: "status.images"}, {Name: "Unschedulable", Path: "spec.unschedulable"}},
		}},
	}
}

func schemaOf[Spec any]() string {
	s, err := goschema.Of(reflect.TypeFor[Spec](), nil)
	if err != nil {
		panic(fmt.Sprintf("kinds: a built-in kind has no schema: %v", err))
	}
	return s.Schema()
}
