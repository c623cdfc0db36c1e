package identity

import (
	"reflect"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
)

// Role is the type of access that a grant gives.
type Role = apiv1.Role

// The roles.
const (
	Admin    = apiv1.Role_ROLE_ADMIN
	Editor   = apiv1.Role_ROLE_EDITOR
	Planner  = apiv1.Role_ROLE_PLANNER
	Viewer   = apiv1.Role_ROLE_VIEWER
	Revealer = apiv1.Role_ROLE_REVEALER
	Worker   = apiv1.Role_ROLE_WORKER
	Node     = apiv1.Role_ROLE_NODE
	Notifier = apiv1.Role_ROLE_NOTIFIER
)

// Everywhere stands for all namespaces.
const Everywhere = "*"

// Verb is an action on one resource.
type Verb string

// The verbs. Their values are the words that a refusal uses.
const (
	Read   Verb = "read"
	Plan   Verb = "plan a change to"
	Change Verb = "change"
	// Report is the change of a status.
	Report Verb = "report on"
	Reveal Verb = "reveal"
)

// Write returns the verb of a write, which may be a dry run.
func Write(dryRun bool) Verb {
	if dryRun {
		return Plan
	}
	return Change
}

// Grant is a role, limited to some namespaces and kinds.
type Grant struct {
	Role Role
	// Namespaces may include Everywhere. It is empty for an admin and a node, which are not limited to namespaces.
	Namespaces []string
	// Kinds has full names. If it is empty, the grant covers every kind that its role does.
	Kinds  []string
	Rights []apiv1.Right
	// Secrets has the names of the Secrets that a revealer may reveal.
	Secrets []string
	// Node is the name of the Node that a node agent runs.
	Node string
	// Binding is the name of the RoleBinding that gives the grant, or "" for a token's.
	Binding string
}

func grantOf(t *apiv1.Token) Grant {
	return Grant{
		Role: t.GetRole(), Namespaces: t.GetNamespaces(), Kinds: t.GetKinds(),
		Rights: t.GetRights(), Secrets: t.GetSecrets(), Node: t.GetNode(),
	}
}

func (g Grant) sameAccess(other Grant) bool {
	other.Binding = g.Binding
	return reflect.DeepEqual(g, other)
}

// AdminKinds returns the kinds that only an admin may read, since they say who has access.
func AdminKinds() []string { return []string{catalog.IdentityProvider, catalog.RoleBinding} }

func (g Grant) everywhere() bool {
	return g.Role == Admin || g.Role == Node || slices.Contains(g.Namespaces, Everywhere)
}

func (g Grant) coversNamespace(namespace string) bool {
	return g.everywhere() || slices.Contains(g.Namespaces, namespace)
}

func (g Grant) coversKind(kind string) bool {
	switch g.Role {
	case Node:
		return kind == strings.ToLower(pod.Kind)
	case Revealer:
		return kind == catalog.Secret
	case Admin:
		return true
	default:
		return !slices.Contains(AdminKinds(), kind) && (len(g.Kinds) == 0 || slices.Contains(g.Kinds, kind))
	}
}

func (g Grant) hasVerb(verb Verb) bool {
	switch g.Role {
	case Admin, Editor:
		return true
	case Planner:
		return verb == Read || verb == Plan
	case Viewer:
		return verb == Read
	case Revealer:
		return verb == Read || verb == Reveal
	case Node:
		return verb == Read || verb == Report
	default:
		return false
	}
}

// allows decides by a resource's key alone. A key does not show which Pods and Secrets belong to a node, so sees
// and package access restrict a node further.
func (g Grant) allows(verb Verb, k string) bool {
	kind, namespace, name := key.Split(k)
	switch {
	case g.Role == Node && verb == Reveal:
		return kind == catalog.Secret
	case g.Role == Revealer && !slices.Contains(g.Secrets, name):
		return false
	default:
		return g.hasVerb(verb) && g.coversKind(kind) && (namespace == "" || g.coversNamespace(namespace))
	}
}

func (g Grant) sees(r *apiv1.Resource) bool {
	if g.Role == Admin {
		return true
	}
	// Only Setpoint can set this label.
	return g.allows(Read, key.Of(r)) && (g.Role != Node || r.GetMetadata().GetLabels()[pod.NodeLabel] == g.Node)
}

// String names the role with its limits, as in "editor in payments".
func (g Grant) String() string {
	text := RoleName(g.Role)
	if limits := slices.Concat(g.Kinds, g.Secrets); len(limits) > 0 {
		text += " of " + strings.Join(limits, ", ")
	}
	if g.Node != "" {
		text += " " + g.Node
	}
	if !g.everywhere() && len(g.Namespaces) > 0 {
		text += " in " + strings.Join(g.Namespaces, ", ")
	}
	return text
}

// RoleName spells a role as the command line does.
func RoleName(role Role) string { return strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_")) }

// RightName spells a right as the command line does.
func RightName(right apiv1.Right) string {
	return strings.ToLower(strings.TrimPrefix(right.String(), "RIGHT_"))
}
