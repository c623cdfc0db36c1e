package adapter

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// A secret that is shorter than this may appear in another value by chance, and is not searched for. The limit is
// higher for a ProviderConfig's credential, which is compared with every resource's values and may be a word such as
// "postgres".
const minSecretBytes, minCredentialBytes = 8, 12

// minPayloadBytes is the length from which the value of a variable is masked in messages. Masking one such as "true"
// would garble them.
const minPayloadBytes = 5

// collectSecrets remembers the secrets in a state.
func (c *call) collectSecrets(state cty.Value) {
	secrets, payloads := c.typ.Secrets(state)
	c.secrets = appendMissing(c.secrets, secrets)
	c.payloads = appendMissing(c.payloads, payloads)
}

func appendMissing(known, texts []string) []string {
	for _, text := range texts {
		if !slices.Contains(known, text) {
			known = append(known, text)
		}
	}
	return known
}

// payloadFragments returns the parts of a payload that a message might quote: all of it, its lines, and the values
// in its JSON.
func payloadFragments(payload string) []string {
	parts := append([]string{payload}, strings.Split(payload, "\n")...)
	if doc, err := jsondoc.Parse(payload); err == nil {
		parts = append(parts, shownStrings(doc)...)
	}
	return slices.DeleteFunc(parts, func(part string) bool { return len(strings.TrimSpace(part)) < minPayloadBytes })
}

// revealsSecret reports whether text contains a secret, or an unsalted hash from which a secret could be guessed.
func (c *call) revealsSecret(text string) bool {
	for ; c.digested < len(c.secrets); c.digested++ {
		for _, h := range []hash.Hash{md5.New(), sha1.New(), sha256.New(), sha512.New()} {
			h.Write([]byte(c.secrets[c.digested]))
			c.digests = append(c.digests, hex.EncodeToString(h.Sum(nil)), base64.RawStdEncoding.EncodeToString(h.Sum(nil)))
		}
	}
	within := func(secret string) bool { return len(secret) >= minSecretBytes && strings.Contains(text, secret) }
	return slices.ContainsFunc(c.secrets, within) || slices.ContainsFunc(c.digests, within) ||
		slices.ContainsFunc(c.credentials, func(secret string) bool {
			return len(secret) >= minCredentialBytes && within(secret)
		})
}

func (c *call) mask(text string) string {
	hidden := slices.Concat(c.secrets, c.credentials)
	for _, payload := range c.payloads {
		hidden = append(hidden, payloadFragments(payload)...)
	}
	return strings.ToValidUTF8(mask.Text(mask.URLs(text), hidden), "")
}

func (c *call) masked(err error) error {
	if err == nil {
		return nil
	}
	return mask.WithMessage(err, c.mask(err.Error()))
}
