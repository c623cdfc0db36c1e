package tfschema

import (
	"regexp"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Masking says why a member that the plugin does not call sensitive is not shown.
type Masking int

// The reasons for masking.
const (
	Unmasked Masking = iota
	// Credential is a member that is named like a password, a token or a key.
	Credential
	// Payload is a member that often has secrets among its contents, as an environment or a boot script does.
	Payload
)

var (
	credentialName = regexp.MustCompile(
		`(^|_)(password|passwd|passphrase|secret|token|jwt|credentials?|connection_string|` +
			`(api|access|account|auth|client|license|master|private|secret|shared)_?key)(_(base64|json|pem|data|value))?$`)
	// harmlessName matches the names that end like a credential's, and are of a public or an encrypted value.
	harmlessName = regexp.MustCompile(`^encrypted_|^secret_version_for_|` +
		`(^|_)(creation|idempotency|lock|update|validation|verification|version)_token$`)
	payloadName = regexp.MustCompile(`(^|_)(user_?data|custom_data|startup_script|` +
		`container_(definitions|properties)|helm_values|yaml_body(_parsed)?)(_base64)?$`)
	// variablesName matches the names of maps and lists of variables. A single string of such a name is something else.
	variablesName = regexp.MustCompile(`(^|_)(env|environment|env_vars?|variables?|app_settings|secrets)$`)
	headersName   = regexp.MustCompile(`(^|_)headers?$`)
)

// Mask marks the members, at any depth, whose names suggest that they hold secrets. It also marks those in masked, and
// never marks those in shown.
func (n *Node) Mask(masked, shown []string) { n.mask("", masked, shown) }

func (n *Node) mask(parent string, masked, shown []string) {
	if n.Element != nil {
		n.Element.mask(parent, masked, shown)
	}
	for _, m := range n.Members {
		switch {
		case m.Secret() || slices.Contains(shown, m.Name):
			continue
		case slices.Contains(masked, m.Name):
			m.Masking = Payload
		default:
			m.Masking = maskingOf(m, parent)
		}
		m.mask(m.Name, masked, shown)
	}
}

func maskingOf(m *Member, parent string) Masking {
	single := m.Type == cty.String
	switch several := m.Element != nil && m.Element.Type == cty.String; {
	case !single && !several, harmlessName.MatchString(m.Name):
		return Unmasked
	case single && credentialName.MatchString(m.Name):
		return Credential
	case payloadName.MatchString(m.Name),
		several && (variablesName.MatchString(m.Name) || credentialName.MatchString(m.Name)),
		m.Name == "args" && parent == "exec",
		m.Type.IsMapType() && headersName.MatchString(m.Name),
		m.Name == "value" && (variablesName.MatchString(parent) || headersName.MatchString(parent)):
		return Payload
	default:
		return Unmasked
	}
}
