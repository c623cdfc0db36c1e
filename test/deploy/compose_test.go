//go:build compose

package deploy

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/stack"
)

func TestCompose(t *testing.T) {
	p := newProject(t)
	step(t, "comes up and converges the quickstart", func(t *testing.T) {
		p.up(t)
		p.follow(t, p.compose(t, "logs", "--no-log-prefix", "cli"))
		p.run(t, "bash", "-c", "setpoint apply -f examples/nats.yaml -f examples/widget.yaml --wait")
		p.natsURL = from(t, p.addresses["PLAYGROUND_NATS"], p.copied(t, "playground-nats-url"))
		p.ca = p.copied(t, "ca.crt")
		p.checkQuickstart(t)
	})
	t.Run("checks all health and publishes on loopback only", p.checkServices)
	t.Run("signs in to the console as the welcome says", func(t *testing.T) {
		welcome := p.compose(t, "logs", "--no-log-prefix", "cli")
		way := regexp.MustCompile(`Console: +(\S+) \(.*: (.*)\)`).FindStringSubmatch(welcome)
		if way == nil {
			t.Fatalf("this does not say how to sign in:\n%s", welcome)
		}
		checkConsole(t, p.browser(t), way[1], p.script(t, way[2]))
	})
	t.Run("serves the HTTP API and runs the notifier", func(t *testing.T) {
		for _, replica := range []string{"STATE_HTTP", "STATE_2_HTTP"} {
			p.checkHTTPAndNotifier(t, p.browser(t), p.addresses[replica], p.copied(t, "admin-token"))
		}
	})
	if slices.Contains(p.services, "jaeger") {
		t.Run("sends traces to Jaeger", p.checkJaeger)
	}
	if slices.Contains(p.services, "prometheus") {
		t.Run("has Prometheus scrape each replica", p.checkPrometheus)
	}
	if slices.Contains(p.services, "grafana") {
		t.Run("gives Grafana its data sources", p.checkGrafana)
	}

	step(t, "loses no apply when a worker and a state replica are killed", func(t *testing.T) {
		load := p.startLoad(t, "kill")
		for _, service := range []string{"worker", "state"} {
			// Docker does not restart what it has killed, so the others must finish the work.
			p.run(t, "docker", "kill", p.containers(t, service)[0])
			load.advance(t)
		}
		load.finish(t)
		p.run(t, "bash", "-c", "setpoint reconcile database/orders")
	})

	step(t, "scales to five workers", func(t *testing.T) {
		first := p.containers(t, "worker")
		p.up(t, "--scale", "worker=5")
		if got := p.containers(t, "worker"); len(got) != 5 {
			t.Fatalf("the workers are %v", got)
		}
		// With the old worker and the other replica gone, only what has just started can do the work.
		p.run(t, slices.Concat([]string{"docker", "stop"}, first, p.containers(t, "state-2"))...)
		p.startLoad(t, "scale").finish(t)
	})

	step(t, "keeps its data and its secrets over down and up", func(t *testing.T) {
		before := p.identities(t)
		p.compose(t, "down")
		p.up(t)
		// The user's setpoint has the token and the authority from before.
		p.checkResumed(t, before)
		p.script(t, "setpoint reconcile widget --all && setpoint wait --for=condition=Ready -f examples/widget.yaml")
	})

	step(t, "is restored from a backup as the docs say", func(t *testing.T) {
		before := p.identities(t)
		p.script(t, p.documented(t, "docker compose exec -T postgres pg_dump"))
		p.compose(t, "down")
		p.loseVolumes(t)
		p.script(t,
			strings.Replace(p.documented(t, "state restore"), "up --wait\n", "up --wait "+strings.Join(p.services, " ")+"\n", 1))
		p.script(t, "setpoint unfreeze --all")
		p.checkResumed(t, before)
	})
}

// project is docker-compose.yml under a name and on ports of its own.
type project struct {
	*installation
	name     string
	services []string
	// addresses are the published ones, by the name before _PORT.
	addresses map[string]string
}

