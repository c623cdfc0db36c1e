package adapter

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/change"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

const recordFormat = 1

// record is a resource's private state. It is stored, so every later release must read it.
type record struct {
	Format int    `json:"format"`
	Type   string `json:"type"`
	// ID and Settings are the import id and the lifted settings with which the external resource was found.
	ID       string            `json:"id"`
	Settings map[string]string `json:"settings,omitempty"`

	// Version is the schema version under which State was written. State is in Terraform's JSON format.
	Version int64           `json:"version"`
	State   json.RawMessage `json:"state,omitempty"`
	Private []byte          `json:"private,omitempty"`
	// Identity is the plugin's resource identity, in JSON under IdentityVersion of its schema.
	Identity        json.RawMessage `json:"identity,omitempty"`
	IdentityVersion int64           `json:"identityVersion,omitempty"`
	// Nested has the paths of the nested fields that the spec declares, or that it declared and that have not been reset.
	Nested []string `json:"nested,omitempty"`
	// Elements has the elements of lists and maps that the spec declares, or that it declared and that still exist.
	Elements change.Elements `json:"elements,omitempty"`

	Imported bool `json:"imported,omitempty"`
	// Updated is set once an update has succeeded after the import. The state then has no unread values that an update
	// could reset.
	Updated bool `json:"updated,omitempty"`
	// ByName is set if the resource's identity is the name of its external resource rather than the id.
	ByName bool `json:"byName,omitempty"`
	// Unfinished is set if the create failed after the external resource was made, and no update has succeeded since.
	Unfinished bool `json:"unfinished,omitempty"`
	// Uploaded is the fingerprint of the content that the resource last wrote.
	Uploaded string `json:"uploaded,omitempty"`
	// SecretPaths has the paths that may have a value from a Secret, although the plugin would show them.
	SecretPaths []string `json:"secretPaths,omitempty"`
	// FromTerraform is set if the state comes from Terraform's, and has not been read since.
	FromTerraform bool `json:"fromTerraform,omitempty"`
	// Named is set from an import until the resource has an external name. Under Crossplane's names, a manifest may give
	// only the name of the external resource.
	Named *namedRecord `json:"named,omitempty"`
	// Login is nil unless the credentials alone could choose another account.
	Login *login `json:"login,omitempty"`
	// Deleted is set instead of a state after a delete. Some external resources exist only in their state, so a read would
	// still find them.
	Deleted bool `json:"deleted,omitempty"`
}

// namedRecord has the external name of the external resource whose name field has Name.
type namedRecord struct {
	Name         string `json:"name"`
	ExternalName string `json:"externalName"`
}

func parseRecord(stored []byte, typeName string) (*record, error) {
	if len(stored) == 0 {
		return nil, nil
	}
	var r record
	switch err := json.Unmarshal(stored, &r); {
	case err != nil || r.Format != recordFormat:
		return nil, fmt.Errorf("the stored state is not of the format %d that this version of the adapter reads",
			recordFormat)
	case r.Type != typeName:
		return nil, fmt.Errorf("the stored state is of the type %s, and the kind now stands for %s; restore the mapping",
			r.Type, typeName)
	default:
		return &r, nil
	}
}

// externalResource is the plugin's state of an external resource, together with the flags that a record stores beside
// it.
type externalResource struct {
	plugin.State
	imported, updated, unfinished, byName bool
	uploaded                              string
	// maybeOtherAccount says that new credentials have read it, and that it is not as the earlier ones last did.
	maybeOtherAccount bool
}

func (ext externalResource) exists() bool { return !ext.Value.IsNull() }

// decodeState returns the state in a record, upgraded to the plugin's current schema.
func (c *call) decodeState(ctx context.Context, r *record) (externalResource, error) {
	if r.Version > c.typ.Version {
		return externalResource{}, fmt.Errorf("the stored state has version %d of the schema of %s, "+
			"and the plugin knows only %d; run the newer plugin again", r.Version, r.Type, c.typ.Version)
	}
	var err error
	value, current := r.currentState(c.typ)
	if !current {
		if value, err = c.session.Upgrade(ctx, c.typ, r.Version, r.State); err != nil {
			return externalResource{}, fmt.Errorf("read the stored state: %w", err)
		}
	}
	c.collectSecrets(value)
	state := plugin.State{Value: value, Private: r.Private}
	if state.Identity, err = c.session.DecodeStoredIdentity(ctx, c.typ, r.IdentityVersion, r.Identity); err != nil {
		return externalResource{}, fmt.Errorf("read the stored resource identity: %w", err)
	}
	return externalResource{
		State: state, imported: r.Imported, updated: r.Updated, unfinished: r.Unfinished,
		byName: r.ByName, uploaded: r.Uploaded,
	}, nil
}

// currentState returns a record's state, if that has the type's current version and exactly its attributes. Any other
// needs an upgrade by the plugin.
func (r *record) currentState(t *plugin.Type) (value cty.Value, current bool) {
	value, err := ctyjson.Unmarshal(r.State, t.Type)
	if err != nil || r.Version != t.Version || value.IsNull() {
		return value, false
	}
	// Decoding accepts a state that lacks attributes, or has them in another type.
	again, err := ctyjson.Marshal(value, t.Type)
	return value, err == nil && bytes.Equal(again, r.State)
}

// encodeRecord returns the private state for an external resource. For one that does not exist, it records the delete.
func (c *call) encodeRecord(ext externalResource) ([]byte, error) {
	r := record{Format: recordFormat, Type: c.typ.Name, ID: c.id, Settings: c.settings, Deleted: !ext.exists()}
	if ext.exists() {
		// Volatile outputs are read again anyway, and storing them would cause a write to the store at every poll.
		for _, name := range c.kind.Rule.Volatile {
			ext.Value = tfschema.With(ext.Value, name, cty.NullVal(c.typ.Member(name).Type))
		}
		var err error
		if r.State, err = ctyjson.Marshal(ext.Value, c.typ.Type); err != nil {
			return nil, fmt.Errorf("encode the plugin's state: %w", err)
		}
		if !ext.Identity.IsNull() {
			r.IdentityVersion = c.typ.IdentityVersion
			if r.Identity, err = ctyjson.Marshal(ext.Identity, c.typ.Identity.Type); err != nil {
				return nil, fmt.Errorf("encode the plugin's resource identity: %w", err)
			}
		}
		r.Nested = c.nestedFields()
		r.Elements = c.desired.OwnedElements(ext.Value, c.matches)
		r.Version = c.typ.Version
		r.Private = ext.Private
		r.Imported = ext.imported
		r.Unfinished = ext.unfinished
		r.Login = c.login()
		r.Updated = ext.updated
		r.ByName = ext.byName
		if !c.writes {
			r.Named = c.named
		}
		r.Uploaded = ext.uploaded
		r.SecretPaths = c.lastingSecretPaths(ext)
	}
	return json.Marshal(r)
}

// matches reports whether a top-level member is known to be as declared.
func (c *call) matches(m *tfschema.Member) bool {
	return c.compared && !slices.ContainsFunc(c.differences, func(d *providerv1.Difference) bool {
		return fieldpath.Within(d.GetPath(), fieldpath.Key("", m.Field))
	})
}
