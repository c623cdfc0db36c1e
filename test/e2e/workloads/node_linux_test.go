package workloads_test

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
	"github.com/setpoint/setpoint/test/e2e"
)

const (
	idleScript = "exec sleep 1000"
	// awaitGoScript waits for the file $NOTE.go.
	awaitGoScript = `until [ -e "$NOTE.go" ]; do sleep 0.05; done; `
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
		h.AwaitEvent("pod/killed", "Exited", "137")
		h.AwaitEvent("pod/killed", "Started")
	})

	h.subtest(t, "the restart policy decides what runs again", func(h *agentHost) {
		h.runScript("never", `echo ran >>"$NOTE"; exit 3`, "restartPolicy: Never")
		h.runScript("retried", `echo ran >>"$NOTE"; [ $(wc -l <"$NOTE") = 3 ]`, "restartPolicy: OnFailure")
		h.awaitStatus("never", `"phase":"Failed"`, "exit code 3")
		h.awaitStatus("retried", `"phase":"Succeeded"`, `"restartCount":2`)
		h.Run("patch", "pod/never", "-p", `{"spec":{"restartPolicy":"Always"}}`)
		h.settle()
		h.Equal("the runs of never", h.note("never"), "ran")
		h.Equal("the runs of retried", h.note("retried"), "ran\nran\nran")
		h.Run("delete", "pod/never", "pod/retried")
	})

	h.subtest(t, "a crash loop says why, and an edit ends it", func(h *agentHost) {
		h.runScript("looping", "exit 7")
		h.Apply(h.manifest("absent", "command: [no-such-program]"))
		h.awaitStatus("looping", "CrashLoopBackOff: ended with exit code 7")
		h.awaitStatus("absent", "CrashLoopBackOff", "no-such-program", "command not found")
		h.AwaitEvent("pod/looping", "BackOff")
		h.runScript("looping", idleScript)
		h.awaitReady("looping")
		h.Run("delete", "pod/absent")
	})

	h.subtest(t, "probes decide what is ready", func(h *agentHost) {
		var code atomic.Int32
		code.Store(http.StatusServiceUnavailable)
		server := httptest.NewServer(
			http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(code.Load())) }))
		defer server.Close()
		_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
		for name, probe := range map[string]string{
			"http": "httpGet: {path: /up, port: " + port + "}, periodSeconds: 1, failureThreshold: 1",
			"tcp":  "tcpSocket: {port: " + port + "}, periodSeconds: 1, failureThreshold: 1",
			"exec": `exec: {command: [test, -e, "$(NOTE)"]}, periodSeconds: 3600`,
		} {
			h.Apply(h.manifest(name, h.shell(name, idleScript)+", readinessProbe: {"+probe+", timeoutSeconds: 60}"))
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
		h.Run("delete", "pod/http", "pod/tcp")
	})

	h.subtest(t, "a process finds neither the agent's token nor its variables in /proc", func(h *agentHost) {
		h.runScript("reader", fmt.Sprintf(`cat /proc/%d/cmdline /proc/%[1]d/environ /proc/$PPID/environ >"$NOTE.part"; `+
			`mv "$NOTE.part" "$NOTE"`, h.agent.PID()), "restartPolicy: Never")
		h.awaitStatus("reader", `"phase":"Succeeded"`)
		seen := h.note("reader")
		h.Mentions(seen, "--name=one", "--token=****")
		if strings.Contains(seen, "setpoint_") || strings.Contains(seen, "AGENTS_OWN") {
			h.T.Errorf("the process has read %q", seen)
		}
	})

	h.subtest(t, "a process gets its own variables and nothing of the agent's", func(h *agentHost) {
		const secret = "correct-horse-battery"
		h.Apply(h.manifest("env",
			fmt.Sprintf(`command: [sleep, "$(TIME)"], envFrom: [{prefix: DB_, secretRef: {name: login}}], env: [
      {name: MARK, value: %s/env/}, {name: TIME, value: "1000"},
        {name: ME, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
      {name: URL, value: "$(ME):$(DB_password):$$(ME):$(UNSET)"},
        {name: KEY, valueFrom: {secretKeyRef: {name: login, key: password}}},
      {name: SPARE, valueFrom: {secretKeyRef: {name: nowhere, key: k, optional: true}}}]`, h.marker)))
		h.Apply(h.manifest("leaky",
			`command: ["$(KEY)"], env: [{name: KEY, valueFrom: {secretKeyRef: {name: login, key: password}}}]`))
		h.awaitStatus("env", `"phase":"Pending"`, "waiting for secret/login")
		h.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: " + secret + "}}")
		pid := h.awaitReady("env")
		proc := func(file string) string {
			text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
			h.Must(err)
			return strings.ReplaceAll(string(text), "\x00", " ")
		}
		h.Equal("its command line", proc("cmdline"), "sleep 1000 ")
		h.Equal("its environment", proc("environ"), fmt.Sprintf("DB_password=%[1]s KEY=%[1]s MARK=%[2]s/env/ ME=env "+
			"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin TIME=1000 URL=env:%[1]s:$(ME):$(UNSET) ",
			secret, h.marker))
		files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		h.Must(err)
		h.Equal("the number of its open files", fmt.Sprint(len(files)), "3")

		h.awaitStatus("leaky", "command not found")
		told := h.Run("get", "pod/env", "pod/leaky", "-o", "yaml") + h.Run("events", "pod/leaky") + string(h.agent.Log())
		h.Run("delete", "pod/leaky", "--wait=false")
		if strings.Contains(told, secret) {
			h.T.Errorf("the secret shows in:\n%s", told)
		}
		h.Must(filepath.WalkDir(h.NodeDir("one"), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(secret)) {
					h.T.Errorf("the secret is in %s", path)
				}
			}
			return nil
		}))
	})

	h.subtest(t, "a stop gives the whole process group its grace period, and does not count as success",
		func(h *agentHost) {
			before := h.Revision()
			h.runScript("polite",
				`trap 'exit 0' TERM; (trap 'echo asked >"$NOTE"; `+awaitGoScript+
					`echo done >"$NOTE"; exit' TERM; echo up >"$NOTE"; sleep 1000 & wait) & wait`,
				"restartPolicy: OnFailure", "terminationGracePeriodSeconds: 1000")
			h.runScript("deaf", `trap '' TERM; sleep 1000 & echo up >"$NOTE"; wait`, "terminationGracePeriodSeconds: 1")
			h.awaitNote("polite", "up")
			h.awaitNote("deaf", "up")
			h.Run("delete", "pod/polite", "--wait=false")
			h.Run("delete", "pod/deaf")
			h.Equal("what is left of deaf", fmt.Sprint(h.pids("deaf")), "[]")
			h.awaitNote("polite", "asked")
			h.Equal("the phase of a Pod that is stopping", h.status("polite").Phase, pod.Running)
			h.touch("polite.go")
			h.awaitGone("polite")
			h.Equal("the note of polite", h.note("polite"), "done")
			var last string
			for _, change := range h.History(before) {
				if r := change.GetResource(); r.GetMetadata().GetName() == "polite" {
					last = pod.ParseStatus(r.GetStatus()).Phase
				}
			}
			h.Equal("its last phase", last, pod.Failed)
		})

	h.subtest(t, "a Pod waits for an earlier one of the same name, and finds its volume", func(h *agentHost) {
		volume := "volumes: [{name: my-data, persistentVolumeClaim: {claimName: kept}}]"
		h.Apply(h.manifest("heir", h.shell("first",
			`trap '`+awaitGoScript+`echo last words >file; exit' TERM; echo up >"$NOTE"; sleep 1000 & wait`), volume))
		h.awaitNote("first", "up")
		h.Run("delete", "pod/heir", "--abandon")
		h.Apply(h.manifest("heir", h.shell("second", `cat "$SETPOINT_VOLUME_MY_DATA/file" >"$NOTE"; `+idleScript), volume))
		h.awaitStatus("heir", "an earlier Pod of this name")
		h.touch("first.go")
		h.awaitNote("second", "last words")
		h.Run("delete", "pod/heir")
		_, err := os.Stat(filepath.Join(h.NodeDir("one"), "volumes", "default", "kept", "file"))
		h.Must(err)
		h.AwaitStatus("node/one", "default/kept")
	})

	h.subtest(t, "an edit restarts only what it changes", func(h *agentHost) {
		pair := func(second string) string {
			return h.manifest("pair", h.shell("left", idleScript)+"}, {name: side, "+h.shell("right", second))
		}
		h.Apply(pair(idleScript), "--wait")
		left, right := h.awaitCount("left", 1)[0], h.awaitCount("right", 1)[0]
		h.Apply(pair("echo edited; "+idleScript), "--wait")
		h.awaitOther("right", right)
		h.stillRuns("left", left)
		h.Mentions(h.RunFailing("", "logs", "pair"), "main", "side")
		h.Eventually("the log", "edited\n", func() string { return h.Run("logs", "pair", "-c", "side") })
		h.Apply(h.manifest("pair", h.shell("left", idleScript)))
		h.awaitCount("right", 0)
		h.stillRuns("left", left)
	})

	h.subtest(t, "the log spans restarts, and can be followed to its end", func(h *agentHost) {
		h.runScript("talker",
			`[ -e "$NOTE" ] || { echo one; echo two >&2; touch "$NOTE"; exit 1; }; echo three; `+awaitGoScript+`printf four`,
			"restartPolicy: OnFailure")
		h.Eventually("the log", "one\ntwo\nthree\n", func() string { return h.Run("logs", "pod/talker") })
		h.Equal("its tail", h.Run("logs", "talker", "--tail", "2"), "two\nthree\n")
		followed := make(chan string, 1)
		go func() {
			stdout, stderr, err := h.Try("", "logs", "talker", "-f")
			followed <- fmt.Sprint(stdout, stderr, err)
		}()
		h.settle()
		h.touch("talker.go")
		h.Equal("what was followed", <-followed, "one\ntwo\nthree\nfour<nil>")
		h.Mentions(h.RunFailing("", "logs", "node/one"), "only a Pod")
	})

	h.subtest(t, "a paused Pod is left alone", func(h *agentHost) {
		h.runScript("paused", idleScript)
		pid := h.awaitReady("paused")
		h.Run("pause", "pod/paused")
		h.kill(pid)
		h.settle()
		h.Equal("its processes", fmt.Sprint(h.pids("paused")), "[]")
		h.Run("resume", "pod/paused")
		pid = h.awaitOther("paused", pid)
		h.Run("pause", "pod/paused")
		h.Run("delete", "pod/paused", "--wait=false")
		h.settle()
		h.stillRuns("paused", pid)
		h.Run("resume", "pod/paused")
		h.awaitGone("paused")
		h.Equal("its processes", fmt.Sprint(h.pids("paused")), "[]")
	})

	h.subtest(t, "a freeze holds starts and stops, and says so", func(h *agentHost) {
		idle := func(name string) string { return h.manifest(name, h.shell(name, idleScript)) }
		h.Apply(idle("dying")+idle("leaving")+idle("dropped"), "-n", "cold", "--wait")
		leaving, dropped := h.awaitCount("leaving", 1)[0], h.awaitCount("dropped", 1)[0]
		h.Run("freeze", "-n", "cold", "--reason", "audit")
		h.kill(h.awaitCount("dying", 1)[0])
		h.Run("delete", "-n", "cold", "pod/leaving", "--wait=false")
		h.Run("delete", "-n", "cold", "pod/dropped", "--abandon")
		h.Apply(idle("coming"), "-n", "cold")
		for _, name := range []string{"dying", "leaving", "coming"} {
			get := func() string { return h.Run("get", "-n", "cold", "pod/"+name, "-o", "json") }
			h.EventuallyMentions("pod/"+name, get, "is frozen (audit)", "unfreeze -n cold")
		}
		h.settle()
		h.Equal("what was started", fmt.Sprint(h.pids("dying"), h.pids("coming")), "[] []")
		h.stillRuns("leaving", leaving)
		h.stillRuns("dropped", dropped)
		h.Run("unfreeze", "-n", "cold")
		for label, count := range map[string]int{"dying": 1, "coming": 1, "leaving": 0, "dropped": 0} {
			h.awaitCount(label, count)
		}
	})

	h.subtest(t, "a second agent is refused the name and the folder", func(h *agentHost) {
		agent := []string{"serve", "node", "--name=one", "--docker-host=none", "--data-dir"}
		h.Mentions(h.RunFailing("", append(agent, h.T.TempDir())...), "another agent runs under this name", "--name")
		h.Mentions(h.RunFailing("", append(agent, h.NodeDir("one"))...), "another agent is already running in it")
		info, err := os.Stat(h.NodeDir("one"))
		h.Must(err)
		h.Equal("the folder's mode", info.Mode().Perm().String(), "-rwx------")
	})
}

