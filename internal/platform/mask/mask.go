// Package mask removes secret values from text that users will see.
package mask

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
)

// Placeholder replaces a secret.
const Placeholder = "[redacted]"

// Text returns text with every secret masked, whether it appears literally or encoded for JSON, Go, SQL, a URL or
// base64. Overlapping secrets are all masked.
func Text(text string, secrets []string) string {
	var hidden []bool
	for _, secret := range secrets {
		for _, form := range forms(secret) {
			for from := 0; form != ""; {
				i := strings.Index(text[from:], form)
				if i < 0 {
					break
				}
				if hidden == nil {
					hidden = make([]bool, len(text))
				}
				for j := range len(form) {
					hidden[from+i+j] = true
				}
				from += i + 1
			}
		}
	}
	if hidden == nil {
		return text
	}
	var b strings.Builder
	for i := range len(text) {
		switch {
		case !hidden[i]:
			b.WriteByte(text[i])
		case i == 0 || !hidden[i-1]:
			b.WriteString(Placeholder)
		}
	}
	return b.String()
}

func forms(secret string) []string {
	asJSON, _ := json.Marshal(secret) // A string always encodes.
	asGo := strconv.Quote(secret)
	asSQL := strings.ReplaceAll(secret, "'", "''")
	return []string{
		secret,
		strings.TrimSpace(secret),
		string(asJSON[1 : len(asJSON)-1]),
		asGo[1 : len(asGo)-1],
		asSQL,
		strings.ReplaceAll(asSQL, `\`, `\\`),
		url.QueryEscape(secret),
		url.PathEscape(secret),
		url.User(secret).String(),
		base64.RawStdEncoding.EncodeToString([]byte(secret)),
	}
}

// WithMessage returns an error that wraps cause and has text as its message.
func WithMessage(cause error, text string) error { return &withMessage{cause, text} }

type withMessage struct {
	cause error
	text  string
}

func (e *withMessage) Error() string { return e.text }
func (e *withMessage) Unwrap() error { return e.cause }

// CredentialName is a pattern for the names of the variables and headers whose values are hidden in a spec.
const CredentialName = `(?i)(password|passwd|passphrase|secret|token|credentials?|authorization|[_-]key|apikey)$`
