package dev_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	account "os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestAFirstRun(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	d := u.dev("-f", u.quickstart())
	if got := u.psql("SELECT current_user || ' in ' || current_database()"); got != "app in orders" {
		t.Errorf("psql with the connection secret is %q", got)
	}
	rights := d.playground("SELECT concat(rolsuper, rolcreaterole, rolcreatedb) FROM pg_roles WHERE rolname = 'setpoint'")
	if !slices.Equal(rights, []string{"ftt"}) {
		t.Errorf("the provider's login has superuser, createrole, createdb = %v", rights)
	}
	wantSuggestionsToWork(t, d)
	wantPrivateFiles(t, d)
	wantTheLinkToSignIn(t, d)

	u.startDev().fails("already running")
	if u.run("get", "role/app", "-o", "name") == "" || !exists(u.data("env")) {
		t.Error("a second dev disturbed the first")
	}

	d.stop(syscall.SIGINT)
	if exists(u.data("env")) || d.postgresRemains() {
		t.Errorf("after a clean exit: env file %t, Postgres %t", exists(u.data("env")), d.postgresRemains())
	}
	wantQuietLogs(t, d)
}

func wantSuggestionsToWork(t *testing.T, d *instance) {
	t.Helper()
	var script strings.Builder
	for line := range strings.Lines(d.stdout.String()) {
		if strings.HasPrefix(line, "  ") {
			script.WriteString(line)
		}
	}
	out := d.user.shell(script.String())
	for _, phrase := range []string{"current_user", "ALTER ROLE", "connectionLimit"} {
		if !strings.Contains(out, phrase) {
			t.Errorf("the suggested commands did not print %q:\n%s\n%s", phrase, &script, out)
		}
	}
	limit := d.playground("SELECT rolconnlimit::text FROM pg_roles WHERE rolname = 'app'")
	if !slices.Equal(limit, []string{"20"}) {
		t.Errorf("after the suggested drift and repair, the limit is %v", limit)
	}
}

func wantTheLinkToSignIn(t *testing.T, d *instance) {
	t.Helper()
	base := d.env["SETPOINT_CONSOLE_URL"]
	_, rest, printed := strings.Cut(d.stdout.String(), base+"/signin#token=")
	token, _, _ := strings.Cut(rest, "\n")
	if !printed || strings.Contains(read(t, d.user.data("dev.log")), token) {
		t.Fatalf("the console's link must be printed, and not logged:\n%s", &d.stdout)
	}
	jar, err := cookiejar.New(nil)
	check(t, err)
	response, err := (&http.Client{Jar: jar}).PostForm(base+"/signin",
		url.Values{"token": {token}, "next": {"/resources"}})
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	if err != nil || !strings.Contains(string(page), "app-credentials") {
		t.Errorf("the link led to %s, %v:\n%s", response.Status, err, page)
	}
}

func wantPrivateFiles(t *testing.T, d *instance) {
	t.Helper()
	for _, name := range []string{
		"SETPOINT_SERVER", "SETPOINT_TOKEN", "SETPOINT_HTTP_URL", "SETPOINT_CONSOLE_URL", "SETPOINT_DATABASE_URL",
		"SETPOINT_NATS_URL", "SETPOINT_ADMIN_TOKEN", "SETPOINT_WORKER_TOKEN",
		"SETPOINT_PROVIDER_TOKEN", "SETPOINT_SEAL_KEY_FILE", "PLAYGROUND_POSTGRES_URL", "PLAYGROUND_NATS_URL",
	} {
		if d.env[name] == "" {
			t.Errorf("the env file lacks %s", name)
		}
	}
	if d.host("SETPOINT_DATABASE_URL") == d.host("PLAYGROUND_POSTGRES_URL") ||
		d.host("SETPOINT_NATS_URL") == d.host("PLAYGROUND_NATS_URL") {
		t.Error("the playground shares a server with Setpoint itself")
	}
	for _, path := range []string{
		d.user.data("env"), d.env["SETPOINT_SEAL_KEY_FILE"], d.user.data("tokens", "admin"), d.user.data("dev.log"),
	} {
		info, err := os.Stat(path)
		check(t, err)
		if info.Mode() != 0o600 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
	}
}

