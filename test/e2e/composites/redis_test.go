//go:build redis

package composites_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"redis-server", "redis-cli"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%v; on Debian, install the package redis-server", err)
		}
	}
	sp := e2e.Start(t)
	sp.AddProvider("compose")
	_, err := sp.StartNode(t.Context(), "local")
	sp.Must(err)
	example, err := os.ReadFile("../../../examples/redis-cluster.yaml")
	sp.Must(err)
	sp.Apply(string(example), "--dry-run")

	port := stack.FreePorts(4)
	withReplicas := func(n int) string {
		return strings.Replace(string(example), "replicas: 3", fmt.Sprintf("replicas: %d\n  port: %d", n, port), 1)
	}
	const password = `a "quoted" $(word) \ and more`
	redisAs := func(env []string, server int, args ...string) string {
		args = append([]string{"-h", "127.0.0.1", "-p", strconv.Itoa(port + server)}, args...)
		cmd := exec.CommandContext(t.Context(), "redis-cli", args...)
		cmd.Env = env
		out, _ := cmd.CombinedOutput() // A failure shows in the output.
		return strings.TrimSpace(string(out))
	}
	redis := func(server int, args ...string) string {
		return redisAs([]string{"REDISCLI_AUTH=" + password}, server, args...)
	}
	pidOf := func(server int) int {
		_, info, _ := strings.Cut(redis(server, "info", "server"), "process_id:")
		var pid int
		_, err := fmt.Sscan(info, &pid)
		sp.Must(err)
		return pid
	}
	awaitKey := func(server int) {
		sp.Eventually(fmt.Sprint("the key in server ", server), "hello",
			func() string { return redis(server, "get", "greeting") })
	}
	awaitEnd := func(pids ...int) {
		for _, pid := range pids {
			sp.Eventually(fmt.Sprint("a signal to process ", pid), syscall.ESRCH.Error(),
				func() string { return fmt.Sprint(syscall.Kill(pid, 0)) })
		}
	}

	sp.Apply("{apiVersion: v1, kind: Secret, metadata: {name: cache-password}, stringData: {password: '" +
		password + "'}}")
	sp.Apply(withReplicas(3), "--wait")
	for server := range 3 {
		sp.Mentions(redisAs([]string{}, server, "ping"), "NOAUTH")
	}
	sp.Mentions(sp.Get("rediscluster/cache").GetStatus(), fmt.Sprintf(`"primary":"127.0.0.1:%d"`, port))
	sp.Equal("the write", redis(0, "set", "greeting", "hello"), "OK")
	awaitKey(1)
	awaitKey(2)
	sp.Mentions(redis(1, "set", "greeting", "no"), "READONLY")
	pids := []int{pidOf(0), pidOf(1), pidOf(2)}

	sp.Apply(withReplicas(4), "--wait")
	awaitKey(3)
	pids = append(pids, pidOf(3))
	folders := map[string]bool{}
	for server := range pids {
		folder := strings.TrimPrefix(redis(server, "config", "get", "dir"), "dir\n")
		if !strings.HasPrefix(folder, sp.NodeDir("local")) || folders[folder] {
			t.Errorf("server %d writes its dumps to %s, which is shared or not the node's", server, folder)
		}
		folders[folder] = true
	}

	sp.Apply(withReplicas(2), "--wait")
	awaitEnd(pids[2:]...)
	sp.Equal("the processes that stay", fmt.Sprint([]int{pidOf(0), pidOf(1)}), fmt.Sprint(pids[:2]))

	sp.RunWithInput(withReplicas(2), "delete", "-f", "-")
	awaitEnd(pids...)
	sp.Equal("the Pods", sp.Run("get", "pods", "-o", "name"), "")

	// The data outlives the cluster, and a crash right after a write.
	sp.Apply(withReplicas(1), "--wait")
	awaitKey(0)
	primary := pidOf(0)
	sp.Equal("the write", redis(0, "set", "last", "kept"), "OK")
	sp.Must(syscall.Kill(primary, syscall.SIGKILL))
	awaitEnd(primary)
	sp.Eventually("the last write", "kept", func() string { return redis(0, "get", "last") })
}
