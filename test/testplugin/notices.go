package main

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// noticeResource is a resource type whose create overwrites any file of the same name. It marks none of its secrets as
// sensitive.
type noticeResource struct {
	*yardProvider
	// kind is a part of the type's name and of its file names. prefix comes before the name in its ids.
	kind, prefix string
}

type noticeModel struct {
	ID            types.String      `json:"-" tfsdk:"id"`
	Name          string            `json:"-" tfsdk:"name"`
	Paper         *string           `tfsdk:"paper"`
	Text          *string           `tfsdk:"text"`
	RetentionDays *int64            `tfsdk:"retention_days"`
	Environment   map[string]string `tfsdk:"environment"`
	UserData      *string           `tfsdk:"user_data"`
	Headers       []noticeHeader    `json:",omitempty" tfsdk:"headers"`
}

type noticeHeader struct {
	Name  string `tfsdk:"name"`
	Value string `tfsdk:"value"`
}

func (n *noticeResource) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "yard_" + n.kind
}

func (*noticeResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	replaces := []planmodifier.String{stringplanmodifier.RequiresReplace()}
	response.Schema.Attributes = map[string]schema.Attribute{
		"id": schema.StringAttribute{
			Computed: true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
		},
		"name":           schema.StringAttribute{Required: true, PlanModifiers: replaces},
		"paper":          schema.StringAttribute{Optional: true, PlanModifiers: replaces},
		"text":           schema.StringAttribute{Optional: true},
		"retention_days": schema.Int64Attribute{Optional: true},
		"environment":    schema.MapAttribute{Optional: true, ElementType: types.StringType},
		"user_data":      schema.StringAttribute{Optional: true},
		"headers": schema.ListNestedAttribute{Optional: true, NestedObject: schema.NestedAttributeObject{
			Attributes: map[string]schema.Attribute{
				"name":  schema.StringAttribute{Required: true},
				"value": schema.StringAttribute{Required: true},
			},
		}},
	}
}

func (n *noticeResource) path(name string) string { return n.file(n.kind + "-" + name + ".json") }

// load returns nil if there is no such notice.
func (n *noticeResource) load(name string, problems *diag.Diagnostics) *noticeModel {
	text, err := os.ReadFile(n.path(name))
	if _, blind := os.Stat(n.file("blind")); blind == nil {
		err = errors.New("it is too dark to read")
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	found := &noticeModel{ID: types.StringValue(n.prefix + name), Name: name}
	if err = errors.Join(err, json.Unmarshal(text, found)); err != nil {
		problems.AddError("Read failed", err.Error())
		return nil
	}
	return found
}

func (n *noticeResource) write(
	ctx context.Context, verb string, plan tfsdk.Plan, state *tfsdk.State,
) (problems diag.Diagnostics) {
	var m noticeModel
	problems = plan.Get(ctx, &m)
	text, _ := json.Marshal(m)
	failure := n.nextFailure()
	if failure == "refuse" {
		old, _ := os.ReadFile(n.path(m.Name))
		problems.AddError("Refused", string(text)+" cannot take the place of "+string(old))
		return problems
	}
	n.journal("begin %s", m.Name)
	n.waitWhileExists(ctx, "hold-"+m.Name)
	n.journal("%s %s", verb, m.Name)
	writeAtomically(n.path(m.Name), text)
	n.waitWhileExists(ctx, "hold")
	if failure == "silence" {
		problems.AddError("Write failed", "read tcp: i/o timeout")
		return problems
	}
	m.ID = types.StringValue(n.prefix + m.Name)
	return append(problems, state.Set(ctx, m)...)
}

func (n *noticeResource) Create(
	ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse,
) {
	response.Diagnostics = n.write(ctx, "create", request.Plan, &response.State)
	setIdentity(ctx, response.State, response.Identity)
}

func (n *noticeResource) Update(
	ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse,
) {
	response.Diagnostics = n.write(ctx, "update", request.Plan, &response.State)
	setIdentity(ctx, response.State, response.Identity)
}

func (n *noticeResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	var found *noticeModel
	if name, fits := strings.CutPrefix(stringAttribute(ctx, request.State, "id"), n.prefix); fits {
		found = n.load(name, &response.Diagnostics)
	}
	if found == nil {
		response.State.RemoveResource(ctx)
		return
	}
	response.Diagnostics.Append(response.State.Set(ctx, found)...)
	setIdentity(ctx, response.State, response.Identity)
}

func (n *noticeResource) Delete(
	ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse,
) {
	name := stringAttribute(ctx, request.State, "name")
	n.journal("delete %s", name)
	if err := os.Remove(n.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		response.Diagnostics.AddError("Delete failed", err.Error())
	}
}
