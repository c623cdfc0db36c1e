package state_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	readsVault  = `"passwordSecretRef":{"namespace":"vault","name":"root","key":"password"}`
	writesVault = `"writeConnectionSecretToRef":{"namespace":"vault","name":"out"}`
)

func TestSecretsOfAnotherNamespaceNeedAccessThere(t *testing.T) {
	p := newControlPlane(t).withCloud().withStacks(cloudCluster)
	root := inNamespace("vault", secret("root", map[string]string{"password": "of-the-vault"}))
	p.apply(root, inNamespace("vault", tiered("private", "web")))
	editorOf := func(namespaces ...string) *controlPlane {
		return p.withToken(p.issueToken(&apiv1.Token{
			Role: editor, Namespaces: namespaces, Rights: []apiv1.Right{apiv1.Right_RIGHT_CONFIGS},
		}))
	}
	team, both := editorOf("default"), editorOf("default", "vault")
	for _, r := range []*apiv1.Resource{
		cloud("Net", "n", readsVault),
		cloud("Net", "n", "", `"initProvider":{`+readsVault+`}`),
		cloud("Net", "n", "", writesVault),
		cloud("Net", "n", `"autoGeneratePassword":true,"passwordSecretRef":{"namespace":"vault","name":"new","key":"k"}`),
		cloud("Net", "n", `"netIdRef":{"namespace":"vault","name":"private"}`),
		cloud("Net", "n", `"netIdSelector":{"namespace":"vault"}`),
		spelledAs(cloudNamespaced, "ProviderConfig",
			toy("", "c", `{"secretRef":{"namespace":"vault","name":"root","key":"password"}}`)),
	} {
		refused(t, team.tryApply(r), "PERMISSION_DENIED")
	}

	r := cloud("Net", "n", readsVault, writesVault)
	both.apply(r)
	equal(t, "forProvider", p.peek(r).GetForProvider(), `{"password":"of-the-vault"}`)
	c := p.forceClaim(p.get(r))
	p.mark(c, converged(c).GetProgress().GetLedger())
	p.report(c, converged(c))
	out := inNamespace("vault", secret("out", nil))
	equal(t, "the connection secret", p.get(out).GetStringData()["password"], "password-of-n")
	equal(t, "whether it is in the resource's namespace", p.exists(secret("out", nil)), false)

	// Each of these would bring the password into the team's reach.
	refused(t, team.tryPatch(r, `{"spec":{"writeConnectionSecretToRef":{"namespace":null}}}`), "PERMISSION_DENIED")
	refused(t, team.tryApply(cloud("Net", "n", "", `"writeConnectionSecretToRef":{"name":"out"}`)), "PERMISSION_DENIED")
	refused(t, editorOf("vault").tryDelete(root), "IN_USE", "another namespace")
	mentions(t, p.peek(p.put(cloud("Net", "second", "", writesVault))).GetProblem(), "left as it is")

	stack := team.put(toy("Stack", "s", "{}"))
	p.syncWith(stack, cloud("Net", "child", readsVault))
	mentions(t, p.condition(stack, "Synced").Message, "parent's namespace")

	p.delete(r)
	p.finishDelete(p.get(r))
	equal(t, "whether the connection secret is left", p.exists(out), false)
}

func TestPasswordIsGeneratedOnlyForWhatIsNew(t *testing.T) {
	p := newControlPlane(t).withCloud()
	generating := func(name string, others ...string) *apiv1.Resource {
		return cloud("Net", name, `"autoGeneratePassword":true,"passwordSecretRef":{"name":"`+name+`","key":"k"}`, others...)
	}
	valuesOf := func(name string) map[string]string { return p.get(secret(name, nil)).GetStringData() }

	p.apply(generating("new"))
	password := valuesOf("new")["k"]
	equal(t, "the length of the password", len(password), 26)
	_, err := p.api.RotatePassword(p.ctx, &apiv1.RotatePasswordRequest{Ref: manifest.Ref(generating("new"))})
	refused(t, err, "INVALID", "put a new value in that Secret")
	p.apply(generating("new"), secret("new", map[string]string{"other": "1"}))
	equal(t, "after another apply", valuesOf("new"), map[string]string{"k": password, "other": "1"})
	equal(t, "forProvider", p.peek(generating("new")).GetForProvider(), `{"password":"`+password+`"}`)

	p.apply(generating("given"), secret("given", map[string]string{"k": "mine"}))
	equal(t, "a password of the same apply", valuesOf("given")["k"], "mine")

	p.makeReady(cloud("Net", "existing", ""))
	for _, r := range []*apiv1.Resource{
		generating("existing"), externallyNamed("theirs", generating("adopting")),
		generating("observing", `"managementPolicies":["Observe"]`),
	} {
		p.apply(r)
		equal(t, "whether there is a Secret for "+r.GetMetadata().GetName(), valuesOf(r.GetMetadata().GetName()), nil)
		mentions(t, p.peek(r).GetWaiting(), "does not exist")
	}
}

