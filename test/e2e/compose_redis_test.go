//go:build redis

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/stack"
)

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"redis-server", "redis-cli"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%v; on Debian, install the package redis-server", err)
		}
	}
	w := newWorld(t)
	w.startProvider("compose")
	_, err := w.StartNode(t.Context(), "local")
	w.check(err)
	example, err := os.ReadFile("../../examples/redis-cluster.yaml")
	w.check(err)
	w.apply(string(example), "--dry-run")

	port := stack.FreePorts(4)
	withReplicas := func(n int) string {
		return strings.Replace(string(example), "replicas: 3", fmt.Sprintf("replicas: %d\n  port: %d", n, port), 1)
	}
	redis := func(server int, args ...string) string {
		out, _ := exec.CommandContext(t.Context(), "redis-cli", append([]string{"-h", "127.0.0.1", "-p", strconv.Itoa(port + server)}, args...)...).CombinedOutput()
		return strings.TrimSpace(string(out)) // A failure shows in the output.
	}
	pidOf := func(server int) int {
		_, info, _ := strings.Cut(redis(server, "info", "server"), "process_id:")
		var pid int
		_, err := fmt.Sscan(info, &pid)
		w.check(err)
		return pid
	}
	awaitKey := func(server int) {
		w.eventually(fmt.Sprint("the key in server ", server), "hello", func() string { return redis(server, "get", "greeting") })
	}
	awaitEnd := func(pids ...int) {
		for _, pid := range pids {
			w.eventually(fmt.Sprint("a signal to process ", pid), syscall.ESRCH.Error(), func() string { return fmt.Sprint(syscall.Kill(pid, 0)) })
		}
	}

	w.apply(withReplicas(3), "--wait")
	w.mentions(w.get("rediscluster/cache").GetStatus(), fmt.Sprintf(`"primary":"127.0.0.1:%d"`, port))
	w.equal("the write", redis(0, "set", "greeting", "hello"), "OK")
	awaitKey(1)
	awaitKey(2)
	w.mentions(redis(1, "set", "greeting", "no"), "READONLY")
	pids := []int{pidOf(0), pidOf(1), pidOf(2)}

	w.apply(withReplicas(4), "--wait")
	awaitKey(3)
	pids = append(pids, pidOf(3))
	folders := map[string]bool{}
	for server := range pids {
		folder := strings.TrimPrefix(redis(server, "config", "get", "dir"), "dir\n")
		if !strings.HasPrefix(folder, w.NodeDir("local")) || folders[folder] {
			t.Errorf("server %d writes its dumps to %s, which is shared or not the node's", server, folder)
		}
		folders[folder] = true
	}

	w.apply(withReplicas(2), "--wait")
	awaitEnd(pids[2:]...)
	w.equal("the processes that stay", fmt.Sprint([]int{pidOf(0), pidOf(1)}), fmt.Sprint(pids[:2]))

	w.feed(withReplicas(2), "delete", "-f", "-")
	awaitEnd(pids...)
	w.equal("the Pods", w.run("get", "pods", "-o", "name"), "")
}
