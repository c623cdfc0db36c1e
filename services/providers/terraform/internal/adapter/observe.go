package adapter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/change"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

var invalidKeyCharacter = regexp.MustCompile(`[^A-Za-z0-9_.-]`)

// Observe reads an external resource, and plans the changes that would make it match the spec.
func (a *Adapter) Observe(
	ctx context.Context, scope *providerv1.Scope, r *providerv1.Resource,
) (seen *providerv1.Observation, err error) {
	observe := func(c *call) (err error) {
		if err = c.session.reads.Acquire(ctx, 1); err == nil {
			defer c.session.reads.Release(1)
			seen, err = c.observe(ctx)
			for _, d := range slices.Concat(seen.GetDifferences(), seen.GetConsequences(), seen.GetNotReset()) {
				c.hideSecrets(d)
			}
		}
		return err
	}
	// The process may have died while it was idle, or crashed during a call for another resource.
	err = a.withCall(ctx, scope, r, observe)
	if errors.Is(err, plugin.ErrExited) {
		err = a.withCall(ctx, scope, r, observe)
	}
	return seen, err
}

func (c *call) observe(ctx context.Context) (*providerv1.Observation, error) {
	if c.kind.Data {
		return c.observeData(ctx)
	}
	ext, err := c.find(ctx)
	if err != nil {
		return nil, err
	}
	seen := &providerv1.Observation{Target: c.session.target}
	if !ext.exists() {
		found, err := c.observeAbsent(ctx, seen)
		if err != nil || !found.exists() {
			return seen, c.recordRefusal(ctx, seen, err)
		}
		ext = found.externalResource
		seen = &providerv1.Observation{
			Target: c.session.target, ExternalName: found.id, IdentityWhenAbsent: seen.GetIdentity(),
		}
		if c.id, err = c.kind.ImportID(c.typ, found.id, c.desired.Config); err != nil {
			return nil, err
		}
	}
	if c.named != nil && seen.GetExternalName() == "" {
		seen.ExternalName = c.named.ExternalName
	}
	seen.Exists = true
	c.collectSecretFields(ext)
	c.learnNaming(ext)
	seen.Identity, seen.Parts = c.identity(ext)
	if seen.Loss = c.lossOfDelete(ext); len(c.secretPaths) > 0 {
		seen.Loss = c.mask(seen.GetLoss())
	}
	c.describe(seen, ext)
	if err := c.recordRefusal(ctx, seen, c.compare(ctx, seen, ext)); err != nil {
		return nil, err
	}
	if c.hasDeclaredContent() {
		ext.uploaded = c.fingerprint(ext)
	}
	record, err := c.encodeRecord(ext)
	if err != nil {
		return nil, err
	}
	// The state that was read with the earlier credentials stays until this one matches the spec.
	inDoubt := ext.maybeOtherAccount && (!c.compared || len(c.differences) > 0)
	if !inDoubt && !bytes.Equal(record, c.resource.GetPrivateState()) {
		seen.PrivateState = record
	}
	if c.resource.GetClaim() != "" && seen.GetRefusal() == "" && len(seen.GetDifferences()) == 0 {
		seen.LateInit = c.lateInit(ctx, ext)
	}
	return seen, nil
}

// observeAbsent plans a create, and returns what it would collide with. If it returns an error, the create must not be
// sent.
func (c *call) observeAbsent(ctx context.Context, seen *providerv1.Observation) (lookupResult, error) {
	seen.Identity, seen.Parts = c.identity(c.absent())
	seen.MayRecreate = !c.kind.Rule.KnownToHoldData()
	plan, err := c.planCreate(ctx, c.desired.Config)
	if err != nil {
		// A resource that only observes may give nothing but the name.
		if config := c.desired.Config; c.id == "" && c.kind.Lookup != nil && !c.mayHaveCreated() {
			if found, _ := c.lookUp(ctx, c.nameIn(&plugin.Plan{Config: config, Planned: config})); found.exists() {
				return found, nil
			}
		}
		return c.inconclusive(), err
	}
	c.keepPlan(plan)
	loose := &plugin.Plan{Prior: plan.Prior, Planned: plan.Planned, Legacy: true}
	seen.Consequences = slices.DeleteFunc(change.OtherChanges(c.typ.Node, loose, nil), c.inSpec)
	seen.Consequences = append(seen.Consequences, c.expiriesOfCreate(ctx, plan)...)
	// If the user has set an external name, no other name is looked up.
	if c.kind.FoundByName() || c.id != "" && c.record == nil {
		return c.inconclusive(), nil
	}
	return c.observeName(ctx, seen, plan)
}