func TestNoPasswordIsGeneratedForAFieldThatIsOverridden(t *testing.T) {
	p := newControlPlane(t).withCloud()
	p.apply(cloud("Net", "n", `"passwordSecretRef":{"name":"a","key":"k"}`,
		`"initProvider":{"autoGeneratePassword":true,"passwordSecretRef":{"name":"b","key":"k"}}`))
	equal(t, "the number of Secrets", len(p.list(&apiv1.Selector{Kind: "secret"}, 0)), 0)
}

func TestGeneratedPasswordIsNotImposedOnWhatIsAdopted(t *testing.T) {
	p := newControlPlane(t).withCloud()
	generating := func(name string) *apiv1.Resource {
		return cloud("Net", name, `"autoGeneratePassword":true,"passwordSecretRef":{"name":"`+name+`","key":"k"}`)
	}
	for name, between := range map[string]func(r *apiv1.Resource){
		"kept":    func(*apiv1.Resource) {},
		"deleted": func(r *apiv1.Resource) { p.delete(r) },
	} {
		between(p.put(generating(name)))
		m := p.peek(p.put(externallyNamed("theirs-"+name, generating(name))))
		mentions(t, m.GetWaiting(), "secret/"+name+" was generated for a new external resource")
		equal(t, "forProvider", m.GetForProvider(), "{}")

		p.apply(secret(name, map[string]string{"k": "present"}))
		equal(t, "with the present password", p.peek(generating(name)).GetForProvider(), `{"password":"present"}`)
	}

	// What was created with the password has it already.
	own := p.makeReady(generating("own"))
	_, err := p.api.Delete(p.ctx, &apiv1.DeleteRequest{
		Resources: []*apiv1.Deletion{{Ref: manifest.Ref(own)}}, Abandon: true,
	})
	check(t, err)
	if p.exists(own) {
		p.finishDelete(p.get(own))
	}
	equal(t, "what it waits for", p.peek(p.put(externallyNamed("own", generating("own")))).GetWaiting(), "")
}

func TestChildOfARestrictedParentMayUseOnlyTheSecretThatIsGeneratedForIt(t *testing.T) {
	p := newControlPlane(t).withCloud().withStacks(cloudCluster)
	p.apply(secret("theirs", map[string]string{"other": "1"}))
	team := p.withToken(p.issueToken(&apiv1.Token{
		Role: editor, Namespaces: []string{"default"}, Kinds: []string{"stack"},
	}))
	generating := func(name string, others ...string) *apiv1.Resource {
		return cloud("Net", name, `"autoGeneratePassword":true,"passwordSecretRef":{"name":"`+name+`","key":"k"}`, others...)
	}
	stack := team.put(toy("Stack", "s", "{}"))
	sibling := cloud("Server", "sibling", `"passwordSecretRef":{"name":"own","key":"k"}`)
	for range 2 {
		p.syncWith(stack, sibling, generating("own"))
	}
	equal(t, "the sibling's forProvider", p.peek(sibling).GetForProvider(),
		`{"name":"sibling","password":"`+p.get(secret("own", nil)).GetStringData()["k"]+`"}`)

	other := team.put(toy("Stack", "other", "{}"))
	for _, child := range []*apiv1.Resource{
		generating("theirs"), generating("future", `"managementPolicies":["Observe"]`),
		cloud("Net", "reader", `"passwordSecretRef":{"name":"own","key":"k"}`),
	} {
		p.syncWith(other, child)
		mentions(t, p.condition(other, "Synced").Message, child.GetMetadata().GetName()+" may not use secret/")
		equal(t, "whether the child exists", p.exists(child), false)
	}
}

func TestRefusalSaysNothingOfADeleteInAnotherNamespace(t *testing.T) {
	p := newControlPlane(t).withCloud()
	team := p.withToken(p.issueToken(&apiv1.Token{
		Role: editor, Namespaces: []string{"default"}, Rights: []apiv1.Right{apiv1.Right_RIGHT_CONFIGS},
	}))
	users := []*apiv1.Resource{
		cloud("Net", "n", readsVault), cloud("Net", "n", `"netIdRef":{"namespace":"vault","name":"private"}`),
	}
	var whileAbsent []string
	for _, r := range users {
		whileAbsent = append(whileAbsent, team.tryApply(r).Error())
	}
	for _, r := range []*apiv1.Resource{secret("root", map[string]string{"password": "1"}), cloud("Net", "private", "")} {
		r.Metadata.Finalizers = []string{"example.com/hold"}
		equal(t, "the delete", p.delete(p.put(inNamespace("vault", r))), deleting)
	}
	for i, r := range users {
		equal(t, "the refusal", team.tryApply(r).Error(), whileAbsent[i])
		refused(t, team.tryApply(r), "PERMISSION_DENIED")
	}
}
