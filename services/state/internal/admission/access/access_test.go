package access_test

import (
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
)

const (
	adminPassword = `{"$from":"secret/admin","key":"password"}`
	podWithSecret = `{"containers":[{"name":"c","command":["env"],
		"env":[{"name":"P","valueFrom":{"secretKeyRef":{"name":"admin","key":"password"}}}]}]}`
	podWithVolume = `{"containers":[{"name":"c","command":["env"]}],
		"volumes":[{"name":"v","secret":{"secretName":"admin"}}]}`
)

// editor returns an editor of the default namespace. With no kinds it may edit all of them.
func editor(kinds string, rights ...apiv1.Right) identity.Principal {
	return identity.Principal{Name: "alice", Grants: []identity.Grant{{
		Role: identity.Editor, Namespaces: []string{manifest.DefaultNamespace}, Kinds: strings.Fields(kinds), Rights: rights,
	}}}
}

func TestEdit(t *testing.T) {
	const adopt, configs, processes = apiv1.Right_RIGHT_ADOPT, apiv1.Right_RIGHT_CONFIGS, apiv1.Right_RIGHT_PROCESSES
	named := statetest.Annotated(statetest.Managed("role/r", ""), manifest.ExternalName, "postgres")
	shared := statetest.Resource("providerconfig/c", `{"sharedWith":{"namespaces":["*"]}}`)
	const viaShared = `"providerConfigRef":{"namespace":"platform","name":"shared"}`
	for _, c := range []struct {
		name      string
		principal identity.Principal
		resource  *apiv1.Resource
		want      string
	}{
		{"an ordinary edit needs no right", editor(""), statetest.Managed("role/r", ""), ""},
		{"a config needs its right", editor(""), statetest.Resource("providerconfig/c", `{}`), `the right "configs"`},
		{"the right allows a config", editor("", configs), statetest.Resource("providerconfig/c", `{}`), ""},
		{"only an admin shares a config", editor("", configs), shared, "only an admin may"},
		{"a Provider needs its right", editor(""), statetest.Resource("provider/p", `{"address":"x"}`),
			`the right "providers"`},
		{"only an admin changes a Node", editor(""), statetest.Resource("node/n", `{}`), "only an admin may"},
		{"an external name needs the right to adopt", editor(""), named, `the right "adopt"`},
		{"the right allows an external name", editor("", adopt), named, ""},
		{"observing through a shared config needs it too", editor(""),
			statetest.Managed("role/r", "", viaShared, `"managementPolicies":["Observe"]`), `the right "adopt"`},
		{"a composite needs the rights of its children", editor(""),
			statetest.Resource("fleet/f", `{}`), `the right "processes"`},
		{"the right allows that composite", editor("", processes), statetest.Resource("fleet/f", `{}`), ""},
		{"another namespace's set is refused", editor(""),
			statetest.Labelled(statetest.Managed("role/r", ""), manifest.SetLabel, "platform.base"),
			"a set of the namespace platform"},
		{"an unreadable owner is refused", editor("role.example.com"),
			statetest.Owned(statetest.Managed("role/r", ""), "ticket/host"), "name ticket/host as an owner"},
		{"a config's input needs the right to configs", editor("ticket.example.com"),
			statetest.Resource("ticket/host", `{"host":"elsewhere"}`), "change what providerconfig/fed takes a value from"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Resource("ticket/host", `{"host":"db"}`),
				statetest.Resource("providerconfig/fed", `{"host":{"$from":"ticket/host","path":"spec.host"}}`),
				statetest.Resource("providerconfig/shared@platform", `{"sharedWith":{"namespaces":["*"]}}`))
			s.Principal = c.principal
			statetest.ExpectError(t, s.Apply(c.resource), c.want)
		})
	}
}

func TestOnlyTheParentChangesTheSpecOfAChild(t *testing.T) {
	s := statetest.New(t, statetest.Resource("app/a", `{}`))
	s.Principal = editor("")
	statetest.Expect(t, s.Sync("app/a", statetest.Managed("role/child", "")).Problem, "")
	exported := statetest.Managed("role/child", `"limit":1`)
	exported.Metadata.Uid = s.Record("role/child").UID()
	statetest.ExpectError(t, s.Apply(exported), "change app/a instead")
}

