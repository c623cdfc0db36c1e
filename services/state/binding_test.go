package state_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestExternalResourceHasOneOwner(t *testing.T) {
	p := newControlPlane(t)
	owner := p.makeReady(inNamespace("one", widget("app", `{}`)))
	c := p.claim(p.put(inNamespace("two", widget("app", `{}`))))

	result := p.mark(c, ledgerFor("app"))
	equal(t, "verdict", result.GetVerdict(), workerv1.Verdict_VERDICT_OWNED)
	equal(t, "the owner", result.GetOwner(), "a resource of another namespace")
	neighbour := p.claim(p.put(inNamespace("one", widget("second", `{}`))))
	result = p.mark(neighbour, ledgerFor("app"))
	equal(t, "the owner, in its own namespace", result.GetOwner(), "widget/app in namespace one")

	elsewhere := ledgerFor("app")
	elsewhere.Target = "another server"
	equal(t, "verdict on another target", p.mark(p.claim(p.put(widget("app", `{}`))), elsewhere).GetVerdict(), accepted)
	vault := p.claim(p.put(toy("Vault", "app", "")))
	equal(t, "verdict for another kind", p.mark(vault, ledgerFor("app")).GetVerdict(), accepted)

	p.delete(owner)
	result = p.mark(c, ledgerFor("app"))
	equal(t, "verdict while the owner is being deleted", result.GetVerdict(), workerv1.Verdict_VERDICT_OWNED)
	p.finishDelete(owner)
	equal(t, "verdict once it is deleted", p.mark(c, ledgerFor("app")).GetVerdict(), accepted)
}

func TestBoundResourceCannotBePointedAtAnotherExternalResource(t *testing.T) {
	p := newControlPlane(t)
	r := p.makeReady(widget("a", `{}`))
	refused(t, p.tryPatch(r, `{"metadata":{"annotations":{"crossplane.io/external-name":"b"}}}`), "INVALID", "bound")
	refused(t, p.tryPatch(r, `{"metadata":{"annotations":null}}`), "INVALID", "bound")
	refused(t, p.tryApply(toy("Widget", "a", `{"providerConfigRef":{"name":"other"}}`)), "INVALID", "providerConfigRef")
	equal(t, "resource", p.get(r), r)
}

func TestNothingIsCreatedThroughAConfigWhoseTargetHasChanged(t *testing.T) {
	p := newControlPlane(t)
	p.apply(toy("ProviderConfig", "default", ""))
	p.makeReady(widget("a", `{}`))
	elsewhere := ledgerFor("b")
	elsewhere.Target = "another server"
	c := p.claim(p.put(widget("b", `{}`)))
	equal(t, "verdict", p.mark(c, elsewhere).GetVerdict(), workerv1.Verdict_VERDICT_TARGET_CHANGED)
}

func TestAdoptionIsExplicitAndCoversOneExternalResource(t *testing.T) {
	p := newControlPlane(t)
	equal(t, "adopt by default", p.claim(p.put(widget("plain", `{}`))).GetManaged().GetAdopt(), false)

	named := widget("named", `{}`)
	named.Metadata.Annotations = map[string]string{"crossplane.io/external-name": "Outside"}
	m := p.claim(p.put(named)).GetManaged()
	equal(t, "adopt by external name", m.GetAdopt(), true)
	equal(t, "external name", m.GetExternalName(), "Outside")

	response, err := p.api.Apply(p.ctx, &apiv1.ApplyRequest{
		Adopt: true, Resources: []*apiv1.Resource{widget("asked", `{}`)},
	})
	check(t, err)
	asked := response.GetResults()[0].GetResource()
	c := p.claim(asked)
	equal(t, "adopt on request", c.GetManaged().GetAdopt(), true)
	p.mark(c, ledgerFor("asked"))
	p.report(c, converged(c))
	equal(t, "adopt once bound", p.forceClaim(asked).GetManaged().GetAdopt(), false)
}

func TestParkedResourceCanBeResolvedOnlyOnce(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(toy("Ticket", "a", ""))
	resolve := func() error {
		_, err := p.api.Resolve(p.ctx, &apiv1.ResolveRequest{
			Ref: manifest.Ref(r), Resolution: &apiv1.ResolveRequest_ExternalName{ExternalName: "id-7"},
		})
		return err
	}
	refused(t, resolve(), "NOT_PARKED")

	c := p.claim(r)
	var parked status.Status
	parked.Set(status.Condition{
		Type: status.Synced, Status: status.False, Reason: status.CreateOutcomeUnknown,
	}, time.Now())
	outcome := &workerv1.Outcome{Progress: progress(c, pendingCreate())}
	outcome.Progress.Status = parked.String()
	p.report(c, outcome)

	check(t, resolve())
	refused(t, resolve(), "NOT_PARKED")
	equal(t, "external name", p.claim(r).GetManaged().GetExternalName(), "id-7")
	refused(t, p.tryDelete(r), "PROTECTED", "adopted")
}

func TestEachPartOfAnExternalResourceHasOneOwner(t *testing.T) {
	p := newControlPlane(t)
	claims := map[string]*workerv1.Claim{}
	for _, step := range []struct{ name, parts, owner string }{
		{"a", "x y", ""}, {"b", "z", ""}, {"c", "y w", "widget/a"}, {"c", "*", "widget/a"},
		{"a", "x", ""}, {"c", "y w", ""}, {"a", "", ""}, {"b", "", ""}, {"c", "*", ""}, {"a", "q", "widget/c"},
	} {
		if claims[step.name] == nil {
			claims[step.name] = p.claim(p.put(widget(step.name, `{}`)))
		}
		l := ledgerFor("shared")
		l.Parts = strings.Fields(step.parts)
		if step.parts == "" {
			l.Identity = ""
		}
		owner, _, _ := strings.Cut(p.mark(claims[step.name], l).GetOwner(), " ")
		equal(t, fmt.Sprint("the conflicting owner for ", step), owner, step.owner)
	}
}
