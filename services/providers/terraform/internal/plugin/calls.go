package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zclconf/go-cty/cty"

	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

const (
	// terraformVersion is the Terraform version that is reported to plugins. It is the first that supports write-only
	// attributes.
	terraformVersion = "1.11.0"
	// stopTimeout is how long an interrupted write may take to return its result.
	stopTimeout = 10 * time.Second
)

// Schema is the part of a plugin's schema that is needed to configure and call it.
type Schema struct {
	Config *tfschema.Node
	// Meta is the schema of provider_meta, or nil. Setpoint has no modules, and always sends a null value.
	Meta         *tfschema.Node
	Capabilities *pluginv1.ServerCapabilities
}

// Type is a resource type or a data source.
type Type struct {
	*tfschema.Node
	Name    string
	Version int64
	// Data is set for a data source that is served as a kind.
	Data bool
	// Identity is nil unless the type has a resource identity, by which it can also be imported.
	Identity        *tfschema.Node
	IdentityVersion int64
}

// State is a plugin's state of one external resource. A null Value means that it does not exist.
type State struct {
	Value   cty.Value
	Private []byte
	// Identity is null, or the zero value, unless the plugin has given one.
	Identity cty.Value
}

// Plan is a change that a plugin has worked out.
type Plan struct {
	Prior, Config cty.Value
	// Planned may hold unknown values.
	Planned cty.Value
	// RequiresReplace has the paths at which a change requires a replacement, whether or not they have changed.
	RequiresReplace []cty.Path
	// Legacy is set for a plugin of the legacy SDK, which does not distinguish null from empty.
	Legacy   bool
	private  []byte
	identity cty.Value
}

func clientCapabilities() *pluginv1.ClientCapabilities {
	return &pluginv1.ClientCapabilities{WriteOnly: true}
}

// Describe returns the plugin's schemas.
func (p *Process) Describe(ctx context.Context) (*pluginv1.SchemaResponse, error) {
	response := &pluginv1.SchemaResponse{}
	return response, p.request(ctx, &codec{}, method{"GetProviderSchema", "GetSchema"}, &pluginv1.Empty{}, response)
}

// Identities returns the schemas of the resource identities, by type. An older plugin has none.
func (p *Process) Identities(ctx context.Context) (map[string]*pluginv1.IdentitySchema, error) {
	response := &pluginv1.IdentitiesResponse{}
	err := p.request(ctx, &codec{}, method{v6: "GetResourceIdentitySchemas"}, &pluginv1.Empty{}, response)
	if errors.Is(err, errUnimplemented) {
		return nil, nil
	}
	return response.GetIdentities(), err
}

// Configure must come before all the calls below.
func (p *Process) Configure(ctx context.Context, schema *Schema, config cty.Value) error {
	p.schema = schema
	if !schema.Capabilities.GetSchemaOptional() {
		if _, err := p.Describe(ctx); err != nil {
			return err
		}
	}
	c := &codec{root: schema.Config}
	encoded := c.encode(config)
	err := p.request(ctx, c, method{"ValidateProviderConfig", "PrepareProviderConfig"},
		&pluginv1.ValidateConfigRequest{Config: encoded}, &pluginv1.ValidateConfigResponse{})
	if err != nil {
		return err
	}
	request := &pluginv1.ConfigureRequest{
		TerraformVersion: terraformVersion, Config: encoded, ClientCapabilities: clientCapabilities(),
	}
	return p.request(ctx, c, method{"ConfigureProvider", "Configure"}, request, &pluginv1.Diagnostics{})
}

func (p *Process) meta() *pluginv1.Value {
	if p.schema.Meta == nil {
		return nil
	}
	return (&codec{root: p.schema.Meta}).encode(cty.NullVal(p.schema.Meta.Type))
}

