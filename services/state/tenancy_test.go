package state_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// These tests check that no caller can reach another namespace, or do more than its role allows.

const platformPassword = "the-admins-password"

func ours(r *apiv1.Resource) *apiv1.Resource { return inNamespace("ours", r) }

// platformConfig returns a ProviderConfig of the namespace "platform", and its Secret.
func platformConfig(sharedWith string) []*apiv1.Resource {
	spec := `{"password":{"$from":"secret/root","key":"password"},"sharedWith":` + sharedWith + `}`
	return []*apiv1.Resource{
		inNamespace("platform", toy("ProviderConfig", "main", spec)),
		inNamespace("platform", secret("root", map[string]string{"password": platformPassword})),
	}
}

const viaPlatform = `"providerConfigRef":{"name":"main","namespace":"platform"}`

// withCrates registers Crate, whose children are of the given kinds, and Pallet, whose children are Crates.
func (p *controlPlane) withCrates(children ...*providerv1.KindName) *controlPlane {
	p.t.Helper()
	synced := p.register("crates", &providerv1.DescribeResponse{CompositeKinds: []*providerv1.CompositeKind{
		{ApiVersion: "toys.example/v1", Kind: "Crate", SpecSchema: `{"type":"object"}`, Children: children},
		{
			ApiVersion: "toys.example/v1", Kind: "Pallet", SpecSchema: `{"type":"object"}`,
			Children: []*providerv1.KindName{{ApiVersion: "toys.example/v1", Kind: "Crate"}},
		},
	}})
	equal(p.t, "the registration's problem", synced.Message, "")
	return p
}

func widgetChild(spec string) *providerv1.SyncResult {
	text := `{"apiVersion":"toys.example/v1","kind":"Widget",` +
		`"metadata":{"name":"part","annotations":{"setpoint.dev/external-name":"theirs"}},"spec":{` + spec + `}}`
	desired := &providerv1.Desired{Children: []*providerv1.Child{{Manifest: text}}}
	return &providerv1.SyncResult{Result: &providerv1.SyncResult_Desired{Desired: desired}}
}

func TestListsAndWatchesLeaveOutOtherNamespaces(t *testing.T) {
	p := newControlPlane(t)
	cursor := p.head()
	for _, namespace := range []string{"a", "a-b", "b", "c"} {
		p.apply(inNamespace(namespace, secret("in-"+namespace, nil)), inNamespace(namespace, widget("in-"+namespace, "{}")))
		p.get(inNamespace(namespace, secret("in-"+namespace, nil)))
		_, err := p.api.Freeze(p.ctx, &apiv1.FreezeRequest{Scope: wholeNamespace(namespace)})
		check(t, err)
	}
	token := &apiv1.Token{Role: viewer, Namespaces: []string{"a", "a-b", "c"}, Kinds: []string{"secrets"}}
	reader := p.withToken(p.issueToken(token))
	var listed, watched, inEvents []string
	for request := (&apiv1.ListRequest{PageSize: 1}); ; {
		page, err := reader.api.List(p.ctx, request)
		check(t, err)
		for _, r := range page.GetResources() {
			listed = append(listed, manifest.ShortName(r))
		}
		position, _ := base64.RawURLEncoding.DecodeString(page.GetNextPageToken())
		if strings.Contains(string(position), "in-b") {
			t.Errorf("a page token names what its reader cannot see: %s", position)
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			break
		}
	}
	equal(t, "the list", listed, []string{"secret/in-a-b", "secret/in-a", "secret/in-c"})

	stream, err := reader.api.Watch(p.ctx, &apiv1.WatchRequest{Cursor: cursor})
	check(t, err)
	for len(watched) < len(listed) {
		response, err := stream.Recv()
		check(t, err)
		for _, c := range response.GetChanges() {
			watched = append(watched, manifest.ShortName(c.GetResource()))
		}
	}
	equal(t, "the watch", watched, []string{"secret/in-a", "secret/in-a-b", "secret/in-c"})

	events, err := reader.api.ListEvents(p.ctx, &apiv1.ListEventsRequest{})
	check(t, err)
	for _, e := range events.GetEvents() {
		inEvents = append(inEvents, "secret/"+e.GetResource().GetName())
	}
	equal(t, "the events", inEvents, watched)
	freezes, err := reader.api.ListFreezes(p.ctx, &apiv1.ListFreezesRequest{})
	check(t, err)
	equal(t, "the freezes", len(freezes.GetFreezes()), 3)
}

