package kubernetes

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const (
	aServer = `server: "https://127.0.0.1:1"`
	aToken  = "token: hunter2"
)

func kubeconfigOf(cluster, user string) string {
	return fmt.Sprintf(`
current-context: main
contexts: [{name: main, context: {cluster: c, user: u}}, {name: other, context: {cluster: c, user: program}}]
clusters: [{name: c, cluster: {%s}}]
users: [{name: u, user: {%s}}, {name: program, user: {exec: {command: "true"}}}]`, cluster, user)
}

func TestAConfigThatCannotBeUsedSaysWhy(t *testing.T) {
	t.Parallel()
	type spec = map[string]any
	file := func(cluster, user string) spec { return spec{"kubeconfig": kubeconfigOf(cluster, user)} }
	for _, c := range []struct {
		spec spec
		want string
	}{
		{spec{}, "no way to log in"},
		{spec{"server": "https://127.0.0.1:1"}, "no way to log in"},
		{spec{"token": "hunter2", "inCluster": true}, "more than one way"},
		{spec{"token": "hunter2", "kubeconfig": ""}, "more than one way"},
		{spec{"context": "main"}, "a context and no kubeconfig"},
		{spec{"server": "https://127.0.0.1:1", "token": "hunter2", "ca": "ca.crt"}, "has no certificate"},
		{spec{"kubeconfig": "hunter2"}, "cannot be parsed"},
		{spec{"kubeconfig": ""}, "no current-context"},
		{spec{"kubeconfig": kubeconfigOf(aServer, aToken), "context": "absent"}, `no context named "absent"`},
		{spec{"kubeconfig": kubeconfigOf(aServer, aToken), "context": "other"}, "exec, and the provider runs no programs"},
		{file(aServer, "auth-provider: {name: oidc}"), "auth-provider, and the provider runs no programs"},
		{file(aServer, aToken+", tokenFile: token"), "tokenFile, and the provider reads no files"},
		{file(aServer, "client-key: key.pem"), "client-key, and the provider reads no files"},
		{file(aServer, "client-certificate: cert.pem"), "client-certificate, and the provider reads no files"},
		{file(aServer+", certificate-authority: ca.pem", aToken), "certificate-authority, and the provider reads no"},
		{file(aServer+", insecure-skip-tls-verify: true", aToken), "only to a verified server"},
		{file(aServer, aToken+", as: admin"), "has as, which is not supported"},
		{file(aServer, ""), "has no token"},
		{file(aServer, "client-certificate-data: hunter2"), "is not base64"},
		{file(`server: "http://127.0.0.1:1"`, aToken), "must have the form https://"},
		{file(`server: "https://me:hunter2@127.0.0.1:1"`, aToken), "without credentials"},
	} {
		text, err := json.Marshal(c.spec)
		check(t, err)
		parsed := config{IdentityNamespace: "shop"}
		check(t, json.Unmarshal(text, &parsed))
		_, err = connect(t.Context(), parsed)
		if got := fmt.Sprint(err); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q and no secret", text, got, c.want)
		}
	}
}

func TestOnlyTheChosenContextOfAKubeconfigCounts(t *testing.T) {
	t.Parallel()
	cluster := aServer + ", insecure-skip-tls-verify: false, extensions: [{name: tool}], certificate-authority-data: Y2E="
	got, err := parseKubeconfig(kubeconfigOf(cluster, aToken), "")
	check(t, err)
	if got.server != "https://127.0.0.1:1" || got.token != "hunter2" || string(got.ca) != "ca" {
		t.Errorf("got %+v", got)
	}
}
