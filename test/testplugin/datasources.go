package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"os"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
)

// labelDataSource reads the JSON file NAME.label, and fails if there is none.
type labelDataSource struct{ *yardProvider }

type labelModel struct {
	Name   string  `json:"-" tfsdk:"name"`
	Prefix *string `json:"-" tfsdk:"prefix"`
	Text   string  `tfsdk:"text"`
	Hex    string  `json:"-" tfsdk:"hex"`
	Pin    *string `tfsdk:"pin"`
	Token  *string `tfsdk:"token"`
}

func (labelDataSource) Metadata(
	_ context.Context, _ datasource.MetadataRequest, response *datasource.MetadataResponse,
) {
	response.TypeName = "yard_label"
}

func (labelDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema.Attributes = map[string]schema.Attribute{
		"name":   schema.StringAttribute{Required: true},
		"prefix": schema.StringAttribute{Optional: true},
		"text":   schema.StringAttribute{Computed: true},
		"hex":    schema.StringAttribute{Computed: true},
		"pin":    schema.StringAttribute{Computed: true, Sensitive: true},
		"token":  schema.StringAttribute{Computed: true},
	}
}

func (labelDataSource) ValidateConfig(
	ctx context.Context, request datasource.ValidateConfigRequest, response *datasource.ValidateConfigResponse,
) {
	if strings.Contains(stringAttribute(ctx, request.Config, "name"), "/") {
		response.Diagnostics.AddAttributeError(path.Root("name"), "Unfit name", "a label's name has no slash")
	}
}

func (l labelDataSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	m := labelModel{Name: stringAttribute(ctx, request.Config, "name")}
	response.Diagnostics.Append(request.Config.GetAttribute(ctx, path.Root("prefix"), &m.Prefix)...)
	text, err := os.ReadFile(l.file(l.Zone.ValueString() + m.Name + ".label"))
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil {
		response.Diagnostics.AddError("No label", err.Error())
		return
	}
	if m.Prefix != nil {
		m.Text = *m.Prefix + m.Text
	}
	m.Hex = hex.EncodeToString([]byte(m.Text))
	response.Diagnostics.Append(response.State.Set(ctx, m)...)
}

// siteDataSource returns the plugin's endpoint.
type siteDataSource struct{ *yardProvider }

func (siteDataSource) Metadata(_ context.Context, _ datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = "yard_site"
}

func (siteDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema.Attributes = map[string]schema.Attribute{"folder": schema.StringAttribute{Computed: true}}
}

func (s siteDataSource) Read(ctx context.Context, _ datasource.ReadRequest, response *datasource.ReadResponse) {
	response.Diagnostics.Append(response.State.SetAttribute(ctx, path.Root("folder"), s.Endpoint)...)
}