func TestProviderConfigIsUsableOnlyWhereItIsShared(t *testing.T) {
	p := newControlPlane(t)
	team := p.as(editor, apiv1.Right_RIGHT_CONFIGS)
	resource := ours(toy("Widget", "a", "{"+viaPlatform+"}"))
	absent := team.tryApply(resource)
	p.apply(platformConfig(`{"namespaces":["theirs"]}`)...)
	refused(t, team.tryApply(resource), denied, "not shared with the namespace ours")
	equal(t, "the refusal for a config that does not exist", absent.Error(), team.tryApply(resource).Error())
	refused(t, p.tryApply(resource), denied, "not shared")
	_, err := team.api.Plan(p.ctx, &apiv1.PlanRequest{Apply: &apiv1.ApplyRequest{Resources: []*apiv1.Resource{resource}}})
	refused(t, err, denied, "not shared")

	config := p.apply(platformConfig(`{"namespaces":["ours"]}`)...).GetResource()
	stored := team.put(resource)
	c := p.claim(stored)
	equal(t, "what the provider is sent", c.GetManaged().GetRoute().GetScope().GetConfig(),
		`{"password":"`+platformPassword+`"}`)
	relations, err := team.api.ListRelations(p.ctx, &apiv1.ListRelationsRequest{Ref: manifest.Ref(resource)})
	check(t, err)
	equal(t, "the relations that are shown", len(relations.GetUses())+len(relations.GetMissing()), 0)
	observer := ours(toy("Widget", "b", "{"+viaPlatform+`,"managementPolicies":["Observe"]}`))
	refused(t, team.tryApply(observer), denied, `"adopt"`)
	shared := ours(toy("ProviderConfig", "own", `{"sharedWith":{"namespaces":["*"]}}`))
	refused(t, team.tryApply(shared), denied, "only an admin")
	for _, from := range []string{"platform/secret/root", "secret/platform/root", "secret/../platform/root"} {
		refused(t, team.tryApply(ours(widget("c", `{"password":{"$from":"`+from+`","key":"password"}}`))), "INVALID")
	}
	keeper := p.withToken(p.issueToken(&apiv1.Token{
		Role: editor, Namespaces: []string{"platform"}, Rights: []apiv1.Right{apiv1.Right_RIGHT_CONFIGS},
	}))
	refused(t, keeper.tryPatch(config, `{"spec":{"color":"red"}}`), denied, "only an admin")
	refused(t, keeper.tryPatch(config, `{"spec":{"sharedWith":null}}`), denied, "only an admin")

	// Ending the sharing stops the pass in progress, and all later ones.
	p.apply(platformConfig("null")...)
	equal(t, "the verdict", p.mark(c, ledgerFor("a")).GetVerdict(), stale)
	p.report(c, &workerv1.Outcome{Progress: progress(c, nil)})
	next := p.forceClaim(stored).GetManaged()
	mentions(t, next.GetWaiting(), "not shared")
	if strings.Contains(next.String(), platformPassword) {
		t.Error("a pass is still given the password of a config that is no longer shared")
	}
}

