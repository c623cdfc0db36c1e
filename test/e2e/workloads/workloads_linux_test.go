package workloads_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestWorkloads(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	sp.AddProvider("workloads")
	// A busy machine must not make this node's Pods unready.
	_, err := sp.StartNode(t.Context(), "a", "--lease=1m")
	sp.Must(err)

	t.Run("on one node", func(t *testing.T) {
		for name, test := range map[string]func(fleet){
			"web": fleet.keepsTheExampleRunning, "update": fleet.rollsStallsAndRollsBack, "store": fleet.keepsOrderAndData,
			"once": fleet.neverRunsAFinishedJobAgain, "failing": fleet.givesUpOnAFailingJob,
			"wrong":   fleet.refusesWhatItCannotDo,
			"retried": fleet.showsNoFailureAfterARetry, "crashing": fleet.isNotReadyBetweenCrashes,
			"lacking": fleet.failsWithoutANodeOrASecret,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newFleet(t, sp, name))
			})
		}
	})
	t.Run("scaling while workers are killed", func(t *testing.T) { newFleet(t, sp, "many").neverOvershoots() })
	t.Run("losing a node", func(t *testing.T) { newFleet(t, sp, "moved").movesPodsOffALostNode() })
}

func (f fleet) keepsTheExampleRunning() {
	const example, command = "../../../examples/deployment.yaml", "sleep 86400"
	f.Mentions(f.Run("plan", "-f", example), "replicaset", "pod")
	f.Run("apply", "-f", example, "--wait")
	f.Equal("the ReplicaSets and processes", fmt.Sprint(len(f.list("replicasets")), len(f.pids(f.Dir, command))), "1 3")
	f.Equal("readyReplicas", f.field("deployment/web", "status.readyReplicas"), "3")
	f.Mentions(f.Run("apply", "-f", example), "unchanged")

	pods := f.list("pods")
	pidOf := func(pod string) int {
		pid, err := strconv.Atoi(f.field(pod, "status.containerStatuses[0].pid"))
		f.Must(err)
		if !slices.Contains(f.pids(f.Dir, command), pid) {
			f.T.Fatalf("%s names the process %d, which is not one of its own", pod, pid)
		}
		return pid
	}
	pid := pidOf(pods[0])
	began := time.Now()
	f.Run("delete", pods[0], "--wait=false")
	f.awaitProcesses(f.Dir, command, 3, pid)
	f.T.Logf("a deleted Pod was replaced in %s", time.Since(began))

	pid = pidOf(pods[1])
	began = time.Now()
	f.Must(syscall.Kill(pid, syscall.SIGKILL))
	f.awaitProcesses(f.Dir, command, 3, pid)
	f.T.Logf("a killed process was replaced in %s", time.Since(began))

	f.remove("deployment/web", command)
}

func (f fleet) rollsStallsAndRollsBack() {
	const name = "deployment/update"
	version := func(command string) string {
		return f.manifest("Deployment", "replicas: 4, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 25%}},",
			"command: "+command)
	}
	f.Apply(version(`[sleep, "1001"]`), "--wait")
	f.Apply(version(`[sleep, "1002"]`), "--wait")
	f.Equal("the old and new processes",
		fmt.Sprint(len(f.pids(f.Dir, "sleep 1001")), len(f.pids(f.Dir, "sleep 1002"))), "0 4")

	// The probe keeps a slow machine from taking it for ready before it has exited.
	broken := version(`[sh, -c, "exit 7"], readinessProbe: {exec: {command: ["false"]}}`)
	broken = strings.Replace(broken, "replicas: 4,", "replicas: 4, progressDeadlineSeconds: 1,", 1)
	f.Mentions(f.RunFailing(broken, "apply", "-f", "-", "--wait"), "has failed", "ProgressDeadlineExceeded")
	f.awaitHealth(name, "failing", "ProgressDeadlineExceeded", "exit code 7", "restarts: ")
	f.awaitCondition(name, "Progressing", "False", "ProgressDeadlineExceeded", "exit code 7")
	f.awaitCondition(name, "Ready", "False", "stalled", "exit code 7")
	f.awaitCondition(name, "Available", "True")
	kept := f.awaitProcesses(f.Dir, "sleep 1002", 3)
	sets := f.list("replicasets")

	f.Run("rollback", name, "--wait")
	after := f.pids(f.Dir, "sleep 1002")
	f.Equal("the ReplicaSets", fmt.Sprint(f.list("replicasets")), fmt.Sprint(sets))
	if len(after) != 4 || slices.ContainsFunc(kept, func(pid int) bool { return !slices.Contains(after, pid) }) {
		f.T.Errorf("the processes were %v, and after the rollback are %v", kept, after)
	}

	up := false
	f.replay(func(change *apiv1.Change, c podCounts) {
		up = up || c.ready == 4
		if c.all > 5 || up && c.ready < 3 {
			f.T.Errorf("a bound is broken: %+v after %v", c, change)
		}
	})
	f.remove(name, "sleep 1002")
}

