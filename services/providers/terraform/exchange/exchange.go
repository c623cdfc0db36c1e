// Package exchange defines the documents that the bridge and the commands `import` and `export` send each other through
// ConvertRecords and ExportRecords. Values in them have the plugin's own names and forms, except for Crossplane's.
package exchange

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Description describes a kind.
type Description struct {
	// Type is the schema of the resource type, and Config that of the plugin's provider block.
	Type   *Node `json:"type"`
	Config *Node `json:"config"`
	// ConfigAPIVersion is the apiVersion of the ProviderConfig, and ConfigOptional says that a resource needs none.
	ConfigAPIVersion string `json:"configApiVersion"`
	ConfigOptional   bool   `json:"configOptional,omitempty"`
	// Lifted has the settings that each resource may override. Defaults is the setting whose values the plugin adds to
	// every resource, or "".
	Lifted   []string `json:"lifted,omitempty"`
	Defaults string   `json:"defaults,omitempty"`
	// Name is the attribute that takes the external name, and so is not in forProvider. Identity has the attributes that
	// forProvider must have, because they say where the external resource is.
	Name     string   `json:"name,omitempty"`
	Identity []string `json:"identity,omitempty"`
	// KnownToHoldData says that an external resource which vanishes should be restored, and not created again.
	KnownToHoldData bool `json:"knownToHoldData,omitempty"`
}

// Node describes a value. One with neither Members nor an Element is a primitive, has a dynamic type, or is nested
// deeply and has no value in any of the records that were converted.
type Node struct {
	Members []*Member `json:"members,omitempty"`
	Element *Node     `json:"element,omitempty"`
	// Set says that the elements have no order. Dynamic says that a state has the value together with its type.
	Set     bool `json:"set,omitempty"`
	Dynamic bool `json:"dynamic,omitempty"`
	// Primitive is "string", "number" or "bool" for a value of such a type.
	Primitive string `json:"primitive,omitempty"`
}

// Coerce converts a string, a json.Number or a bool to the node's primitive type, as Terraform does with what a
// configuration sets. It returns any other value unchanged.
func (n *Node) Coerce(v any) any {
	text, isText := v.(string)
	switch {
	case v == nil:
		return nil
	case n.Primitive == "string":
		return fmt.Sprint(v)
	case n.Primitive == "bool" && (text == "true" || text == "false"):
		return text == "true"
	case n.Primitive == "number" && isText && json.Unmarshal([]byte(text), new(float64)) == nil:
		return json.Number(text)
	default:
		return v
	}
}

// Member is an attribute or a block.
type Member struct {
	Node
	// Name is the plugin's name, and Field the manifest's.
	Name  string `json:"name"`
	Field string `json:"field"`

	Settable bool `json:"settable,omitempty"`
	Required bool `json:"required,omitempty"`
	Block    bool `json:"block,omitempty"`
	// A Secret member must come from a Secret, and a Hidden one is not in the status. Payload says that it is hidden
	// only because some of its values may be secrets.
	Secret    bool `json:"secret,omitempty"`
	Hidden    bool `json:"hidden,omitempty"`
	Payload   bool `json:"payload,omitempty"`
	WriteOnly bool `json:"writeOnly,omitempty"`
}

// Member returns the member with a plugin's name, or nil. The node may be nil.
func (n *Node) Member(name string) *Member {
	if n == nil {
		return nil
	}
	for _, m := range n.Members {
		if m.Name == name {
			return m
		}
	}
	return nil
}

// State is the plugin's state of one external resource, with the keys that a state file has for it.
type State struct {
	SchemaVersion         int64           `json:"schema_version"`
	Attributes            json.RawMessage `json:"attributes,omitempty"`
	Private               []byte          `json:"private,omitempty"`
	IdentitySchemaVersion int64           `json:"identity_schema_version,omitempty"`
	Identity              json.RawMessage `json:"identity,omitempty"`
}

// PathStep is a step of a path into a state's attributes.
type PathStep struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// String returns the attribute's name, the map's key or the list's index.
func (s PathStep) String() string {
	value := s.Value
	if s.Type == "index" {
		var key struct{ Value json.RawMessage }
		_ = json.Unmarshal(value, &key) // A step that cannot be read leads nowhere.
		value = key.Value
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// Import is a record for ConvertRecords.
type Import struct {
	State
	// Address is unique to the record. It names an external resource that has no id.
	Address string `json:"address"`
	// Secrets has the values that the state marks as sensitive.
	Secrets []string `json:"secrets,omitempty"`
	// FindLeast asks for Imported.Least.
	FindLeast bool `json:"findLeast,omitempty"`
	// Crossplane, if set, takes the place of State, and the result is a Takeover.
	Crossplane *Managed `json:"crossplane,omitempty"`
}

// Imported is the result of an Import.
type Imported struct {
	// NeedsConfig says that the record must be converted again with a ProviderConfig. Only Settings is set then.
	NeedsConfig bool `json:"needsConfig,omitempty"`
	// Settings has what the state shows of the provider block, such as a region or default tags.
	Settings map[string]any `json:"settings,omitempty"`

	ExternalName string `json:"externalName,omitempty"`
	// Attributes is set if the plugin has upgraded the state.
	Attributes json.RawMessage `json:"attributes,omitempty"`
	// Withheld has the attributes that the status will lack although they are not hidden, or that change by themselves.
	Withheld []string `json:"withheld,omitempty"`
	// Least is the least configuration that the plugin accepts and plans as unchanged.
	Least json.RawMessage `json:"least,omitempty"`
	// Refusal is set if the plugin accepts none. It says what is wrong with Least, which is then the closest.
	Refusal string `json:"refusal,omitempty"`
}

// Exported is a resource as ExportRecords returns it.
type Exported struct {
	State State  `json:"state"`
	Type  string `json:"type"`
	// Plugin is the prefix of the plugin's types. Source is its address, with a host, and Version is "" if unknown.
	Plugin  string `json:"plugin"`
	Source  string `json:"source"`
	Version string `json:"version,omitempty"`
	// Provider and Body are the contents of the provider block and of the resource block. Their strings are plain
	// values, not templates.
	Provider json.RawMessage `json:"provider"`
	Body     json.RawMessage `json:"body"`
	// IgnoreChanges has the attributes that Setpoint leaves alone and Terraform would not, as expressions.
	IgnoreChanges []string `json:"ignoreChanges,omitempty"`
	// Secrets has the strings in Body that are not to be shown, and Credentials those in Provider.
	Secrets     []string `json:"secrets,omitempty"`
	Credentials []string `json:"credentials,omitempty"`
	// Sensitive has the paths that Terraform marks if the Secrets come from sensitive variables. It plans an update
	// unless the state has the same.
	Sensitive [][]PathStep `json:"sensitive"`
	// Differences has the fields in which the external resource does not match the spec.
	Differences []string `json:"differences,omitempty"`
}

// MinSecretBytes is the length from which a secret is looked for in other values. A shorter one may be there by chance.
const MinSecretBytes = 8

// HasSecret reports whether a text is one of some secrets, or has one in it that is too long to be there by chance.
func HasSecret(text string, secrets []string) bool {
	return text != "" && slices.ContainsFunc(secrets, func(secret string) bool {
		return text == secret || len(secret) >= MinSecretBytes && strings.Contains(text, secret)
	})
}