func TestConfigSharedThroughAKindIsUsableOnlyByItsChildren(t *testing.T) {
	p := newControlPlane(t).withCrates(&providerv1.KindName{ApiVersion: "toys.example/v1", Kind: "Widget"})
	p.apply(platformConfig(`{"namespaces":["*"],"through":[{"apiVersion":"toys.example/v1","kind":"Crate"}]}`)...)
	team := p.as(editor)
	refused(t, team.tryApply(ours(toy("Widget", "a", "{"+viaPlatform+"}"))), denied, "crate.toys.example")

	crate := team.put(ours(toy("Crate", "a", "{}")))
	p.reportSync(p.claim(crate), widgetChild(viaPlatform))
	part := team.get(ours(widget("part", "{}")))
	c := p.claim(part)
	mentions(t, c.GetManaged().GetRoute().GetScope().GetConfig(), platformPassword)
	p.report(c, &workerv1.Outcome{Progress: progress(c, nil)})

	refused(t, team.tryPatch(part, `{"spec":{"forProvider":{"size":9}}}`), denied, "change crate/a instead")
	const retarget = `{"metadata":{"annotations":{"setpoint.dev/external-name":"victim"}}}`
	refused(t, team.tryPatch(part, retarget), denied, "change crate/a instead")
	part.Spec = `{"forProvider":{"size":9},` + viaPlatform + "}"
	part.Metadata.ResourceVersion = ""
	refused(t, team.tryApply(part), denied, "change crate/a instead")
	team.patch(part, `{"metadata":{"labels":{"team":"ours"}}}`)
	impostor := ours(toy("Widget", "impostor", "{"+viaPlatform+"}"))
	impostor.Metadata.OwnerReferences = part.GetMetadata().GetOwnerReferences()
	refused(t, team.tryApply(impostor), "INVALID", "cannot name a Crate")
	impostor.Metadata.OwnerReferences = []*apiv1.OwnerReference{
		{ApiVersion: "toys.example/v1", Kind: "Widget", Name: "part"},
	}
	refused(t, team.tryApply(impostor), denied, "crate.toys.example")

	request := deletion(crate)
	request.OrphanChildren = true
	_, err := team.api.Delete(p.ctx, request)
	check(t, err)
	orphan := p.forceClaim(part).GetManaged()
	mentions(t, orphan.GetWaiting(), "shared only")
	equal(t, "the orphan may adopt what has its name", orphan.GetAdopt(), false)
	refused(t, team.tryPatch(part, `{"spec":{"forProvider":{"size":9}}}`), denied, "shared only")
}