// Validate checks the configuration of one resource, or the arguments of a data source.
func (p *Process) Validate(ctx context.Context, t *Type, config cty.Value) error {
	if path := t.MissingRequired("", config); path != "" {
		return &DiagnosticError{text: path + ": is required"}
	}
	c := &codec{root: t.Node}
	if t.Data {
		return p.request(ctx, c, method{"ValidateDataResourceConfig", "ValidateDataSourceConfig"},
			&pluginv1.ValidateQueryRequest{Type: t.Name, Config: c.encode(config)}, &pluginv1.Diagnostics{})
	}
	request := &pluginv1.ValidateRequest{Type: t.Name, Config: c.encode(config), ClientCapabilities: clientCapabilities()}
	return p.request(ctx, c, method{"ValidateResourceConfig", "ValidateResourceTypeConfig"},
		request, &pluginv1.Diagnostics{})
}

// Upgrade reads a state that was stored, as JSON, under a version of the type's schema.
func (p *Process) Upgrade(ctx context.Context, t *Type, version int64, stored []byte) (cty.Value, error) {
	c := &codec{root: t.Node}
	response := &pluginv1.StateResponse{}
	err := p.request(ctx, c, method{v6: "UpgradeResourceState"}, &pluginv1.UpgradeRequest{
		Type: t.Name, Version: version, State: &pluginv1.RawState{Json: stored},
	}, response)
	upgraded := c.decode(response.GetState())
	err = cmp.Or(err, c.err)
	if err == nil && upgraded.IsNull() {
		// A null result must not be mistaken for an external resource that has been deleted.
		err = errors.New("the plugin returned an empty state")
	}
	return upgraded, err
}

// Read returns the current state of an external resource. With ErrNoIdentity, the state is complete except for its
// identity.
func (p *Process) Read(ctx context.Context, t *Type, last State) (State, error) {
	c := &codec{root: t.Node}
	response := &pluginv1.ReadResponse{}
	request := &pluginv1.ReadRequest{
		Type: t.Name, State: c.encode(last.Value), Private: last.Private, Identity: c.encodeIdentity(t, last.Identity),
		ProviderMeta: p.meta(), ClientCapabilities: clientCapabilities(),
	}
	err := p.request(ctx, c, method{v6: "ReadResource"}, request, response)
	state := State{
		Value: cty.UnknownAsNull(c.decode(response.GetState())), Private: response.GetPrivate(),
		Identity: c.decodeIdentity(t, response.GetIdentity(), last.Identity),
	}
	switch identityErr := identityError(response.GetDiagnostics()); {
	case err == nil && response.GetState() == nil:
		err = errors.New("the plugin did not say whether the external resource exists")
	case errors.Is(identityErr, ErrNoIdentity) && response.GetState() != nil && state.Value.IsNull():
		// The framework reports a missing identity even for an external resource that no longer exists.
		err = nil
	case identityErr != nil:
		err = fmt.Errorf("%w: %w", identityErr, err)
	}
	p.countSuccess(err)
	return state, cmp.Or(err, c.err)
}

// Import returns a partial state for an id, to be completed by Read. It may succeed even if the external resource does
// not exist.
func (p *Process) Import(ctx context.Context, t *Type, id string) (State, error) {
	return p.importState(ctx, t, &pluginv1.ImportRequest{Id: id})
}

// ImportIdentity is Import by a value of the type's Identity.
func (p *Process) ImportIdentity(ctx context.Context, t *Type, identity cty.Value) (State, error) {
	c := &codec{root: t.Node}
	request := &pluginv1.ImportRequest{Identity: c.encodeIdentity(t, identity)}
	if c.err != nil {
		return State{}, c.err
	}
	return p.importState(ctx, t, request)
}

func (p *Process) importState(ctx context.Context, t *Type, request *pluginv1.ImportRequest) (State, error) {
	request.Type = t.Name
	request.ClientCapabilities = clientCapabilities()
	c := &codec{root: t.Node}
	response := &pluginv1.ImportResponse{}
	if err := p.request(ctx, c, method{v6: "ImportResourceState"}, request, response); err != nil {
		return State{}, err
	}
	// The import of some types also returns resources of other types.
	for _, imported := range response.GetImported() {
		if imported.GetType() == t.Name || imported.GetType() == "" {
			state := State{Value: cty.UnknownAsNull(c.decode(imported.GetState())), Private: imported.GetPrivate()}
			state.Identity = c.decodeIdentity(t, imported.GetIdentity(), cty.NilVal)
			return state, c.err
		}
	}
	return State{}, fmt.Errorf("the plugin imported no %s", t.Name)
}

