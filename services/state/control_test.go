package state_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func everything() *apiv1.FreezeScope {
	return &apiv1.FreezeScope{Scope: &apiv1.FreezeScope_All{All: true}}
}

func wholeNamespace(namespace string) *apiv1.FreezeScope {
	return &apiv1.FreezeScope{Scope: &apiv1.FreezeScope_Namespace{Namespace: namespace}}
}

func updating(name string) *workerv1.Ledger {
	l := ledgerFor(name)
	l.Call = &workerv1.Call{Verb: workerv1.Verb_VERB_UPDATE}
	return l
}

func TestPauseAndFreezeWaitForMarkedWritesAndRefuseNewOnes(t *testing.T) {
	for name, stop := range map[string]func(context.Context, *controlPlane, *apiv1.Resource) error{
		"pause": func(ctx context.Context, p *controlPlane, r *apiv1.Resource) error {
			_, err := p.api.Pause(ctx, &apiv1.PauseRequest{Resources: []*apiv1.ResourceRef{manifest.Ref(r)}})
			return err
		},
		"freeze": func(ctx context.Context, p *controlPlane, _ *apiv1.Resource) error {
			_, err := p.api.Freeze(ctx, &apiv1.FreezeRequest{Scope: everything()})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newControlPlane(t)
			r := p.makeReady(widget("a", `{}`))
			c := p.forceClaim(r)
			equal(t, "verdict before", p.mark(c, updating("a")).GetVerdict(), accepted)

			// The request goes to another replica, which knows of the mark only from the store.
			other := p.replica()
			eventually(t, "a further write is refused", func() bool {
				short, cancel := context.WithTimeout(p.ctx, 300*time.Millisecond)
				defer cancel()
				err := stop(short, other, r)
				equal(t, "the code while the claim is held", grpcstatus.Code(err), codes.DeadlineExceeded)
				return p.mark(c, updating("a")).GetVerdict() == stale
			})
			p.report(c, &workerv1.Outcome{Progress: progress(c, ledgerFor("a"))})
			check(t, stop(p.ctx, other, r))
		})
	}
}

func TestPassThatEndsAfterAPauseDoesNotChangeTheStatus(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(toy("Widget", "a", `{"writeConnectionSecretToRef":{"name":"login"}}`))
	c := p.claim(r)
	p.patch(r, `{"metadata":{"annotations":{"crossplane.io/paused":"true"}}}`)
	before := p.get(r).GetStatus()
	p.report(c, converged(c))
	equal(t, "status", p.get(r).GetStatus(), before)
	equal(t, "reason", p.condition(r, status.Synced).Reason, status.ReconcilePaused)
	equal(t, "outcome of the old manifest", p.apply(toy("Widget", "a", r.GetSpec())).GetOutcome(), unchanged)

	p.patch(r, `{"metadata":{"annotations":{"setpoint.dev/paused":null}}}`)
	equal(t, "what the next pass knows", p.claim(r).GetManaged().GetLedger().GetOrigin(), workerv1.Origin_ORIGIN_CREATED)
}

func TestFrozenWorkIsDueAfterUnfreeze(t *testing.T) {
	p := newControlPlane(t)
	_, err := p.api.Freeze(p.ctx, &apiv1.FreezeRequest{Scope: everything(), Reason: "drill"})
	check(t, err)
	early, late := p.put(widget("early", `{}`)), p.put(widget("late", `{}`))
	held := func(c *workerv1.Claim) {
		mentions(t, c.GetManaged().GetFrozen(), "drill", "unfreeze --all")
		report := reportOf(c, &workerv1.Outcome{Progress: progress(c, nil)})
		report.Frozen = true
		p.send(report)
	}
	held(p.claim(early))
	p.expectIdle(early)
	inFlight := p.claim(late)
	_, err = p.api.Unfreeze(p.ctx, &apiv1.UnfreezeRequest{Scope: everything()})
	check(t, err)
	held(inFlight)
	equal(t, "the freezes", p.claim(early).GetManaged().GetFrozen()+p.claim(late).GetManaged().GetFrozen(), "")
}
