package state_test

import (
	"fmt"
	"slices"
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func widgetPolicy(action, when string) *apiv1.Resource {
	return own("Policy", "widgets", fmt.Sprintf(`{"match":{"kinds":[{"apiVersion":"toys.example/v1","kind":"Widget"}]},
		"rules":[{"action":%q,"when":%q,"message":"not so"}]}`, action, when))
}

func settings(name, color string) *apiv1.Resource {
	return &apiv1.Resource{
		ApiVersion: "v1", Kind: "ConfigMap", Metadata: &apiv1.Metadata{Name: name},
		Spec: `{"data":{"color":"` + color + `"}}`,
	}
}

func (p *controlPlane) editorNamed(name string) *controlPlane {
	return p.withToken(p.issueToken(&apiv1.Token{Name: name, Role: editor, Namespaces: []string{"*"}}))
}

// markStep asks for a create or an update in a claim, with the values that the claim has.
func (p *controlPlane) markStep(c *workerv1.Claim, l *workerv1.Ledger, e apiv1.Effect) workerv1.Verdict {
	p.t.Helper()
	l.Call = &workerv1.Call{Verb: workerv1.Verb_VERB_CREATE}
	if e == effect.Update {
		l.Call.Verb = workerv1.Verb_VERB_UPDATE
	}
	return p.markIntent(c, l, &workerv1.Intent{Effect: e, Referenced: c.GetManaged().GetReferenced()}).GetVerdict()
}

// hold runs a pass whose step a policy holds.
func (p *controlPlane) hold(r *apiv1.Resource, e apiv1.Effect) {
	p.t.Helper()
	c := p.forceClaim(r)
	equal(p.t, "verdict", p.markStep(c, ledgerFor(c.GetManaged().GetExternalName()), e), workerv1.Verdict_VERDICT_HELD)
	p.report(c, &workerv1.Outcome{Progress: progress(c, c.GetManaged().GetLedger())})
}

// tryApprove makes a dry run of the approval of r's held step.
func (p *controlPlane) tryApprove(r *apiv1.Resource) error {
	p.t.Helper()
	listed, err := p.api.ListApprovals(p.ctx, &apiv1.ListApprovalsRequest{})
	check(p.t, err)
	i := slices.IndexFunc(listed.GetSteps(), func(s *apiv1.HeldStep) bool { return s.GetResource().GetUid() == uid(r) })
	if i < 0 {
		p.t.Fatalf("%s is not held", manifest.ShortName(r))
	}
	step := listed.GetSteps()[i]
	_, err = p.api.Approve(p.ctx, &apiv1.ApproveRequest{
		Resources: []*apiv1.Approval{{Ref: step.GetResource(), Id: step.GetId()}}, ValidateOnly: true,
	})
	return err
}

const anAuthor = "an author of the change"

func TestNothingMakesAnAuthorASecondPerson(t *testing.T) {
	p := newControlPlane(t).withToys()
	alice, bob, carol := p.editorNamed("alice"), p.editorNamed("bob"), p.editorNamed("carol")
	const edit = `{"spec":{"forProvider":{"free":{"a":1}}}}`
	cases := map[string]func(r *apiv1.Resource) *apiv1.Resource{
		"cancelled-delete": func(r *apiv1.Resource) *apiv1.Resource {
			alice.patch(r, edit)
			alice.delete(r)
			_, err := alice.api.CancelDelete(p.ctx, &apiv1.CancelDeleteRequest{Resources: []*apiv1.ResourceRef{manifest.Ref(r)}})
			check(t, err)
			return r
		},
		"move": func(r *apiv1.Resource) *apiv1.Resource {
			alice.patch(r, edit)
			moved, err := bob.api.Move(p.ctx, &apiv1.MoveRequest{Ref: manifest.Ref(r), Name: "move", Namespace: "other"})
			check(t, err)
			return moved.GetResource()
		},
		"edit-of-the-same-field": func(r *apiv1.Resource) *apiv1.Resource {
			alice.patch(r, edit)
			bob.patch(r, `{"spec":{"forProvider":{"free":{"b":1}}}}`)
			return r
		},
		"value": func(r *apiv1.Resource) *apiv1.Resource {
			bob.apply(settings("value", "red"))
			bob.patch(r, `{"spec":{"forProvider":{"color":{"$from":"configmap/value","key":"color"}}}}`)
			alice.apply(settings("value", "blue"))
			bob.patch(settings("value", ""), `{"data":{"other":"x"}}`)
			return r
		},
	}
	ready := map[string]*apiv1.Resource{}
	for name := range cases {
		ready[name] = p.makeReady(widget(name, "{}"))
	}
	p.apply(widgetPolicy("RequireApproval", `effect.cause != "drift repair"`))
	for name, change := range cases {
		t.Run(name, func(t *testing.T) {
			r := change(ready[name])
			p.in(t).hold(r, effect.Update)
			refused(t, alice.in(t).tryApprove(r), denied, anAuthor)
			check(t, carol.in(t).tryApprove(r))
		})
	}

	created := alice.put(widget("new", "{}"))
	bob.patch(created, edit)
	p.hold(created, effect.Create)
	refused(t, alice.tryApprove(created), denied, anAuthor)

	// Once her change has taken effect, she can approve the next.
	c := p.forceClaim(created)
	p.report(c, converged(c))
	bob.patch(created, `{"spec":{"forProvider":{"size":2}}}`)
	p.hold(created, effect.Update)
	check(t, alice.tryApprove(created))
}

func TestWhoeverChangesWhatAParentReadsIsAnAuthorOfItsChild(t *testing.T) {
	p := newControlPlane(t).withToys()
	configMaps := &providerv1.KindName{ApiVersion: "v1", Kind: "ConfigMap"}
	p.register("crates", &providerv1.DescribeResponse{CompositeKinds: []*providerv1.CompositeKind{{
		ApiVersion: "toys.example/v1", Kind: "Crate", SpecSchema: `{"type":"object"}`,
		Children: []*providerv1.KindName{{ApiVersion: "toys.example/v1", Kind: "Widget"}},
		Related:  []*providerv1.KindName{configMaps},
	}}})
	alice, bob, carol := p.editorNamed("alice"), p.editorNamed("bob"), p.editorNamed("carol")
	p.apply(widgetPolicy("RequireApproval", `effect.action != "create"`))
	bob.apply(settings("shared", "red"))
	bob.patch(settings("shared", ""), `{"metadata":{"labels":{"read":"yes"}}}`)
	crate := bob.put(toy("Crate", "crate", "{}"))
	sync := func(size int) {
		desired := &providerv1.Desired{Ready: true}
		if size > 0 {
			desired.Children = []*providerv1.Child{{Manifest: widgetJSON("part", fmt.Sprintf(`{"size":%d}`, size))}}
		}
		for range 3 {
			p.reportSync(p.forceClaim(crate), &providerv1.SyncResult{
				Result:  &providerv1.SyncResult_Desired{Desired: desired},
				Related: []*providerv1.Selection{{Kind: configMaps, Labels: "read=yes"}},
			})
		}
	}
	sync(1)
	part := p.get(widget("part", "{}"))
	for i, change := range []func(){
		func() { alice.patch(crate, `{"metadata":{"labels":{"tier":"large"}}}`) },
		func() { alice.apply(settings("shared", "blue")) },
		func() { alice.patch(settings("shared", ""), `{"metadata":{"labels":{"tier":"large"}}}`) },
		func() { alice.apply(settings("shared", "green")); carol.apply(settings("shared", "grey")) },
		func() { alice.patch(settings("shared", ""), `{"metadata":{"labels":{"read":null}}}`) },
		func() {
			carol.patch(settings("shared", ""), `{"metadata":{"labels":{"read":"yes"}}}`)
			sync(6)
			alice.delete(settings("shared", ""))
		},
	} {
		c := p.forceClaim(part)
		p.report(c, converged(c))
		change()
		sync(i + 2)
		p.hold(part, effect.Update)
		refused(t, alice.tryApprove(part), denied, anAuthor)
		check(t, bob.tryApprove(part))
	}

	alice.apply(settings("shared", "none"))
	alice.patch(settings("shared", ""), `{"metadata":{"labels":{"read":"yes"}}}`)
	sync(0)
	equal(t, "the verdict on the delete", p.markDelete(p.forceClaim(part)), workerv1.Verdict_VERDICT_HELD)
	refused(t, alice.tryApprove(part), denied, anAuthor)
	check(t, bob.tryApprove(part))
}

func TestNoCreateWritesAValueThatARuleDenies(t *testing.T) {
	p := newControlPlane(t).withToys()
	p.apply(widgetPolicy("Deny", `object.spec.forProvider.?color.orValue("") == "red" || `+
		`object.spec.forProvider.?password.orValue("") == "a-weak-password"`))
	const colored = `"forProvider":{"color":{"$from":"configmap/%s","key":"color"}}`

	// The value changes between the delete and the create of a replacement.
	p.apply(settings("replaced", "blue"))
	r := p.makeReady(toy("Widget", "replaced", fmt.Sprintf("{"+colored+"}", "replaced")))
	p.patch(r, `{"spec":{"forProvider":{"size":2}}}`)
	c := p.claim(r)
	replacing := c.GetManaged().GetLedger().CloneVT()
	replacing.Replacing, replacing.ReplaceGeneration = true, c.GetManaged().GetGeneration()
	p.report(c, &workerv1.Outcome{Progress: progress(c, replacing)})
	p.apply(settings("replaced", "red"))
	equal(t, "the replacement", p.markStep(p.forceClaim(r), replacing, effect.Create), workerv1.Verdict_VERDICT_DENIED)

	// The resource has converged on the value, but only because its field is ignored.
	p.apply(settings("ignored", "blue"))
	r = p.makeReady(toy("Widget", "ignored", fmt.Sprintf(`{"ignoreFields":["color"],`+colored+"}", "ignored")))
	p.apply(settings("ignored", "red"))
	c = p.forceClaim(r)
	outcome := converged(c)
	outcome.Progress.Ledger.ConvergedReferenced = c.GetManaged().GetReferenced()
	p.report(c, outcome)
	equal(t, "the recreate", p.markStep(p.forceClaim(r), ledgerFor("ignored"), effect.Recreate),
		workerv1.Verdict_VERDICT_DENIED)

	// The Secret has another value at the Mark than the one that the worker has.
	r = p.put(widget("raced", `{"password":{"$from":"secret/word","key":"k"}}`))
	p.apply(secret("word", map[string]string{"k": "a-weak-password"}))
	c = p.forceClaim(r)
	p.apply(secret("word", map[string]string{"k": "a-strong-password"}))
	equal(t, "the create", p.markStep(c, ledgerFor("raced"), effect.Create), workerv1.Verdict_VERDICT_STALE)
}

func TestOnlyAnAdminMovesAnExternalResourceAwayFromItsPolicy(t *testing.T) {
	p := newControlPlane(t).withToys()
	alice, r := p.editorNamed("alice"), p.makeReady(ours(widget("w", "{}")))
	p.apply(own("Policy", "hours", `{"match":{"namespaces":["ours","theirs"]},"windows":{"timeZone":"UTC","open":[]}}`))
	moveTo := func(mover *controlPlane, namespace string) error {
		_, err := mover.api.Move(p.ctx, &apiv1.MoveRequest{Ref: manifest.Ref(r), Namespace: namespace, ValidateOnly: true})
		return err
	}
	refused(t, moveTo(alice, "free"), denied, "policy/hours", "only an admin")
	check(t, moveTo(alice, "theirs"))
	check(t, moveTo(p, "free"))
}
