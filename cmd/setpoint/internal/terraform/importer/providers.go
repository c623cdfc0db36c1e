package importer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfstate"
	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

const defaultConfig = "default"

// providerConfig is the ProviderConfig for one provider block.
type providerConfig struct {
	*exchange.Description
	name    string
	address string
	// spec is nil if the plugin needs no ProviderConfig.
	spec map[string]any
	// secretValues has the block's credentials, by the keys of the Secret that spec refers to.
	secretValues map[string]string
	// stored says that it exists, and imported that an import of this state has made it or is to.
	stored, imported bool
	// used says that an imported instance needs it.
	used bool
	// notes are about a ProviderConfig that is made.
	notes []string
}

func (c *providerConfig) kindName() string {
	group, _ := manifest.SplitAPIVersion(c.ConfigAPIVersion)
	return "providerconfig." + group
}

func (c *providerConfig) plugin() string {
	plugin, _, _ := strings.Cut(c.ConfigAPIVersion, ".")
	return plugin
}

func (c *providerConfig) shortName() string { return "providerconfig." + c.plugin() + "/" + c.name }

func (c *providerConfig) secretName() string { return c.name + "." + c.plugin() + ".credentials" }

// chooseProviderConfigs gives each provider block a ProviderConfig. An existing one is never changed, because that
// would change the resources that use it.
func (im *importer) chooseProviderConfigs(ctx context.Context) error {
	importable := slices.DeleteFunc(slices.Clone(im.instances), func(in *instance) bool { return !in.canBeImported() })
	// known has the ProviderConfigs that exist and those that have been chosen, by their kind and then by name.
	known := map[string]map[string]*providerConfig{}
	for _, users := range takeover.Groups(importable, func(in *instance) string { return in.Provider.String() }) {
		c := &providerConfig{Description: &users[0].kind.Description, address: users[0].Provider.String()}
		if known[c.kindName()] == nil {
			existing, err := im.existingConfigs(ctx, c)
			if err != nil {
				return err
			}
			known[c.kindName()] = existing
		}
		c = im.choose(c, users, known[c.kindName()])
		if !slices.Contains(im.providerConfigs, c) {
			im.providerConfigs = append(im.providerConfigs, c)
		}
		for _, in := range users {
			in.providerConfig = c
		}
	}
	return nil
}

func (im *importer) existingConfigs(ctx context.Context, like *providerConfig) (map[string]*providerConfig, error) {
	listed, err := im.list(ctx, like.kindName())
	byName := map[string]*providerConfig{}
	for _, r := range listed {
		c := &providerConfig{
			Description: like.Description, name: r.GetMetadata().GetName(), stored: true, imported: im.owns(r),
			address: addressOf(r),
		}
		c.spec, _ = jsondoc.ParseObject(r.GetSpec()) // The server has encoded it.
		byName[c.name] = c
	}
	return byName, err
}

// choose returns the ProviderConfig that an earlier import has made for a block, or else the first with a name for the
// block that has its settings, or else c as a new one.
func (im *importer) choose(c *providerConfig, users []*instance, known map[string]*providerConfig) *providerConfig {
	for _, name := range slices.Sorted(maps.Keys(known)) {
		if earlier := known[name]; earlier.stored && earlier.imported && earlier.address == c.address {
			return earlier
		}
	}
	p := users[0].Provider
	settings := im.settings(p, users, c)
	base := defaultConfig
	if p.Alias != "" || len(p.Module) > 0 {
		base = nameOf(p.Module, p.Alias, p.Key)
	}
	for n := 0; ; n++ {
		c.name = base
		if n > 0 {
			// These are terraform, terraform-2 and so on, after any alias.
			c.name = strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(base, "-terraform-", n), defaultConfig+"-"), "-1")
		}
		c.secretValues, c.notes = map[string]string{}, nil
		c.spec, _ = c.convert(c.Config, settings, place{}).(map[string]any)
		existing := known[c.name]
		if existing == nil {
			break
		}
		if c.isMetBy(existing) {
			return existing
		}
	}
	known[c.name] = c
	if c.name == defaultConfig && c.ConfigOptional && len(c.spec) == 0 {
		c.spec, c.stored = nil, true
		return c
	}
	c.imported = true
	if !c.inherit(known[defaultConfig]) && len(c.secretValues) == 0 && !c.ConfigOptional {
		c.notes = append(c.notes, "it has no credentials; unless the bridge has its own, add them from a Secret, "+
			"in "+takeover.ProvidersFile+" too")
	}
	return c
}

