package output

import (
	"encoding/json"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// identity is the JSON form of someone from an issuer.
type identity struct {
	Name   string          `json:"name"`
	Grants []grant         `json:"grants"`
	Claims json.RawMessage `json:"claims,omitempty"`
}

type grant struct {
	RoleBinding string   `json:"roleBinding"`
	Role        string   `json:"role"`
	Namespaces  []string `json:"namespaces,omitempty"`
	Kinds       []string `json:"kinds,omitempty"`
	Rights      []string `json:"rights,omitempty"`
	Secrets     []string `json:"secrets,omitempty"`
}

// asToken returns a token with the same access as a grant.
func asToken(g *apiv1.RoleGrant) Token {
	return TokenOf(&apiv1.Token{
		Role: g.GetRole(), Namespaces: g.GetNamespaces(), Kinds: g.GetKinds(), Rights: g.GetRights(), Secrets: g.GetSecrets(),
	})
}

// CallerOf converts a caller to its JSON form, which for a token is a Token.
func CallerOf(caller *apiv1.GetCallerResponse) any {
	if caller.GetToken() != nil {
		return TokenOf(caller.GetToken())
	}
	shown := identity{Name: caller.GetName(), Grants: []grant{}, Claims: json.RawMessage(caller.GetClaims())}
	for _, g := range caller.GetGrants() {
		t := asToken(g)
		shown.Grants = append(shown.Grants, grant{g.GetRoleBinding(), t.Role, t.Namespaces, t.Kinds, t.Rights, t.Secrets})
	}
	return shown
}

// CallerText says who a caller is. An identity from an issuer has a further line for each of its grants.
func CallerText(caller *apiv1.GetCallerResponse) string {
	if caller.GetToken() != nil {
		return TokenLine(caller.GetToken())
	}
	text := Clean(caller.GetName())
	for _, g := range caller.GetGrants() {
		text += "\n  " + Clean("rolebinding/"+g.GetRoleBinding()+": "+asToken(g).access())
	}
	if len(caller.GetGrants()) == 0 {
		text += "\n  no RoleBinding matches; -o yaml shows the claims"
	}
	return text
}