// Plan asks the plugin to plan the change from a prior state to a proposed one.
func (p *Process) Plan(ctx context.Context, t *Type, prior State, proposed, config cty.Value) (*Plan, error) {
	if proposed.IsNull() && !p.schema.Capabilities.GetPlansDelete() {
		return &Plan{
			Prior: prior.Value, Config: config, Planned: proposed, private: prior.Private, identity: prior.Identity,
		}, nil
	}
	c := &codec{root: t.Node}
	response := &pluginv1.PlanResponse{}
	err := p.request(ctx, c, method{v6: "PlanResourceChange"}, &pluginv1.PlanRequest{
		Type: t.Name, Prior: c.encode(prior.Value), Proposed: c.encode(proposed), Config: c.encode(config),
		Private: prior.Private, ProviderMeta: p.meta(), ClientCapabilities: clientCapabilities(),
		Identity: c.encodeIdentity(t, prior.Identity),
	}, response)
	plan := &Plan{
		Prior: prior.Value, Config: config, Planned: c.decode(response.GetPlanned()),
		Legacy: response.GetLegacyTypes(), private: response.GetPrivate(),
	}
	plan.identity = c.decodeIdentity(t, response.GetIdentity(), prior.Identity)
	if err = cmp.Or(err, c.err); err != nil {
		return nil, err
	}
	if plan.Planned.IsNull() != proposed.IsNull() || !plan.Planned.IsKnown() {
		// Applying a null plan would delete the external resource.
		return nil, errors.New("the plugin's plan does not match the requested change")
	}
	for _, path := range response.GetRequiresReplace() {
		plan.RequiresReplace = append(plan.RequiresReplace, pathOf(path))
	}
	return plan, nil
}

// Apply applies a plan. With a *DiagnosticError, the state shows what was done. It gives up at the deadline of ctx. If
// ctx is cancelled, it asks the process to stop all its writes, and waits up to stopTimeout for the result.
func (p *Process) Apply(ctx context.Context, t *Type, plan *Plan) (State, error) {
	applying, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			waiting, cancel := context.WithTimeout(applying, stopTimeout)
			defer cancel()
			p.interrupted.Do(func() {
				stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
				defer cancel()
				// Only the answer to the write matters.
				_ = p.call(stopping, method{"StopProvider", "Stop"}, &pluginv1.Empty{}, &pluginv1.Empty{})
			})
			<-waiting.Done()
		}
		giveUp()
	})()
	c := &codec{root: t.Node}
	response := &pluginv1.ApplyResponse{}
	err := p.request(applying, c, method{v6: "ApplyResourceChange"}, &pluginv1.ApplyRequest{
		Type: t.Name, Prior: c.encode(plan.Prior), Planned: c.encode(plan.Planned), Config: c.encode(plan.Config),
		Private: plan.private, ProviderMeta: p.meta(), Identity: c.encodeIdentity(t, plan.identity),
	}, response)
	state := State{Value: cty.UnknownAsNull(c.decode(response.GetState())), Private: response.GetPrivate()}
	if identity := c.decodeIdentity(t, response.GetIdentity(), plan.identity); !identity.IsNull() {
		state.Identity = cty.UnknownAsNull(identity)
	}
	p.countSuccess(err)
	return state, cmp.Or(c.err, err)
}

// ReadData reads a data source.
func (p *Process) ReadData(ctx context.Context, t *Type, config cty.Value) (cty.Value, error) {
	c := &codec{root: t.Node}
	response := &pluginv1.StateResponse{}
	request := &pluginv1.ReadDataRequest{Type: t.Name, Config: c.encode(config), ProviderMeta: p.meta()}
	err := p.request(ctx, c, method{v6: "ReadDataSource"}, request, response)
	read := c.decode(response.GetState())
	p.countSuccess(err)
	return read, cmp.Or(err, c.err)
}