func TestProcessesOutliveTheirAgentAndItsServer(t *testing.T) {
	t.Parallel()
	h := newAgentHost(t)
	const secret = "{name: KEY, valueFrom: {secretKeyRef: {name: login, key: password}}}"
	h.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: p}}")
	h.Apply(h.manifest("steady", h.shell("steady", idleScript, secret)))
	h.runScript("dropped", idleScript)
	h.runScript("once", `echo ran >>"$NOTE"; `+awaitGoScript+"echo while away; exit 5", "restartPolicy: Never")
	steady := h.awaitReady("steady")
	h.awaitReady("dropped")
	h.awaitNote("once", "ran")

	// At each kill, some Pods have started, some are starting and some have yet to start.
	const crowd = 12
	var manifests string
	for i := range crowd {
		manifests += h.manifest(fmt.Sprint("crowd-", i), h.shell("crowd", `echo >>"$NOTE" .; `+idleScript), "nodeName: one")
	}
	h.agent.Kill()
	h.Apply(manifests)
	for range 2 {
		had := len(h.pids("crowd"))
		h.startAgent()
		h.Eventually("whether a start has been made", "true",
			func() string { return fmt.Sprint(len(h.pids("crowd")) >= min(had+1, crowd)) })
		h.agent.Kill()
	}
	h.touch("once.go")
	h.awaitCount("once", 0)
	h.Run("delete", "pod/dropped", "--abandon")
	h.startAgent()
	h.awaitStatus("once", `"phase":"Failed"`, `"exitCode":5`)
	h.Equal("what it wrote meanwhile", h.Run("logs", "once"), "while away\n")
	h.awaitCount("dropped", 0)
	for i := range crowd {
		h.awaitReady(fmt.Sprint("crowd-", i))
	}
	h.awaitNote("crowd", strings.TrimSpace(strings.Repeat(".\n", crowd)))
	h.awaitCount("crowd", crowd)

	// Processes also survive a clean stop of the agent, as during an upgrade.
	h.Must(h.agent.Stop())
	h.startAgent()
	h.settle()
	h.stillRuns("steady", steady)
	h.Equal("the runs of once", h.note("once"), "ran")

	h.State.Kill()
	h.kill(steady)
	steady = h.awaitOther("steady", steady)
	h.awaitCount("crowd", crowd)
	_, err := h.Restart(h.T.Context(), h.State)
	h.Must(err)
	h.awaitStatus("steady", fmt.Sprintf(`"pid":%d`, steady), `"ready":true`)
}

