package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/libs/client"
)

const (
	idleScript = "exec sleep 1000"
	// gateScript waits for the file NOTE.go.
	gateScript = `until [ -e "$NOTE.go" ]; do sleep 0.05; done; `
)

func TestANodeRunsPods(t *testing.T) {
	t.Parallel()
	h := newAgentHost(t)

	h.subtest(t, "a killed process comes back, and what it had started does not stay", func(h *agentHost) {
		h.runScript("killed", `[ -e "$NOTE" ] || { sleep 1000 & echo forked >"$NOTE"; }; `+idleScript)
		first := h.awaitReady("killed")
		h.awaitNote("killed", "forked")
		h.kill(first)
		h.awaitStatus("killed", `"restartCount":1`, `"exitCode":137`, "SIGKILL", `"ready":true`)
		h.awaitOther("killed", first)
		h.awaitEvent("pod/killed", "Exited", "137")
		h.awaitEvent("pod/killed", "Started")
	})

	h.subtest(t, "the restart policy decides what runs again", func(h *agentHost) {
		h.runScript("never", `echo ran >>"$NOTE"; exit 3`, "restartPolicy: Never")
		h.runScript("retried", `echo ran >>"$NOTE"; [ $(wc -l <"$NOTE") = 3 ]`, "restartPolicy: OnFailure")
		h.awaitStatus("never", `"phase":"Failed"`, "exit code 3")
		h.awaitStatus("retried", `"phase":"Succeeded"`, `"restartCount":2`)
		h.run("patch", "pod/never", "-p", `{"spec":{"restartPolicy":"Always"}}`)
		h.settle()
		h.equal("the runs of never", h.note("never"), "ran")
		h.equal("the runs of retried", h.note("retried"), "ran\nran\nran")
		h.run("delete", "pod/never", "pod/retried")
	})

	h.subtest(t, "a crash loop says why, and an edit ends it", func(h *agentHost) {
		h.runScript("looping", "exit 7")
		h.apply(h.manifest("absent", "command: [no-such-program]"))
		h.awaitStatus("looping", "CrashLoopBackOff: ended with exit code 7")
		h.awaitStatus("absent", "CrashLoopBackOff", "no-such-program", "command not found")
		h.awaitEvent("pod/looping", "BackOff")
		h.runScript("looping", idleScript)
		h.awaitReady("looping")
		h.run("delete", "pod/absent")
	})

	h.subtest(t, "probes decide what is ready", func(h *agentHost) {
		var code atomic.Int32
		code.Store(http.StatusServiceUnavailable)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(code.Load())) }))
		defer server.Close()
		_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
		for name, probe := range map[string]string{
			"http": "httpGet: {path: /up, port: " + port + "}, periodSeconds: 1, failureThreshold: 1",
			"tcp":  "tcpSocket: {port: " + port + "}, periodSeconds: 1, failureThreshold: 1",
			"exec": `exec: {command: [test, -e, "$(NOTE)"]}, periodSeconds: 3600`,
		} {
			h.apply(h.manifest(name, h.shell(name, idleScript)+", readinessProbe: {"+probe+", timeoutSeconds: 60}"))
		}
		h.awaitStatus("http", "GET /up", "answered 503", `"ready":false`)
		h.awaitStatus("exec", "exited with code 1", `"ready":false`)
		h.touch("exec")
		code.Store(http.StatusOK)
		h.awaitReady("exec")
		h.awaitReady("tcp")
		pid := h.awaitReady("http")
		server.Close()
		h.awaitStatus("tcp", "takes no connection", `"ready":false`)
		h.awaitStatus("http", "takes no connection", `"ready":false`)
		h.stillRuns("http", pid)
		h.run("delete", "pod/http", "pod/tcp")
	})

	h.subtest(t, "a process gets its own variables and nothing of the agent's", func(h *agentHost) {
		const secret = "correct-horse-battery"
		h.apply(h.manifest("env", fmt.Sprintf(`command: [sleep, "$(TIME)"], envFrom: [{prefix: DB_, secretRef: {name: login}}], env: [
      {name: MARK, value: %s/env/}, {name: TIME, value: "1000"}, {name: ME, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
      {name: URL, value: "$(ME):$(DB_password):$$(ME):$(UNSET)"}, {name: KEY, valueFrom: {secretKeyRef: {name: login, key: password}}},
      {name: SPARE, valueFrom: {secretKeyRef: {name: nowhere, key: k, optional: true}}}]`, h.mark)))
		h.apply(h.manifest("leaky", `command: ["$(KEY)"], env: [{name: KEY, valueFrom: {secretKeyRef: {name: login, key: password}}}]`))
		h.awaitStatus("env", `"phase":"Pending"`, "waiting for secret/login")
		h.apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: " + secret + "}}")
		pid := h.awaitReady("env")
		proc := func(file string) string {
			text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
			h.check(err)
			return strings.ReplaceAll(string(text), "\x00", " ")
		}
		h.equal("its command line", proc("cmdline"), "sleep 1000 ")
		h.equal("its environment", proc("environ"), fmt.Sprintf("DB_password=%[1]s KEY=%[1]s MARK=%[2]s/env/ ME=env "+
			"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin TIME=1000 URL=env:%[1]s:$(ME):$(UNSET) ", secret, h.mark))
		files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		h.check(err)
		h.equal("the number of its open files", fmt.Sprint(len(files)), "3")

		h.awaitStatus("leaky", "command not found")
		told := h.run("get", "pod/env", "pod/leaky", "-o", "yaml") + h.run("events", "pod/leaky") + string(h.agent.Log())
		h.run("delete", "pod/leaky", "--wait=false")
		if strings.Contains(told, secret) {
			h.t.Errorf("the secret shows in:\n%s", told)
		}
		h.check(filepath.WalkDir(h.NodeDir("one"), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(secret)) {
					h.t.Errorf("the secret is in %s", path)
				}
			}
			return nil
		}))
	})

	h.subtest(t, "a stop gives the whole group its grace, and is no success", func(h *agentHost) {
		before := h.revision()
		h.runScript("polite", `trap 'exit 0' TERM; (trap 'echo asked >"$NOTE"; `+gateScript+`echo done >"$NOTE"; exit' TERM; echo up >"$NOTE"; sleep 1000 & wait) & wait`,
			"restartPolicy: OnFailure", "terminationGracePeriodSeconds: 1000")
		h.runScript("deaf", `trap '' TERM; sleep 1000 & echo up >"$NOTE"; wait`, "terminationGracePeriodSeconds: 1")
		h.awaitNote("polite", "up")
		h.awaitNote("deaf", "up")
		h.run("delete", "pod/polite", "--wait=false")
		h.run("delete", "pod/deaf")
		h.equal("what is left of deaf", fmt.Sprint(h.pids("deaf")), "[]")
		h.awaitNote("polite", "asked")
		h.equal("the phase of a Pod that is stopping", h.status("polite").Phase, pod.Running)
		h.touch("polite.go")
		h.awaitGone("polite")
		h.equal("the note of polite", h.note("polite"), "done")
		var last string
		for _, change := range h.history(before) {
			if r := change.GetResource(); r.GetMetadata().GetName() == "polite" {
				last = pod.ParseStatus(r.GetStatus()).Phase
			}
		}
		h.equal("its last phase", last, pod.Failed)
	})

	h.subtest(t, "a namesake waits for its predecessor, and finds its volume", func(h *agentHost) {
		volume := "volumes: [{name: my-data, persistentVolumeClaim: {claimName: kept}}]"
		h.apply(h.manifest("heir", h.shell("first", `trap '`+gateScript+`echo last words >file; exit' TERM; echo up >"$NOTE"; sleep 1000 & wait`), volume))
		h.awaitNote("first", "up")
		h.run("delete", "pod/heir", "--abandon")
		h.apply(h.manifest("heir", h.shell("second", `cat "$SETPOINT_VOLUME_MY_DATA/file" >"$NOTE"; `+idleScript), volume))
		h.awaitStatus("heir", "an earlier Pod of this name")
		h.touch("first.go")
		h.awaitNote("second", "last words")
		h.run("delete", "pod/heir")
		_, err := os.Stat(filepath.Join(h.NodeDir("one"), "volumes", "default", "kept", "file"))
		h.check(err)
		h.eventually("whether the Node lists the volume", "true", func() string {
			return fmt.Sprint(strings.Contains(h.get("node/one").GetStatus(), "default/kept"))
		})
	})

	h.subtest(t, "an edit restarts only what it changes", func(h *agentHost) {
		pair := func(second string) string {
			return h.manifest("pair", h.shell("left", idleScript)+"}, {name: side, "+h.shell("right", second))
		}
		h.apply(pair(idleScript), "--wait")
		left, right := h.awaitCount("left", 1)[0], h.awaitCount("right", 1)[0]
		h.apply(pair("echo edited; "+idleScript), "--wait")
		h.awaitOther("right", right)
		h.stillRuns("left", left)
		h.mentions(h.refused("", "logs", "pair"), "main", "side")
		h.eventually("the log", "edited\n", func() string { return h.run("logs", "pair", "-c", "side") })
		h.apply(h.manifest("pair", h.shell("left", idleScript)))
		h.awaitCount("right", 0)
		h.stillRuns("left", left)
	})

	h.subtest(t, "the log spans restarts, and can be followed to its end", func(h *agentHost) {
		h.runScript("talker", `[ -e "$NOTE" ] || { echo one; echo two >&2; touch "$NOTE"; exit 1; }; echo three; `+gateScript+`printf four`, "restartPolicy: OnFailure")
		h.eventually("the log", "one\ntwo\nthree\n", func() string { return h.run("logs", "pod/talker") })
		h.equal("its tail", h.run("logs", "talker", "--tail", "2"), "two\nthree\n")
		followed := make(chan string, 1)
		go func() {
			stdout, stderr, err := h.try("", "logs", "talker", "-f")
			followed <- fmt.Sprint(stdout, stderr, err)
		}()
		h.settle()
		h.touch("talker.go")
		h.equal("what was followed", <-followed, "one\ntwo\nthree\nfour<nil>")
		h.mentions(h.refused("", "logs", "node/one"), "only a Pod")
	})

	h.subtest(t, "a paused Pod is left alone", func(h *agentHost) {
		h.runScript("paused", idleScript)
		pid := h.awaitReady("paused")
		h.run("pause", "pod/paused")
		h.kill(pid)
		h.settle()
		h.equal("its processes", fmt.Sprint(h.pids("paused")), "[]")
		h.run("resume", "pod/paused")
		pid = h.awaitOther("paused", pid)
		h.run("pause", "pod/paused")
		h.run("delete", "pod/paused", "--wait=false")
		h.settle()
		h.stillRuns("paused", pid)
		h.run("resume", "pod/paused")
		h.awaitGone("paused")
		h.equal("its processes", fmt.Sprint(h.pids("paused")), "[]")
	})

	h.subtest(t, "a freeze holds starts and stops, and says so", func(h *agentHost) {
		idle := func(name string) string { return h.manifest(name, h.shell(name, idleScript)) }
		h.apply(idle("dying")+idle("leaving")+idle("dropped"), "-n", "cold", "--wait")
		leaving, dropped := h.awaitCount("leaving", 1)[0], h.awaitCount("dropped", 1)[0]
		h.run("freeze", "-n", "cold", "--reason", "audit")
		h.kill(h.awaitCount("dying", 1)[0])
		h.run("delete", "-n", "cold", "pod/leaving", "--wait=false")
		h.run("delete", "-n", "cold", "pod/dropped", "--abandon")
		h.apply(idle("coming"), "-n", "cold")
		for _, name := range []string{"dying", "leaving", "coming"} {
			h.eventually("whether the status of "+name+" names the freeze", "true", func() string {
				return fmt.Sprint(containsAll(h.run("get", "-n", "cold", "pod/"+name, "-o", "json"), "is frozen (audit)", "unfreeze -n cold"))
			})
		}
		h.settle()
		h.equal("what was started", fmt.Sprint(h.pids("dying"), h.pids("coming")), "[] []")
		h.stillRuns("leaving", leaving)
		h.stillRuns("dropped", dropped)
		h.run("unfreeze", "-n", "cold")
		for label, count := range map[string]int{"dying": 1, "coming": 1, "leaving": 0, "dropped": 0} {
			h.awaitCount(label, count)
		}
	})

	h.subtest(t, "a second agent is refused the name and the folder", func(h *agentHost) {
		agent := []string{"serve", "node", "--name=one", "--docker-host=none", "--data-dir"}
		h.mentions(h.refused("", append(agent, h.t.TempDir())...), "another agent runs under this name", "--name")
		h.mentions(h.refused("", append(agent, h.NodeDir("one"))...), "another agent is already running in it")
		info, err := os.Stat(h.NodeDir("one"))
		h.check(err)
		h.equal("the folder's mode", info.Mode().Perm().String(), "-rwx------")
	})
}

