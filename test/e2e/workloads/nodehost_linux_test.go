package workloads_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/libs/client"
	"github.com/setpoint/setpoint/test/e2e"
)

// agentHost is an installation with one node agent. Tests check its Pods against the process table.
type agentHost struct {
	*e2e.Setpoint
	agent *stack.Process
	// marker is in the environment of this host's processes and no others.
	marker string
	// notes is the folder in which those processes write files for the test to read.
	notes string
}

func newAgentHost(t *testing.T, flags ...string) *agentHost {
	t.Helper()
	h := &agentHost{marker: rand.Text(), notes: t.TempDir()}
	t.Cleanup(func() {
		if left := h.pids(""); len(left) > 0 {
			t.Errorf("the processes %v have outlived the stack", left)
		}
	})
	h.Setpoint = e2e.Start(t, "AGENTS_OWN=not for Pods")
	h.startAgent(flags...)
	return h
}

// startAgent uses a long lease, so that the node is not taken for lost on a busy machine.
func (h *agentHost) startAgent(flags ...string) {
	h.T.Helper()
	var err error
	h.agent, err = h.StartNode(h.T.Context(), "one", append([]string{"--lease=30s"}, flags...)...)
	h.Must(err)
}

// subtest runs beside the other subtests.
func (h *agentHost) subtest(t *testing.T, name string, test func(*agentHost)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		mine := *h
		mine.Setpoint = &e2e.Setpoint{Stack: h.Stack, T: t}
		test(&mine)
	})
}

// shell returns the fields of a container that runs a script. Its processes have the
// label, and $NOTE is the file that note reads.
func (h *agentHost) shell(label, script string, env ...string) string {
	env = append(env,
		fmt.Sprintf("{name: MARK, value: %s/%s/}, {name: NOTE, value: %q}", h.marker, label, filepath.Join(h.notes, label)))
	return fmt.Sprintf("command: [sh, -c, %q], env: [%s]", strings.ReplaceAll(script, "$", "$$"), strings.Join(env, ", "))
}

func (*agentHost) manifest(name, container string, fields ...string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Pod\nmetadata: {name: %s}\nspec:\n  containers: [{name: "+
		"main, %s}]\n  %s\n", name, container, strings.Join(fields, "\n  "))
}

// runScript applies a Pod whose one container runs a script, with its name as the label.
func (h *agentHost) runScript(name, script string, fields ...string) {
	h.T.Helper()
	h.Apply(h.manifest(name, h.shell(name, script), fields...))
}

func (h *agentHost) note(label string) string {
	text, _ := os.ReadFile(filepath.Join(h.notes, label))
	return strings.TrimSpace(string(text))
}

func (h *agentHost) awaitNote(label, want string) {
	h.T.Helper()
	h.Eventually("the note of "+label, want, func() string { return h.note(label) })
}

func (h *agentHost) touch(name string) {
	h.Must(os.WriteFile(filepath.Join(h.notes, name), nil, 0o600))
}

// pids returns the live processes that have a label, or any if that is empty.
func (h *agentHost) pids(label string) (pids []int) {
	want := "MARK=" + h.marker + "/"
	if label != "" {
		want += label + "/"
	}
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		if text, _ := os.ReadFile(file); bytes.Contains(text, []byte(want)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func (h *agentHost) awaitCount(label string, count int) (pids []int) {
	h.T.Helper()
	h.Eventually("the number of processes of "+label, strconv.Itoa(count), func() string {
		pids = h.pids(label)
		return strconv.Itoa(len(pids))
	})
	return pids
}

// awaitOther waits until a label's one process is not the one that it had.
func (h *agentHost) awaitOther(label string, old int) (pid int) {
	h.T.Helper()
	h.Eventually("the process of "+label, "another", func() string {
		pids := h.pids(label)
		if len(pids) != 1 || pids[0] == old {
			return fmt.Sprint(pids)
		}
		pid = pids[0]
		return "another"
	})
	return pid
}

func (h *agentHost) stillRuns(label string, pid int) {
	h.T.Helper()
	h.Equal("the processes of "+label, fmt.Sprint(h.pids(label)), fmt.Sprint([]int{pid}))
}

func (h *agentHost) kill(pid int) { h.Must(syscall.Kill(pid, syscall.SIGKILL)) }

func (h *agentHost) status(name string) pod.Status {
	return pod.ParseStatus(h.Get("pod/" + name).GetStatus())
}

// awaitStatus waits until the JSON of a Pod's status contains all the words.
func (h *agentHost) awaitStatus(name string, words ...string) {
	h.T.Helper()
	h.AwaitStatus("pod/"+name, words...)
}

// awaitReady waits until a Pod is Ready, and returns the PID of its first container.
func (h *agentHost) awaitReady(name string) (pid int) {
	h.T.Helper()
	r := h.AwaitResource("pod/"+name, "Ready=True", client.IsReady)
	return pod.ParseStatus(r.GetStatus()).ContainerStatuses[0].PID
}

func (h *agentHost) awaitGone(name string) {
	h.T.Helper()
	h.Run("wait", "--for=delete", "pod/"+name)
}

// settle gives the agent time to do something that it must not do. It starts another Pod and waits until that is
// Ready.
func (h *agentHost) settle() {
	h.T.Helper()
	name := "later-" + strings.ToLower(rand.Text())
	h.Apply(h.manifest(name, h.shell(name, "exec sleep 1000")), "-n", "later", "--wait")
}
