//go:build k8s

package deploy

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// release is the chart, as the release "setpoint" in a namespace of its own.
type release struct {
	*installation
	t                *testing.T
	namespace, chart string
	values           []string
	// console and consoleToken are what the notes last led to.
	console, consoleToken string
}

func newRelease(t *testing.T) *release {
	if os.Getenv("KUBECONFIG") == "" {
		t.Fatal("set KUBECONFIG to a file whose current context is a cluster for tests")
	}
	r := &release{t: t, namespace: uniqueName(), installation: &installation{shell: newShell(t)}}
	r.chart = filepath.Join(r.checkout, "deploy", "helm", "setpoint")
	r.cli = r.kubectlWords("exec", "-i", "cli", "--", "setpoint")
	r.store = r.kubectlWords("exec", "setpoint-postgres-0", "--", "psql")
	r.playground = r.kubectlWords("exec", "setpoint-playground-postgres-0", "--", "psql")

	r.kubectl(t, "create", "namespace", r.namespace)
	t.Cleanup(func() {
		r.explain(t, r.kubectlWords("get", "pods"), r.kubectlWords("events", "--types", "Warning"),
			r.kubectlWords("logs", "--prefix", "--ignore-errors", "--tail", "20", "-l", "app.kubernetes.io/name=setpoint"))
		r.kubectl(t, "delete", "namespace", r.namespace, "--wait=false")
	})
	// With this, the cluster refuses any Pod that is not restricted.
	r.kubectl(t, "label", "namespace", r.namespace, "pod-security.kubernetes.io/enforce=restricted")
	return r
}

func (r *release) kubectlWords(args ...string) []string {
	return append([]string{"kubectl", "--namespace", r.namespace}, args...)
}

func (r *release) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return r.run(t, r.kubectlWords(args...)...)
}

// helmWords takes the release's values, and then more.
func (r *release) helmWords(verb string, values ...string) []string {
	words := []string{
		"helm", verb, "setpoint", r.chart, "--namespace", r.namespace, "--wait", "--timeout", longest.String(),
	}
	for _, value := range slices.Concat(r.values, values) {
		words = append(words, "--set", value)
	}
	return words
}

// secrets returns the values of the release's Secrets, by "NAME/KEY".
func (r *release) secrets(t *testing.T) map[string]string {
	t.Helper()
	var list struct {
		Items []struct {
			Metadata struct{ Name string }
			Data     map[string][]byte
		}
	}
	check(t, json.Unmarshal(
		[]byte(r.kubectl(t, "get", "secrets", "-l", "app.kubernetes.io/name=setpoint", "-o", "json")), &list))
	values := map[string]string{}
	for _, secret := range list.Items {
		for key, value := range secret.Data {
			values[secret.Metadata.Name+"/"+key] = string(value)
		}
	}
	return values
}

// pods returns the names of those that a selector matches.
func (r *release) pods(t *testing.T, selector string) []string {
	t.Helper()
	return strings.Fields(r.kubectl(t, "get", "pods", "-l", selector, "-o", "jsonpath={.items[*].metadata.name}"))
}

// forward returns a loopback address of a Service, until the test ends.
func (r *release) forward(t *testing.T, service, port string) string {
	t.Helper()
	cmd := r.command(r.t.Context(),
		r.kubectlWords("port-forward", "--address", "127.0.0.1", "service/"+service, ":"+port)...)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	r.t.Cleanup(func() { _ = cmd.Wait() }) // The test's end has killed it.
	line, _ := bufio.NewReader(out).ReadString('\n')
	go func() { _, _ = io.Copy(io.Discard, out) }()
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
	if address == "" {
		t.Fatalf("%s printed %q", cmd, line)
	}
	return address
}

// install ends with the quickstart and a stream applied, by the user's own setpoint.
func (r *release) install(t *testing.T) {
	t.Helper()
	r.run(t, r.helmWords("install")...)
	r.followNotes(t)
	r.script(t, "setpoint apply -f examples/nats.yaml --wait")
	secrets := r.secrets(t)
	r.natsURL = from(t, r.forward(t, "setpoint-playground-nats", "4222"),
		secrets["setpoint-playground/playground-nats-url"])
	r.ca = secrets["setpoint-playground/ca.crt"]
}

// followNotes runs the commands in the chart's notes, with a port and a home folder of the test's own.
func (r *release) followNotes(t *testing.T) {
	t.Helper()
	notes := r.run(t, "helm", "get", "notes", "setpoint", "--namespace", r.namespace)
	for _, forward := range regexp.MustCompile(`.* port-forward service/(\S+) (\d+)\n`).FindAllStringSubmatch(notes, -1) {
		notes = strings.NewReplacer(forward[0], "", "127.0.0.1:"+forward[2],
			r.forward(t, forward[1], forward[2])).Replace(notes)
	}
	r.follow(t, strings.ReplaceAll(notes, "~/", r.dir+"/"))
	way := regexp.MustCompile("Open (\\S+), and sign in with what `(.*)`").FindStringSubmatch(notes)
	if way == nil {
		t.Fatalf("the notes do not say how to sign in:\n%s", notes)
	}
	r.console = way[1]
	r.consoleToken = r.script(t, way[2])
}

func (r *release) image(t *testing.T) string {
	t.Helper()
	return r.kubectl(t, "get", "deployment", "setpoint-worker", "-o", "jsonpath={.spec.template.spec.containers[0].image}")
}

// startCLI starts a Pod that watches all Roles, and in which the test runs commands.
func (r *release) startCLI(t *testing.T) {
	t.Helper()
	_, err := r.try(strings.NewReader(`
apiVersion: v1
kind: Pod
metadata: {name: cli}
spec:
  restartPolicy: Never
  enableServiceLinks: false
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: cli
      image: `+r.image(t)+`
      imagePullPolicy: IfNotPresent
      args: [get, role, --watch, -o, name]
      env:
        - {name: SETPOINT_SERVER, value: "setpoint-state:7400"}
        - {name: SETPOINT_TLS_CA, value: /tls/ca.crt}
        - {name: SETPOINT_TOKEN, valueFrom: {secretKeyRef: {name: setpoint-tokens, key: admin-token}}}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: tls, mountPath: /tls}]
  volumes:
    - {name: tls, secret: {secretName: setpoint-state-tls, items: [{key: ca.crt, path: ca.crt}]}}
`), r.kubectlWords("create", "-f", "-")...)
	check(t, err)
	r.kubectl(t, "wait", "--for=condition=Ready", "pod/cli", "--timeout", patience.String())
}