func (f fleet) keepsOrderAndData() {
	const name = "statefulset/store"
	file, output := f.scratch()
	// Each Pod reports how many times it has started in its folder.
	script := fmt.Sprintf(`trap 'echo -$POD >>%[1]s; kill $!; exit' TERM; printf x >>starts; `+
		`sleep 1003 & echo +$POD:$(cat starts) >>%[1]s; touch up-$ID; wait`, file)
	f.Apply(f.manifest("StatefulSet", "replicas: 3,",
		fmt.Sprintf(`command: [sh, -c, %q], readinessProbe: {exec: {command: [sh, -c, "test -e up-$ID"]}}, env: [
  {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
    {name: ID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}]`, script)), "--wait")
	sequence := "+store-0:x +store-1:x +store-2:x"
	f.Equal("the start", output(), sequence)

	f.Run("delete", "pod/store-0", "--wait=false")
	sequence += " -store-0 +store-0:xx"
	f.Eventually("what the processes say", sequence, output)

	f.Run("scale", name, "--replicas", "0")
	f.awaitReady(name)
	sequence += " -store-2 -store-1 -store-0"
	f.Equal("the stop", output(), sequence)

	f.Run("scale", name, "--replicas", "1")
	f.awaitReady(name)
	f.Equal("the return", output(), sequence+" +store-0:xxx")
	f.remove(name, "sleep 1003")
}

func (f fleet) job(spec, restartPolicy, script string) string {
	return fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: %s}
spec: {%s template: {metadata: {labels: {app: %[1]s}},
    spec: {restartPolicy: %[3]s, containers: [{name: main, command: [sh, -c, %q]}]}}}
