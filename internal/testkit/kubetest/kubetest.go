// Package kubetest gives a test a namespace of its own in the cluster that KUBECONFIG names.
package kubetest

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Cluster runs kubectl as the user of KUBECONFIG. Its methods fail the test.
type Cluster struct {
	t *testing.T
	// Kubeconfig is the path of the file.
	Kubeconfig string
	// Namespace is a random name. The test creates it, and it is deleted when the test ends.
	Namespace string
}

// New fails the test unless KUBECONFIG is set, so that no cluster is used by accident.
func New(t *testing.T) *Cluster {
	t.Helper()
	path, err := filepath.Abs(os.Getenv("KUBECONFIG"))
	if err != nil || os.Getenv("KUBECONFIG") == "" {
		t.Fatal("set KUBECONFIG to a file whose current context is a cluster for tests")
	}
	c := &Cluster{t: t, Kubeconfig: path, Namespace: "setpoint-test-" + strings.ToLower(rand.Text()[:10])}
	t.Cleanup(func() { c.Run("delete", "namespace", c.Namespace, "--wait=false", "--ignore-not-found") })
	return c
}

// InOwnNamespace returns the text of a guide or an example, with the test's namespace in place of "shop".
func (c *Cluster) InOwnNamespace(text string) string {
	return regexp.MustCompile(`\bshop\b`).ReplaceAllString(text, c.Namespace)
}

// Run runs kubectl in the namespace, and returns its output.
func (c *Cluster) Run(args ...string) string {
	c.t.Helper()
	return c.RunWithInput("", args...)
}

// RunWithInput is Run with text on standard input.
func (c *Cluster) RunWithInput(stdin string, args ...string) string {
	c.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("kubectl", append([]string{"--kubeconfig", c.Kubeconfig, "--namespace", c.Namespace}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out))
}
