//go:build browser && gitea

package console_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/setpoint/setpoint/internal/testkit/testbin"
)

const giteaPassword = "a-password-for-tests"

// gitea is the server at $GITEA_URL, in which the test creates an organisation with users and applications.
type gitea struct {
	t        *testing.T
	url, org string
}

func newGitea(t *testing.T) gitea {
	if os.Getenv("GITEA_URL") == "" || os.Getenv("GITEA_TOKEN") == "" {
		t.Fatal("set GITEA_URL to a Gitea for tests, and GITEA_TOKEN to the token of its admin")
	}
	g := gitea{t, os.Getenv("GITEA_URL"), "org" + strings.ToLower(rand.Text()[:8])}
	g.call(http.MethodPost, "/orgs", map[string]any{"username": g.org}, nil)
	return g
}

func (g gitea) call(method, path string, body, answer any) {
	g.t.Helper()
	encoded, err := json.Marshal(body)
	check(g.t, err)
	request, err := http.NewRequestWithContext(g.t.Context(), method, g.url+"/api/v1"+path, bytes.NewReader(encoded))
	check(g.t, err)
	request.Header.Set("Authorization", "token "+os.Getenv("GITEA_TOKEN"))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	check(g.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		g.t.Fatalf("%s %s: %s %s %v", method, path, response.Status, text, err)
	}
	if answer != nil {
		check(g.t, json.Unmarshal(text, answer))
	}
}

// addMember creates a team with one new user, and returns the user's name.
func (g gitea) addMember(team string) string {
	user := team + "-" + g.org
	g.call(http.MethodPost, "/admin/users", map[string]any{
		"username": user, "email": user + "@example.com", "password": giteaPassword, "must_change_password": false,
	}, nil)
	var made struct{ ID int }
	g.call(http.MethodPost, "/orgs/"+g.org+"/teams",
		map[string]any{"name": team, "permission": "read", "units": []string{"repo.code"}}, &made)
	g.call(http.MethodPut, fmt.Sprintf("/teams/%d/members/%s", made.ID, user), nil, nil)
	return user
}

// addApplication registers a public client, and returns its id.
func (g gitea) addApplication(redirects ...string) string {
	var made struct {
		ID string `json:"client_id"`
	}
	g.call(http.MethodPost, "/user/applications/oauth2",
		map[string]any{"name": g.org, "redirect_uris": redirects, "confidential_client": false}, &made)
	return made.ID
}

// signInAtGitea fills in Gitea's form, and authorises the application.
func (b tab) signInAtGitea(user string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS("#user_name"), user), chromedp.SendKeys(chromedp.CSS("#password"), giteaPassword))
	b.click("form .primary.button")
	b.click("#authorize-app")
}

func TestGiteaSignsPeopleInAndItsTeamsDecideTheirRights(t *testing.T) {
	g, p := newGitea(t), newPlane(t)
	editor, viewer, outsider := g.addMember("shop"), g.addMember("staff"), g.addMember("guests")
	id := g.addApplication(p.url+"/signin/callback", "http://127.0.0.1/callback")
	w := widget("w", `{}`)
	p.live(w, groupBinding("shop", "editor", "default"), groupBinding("staff", "viewer", "default"),
		resource("setpoint.dev/v1", "IdentityProvider", "company", fmt.Sprintf(`{"issuer":%q,"audience":%q}`, g.url, id)))
	signIn := func(user string) tab {
		b := p.newTab()
		b.do(chromedp.Navigate(p.url + pathOf(w)))
		b.click("#issuers button")
		b.signInAtGitea(user)
		return b
	}

	signIn(outsider).sees(".refusal", "no RoleBinding matches company:"+outsider)

	b := signIn(viewer)
	b.sees(".viewer", "company:"+viewer+"@example.com viewer in default")
	b.seesNo("main", "Pause")

	b = signIn(editor)
	b.sees(".viewer", "company:"+editor+"@example.com editor in default")
	b.click(`[action$="/pause"] button`)
	b.sees(".notice", "Paused")
	b.click(`[action="/signout"] button`)
	b.sees(".notice", "You are signed out")

	binary, err := testbin.Path("cmd/setpoint", "setpoint")
	check(t, err)
	for user, want := range map[string]string{editor: "labeled", viewer: "may not"} {
		config := filepath.Join(t.TempDir(), "config.yaml")
		command := func(args ...string) *exec.Cmd {
			cmd := exec.CommandContext(t.Context(), binary, args...)
			cmd.Env = []string{"SETPOINT_CONFIG=" + config}
			return cmd
		}
		login := command("login", "--server", p.address, "--no-browser")
		notes, err := login.StderrPipe()
		check(t, err)
		check(t, login.Start())
		line, err := bufio.NewReader(notes).ReadString('\n')
		check(t, err)
		b := p.newTab()
		b.do(chromedp.Navigate(strings.TrimSpace(strings.TrimPrefix(line, "To sign in, open "))))
		b.signInAtGitea(user)
		b.sees("body", "You are signed in")
		check(t, login.Wait())
		if out, _ := command("label", "widget/w", "team=shop").CombinedOutput(); !strings.Contains(string(out), want) {
			t.Errorf("as %s, label printed %q, want %q", user, out, want)
		}
	}
}