`, f.name, spec, restartPolicy, script)
}

func (f fleet) neverRunsAFinishedJobAgain() {
	const name = "job/once"
	file, output := f.scratch()
	f.Apply(f.job("completions: 3, parallelism: 2,", "Never", "echo ran >>"+file), "--wait")
	f.Run(append([]string{"delete"}, f.list("pods")...)...)
	f.Apply(f.job("completions: 5, parallelism: 2,", "Never", "echo again >>"+file))
	f.awaitReady(name)
	f.awaitCondition(name, "Complete", "True")
	f.Equal("the Pods, successes and runs",
		fmt.Sprintf("%v %s %s", f.list("pods"), f.field(name, "status.succeeded"), output()), "[] 3 ran ran ran")
}

func (f fleet) givesUpOnAFailingJob() {
	const name = "job/failing"
	file, output := f.scratch()
	doomed := f.job("backoffLimit: 1,", "Never", "echo ran >>"+file+"; exit 3")
	f.Mentions(f.RunFailing(doomed, "apply", "-f", "-", "--wait"), "has failed", "exit code 3", "failed Pods: 2")
	f.awaitHealth(name, "failing", "BackoffLimitExceeded")
	f.awaitCondition(name, "Failed", "True", "BackoffLimitExceeded", "exit code 3")
	f.Equal("the runs", output(), "ran ran")
	f.Run("delete", name)

	f.Apply(f.job("backoffLimit: 1,", "OnFailure", "exit 4"))
	f.awaitCondition(name, "Failed", "True", "BackoffLimitExceeded")
	f.awaitHealth(name, "failing", "exit code 4", "restarts: ")
	f.Eventually("its Pods", "[]", func() string { return fmt.Sprint(f.list("pods")) })
}

func (f fleet) refusesWhatItCannotDo() {
	const sleep = `command: [sleep, "1004"]`
	for field, manifest := range map[string]string{
		"spec.template.spec.containers[0].livenessProbe": f.manifest("Deployment",
			"", sleep+", livenessProbe: {tcpSocket: {port: 1}}"),
		"spec.serviceName": f.manifest("StatefulSet", "serviceName: db,", sleep),
	} {
		f.Mentions(f.RunFailing(manifest, "apply", "-f", "-"), field+": unknown field")
	}
	f.Apply(f.job("", "Always", "true"))
	f.Mentions(f.AwaitSynced("job/wrong", "ReconcileError"), "spec.template.spec.restartPolicy", "Never or OnFailure")

	f.Apply(strings.Replace(f.manifest("Deployment", "", sleep), "containers:",
		"nodeSelector: {disk: fast}, containers:", 1))
	f.awaitCondition("deployment/wrong", "Ready", "False", "no node fits")
	f.Equal("readyReplicas", f.field("deployment/wrong", "status.readyReplicas"), "0")
	f.remove("deployment/wrong", "sleep 1004")
}

func (f fleet) neverOvershoots() {
	const name, command = "deployment/many", "sleep 1005"
	f.Apply(f.manifest("Deployment", "replicas: 3,", `command: [sleep, "1005"]`), "--wait")
	started := map[int]bool{}
	await := func(done func(processes int) bool) {
		f.Eventually("the scaling", "done", func() string {
			pids := f.pids(f.Dir, command)
			for _, pid := range pids {
				started[pid] = true
			}
			if done(len(pids)) {
				return "done"
			}
			return fmt.Sprint("at ", len(pids))
		})
	}
	killWorker := func() {
		f.Workers[0].Kill()
		f.Workers = f.Workers[1:]
		f.AddWorker()
	}
	for _, step := range [][2]int{{3, 50}, {50, 1}} {
		from, to := step[0], step[1]
		f.Run("scale", name, "--replicas", strconv.Itoa(to))
		killWorker()
		await(func(n int) bool { return n != from })
		killWorker()
		await(func(n int) bool { return n == to })
		f.awaitReady(name)
		f.Equal("the processes", fmt.Sprint(len(f.pids(f.Dir, command))), fmt.Sprint(to))
	}

	made := 0
	f.replay(func(change *apiv1.Change, c podCounts) {
		if change.GetType() != apiv1.ChangeType_CHANGE_TYPE_ADDED {
			return
		}
		made++
		if c.live > c.replicas {
			f.T.Errorf("too many Pods: %+v after %v", c, change)
		}
	})
	f.Equal("all the Pods and processes that there ever were", fmt.Sprint(made, len(started)), "50 50")
	f.remove(name, command)
}

func (f fleet) movesPodsOffALostNode() {
	const command, daemon = "sleep 1006", "sleep 1007"
	agent, err := f.StartNode(f.T.Context(), "b", "--lease=3s")
	f.Must(err)
	a := f.NodeDir("a")
	b := f.NodeDir("b")
	daemons := newFleet(f.T, f.Setpoint, "daemon")
	f.Apply(f.manifest("Deployment", "replicas: 4,", `command: [sleep, "1006"]`)+"---"+
		daemons.manifest("DaemonSet", "", `command: [sleep, "1007"]`), "--wait")
	f.awaitProcesses(b, command, 2)
	f.awaitProcesses(a, daemon, 1)
	stays := f.awaitProcesses(b, daemon, 1)

	agent.Kill()
	f.awaitProcesses(a, command, 4)
	f.awaitReady("deployment/moved")
	f.awaitCondition("daemonset/daemon", "Ready", "False", "1 of 2", "node/b")
	f.Equal("the processes that the lost node still runs", fmt.Sprint(len(f.pids(b, command))), "2")

	_, err = f.Restart(f.T.Context(), agent)
	f.Must(err)
	f.awaitProcesses(b, command, 0)
	f.awaitReady("daemonset/daemon")
	f.Equal("the daemon of the node that returned", fmt.Sprint(f.pids(b, daemon)), fmt.Sprint(stays))

	f.Apply(daemons.manifest("DaemonSet", "", `command: [sleep, "1008"]`), "--wait")
	f.Equal("the old and new daemons",
		fmt.Sprint(len(f.pids(f.Dir, daemon)), len(f.pids(a, "sleep 1008")), len(f.pids(b, "sleep 1008"))), "0 1 1")
	f.remove("deployment/moved", command)
	daemons.remove("daemonset/daemon", "sleep 1008")
}