func newProject(t *testing.T) *project {
	in := func(service, program string) []string {
		return []string{"docker", "compose", "exec", "-T", service, program}
	}
	p := &project{name: uniqueName(), addresses: map[string]string{}, installation: &installation{
		shell: newShell(t), cli: in("cli", "setpoint"), store: in("postgres", "psql"),
		playground: append(in("playground-postgres", "psql"), "-U", "postgres"),
	}}
	p.set("COMPOSE_PROJECT_NAME", p.name)
	p.set("COMPOSE_FILE", filepath.Join(p.checkout, "docker-compose.yml"))
	p.set("COMPOSE_DISABLE_ENV_FILE", "true")
	p.set("SETPOINT_IMAGE", "localhost/"+p.name)
	p.set("NOTIFIER_ALLOWED_HOSTS", notifierHost)
	p.choosePorts()
	p.chooseImages(t)
	t.Cleanup(func() {
		p.explain(t, []string{"docker", "compose", "ps", "--all"}, []string{"docker", "compose", "logs", "--tail", "30"})
		p.compose(t, "down", "--volumes", "--timeout", "1")
		p.run(t, "docker", "image", "rm", "--force", "localhost/"+p.name)
	})
	p.compose(t, "build")
	t.Logf("the image has %s bytes", p.run(t, "docker", "image", "inspect", "--format", "{{.Size}}", "localhost/"+p.name))
	return p
}

func (p *project) choosePorts() {
	for _, name := range []string{
		"STATE", "STATE_2", "CONSOLE", "PLAYGROUND_POSTGRES", "PLAYGROUND_NATS", "JAEGER", "PROMETHEUS", "GRAFANA",
		"STATE_HTTP", "STATE_2_HTTP",
	} {
		port := strconv.Itoa(stack.FreePort())
		p.addresses[name] = "127.0.0.1:" + port
		p.set(name+"_PORT", port)
	}
}

// chooseImages assumes that an engine with a local Postgres image cannot pull. In that case Setpoint's image
// packs a prebuilt binary, and a monitoring service without a substitute image is left out.
func (p *project) chooseImages(t *testing.T) {
	held := strings.Fields(p.run(t, "docker", "images", "--format", "{{.Repository}}:{{.Tag}}"))
	offline := strings.HasPrefix(substitute("postgres", held), "localhost/")
	if offline && os.Getenv("GO_IMAGE") == "" {
		p.set("SETPOINT_TARGET", "prebuilt")
	}
	for _, name := range []string{"postgres", "nats"} {
		p.set(strings.ToUpper(name)+"_IMAGE", substitute(name, held))
	}
	p.services = strings.Fields(p.compose(t, "config", "--services"))
	for _, name := range []string{"jaeger", "prometheus", "grafana"} {
		image := substitute(name, held)
		p.set(strings.ToUpper(name)+"_IMAGE", image)
		if offline && image == "" {
			t.Logf("%s is left out, since the engine has no image of it", name)
			p.services = slices.DeleteFunc(p.services, func(service string) bool { return service == name })
		}
	}
	if !slices.Contains(p.services, "jaeger") {
		p.set("SETPOINT_TRACES", "none")
	}
}

func (p *project) compose(t *testing.T, args ...string) string {
	t.Helper()
	return p.run(t, append([]string{"docker", "compose"}, args...)...)
}

func (p *project) up(t *testing.T, flags ...string) {
	t.Helper()
	p.compose(t,
		slices.Concat([]string{"up", "--wait", "--wait-timeout", fmt.Sprint(patience.Seconds())}, flags, p.services)...)
}

// containers returns those that are running.
func (p *project) containers(t *testing.T, service string) []string {
	t.Helper()
	return strings.Fields(p.compose(t, "ps", "--quiet", "--status", "running", service))
}

// loseVolumes removes all of the project's volumes except those that hold external resources.
func (p *project) loseVolumes(t *testing.T) {
	t.Helper()
	volumes := strings.Fields(p.run(t, "docker", "volume", "ls", "--quiet",
		"--filter", "label=com.docker.compose.project="+p.name))
	volumes = slices.DeleteFunc(volumes, func(volume string) bool {
		return strings.HasPrefix(volume, p.name+"_playground-") || volume == p.name+"_sim"
	})
	p.run(t, append([]string{"docker", "volume", "rm"}, volumes...)...)
}

// copied returns a file that the user was told to copy out.
func (p *project) copied(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(p.dir, ".setpoint", "compose", name))
	check(t, err)
	return string(text)
}

func (p *project) checkServices(t *testing.T) {
	var config struct {
		Services map[string]struct {
			Healthcheck struct{ Test []string }
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	check(t, json.Unmarshal([]byte(p.compose(t, "config", "--format", "json")), &config))
	for name, service := range config.Services {
		if len(service.Healthcheck.Test) == 0 && name != "secrets" {
			t.Errorf("%s has no health check", name)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes on %q", name, port.HostIP)
			}
		}
	}
	workers := p.containers(t, "worker")
	if len(workers) != 2 {
		t.Fatalf("the workers are %v", workers)
	}
	if got := p.run(t, "docker", "inspect", "--format", "{{.Config.User}}", workers[0]); got != "65532:65532" {
		t.Errorf("a worker runs as %q", got)
	}
}
