// Package identity authenticates callers, and says which resources they may name.
//
// It denies by default. It decides by keys alone, so a refusal reveals nothing about what is stored. The rules that
// depend on a resource's contents are in package access.
package identity

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/suggest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity/issuer"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
)

// Principal is someone who calls the API. It may do whatever one of its grants allows by itself: the role of one
// grant never combines with the namespaces, kinds or rights of another. The zero Principal may do nothing.
type Principal struct {
	// Name identifies the principal in history and in the audit log.
	Name   string
	Grants []Grant
	// People has the stable ids of whoever may be behind the credential. See MayBe.
	People []string
	// Token is the token that it presented, or that its session was started with. It is nil for an identity from an
	// issuer.
	Token *apiv1.Token

	tokenDigest []byte
	// provider is the name of the IdentityProvider that has verified the claims.
	provider string
	claims   *issuer.Claims
	// expires is when the credential stops working, unless it is renewed. It is zero for a static token.
	expires   time.Time
	inSession bool
}

// FromToken returns the principal that a token stands for.
func FromToken(t *apiv1.Token) Principal {
	people := t.GetPeople()
	if len(people) == 0 {
		people = []string{tokenID(t.GetName())}
	}
	return Principal{Name: t.GetName(), People: people, Token: t, Grants: []Grant{grantOf(t)}}
}

// Describe returns the principal as GetCaller shows it.
func (p Principal) Describe() *apiv1.GetCallerResponse {
	described := &apiv1.GetCallerResponse{Token: p.Token, Name: p.Name}
	if p.claims != nil {
		described.Claims = p.claims.JSON
	}
	for _, g := range p.Grants {
		described.Grants = append(described.Grants, &apiv1.RoleGrant{
			RoleBinding: g.Binding, Role: g.Role, Namespaces: g.Namespaces, Kinds: g.Kinds, Rights: g.Rights, Secrets: g.Secrets,
		})
	}
	return described
}

func (p Principal) any(test func(Grant) bool) bool { return slices.ContainsFunc(p.Grants, test) }

// As returns a copy of the principal that has only its grants of the given roles.
func (p Principal) As(roles ...Role) Principal {
	p.Grants = slices.DeleteFunc(slices.Clone(p.Grants), func(g Grant) bool { return !slices.Contains(roles, g.Role) })
	return p
}

// HasRole reports whether the principal has any of the roles.
func (p Principal) HasRole(roles ...Role) bool {
	return p.any(func(g Grant) bool { return slices.Contains(roles, g.Role) })
}

// Admin reports whether the principal may do anything in the API.
func (p Principal) Admin() bool { return p.HasRole(Admin) }

// CheckCall refuses an operation unless the principal has one of the roles that may call it.
func (p Principal) CheckCall(operation string, roles ...Role) error {
	if p.HasRole(roles...) {
		return nil
	}
	return p.Refuse("call %s", operation)
}

// May reports whether the principal may apply a verb to the resource with the key k.
func (p Principal) May(verb Verb, k string) bool {
	return p.any(func(g Grant) bool { return g.allows(verb, k) })
}

// Check is like May, but returns the refusal as an error.
func (p Principal) Check(verb Verb, k string) error {
	if p.May(verb, k) {
		return nil
	}
	_, namespace, _ := key.Split(k)
	return p.Refuse("%s %s%s", verb, key.ShortWithNamespace(k), p.NamespaceHint(namespace))
}

// HasRight reports whether one grant both gives a right and allows the verb on the resource with the key k.
func (p Principal) HasRight(right apiv1.Right, verb Verb, k string) bool {
	return p.any(func(g Grant) bool { return g.Role == Admin || slices.Contains(g.Rights, right) && g.allows(verb, k) })
}

// Sees reports whether the principal may be shown a resource.
func (p Principal) Sees(r *apiv1.Resource) bool {
	return p.any(func(g Grant) bool { return g.sees(r) })
}

// MayIn reports whether the principal may apply a verb to at least some resources of a namespace.
func (p Principal) MayIn(verb Verb, namespace string) bool {
	return p.any(func(g Grant) bool { return g.hasVerb(verb) && g.coversNamespace(namespace) })
}

// MayChangeAllIn reports whether the principal may change every resource of a namespace.
func (p Principal) MayChangeAllIn(namespace string) bool {
	return p.any(func(g Grant) bool { return g.hasVerb(Change) && g.coversNamespace(namespace) && len(g.Kinds) == 0 })
}

// SeesKind reports whether the principal can see at least some resources of a kind, given its full name.
func (p Principal) SeesKind(kind string) bool {
	return p.any(func(g Grant) bool { return g.hasVerb(Read) && g.coversKind(kind) })
}

// IsNode reports whether the principal may act as the agent of a node.
func (p Principal) IsNode(name string) bool {
	return p.any(func(g Grant) bool { return g.Role == Admin || g.Role == Node && g.Node == name })
}

// OnlyNode returns the name of the node if the principal is that node's agent and nothing else, or "".
func (p Principal) OnlyNode() string {
	if len(p.Grants) == 1 {
		return p.Grants[0].Node
	}
	return ""
}

// Scope is a set of kinds in a set of namespaces. A nil list means all of them.
type Scope struct{ Namespaces, Kinds []string }

// Scopes returns the scopes in which the principal may use a verb. It returns nil if there is no restriction.
func (p Principal) Scopes(verb Verb) []Scope {
	scopes := []Scope{}
	for _, g := range p.Grants {
		switch {
		case !g.hasVerb(verb):
		case g.everywhere() && len(g.Kinds) == 0:
			return nil
		case g.everywhere():
			scopes = append(scopes, Scope{Kinds: g.Kinds})
		default:
			scopes = append(scopes, Scope{Namespaces: g.Namespaces, Kinds: g.Kinds})
		}
	}
	return scopes
}

// Namespaces returns the namespaces in which the principal can see resources of a kind, or nil for all.
// The kind "" stands for any.
func (p Principal) Namespaces(kind string) []string {
	namespaces := []string{}
	for _, g := range p.Grants {
		if !g.hasVerb(Read) || kind != "" && !g.coversKind(kind) {
			continue
		}
		if g.everywhere() {
			return nil
		}
		namespaces = append(namespaces, g.Namespaces...)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// NamespaceHint suggests the principal's own namespaces in place of one that it probably did not mean: the
// default, or a misspelling. It returns "" otherwise.
func (p Principal) NamespaceHint(namespace string) string {
	if namespace == "" || p.MayIn(Read, namespace) {
		return ""
	}
	var flags []string
	for _, own := range p.Namespaces("") {
		if namespace == manifest.DefaultNamespace || suggest.DidYouMean(namespace, []string{own}) != "" {
			flags = append(flags, "-n "+own)
		}
	}
	return suggest.OneOf(flags)
}

// Refuse returns a permission error. The format describes the action that the principal may not take.
func (p Principal) Refuse(format string, args ...any) *fault.Error {
	return fault.New(fault.PermissionDenied, "%s may not %s", p, fmt.Sprintf(format, args...))
}

// String names the principal with its grants.
func (p Principal) String() string {
	grants := make([]string, len(p.Grants))
	for i, g := range p.Grants {
		grants[i] = g.String()
	}
	if p.claims != nil {
		return fmt.Sprintf("%s (%s)", p.Name, cmp.Or(strings.Join(grants, "; "), "whom no RoleBinding matches"))
	}
	return fmt.Sprintf("the token %s (%s)", p.Name, strings.Join(grants, "; "))
}
