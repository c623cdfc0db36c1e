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

	"github.com/setpoint/setpoint/internal/mask"
)

// These are the shortest secrets whose presence in another value is taken for no accident. A
// credential is compared with the values of every thing, and may be a word such as "postgres".
const echoBytes, credentialEchoBytes = 8, 12

// note remembers the secrets in a state.
func (c *call) note(state cty.Value) {
	for _, secret := range c.typ.Secrets(state) {
		if !slices.Contains(c.secrets, secret) {
			c.secrets = append(c.secrets, secret)
		}
	}
}

// echoes reports whether text has a secret in it, or a plain digest by which one could be guessed.
func (c *call) echoes(text string) bool {
	for ; c.digested < len(c.secrets); c.digested++ {
		for _, h := range []hash.Hash{md5.New(), sha1.New(), sha256.New(), sha512.New()} {
			h.Write([]byte(c.secrets[c.digested]))
			c.digests = append(c.digests, hex.EncodeToString(h.Sum(nil)), base64.RawStdEncoding.EncodeToString(h.Sum(nil)))
		}
	}
	within := func(secret string) bool { return len(secret) >= echoBytes && strings.Contains(text, secret) }
	return slices.ContainsFunc(c.secrets, within) || slices.ContainsFunc(c.digests, within) ||
		slices.ContainsFunc(c.credentials, func(secret string) bool { return len(secret) >= credentialEchoBytes && within(secret) })
}

func (c *call) mask(text string) string {
	return strings.ToValidUTF8(mask.Text(text, slices.Concat(c.secrets, c.credentials)), "")
}

func (c *call) masked(err error) error {
	if err == nil {
		return nil
	}
	return mask.Reworded(err, c.mask(err.Error()))
}
