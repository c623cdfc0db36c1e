package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
)

// ticketResource is a type of notices that sets its resource identity only in a create or an import, and relies on
// being sent it.
type ticketResource struct{ *noticeResource }

func serialOf(name string) string { return stateID("serial-" + name).ValueString() }

func ticketIdentity(version int64) identityschema.Schema {
	return identityschema.Schema{
		Version: version, Attributes: map[string]identityschema.Attribute{
			"serial": identityschema.StringAttribute{RequiredForImport: true},
		},
	}
}

func (ticketResource) IdentitySchema(
	_ context.Context, _ resource.IdentitySchemaRequest, response *resource.IdentitySchemaResponse,
) {
	response.IdentitySchema = ticketIdentity(0)
	if isNewerRelease() {
		response.IdentitySchema = ticketIdentity(1)
	}
}

func (ticketResource) UpgradeIdentity(context.Context) map[int64]resource.IdentityUpgrader {
	upgrade := func(
		ctx context.Context, request resource.UpgradeIdentityRequest, response *resource.UpgradeIdentityResponse,
	) {
		upgraded := struct {
			Serial string `tfsdk:"serial"`
		}{newerIDPrefix + stringAttribute(ctx, request.Identity, "serial")}
		response.Diagnostics.Append(response.Identity.Set(ctx, upgraded)...)
	}
	return map[int64]resource.IdentityUpgrader{0: {PriorSchema: new(ticketIdentity(0)), IdentityUpgrader: upgrade}}
}

func (t ticketResource) ImportState(
	ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse,
) {
	t.journal("import %s", request.ID)
	response.Diagnostics.Append(response.State.SetAttribute(ctx, path.Root("id"), request.ID)...)
	response.Diagnostics.Append(response.Identity.SetAttribute(ctx, path.Root("serial"), serialOf(request.ID))...)
}

func (t ticketResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	response.Diagnostics = t.write(ctx, "create", request.Plan, &response.State)
	response.Diagnostics.Append(response.Identity.SetAttribute(ctx, path.Root("serial"),
		serialOf(stringAttribute(ctx, request.Plan, "name")))...)
}

func (t ticketResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	read := resource.ReadResponse{State: response.State}
	t.noticeResource.Read(ctx, request, &read)
	response.State = read.State
	response.Diagnostics = read.Diagnostics
}

func (t ticketResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	if checkIdentity(ctx, request.Identity, request.State, &response.Diagnostics) {
		response.Diagnostics = t.write(ctx, "update", request.Plan, &response.State)
	}
}

func (t ticketResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	if checkIdentity(ctx, request.Identity, request.State, &response.Diagnostics) {
		t.noticeResource.Delete(ctx, request, response)
	}
}

func checkIdentity(
	ctx context.Context, identity *tfsdk.ResourceIdentity, state tfsdk.State, problems *diag.Diagnostics,
) bool {
	if identity == nil || stringAttribute(ctx, identity, "serial") != serialOf(stringAttribute(ctx, state, "name")) {
		problems.AddError("Refused", "the ticket's serial was not sent")
	}
	return !problems.HasError()
}
