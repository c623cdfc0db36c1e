package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type crateResource struct {
	*yardProvider
	typeName string
}

// crateFile is the content of a crate's file. Its secrets are written, and never read back.
type crateFile struct {
	Name                 *string
	Material             string
	MaxWeight, Edition   int64
	Note                 *string
	Tags                 map[string]string
	Lid                  *lid
	Slots                []slot
	Password, Passphrase *string
	MasterKey            string
}

// privateStateKey is the private state without which a crate cannot be read.
const privateStateKey = "receipt"

func (c *crateResource) path(id string) string {
	return c.file(c.Zone.ValueString() + id + ".json")
}

func (c *crateResource) store(verb, id string, m crateModel, passphrase *string) {
	text, _ := json.Marshal(crateFile{
		m.Name.ValueStringPointer(), m.Material.ValueString(), m.MaxWeight.ValueInt64(), m.Edition.ValueInt64(),
		m.Note, m.Tags, m.Lid, m.Slots, m.Password, passphrase, m.MasterKey.ValueString(),
	})
	c.journal("%s %s", verb, id)
	writeAtomically(c.path(id), text)
}

func (c *crateResource) ModifyPlan(
	_ context.Context, request resource.ModifyPlanRequest, _ *resource.ModifyPlanResponse,
) {
	if request.State.Raw.IsNull() {
		c.journal("plan create")
	} else {
		c.journal("plan change")
	}
}

func (c *crateResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	var m, given crateModel
	response.Diagnostics.Append(request.Plan.Get(ctx, &m)...)
	response.Diagnostics.Append(request.Config.Get(ctx, &given)...)
	id := cmp.Or(m.Name.ValueString(), rand.Text())
	failure := c.nextFailure()
	if _, err := os.Stat(c.path(id)); err == nil || failure == "refuse" {
		response.Diagnostics.AddError("Refused",
			"over quota: there is no room for a crate with the password "+*cmp.Or(m.Password, new("")))
		return
	}
	m.ID = stateID(id)
	m.Edition = types.Int64Value(1)
	m.MasterKey = types.StringValue("key-" + rand.Text())
	made := m
	if failure == "partial" {
		made.Tags = nil
		given.Passphrase = nil
	}
	c.store("create", id, made, given.Passphrase)
	c.waitWhileExists(ctx, "hold")
	switch failure {
	case "crash":
		panic("the crane fell over")
	case "silence":
		response.Diagnostics.AddError("Create failed", "read tcp: i/o timeout")
		return
	case "denied":
		response.Diagnostics.AddError("Create failed", "403: access denied")
		return
	case "partial":
		response.Diagnostics.AddError("Create failed", "the tags did not stick")
	}
	if ctx.Err() != nil {
		response.Diagnostics.AddError("Create failed", ctx.Err().Error())
	}
	response.Diagnostics.Append(response.Private.SetKey(ctx, privateStateKey, []byte("true"))...)
	response.Diagnostics.Append(response.State.Set(ctx, m)...)
}

func (c *crateResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	var m crateModel
	response.Diagnostics.Append(request.State.Get(ctx, &m)...)
	if kept, _ := request.Private.GetKey(ctx, privateStateKey); kept == nil {
		response.Diagnostics.AddError("No receipt", "the private state was lost")
		return
	}
	if c.session != c.currentSession() {
		response.Diagnostics.AddError("Read failed", "403: the login has expired")
		return
	}
	var found crateFile
	text, err := os.ReadFile(c.path(fileID(m.ID)))
	if errors.Is(err, fs.ErrNotExist) {
		response.State.RemoveResource(ctx)
		return
	}
	if err = errors.Join(err, json.Unmarshal(text, &found)); err != nil {
		response.Diagnostics.AddError("Read failed", err.Error())
		return
	}
	m.Name = types.StringPointerValue(found.Name)
	m.Material = types.StringValue(found.Material)
	m.MaxWeight = types.Int64Value(found.MaxWeight)
	m.Edition = types.Int64Value(found.Edition)
	m.MasterKey = types.StringValue(found.MasterKey)
	m.Note = found.Note
	m.Tags = found.Tags
	m.Lid = found.Lid
	m.Slots = append([]slot{}, found.Slots...)
	response.Diagnostics.Append(response.State.Set(ctx, m)...)
}

func (c *crateResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	var m, was, given crateModel
	response.Diagnostics.Append(request.Plan.Get(ctx, &m)...)
	response.Diagnostics.Append(request.State.Get(ctx, &was)...)
	response.Diagnostics.Append(request.Config.Get(ctx, &given)...)
	if m.Edition.IsUnknown() {
		m.Edition = types.Int64Value(was.Edition.ValueInt64() + 1)
	}
	// Like the legacy SDK, this returns the planned state even when the update fails.
	if c.nextFailure() != "" {
		response.Diagnostics.AddError("Update failed", "the crate is stuck")
	} else {
		c.store("update", fileID(m.ID), m, given.Passphrase)
	}
	response.Diagnostics.Append(response.State.Set(ctx, m)...)
}

func (c *crateResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	var m crateModel
	response.Diagnostics.Append(request.State.Get(ctx, &m)...)
	c.journal("delete %s", fileID(m.ID))
	if err := os.Remove(c.path(fileID(m.ID))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		response.Diagnostics.AddError("Delete failed", err.Error())
	}
}

func (*crateResource) ImportState(
	ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse,
) {
	response.Diagnostics.Append(response.Private.SetKey(ctx, privateStateKey, []byte("true"))...)
	response.Diagnostics.Append(response.State.SetAttribute(ctx, path.Root("id"), stateID(request.ID))...)
}
