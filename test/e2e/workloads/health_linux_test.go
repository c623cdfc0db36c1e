package workloads_test

import (
	"fmt"
	"os"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/test/e2e"
)

// awaitHealth waits until a resource has a health, for a reason that mentions all the words.
func (f fleet) awaitHealth(name, want string, words ...string) {
	f.T.Helper()
	f.Eventually(fmt.Sprintf("the health of %s, with %q,", name, words), want, func() string {
		r := f.Get(name)
		if got := health.Name(health.Of(r)); got != want || !e2e.ContainsAll(health.Explain(r), words...) {
			return got + ": " + health.Explain(r)
		}
		return want
	})
}

func (f fleet) showsNoFailureAfterARetry() {
	file, output := f.scratch()
	script := fmt.Sprintf("test -s %[1]s && exit; echo tried >>%[1]s; exit 5", file)
	f.Apply(f.job("", "Never", script), "--wait")
	pods := f.list("pods")
	f.Equal("the first attempt and the Pods", fmt.Sprintf("%s %d", output(), len(pods)), "tried 2")
	for _, name := range append(pods, "job/"+f.name) {
		f.Equal("the health of "+name, health.Name(health.Of(f.Get(name))), "ready")
	}
}

func (f fleet) isNotReadyBetweenCrashes() {
	name := "statefulset/" + f.name
	fixed, _ := f.scratch()
	script := fmt.Sprintf("grep -q mended %s && exec sleep 1009; sleep 2; exit 6", fixed)
	f.Apply(f.manifest("StatefulSet", "", fmt.Sprintf("command: [sh, -c, %q]", script)))
	f.awaitHealth(name, "failing", "exit code 6", "restarts: 1")
	f.Mentions(f.RunFailing("", "wait", name, "--for=condition=Ready", "--timeout=3s"), "exit code 6", "restarts: ")

	f.Must(os.WriteFile(fixed, []byte("mended"), 0o600))
	f.awaitHealth(name, "ready")
	f.remove(name, "sleep 1009")
}

func (f fleet) failsWithoutANodeOrASecret() {
	const sleep = `command: [sleep, "1010"]`
	unschedulable := newFleet(f.T, f.Setpoint, "homeless")
	f.Apply(strings.Replace(unschedulable.manifest("Deployment", "", sleep),
		"containers:", "nodeSelector: {disk: late}, containers:", 1))
	f.Apply(f.manifest("Deployment", "", sleep+", env: [{name: KEY, valueFrom: {secretKeyRef: {name: late, key: key}}}]"))
	f.awaitHealth("deployment/homeless", "failing", "no node fits")
	f.awaitHealth(unschedulable.list("pods")[0], "failing", "Unschedulable")
	f.awaitHealth("deployment/"+f.name, "failing", "secret/late")

	f.Apply("{apiVersion: v1, kind: Secret, metadata: {name: late}, stringData: {key: value}}")
	f.Run("patch", "node/a", "-p", `{"metadata":{"labels":{"disk":"late"}}}`)
	f.awaitProcesses(f.Dir, "sleep 1010", 2)
	f.awaitHealth("deployment/"+f.name, "ready")
	f.awaitHealth("deployment/homeless", "ready")
	f.awaitHealth(unschedulable.list("pods")[0], "ready")
	f.Run("delete", "deployment/homeless")
	f.remove("deployment/"+f.name, "sleep 1010")
}
