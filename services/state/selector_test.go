package state_test

import (
	"fmt"
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
)

func tiered(name, tier string) *apiv1.Resource {
	return labelled(cloud("Net", name, ""), map[string]string{"tier": tier})
}

func selecting(name, member, tier string) *apiv1.Resource {
	return cloud("Widget", name, `"`+member+`":{"matchLabels":{"tier":"`+tier+`"}}`)
}

func TestSelectorStaysWithItsChoice(t *testing.T) {
	p := newControlPlane(t).withCloud()
	user := selecting("w", "netIdSelector", "web")
	p.apply(user, tiered("a", "web"))
	refused(t, p.tryDelete(tiered("a", "")), "IN_USE", "/w")
	mentions(t, p.peek(user).GetWaiting(), "net/a to be Ready")
	p.makeReady(tiered("a", "web"))

	p.makeReady(tiered("b", "web"))
	p.apply(tiered("a", "other"))
	equal(t, "a second apply", p.apply(user).GetOutcome(), unchanged)
	p.patch(user, `{"spec":{"forProvider":{"size":1}}}`)
	_, err := p.api.Move(p.ctx, &apiv1.MoveRequest{Ref: manifest.Ref(tiered("a", "")), Name: "c"})
	check(t, err)
	p.apply(user)
	equal(t, "forProvider", p.peek(user).GetForProvider(), `{"netId":"id-a","size":1}`)

	p.makeReady(tiered("d", "db"))
	equal(t, "with another selector", p.peek(p.put(selecting("w", "netIdSelector", "db"))).GetForProvider(),
		`{"netId":"id-d","size":1}`)
	equal(t, "the delete of the former choice", p.delete(tiered("c", "")), deleting)
}

func TestSelectorWaitsForOneMatch(t *testing.T) {
	p := newControlPlane(t).withCloud()
	user := p.put(selecting("w", "netIdSelector", "web"))
	p.apply(inNamespace("other", tiered("elsewhere", "web")))
	mentions(t, p.peek(user).GetWaiting(), "net labelled tier=web", "does not exist")
	relations, err := p.api.ListRelations(p.ctx, &apiv1.ListRelationsRequest{Ref: manifest.Ref(user)})
	check(t, err)
	equal(t, "the number of missing resources", len(relations.GetMissing()), 0)

	p.apply(tiered("a", "web"), tiered("b", "web"))
	c := p.claim(user)
	mentions(t, c.GetManaged().GetProblem(), "ambiguous", "net/a", "net/b")
	p.report(c, &workerv1.Outcome{Progress: progress(c, nil)})
	p.expectIdle(user)

	p.apply(tiered("a", "db"))
	mentions(t, p.claim(user).GetManaged().GetWaiting(), "net/b to be Ready")
	refused(t, p.tryDelete(tiered("b", "")), "IN_USE")
}

func TestSelectorForAnotherNamespaceSaysWhyItCannotChoose(t *testing.T) {
	p := newControlPlane(t).withCloud()
	shared := func(name string) *apiv1.Resource {
		return inNamespace("other", cloud("Net", name, "", `"sharedWith":{"namespaces":["default"]}`))
	}
	user := cloud("Widget", "w", `"netIdSelector":{"namespace":"other"}`)
	p.apply(inNamespace("other", tiered("private", "web")))
	refused(t, p.tryApply(user), "PERMISSION_DENIED", "matches nothing that the namespace other shares with default")
	refused(t, p.tryApply(user, shared("a"), shared("b")), "PERMISSION_DENIED", "ambiguous", "net/a", "net/b")
	p.apply(user, shared("a"))
	equal(t, "the event", p.events(user)[0].GetMessage(), "selected cloudnet/a in namespace other")
}

