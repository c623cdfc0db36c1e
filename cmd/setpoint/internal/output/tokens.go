package output

import (
	"cmp"
	"io"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// TokenActive is the State of a token that works.
const TokenActive = "active"

// TokenSuspended is the State of a token that a restore has disabled until it is reinstated.
const TokenSuspended = "suspended"

// Token is the JSON form of a token.
type Token struct {
	Name       string   `json:"name"`
	Role       string   `json:"role"`
	Namespaces []string `json:"namespaces,omitempty"`
	Kinds      []string `json:"kinds,omitempty"`
	Rights     []string `json:"rights,omitempty"`
	Secrets    []string `json:"secrets,omitempty"`
	Node       string   `json:"node,omitempty"`
	For        string   `json:"for,omitempty"`
	// State is "active", "suspended", "expired" or "revoked".
	State   string `json:"state"`
	Creator string `json:"creator,omitempty"`
	Created string `json:"created,omitempty"`
	Expires string `json:"expires,omitempty"`
	Revoked string `json:"revoked,omitempty"`
}

// EnumWord turns ROLE_EDITOR into editor.
func EnumWord(name string) string {
	_, word, _ := strings.Cut(name, "_")
	return strings.ToLower(word)
}

// TokenOf converts a token to its JSON form. It uses this machine's clock to decide whether it has expired.
func TokenOf(t *apiv1.Token) Token {
	shown := Token{
		Name: t.GetName(), Role: EnumWord(t.GetRole().String()), Namespaces: t.GetNamespaces(), Kinds: t.GetKinds(),
		Secrets: t.GetSecrets(), Node: t.GetNode(), For: t.GetEmail(),
		State: TokenActive, Creator: t.GetCreator(),
		Created: manifest.Time(t.GetCreateTime()), Expires: manifest.Time(t.GetExpireTime()),
		Revoked: manifest.Time(t.GetRevokeTime()),
	}
	for _, right := range t.GetRights() {
		shown.Rights = append(shown.Rights, EnumWord(right.String()))
	}
	if t.GetRevokeTime() != nil {
		shown.State = "revoked"
	} else if t.GetExpireTime() != nil && t.GetExpireTime().AsTime().Before(time.Now()) {
		shown.State = "expired"
	} else if t.GetSuspendTime() != nil {
		shown.State = TokenSuspended
	}
	return shown
}

// restrictions describes a token's restrictions and extra rights.
func (t Token) restrictions() string {
	labelled := func(label string, values ...string) string {
		if text := strings.Join(values, ","); text != "" {
			return label + " " + text
		}
		return ""
	}
	return joinPresent("; ", labelled("only", t.Kinds...), labelled("only", t.Secrets...),
		labelled("only", t.Node), labelled("granted", t.Rights...), labelled("for", t.For))
}

// access says what a token may do.
func (t Token) access() string {
	role := t.Role
	if len(t.Namespaces) > 0 {
		role += " in " + strings.ReplaceAll(strings.Join(t.Namespaces, ","), "*", "every namespace")
	}
	return joinPresent("; ", role, t.restrictions())
}

// TokenLine says on one line what a token may do, and until when.
func TokenLine(token *apiv1.Token) string {
	t := TokenOf(token)
	until := ""
	if t.Expires != "" {
		until = "expires " + t.Expires
	}
	return Clean("token/" + t.Name + ": " + joinPresent("; ", t.access(), until))
}

// TokenTable prints a row for each token.
func TokenTable(w io.Writer, tokens []Token) error {
	rows := [][]string{{"NAME", "ROLE", "NAMESPACES", "STATE", "EXPIRES", "CREATOR", "TERMS"}}
	for _, t := range tokens {
		rows = append(rows, []string{
			t.Name, t.Role, cmp.Or(strings.Join(t.Namespaces, ","), "-"), t.State, t.Expires, t.Creator, t.restrictions(),
		})
	}
	return new(grid).write(w, rows)
}
