package mask

import (
	"regexp"
	"slices"
	"strings"
)

// urlCredential matches a credential in a URL, and captures it in exactly one group. The credential is the
// password in the user info, a token in place of the user, or a parameter that is named like a credential.
var urlCredential = regexp.MustCompile(`://[^\s"/?#:]*:([^\s"/?#]+)@|https?://([\w.~%-]{20,})@|` +
	`(?i:[?&;](?:password|passwd|pwd|secret|client_secret|token|access_token|api_?key|sig)=([^\s"&;#\\]+))`)

// URLs returns text without the credentials of the URLs in it.
func URLs(text string) string {
	var b strings.Builder
	end := 0
	for _, span := range credentialSpans(text) {
		b.WriteString(text[end:span[0]] + Placeholder)
		end = span[1]
	}
	if end == 0 {
		return text
	}
	return b.String() + text[end:]
}

// URLCredentials returns the credentials that URLs would mask in text.
func URLCredentials(text string) (credentials []string) {
	for _, span := range credentialSpans(text) {
		credentials = append(credentials, text[span[0]:span[1]])
	}
	return credentials
}

func credentialSpans(text string) (spans [][]int) {
	if !strings.Contains(text, "://") {
		return nil
	}
	for _, match := range urlCredential.FindAllStringSubmatchIndex(text, -1) {
		for group := 2; group < len(match); group += 2 {
			if match[group] >= 0 {
				spans = append(spans, match[group:group+2])
			}
		}
	}
	return spans
}

// InURL reports whether text has a URL with a masked credential.
func InURL(text string) bool {
	return slices.Contains(URLCredentials(text), Placeholder) || strings.Contains(text, "://"+Placeholder+"@")
}
