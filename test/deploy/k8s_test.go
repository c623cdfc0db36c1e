//go:build k8s

package deploy

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	services   = "setpoint.dev/role"
	adminToken = "setpoint-tokens/admin-token"
)

func TestKubernetes(t *testing.T) {
	r := newRelease(t)
	r.values = append(r.images(t, r.namespace), "playground.enabled=true", "notifier.allowedHosts={"+notifierHost+"}",
		// These let it fit on two cores.
		"defaults.resources.requests.cpu=10m", "state.resources.requests.cpu=50m", "worker.resources.requests.cpu=50m",
		"providers.kubernetes.replicas=1", "providers.compose.replicas=1", "providers.workloads.replicas=1")
	persistent := strings.Contains(r.kubectl(t, "get", "storageclass"), "(default)")
	r.values = append(r.values, fmt.Sprint("persistence.enabled=", persistent))

	var secrets map[string]string
	step(t, "installs and converges the quickstart", func(t *testing.T) {
		r.install(t)
		r.startCLI(t)
		secrets = r.secrets(t)
		r.checkQuickstart(t)
		checkConsole(t, r.browser(t), r.console, r.consoleToken)
		r.checkHTTPAndNotifier(t, r.browser(t), r.forward(t, "setpoint-api", "7470"), secrets[adminToken])
		if key := secrets["setpoint-seal-key/seal-key"]; key == "" || r.run(t, "cat", "setpoint.key") != key {
			t.Error("the notes do not back up the sealing key")
		}
	})

	step(t, "loses no apply when a worker and a state replica are killed", func(t *testing.T) {
		load := r.startLoad(t, "kill")
		for _, role := range []string{"worker", "state"} {
			r.crash(t, role)
			load.advance(t)
		}
		load.finish(t)
	})

	step(t, "loses no apply and changes no key in a rolling upgrade", func(t *testing.T) {
		old := r.pods(t, services)
		load := r.startLoad(t, "upgrade")
		r.run(t, r.helmWords("upgrade", "defaults.podAnnotations.revision=second")...)
		eventually(t, func() error {
			if now := r.pods(t, services); len(now) != len(old) ||
				slices.ContainsFunc(now, func(pod string) bool { return slices.Contains(old, pod) }) {
				return fmt.Errorf("the Pods were %v and are %v", old, now)
			}
			return nil
		})
		load.finish(t)
		if got := changed(secrets, r.secrets(t)); len(got) > 0 {
			t.Errorf("these changed: %v", got)
		}
		r.checkQuickstart(t)
		checkConsole(t, r.browser(t), "https://"+r.forward(t, "setpoint-console", "7480"), r.consoleToken)
		// Every replica that this watch knew at first has gone.
		eventually(t, func() error {
			seen := r.kubectl(t, "logs", "cli") + "\n"
			for role := range load.roles {
				if !strings.Contains(seen, "/"+role+"\n") {
					return fmt.Errorf("the watch has not seen %s", role)
				}
			}
			return nil
		})
	})

	step(t, "refuses an upgrade that would make another sealing key", func(t *testing.T) {
		saved := r.kubectl(t, "get", "secret", "setpoint-seal-key", "-o", "yaml")
		patch := r.kubectlWords("patch", "secret", "setpoint-seal-key", "-p", `{"stringData": {"seal-key": "another"}}`)
		if _, err := r.try(nil, patch...); !strings.Contains(fmt.Sprint(err), "immutable") {
			t.Errorf("an edit of the key got %v", err)
		}
		r.kubectl(t, "delete", "secret", "setpoint-seal-key")
		if _, err := r.try(nil, r.helmWords("upgrade")...); !strings.Contains(fmt.Sprint(err),
			"a new sealing key would not open the store") {
			t.Errorf("an upgrade without the key got %v", err)
		}
		_, err := r.try(strings.NewReader(saved), r.kubectlWords("create", "-f", "-")...)
		check(t, err)
	})

	step(t, "takes its keys and its volumes back after an uninstall", func(t *testing.T) {
		before := r.identities(t)
		r.kubectl(t, "delete", "pod", "cli")
		r.cli = []string{filepath.Join(r.checkout, "bin", "setpoint")}
		r.run(t, "helm", "uninstall", "setpoint", "--namespace", r.namespace, "--wait",
			"--cascade", "foreground", "--timeout", patience.String())
		r.values = append(r.values, "tls.mutual=true", "defaults.replicas=1", "drain.settleSeconds=0")
		r.install(t)
		for _, name := range changed(secrets, r.secrets(t)) {
			if !strings.Contains(name, "-tls/tls.") {
				t.Errorf("%s changed", name)
			}
		}
		if persistent {
			r.checkResumed(t, before)
		}
		if _, err := r.try(nil, "bash", "-c", "setpoint kinds --tls-cert= --tls-key="); !strings.Contains(fmt.Sprint(err),
			"client certificate") {
			t.Errorf("with tls.mutual, a client without a certificate got %v", err)
		}
		now := r.secrets(t)
		pair, err := tls.X509KeyPair([]byte(now["setpoint-client-tls/tls.crt"]), []byte(now["setpoint-client-tls/tls.key"]))
		check(t, err)
		checkConsole(t, r.browser(t, pair), r.console, r.consoleToken)
		if page, err := visit(r.browser(t), r.console, nil); err == nil {
			t.Errorf("with tls.mutual, a browser without a certificate got:\n%s", page)
		}
		r.checkHTTPAndNotifier(t, r.browser(t, pair), r.forward(t, "setpoint-api", "7470"), now[adminToken])
		list := "https://" + r.forward(t, "setpoint-api", "7470") + "/v1/list-kinds"
		answer, err := post(t, r.browser(t), list, now[adminToken], "")
		if !strings.Contains(fmt.Sprint(err), "certificate") {
			t.Errorf("with tls.mutual, an HTTP client without a certificate got %v\n%s", err, answer)
		}
	})

	step(t, "is restored from a backup into an outside Postgres", func(t *testing.T) {
		before := r.identities(t)
		r.script(t,
			"rm setpoint.key\n"+strings.ReplaceAll(r.documented(t, "setpoint-postgres-0"), "-n setpoint", "-n "+r.namespace))
		r.kubectl(t, "delete", "deployment", "setpoint-state", "--cascade=foreground")
		r.restore(t)
		r.run(t, r.helmWords("upgrade", "postgres.existingSecret=store", "secrets.existingSealKey=seal")...)
		r.setpoint(t, "context", "set", "setpoint", "--server", r.forward(t, "setpoint-api", "7400"),
			"--token-file", ".config/setpoint/setpoint/admin-token")
		r.setpoint(t, "unfreeze", "--all")
		r.checkResumed(t, before)
	})
}

// crash ends a replica with no chance to clean up, which deleting its Pod would give it.
// From within, a container's first process cannot be sent SIGKILL; on SIGQUIT, Go exits at once.
func (r *release) crash(t *testing.T, role string) {
	t.Helper()
	pod := r.pods(t, services+"="+role)[0]
	withShell := r.kubectl(t, "get", "pod", "setpoint-postgres-0", "-o", "jsonpath={.spec.containers[0].image}")
	r.kubectl(t, "debug", pod, "--profile", "restricted", "--target", role, "--image", withShell,
		"--image-pull-policy", "IfNotPresent", "--", "/bin/sh", "-c", "kill -QUIT 1")
	r.kubectl(t, "wait", "pod/"+pod, "--for=jsonpath={.status.containerStatuses[0].lastState.terminated.exitCode}=2",
		"--timeout", patience.String())
}

// changed returns the names of the values that are gone or differ.
func changed(before, after map[string]string) (names []string) {
	for name, value := range before {
		if after[name] != value {
			names = append(names, name)
		}
	}
	return names
}
