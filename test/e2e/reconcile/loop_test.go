package reconcile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/testbin"
	"github.com/setpoint/setpoint/libs/client"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestBigNumbersKeepTheirDigits(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	sp.Run("apply", "-f", "../../../examples/widget.yaml", "--wait")
	sp.Equal("the digits", sp.Run("get", "widget/example", "-o",
		"jsonpath={.spec.forProvider.data.serial} {.status.atProvider.data.serial}"), "9007199254740993 9007199254740993")
	revision := sp.Revision()
	sp.AwaitPolls(2)
	sp.Equal("the revision", sp.Revision(), revision)

	// A float64 cannot tell these two apart.
	sp.Run("patch", "widget/example", "-p", `{"spec":{"forProvider":{"data":{"serial":9007199254740992}}}}`)
	sp.Run("wait", "--for=condition=Ready", "widget/example")
	sp.Equal("the writes", sp.SimWrites("example"),
		`create {"colour":"blue","serial":9007199254740993}`+"\n"+`update {"colour":"blue","serial":9007199254740992}`)
}

func TestWaitReturnsOnlyWhenAnEditIsLive(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	sp.Apply(e2e.Widget("slow", "forProvider: {data: {n: 1}}"), "--wait")
	sp.Apply(e2e.Widget("slow", "forProvider: {latency: 2s, data: {n: 2}}"))
	sp.Run("wait", "--for=condition=Ready", "widget/slow")
	sp.Equal("the writes", sp.SimWrites("slow"), "create {\"n\":1}\nupdate {\"n\":2}")

	// An edit during a slow update waits its turn, and wins.
	sp.Apply(e2e.Widget("slow", "forProvider: {latency: 2s, data: {n: 3}}"))
	sp.Run("wait", "--for=condition=UpToDate=False", "widget/slow")
	sp.Apply(e2e.Widget("slow", "forProvider: {data: {n: 4}}"), "--wait")
	sp.Equal("the writes", sp.SimWrites("slow"), "create {\"n\":1}\nupdate {\"n\":2}\nupdate {\"n\":3}\nupdate {\"n\":4}")
}

func TestNameIsReusedOnlyAfterItsDelete(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	sp.Apply(e2e.Widget("reused", "forProvider: {data: {life: 1}}"), "--wait")
	old := sp.Get("widget/reused").GetMetadata().GetUid()
	sp.StopWorkers()
	sp.Run("patch", "widget/reused", "-p", `{"spec":{"forProvider":{"latency":"2s"}}}`)
	sp.Run("delete", "widget/reused", "--wait=false")
	second := e2e.Widget("reused", "forProvider: {data: {life: 2}}")
	sp.Mentions(sp.RunFailing(second, "apply", "-f", "-"), "widget/reused", "is being deleted")

	sp.AddWorker()
	sp.AddWorker()
	sp.Eventually("the apply", "", func() string {
		_, stderr, _ := sp.Try(second, "apply", "-f", "-")
		return stderr
	})
	sp.Run("wait", "--for=condition=Ready", "widget/reused")
	sp.AwaitPolls(2)
	sp.Equal("the writes", sp.SimWrites("reused"), "create {\"life\":1}\ndelete {\"life\":1}\ncreate {\"life\":2}")
	if sp.Get("widget/reused").GetMetadata().GetUid() == old {
		t.Error("the new resource has the old one's UID")
	}
}

func TestReferencesOrderResourcesAndTriggerUpdates(t *testing.T) {
	t.Parallel()
	// With no poll to fall back on, only wake-ups can make this pass.
	sp := e2e.StartWithSim(t, "SETPOINT_POLL=24h")
	sp.Apply(e2e.Widget("user", "forProvider: {data: {from: {$from: widget/source, path: "+
		"status.atProvider.data.value}}}, dependsOn: [widget/prerequisite]"))
	sp.Mentions(sp.AwaitSynced("widget/user", "WaitingForDependency"), "widget/source")

	sp.Apply(e2e.Widget("source", "forProvider: {data: {value: 1}}"), "--wait")
	sp.Apply(e2e.Widget("prerequisite", "forProvider: {readyAfter: 1s}"))
	sp.Run("wait", "--for=condition=Ready", "widget/user")
	if !client.IsReady(sp.Get("widget/prerequisite")) {
		t.Error("a resource was Ready before its dependency")
	}
	sp.Apply(e2e.Widget("source", "forProvider: {data: {value: 2}}"))
	sp.Eventually("the writes", "create {\"from\":1}\nupdate {\"from\":2}", func() string { return sp.SimWrites("user") })
	sp.Mentions(sp.RunFailing(e2e.Widget("prerequisite", "dependsOn: [widget/user]"), "apply", "-f", "-"),
		"widget/prerequisite → widget/user → widget/prerequisite")

	sp.Run("delete", "widgets", "--all")
	all, err := sp.Writes()
	sp.Must(err)
	sp.Equal("the first to go", fmt.Sprint(all[len(all)-3].Op, " ", all[len(all)-3].Name), "delete user")
}

