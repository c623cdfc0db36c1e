// Package crossplane knows how Crossplane's AWS provider spells the types of hashicorp/aws: their groups and kinds,
// what their external names mean, what their fields may refer to, and its ProviderConfig.
package crossplane

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Plugin is the name of the plugin that this package is for.
const Plugin = "aws"

const (
	clusterDomain    = "aws.upbound.io"
	namespacedDomain = "aws.m.upbound.io"
)

//go:embed *.yaml
var files embed.FS

// tables is the content of all the files. Types are named without the plugin's prefix.
type tables struct {
	// Acronyms are the words that a kind does not spell with just a capital first letter.
	Acronyms []string           `yaml:"acronyms"`
	Services map[string]service `yaml:"services"`
	// Named lists types by the attribute that gets their external name. Imports has the import ids of some.
	Named      map[string][]string  `yaml:"named"`
	Imports    map[string]string    `yaml:"imports"`
	References references           `yaml:"references"`
	Exceptions map[string]exception `yaml:"exceptions"`
	// Global lists the services and the types that need no region.
	Global []string `yaml:"global"`
}

// service lists the types of one API group by their latest cluster-scoped version. The earlier versions are served too.
//
// A kind is the type's name without the words that spell the service or one of its Prefixes, unless Kinds has it.
type service struct {
	V1alpha1 []string          `yaml:"v1alpha1"`
	V1beta1  []string          `yaml:"v1beta1"`
	V1beta2  []string          `yaml:"v1beta2"`
	V1beta3  []string          `yaml:"v1beta3"`
	Prefixes []string          `yaml:"prefixes"`
	Kinds    map[string]string `yaml:"kinds"`
}

// references has TYPE.ATTRIBUTE by the attribute that refers to it.
type references struct {
	Common   map[string]string            `yaml:"common"`
	Services map[string]map[string]string `yaml:"services"`
	Types    map[string]map[string]string `yaml:"types"`
}

type exception struct {
	// NamePrefix and IDPattern are as in providerv1.NameField. The default pattern matches an ARN.
	NamePrefix string `yaml:"namePrefix"`
	IDPattern  string `yaml:"idPattern"`
	// Renamed has the attributes that earlier versions had under another name, by that name.
	Renamed map[string]string `yaml:"renamed"`
	// Generators has the attribute that each switch generates.
	Generators map[string]string `yaml:"generators"`
	// Connection has, by key, attributes for the connection secret.
	Connection map[string]string `yaml:"connection"`
	// Stems has what comes before Ref and Selector for some attributes, and ValuePrefixes what goes before their values.
	Stems         map[string]string `yaml:"stems"`
	ValuePrefixes map[string]string `yaml:"valuePrefixes"`
}

// Table has the types that Crossplane publishes.
type Table struct {
	types      map[string]*Type
	references references
}

// Type is one type that Crossplane publishes.
type Type struct {
	exception
	table               *Table
	name, service, kind string
	versions            []string
	// nameAttribute gets the external name, and importID finds an external resource by it. Both may be "".
	nameAttribute, importID string
	global                  bool
}

// Load reads the table.
func Load() (*Table, error) {
	var all tables
	names, _ := fs.Glob(files, "*.yaml") // The pattern is valid.
	for _, name := range names {
		text, _ := files.ReadFile(name) // It has just been listed.
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		if err := decoder.Decode(&all); err != nil {
			return nil, fmt.Errorf("read the built-in table %s: %w", name, err)
		}
	}
	table := &Table{types: map[string]*Type{}, references: all.References}
	betas := []string{"v1beta1", "v1beta2", "v1beta3"}
	for group, s := range all.Services {
		add := func(names []string, versions ...string) {
			for _, name := range names {
				table.types[name] = &Type{
					exception: all.Exceptions[name], table: table, name: name, service: group, versions: versions,
					kind:   cmp.Or(s.Kinds[name], kindOf(name, group, s.Prefixes, all.Acronyms)),
					global: slices.Contains(all.Global, group) || slices.Contains(all.Global, name),
				}
			}
		}
		add(s.V1alpha1, "v1alpha1")
		add(s.V1beta1, betas[:1]...)
		add(s.V1beta2, betas[:2]...)
		add(s.V1beta3, betas...)
	}
	for attribute, names := range all.Named {
		for _, name := range names {
			t := table.types[name]
			id, listed := all.Imports[name]
			if !listed {
				id = "{" + attribute + "}"
			}
			t.nameAttribute, t.importID = attribute, id
		}
	}
	return table, nil
}

// kindOf turns api_gateway_rest_api, of the service apigateway, into RestAPI.
func kindOf(name, service string, prefixes, acronyms []string) string {
	words := strings.Split(name, "_")
	for n := len(words) - 1; n > 0; n-- {
		if strings.Join(words[:n], "") == service || slices.Contains(prefixes, strings.Join(words[:n], "_")) {
			words = words[n:]
			break
		}
	}
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
		if j := slices.IndexFunc(acronyms, func(acronym string) bool { return strings.EqualFold(acronym, word) }); j >= 0 {
			words[i] = acronyms[j]
		}
	}
	return strings.Join(words, "")
}

// Type returns the entry for a type of the plugin, or nil if Crossplane does not publish it. The table may be nil.
func (t *Table) Type(name string) *Type {
	if t == nil {
		return nil
	}
	return t.types[strings.TrimPrefix(name, Plugin+"_")]
}

// ImportID returns the template of the id by which the external resource with a name is imported, or "" if the type has
// no such name or no such id.
func (t *Type) ImportID() string { return t.importID }

// Global reports whether a manifest of the type has no region in Crossplane.
func (t *Type) Global() bool { return t.global }

// names returns the type's cluster-scoped names, and its namespaced one.
func (t *Type) names() (names []*providerv1.OtherName) {
	for _, version := range t.versions {
		names = append(names, &providerv1.OtherName{
			ApiVersion: manifest.APIVersion(t.service+"."+clusterDomain, version), Kind: t.kind,
		})
	}
	return append(names, &providerv1.OtherName{
		ApiVersion: manifest.APIVersion(t.service+"."+namespacedDomain, t.versions[0]), Kind: t.kind,
		PrefersClusterConfig: true,
	})
}

// CompleteID fills in the words $partition, $region and $account of an import id, whose attributes have been filled in.
// It returns "" if the id needs an account and that is not known.
func CompleteID(id, account, region string) string {
	if account == "" && strings.Contains(id, "$account") {
		return ""
	}
	partition := "aws"
	for _, other := range []string{"cn", "us-gov"} {
		if strings.HasPrefix(region, other+"-") {
			partition += "-" + other
		}
	}
	// The path of a policy starts with a slash.
	return strings.NewReplacer("$partition", partition, "$region", region, "$account", account, "policy//", "policy/").
		Replace(id)
}
