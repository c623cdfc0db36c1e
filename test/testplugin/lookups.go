package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// importableNotice is a type of notices that can be imported by its id.
type importableNotice struct{ *noticeResource }

func (i importableNotice) ImportState(
	ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse,
) {
	id := request.ID
	if id == "" {
		id = i.prefix + stringAttribute(ctx, request.Identity, "name")
	}
	response.Diagnostics.Append(response.State.SetAttribute(ctx, path.Root("id"), id)...)
}

// identifiedNotice is a type of notices that can also be imported by its resource identity.
type identifiedNotice struct{ importableNotice }

func (identifiedNotice) IdentitySchema(
	_ context.Context, _ resource.IdentitySchemaRequest, response *resource.IdentitySchemaResponse,
) {
	response.IdentitySchema.Attributes = map[string]identityschema.Attribute{
		"name": identityschema.StringAttribute{RequiredForImport: true},
	}
}

// setIdentity fills in the identity of a type that has one.
func setIdentity(ctx context.Context, state tfsdk.State, identity *tfsdk.ResourceIdentity) {
	if identity != nil && !state.Raw.IsNull() {
		identity.SetAttribute(ctx, path.Root("name"), stringAttribute(ctx, state, "name"))
	}
}

// noticeDataSource is the data source of a type of notices. It returns no id for a name that is free.
type noticeDataSource struct{ notices *noticeResource }

func (f noticeDataSource) Metadata(
	_ context.Context, _ datasource.MetadataRequest, response *datasource.MetadataResponse,
) {
	response.TypeName = "yard_" + f.notices.kind
}

func (noticeDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema.Attributes = map[string]schema.Attribute{
		"id":   schema.StringAttribute{Computed: true},
		"name": schema.StringAttribute{Required: true},
	}
}

func (f noticeDataSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	if found := f.notices.load(stringAttribute(ctx, request.Config, "name"), &response.Diagnostics); found != nil {
		response.Diagnostics.Append(response.State.SetAttribute(ctx, path.Root("id"), found.ID)...)
	}
}

type attributeGetter interface {
	GetAttribute(ctx context.Context, p path.Path, target any) diag.Diagnostics
}

func stringAttribute(ctx context.Context, of attributeGetter, name string) string {
	var value types.String
	of.GetAttribute(ctx, path.Root(name), &value)
	return value.ValueString()
}
