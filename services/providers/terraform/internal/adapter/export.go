package adapter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/locate"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// export reads an external resource, and describes it as a block and a state on which Terraform would plan what
// Setpoint does.
func (a *Adapter) export(
	ctx context.Context, scope *providerv1.Scope, r *providerv1.Resource,
) (exported *exchange.Exported, err error) {
	err = a.withCall(ctx, scope, r, func(c *call) error {
		ext, err := c.find(ctx)
		if err == nil && !ext.exists() {
			err = errors.New("its external resource does not exist")
		}
		if err != nil {
			return err
		}
		plan, err := c.planUpdate(ctx, ext)
		if err != nil {
			return err
		}
		exported, err = c.describeExport(ext, plan)
		return err
	})
	return exported, err
}

func (c *call) describeExport(ext externalResource, plan *plugin.Plan) (*exchange.Exported, error) {
	p := c.kind.Plugin
	out := &exchange.Exported{Type: c.typ.Name, Plugin: p.Name, Version: p.Version, Source: locate.Source(p.Path, p.Name)}
	for _, d := range c.desired.Compare(plan).Differences {
		out.Differences = append(out.Differences, d.GetPath())
	}

	// The plan's configuration also has the current values of what is ignored or not declared. Those might not pass
	// validation, so the block leaves them out and ignores them.
	declared := c.desired.DeclaredConfig(ext.Value)
	config := c.typ.Build(func(m *tfschema.Member) cty.Value {
		planned := plan.Config.GetAttr(m.Name)
		if c.desired.Declared[m.Name] && !c.desired.Ignored.Covers(fieldpath.Key("", m.Field)) {
			return planned
		}
		// An attribute that an import could not read would otherwise get its default.
		unread := ext.Value.GetAttr(m.Name).IsNull() && !plan.Planned.GetAttr(m.Name).IsNull()
		if m.Settable() && !c.desired.Declared[m.Name] && (unread || !planned.RawEquals(declared.GetAttr(m.Name))) {
			out.IgnoreChanges = append(out.IgnoreChanges, m.Name)
		}
		return declared.GetAttr(m.Name)
	})
	for _, path := range c.desired.Ignored {
		out.IgnoreChanges = append(out.IgnoreChanges, traversal(c.typ.Node, path))
	}
	slices.Sort(out.IgnoreChanges)
	out.IgnoreChanges = slices.DeleteFunc(slices.Compact(out.IgnoreChanges), func(s string) bool { return s == "" })

	if err := c.markSecrets(config, out); err != nil {
		return nil, err
	}
	encoded, err := c.encodeRecord(ext)
	if err != nil {
		return nil, err
	}
	r, err := parseRecord(encoded, c.typ.Name)
	if err != nil {
		return nil, err
	}
	out.State = exchange.State{
		SchemaVersion: r.Version, Attributes: r.State, Private: r.Private,
		Identity: r.Identity, IdentitySchemaVersion: r.IdentityVersion,
	}
	if out.Body, err = json.Marshal(body(c.typ.Node, config, true)); err != nil {
		return nil, fmt.Errorf("encode the configuration: %w", err)
	}
	out.Provider, err = json.Marshal(body(p.Schema.Config, c.config, true))
	return out, err
}

// markSecrets finds the strings of a configuration that are secrets or have one in them, and their paths. The elements
// of a set have no paths, so Terraform marks the whole set.
func (c *call) markSecrets(config cty.Value, out *exchange.Exported) error {
	secrets, payloads := c.typ.Secrets(config)
	known := slices.Concat(secrets, payloads, c.secrets, c.credentials)
	isPlain := func(text string) bool { return !exchange.HasSecret(text, known) }
	out.Credentials, out.Sensitive = c.credentials, [][]exchange.PathStep{}
	return cty.Walk(config, func(path cty.Path, v cty.Value) (bool, error) {
		if v.Type() != cty.String && !v.Type().IsSetType() {
			return true, nil
		}
		found := slices.DeleteFunc(tfschema.Strings(v), isPlain)
		if len(found) == 0 {
			return false, nil
		}
		steps, err := stateSteps(path)
		out.Secrets, out.Sensitive = append(out.Secrets, found...), append(out.Sensitive, steps)
		return false, err
	})
}

func stateSteps(path cty.Path) (steps []exchange.PathStep, err error) {
	steps = make([]exchange.PathStep, len(path))
	for i := 0; i < len(path) && err == nil; i++ {
		switch step := path[i].(type) {
		case cty.GetAttrStep:
			steps[i].Type = "get_attr"
			steps[i].Value, err = json.Marshal(step.Name)
		case cty.IndexStep:
			steps[i].Type = "index"
			steps[i].Value, err = ctyjson.Marshal(step.Key, cty.DynamicPseudoType)
		}
	}
	return steps, err
}

// body returns a value as Terraform's JSON syntax has it. Only a block or a nested attribute may omit members.
func body(n *tfschema.Node, v cty.Value, mayOmit bool) any {
	switch {
	case !tfschema.HasValue(v):
		return nil
	case n.Type.IsObjectType():
		object := map[string]any{}
		for _, m := range n.Members {
			if member := v.GetAttr(m.Name); !mayOmit || m.Settable() && !member.RawEquals(m.Absent()) {
				object[m.Name] = body(m.Node, member, m.Structured)
			}
		}
		return object
	case n.Element != nil && n.Type.IsMapType():
		entries := map[string]any{}
		for key, element := range v.Elements() {
			entries[key.AsString()] = body(n.Element, element, mayOmit)
		}
		return entries
	case n.Element != nil:
		elements := []any{}
		for _, element := range v.Elements() {
			elements = append(elements, body(n.Element, element, mayOmit))
		}
		return elements
	default:
		return n.Reveal(v)
	}
}

// traversal returns a manifest's path as an entry of ignore_changes. That cannot name every element of a list, so it
// stops at one that may have several.
func traversal(n *tfschema.Node, path string) (text string) {
	steps, _ := fieldpath.ParsePattern(path) // An invalid path has no steps.
	for _, step := range steps {
		if n.Element != nil && n.Type.IsMapType() {
			return text + "[" + strconv.Quote(step.Key) + "]"
		}
		if n.Element != nil {
			if !n.Single() || !n.Type.IsListType() {
				return text
			}
			text += "[0]"
			if n = n.Element; step.IsIndex {
				continue
			}
		}
		i := slices.IndexFunc(n.Members, func(m *tfschema.Member) bool { return m.Field == step.Key })
		if i < 0 {
			return text
		}
		if text != "" {
			text += "."
		}
		text += n.Members[i].Name
		n = n.Members[i].Node
	}
	return text
}
