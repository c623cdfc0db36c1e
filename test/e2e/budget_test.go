package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

func TestRateLimitIsOneBudgetForAllWorkers(t *testing.T) {
	t.Parallel()
	const perSecond, burst = 25, 5
	w, d := depotWorld(t)
	w.startWorker()
	d.onCall(func(_ context.Context, c depotCall) error {
		if c.region == "failing" {
			return errors.New("too many requests")
		}
		return nil
	})
	manifests := depotConfig("failing", fmt.Sprintf("rateLimit: {perSecond: %d, burst: %d}", perSecond, burst)) + depotConfig("healthy", "")
	for i := range 200 {
		manifests += crateOf(fmt.Sprint("c", i), "providerConfigRef: {name: failing}")
	}
	began := time.Now()
	w.apply(manifests)
	failing := func() []depotCall { return d.log(func(c depotCall) bool { return c.region == "failing" }) }
	w.apply(crateOf("well", "providerConfigRef: {name: healthy}, forProvider: {size: 2}"), "--wait")
	d.put("well", 9)
	w.eventually("drift on the healthy config", "2", d.size("well"))
	w.eventually("whether each has had a turn", "200", func() string {
		names := map[string]bool{}
		for _, c := range failing() {
			names[c.name] = true
		}
		return fmt.Sprint(len(names))
	})
	// A call may be late on a busy machine, and never early.
	for i, c := range failing() {
		if allowed := burst + perSecond*c.at.Sub(began).Seconds(); float64(i+1) > allowed {
			t.Fatalf("call %d came when the budget allowed %.1f", i+1, allowed)
		}
	}

	w.awaitPositive("passes_total", `outcome="deferred"`)

	d.onCall(nil)
	w.apply(depotConfig("failing", "rateLimit: 300"))
	w.run("wait", "--for=condition=Ready", "crate", "--all")
	w.run("patch", "crate/c7", "-p", "spec: {ifMissing: Recreate}")
	w.run("wait", "--for=condition=Ready", "crate/c7")
	d.remove("a/c7")
	w.eventually("drift under a limit", "1", d.size("c7"))
}

func TestRetryAfterIsHonouredWhateverWakesAResource(t *testing.T) {
	t.Parallel()
	const pause = 3 * time.Second
	w, d := depotWorld(t, "SETPOINT_POLL=200ms")
	for _, verb := range []string{"create", "observe"} {
		refused := make(chan time.Time, 1)
		d.onCall(func(_ context.Context, c depotCall) error {
			if c.verb != verb {
				return nil
			}
			d.onCall(nil)
			refused <- time.Now()
			return provider.RetryAfter(errors.New("slow down"), pause)
		})
		w.apply(crateOf("box", ""))
		at := <-refused
		w.eventually("whether the pass is put off", "1", func() string {
			return query(t, w.DatabaseURL, "SELECT count(*) FROM work WHERE id NOT LIKE '%/%' AND holder = '' AND due > now()")
		})
		w.apply(crateOf("box", "forProvider: {note: "+verb+"}"), "--wait")
		if early := d.log(func(c depotCall) bool { return c.at.After(at) && c.at.Before(at.Add(pause-time.Second)) }); len(early) > 0 {
			t.Errorf("after a refused %s, these calls came too soon: %v", verb, early)
		}
		w.apply(crateOf("box", ""), "--wait")
	}
}