// settings returns what a provider block sets, with what the state shows where that is not known.
func (im *importer) settings(p tfstate.Provider, users []*instance, c *providerConfig) map[string]any {
	settings := map[string]any{}
	block := im.config.Provider(p)
	if block != nil {
		given, actual := im.evaluator.evaluate(block, p.Module, p.Key, c.Config)
		settings, _ = im.markSecrets(actual, given).(map[string]any)
	}
	implied := map[string]any{}
	for _, in := range users {
		implied, _ = merged(implied, in.converted.Settings).(map[string]any)
	}
	for name, value := range implied {
		if settings[name] == nil || hasUnknown(settings[name]) {
			settings[name] = value
		}
	}
	return settings
}

// secretSetting is a setting that has a sensitive value in it, whatever its name.
type secretSetting string

// markSecrets returns the actual value of a setting with its sensitive strings as secretSettings. One whose origin is
// not known counts as sensitive.
func (im *importer) markSecrets(actual, given any) any {
	switch actual := actual.(type) {
	case map[string]any:
		members, _ := given.(map[string]any)
		for name, member := range actual {
			actual[name] = im.markSecrets(member, members[name])
		}
	case []any:
		elements, _ := given.([]any)
		for i, element := range elements {
			actual[i] = im.markSecrets(actual[i], element)
		}
	case string:
		if isUnknown(given) || im.comesFromSecret(given) {
			return secretSetting(actual)
		}
	}
	return actual
}

// merged returns a JSON value with the members that only another has added to it, at any depth.
func merged(v, other any) any {
	switch v := v.(type) {
	case nil:
		return other
	case map[string]any:
		more, _ := other.(map[string]any)
		for name, member := range more {
			v[name] = merged(v[name], member)
		}
	case []any:
		if more, _ := other.([]any); len(v) == 1 && len(more) == 1 {
			v[0] = merged(v[0], more[0])
		}
	}
	return v
}

func hasUnknown(v any) bool {
	object, _ := v.(map[string]any)
	list, _ := v.([]any)
	return isUnknown(v) || slices.ContainsFunc(slices.AppendSeq(slices.Clip(list), maps.Values(object)), hasUnknown)
}

// convert returns a setting as a manifest has it, and moves its credentials to secretValues.
func (c *providerConfig) convert(n *exchange.Node, v any, at place) any {
	switch v := v.(type) {
	case map[string]any:
		object := map[string]any{}
		for name, member := range v {
			inner, field, innerAt := cmp.Or(n.Element, &exchange.Node{}), name, at.element(name)
			if m := n.Member(name); m != nil {
				inner, field, innerAt = &m.Node, m.Field, at.member(m)
			}
			if converted := c.convert(inner, member, innerAt); converted != nil {
				object[field] = converted
			}
		}
		return object
	case []any:
		list := []any{}
		for i, element := range v {
			if converted := c.convert(cmp.Or(n.Element, n), element, at.element(strconv.Itoa(i))); converted != nil {
				list = append(list, converted)
			}
		}
		return list
	}
	if isUnknown(v) {
		c.notes = append(c.notes, fmt.Sprintf("the value of %s is not known, so it is not set from the block", at))
		return nil
	}
	secret, isSecret := v.(secretSetting)
	if isSecret {
		v = string(secret)
	}
	v = n.Coerce(v)
	if text, isText := v.(string); isText && (isSecret || at.hidden || mask.URLs(text) != text) {
		c.secretValues[secretKey(at.fields)] = text
		return fromSecret(c.secretName(), secretKey(at.fields))
	}
	return v
}