func wantQuietLogs(t *testing.T, d *instance) {
	t.Helper()
	if strings.Contains(d.stderr.String(), "level=") {
		t.Errorf("a run without trouble logged to the terminal:\n%s", &d.stderr)
	}
	log := read(t, d.user.data("dev.log"))
	for line := range strings.Lines(log) {
		if !json.Valid([]byte(line)) {
			t.Errorf("dev.log has a line that is not JSON: %s", line)
		}
	}
	for _, name := range []string{
		"tokens/admin", "tokens/worker", "tokens/provider", "tokens/bus", "tokens/playground-postgres", "seal.key",
		"tokens/notifier",
	} {
		if strings.Contains(log+d.String(), strings.TrimSpace(read(t, d.user.data(name)))) {
			t.Errorf("the value of %s was logged or printed", name)
		}
	}
}

func TestAnOrdinaryUserCanRunIt(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	if os.Geteuid() == 0 {
		u.becomeNobody()
	}
	d := u.dev("-f", u.quickstart())
	if got := d.playground("SELECT datname FROM pg_database WHERE datname = 'orders'"); len(got) != 1 {
		t.Errorf("the playground has the databases %v", got)
	}
}

func (u *user) becomeNobody() {
	t := u.t
	nobody, err := account.Lookup("nobody")
	check(t, err)
	uid, err := strconv.Atoi(nobody.Uid)
	check(t, err)
	gid, err := strconv.Atoi(nobody.Gid)
	check(t, err)
	check(t, os.Chmod(filepath.Dir(u.home), 0o755))
	// The checkout, which holds the binary, may be closed to other users.
	check(t, exec.Command("cp", u.setpoint, u.home).Run())
	u.setpoint = filepath.Join(u.home, filepath.Base(u.setpoint))
	u.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}

	probe := exec.Command(filepath.Join(programs.postgresBin, "postgres"), "--version")
	probe.Dir, probe.SysProcAttr = "/", &syscall.SysProcAttr{Credential: u.account}
	if probe.Run() != nil {
		// A Postgres that root has fetched is in root's home, so this user needs their own.
		own := filepath.Join(u.home, "postgres")
		check(t, exec.Command("cp", "-R", filepath.Dir(programs.postgresBin), own).Run())
		u.env = append(u.env, "SETPOINT_POSTGRES_BIN="+filepath.Join(own, filepath.Base(programs.postgresBin)))
	}
	check(t, exec.Command("chown", "-R", nobody.Uid+":"+nobody.Gid, u.home).Run())
}

func TestAnAddressBeyondLoopbackIsRefusedBeforeItIsBound(t *testing.T) {
	t.Parallel()
	// Held here, so that an attempt to bind would fail with another message.
	held, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = held.Close() }()
	_, port, err := net.SplitHostPort(held.Addr().String())
	check(t, err)

	u := newUser(t)
	u.startDev("--listen", "0.0.0.0:"+port).fails("--insecure")
	u.start(u.setpoint, "serve", "provider", "sim", "--provider-token", "token", "--listen", ":"+port).fails("--insecure")
	u.startDev("--listen", held.Addr().String()).fails("in use", "--listen")
	if exists(u.data("store")) {
		t.Error("a dev that could not listen made a store")
	}
}

func TestAFileCalledEnvThatIsNotDevsIsKept(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("env", "export MINE=1\n")
	u.startDev("--data-dir", ".").fails("did not write")
	if read(t, filepath.Join(u.home, "env")) != "export MINE=1\n" {
		t.Error("the file was changed")
	}
}
