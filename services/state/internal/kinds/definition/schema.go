package definition

import "github.com/setpoint/setpoint/services/state/internal/model/catalog"

const specSchema = `{
  "type": "object",
  "additionalProperties": false,
  "required": ["apiVersion", "kind"],
  "properties": {
    "apiVersion": {
      "type": "string",
      "description": "The new kind's group and version, as in example.com/v1. The definition is named PLURAL.GROUP."
    },
    "kind": {"type": "string", "description": "The new kind's name, as in RedisCluster."},
    "description": {"type": "string", "description": "What setpoint explain says about the kind."},
    "schema": {
      "type": "object",
      "description": "The JSON Schema of spec. Its defaults are filled in. ` +
	`An object that lists properties has no others, unless it says so."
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
    "children": {
      "type": "array", "maxItems": 100, "description": "The kinds that a resource may own.",
      "items": ` + catalog.KindNameSchema + `
    },
    "related": {
      "type": "array", "maxItems": 100,
      "description": "The kinds of the other resources that its controller may read.",
      "items": ` + catalog.KindNameSchema + `
    },
    "controller": {
      "type": "object", "additionalProperties": false, "required": ["provider"],
      "description": "What turns a resource into its children. ` +
	`Without it, a client of the API acts on the resources and reports their status.",
      "properties": {
        "provider": {"type": "string", "description": "The name of a Provider, such as compose."},
        "config": {"type": "object", "description": "What that provider needs to know."}
      }
    }
  }
}`
