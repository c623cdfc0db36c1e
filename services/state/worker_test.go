package state_test

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// This file has the calls that a worker makes. A test makes them one at a time, so that it can write out a race.

const (
	accepted = workerv1.Verdict_VERDICT_ACCEPTED
	lost     = workerv1.Verdict_VERDICT_CLAIM_LOST
	stale    = workerv1.Verdict_VERDICT_STALE

	toySchema = `{"type":"object","additionalProperties":false,"properties":{
		"size":{"type":"integer"},"color":{"type":"string"},"free":{},
		"password":{"type":"string","x-setpoint-sensitive":true}}}`
)

// toys describes three kinds: a plain Widget, a Vault that holds data, and a Ticket whose id the target chooses.
func toys() *providerv1.DescribeResponse {
	kind := func(name string, traits *providerv1.Traits) *providerv1.Kind {
		return &providerv1.Kind{ApiVersion: "toys.example/v1", Kind: name, ForProviderSchema: toySchema, Traits: traits}
	}
	return &providerv1.DescribeResponse{ConfigSchema: toySchema, ConfigOptional: true, Kinds: []*providerv1.Kind{
		kind("Widget", &providerv1.Traits{FoundBy: providerv1.FoundBy_FOUND_BY_NAME}),
		kind("Vault", &providerv1.Traits{FoundBy: providerv1.FoundBy_FOUND_BY_NAME, HoldsData: true}),
		kind("Ticket", &providerv1.Traits{FoundBy: providerv1.FoundBy_FOUND_BY_NOTHING}),
	}}
}

// provider returns a Provider. Its address is never called.
func provider(name string) *apiv1.Resource {
	return &apiv1.Resource{
		ApiVersion: "setpoint.dev/v1", Kind: "Provider", Metadata: &apiv1.Metadata{Name: name},
		Spec: `{"address":"toys.invalid:1"}`,
	}
}

func (p *controlPlane) withToys() *controlPlane {
	p.t.Helper()
	p.heartbeat("main", time.Hour)
	if synced := p.register("toys", toys()); synced.Status != status.True {
		p.t.Fatalf("register the toys: %s", synced.Message)
	}
	return p
}

// register reports a description for a Provider, and returns its Synced condition.
func (p *controlPlane) register(name string, description *providerv1.DescribeResponse) status.Condition {
	p.t.Helper()
	r := p.put(provider(name))
	c := p.forceClaim(r)
	p.send(&workerv1.Report{Id: c.GetId(), Token: c.GetToken(), Result: &workerv1.Report_Described{
		Described: &workerv1.Described{
			Provider: name, Generation: c.GetRegistration().GetGeneration(), Description: description,
		},
	}})
	return p.condition(r, status.Synced)
}

func (p *controlPlane) heartbeat(worker string, lease time.Duration, tokens ...string) {
	p.t.Helper()
	_, err := p.work.Heartbeat(p.ctx, &workerv1.HeartbeatRequest{
		Worker: worker, Lease: durationpb.New(lease), Tokens: tokens,
	})
	check(p.t, err)
}

// tryClaim returns nil if there is nothing for the worker to do.
func (p *controlPlane) tryClaim(worker string, r *apiv1.Resource) *workerv1.Claim {
	p.t.Helper()
	response, err := p.work.Claim(p.ctx, &workerv1.ClaimRequest{Worker: worker, Ids: []string{uid(r)}})
	check(p.t, err)
	if len(response.GetClaims()) == 0 {
		return nil
	}
	return response.GetClaims()[0]
}

func (p *controlPlane) claim(r *apiv1.Resource) *workerv1.Claim {
	p.t.Helper()
	c := p.tryClaim("main", r)
	if c == nil {
		p.t.Fatalf("%s has no pass due", manifest.ShortName(r))
	}
	return c
}

// forceClaim wakes a resource and claims it, whether or not it had a pass due.
func (p *controlPlane) forceClaim(r *apiv1.Resource) *workerv1.Claim {
	p.t.Helper()
	_, err := p.work.Wake(p.ctx, &workerv1.WakeRequest{Uids: []string{uid(r)}})
	check(p.t, err)
	return p.claim(r)
}

// expectIdle fails the test if a claim of r gives the worker anything to do.
func (p *controlPlane) expectIdle(r *apiv1.Resource) {
	p.t.Helper()
	if p.tryClaim("main", r) != nil {
		p.t.Fatalf("%s was handed out, and should have no pass now", manifest.ShortName(r))
	}
}

