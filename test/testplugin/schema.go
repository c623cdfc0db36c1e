package main

import (
	"context"
	"os"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// newerIDPrefix is the prefix of the ids in the states of the newer release.
const newerIDPrefix = "v1:"

func isNewerRelease() bool { return os.Getenv("YARD_SCHEMA") == "1" }

type crateModel struct {
	ID         types.String      `tfsdk:"id"`
	Name       types.String      `tfsdk:"name"`
	Material   types.String      `tfsdk:"material"`
	MaxWeight  types.Int64       `tfsdk:"max_weight"`
	Note       *string           `tfsdk:"note"`
	Tags       map[string]string `tfsdk:"tags"`
	Password   *string           `tfsdk:"password"`
	Passphrase *string           `tfsdk:"passphrase"`
	MasterKey  types.String      `tfsdk:"master_key"`
	Edition    types.Int64       `tfsdk:"edition"`
	Lid        *lid              `tfsdk:"lid"`
	Slots      []slot            `tfsdk:"slot"`
}

type lid struct {
	HingeSide *string `tfsdk:"hinge_side"`
	Colour    *string `tfsdk:"colour"`
}

type slot struct {
	SlotName string `tfsdk:"slot_name"`
	Load     *int64 `json:",omitempty" tfsdk:"load"`
}

func crateSchema(version int64) schema.Schema {
	kept := stringplanmodifier.UseStateForUnknown()
	replaces := stringplanmodifier.RequiresReplace()
	return schema.Schema{
		Version: version, Description: "A box that holds things.",
		Attributes: map[string]schema.Attribute{
			"id":   schema.StringAttribute{Computed: true, PlanModifiers: []planmodifier.String{kept}},
			"name": schema.StringAttribute{Optional: true, PlanModifiers: []planmodifier.String{replaces}},
			"material": schema.StringAttribute{
				Required: true, PlanModifiers: []planmodifier.String{replaces}, Description: "What it is made of.",
			},
			"max_weight": schema.Int64Attribute{Optional: true, Computed: true, Default: int64default.StaticInt64(10)},
			"note":       schema.StringAttribute{Optional: true},
			"tags":       schema.MapAttribute{Optional: true, ElementType: types.StringType},
			"password":   schema.StringAttribute{Optional: true, Sensitive: true},
			"passphrase": schema.StringAttribute{Optional: true, WriteOnly: true},
			"master_key": schema.StringAttribute{Computed: true, Sensitive: true, PlanModifiers: []planmodifier.String{kept}},
			"edition":    schema.Int64Attribute{Computed: true},
			"lid": schema.SingleNestedAttribute{Optional: true, Attributes: map[string]schema.Attribute{
				"hinge_side": schema.StringAttribute{Optional: true},
				"colour":     schema.StringAttribute{Optional: true},
			}},
		},
		Blocks: map[string]schema.Block{"slot": schema.SetNestedBlock{NestedObject: schema.NestedBlockObject{
			Attributes: map[string]schema.Attribute{
				"slot_name": schema.StringAttribute{Required: true},
				"load":      schema.Int64Attribute{Optional: true},
			},
		}}},
	}
}

func (c *crateResource) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = c.typeName
}

func (*crateResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = crateSchema(0)
	if isNewerRelease() {
		response.Schema = crateSchema(1)
	}
}

func (c *crateResource) ValidateConfig(
	ctx context.Context, request resource.ValidateConfigRequest, response *resource.ValidateConfigResponse,
) {
	// OpenTofu also validates with a plugin that it has not configured.
	if c.Endpoint != "" {
		c.journal("validate crate")
	}
	var material types.String
	request.Config.GetAttribute(ctx, path.Root("material"), &material)
	if material.ValueString() == "air" {
		response.Diagnostics.AddAttributeError(path.Root("material"), "Unfit material", "nothing can be made of air")
	}
}

func (*crateResource) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	return map[int64]resource.StateUpgrader{0: {
		PriorSchema: new(crateSchema(0)),
		StateUpgrader: func(
			ctx context.Context, request resource.UpgradeStateRequest, response *resource.UpgradeStateResponse,
		) {
			var m crateModel
			response.Diagnostics.Append(request.State.Get(ctx, &m)...)
			m.ID = stateID(m.ID.ValueString())
			response.Diagnostics.Append(response.State.Set(ctx, m)...)
		},
	}}
}

func stateID(id string) types.String {
	if isNewerRelease() {
		id = newerIDPrefix + id
	}
	return types.StringValue(id)
}

// fileID returns the id of a state's file. It returns a wrong id for a state that was not upgraded, so that a test
// notices.
func fileID(id types.String) string {
	bare, upgraded := strings.CutPrefix(id.ValueString(), newerIDPrefix)
	if upgraded != isNewerRelease() {
		return "nowhere"
	}
	return bare
}
