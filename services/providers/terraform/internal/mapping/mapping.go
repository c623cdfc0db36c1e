// Package mapping reads the files that say what a plugin's schema does not.
// docs/terraform.md describes them. Attributes go by the plugin's own names.
package mapping

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"go.yaml.in/yaml/v3"
)

//go:embed aws.yaml
var aws []byte

// Mapping is all that is known about one plugin.
type Mapping struct {
	// Plugin is what its types start with.
	Plugin       string            `yaml:"plugin"`
	PollInterval time.Duration     `yaml:"pollInterval"`
	Grace        *time.Duration    `yaml:"grace"`
	HoldsData    *bool             `yaml:"holdsData"`
	Environment  map[string]string `yaml:"environment"`
	Config       Config            `yaml:"config"`
	Lift         map[string]Lift   `yaml:"lift"`
	// Omit and Local are as in Type, for every type that has the attribute.
	Local []string        `yaml:"local"`
	Omit  []string        `yaml:"omit"`
	Types map[string]Type `yaml:"types"`
}

// Config is about the plugin's own configuration.
type Config struct {
	Required  *bool    `yaml:"required"`
	Sensitive []string `yaml:"sensitive"`
	// Target lists the settings that say where the configuration leads. If it is nil, their names tell.
	Target []string `yaml:"target"`
	Ask    Ask      `yaml:"ask"`
}

// Ask is how the target says who it is.
type Ask struct {
	DataSource string `yaml:"dataSource"`
	Attribute  string `yaml:"attribute"`
	// Unless is a setting that forbids asking.
	Unless string `yaml:"unless"`
}

// Lift is about a setting that each resource may give for itself.
type Lift struct {
	Description string `yaml:"description"`
	// Global is its value for a Global type, where the ProviderConfig has none.
	Global string `yaml:"global"`
}

// Type is about one resource type.
type Type struct {
	APIVersion string        `yaml:"apiVersion"`
	Kind       string        `yaml:"kind"`
	HoldsData  *bool         `yaml:"holdsData"`
	Timeout    time.Duration `yaml:"timeout"`
	// Name is the attribute that takes the external name.
	Name string `yaml:"name"`
	// DefaultName is an attribute that takes the resource's name at a create, unless it is declared.
	DefaultName string `yaml:"defaultName"`
	// Import is the id of a thing, with {ATTRIBUTE} for the attributes that it is made of.
	Import string `yaml:"import"`
	// NotFound matches the errors of an import that mean that there is no such thing.
	NotFound string `yaml:"notFound"`
	// AbsentWhen has, by attribute, what the text of each matches in an imported thing that is none.
	AbsentWhen map[string]string `yaml:"absentWhen"`
	// Lingers says that an import still finds something once the thing has been deleted.
	Lingers bool `yaml:"lingers"`
	// UpdateNeeds lists attributes of which one must be declared, since an update would otherwise lose what they hold.
	UpdateNeeds []string `yaml:"updateNeeds"`
	// Incarnation is an attribute that tells a thing from another of its name.
	Incarnation string `yaml:"incarnation"`
	// Global says that the type has no lifted settings, and GlobalName that they do not tell its things apart.
	Global     bool `yaml:"global"`
	GlobalName bool `yaml:"globalName"`
	// Omit lists attributes that cannot be declared.
	Omit []string `yaml:"omit"`
	// Local lists attributes that only the plugin knows, such as how to delete.
	Local     []string `yaml:"local"`
	Sensitive []string `yaml:"sensitive"`
	Volatile  []string `yaml:"volatile"`
	// Connection has, by key, further attributes for the connection secret.
	Connection map[string]string `yaml:"connection"`
	Phase      Phase             `yaml:"phase"`

	// BuiltIn says that the entry is Setpoint's own, and so may not fit every version of the plugin.
	BuiltIn bool `yaml:"-"`
}

// Phase lists the values of an attribute under which a thing cannot be used.
type Phase struct {
	Attribute   string   `yaml:"attribute"`
	Creating    []string `yaml:"creating"`
	Deleting    []string `yaml:"deleting"`
	Unavailable []string `yaml:"unavailable"`
}

// Load returns, by plugin, the built-in mappings with the files laid over them. It also
// returns the plugin that each file is for.
func Load(paths []string) (mappings map[string]*Mapping, plugins []string, err error) {
	mappings = map[string]*Mapping{}
	if _, err := add(mappings, aws); err != nil {
		return nil, nil, fmt.Errorf("read the built-in mapping: %w", err)
	}
	for _, m := range mappings {
		for name, t := range m.Types {
			t.BuiltIn = true
			m.Types[name] = t
		}
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		var plugin string
		if err == nil {
			plugin, err = add(mappings, text)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("read the mapping %s: %w", path, err)
		}
		plugins = append(plugins, plugin)
	}
	return mappings, plugins, nil
}

func add(mappings map[string]*Mapping, text []byte) (plugin string, err error) {
	var alone Mapping
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	switch err := decoder.Decode(&alone); {
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case alone.Plugin == "":
		return "", errors.New(`it must say which plugin it is for, as in "plugin: aws"`)
	case !errors.Is(decoder.Decode(&yaml.Node{}), io.EOF):
		return "", errors.New("it has more than one document; give each plugin a file of its own")
	case mappings[alone.Plugin] == nil:
		mappings[alone.Plugin] = &alone
		return alone.Plugin, nil
	default:
		return alone.Plugin, yaml.Unmarshal(text, mappings[alone.Plugin])
	}
}