func TestSelectorOfAListChoosesAllMatches(t *testing.T) {
	p := newControlPlane(t).withCloud()
	for _, name := range []string{"b", "a"} {
		p.makeReady(tiered(name, "web"))
	}
	user := p.put(selecting("w", "netIdsSelector", "web"))
	p.makeReady(tiered("c", "web"))
	equal(t, "forProvider", p.peek(user).GetForProvider(), `{"netIds":["id-a","id-b"]}`)
	refused(t, p.tryDelete(tiered("b", "")), "IN_USE")
}

func TestManySelectorsOfOneApplyEachFindTheirMatch(t *testing.T) {
	p := newControlPlane(t).withCloud()
	var all []*apiv1.Resource
	for i := range 30 {
		name := fmt.Sprint("n", i)
		all = append(all, selecting(name, "netIdSelector", name), tiered(name, name))
	}
	p.apply(all...)
	for _, name := range []string{"n0", "n29"} {
		mentions(t, p.peek(cloud("Widget", name, "")).GetWaiting(), "net/"+name+" to be Ready")
	}
}

func TestANewMatchWakesAllWaitingSelectors(t *testing.T) {
	p := newControlPlane(t).withCloud()
	users := p.putAll(numbered(many, func(name string) *apiv1.Resource { return selecting(name, "netIdSelector", "web") }))
	p.convergeAll(users)
	p.apply(tiered("a", "web"))
	p.claimFanOut(key.Prefix("cloudnet.cloud.example", "default"))
	equal(t, "the passes", p.convergeAll(users), many)
}

func TestSelectorFormsNoCycle(t *testing.T) {
	p := newControlPlane(t).withCloud()
	first := cloud("Net", "first", `"netIdSelector":{"matchLabels":{"tier":"web"}}`)
	second := labelled(cloud("Net", "second", `"netIdRef":{"name":"first"}`), map[string]string{"tier": "web"})
	refused(t, p.tryApply(first, second), "INVALID", "cycle")
	p.apply(first)
	p.apply(second)
	mentions(t, p.peek(first).GetProblem(), "cycle")
}

// withStacks registers Stack, whose children are Nets under one of their names.
func (p *controlPlane) withStacks(apiVersion string) *controlPlane {
	p.t.Helper()
	synced := p.register("stacks", &providerv1.DescribeResponse{CompositeKinds: []*providerv1.CompositeKind{{
		ApiVersion: "toys.example/v1", Kind: "Stack", SpecSchema: `{"type":"object"}`,
		Children: []*providerv1.KindName{{ApiVersion: apiVersion, Kind: "Net"}, {ApiVersion: apiVersion, Kind: "Server"}},
	}}})
	equal(p.t, "the registration's problem", synced.Message, "")
	return p
}

func (p *controlPlane) syncWith(parent *apiv1.Resource, children ...*apiv1.Resource) {
	p.t.Helper()
	desired := &providerv1.Desired{}
	for _, child := range children {
		doc, err := manifest.Encode(child)
		check(p.t, err)
		desired.Children = append(desired.Children, &providerv1.Child{Manifest: jsondoc.Encode(doc)})
	}
	p.reportSync(p.forceClaim(parent), &providerv1.SyncResult{Result: &providerv1.SyncResult_Desired{Desired: desired}})
}

func TestSelectorMatchesOnlySiblings(t *testing.T) {
	p := newControlPlane(t).withCloud().withStacks(cloudCluster)
	const sibling = `"netIdSelector":{"matchControllerRef":true}`
	p.apply(tiered("stranger", "web"))
	for _, name := range []string{"a", "b"} {
		p.syncWith(p.put(toy("Stack", name, "{}")), cloud("Server", name, sibling), tiered(name, "web"))
		mentions(t, p.peek(cloud("Server", name, "")).GetWaiting(), "net/"+name+" to be Ready")
	}
	mentions(t, p.peek(p.put(cloud("Server", "alone", sibling))).GetWaiting(), "same owner")
}

