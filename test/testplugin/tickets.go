package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
)

// tickets is a type of notices that sets its resource identity only in a create or an import, and relies on being sent it.
type tickets struct{ *notices }

func serialOf(name string) string { return stateID("serial-" + name).ValueString() }

func ticketIdentity(version int64) identityschema.Schema {
	return identityschema.Schema{
		Version: version, Attributes: map[string]identityschema.Attribute{"serial": identityschema.StringAttribute{RequiredForImport: true}},
	}
}

func (tickets) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, response *resource.IdentitySchemaResponse) {
	if response.IdentitySchema = ticketIdentity(0); later() {
		response.IdentitySchema = ticketIdentity(1)
	}
}

func (tickets) UpgradeIdentity(context.Context) map[int64]resource.IdentityUpgrader {
	upgrade := func(ctx context.Context, request resource.UpgradeIdentityRequest, response *resource.UpgradeIdentityResponse) {
		upgraded := struct {
			Serial string `tfsdk:"serial"`
		}{laterPrefix + attribute(ctx, request.Identity, "serial")}
		response.Diagnostics.Append(response.Identity.Set(ctx, upgraded)...)
	}
	return map[int64]resource.IdentityUpgrader{0: {PriorSchema: new(ticketIdentity(0)), IdentityUpgrader: upgrade}}
}

func (t tickets) ImportState(ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse) {
	t.journal("import %s", request.ID)
	response.Diagnostics.Append(response.State.SetAttribute(ctx, path.Root("id"), request.ID)...)
	response.Diagnostics.Append(response.Identity.SetAttribute(ctx, path.Root("serial"), serialOf(request.ID))...)
}

func (t tickets) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	response.Diagnostics = t.write(ctx, "create", request.Plan, &response.State)
	response.Diagnostics.Append(response.Identity.SetAttribute(ctx, path.Root("serial"), serialOf(attribute(ctx, request.Plan, "name")))...)
}

func (t tickets) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	read := resource.ReadResponse{State: response.State}
	t.notices.Read(ctx, request, &read)
	response.State, response.Diagnostics = read.State, read.Diagnostics
}

func (t tickets) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	if identifies(ctx, request.Identity, request.State, &response.Diagnostics) {
		response.Diagnostics = t.write(ctx, "update", request.Plan, &response.State)
	}
}

func (t tickets) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	if identifies(ctx, request.Identity, request.State, &response.Diagnostics) {
		t.notices.Delete(ctx, request, response)
	}
}

func identifies(ctx context.Context, identity *tfsdk.ResourceIdentity, state tfsdk.State, problems *diag.Diagnostics) bool {
	if identity == nil || attribute(ctx, identity, "serial") != serialOf(attribute(ctx, state, "name")) {
		problems.AddError("Refused", "the ticket's serial was not sent")
	}
	return !problems.HasError()
}
