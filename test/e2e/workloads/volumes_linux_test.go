package workloads_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPodsGetFilesAndRoom(t *testing.T) {
	t.Parallel()
	h := newAgentHost(t)

	h.subtest(t, "volumes follow their ConfigMap and Secret, and go with the Pod", func(h *agentHost) {
		sources := func(value string) string {
			return fmt.Sprintf(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {COLOR: %s}, binaryData: {raw: aGk=}}
---
{apiVersion: v1, kind: Secret, metadata: {name: key}, type: example.com/key, stringData: {k: %[1]s-key, other: x}}`,
				value)
		}
		h.Apply(h.manifest("reader", h.shell("reader",
			`echo "$COLOR $TINT ${raw:-none} $(cat "$SETPOINT_VOLUME_CONFIG/raw") $(ls "$SETPOINT_VOLUME_KEYS")" >"$NOTE"; `+
				`echo run >>"$SETPOINT_VOLUME_SCRATCH/runs"; `+idleScript,
			"{name: TINT, valueFrom: {configMapKeyRef: {name: settings, key: COLOR}}}",
		)+", envFrom: [{configMapRef: {name: settings}}]", `volumes: [{name: scratch, emptyDir: {}},
    {name: config, configMap: {name: settings, defaultMode: 0440}},
    {name: spare, secret: {secretName: absent, optional: true}},
    {name: keys, secret: {secretName: key, items: [{key: k, path: tls/k}]}}]`))
		h.awaitStatus("reader", "waiting for configmap/settings")
		h.Apply(sources("blue"))
		pid := h.awaitReady("reader")
		h.awaitNote("reader", "blue blue none hi tls")
		dir := filepath.Join(h.NodeDir("one"), "pods", h.UID("pod/reader"))
		file := func(name string) string {
			info, err := os.Stat(filepath.Join(dir, name))
			h.Must(err)
			text, _ := os.ReadFile(filepath.Join(dir, name)) // A folder has none.
			return fmt.Sprintf("%o %s", info.Mode().Perm(), strings.Join(strings.Fields(string(text)), " "))
		}
		h.Equal("the folder of the files", file("files"), "700 ")
		h.Equal("the Secret's file", file("files/keys/tls/k"), "600 blue-key")
		h.Mentions(h.RunFailing("", "delete", "secret/key", "configmap/settings"), "secret/key: is in use by pod/reader",
			"configmap/settings: is in use by pod/reader")

		h.Apply(sources("red"))
		h.Eventually("the files", "440 red, 600 red-key", func() string {
			return file("files/config/COLOR") + ", " + file("files/keys/tls/k")
		})
		h.stillRuns("reader", pid)
		h.kill(pid)
		h.awaitNote("reader", "red red none hi tls")
		h.EventuallyMentions("the emptyDir", func() string { return file("emptydirs/scratch/runs") }, "run run")

		h.Run("delete", "pod/reader")
		h.Eventually("the Pod's folder is gone", "true", func() string {
			_, err := os.Stat(dir)
			return fmt.Sprint(os.IsNotExist(err))
		})
	})

	h.subtest(t, "a finished Pod keeps no Secret on its node", func(h *agentHost) {
		h.Apply("{apiVersion: v1, kind: Secret, metadata: {name: once}, stringData: {k: brief}}")
		h.runScript("brief", `cat "$SETPOINT_VOLUME_KEYS/k" >"$NOTE"`, "restartPolicy: Never",
			"volumes: [{name: keys, secret: {secretName: once}}]")
		h.awaitStatus("brief", `"phase":"Succeeded"`)
		h.Equal("what it read", h.note("brief"), "brief")
		_, err := os.Stat(filepath.Join(h.NodeDir("one"), "pods", h.UID("pod/brief"), "files"))
		h.Equal("its files are gone", fmt.Sprint(os.IsNotExist(err)), "true")
	})

	h.subtest(t, "a Pod waits until its node has room for its requests", func(h *agentHost) {
		all := fmt.Sprintf(", resources: {requests: {cpu: %s}}",
			h.Run("get", "node/one", "-o", "jsonpath={.status.capacity.cpu}"))
		h.Apply(h.manifest("first", h.shell("first", idleScript)+all) +
			h.manifest("second", h.shell("second", idleScript)+all))
		h.awaitReady("first")
		h.awaitStatus("second", "not enough CPU (one)")
		h.Run("delete", "pod/first")
		h.awaitReady("second")
		h.Mentions(h.RunFailing(h.manifest("limited", "command: [date], resources: {limits: {cpu: 1}}"), "apply", "-f", "-"),
			"spec.containers[0].resources.limits: is only for an image")
	})
}
