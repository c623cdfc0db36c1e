package adapter

import (
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// Any string of a spec may come from a Secret. If the plugin would show it, the whole top-level field that has it is
// hidden instead. Such a field is called a secret field here.

// findSecretFields notes the secret fields of a spec, and their secrets.
func (c *call) findSecretFields(spec map[string]any) {
	for _, path := range c.resource.GetSecretPaths() {
		steps, _ := fieldpath.Parse(path) // The state service has built it.
		value, _ := jsondoc.Follow(spec, path)
		if texts := secretsIn(value); len(texts) > 0 && !c.typ.Hides(steps) {
			c.secretPaths = append(c.secretPaths, path)
			c.secrets = appendMissing(c.secrets, texts)
		}
	}
	// A field may still have the secret after the spec has stopped taking it from one.
	if c.record != nil {
		c.secretPaths = appendMissing(c.secretPaths, c.record.SecretPaths)
	}
}

// collectSecretFields remembers what an external resource has at the secret paths, which may be an earlier secret.
func (c *call) collectSecretFields(ext externalResource) {
	if len(c.secretPaths) == 0 {
		return
	}
	values := c.typ.Reveal(ext.Value)
	for _, path := range c.secretPaths {
		value, _ := jsondoc.Follow(values, path)
		c.secrets = appendMissing(c.secrets, secretsIn(value))
	}
}

// secretsIn returns the secrets at a secret path, which has one string or a map of all the keys of a Secret.
func secretsIn(value any) (texts []string) {
	if text, _ := value.(string); text != "" {
		return []string{text}
	}
	members, _ := value.(map[string]any)
	for _, member := range members {
		texts = append(texts, secretsIn(member)...)
	}
	return texts
}

func (c *call) isSecretField(m *tfschema.Member) bool {
	return slices.ContainsFunc(c.secretPaths, func(path string) bool { return inMember(path, m) })
}

func inMember(path string, m *tfschema.Member) bool {
	return fieldpath.Within(path, fieldpath.Key("", m.Field))
}

// lastingSecretPaths returns the secret paths that may still have a secret. A former one has none once its field is
// empty, or is as the spec declares it.
func (c *call) lastingSecretPaths(ext externalResource) []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(c.secretPaths)), func(path string) bool {
		return !slices.Contains(c.resource.GetSecretPaths(), path) &&
			slices.ContainsFunc(c.typ.Members, func(m *tfschema.Member) bool {
				replaced := c.desired.Declared[m.Name] && c.matches(m) && !c.desired.Ignored.Reaches(m.Field)
				return inMember(path, m) && (replaced || len(tfschema.Strings(ext.Value.GetAttr(m.Name))) == 0)
			})
	})
}

// hideSecrets removes the values from a difference that would show a secret.
func (c *call) hideSecrets(d *providerv1.Difference) {
	inSecretField := slices.ContainsFunc(c.typ.Members, func(m *tfschema.Member) bool {
		return inMember(d.GetPath(), m) && c.isSecretField(m)
	})
	if inSecretField || c.revealsSecret(d.GetObserved()) || c.revealsSecret(d.GetDesired()) {
		d.Observed, d.Desired = "", ""
	}
}

// shownFields returns the state for the status, without secrets and without the fields that would give one away.
func (c *call) shownFields(ext externalResource) map[string]any {
	shown, _ := c.typ.Show(ext.Value).(map[string]any)
	for _, m := range c.typ.Members {
		if shown[m.Field] == nil {
			continue
		}
		// A plugin may copy a secret to another attribute without marking that one as sensitive.
		texts := shownStrings(shown[m.Field])
		copied := (!m.Settable() || len(c.secretPaths) > 0 && !c.desired.Declared[m.Name]) &&
			slices.ContainsFunc(texts, func(text string) bool {
				return c.revealsSecret(text) || len(c.secretPaths) > 0 && slices.Contains(c.secrets, text)
			})
		if copied || c.isSecretField(m) {
			delete(shown, m.Field)
		}
	}
	return shown
}