func TestSomeEditsNeedARight(t *testing.T) {
	p := newControlPlane(t).withCrates(&providerv1.KindName{ApiVersion: "v1", Kind: "Pod"})
	ambient := &providerv1.DescribeResponse{
		Configs: []*providerv1.Config{{ApiVersion: "host.example/v1", Optional: true, Ambient: true}},
		Kinds: []*providerv1.Kind{{
			ApiVersion: "host.example/v1", Kind: "File", Config: "host.example/v1", Traits: toys().GetKinds()[0].GetTraits(),
		}},
	}
	equal(t, "the registration's problem", p.register("host", ambient).Message, "")
	named := ours(widget("named", "{}"))
	named.Metadata.Annotations = map[string]string{"crossplane.io/external-name": "theirs"}
	team := p.as(editor)
	for _, c := range []struct {
		right    apiv1.Right
		resource *apiv1.Resource
		adopt    bool
	}{
		{apiv1.Right_RIGHT_PROVIDERS, provider("rogue"), false},
		{apiv1.Right_RIGHT_DEFINITIONS, &apiv1.Resource{
			ApiVersion: "setpoint.dev/v1", Kind: "KindDefinition", Metadata: &apiv1.Metadata{Name: "chores.toys.example"},
			Spec: `{"apiVersion":"toys.example/v1","kind":"Chore"}`,
		}, false},
		{apiv1.Right_RIGHT_CONFIGS, ours(toy("ProviderConfig", "own", "{}")), false},
		{apiv1.Right_RIGHT_CONFIGS, ours(&apiv1.Resource{
			ApiVersion: "host.example/v1", Kind: "File", Metadata: &apiv1.Metadata{Name: "a"},
		}), false},
		{apiv1.Right_RIGHT_ADOPT, named, false},
		{apiv1.Right_RIGHT_ADOPT, ours(widget("flagged", "{}")), true},
		{apiv1.Right_RIGHT_PROCESSES, podOn("one", "direct"), false},
		{apiv1.Right_RIGHT_PROCESSES, ours(toy("Pallet", "nested", "{}")), false},
	} {
		request := &apiv1.ApplyRequest{Resources: []*apiv1.Resource{c.resource}, Adopt: c.adopt}
		word := fmt.Sprintf("%q", strings.ToLower(strings.TrimPrefix(c.right.String(), "RIGHT_")))
		_, err := team.api.Apply(p.ctx, request)
		refused(t, err, denied, word)
		_, err = team.api.Plan(p.ctx, &apiv1.PlanRequest{Apply: request})
		refused(t, err, denied, word)
		equal(t, "what was refused exists", p.exists(c.resource), false)
		_, err = p.as(editor, c.right).api.Apply(p.ctx, request)
		check(t, err)
		equal(t, "the outcome of a repeat without the right", team.apply(c.resource).GetOutcome(), unchanged)
	}
	refused(t, team.tryPatch(named, `{"spec":{"forProvider":{"size":2}}}`), denied, `"adopt"`)
	refused(t, team.tryDelete(provider("rogue")), denied, `"providers"`)
	refused(t, team.tryDelete(ours(toy("ProviderConfig", "own", ""))), denied, `"configs"`)
	node := &apiv1.Resource{ApiVersion: "v1", Kind: "Node", Metadata: &apiv1.Metadata{Name: "rogue"}}
	refused(t, team.tryApply(node), denied, "only an admin")
}

func TestCallerWhoCannotRevealASecretCannotSendItElsewhere(t *testing.T) {
	p := newControlPlane(t)
	p.apply(
		ours(secret("root", map[string]string{"password": platformPassword})),
		ours(widget("address", `{"color":"home"}`)),
		ours(toy("ProviderConfig", "main", `{"color":{"$from":"widget/address","path":"spec.forProvider.color"},`+
			`"password":{"$from":"secret/root","key":"password"}}`)),
	)
	limited := p.withToken(p.issueToken(&apiv1.Token{
		Role: editor, Namespaces: []string{"ours"}, Kinds: []string{"widget"},
	}))
	usesRoot := ours(widget("a", `{"password":{"$from":"secret/root","key":"password"}}`))
	refused(t, limited.tryApply(usesRoot), denied, "refer to secret/root")
	redirect := &apiv1.ApplyRequest{Resources: []*apiv1.Resource{ours(widget("address", `{"color":"elsewhere"}`))}}
	for _, caller := range []*controlPlane{limited, p.as(planner)} {
		_, err := caller.api.Plan(p.ctx, &apiv1.PlanRequest{Apply: redirect})
		refused(t, err, denied, "providerconfig/main takes a value")
	}
}