func TestFailuresAreRetriedUntilTheyPass(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	sp.Apply(e2e.Widget("flaky", "forProvider: {data: {}, fail: {on: create, message: not today, times: 3}}") +
		e2e.Widget("lossy", "forProvider: {data: {}, fail: {on: create, class: unknown, times: 1}}") +
		e2e.Widget("hopeless", "forProvider: {data: {}, fail: {on: create, class: terminal, message: never}}"))
	sp.Run("wait", "--for=condition=Ready", "widget/flaky", "widget/lossy")
	sp.Equal("the writes", sp.SimWrites("flaky"), "create {}")
	sp.Equal("the writes after a lost answer", sp.SimWrites("lossy"), "create {}")
	const failures = "SELECT count FROM events WHERE reason = 'CannotCreateExternalResource' AND key LIKE "
	sp.Equal("the failures", e2e.Query(t, sp.DatabaseURL, failures+"'%/flaky'"), "3")

	sp.Mentions(sp.AwaitSynced("widget/hopeless", "ReconcileError"), "never")
	sp.AwaitPolls(2)
	sp.Equal("the attempts at a terminal error", e2e.Query(t, sp.DatabaseURL, failures+"'%/hopeless'"), "1")
	sp.Apply(e2e.Widget("hopeless", "forProvider: {data: {}}"), "--wait")
	sp.Equal("the writes", sp.SimWrites("hopeless"), "create {}")
}

func TestFinalizerKeepsTheExternalResource(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	sp.Apply(e2e.Widget("held, finalizers: [example.com/backup]", "forProvider: {data: {}}"), "--wait")
	sp.Mentions(sp.RunFailing("", "delete", "widget/held", "--timeout", "1s"), "example.com/backup")
	sp.Equal("the writes", sp.SimWrites("held"), "create {}")
	sp.Run("patch", "widget/held", "-p", `{"metadata":{"finalizers":null}}`)
	sp.Run("wait", "--for=delete", "widget/held")
	sp.Equal("the writes", sp.SimWrites("held"), "create {}\ndelete {}")
}

func TestSlowTargetDoesNotStarveAnother(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_SLOTS=8")
	cloud := startCloud(sp)
	hung := cloudConfig("hung")
	for i := range 40 {
		hung += machine(fmt.Sprint("m", i), "providerConfigRef: {name: hung}")
	}
	sp.Apply(hung)
	sp.Eventually("work is deferred", "t", func() string {
		return e2e.Query(t, sp.DatabaseURL, "SELECT count(*) >= 20 FROM work WHERE lane = 3 AND attempts = 0 AND holder = ''")
	})

	sp.Apply(machine("healthy", "forProvider: {}"), "--wait")
	if cloud.gaveUp.Load() {
		t.Error("the healthy target was served only after the calls to the other had timed out")
	}
	close(cloud.unblock)
	sp.RunWithInput(hung, "wait", "--for=condition=Ready", "-f", "-")
	sp.Equal("the machines", fmt.Sprint(len(cloud.ids())), "41")
}

func TestLargeResourcesConvergeAndGo(t *testing.T) {
	t.Parallel()
	// The race detector would take a minute over this much JSON.
	sp := e2e.StartBinary(t, testbin.Setpoint(t), "SETPOINT_POLL=24h", "SETPOINT_LEASE=30s")
	sp.AddProvider("sim")
	// Together they are too large for one claim, one provider call or one page.
	const count = 20
	var manifests strings.Builder
	for i := range count {
		manifests.WriteString(
			e2e.Widget(fmt.Sprint("large-", i), "forProvider: {data: {text: "+strings.Repeat("x", 1<<20-1000)+"}}"))
	}
	sp.Apply(manifests.String(), "--wait")
	sp.Equal("the widgets listed", fmt.Sprint(strings.Count(sp.Run("get", "widgets", "-o", "name"), "\n")),
		fmt.Sprint(count))
	sp.Run("delete", "widgets", "--all")
	all, err := sp.Writes()
	sp.Must(err)
	sp.Equal("the creates and deletes", fmt.Sprint(len(all)), fmt.Sprint(2*count))
}