// inSpec reports whether a difference is in an attribute that forProvider has.
func (c *call) inSpec(d *providerv1.Difference) bool {
	return slices.Contains(c.givenSettings, d.GetPath()) ||
		slices.ContainsFunc(c.typ.Members, func(m *tfschema.Member) bool {
			return c.desired.Declared[m.Name] && m.Name != c.kind.Rule.Name &&
				fieldpath.Within(d.GetPath(), fieldpath.Key("", m.Field))
		})
}

// recordRefusal records why a spec could not be planned. This must not fail the observation, or a resource with an
// invalid spec could not be deleted.
func (c *call) recordRefusal(ctx context.Context, seen *providerv1.Observation, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	seen.Refusal = c.mask(err.Error())
	_, seen.NameIsTaken = errors.AsType[nameTakenError](err)
	return nil
}

func (c *call) compare(ctx context.Context, seen *providerv1.Observation, ext externalResource) error {
	plan, err := c.planUpdate(ctx, ext)
	if err != nil {
		// Without a plan from the plugin, the values are compared literally.
		config := c.desired.UpdateConfig(ext.Value)
		plain := &plugin.Plan{
			Prior: ext.Value, Config: config, Planned: change.Proposed(c.typ.Node, ext.Value, config), Legacy: true,
		}
		seen.Differences = slices.DeleteFunc(change.OtherChanges(c.typ.Node, plain, nil),
			func(d *providerv1.Difference) bool { return !c.inSpec(d) })
		return err
	}
	diff := c.desired.Compare(plan)
	c.compared = true
	c.differences = diff.Differences
	seen.NotReset = c.notReset(ctx, plan, ext)
	seen.Message = cmp.Or(seen.GetMessage(), c.statusMessage(ext))
	seen.Differences = diff.Differences
	seen.Consequences = diff.Consequences
	if len(diff.Differences) == 0 {
		c.dropped = slices.DeleteFunc(c.dropped, func(path string) bool {
			return !slices.ContainsFunc(seen.GetNotReset(), func(d *providerv1.Difference) bool { return d.GetPath() == path })
		})
		return nil
	}
	if !diff.Replaces() {
		c.markLosses(diff.Differences, plan, ext)
		return c.checkUpdate(ctx, plan, ext)
	}
	fresh, err := c.planCreate(ctx, c.desired.DeclaredConfig(ext.Value))
	if err != nil {
		return err
	}
	seen.Consequences = change.OtherChanges(c.typ.Node,
		&plugin.Plan{Prior: ext.Value, Planned: fresh.Planned}, diff.Differences)
	seen.Consequences = append(seen.Consequences, c.expiriesOfCreate(ctx, fresh)...)
	free, err := c.checkNewName(ctx, fresh, ext)
	seen.NameIsFree = free && c.mayOverwrite()
	return err
}

// statusMessage explains where an external resource differs from its spec although it counts as matching.
func (c *call) statusMessage(ext externalResource) string {
	if advanced := c.desired.RaisedByTarget(ext.Value, c.kind.Rule.Advances); len(advanced) > 0 {
		m, values := c.typ.At(ext.Value, advanced[0])
		return "the target has completed or raised " + advanced[0] + " to " + m.Text(values[0])
	}
	if c.kind.Rule.Content.Fingerprint != "" && ext.uploaded != "" && !c.hasOwnContent(ext) {
		return "someone else has replaced its content, which is left as it is"
	}
	return ""
}

// checkUpdate refuses an update that would erase the external resource's content, or rename it to a name that is taken.
func (c *call) checkUpdate(ctx context.Context, plan *plugin.Plan, ext externalResource) error {
	if err := c.checkUpdateNeeds(); err != nil || !c.isUniqueName(c.nameIn(plan)) {
		return err
	}
	_, err := c.checkNewName(ctx, plan, ext)
	return err
}