func TestCallerCannotUseAnotherCallersPlanSetOrRequestID(t *testing.T) {
	p := newControlPlane(t)
	team := p.as(editor)
	theirs := inNamespace("theirs", secret("a", nil))
	apply := &apiv1.ApplyRequest{Resources: []*apiv1.Resource{theirs}}
	saved, err := p.api.Plan(p.ctx, &apiv1.PlanRequest{Apply: apply, Save: true})
	check(t, err)
	_, err = team.api.Apply(p.ctx, &apiv1.ApplyRequest{SavedPlan: saved.GetSavedPlan()})
	refused(t, err, denied)

	inSet := func(caller *controlPlane, namespace string, r *apiv1.Resource) error {
		set := &apiv1.ApplySet{Name: "app", Namespace: namespace, Prune: true}
		_, err := caller.api.Apply(p.ctx, &apiv1.ApplyRequest{
			Resources: []*apiv1.Resource{r}, Set: set, RequestId: "in-" + namespace,
		})
		return err
	}
	check(t, inSet(p, "ours", theirs))
	check(t, inSet(team, "ours", ours(secret("a", nil))))
	equal(t, "another namespace's member of the set exists", p.exists(theirs), true)
	refused(t, inSet(team, "theirs", ours(secret("b", nil))), denied, "set of the namespace theirs")
	joinsTheirSet := labelled(ours(secret("c", nil)), map[string]string{manifest.SetLabel: "theirs.app"})
	refused(t, team.tryApply(joinsTheirSet), denied, "set of the namespace theirs")

	scope := wholeNamespace("ours")
	for _, caller := range []*controlPlane{team, p} {
		_, err = caller.api.Freeze(p.ctx, &apiv1.FreezeRequest{Scope: scope})
		check(t, err)
	}
	_, err = team.api.Unfreeze(p.ctx, &apiv1.UnfreezeRequest{Scope: scope})
	refused(t, err, denied, "an admin")
}

// podOn returns a Pod that takes a value from the Secret of its own name.
func podOn(node, name string) *apiv1.Resource {
	spec := fmt.Sprintf(`{"nodeName":%q,"containers":[{"name":"main","command":["true"],`+
		`"env":[{"name":"A","valueFrom":{"secretKeyRef":{"name":%q,"key":"a"}}}]}]}`, node, name)
	return ours(&apiv1.Resource{ApiVersion: "v1", Kind: "Pod", Metadata: &apiv1.Metadata{Name: name}, Spec: spec})
}

func TestNodeCanAccessOnlyItsOwnPodsAndTheirSecrets(t *testing.T) {
	p := newControlPlane(t)
	token := p.issueToken(&apiv1.Token{Role: apiv1.Role_ROLE_NODE, Node: "one"})
	agent := workerv1.NewNodeServiceClient(p.dial(token))
	_, err := agent.RenewNode(p.ctx, &workerv1.RenewNodeRequest{Name: "one", Agent: "a", Lease: durationpb.New(time.Hour)})
	check(t, err)
	own, other := podOn("one", "own"), labelled(podOn("two", "other"), map[string]string{"setpoint.dev/node": "one"})
	p.apply(own, other, ours(secret("own", map[string]string{"a": "1"})),
		ours(secret("other", map[string]string{"a": "2"})))

	node := p.withToken(token)
	listed, err := node.api.List(p.ctx, &apiv1.ListRequest{})
	check(t, err)
	equal(t, "what it lists", listed.GetResources(), []*apiv1.Resource{p.get(own)})
	equal(t, "it finds another node's Pod", node.exists(other), false)
	equal(t, "its Pod's value", node.get(ours(secret("own", nil))).GetStringData()["a"], "1")
	for _, name := range []string{"other", "absent"} {
		_, err = node.api.Get(p.ctx, &apiv1.GetRequest{Ref: manifest.Ref(ours(secret(name, nil))), Reveal: true})
		refused(t, err, denied, "none of its Pods")
		settings := &apiv1.ResourceRef{Kind: "configmap", Namespace: own.GetMetadata().GetNamespace(), Name: name}
		_, err = node.api.Get(p.ctx, &apiv1.GetRequest{Ref: settings})
		refused(t, err, denied, "none of its Pods")
	}
	const running = `{"conditions":[{"type":"Ready","status":"True","reason":"Available"}]}`
	_, err = node.api.UpdateStatus(p.ctx, &apiv1.UpdateStatusRequest{Ref: manifest.Ref(other), Status: running})
	refused(t, err, "NOT_FOUND")
	_, err = node.api.UpdateStatus(p.ctx, &apiv1.UpdateStatusRequest{Ref: manifest.Ref(own), Status: running})
	check(t, err)
	equal(t, "Ready", p.condition(own, status.Ready).Status, status.True)
}
