package adapter

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/change"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

// pathsCausingUpload returns the changed paths that make the plugin upload the content again. The plugin never reads
// that content back.
func (c *call) pathsCausingUpload(plan *plugin.Plan) (paths []string) {
	rule := c.kind.Rule.Content
	if rule.Fingerprint == "" {
		return nil
	}
	for _, m := range c.typ.Members {
		needsNoUpload := slices.Contains(rule.KeptBy, m.Name) || slices.Contains(c.kind.Rule.Local, m.Name)
		if m.Settable() && !needsNoUpload && len(change.Changes(c.typ.Node, m, plan)) > 0 {
			paths = append(paths, fieldpath.Key("", m.Field))
		}
	}
	return paths
}

func (c *call) fingerprint(ext externalResource) string {
	return c.text(ext, c.kind.Rule.Content.Fingerprint)
}

// hasOwnContent reports whether ext still has the content that this resource last uploaded.
func (c *call) hasOwnContent(ext externalResource) bool {
	// A record that the first release wrote has no fingerprint, so the content in the state is compared too.
	return ext.uploaded != "" && ext.uploaded == c.fingerprint(ext) || c.hasContentOf(ext, ext.Value)
}

// hasContentOf reports whether the fingerprint of ext is the MD5 digest of the content in a state or a plan.
func (c *call) hasContentOf(ext externalResource, values cty.Value) bool {
	matches := func(content []byte) bool {
		sum := md5.Sum(content)
		return hex.EncodeToString(sum[:]) == c.fingerprint(ext)
	}
	return slices.ContainsFunc(c.kind.Rule.UpdateNeeds, func(name string) bool {
		text := c.typ.Member(name).Text(values.GetAttr(name))
		decoded, err := base64.StdEncoding.DecodeString(text)
		return matches([]byte(text)) || err == nil && matches(decoded)
	})
}
