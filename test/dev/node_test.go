package dev_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Each run appends its PID to a file in its volume.
const podOfDev = `
apiVersion: v1
kind: Pod
metadata: {name: steady}
spec:
  volumes: [{name: data, persistentVolumeClaim: {claimName: runs}}]
  containers:
    - name: main
      command: [sh, -c, 'echo $$$$ >>pids; exec sleep 1000']
`

func TestPodsStopWithDevAndStartWithTheNext(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.env = append(u.env, "SETPOINT_DOCKER_HOST=none")
	pids := func() []string {
		text, _ := os.ReadFile(u.data("node", "volumes", "default", "runs", "pids"))
		return strings.Fields(string(text))
	}
	lives := func(run int) bool {
		pid, err := strconv.Atoi(pids()[run])
		check(t, err)
		return syscall.Kill(pid, 0) == nil
	}
	ready := func(name string) string {
		return u.run("get", name, "-o", `jsonpath={.status.conditions[?(@.type=="Ready")].status}`)
	}

	d := u.dev()
	if got := ready("node/local"); got != "True" {
		t.Errorf("Ready of node/local is %q once dev is", got)
	}
	u.run("apply", "-f", u.write("pod.yaml", podOfDev), "--wait")
	eventually(t, "the first run", func() bool { return len(pids()) == 1 })

	second := u.join("serve", "node", "--name", "second")
	second.ready()
	if got := ready("node/second"); got != "True" ||
		!exists(filepath.Join(u.home, "data", "setpoint", "nodes", "second")) {
		t.Errorf("Ready of node/second is %q, or its folder is elsewhere", got)
	}
	second.stop(syscall.SIGTERM)

	d.stop(syscall.SIGTERM)
	if lives(0) {
		t.Error("the process has outlived a clean stop of dev")
	}
	d = u.dev()
	u.run("wait", "--for=condition=Ready", "pod/steady")
	eventually(t, "the second run", func() bool { return len(pids()) == 2 && lives(1) })
	d.stop(syscall.SIGINT)
	if lives(1) {
		t.Error("the process has outlived a clean stop of dev")
	}
}
