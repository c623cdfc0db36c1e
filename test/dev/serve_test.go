package dev_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

type listening struct {
	Msg     string `json:"msg"`
	Address string `json:"address"`
	Health  string `json:"health"`
}

// ready waits until a service has logged its addresses and answers /readyz.
func (p *process) ready() (record listening) {
	p.t.Helper()
	p.prints(`"msg":"listening"`)
	check(p.t, json.NewDecoder(strings.NewReader(p.stderr.String())).Decode(&record))
	eventually(p.t, "/readyz at "+record.Health, func() bool {
		response, err := http.Get("http://" + record.Health + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return record
}

func TestServicesJoinADevWithItsEnvFile(t *testing.T) {
	t.Parallel()
	const app = "SELECT rolname FROM pg_roles WHERE rolname = 'app'"
	u := newUser(t)
	d := u.dev("--workers", "0")
	u.run("apply", "-f", u.quickstart())
	u.start(u.setpoint, "wait", "--for=condition=Ready", "role/app", "--timeout=1s").fails("timed out")
	if len(d.playground(app)) != 0 {
		t.Fatal("a dev without workers made the role")
	}

	worker := u.join("serve", "worker")
	if record := worker.ready(); record.Address != "" {
		t.Errorf("a worker logged the address %s", record.Address)
	}
	u.run("wait", "--for=condition=Ready", "-f", "quickstart.yaml")
	u.psql("SELECT")

	state, sim := u.join("serve", "state", "--listen", "127.0.0.1:0"), u.join("serve", "provider", "sim")
	u.run("get", "secret/app-credentials", "--reveal",
		"--server", state.ready().Address, "--token", d.env["SETPOINT_TOKEN"])
	sim.ready()
	state.stop(syscall.SIGTERM)
	sim.stop(syscall.SIGINT)
	if out := u.join("migrate").succeeds(); !strings.Contains(out, "version") {
		t.Errorf("migrate printed %q", out)
	}

	// The same worker carries on with the next dev.
	d.stop(syscall.SIGTERM)
	d = u.dev("--workers", "0")
	u.run("delete", "-f", "quickstart.yaml", "--delete-data")
	if len(d.playground(app)) != 0 {
		t.Error("the role outlived its delete")
	}
	worker.stop(syscall.SIGTERM)
}