func TestProcessesOutliveTheirAgentAndItsServer(t *testing.T) {
	t.Parallel()
	h := newAgentHost(t)
	const secret = "{name: KEY, valueFrom: {secretKeyRef: {name: login, key: password}}}"
	h.apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: p}}")
	h.apply(h.manifest("steady", h.shell("steady", idleScript, secret)))
	h.runScript("dropped", idleScript)
	h.runScript("once", `echo ran >>"$NOTE"; `+gateScript+"echo while away; exit 5", "restartPolicy: Never")
	steady := h.awaitReady("steady")
	h.awaitReady("dropped")
	h.awaitNote("once", "ran")

	// Each kill finds some starts done, some under way and some yet to come.
	const crowd = 12
	var manifests string
	for i := range crowd {
		manifests += h.manifest(fmt.Sprint("crowd-", i), h.shell("crowd", `echo >>"$NOTE" .; `+idleScript), "nodeName: one")
	}
	h.agent.Kill()
	h.apply(manifests)
	for range 2 {
		had := len(h.pids("crowd"))
		h.startAgent()
		h.eventually("whether a start has been made", "true", func() string { return fmt.Sprint(len(h.pids("crowd")) >= min(had+1, crowd)) })
		h.agent.Kill()
	}
	h.touch("once.go")
	h.awaitCount("once", 0)
	h.run("delete", "pod/dropped", "--abandon")
	h.startAgent()
	h.awaitStatus("once", `"phase":"Failed"`, `"exitCode":5`)
	h.equal("what it wrote meanwhile", h.run("logs", "once"), "while away\n")
	h.awaitCount("dropped", 0)
	for i := range crowd {
		h.awaitReady(fmt.Sprint("crowd-", i))
	}
	h.awaitNote("crowd", strings.TrimSpace(strings.Repeat(".\n", crowd)))
	h.awaitCount("crowd", crowd)

	// A clean stop is for an upgrade.
	h.check(h.agent.Stop())
	h.startAgent()
	h.settle()
	h.stillRuns("steady", steady)
	h.equal("the runs of once", h.note("once"), "ran")

	h.State.Kill()
	h.kill(steady)
	steady = h.awaitOther("steady", steady)
	h.awaitCount("crowd", crowd)
	_, err := h.Restart(h.t.Context(), h.State)
	h.check(err)
	h.awaitStatus("steady", fmt.Sprintf(`"pid":%d`, steady), `"ready":true`)
}