// isMetBy reports whether an existing ProviderConfig has the settings of c, and adds no other defaults to a resource.
// Credentials cannot be compared, so none meets a block that has its own.
func (c *providerConfig) isMetBy(existing *providerConfig) bool {
	for field, setting := range existing.spec {
		mustMatch := field == c.fieldOf(c.Defaults) || !existing.lends(field)
		if mustMatch && !hasSettings(c.spec[field], setting) {
			return false
		}
	}
	return len(c.secretValues) == 0 && hasSettings(existing.spec, c.spec)
}

// lends reports whether a field of an existing ProviderConfig may stand for what Terraform had from its environment.
// That is any field of one that a person has written, but only the credentials that were added to an imported one. Its
// other settings, such as a role to assume, belong to its own provider block.
func (c *providerConfig) lends(field string) bool {
	reference, _ := c.spec[field].(map[string]any)
	return c.address == "" || slices.Contains(manifest.OwnConfigFields(), field) ||
		reference["$from"] != nil && reference["$from"] != "secret/"+c.secretName()
}

func (c *providerConfig) fieldOf(setting string) string {
	if m := c.Config.Member(setting); m != nil {
		return m.Field
	}
	return ""
}

// hasSettings reports whether part of a spec has all that is wanted. A list of one may be written as its element.
func hasSettings(has, wanted any) bool {
	has, wanted = withoutList(has), withoutList(wanted)
	object, isObject := wanted.(map[string]any)
	if !isObject {
		return wanted == nil || jsondoc.Text(has) == jsondoc.Text(wanted)
	}
	if object["$from"] != nil {
		return has != nil
	}
	members, _ := has.(map[string]any)
	for name, member := range object {
		if !hasSettings(members[name], member) {
			return false
		}
	}
	return true
}

func withoutList(v any) any {
	if list, _ := v.([]any); len(list) == 1 {
		return list[0]
	}
	return v
}

// inherit gives a new ProviderConfig the settings that it lacks and that the default one has, since Terraform may
// have had those from its environment. It takes nothing from one that may lead to another target, and reports whether
// it has taken anything.
func (c *providerConfig) inherit(from *providerConfig) bool {
	if from == nil || from == c || !from.stored || from.imported || len(c.secretValues) > 0 {
		return false
	}
	var inherited []string
	for _, m := range c.Config.Members {
		own, other := c.spec[m.Field], from.spec[m.Field]
		switch {
		case other == nil || m.Name == c.Defaults || strings.Contains(jsondoc.Text(other), mask.Placeholder):
		case own == nil && !from.lends(m.Field):
		case own == nil:
			inherited = append(inherited, m.Field)
		case !slices.Contains(c.Lifted, m.Name) && !hasSettings(other, own) && !hasSettings(own, other):
			return false
		}
	}
	for _, field := range inherited {
		c.spec[field] = from.spec[field]
	}
	if len(inherited) > 0 {
		c.notes = append(c.notes, "it takes "+strings.Join(inherited, ", ")+" from "+from.shortName())
	}
	return len(inherited) > 0
}

// storeProviderConfig stores a new ProviderConfig with its Secret.
func (im *importer) storeProviderConfig(ctx context.Context, c *providerConfig) error {
	if c.stored {
		return nil
	}
	r, err := takeover.ResourceOf(im.configManifest(c))
	if err != nil {
		return err
	}
	request := &apiv1.ApplyRequest{Resources: []*apiv1.Resource{r}}
	if len(c.secretValues) > 0 {
		if err := im.refuseOthersSecrets(ctx, map[string]bool{c.secretName(): true}); err != nil {
			return err
		}
		request.Resources = append(request.Resources, im.secret(c.secretName(), c.secretValues))
	}
	if _, err := takeover.Apply(ctx, im.client, request); err != nil {
		return err
	}
	c.stored = true
	for _, note := range c.notes {
		im.note(c.shortName(), "%s", note)
	}
	return nil
}
