package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestRateLimitIsOneBudgetForAllWorkers(t *testing.T) {
	t.Parallel()
	const perSecond, burst = 25, 5
	sp, d := e2e.StartWithDepot(t)
	sp.AddWorker()
	d.OnCall(func(_ context.Context, c e2e.DepotCall) error {
		if c.Region == "failing" {
			return errors.New("too many requests")
		}
		return nil
	})
	manifests := e2e.DepotConfig("failing", fmt.Sprintf("rateLimit: {perSecond: %d, burst: %d}", perSecond, burst)) +
		e2e.DepotConfig("healthy", "")
	for i := range 200 {
		manifests += e2e.CrateManifest(fmt.Sprint("c", i), "providerConfigRef: {name: failing}")
	}
	began := time.Now()
	sp.Apply(manifests)
	failing := func() []e2e.DepotCall {
		return d.CallsWhere(func(c e2e.DepotCall) bool { return c.Region == "failing" })
	}
	sp.Apply(e2e.CrateManifest("well", "providerConfigRef: {name: healthy}, forProvider: {size: 2}"), "--wait")
	d.Put("well", 9)
	sp.Eventually("drift on the healthy config", "2", d.Size("well"))
	sp.Eventually("the number of resources that have had a call", "200", func() string {
		names := map[string]bool{}
		for _, c := range failing() {
			names[c.Name] = true
		}
		return fmt.Sprint(len(names))
	})
	// A busy machine can delay a call, but nothing may make it early.
	for i, c := range failing() {
		if allowed := burst + perSecond*c.At.Sub(began).Seconds(); float64(i+1) > allowed {
			t.Fatalf("call %d came when the budget allowed %.1f", i+1, allowed)
		}
	}

	sp.AwaitPositive("passes_total", `outcome="deferred"`)

	d.OnCall(nil)
	sp.Apply(e2e.DepotConfig("failing", "rateLimit: 300"))
	sp.Run("wait", "--for=condition=Ready", "crate", "--all")
	sp.Run("patch", "crate/c7", "-p", "spec: {ifMissing: Recreate}")
	sp.Run("wait", "--for=condition=Ready", "crate/c7")
	d.Remove("a/c7")
	sp.Eventually("drift under a limit", "1", d.Size("c7"))
}

func TestRetryAfterIsHonouredWhateverWakesAResource(t *testing.T) {
	t.Parallel()
	const pause = 3 * time.Second
	sp, d := e2e.StartWithDepot(t, "SETPOINT_POLL=200ms")
	for _, verb := range []string{"create", "observe"} {
		refused := make(chan time.Time, 1)
		d.OnCall(func(_ context.Context, c e2e.DepotCall) error {
			if c.Verb != verb {
				return nil
			}
			d.OnCall(nil)
			refused <- time.Now()
			return provider.RetryAfter(errors.New("slow down"), pause)
		})
		sp.Apply(e2e.CrateManifest("box", ""))
		at := <-refused
		sp.Eventually("whether the pass is deferred", "1", func() string {
			return e2e.Query(t, sp.DatabaseURL,
				"SELECT count(*) FROM work WHERE id NOT LIKE '%/%' AND holder = '' AND due > now()")
		})
		sp.Apply(e2e.CrateManifest("box", "forProvider: {note: "+verb+"}"), "--wait")
		if early := d.CallsWhere(func(c e2e.DepotCall) bool {
			return c.At.After(at) && c.At.Before(at.Add(pause-time.Second))
		}); len(early) > 0 {
			t.Errorf("after a refused %s, these calls came too soon: %v", verb, early)
		}
		sp.Apply(e2e.CrateManifest("box", ""), "--wait")
	}
}
