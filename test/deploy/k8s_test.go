//go:build k8s

package deploy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const services = "setpoint.dev/role"

func TestKubernetes(t *testing.T) {
	r := newRelease(t)
	r.values = append(r.images(t, r.namespace), "playground.enabled=true",
		// These let it fit on two cores.
		"defaults.resources.requests.cpu=10m", "state.resources.requests.cpu=50m", "worker.resources.requests.cpu=50m",
		"providers.compose.replicas=1", "providers.workloads.replicas=1")
	if !strings.Contains(r.kubectl(t, "get", "storageclass"), "(default)") {
		r.values = append(r.values, "persistence.enabled=false")
	}

	var secrets map[string]string
	step(t, "installs and converges the quickstart", func(t *testing.T) {
		r.run(t, r.helmWords("install")...)
		r.followNotes(t)
		r.run(t, "bash", "-c", "setpoint apply -f examples/nats.yaml --wait")
		r.startCLI(t)
		secrets = r.secrets(t)
		r.natsURL = from(t, r.forward(t, "setpoint-playground-nats", "4222"), secrets["setpoint-playground/playground-nats-url"])
		r.ca = secrets["setpoint-playground/ca.crt"]
		r.checkQuickstart(t)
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
			if now := r.pods(t, services); len(now) != len(old) || slices.ContainsFunc(now, func(pod string) bool { return slices.Contains(old, pod) }) {
				return fmt.Errorf("the Pods were %v and are %v", old, now)
			}
			return nil
		})
		load.finish(t)
		if got := changed(secrets, r.secrets(t)); len(got) > 0 {
			t.Errorf("these changed: %v", got)
		}
		r.checkQuickstart(t)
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
		if _, err := r.try(nil, r.kubectlWords("patch", "secret", "setpoint-seal-key", "-p", `{"stringData": {"seal-key": "another"}}`)...); !strings.Contains(fmt.Sprint(err), "immutable") {
			t.Errorf("an edit of the key got %v", err)
		}
		r.kubectl(t, "delete", "secret", "setpoint-seal-key")
		if _, err := r.try(nil, r.helmWords("upgrade")...); !strings.Contains(fmt.Sprint(err), "a new sealing key would not open the store") {
			t.Errorf("an upgrade without the key got %v", err)
		}
		_, err := r.try(strings.NewReader(saved), r.kubectlWords("create", "-f", "-")...)
		check(t, err)
	})

	step(t, "takes its keys back after an uninstall", func(t *testing.T) {
		r.kubectl(t, "delete", "pod", "cli")
		r.run(t, "helm", "uninstall", "setpoint", "--namespace", r.namespace, "--wait", "--cascade", "foreground")
		r.run(t, r.helmWords("install", "tls.mutual=true", "defaults.replicas=1", "drain.settleSeconds=0")...)
		for _, name := range changed(secrets, r.secrets(t)) {
			if !strings.Contains(name, "-tls/tls.") {
				t.Errorf("%s changed", name)
			}
		}
		r.followNotes(t)
		if _, err := r.try(nil, "bash", "-c", "setpoint kinds --tls-cert= --tls-key="); !strings.Contains(fmt.Sprint(err), "client certificate") {
			t.Errorf("with tls.mutual, a client without a certificate got %v", err)
		}
	})
}

// crash ends a replica with no chance to clean up, which deleting its Pod would give it.
// From within, a container's first process cannot be sent SIGKILL; on SIGQUIT, Go exits at once.
func (r *release) crash(t *testing.T, role string) {
	t.Helper()
	pod := r.pods(t, services+"="+role)[0]
	withShell := r.kubectl(t, "get", "pod", "setpoint-postgres-0", "-o", "jsonpath={.spec.containers[0].image}")
	r.kubectl(t, "debug", pod, "--profile", "restricted", "--target", role, "--image", withShell, "--image-pull-policy", "IfNotPresent", "--", "/bin/sh", "-c", "kill -QUIT 1")
	r.kubectl(t, "wait", "pod/"+pod, "--for=jsonpath={.status.containerStatuses[0].lastState.terminated.exitCode}=2", "--timeout", patience.String())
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