func TestNoSpecReachesASecretThatItsAuthorCannotRead(t *testing.T) {
	const kinds = "role.example.com app.example.com fleet.example.com ticket.example.com pod"
	const unreadable, noReference = "may not refer to secret/admin", "cannot be a reference"
	for _, c := range []struct{ name, resource, spec, want string }{
		{"in a managed resource", "role/r", `{"forProvider":{"password":` + adminPassword + `}}`, unreadable},
		{"in a Pod", "pod/p", podWithSecret, unreadable},
		{"in a composite's sensitive field", "app/a", `{"password":` + adminPassword + `}`, unreadable},
		{"in a composite's untyped field", "app/a", `{"free":` + adminPassword + `}`, noReference},
		{"deep in a composite's undeclared field", "app/a", `{"other":[{"x":` + adminPassword + `}]}`, noReference},
		{"as a composite's whole spec", "app/a", adminPassword, noReference},
		{"as the whole spec of a resource that a composite reads", "ticket/t", adminPassword, noReference},
		{"in a composite's Pod template", "fleet/f", `{"template":{"spec":` + podWithSecret + `}}`, unreadable},
		{"in a Pod's volume", "pod/p", podWithVolume, unreadable},
		{"in a Pod template's volume", "fleet/f", `{"template":{"spec":` + podWithVolume + `}}`, unreadable},
		{"a ConfigMap in a template", "fleet/f", `{"free":[{"configMap":{"name":"c"}}]}`, "may not refer to configmap/c"},
		{"in a Pod template's envFrom", "fleet/f", `{"free":[{"envFrom":[{"secretRef":{"name":"admin"}}]}]}`, unreadable},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Secret("secret/admin", "hunter2"))
			s.Principal = editor(kinds, apiv1.Right_RIGHT_PROCESSES)
			statetest.ExpectError(t, s.Apply(statetest.Resource(c.resource, c.spec)), c.want)
			if c.want == unreadable {
				s.Principal = editor(kinds+" secret", apiv1.Right_RIGHT_PROCESSES)
				s.MustApply(statetest.Resource(c.resource, c.spec))
			}
		})
	}
}

func TestANodeRevealsOnlyTheSecretsOfItsPods(t *testing.T) {
	onNode := strings.Replace(podWithSecret, "{", `{"nodeName":"one",`, 1)
	s := statetest.New(t, statetest.Secret("secret/admin", "a"), statetest.Secret("secret/other", "b"),
		statetest.Resource("pod/p", onNode))
	for _, c := range []struct{ name, node, secret, want string }{
		{"a Secret of its Pod", "one", "secret/admin", ""},
		{"not an unused Secret", "one", "secret/other", "none of its Pods uses"},
		{"not a Secret of another node's Pod", "two", "secret/admin", "none of its Pods uses"},
	} {
		t.Run(c.name, func(t *testing.T) {
			agent := identity.Principal{Grants: []identity.Grant{{Role: identity.Node, Node: c.node}}}
			statetest.ExpectError(t, access.Rules{Principal: agent, Tx: s}.Reveal(statetest.Key(c.secret)), c.want)
		})
	}
}

func TestANodeReadsOnlyTheConfigMapsOfItsPods(t *testing.T) {
	s := statetest.New(t, statetest.Resource("pod/p", `{"nodeName":"one","containers":[{"name":"c","command":["env"]}],
		"volumes":[{"name":"v","configMap":{"name":"used"}}]}`))
	read := func(node, name string) error {
		agent := identity.Principal{Grants: []identity.Grant{{Role: identity.Node, Node: node}}}
		return access.Rules{Principal: agent, Tx: s}.UsedByOwnPod(identity.Read, statetest.Key(name))
	}
	statetest.ExpectError(t, read("one", "configmap/used"), "")
	statetest.ExpectError(t, read("one", "configmap/other"), "none of its Pods uses")
	statetest.ExpectError(t, read("two", "configmap/used"), "none of its Pods uses")
}
