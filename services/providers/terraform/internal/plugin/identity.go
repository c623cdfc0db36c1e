package plugin

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
)

var (
	// ErrNoIdentity says that a read has worked, but that the plugin relies on being sent the resource identity.
	ErrNoIdentity = errors.New("no resource identity is stored")
	// ErrOtherIdentity says that a read has found another resource identity than it was sent.
	ErrOtherIdentity = errors.New("the resource identity has changed")
)

// identityError returns one of the two errors above, if the diagnostics have no other error.
func identityError(diagnostics []*pluginv1.Diagnostic) (err error) {
	for _, d := range diagnostics {
		switch {
		case d.GetSeverity() != pluginv1.Severity_SEVERITY_ERROR:
		case strings.HasPrefix(d.GetSummary(), "Missing Resource Identity After Read"):
			err = ErrNoIdentity
		case strings.HasPrefix(d.GetSummary(), "Unexpected Identity Change"):
			err = ErrOtherIdentity
		default:
			return nil
		}
	}
	return err
}

// DecodeStoredIdentity reads an identity that was stored, as JSON, under a version of the type's identity schema.
func (p *Process) DecodeStoredIdentity(ctx context.Context, t *Type, version int64, stored []byte) (cty.Value, error) {
	switch {
	case t.Identity == nil || len(stored) == 0:
		return cty.NilVal, nil
	case version == t.IdentityVersion:
		// The framework refuses to upgrade from its present version.
		return ctyjson.Unmarshal(stored, t.Identity.Type)
	case version > t.IdentityVersion:
		return cty.NilVal, errors.New("it was written by a newer release of the plugin; run that again")
	}
	c := &codec{root: t.Identity}
	response := &pluginv1.UpgradeIdentityResponse{}
	request := &pluginv1.UpgradeRequest{Type: t.Name, Version: version, State: &pluginv1.RawState{Json: stored}}
	err := p.request(ctx, c, method{v6: "UpgradeResourceIdentity"}, request, response)
	upgraded := c.decode(response.GetIdentity().GetValue())
	return upgraded, cmp.Or(err, c.err)
}

// encodeIdentity returns nil if there is none.
func (c *codec) encodeIdentity(t *Type, identity cty.Value) *pluginv1.Identity {
	if t.Identity == nil || identity.IsNull() {
		return nil
	}
	own := &codec{root: t.Identity}
	wire := &pluginv1.Identity{Value: own.encode(identity)}
	c.err = cmp.Or(c.err, own.err)
	return wire
}

// decodeIdentity returns the last identity if the plugin has sent none.
func (c *codec) decodeIdentity(t *Type, wire *pluginv1.Identity, last cty.Value) cty.Value {
	if t.Identity == nil {
		return last
	}
	own := &codec{root: t.Identity}
	identity := own.decode(wire.GetValue())
	c.err = cmp.Or(c.err, own.err)
	if identity.IsNull() {
		return last
	}
	return identity
}
