//go:build cluster

// These tests cover the kubernetes provider against a real API server, with the rights that its guide gives it.
package kubernetes_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/kubetest"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/test/e2e"
)

const apiVersion = "kubernetes.setpoint.dev/v1"

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// cluster is a namespace with the guide's ServiceAccount.
type cluster struct {
	*kubetest.Cluster
	t          *testing.T
	server, ca string
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{Cluster: kubetest.New(t), t: t}
	guide, err := os.ReadFile("../../../docs/guides/app-secrets.md")
	c.must(err)
	_, access, _ := strings.Cut(string(guide), "# access.yaml\n")
	access, _, _ = strings.Cut(access, "```")
	c.Run("create", "namespace", c.Namespace)
	c.RunWithInput(c.InOwnNamespace(access), "apply", "-f", "-")
	c.server, c.ca, _ = strings.Cut(
		c.Run("config", "view", "--minify", "--flatten", "-o", "jsonpath={..server} {..certificate-authority-data}"), " ")
	return c
}

// start returns Setpoint with the provider, and with a default ProviderConfig for a new namespace.
func start(t *testing.T) (*e2e.Setpoint, *cluster) {
	t.Parallel()
	c := newCluster(t)
	sp := e2e.Start(t)
	sp.AddProvider("kubernetes")
	sp.Apply(c.config())
	return sp, c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// kubeconfig has a new token each time.
func (c *cluster) kubeconfig() string {
	return fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %q}}], users: [{name: u, user: {token: %q}}]}`,
		c.server, c.ca, c.Run("create", "token", "setpoint"))
}

func (c *cluster) config() string {
	return e2e.Secret("cluster", c.kubeconfig()) + e2e.Manifest(apiVersion, "ProviderConfig", "default",
		"kubeconfig: {$from: secret/cluster, key: password}, identityNamespace: "+c.Namespace)
}

// manifest declares an object in the namespace. The fields are those of forProvider.
func (c *cluster) manifest(kind, name, fields string) string {
	return e2e.Manifest(apiVersion, kind, name, fmt.Sprintf("forProvider: {namespace: %s, %s}", c.Namespace, fields))
}

// source returns a Secret or a ConfigMap of Setpoint's own.
func source(kind, name, values string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: %s\nmetadata: {name: %s}\n%s: {%s}\n",
		kind, name, e2e.Pick(kind == "Secret", "stringData", "data"), values)
}

// content returns the keys and values of an object, and then its labels, such as "a=1 b=2 label:c=3".
func (c *cluster) content(name string) string {
	text := c.Run("get", name, "-o", "json", "--ignore-not-found")
	if text == "" {
		return "absent"
	}
	var object struct {
		Kind     string
		Data     map[string]string
		Metadata struct{ Labels map[string]string }
	}
	c.must(json.Unmarshal([]byte(text), &object))
	var words []string
	for _, key := range slices.Sorted(maps.Keys(object.Data)) {
		value := object.Data[key]
		if object.Kind == "Secret" {
			decoded, err := base64.StdEncoding.DecodeString(value)
			c.must(err)
			value = string(decoded)
		}
		words = append(words, key+"="+value)
	}
	for _, key := range slices.Sorted(maps.Keys(object.Metadata.Labels)) {
		words = append(words, "label:"+key+"="+object.Metadata.Labels[key])
	}
	return strings.Join(words, " ")
}

func (c *cluster) has(sp *e2e.Setpoint, name, want string) {
	c.t.Helper()
	sp.Equal(name, c.content(name), want)
}

func (c *cluster) comesToHave(sp *e2e.Setpoint, name, want string) {
	c.t.Helper()
	sp.Eventually(name, want, func() string { return c.content(name) })
}

func (c *cluster) patch(name, patch string) { c.Run("patch", name, "--type=merge", "-p", patch) }

// neverShows checks all that Setpoint shows about a resource for some values, and for their base64.
func neverShows(sp *e2e.Setpoint, name string, secrets ...string) {
	sp.T.Helper()
	shown := sp.Run("get", name, "-o", "yaml") + sp.Run("describe", name) + sp.Run("events", name) +
		sp.Run("history", name) + sp.Run("audit") + sp.Run("approvals") + sp.DecompressedLog()
	for _, secret := range secrets {
		sp.Lacks("what is shown of "+name, shown, secret, base64.RawStdEncoding.EncodeToString([]byte(secret)))
	}
}
