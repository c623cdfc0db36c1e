package exporter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfstate"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

// oldestVersion is the version of Terraform that the state claims to be from. Any later one reads it.
const oldestVersion = "1.0.0"

type object = map[string]any

// configuration is the content of main.tf.json.
type configuration struct {
	required, resources object
	// providers has the provider blocks of each plugin, and aliases the alias of each, by plugin and settings.
	providers map[string][]object
	aliases   map[[2]string]string
	// variables maps each secret to the name of its variable.
	variables map[string]string
	names     names
}

func files(resources []*resource) (map[string]any, error) {
	c := &configuration{
		required: object{}, resources: object{}, providers: map[string][]object{}, aliases: map[[2]string]string{},
		variables: map[string]string{}, names: names{},
	}
	for _, r := range resources {
		r.name = c.names.reserve(r.Type, r.stored.GetMetadata().GetName())
	}
	state := &tfstate.File{
		Version: tfstate.Version, TerraformVersion: oldestVersion, Serial: 1, Lineage: uuid.NewString(),
		Outputs: map[string]json.RawMessage{},
	}
	for _, r := range resources {
		alias, err := c.add(r, r.dependsOn())
		if err != nil {
			return nil, fmt.Errorf("export %s: %w", r.address(), err)
		}
		state.Resources = append(state.Resources, &tfstate.Resource{
			Mode: tfstate.Managed, Type: r.Type, Name: r.name,
			Provider: tfstate.Provider{Source: r.Source, Alias: alias}.String(),
			Instances: []*tfstate.Instance{
				{State: r.State, Sensitive: r.Sensitive, Dependencies: r.dependsOn()},
			},
		})
	}
	main := object{"terraform": object{"required_providers": c.required}, "provider": c.providers, "resource": c.resources}
	all := map[string]any{ConfigFile: main, StateFile: state}
	if len(c.variables) > 0 {
		declared, values := object{}, object{}
		for secret, name := range c.variables {
			declared[name], values[name] = object{"type": "string", "sensitive": true}, secret
		}
		main["variable"], all[SecretsFile] = declared, values
	}
	return all, nil
}

// add adds a resource's block, and that of its provider. It returns the provider's alias.
func (c *configuration) add(r *resource, dependencies []string) (alias string, err error) {
	required := object{"source": r.Source}
	if r.Version != "" {
		required["version"] = r.Version
	}
	c.required[r.Plugin] = required
	settings := [2]string{r.Plugin, string(r.Provider)}
	alias, known := c.aliases[settings]
	if !known {
		name := cmp.Or(gjson.Get(r.stored.GetSpec(), "providerConfigRef.name").Str, "default")
		if len(c.providers[r.Plugin]) > 0 {
			alias = c.names.reserve("provider "+r.Plugin, name)
		}
		block, err := c.block(r.Provider, slices.Concat(r.Credentials, r.fromSecrets), r.Plugin+"_"+name)
		if err != nil {
			return "", err
		}
		if alias != "" {
			block["alias"] = alias
		}
		c.aliases[settings], c.providers[r.Plugin] = alias, append(c.providers[r.Plugin], block)
	}

	block, err := c.block(r.Body, r.Secrets, r.Type+"_"+r.name)
	if err != nil {
		return "", err
	}
	block["provider"] = strings.TrimSuffix(r.Plugin+"."+alias, ".")
	if len(dependencies) > 0 {
		block["depends_on"] = dependencies
	}
	lifecycle := object{}
	if len(r.IgnoreChanges) > 0 {
		lifecycle["ignore_changes"] = r.IgnoreChanges
	}
	if isKept(r.stored.GetSpec()) {
		lifecycle["prevent_destroy"] = true
	}
	if len(lifecycle) > 0 {
		block["lifecycle"] = lifecycle
	}
	if c.resources[r.Type] == nil {
		c.resources[r.Type] = object{}
	}
	ofType, _ := c.resources[r.Type].(object)
	ofType[r.name] = block
	return alias, nil
}

// isKept reports whether a spec's policies keep its external resource from being deleted.
func isKept(spec string) bool {
	policies := gjson.Get(spec, "managementPolicies")
	mayDelete := !policies.Exists() || slices.ContainsFunc(policies.Array(), func(policy gjson.Result) bool {
		return policy.Str == "*" || policy.Str == "Delete"
	})
	return !mayDelete || gjson.Get(spec, "deletionPolicy").Str == "Orphan"
}

// block returns a body with its strings as templates. The variables for its secrets get names that start with prefix.
func (c *configuration) block(body json.RawMessage, secrets []string, prefix string) (object, error) {
	parsed, err := jsondoc.ParseObject(string(body))
	block, _ := c.template(secrets, parsed, prefix).(object)
	return block, err
}

var templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")

func (c *configuration) template(secrets []string, v any, name string) any {
	switch v := v.(type) {
	case object:
		members := object{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			members[templateEscapes.Replace(key)] = c.template(secrets, v[key], name+"_"+key)
		}
		return members
	case []any:
		for i, element := range v {
			v[i] = c.template(secrets, element, name)
		}
		return v
	case string:
		if !exchange.HasSecret(v, secrets) {
			return templateEscapes.Replace(v)
		}
		if c.variables[v] == "" {
			c.variables[v] = c.names.reserve("variable", name)
		}
		return "${var." + c.variables[v] + "}"
	default:
		return v
	}
}

// names has the names that are taken in each scope.
type names map[[2]string]bool

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// reserve returns a valid name like the wanted one, which nothing else in a scope has.
func (taken names) reserve(scope, wanted string) string {
	base := notInName.ReplaceAllString(wanted, "_")
	if base[0] <= '9' {
		base = "_" + base
	}
	name := base
	for n := 2; taken[[2]string{scope, name}]; n++ {
		name = fmt.Sprint(base, "_", n)
	}
	taken[[2]string{scope, name}] = true
	return name
}