func progress(c *workerv1.Claim, l *workerv1.Ledger) *workerv1.Progress {
	return &workerv1.Progress{Generation: c.GetManaged().GetGeneration(), Ledger: l}
}

// mark sends a Mark with a ledger. If the ledger has a call, the Mark has the usual intent for that call's verb.
func (p *controlPlane) mark(c *workerv1.Claim, l *workerv1.Ledger) *workerv1.MarkResult {
	p.t.Helper()
	intents := map[workerv1.Verb]*workerv1.Intent{
		workerv1.Verb_VERB_CREATE: {Effect: effect.Create},
		workerv1.Verb_VERB_UPDATE: {Effect: effect.Update},
		workerv1.Verb_VERB_DELETE: effect.OfDelete(c.GetManaged().GetRoute().GetTraits(), l),
	}
	return p.markIntent(c, l, intents[l.GetCall().GetVerb()])
}

func (p *controlPlane) markIntent(c *workerv1.Claim, l *workerv1.Ledger, intent *workerv1.Intent) *workerv1.MarkResult {
	p.t.Helper()
	mark := &workerv1.Mark{Id: c.GetId(), Token: c.GetToken(), Progress: progress(c, l), Intent: intent}
	response, err := p.work.Mark(p.ctx, &workerv1.MarkRequest{Marks: []*workerv1.Mark{mark}})
	check(p.t, err)
	return response.GetResults()[0]
}

// markDelete asks to delete the claim's external resource.
func (p *controlPlane) markDelete(c *workerv1.Claim) workerv1.Verdict {
	p.t.Helper()
	l := c.GetManaged().GetLedger().CloneVT()
	l.Call = &workerv1.Call{Verb: workerv1.Verb_VERB_DELETE}
	return p.mark(c, l).GetVerdict()
}

func (p *controlPlane) send(report *workerv1.Report) {
	p.t.Helper()
	_, err := p.work.Report(p.ctx, &workerv1.ReportRequest{Reports: []*workerv1.Report{report}})
	check(p.t, err)
}

func reportOf(c *workerv1.Claim, outcome *workerv1.Outcome) *workerv1.Report {
	return &workerv1.Report{Id: c.GetId(), Token: c.GetToken(), Result: &workerv1.Report_Outcome{Outcome: outcome}}
}

func (p *controlPlane) report(c *workerv1.Claim, outcome *workerv1.Outcome) {
	p.t.Helper()
	p.send(reportOf(c, outcome))
}

// ledgerFor returns the ledger of an external resource that was created under a name.
func ledgerFor(name string) *workerv1.Ledger {
	return &workerv1.Ledger{
		Target: "server", Identity: name, ExternalName: name, Origin: workerv1.Origin_ORIGIN_CREATED, Established: true,
	}
}

// converged returns the outcome of a pass that found the external resource as declared.
func converged(c *workerv1.Claim) *workerv1.Outcome {
	m := c.GetManaged()
	var s status.Status
	s.Set(status.Condition{
		Type: status.Ready, Status: status.True, Reason: status.Available, ObservedGeneration: m.GetGeneration(),
	}, time.Unix(0, 0))
	s.AtProvider = fmt.Appendf(nil, `{"id":"id-%s"}`, m.GetName())
	outcome := &workerv1.Outcome{Progress: progress(c, ledgerFor(m.GetExternalName())), Converged: true, Matched: true}
	outcome.Progress.Status = s.String()
	outcome.Progress.Ledger.ConvergedGeneration = m.GetGeneration()
	outcome.Progress.Ledger.Digest = []byte("seen")
	outcome.ConnectionDetails = map[string][]byte{"password": []byte("password-of-" + m.GetName())}
	return outcome
}

// makeReady applies a resource, and runs a pass that makes it Ready.
func (p *controlPlane) makeReady(r *apiv1.Resource) *apiv1.Resource {
	p.t.Helper()
	c := p.claim(p.put(r))
	outcome := converged(c)
	equal(p.t, "verdict", p.mark(c, outcome.GetProgress().GetLedger()).GetVerdict(), accepted)
	p.report(c, outcome)
	return p.get(r)
}

// finishDelete reports a pass that found the external resource gone, which ends a delete.
func (p *controlPlane) finishDelete(r *apiv1.Resource) {
	p.t.Helper()
	c := p.claim(r)
	p.report(c, &workerv1.Outcome{
		Progress: progress(c, c.GetManaged().GetLedger()), Forget: true, LeftBehind: c.GetManaged().GetOrphan(),
	})
}
