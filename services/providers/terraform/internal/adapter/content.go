package adapter

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/change"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// pathsCausingUpload returns the changed paths that make the plugin write the content.
func (c *call) pathsCausingUpload(plan *plugin.Plan) (paths []string) {
	for _, m := range c.typ.Members {
		if c.causesUpload(m) && len(change.Changes(c.typ.Node, m, plan)) > 0 {
			paths = append(paths, fieldpath.Key("", m.Field))
		}
	}
	return paths
}

func (c *call) causesUpload(m *tfschema.Member) bool {
	rule := c.kind.Rule.Content
	if rule.Fingerprint == "" {
		return m.Name == rule.Attribute
	}
	return m.Settable() && !slices.Contains(rule.KeptBy, m.Name) && !slices.Contains(c.kind.Rule.Local, m.Name)
}

// fingerprint returns a text that changes with the content of ext. It returns "" if the content is not known.
func (c *call) fingerprint(ext externalResource) string {
	rule := c.kind.Rule.Content
	name, key, inMap := strings.Cut(rule.Fingerprint, ".")
	switch {
	case c.text(ext, rule.UnreadIf) == "true":
		return ""
	case rule.Attribute != "":
		sum := sha256.Sum256([]byte(c.text(ext, rule.Attribute)))
		return hex.EncodeToString(sum[:])
	case inMap:
		return gjson.Get(c.text(ext, name), gjson.Escape(key)).String()
	default:
		return c.text(ext, name)
	}
}

// contentID identifies the content of ext for an approval, whose id any viewer can read. The secrets of the spec and
// of the ProviderConfig keep a viewer from testing a guess at the content.
func (c *call) contentID(ext externalResource) string {
	declared, _ := c.typ.Secrets(c.desired.Config)
	secrets := slices.Sorted(slices.Values(slices.Concat(declared, c.credentials)))
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", secrets, c.fingerprint(ext)))
	return hex.EncodeToString(sum[:])
}

// hasDeclaredContent reports whether the plugin has read back the content that the spec declares. A later update may
// then replace it, whoever wrote it.
func (c *call) hasDeclaredContent() bool {
	if c.kind.Rule.Content.Attribute == "" {
		return false
	}
	m := c.typ.Member(c.kind.Rule.Content.Attribute)
	return c.desired.Declared[m.Name] && !c.desired.Ignored.Reaches(fieldpath.Key("", m.Field)) && c.matches(m)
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
