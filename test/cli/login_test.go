package cli_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/oidctest"
)

// shell runs the CLI with a home of its own.
type shell struct {
	t    *testing.T
	home string
	env  []string
}

func newShell(t *testing.T, env ...string) shell { return shell{t, t.TempDir(), env} }

func (u shell) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.t.Context(), shared.binary, args...)
	cmd.Env = append([]string{"HOME=" + u.home}, u.env...)
	return cmd
}

// expect runs a command line with an input, and checks whether it succeeds and what it prints.
func (u shell) expect(succeeds bool, stdin, line string, phrases ...string) string {
	u.t.Helper()
	cmd := u.command(strings.Fields(line)...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if (err == nil) != succeeds {
		u.t.Fatalf("setpoint %s: %v\n%s", line, err, out)
	}
	for _, phrase := range phrases {
		if !strings.Contains(string(out), phrase) {
			u.t.Errorf("setpoint %s does not say %q:\n%s", line, phrase, out)
		}
	}
	return string(out)
}

func (u shell) runs(line string, phrases ...string) string {
	u.t.Helper()
	return u.expect(true, "", line, phrases...)
}

func (u shell) fails(line string, phrases ...string) {
	u.t.Helper()
	u.expect(false, "", line, phrases...)
}

// logsIn runs setpoint login, and opens the page that it names.
func (u shell) logsIn(flags ...string) {
	u.t.Helper()
	cmd := u.command(append([]string{"login", "--no-browser"}, flags...)...)
	pipe, err := cmd.StderrPipe()
	if err != nil || cmd.Start() != nil {
		u.t.Fatalf("start setpoint login: %v", err)
	}
	notes := bufio.NewReader(pipe)
	line, _ := notes.ReadString('\n')
	page, err := http.Get(strings.TrimSpace(strings.TrimPrefix(line, "To sign in, open ")))
	if err != nil {
		u.t.Fatalf("setpoint login says %q: %v", line, err)
	}
	_ = page.Body.Close()
	if rest, _ := io.ReadAll(notes); cmd.Wait() != nil {
		u.t.Fatalf("setpoint login failed: %s", rest)
	}
}

const signOn = `
apiVersion: setpoint.dev/v1
kind: IdentityProvider
metadata: {name: company}
spec: {issuer: "%s", audience: setpoint}
---
apiVersion: setpoint.dev/v1
kind: RoleBinding
metadata: {name: payments-editors}
spec:
  identityProvider: company
  when: '"payments" in claims.groups'
  role: editor
  namespaces: [payments]
---
apiVersion: setpoint.dev/v1
kind: RoleBinding
metadata: {name: deploys}
spec: {identityProvider: company, when: claims.repository == "acme/shop", role: admin}
`

const settingsMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}"

func TestSingleSignOn(t *testing.T) {
	t.Parallel()
	d, issuer := startOwnDev(t), oidctest.New(t)
	server := "SETPOINT_SERVER=" + d.server
	admin, ann := newShell(t, server, "SETPOINT_TOKEN="+d.token), newShell(t)
	ann.fails("login --server "+d.server, "no IdentityProvider")
	manifests := fmt.Sprintf(signOn, issuer.URL)
	admin.expect(false, strings.Replace(manifests, " in claims", " in claim", 1), "apply -f -",
		":12: rolebinding/payments-editors: spec.when: line 1, column 15: undeclared reference to 'claim'")
	admin.expect(true, manifests, "apply --wait -f -")
	exported := admin.runs("get identityproviders -o yaml") + "---\n" + admin.runs("get rolebindings -o yaml")
	if out := admin.expect(true, exported, "apply -f -"); strings.Count(out, "unchanged") != 3 {
		t.Errorf("applying the export printed:\n%s", out)
	}

	issuer.SignInAs(oidctest.Person("ann", "payments"))
	ann.fails("login --issuer compny --server "+d.server, "choose one of company")
	ann.logsIn("--server", d.server, "-n", "payments")
	ann.runs("token whoami", "company:ann@example.com\n  rolebinding/payments-editors: editor in payments")
	ann.runs("token whoami -o json", `"email_verified": true`)
	ann.expect(true, settingsMap, "apply -f -", "created")
	ann.fails("get configmaps -n default", "company:ann@example.com (editor in payments) may not")
	ann.runs("history configmap/settings", "company:ann@example.com")
	ann.runs("audit --actor company:ann@example.com", "created")

	path := filepath.Join(ann.home, ".config", "setpoint", "config.yaml")
	text, _ := os.ReadFile(path)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || bytes.Contains(text, []byte("refresh-")) {
		t.Errorf("the contexts are not private, or hold the issuer's token: %v, %v", info, err)
	}
	_, first, _ := strings.Cut(string(text), "session: ")
	ann.logsIn("--device")
	ann.fails("token whoami --token "+strings.Fields(first)[0], "the session has ended")
	text, _ = os.ReadFile(path)
	ann.runs("logout", "signed out")
	ann.fails("get configmaps", "setpoint login")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	ann.fails("get configmaps", "the session has ended", "Run: setpoint login")

	actions := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer runner" && r.FormValue("api-version") == "2" {
			token := issuer.Token(oidctest.Claims{"aud": r.FormValue("audience"), "repository": "acme/shop", "run_id": "42"})
			_ = json.NewEncoder(w).Encode(map[string]string{"value": token})
		}
	}))
	defer actions.Close()
	job := newShell(t, server,
		"ACTIONS_ID_TOKEN_REQUEST_URL="+actions.URL+"?api-version=2", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=runner")
	job.expect(true, settingsMap, "apply -f - --github-audience setpoint", "created")
	job.fails("get configmaps --github-audience other", `the audience "other"`)
	admin.runs("audit configmap/settings", "company:acme/shop/runs/42")
	newShell(t, server).fails("get configmaps --github-audience setpoint", "id-token: write")

	admin.runs("token create bob --role viewer --for bob@example.com", "for bob@example.com")
	admin.fails("token create carol --role viewer --for carol", "not an email address")
}