func TestChildrenSurviveANewNameOfTheirKindOrOfTheirOwn(t *testing.T) {
	p := newControlPlane(t).withCloud().withStacks(cloudCluster)
	stack := p.put(toy("Stack", "s", "{}"))
	p.syncWith(stack, externallyNamed("Prod", cloud("Server", "old", "")))
	c := p.claim(p.get(cloud("Server", "old", "")))
	equal(t, "whether a rendered name adopts", c.GetManaged().GetAdopt(), false)
	outcome := converged(c)
	outcome.Progress.Ledger.ExternalName, outcome.Progress.Ledger.Identity = "id-1", "id-1"
	p.mark(c, outcome.GetProgress().GetLedger())
	p.report(c, outcome)

	p.withStacks(cloudNamespaced)
	sync := p.forceClaim(stack)
	mentions(t, sync.GetComposite().GetParent().GetChildren()[0], cloudNamespaced)
	failed := &providerv1.SyncResult_Error{Error: &providerv1.Error{Message: "not now"}}
	p.reportSync(sync, &providerv1.SyncResult{Result: failed})
	renamed := externallyNamed("Prod", cloud("Server", "new", ""))
	p.syncWith(stack, renamed)
	equal(t, "the renamed child", uid(p.get(renamed)), c.GetManaged().GetUid())
}

func cloudConfig(kind, host string) *apiv1.Resource {
	return spelledAs(cloudNamespaced, kind, toy("", "default", `{"host":"`+host+`"}`))
}

func TestNamespacedResourcePrefersTheClusterProviderConfig(t *testing.T) {
	p := newControlPlane(t).withCloud()
	in := func(namespace, name string, others ...string) *apiv1.Resource {
		return inNamespace(namespace, spelledAs(cloudNamespaced, "Net", cloud("", name, "", others...)))
	}
	hostOf := func(r *apiv1.Resource) string { return p.peek(r).GetRoute().GetScope().GetConfig() }
	const ofKind = `"providerConfigRef":{"kind":"%s","name":"default"}`
	p.apply(inNamespace("a", cloudConfig("ProviderConfig", "own")))
	bound := p.makeReady(in("a", "bound"))
	early := p.put(in("b", "early"))
	named := p.put(in("b", "named", fmt.Sprintf(ofKind, "ClusterProviderConfig")))
	p.peek(early)
	mentions(t, p.peek(named).GetWaiting(), "does not exist")

	refused(t, p.as(editor, apiv1.Right_RIGHT_CONFIGS).tryApply(cloudConfig("ClusterProviderConfig", "x")),
		"PERMISSION_DENIED")
	cluster := cloudConfig("ClusterProviderConfig", "cluster")
	equal(t, "the shown spec", p.put(cluster).GetSpec(), `{"host":"cluster"}`)
	equal(t, "once it is woken", p.claim(early).GetManaged().GetRoute().GetScope().GetConfig(), `{"host":"cluster"}`)
	equal(t, "one that names it", hostOf(named), `{"host":"cluster"}`)
	equal(t, "a second apply", p.apply(in("a", "bound")).GetOutcome(), unchanged)
	equal(t, "one that was bound before", hostOf(bound), `{"host":"own"}`)
	equal(t, "a new one", hostOf(p.makeReady(in("a", "new"))), `{"host":"cluster"}`)
	equal(t, "a second apply", p.apply(in("a", "new")).GetOutcome(), unchanged)
	equal(t, "one that names its own", hostOf(p.put(in("a", "own", fmt.Sprintf(ofKind, "ProviderConfig")))),
		`{"host":"own"}`)
	refused(t, p.tryDelete(cluster), "IN_USE")
	dependant := in("a", "dependant", `"dependsOn":["clusterproviderconfig/default"]`)
	refused(t, p.tryApply(dependant), "INVALID", "another namespace")
	refused(t, p.tryApply(inNamespace("a", cloud("Net", "new", ""))), "INVALID", "namespace: setpoint-system}")
}