// text returns the value of an attribute as text. The name may be "", as it is when the mapping does not set one.
func (c *call) text(ext externalResource, name string) string {
	if name == "" {
		return ""
	}
	return c.typ.Member(name).Text(ext.Value.GetAttr(name))
}

func (c *call) describe(seen *providerv1.Observation, ext externalResource) {
	rule := c.kind.Rule
	shown := c.shownFields(ext)
	for _, m := range c.kind.Lifted {
		if shown[m.Field] == nil && c.settings[m.Name] != "" {
			shown[m.Field] = c.settings[m.Name]
		}
	}
	seen.AtProvider = jsondoc.Encode(shown)
	seen.Incarnation = c.text(ext, rule.Incarnation)
	seen.ConnectionDetails = c.connectionDetails(ext)
	for _, name := range rule.Volatile {
		seen.Volatile = append(seen.Volatile, fieldpath.Key("", c.typ.Member(name).Field))
	}
	switch phase := c.text(ext, rule.Phase.Attribute); {
	case slices.Contains(rule.Phase.Creating, phase):
		seen.Availability = providerv1.Availability_AVAILABILITY_CREATING
	case slices.Contains(rule.Phase.Deleting, phase):
		seen.Availability = providerv1.Availability_AVAILABILITY_DELETING
	case slices.Contains(rule.Phase.Unavailable, phase):
		seen.Availability = providerv1.Availability_AVAILABILITY_UNAVAILABLE
		seen.Message = "it is " + phase
	case ext.unfinished:
		seen.Message = "the create failed after the external resource was made, " +
			"so a step that cannot be observed may be missing"
	}
}

func shownStrings(v any) (texts []string) {
	switch v := v.(type) {
	case string:
		return []string{v}
	case []any:
		for _, element := range v {
			texts = append(texts, shownStrings(element)...)
		}
	case map[string]any:
		for _, member := range v {
			texts = append(texts, shownStrings(member)...)
		}
	}
	return texts
}

func (c *call) connectionDetails(ext externalResource) map[string][]byte {
	details := map[string][]byte{}
	put := func(key, value string) {
		if value != "" {
			details[key] = []byte(value)
		}
	}
	c.typ.EachSecret(ext.Value, func(steps []string, m *tfschema.Member, value cty.Value) {
		put(invalidKeyCharacter.ReplaceAllString(strings.Join(steps, "."), "_"), m.Text(value))
	})
	for _, m := range c.typ.Members {
		if text := c.text(ext, m.Name); m.Type == cty.String && mask.URLs(text) != text {
			put(m.Field, text)
		}
	}
	for key, name := range c.kind.Rule.Connection {
		put(key, c.text(ext, name))
	}
	return details
}

// lateInit returns the values that the target has given to undeclared attributes. It leaves out those that the plugin
// would reject in one configuration with the others.
func (c *call) lateInit(ctx context.Context, ext externalResource) string {
	late := slices.DeleteFunc(slices.Clone(c.typ.Members), func(m *tfschema.Member) bool {
		v := ext.Value.GetAttr(m.Name)
		return !m.Optional || m.Hidden() || c.isSecretField(m) || m.Deprecated || c.desired.Manages(m) ||
			!m.Type.IsPrimitiveType() ||
			slices.Contains([]string{"", "0", "false"}, m.Text(v)) ||
			c.revealsSecret(m.Text(v)) || mask.URLs(m.Text(v)) != m.Text(v)
	})
	for len(late) > 0 {
		config := c.desired.DeclaredConfig(ext.Value)
		values := map[string]any{}
		for _, m := range late {
			config = tfschema.With(config, m.Name, ext.Value.GetAttr(m.Name))
			values[m.Field] = m.Show(ext.Value.GetAttr(m.Name))
		}
		err := c.validate(ctx, config)
		if err == nil {
			return jsondoc.Encode(values)
		}
		problem, refused := errors.AsType[*plugin.DiagnosticError](err)
		late = slices.DeleteFunc(late, func(m *tfschema.Member) bool {
			return !refused || slices.Contains(problem.Attributes, m.Name)
		})
		if len(late) == len(values) {
			break
		}
	}
	return ""
}
