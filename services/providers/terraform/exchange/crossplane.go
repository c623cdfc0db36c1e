package exchange

import "github.com/setpoint/setpoint/internal/resource/jsondoc"

// Managed is a record for ConvertRecords that has one of Crossplane's managed resources. Its values have Crossplane's
// names and forms.
type Managed struct {
	ExternalName string `json:"externalName,omitempty"`
	ForProvider  Object `json:"forProvider,omitempty"`
	InitProvider Object `json:"initProvider,omitempty"`
	AtProvider   Object `json:"atProvider,omitempty"`
	// Secrets has the known Secrets that its SecretRefs name, by SecretName. Connection is its connection secret, or nil.
	Secrets    map[string]map[string]string `json:"secrets,omitempty"`
	Connection map[string]string            `json:"connection,omitempty"`
	// Updates says that its manifest will let Setpoint update the external resource.
	Updates bool `json:"updates,omitempty"`
}

// SecretName returns NAMESPACE/NAME for a SecretRef. The namespace is empty if the SecretRef has none.
func SecretName(ref map[string]any) string {
	namespace, _ := ref["namespace"].(string)
	name, _ := ref["name"].(string)
	return namespace + "/" + name
}

// Takeover is the result of a Managed. With a ProviderConfig, the plugin accepts its fields and plans no change.
type Takeover struct {
	// ExternalName has Crossplane's meaning.
	ExternalName string `json:"externalName"`
	// Spec has forProvider, and any initProvider and ignoreFields. A field that has a reference also has its value.
	Spec       Object      `json:"spec"`
	References []Reference `json:"references,omitempty"`
	// AtProvider is what the resource's status will have.
	AtProvider Object `json:"atProvider,omitempty"`
	// MayRecreate says that the spec has all that a create needs, and that the kind is not known to hold data.
	MayRecreate bool     `json:"mayRecreate,omitempty"`
	Notes       []string `json:"notes,omitempty"`
}

// Reference is a field that has a Ref, Refs or a Selector.
type Reference struct {
	// In is the path within the spec of the object that has the field. Ref and Selector are members of that too, or "".
	In       string `json:"in"`
	Field    string `json:"field"`
	Ref      string `json:"ref,omitempty"`
	Selector string `json:"selector,omitempty"`
	// Set says that the order of the field's values means nothing.
	Set bool `json:"set,omitempty"`
	// The field gets Prefix, followed by the value at Path in a resource of Kind.
	Kind   string `json:"kind"`
	Path   string `json:"path"`
	Prefix string `json:"prefix,omitempty"`
}

// Object is a JSON object whose numbers keep their digits.
type Object map[string]any

// UnmarshalJSON implements json.Unmarshaler.
func (o *Object) UnmarshalJSON(text []byte) (err error) {
	*o, err = jsondoc.ParseObject(string(text))
	return err
}
