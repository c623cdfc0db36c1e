package state_test

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestSweepReadsAnIdleResourceAndMakesNoRevision(t *testing.T) {
	p := newControlPlane(t)
	r := p.makeReady(widget("a", `{"size":1}`))
	head := p.head()
	var slice string
	check(t, p.database().QueryRow(p.ctx, `SELECT id FROM work`).Scan(&slice))
	read := func() []*workerv1.Managed {
		response, err := p.work.ReadSlice(p.ctx, &workerv1.ReadSliceRequest{Id: slice})
		check(t, err)
		return response.GetResources()
	}
	if got := read(); len(got) != 1 || got[0].GetUid() != uid(r) {
		t.Errorf("the slice holds %v, want widget/a", got)
	}
	equal(t, "head", p.head(), head)
	p.expectIdle(r)

	p.apply(widget("a", `{"size":2}`))
	equal(t, "the slice while a pass is coming", read(), nil)
}

func TestEmptySweepIsScheduledAgainForANewResource(t *testing.T) {
	p := newControlPlane(t)
	conn := p.database()
	// With 500 resources, the chance that one of the sixteen slices is empty is below one in 10^12.
	fill := func(namePrefix, interval string) {
		var all []*apiv1.Resource
		for i := range 500 {
			all = append(all, widget(fmt.Sprint(namePrefix, i), `{}`))
			all[i].Metadata.Annotations = map[string]string{manifest.PollInterval: interval}
		}
		p.apply(all...)
	}
	often := func() (ids []string) {
		check(t, conn.QueryRow(p.ctx, `SELECT array_agg(id) FROM work WHERE id LIKE 'sweep/%/100ms/%'`).Scan(&ids))
		return ids
	}
	fill("a", "100ms")
	fill("a", "1h")
	eventually(t, "the empty sweeps have ended", func() bool {
		response, err := p.work.Claim(p.ctx, &workerv1.ClaimRequest{Worker: "main", Ids: often()})
		check(t, err)
		for _, c := range response.GetClaims() {
			p.send(&workerv1.Report{Id: c.GetId(), Token: c.GetToken()})
		}
		return len(often()) == 0
	})
	fill("b", "100ms")
	equal(t, "sweeps", len(often()), 16)
}

func TestReconcileWaitsForAPassThatStartsAfterIt(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(widget("a", `{}`))
	earlier := p.claim(r)
	var response *apiv1.ReconcileResponse
	var asking errgroup.Group
	asking.Go(func() (err error) {
		response, err = p.api.Reconcile(p.ctx, &apiv1.ReconcileRequest{Ref: manifest.Ref(r)})
		return err
	})
	conn := p.database()
	eventually(t, "the request has woken the claimed work", func() (woken bool) {
		check(t, conn.QueryRow(p.ctx, `SELECT woken > token FROM work WHERE id = $1`, uid(r)).Scan(&woken))
		return woken
	})
	p.report(earlier, &workerv1.Outcome{Progress: progress(earlier, nil)})
	interrupted := p.claim(r)
	handedBack := reportOf(interrupted, &workerv1.Outcome{Progress: progress(interrupted, nil)})
	handedBack.AgainAfter = durationpb.New(0)
	p.send(handedBack)
	var served bool
	check(t, conn.QueryRow(p.ctx, `SELECT served = token FROM work WHERE id = $1`, uid(r)).Scan(&served))
	equal(t, "whether an interrupted pass counts", served, false)
	c := p.claim(r)
	p.report(c, converged(c))

	check(t, asking.Wait())
	equal(t, "resource", response.GetResource(), p.get(r))
}

func TestLateInitializationSkipsInvalidAndSensitiveValues(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(widget("a", `{}`))
	c := p.claim(r)
	outcome := converged(c)
	outcome.LateInit = `{"size":"large","color":"red","password":"hunter2",` +
		`"free":{"$from":"secret/admin","key":"k"},"unknown":1}`
	p.report(c, outcome)
	equal(t, "spec", p.get(r).GetSpec(), `{"forProvider":{"color":"red"}}`)
	equal(t, "what the provider is told", p.forceClaim(r).GetManaged().GetForProvider(), `{}`)
}
