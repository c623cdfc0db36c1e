// Package identity tells who makes a call, and what their token lets them call and name.
//
// It judges by methods and keys alone, so a refusal says nothing about what is stored.
// What depends on a resource's contents is for package access.
package identity

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/suggest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
)

// The roles.
const (
	Admin    = apiv1.Role_ROLE_ADMIN
	Editor   = apiv1.Role_ROLE_EDITOR
	Planner  = apiv1.Role_ROLE_PLANNER
	Viewer   = apiv1.Role_ROLE_VIEWER
	Revealer = apiv1.Role_ROLE_REVEALER
	Worker   = apiv1.Role_ROLE_WORKER
	Node     = apiv1.Role_ROLE_NODE
)

// Everywhere stands for all namespaces.
const Everywhere = "*"

// Verb is something that is done to one resource.
type Verb string

// The verbs, as a refusal words them.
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

// Caller is the bearer of a token. The zero Caller may do nothing.
type Caller struct {
	*apiv1.Token
	// Method is the short name of what is being called.
	Method string
}

type callerKey struct{}

// From returns who makes the call with a context that Authenticator.Check returned.
func From(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

// Admin reports whether the caller may do anything in the API.
func (c Caller) Admin() bool { return c.GetRole() == Admin }

// Has reports whether the caller has one of an admin's rights.
func (c Caller) Has(right apiv1.Right) bool {
	return c.Admin() || slices.Contains(c.GetRights(), right)
}

// Namespaces returns the only ones in which the caller can see anything, or nil for all.
func (c Caller) Namespaces() []string {
	if c.Admin() || c.GetRole() == Node || slices.Contains(c.GetNamespaces(), Everywhere) {
		return nil
	}
	return append([]string{}, c.GetNamespaces()...)
}

// In reports whether a namespace is among the caller's.
func (c Caller) In(namespace string) bool {
	return c.Admin() || c.GetRole() == Node || slices.Contains(c.GetNamespaces(), Everywhere) || slices.Contains(c.GetNamespaces(), namespace)
}

// Knows reports whether the caller can see any resource of the kind with a Name.
func (c Caller) Knows(kind string) bool {
	switch c.GetRole() {
	case Node:
		return kind == catalog.Pod
	case Revealer:
		return kind == catalog.Secret
	default:
		return len(c.GetKinds()) == 0 || slices.Contains(c.GetKinds(), kind)
	}
}

// May reports whether the resource with a key is within the caller's reach for a verb.
// A node's Pods and Secrets cannot be told by their keys: Sees and access.Reveal narrow them.
func (c Caller) May(verb Verb, k string) bool {
	kind, namespace, name := key.Split(k)
	within := c.Knows(kind) && (namespace == "" || c.In(namespace))
	switch c.GetRole() {
	case Admin:
		return true
	case Editor:
		return within
	case Planner:
		return within && (verb == Read || verb == Plan)
	case Viewer:
		return within && verb == Read
	case Revealer:
		return within && (verb == Read || verb == Reveal) && slices.Contains(c.GetSecrets(), name)
	case Node:
		return within && (verb == Read || verb == Report) || kind == catalog.Secret && verb == Reveal
	default:
		return false
	}
}

// Check is May with an error.
func (c Caller) Check(verb Verb, k string) error {
	if c.May(verb, k) {
		return nil
	}
	_, namespace, _ := key.Split(k)
	return c.Refuse("%s %s%s", verb, key.Located(k), c.NamespaceHint(namespace))
}

// NamespaceHint suggests the caller's own namespaces in place of one that it probably did not mean:
// the default, or a misspelling. It returns "" otherwise.
func (c Caller) NamespaceHint(namespace string) string {
	if namespace == "" || c.In(namespace) {
		return ""
	}
	var flags []string
	for _, own := range c.Namespaces() {
		if namespace == manifest.DefaultNamespace || suggest.DidYouMean(namespace, []string{own}) != "" {
			flags = append(flags, "-n "+own)
		}
	}
	return suggest.OneOf(flags)
}

// Sees reports whether the caller may be shown a resource.
func (c Caller) Sees(r *apiv1.Resource) bool {
	// Setpoint alone sets that label.
	return c.Admin() || c.May(Read, key.Of(r)) && (c.GetRole() != Node || r.GetMetadata().GetLabels()[pod.NodeLabel] == c.GetNode())
}

// Refuse returns the error that says that the caller may not do something.
func (c Caller) Refuse(format string, args ...any) *fault.Error {
	return fault.New(fault.PermissionDenied, "%s may not %s", c, fmt.Sprintf(format, args...))
}

// String names the token, with its role and reach.
func (c Caller) String() string {
	reach := RoleName(c.GetRole())
	if of := slices.Concat(c.GetKinds(), c.GetSecrets()); len(of) > 0 {
		reach += " of " + strings.Join(of, ", ")
	}
	if c.GetNode() != "" {
		reach += " " + c.GetNode()
	}
	if namespaces := c.Namespaces(); len(namespaces) > 0 {
		reach += " in " + strings.Join(namespaces, ", ")
	}
	return fmt.Sprintf("the token %s (%s)", c.GetName(), reach)
}

// RoleName spells a role as the command line does.
func RoleName(role apiv1.Role) string {
	return strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_"))
}

// RightName spells a right as the command line does.
func RightName(right apiv1.Right) string {
	return strings.ToLower(strings.TrimPrefix(right.String(), "RIGHT_"))
}