func TestAnIdleNodeMakesNoRevision(t *testing.T) {
	t.Parallel()
	h := newAgentHost(t, "--lease=6s", "--labels=disk=ssd")
	h.Apply(h.manifest("quiet",
		h.shell("quiet", idleScript)+`, readinessProbe: {exec: {command: ["true"]}, periodSeconds: 1, timeoutSeconds: 60}`,
		"nodeSelector: {disk: ssd}"), "--wait")
	h.AwaitEvent("pod/quiet", "Started")
	before := h.Revision()
	const expiry = "SELECT max(expires_at)::text FROM workers WHERE id LIKE 'node%'"
	for range 2 {
		was := e2e.Query(t, h.DatabaseURL, expiry)
		h.Eventually("whether the lease was renewed", "true",
			func() string { return fmt.Sprint(e2e.Query(t, h.DatabaseURL, expiry) != was) })
	}
	h.Equal("the revision", h.Revision(), before)
	if !client.IsReady(h.Get("node/one")) {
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
	h.Must(h.agent.Stop())
	h.awaitStatus("once", `"phase":"Failed"`)

	h.Mentions(h.RunFailing("", "delete", "node/one"), "default/orders", "--delete-data")
	h.Mentions(h.RunFailing("", "serve", "node", "--name=one", "--docker-host=none", "--data-dir="+t.TempDir()),
		"default/orders", "--data-dir")
	h.startAgent()
	h.awaitReady("keeper")
	h.Equal("the runs of once", h.note("once"), "ran")
}