func TestAnIdleNodeMakesNoRevision(t *testing.T) {
	t.Parallel()
	h := newAgentHost(t, "--lease=6s", "--labels=disk=ssd")
	h.apply(h.manifest("quiet", h.shell("quiet", idleScript)+`, readinessProbe: {exec: {command: ["true"]}, periodSeconds: 1, timeoutSeconds: 60}`, "nodeSelector: {disk: ssd}"), "--wait")
	h.eventually("whether the events are in", "true", func() string { return fmt.Sprint(strings.Contains(h.run("events", "pod/quiet"), "Started")) })
	before := h.revision()
	const expiry = "SELECT max(expires_at)::text FROM workers WHERE id LIKE 'node%'"
	for range 2 {
		was := query(t, h.DatabaseURL, expiry)
		h.eventually("whether the lease was renewed", "true", func() string { return fmt.Sprint(query(t, h.DatabaseURL, expiry) != was) })
	}
	h.equal("the revision", h.revision(), before)
	if !client.IsReady(h.get("node/one")) {
		t.Error("the Node is not Ready")
	}
}

func TestANodeThatStopsLosesNoDataAndRepeatsNoWork(t *testing.T) {
	t.Parallel()
	h := newAgentHost(t, "--stop-pods")
	h.runScript("once", `echo ran >>"$NOTE"; `+idleScript, "restartPolicy: Never")
	h.runScript("keeper", idleScript, "volumes: [{name: data, persistentVolumeClaim: {claimName: orders}}]")
	h.awaitReady("once")
	h.awaitReady("keeper")
	h.check(h.agent.Stop())
	h.awaitStatus("once", `"phase":"Failed"`)

	h.mentions(h.refused("", "delete", "node/one"), "default/orders", "--delete-data")
	h.mentions(h.refused("", "serve", "node", "--name=one", "--docker-host=none", "--data-dir="+t.TempDir()), "default/orders", "--data-dir")
	h.startAgent()
	h.awaitReady("keeper")
	h.equal("the runs of once", h.note("once"), "ran")
}
