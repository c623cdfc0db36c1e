package catalog

// KindNameSchema is the schema of a field that names a kind.
const KindNameSchema = `{
  "type": "object", "additionalProperties": false, "required": ["apiVersion", "kind"],
  "properties": {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}
}`

// managedSchema is the schema of a managed kind's spec, without forProvider, which each kind supplies.
const managedSchema = `{
  "type": "object",
  "additionalProperties": false,
  "properties": {
    "providerConfigRef": {
      "type": "object", "additionalProperties": false, "required": ["name"],
      "description": "The ProviderConfig that says where the external resource is. Defaults to the one named default.",
      "properties": {
        "name": {"type": "string"},
        "namespace": {
        	"type": "string",
        	"description": "Where the ProviderConfig is, if it is shared from another namespace."
        }
      }
    },
    "writeConnectionSecretToRef": {
      "type": "object", "additionalProperties": false, "required": ["name"],
      "description": "A Secret that Setpoint fills with the external resource's connection details.",
      "properties": {
        "name": {"type": "string"},
        "namespace": {
          "type": "string",
          "description": "Where it is, if not in this namespace. Each edit then needs the right to write it there."
        }
      }
    },
    "deletionPolicy": {
      "enum": ["Delete", "Orphan"],
      "description": "What deleting the resource does to the external resource. ` +
	`Setting Delete explicitly consents to destroying its data."
    },
    "managementPolicies": {
      "type": "array", "items": {"enum": ["*", "Observe", "Create", "Update", "Delete", "LateInitialize"]},
      "description": "What Setpoint may do to the external resource: * for everything, which is the default, ` +
	`or a list that includes Observe. The empty list pauses the resource."
    },
    "ignoreFields": {
      "type": "array", "items": {"type": "string"}, "maxItems": 100,
      "description": "Paths within forProvider that are set at create and then left to others. ` +
	`In a path, [*] stands for each element of a list."
    },
    "replacePolicy": {
      "enum": ["Refuse", "Replace"],
      "description": "What a change to an immutable field does: it is refused, which is the default, ` +
	`or the external resource is deleted and created again."
    },
    "ifMissing": {
      "enum": ["Recreate", "Hold"],
      "description": "What happens when the external resource has vanished: it is created again, ` +
	`or the resource parks. Hold is the default if it was adopted or is known to hold data."
    },
    "dependsOn": {
      "type": "array", "items": {"type": "string"},
      "description": "Resources, as KIND/NAME, that must be Ready before this one and are deleted after it."
    },
    "sharedWith": {
      "description": "Lets resources of other namespaces take values from this one with $from.",
      ` + sharingKeywords + `
    }
  }
}`

const sharedWithSchema = `{
  "description": "Lets resources of other namespaces use this ProviderConfig, whose Secrets stay unreadable there. ` +
	`Only an admin may set it.",
  ` + sharingKeywords + `
}`

const sharingKeywords = `"type": "object", "additionalProperties": false, "required": ["namespaces"],
  "properties": {
    "namespaces": {
    	"type": "array", "minItems": 1, "maxItems": 1000, "items": {"type": "string"},
    	"description": "Their names, or * for all."
    },
    "through": {
      "type": "array", "minItems": 1, "maxItems": 100, "items": ` + KindNameSchema + `,
      "description": "Composite kinds. If given, only what their resources make may use it."
    }
  }`

const rateLimitSchema = `{
  "type": ["object", "number"], "additionalProperties": false, "required": ["perSecond"],
  "minimum": 0.01, "maximum": 100000,
  "description": "One budget of calls to the target for all workers together. ` +
	`A call observes or writes one resource. A number stands for perSecond.",
  "properties": {
    "perSecond": {"type": "number", "minimum": 0.01, "maximum": 100000, "description": "Calls a second, on average."},
    "burst": {
    	"type": "integer", "minimum": 1, "maximum": 100000,
    	"description": "How many calls may be made at once; a tenth of perSecond unless given."
    }
  }
}`
