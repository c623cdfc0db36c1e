package identity

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/mail"
	"regexp"
	"slices"
	"strings"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
)

const (
	// secretPrefix lets a secret scanner recognise a leaked token.
	secretPrefix  = "setpoint_"
	secretBytes   = 32
	maxListed     = 200
	maxEmailBytes = 254
)

var namePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9._@+-]{0,126}[a-z0-9])?$`)

// NewSecret returns a random secret for a new token.
func NewSecret() string { return secretPrefix + randomHex(secretBytes) }

// Digest returns the hash under which a secret is stored. A secret has too many bits to be guessed, so a slow hash
// would add nothing.
func Digest(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

func randomHex(bytes int) string {
	b := make([]byte, bytes)
	_, _ = rand.Read(b) // It never fails.
	return hex.EncodeToString(b)
}

// IsName reports whether text is spelled like the name of a token.
func IsName(text string) bool { return namePattern.MatchString(text) }

// IsActor reports whether text is spelled like the name of a token, or of an identity from an issuer.
func IsActor(text string) bool {
	provider, name, qualified := strings.Cut(text, ":")
	return IsName(text) || qualified && names.Problem(provider) == "" && !strings.ContainsFunc(name, needsEscape)
}

// CheckName returns an error if a stored token cannot have the name.
func CheckName(name string) error {
	switch {
	case strings.HasPrefix(name, secretPrefix):
		return fault.New(fault.Invalid,
			"that is a token's secret, and not a name; `setpoint token whoami --token SECRET` shows its name")
	case !IsName(name):
		return fault.New(fault.Invalid, "the token's name %q must be at most 128 lower-case letters, digits and "+
			". _ @ + -, and start and end with a letter or digit", name)
	case name == RoleName(Admin) || name == RoleName(Worker):
		return fault.New(fault.Invalid,
			"%q is the name of the token that the state service gets by --%s-token, and changes only there", name, name)
	case name == "setpoint":
		return fault.New(fault.Invalid, "%q is the name under which Setpoint itself acts", name)
	default:
		return nil
	}
}

// ValidateToken checks a requested token, and returns it in its stored form, without timestamps.
func ValidateToken(kinds *catalog.Catalog, asked *apiv1.Token) (*apiv1.Token, error) {
	if err := checkRestrictions(asked); err != nil {
		return nil, err
	}
	t := &apiv1.Token{Name: asked.GetName(), Role: asked.GetRole(), Node: asked.GetNode(), Email: asked.GetEmail()}
	if t.GetEmail() != "" && !isEmail(t.GetEmail()) {
		return nil, fault.New(fault.Invalid, "%q is not an email address such as alice@example.com", t.GetEmail())
	}
	if t.GetName() == "" {
		t.Name = RoleName(t.GetRole()) + "-" + randomHex(4)
	}
	t.Namespaces = asSet(asked.GetNamespaces())
	t.Secrets = asSet(asked.GetSecrets())
	t.Rights = asSet(asked.GetRights())
	for _, namespace := range t.GetNamespaces() {
		if problem := names.NamespaceProblem(namespace); problem != "" && namespace != Everywhere {
			return nil, fault.New(fault.Invalid, "the namespace %q %s", namespace, problem)
		}
	}
	for _, name := range t.GetSecrets() {
		if problem := names.Problem(name); problem != "" {
			return nil, fault.New(fault.Invalid, "the Secret's name %q %s", name, problem)
		}
	}
	if problem := names.Problem(t.GetNode()); problem != "" && t.GetRole() == Node {
		return nil, fault.New(fault.Invalid, "the node's name %q %s", t.GetNode(), problem)
	}
	for _, right := range t.GetRights() {
		if _, known := apiv1.Right_name[int32(right)]; !known || right == apiv1.Right_RIGHT_UNSPECIFIED {
			return nil, fault.New(fault.Invalid, "there is no right %d", right)
		}
	}
	for _, spelling := range asked.GetKinds() {
		kind, err := kinds.Resolve(spelling)
		if err != nil {
			return nil, fault.New(fault.Invalid, "%v", err)
		}
		t.Kinds = append(t.Kinds, kind.Name)
	}
	t.Kinds = asSet(t.GetKinds())
	return t, CheckName(t.GetName())
}

func isEmail(text string) bool {
	parsed, err := mail.ParseAddress(text)
	return err == nil && parsed.Address == text && len(text) <= maxEmailBytes
}

func asSet[T string | apiv1.Right](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// checkRestrictions refuses a restriction that the token's role would ignore, since its creator would rely on it.
// It also refuses a token that lacks a restriction which its role requires.
func checkRestrictions(t *apiv1.Token) error {
	role := t.GetRole()
	if _, known := apiv1.Role_name[int32(role)]; !known || role == apiv1.Role_ROLE_UNSPECIFIED {
		return fault.New(fault.Invalid,
			"a token needs a role: admin, editor, planner, viewer, revealer, worker, node or notifier")
	}
	for _, part := range grantOf(t).restrictions() {
		token := "a token of the role " + RoleName(role)
		switch takes := slices.Contains(part.roles, role); {
		case !takes && part.count > 0:
			return fault.New(fault.Invalid, "%s takes no %s; %s", token, part.name, onlyFor(part.roles))
		case takes && part.required && part.count == 0:
			return fault.New(fault.Invalid, "%s needs its %s", token, part.name)
		case part.count > maxListed:
			return fault.New(fault.LimitExceeded, "%d %s are past the limit of %d for a token", part.count, part.name, maxListed)
		}
	}
	return nil
}

// restriction is one of the ways to narrow or widen a role.
type restriction struct {
	// field is its name in a RoleBinding, and name the one in a message about a token.
	field, name string
	count       int
	// required says that the roles that take it also need it.
	required bool
	roles    []Role
}

func (g Grant) restrictions() []restriction {
	return []restriction{
		{"namespaces", "namespaces", len(g.Namespaces), true, []Role{Editor, Planner, Viewer, Revealer}},
		{"kinds", "kinds", len(g.Kinds), false, []Role{Editor, Planner, Viewer}},
		{"rights", "rights", len(g.Rights), false, []Role{Editor, Planner}},
		{"secrets", "names of Secrets", len(g.Secrets), true, []Role{Revealer}},
		{"node", "node's name", min(len(g.Node), 1), true, []Role{Node}},
	}
}

func onlyFor(roles []apiv1.Role) string {
	text := RoleName(roles[0])
	for _, role := range roles[1:] {
		text = fmt.Sprintf("%s, %s", text, RoleName(role))
	}
	return "the roles that do: " + text
}
