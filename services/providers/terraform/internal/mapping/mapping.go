// Package mapping reads mapping files, which add information that a plugin's schema lacks.
// docs/reference/terraform.md describes them. They refer to attributes by the plugin's own names.
package mapping

import (
	"strings"
	"time"
)

// Mapping is the mapping of one plugin.
type Mapping struct {
	// Plugin is the prefix of the plugin's resource types, such as "aws".
	Plugin       string            `yaml:"plugin"`
	PollInterval time.Duration     `yaml:"pollInterval"`
	Grace        *time.Duration    `yaml:"grace"`
	HoldsData    *bool             `yaml:"holdsData"`
	Environment  map[string]string `yaml:"environment"`
	Config       Config            `yaml:"config"`
	Lift         map[string]Lift   `yaml:"lift"`
	// RefusesDuplicates is as in Type, for every type that matches no pattern in Overwrites.
	RefusesDuplicates bool `yaml:"refusesDuplicates"`
	// Overwrites has patterns of the types whose create can take over or overwrite what exists,
	// whether or not their attributes look like names.
	Overwrites []string `yaml:"overwrites"`
	// PartialUpdates says that an update leaves alone the secrets that are not declared.
	PartialUpdates bool `yaml:"partialUpdates"`
	// StateOnly says that what the plugin makes exists only in its state, so a lost create has left nothing behind.
	StateOnly bool `yaml:"stateOnly"`
	// Omit, Local, Masked and Shown are as in Type, for every type that has the attribute.
	Local  []string        `yaml:"local"`
	Omit   []string        `yaml:"omit"`
	Masked []string        `yaml:"masked"`
	Shown  []string        `yaml:"shown"`
	Types  map[string]Type `yaml:"types"`

	DataSources []DataSources `yaml:"dataSources"`
}

// DataSources is the mapping of some data sources.
type DataSources struct {
	// Names has patterns of their names.
	Names []string `yaml:"names"`
	// Global says that they can be read without a value for the lifted settings.
	Global bool `yaml:"global"`
	// Masked and Shown are as in Type.
	Masked []string `yaml:"masked"`
	Shown  []string `yaml:"shown"`
}

// Config describes the plugin's own configuration.
type Config struct {
	Required  *bool    `yaml:"required"`
	Sensitive []string `yaml:"sensitive"`
	// Target lists the settings that identify the target. If it is nil, they are guessed from their names.
	Target []string `yaml:"target"`
	Ask    Ask      `yaml:"ask"`
	// SingleTenant says that the same settings lead to the same external resources, whatever the credentials.
	SingleTenant bool     `yaml:"singleTenant"`
	Defaults     Defaults `yaml:"defaults"`
}

// Defaults describes a setting whose entries the plugin adds to every resource, as it does default tags.
type Defaults struct {
	// Setting is BLOCK.ATTRIBUTE.
	Setting string `yaml:"setting"`
	// Own is the attribute with a resource's own entries, and All the one that also has those of the setting.
	Own string `yaml:"own"`
	All string `yaml:"all"`
}

// Ask names a data source that returns the target's account.
type Ask struct {
	DataSource string `yaml:"dataSource"`
	Attribute  string `yaml:"attribute"`
	// Unless is a boolean setting that disables the query.
	Unless string `yaml:"unless"`
}

// Lift describes a setting of the plugin that each resource may override in forProvider.
type Lift struct {
	Description string `yaml:"description"`
	// Global is its value for a Global type, where the ProviderConfig has none.
	Global string `yaml:"global"`
	// InState has a pattern for each attribute that shows the setting's value, as the pattern's first group.
	InState map[string]string `yaml:"inState"`
}

// Type is the mapping of one resource type.
type Type struct {
	APIVersion string        `yaml:"apiVersion"`
	Kind       string        `yaml:"kind"`
	HoldsData  *bool         `yaml:"holdsData"`
	Timeout    time.Duration `yaml:"timeout"`
	// Name is the attribute that takes the external name.
	Name string `yaml:"name"`
	// DefaultName is an attribute that takes the resource's name at a create, unless it is declared.
	DefaultName string `yaml:"defaultName"`
	// Import is the template of the import id, with {ATTRIBUTE} for each attribute's value.
	Import string `yaml:"import"`
	// NotFound matches the import errors that mean that the external resource does not exist.
	NotFound string `yaml:"notFound"`
	// AbsentWhen has a pattern for each of some attributes. An imported state that matches them all counts as absent.
	AbsentWhen map[string]string `yaml:"absentWhen"`
	// DefaultWhen is like AbsentWhen, for the setting that the target gives every new container. It applies only in a
	// container that Setpoint has created.
	DefaultWhen map[string]string `yaml:"defaultWhen"`
	// Lingers says that an import still succeeds after the external resource has been deleted.
	Lingers bool `yaml:"lingers"`
	// UpdateNeeds lists attributes of which one must be declared, since an update would otherwise lose what they hold.
	UpdateNeeds []string `yaml:"updateNeeds"`
	// Incarnation is an attribute that distinguishes an external resource from an earlier or later one of the same name.
	Incarnation string `yaml:"incarnation"`
	// Global says that the type has no lifted settings. GlobalName says that it has them, but that its names are unique
	// across all their values.
	Global     bool `yaml:"global"`
	GlobalName bool `yaml:"globalName"`
	// Omit lists attributes that cannot be declared.
	Omit []string `yaml:"omit"`
	// Local lists attributes that the target does not store, such as the options of a delete.
	Local     []string `yaml:"local"`
	Sensitive []string `yaml:"sensitive"`
	Volatile  []string `yaml:"volatile"`
	// Connection has, by key, further attributes for the connection secret.
	Connection map[string]string `yaml:"connection"`
	Phase      Phase             `yaml:"phase"`

	// RefusesDuplicates says that a create cannot take over or overwrite what exists.
	RefusesDuplicates *bool `yaml:"refusesDuplicates"`
	// Lookup says how to find the external resource that a spec names, for a type whose external name the plugin chooses.
	Lookup *Lookup `yaml:"lookup"`
	// Masked lists attributes, at any depth, that may hold secrets, and Shown those that only seem to.
	Masked []string `yaml:"masked"`
	Shown  []string `yaml:"shown"`
	// Trims lists attributes that remove stored data when they get a lower number or fewer elements.
	Trims []string `yaml:"trims"`
	// Expires describes the rules by which the target discards stored data. If it is nil rather than
	// empty, the type's name is used to guess whether it has any.
	Expires []Expiry `yaml:"expires"`
	// Advances has the paths of the versions and amounts that the target raises by itself. Each maps to the path of the
	// switch that allows this, or to "" if it is always allowed.
	Advances map[string]string `yaml:"advances"`
	// Content is for a type that stores content, such as an object or a secret, which an update replaces.
	Content Content `yaml:"content"`

	// BuiltIn is set for the entries that ship with Setpoint, which may not fit every version of the plugin.
	BuiltIn bool `yaml:"-"`
}

