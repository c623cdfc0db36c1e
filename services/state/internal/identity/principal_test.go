package identity_test

import (
	"fmt"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
)

// alice edits the roles of one namespace and may adopt them, plans in a second, and views a third.
var alice = identity.Principal{Name: "alice", Grants: []identity.Grant{
	{
		Role: identity.Editor, Namespaces: []string{"shop"}, Kinds: []string{"role"},
		Rights: []apiv1.Right{apiv1.Right_RIGHT_ADOPT},
	},
	{Role: identity.Planner, Namespaces: []string{"staging"}},
	{Role: identity.Viewer, Namespaces: []string{"prod", "shop"}},
	{Role: identity.Revealer, Namespaces: []string{"prod"}, Secrets: []string{"public"}},
}}

func TestGrantsAddUpButNeverCombine(t *testing.T) {
	for _, c := range []struct {
		name string
		verb identity.Verb
		key  string
		want bool
	}{
		{"the editor changes its kind", identity.Change, "role/shop/a", true},
		{"the viewer reads other kinds", identity.Read, "database/shop/a", true},
		{"the editor does not get the viewer's kinds", identity.Change, "database/shop/a", false},
		{"the editor does not get the viewer's namespaces", identity.Change, "role/prod/a", false},
		{"the planner plans", identity.Plan, "database/staging/a", true},
		{"the planner does not change", identity.Change, "role/staging/a", false},
		{"the revealer reveals its Secret", identity.Reveal, "secret/prod/public", true},
		{"the revealer does not get the viewer's Secrets", identity.Reveal, "secret/prod/admin", false},
		{"the revealer does not get the viewer's namespaces", identity.Reveal, "secret/shop/public", false},
		{"no grant reaches another namespace", identity.Read, "role/other/a", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			statetest.Equal(t, "allowed", alice.May(c.verb, c.key), c.want)
			statetest.Equal(t, "denied", fault.Is(alice.Check(c.verb, c.key), fault.PermissionDenied), !c.want)
			statetest.Equal(t, "allowed without any grant", identity.Principal{}.May(c.verb, c.key), false)
		})
	}
}

func TestARightAppliesOnlyWithinItsGrant(t *testing.T) {
	for _, c := range []struct {
		name  string
		right apiv1.Right
		key   string
		want  bool
	}{
		{"within the grant", apiv1.Right_RIGHT_ADOPT, "role/shop/a", true},
		{"not where another grant allows the verb", apiv1.Right_RIGHT_ADOPT, "role/staging/a", false},
		{"not for another right", apiv1.Right_RIGHT_CONFIGS, "role/shop/a", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			statetest.Equal(t, "has the right", alice.HasRight(c.right, identity.Plan, c.key), c.want)
		})
	}
}

func TestScopesKeepTheGrantsApart(t *testing.T) {
	statetest.Equal(t, "change", fmt.Sprint(alice.Scopes(identity.Change)), "[{[shop] [role]}]")
	statetest.Equal(t, "plan", fmt.Sprint(alice.Scopes(identity.Plan)), "[{[shop] [role]} {[staging] []}]")
	statetest.Equal(t, "visible namespaces", fmt.Sprint(alice.Namespaces("role")), "[prod shop staging]")
	statetest.Equal(t, "may change all of shop", alice.MayChangeAllIn("shop"), false)
	// Nil means everywhere, so a principal without the verb must get an empty list.
	statetest.Equal(t, "a viewer is unrestricted", alice.As(identity.Viewer).Scopes(identity.Change) == nil, false)
	statetest.Equal(t, "an admin is unrestricted", statetest.Admin.Scopes(identity.Change) == nil, true)
}

func TestANodeSeesOnlyItsOwnPods(t *testing.T) {
	agent := identity.Principal{Grants: []identity.Grant{{Role: identity.Node, Node: "one"}}}
	for node, want := range map[string]bool{"one": true, "two": false, "": false} {
		statetest.Equal(t, "sees a Pod on "+node,
			agent.Sees(statetest.Labelled(statetest.Resource("pod/p", ""), pod.NodeLabel, node)), want)
		statetest.Equal(t, "acts as "+node, agent.IsNode(node), want)
	}
}