// Lookup finds an existing external resource by Import, Read or DataSource. With none of them, it only defines the
// name.
type Lookup struct {
	// Import is the id to import, with {ATTRIBUTE} for values. A part in square brackets is left out if it lacks one.
	Import string `yaml:"import"`
	// Read is like Import, and is the id of a state that has only the Names and is then read.
	Read string `yaml:"read"`
	// DataSource takes the Names as its arguments, and returns the id, or else the attributes in Import.
	DataSource string `yaml:"dataSource"`
	// Names lists the attributes that name an external resource. By default they are those of the id.
	Names []string `yaml:"names"`
	// NoImport says that the type has no import, and that its id does not identify an external resource.
	NoImport bool `yaml:"noImport"`
	// NotFound and AbsentWhen are as in Type.
	NotFound   string            `yaml:"notFound"`
	AbsentWhen map[string]string `yaml:"absentWhen"`
	// Unless is like AbsentWhen, and matches the specs that cannot be looked up in this way.
	Unless map[string]string `yaml:"unless"`
	// FreeIfEmpty is for a lookup that has only Names. It shows that a name is free, but cannot return what has it.
	FreeIfEmpty *Probe `yaml:"freeIfEmpty"`

	// BuiltIn is as in Type. A user's entry inherits such a lookup.
	BuiltIn bool `yaml:"-"`
}

// Phase lists the values of an attribute in which an external resource is not ready for use.
type Phase struct {
	Attribute   string   `yaml:"attribute"`
	Creating    []string `yaml:"creating"`
	Deleting    []string `yaml:"deleting"`
	Unavailable []string `yaml:"unavailable"`
}

// Expiry describes one sort of rule by which a target discards stored data. Its paths are names joined by dots,
// and lead through lists and into JSON text. All but Rules start at a rule.
type Expiry struct {
	// Rules is the path of the rules. Without it, the external resource itself is the one rule.
	Rules string `yaml:"rules"`
	// When has a pattern for each of some paths. A rule is enabled if it matches them all.
	When map[string]string `yaml:"when"`
	// Scope has the paths of the conditions that select the data.
	Scope []string `yaml:"scope"`
	// Limits has the paths of the amounts or dates that keep less data when they are lower. A rule without the first one
	// is disabled.
	Limits []string `yaml:"limits"`
	// Priority is the path of a rule's rank, where only the first rule that selects some data applies to it.
	Priority string `yaml:"priority"`
	// UnlessEmpty shows that there is no data yet, so that a create of such a rule removes none.
	UnlessEmpty *Probe `yaml:"unlessEmpty"`

	// BuiltIn is as in Lookup.
	BuiltIn bool `yaml:"-"`
}

// Attribute returns the top-level attribute that has the rules, or "" if none is named.
func (e Expiry) Attribute() string {
	path := e.Rules
	if path == "" && len(e.Limits) > 0 {
		path = e.Limits[0]
	}
	if path == "" && len(e.Scope) > 0 {
		path = e.Scope[0]
	}
	name, _, _ := strings.Cut(path, ".")
	return name
}

// Content says how to tell that an update would replace what someone else has written.
type Content struct {
	// Attribute has the content itself, for a type whose plugin reads it back. Other types need a Fingerprint.
	Attribute string `yaml:"attribute"`
	// Fingerprint is an attribute that changes with the content, or ATTRIBUTE.KEY for such a value in a map.
	Fingerprint string `yaml:"fingerprint"`
	// UnreadIf is a boolean attribute that keeps the plugin from reading either of those.
	UnreadIf string `yaml:"unreadIf"`
	// KeptBy lists the attributes that can change without an upload.
	KeptBy []string `yaml:"keptBy"`
}

// Probe asks a data source whether another external resource, such as a bucket, is empty.
type Probe struct {
	DataSource string `yaml:"dataSource"`
	// Arguments are those of the data source. Each is a constant, or {ATTRIBUTE} for a value of the resource.
	Arguments map[string]string `yaml:"arguments"`
	// Attribute is the result that has no value, or no elements, if the external resource is empty.
	Attribute string `yaml:"attribute"`
	// NotFound matches the errors that mean the same.
	NotFound string `yaml:"notFound"`
}
