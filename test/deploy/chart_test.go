//go:build k8s

package deploy

import (
	"fmt"
	"strings"
	"testing"
)

func TestChartValues(t *testing.T) {
	r := newRelease(t)
	// With this, a dry run warns of a Deployment whose Pods would be refused.
	r.kubectl(t, "label", "namespace", r.namespace, "pod-security.kubernetes.io/warn=restricted")
	r.run(t, "helm", "lint", "--strict", r.chart)
	template := func(name, values string, flags ...string) (string, error) {
		command := []string{"helm", "template", name, r.chart, "--namespace", r.namespace, "--set", values}
		return r.try(nil, append(command, flags...)...)
	}
	render := func(name, values string) (string, error) { return template(name, values, "--dry-run=server") }

	const existing = "postgres.existingSecret=pg,nats.existingSecret=bus," +
		"secrets.existingSealKey=seal,secrets.existingTokens=tokens,"
	for _, c := range []struct {
		name, values string
		has, lacks   []string
	}{
		{"bundled servers claim volumes", "persistence.storageClass=fast",
			[]string{`storageClassName: "fast"`}, []string{"playground", "INSECURE"}},
		{"clients can reach the HTTP API", "logLevel=info", []string{
			`"SETPOINT_HTTP_LISTEN", value: ":7470"`, "[{port: main}, {port: rest}]",
		}, nil},
		{"existing Secrets leave none to make",
			existing + "tls.existingSecrets.state=s,tls.existingSecrets.worker=w,tls.existingSecrets.provider=p," +
				"tls.existingSecrets.console=c,nats.keys.creds=user.creds,secrets.earlierSealKeys=true",
			[]string{
				"/etc/setpoint/nats/user.creds", "SETPOINT_EARLIER_SEAL_KEYS_FILE",
			}, []string{"kind: Secret", "StatefulSet", "SETPOINT_NATS_CA"}},
		{"a mesh may stand in for TLS", existing + "tls.enabled=false,secrets.existingSessionKey=session",
			[]string{"SETPOINT_INSECURE", "--insecure", `secretName: "session"`},
			[]string{"kind: Secret", "SETPOINT_TLS", "HTTPS"}},
		{"without TLS the consoles share a generated session key", existing + "tls.enabled=false",
			[]string{"SETPOINT_SESSION_KEY_FILE", "  session-key: "}, nil},
		{"an autoscaler owns the number of workers", "worker.replicas=17,worker.autoscaling.enabled=true",
			[]string{"HorizontalPodAutoscaler"}, []string{"replicas: 17"}},
		{"a service's own value wins, also when it is zero",
			"worker.replicas=0,env.SETPOINT_SLOTS=1,defaults.env.SETPOINT_SLOTS=2",
			[]string{"replicas: 0", `value: "2"`}, []string{`value: "1"`}},
		{"terraform brings its plugins",
			"providers.terraform.enabled=true,providers.terraform.image=plugins:1,providers.terraform.plugins={/plugins}",
			[]string{"--plugin=/plugins", `image: "plugins:1"`, "--provider=terraform="}, nil},
		{"terraform downloads its plugins into a volume, next to those of the defaults",
			"providers.terraform.enabled=true,providers.terraform.plugins={acme/yard@1.2.3},defaults.volumes[0].name=own",
			[]string{"--plugin=acme/yard@1.2.3", "SETPOINT_PLUGIN_CACHE",
				`{"emptyDir":{},"name":"plugin-cache"}` + "\n        - " + `{"name":"own"}`},
			[]string{"plugin-lock", "SETPOINT_PLUGIN_MIRROR"}},
		{"terraform takes a mirror, a lock file and a claim",
			"providers.terraform.enabled=true,providers.terraform.plugins={acme/yard@1.2.3},providers.terraform.lockFile=text," +
				"providers.terraform.mirror=https://mirror.example.com,providers.terraform.existingCacheClaim=plugins",
			[]string{`"SETPOINT_PLUGIN_MIRROR", value: "https://mirror.example.com"`, `terraform.lock.hcl: "text"`,
				"SETPOINT_PLUGIN_LOCK_FILE", "setpoint.dev/plugin-lock", `"claimName":"plugins"`}, nil},
		{"the kubernetes provider has no credentials of its own", "logLevel=info",
			[]string{"--provider=kubernetes="}, []string{"serviceAccountName", "serviceAccountToken"}},
		{"the kubernetes provider may be given a ServiceAccount", "providers.kubernetes.serviceAccountName=writer",
			[]string{`serviceAccountName: "writer"`, `{"serviceAccountToken":{"path":"token"}}`,
				"/var/run/secrets/kubernetes.io/serviceaccount"}, nil},
		{"a provider may be left out", "providers.nats.enabled=false", nil, []string{
			"component: provider-nats", "--provider=nats=",
		}},
		{"the console may be left out", "console.enabled=false", nil, []string{"console"}},
		{"the console may be published, and link to traces",
			"console.service.type=LoadBalancer,console.traceURL=https://jaeger.example.com",
			[]string{"type: LoadBalancer", `"SETPOINT_TRACE_URL", value: "https://jaeger.example.com"`}, nil},
		{"the notifier is told which hosts it may call", "notifier.allowedHosts={a.example,b.example}",
			[]string{`"SETPOINT_ALLOWED_HOSTS", value: "a.example,b.example"`, "  notifier-token: "}, nil},
		{"existing tokens need not include the notifier's", existing + "logLevel=info", nil, []string{"notifier"}},
		{"the notifier takes an existing token", existing + "secrets.existingNotifierToken=own",
			[]string{`["serve","notifier"]`, `secretName: "own"`}, nil},
		{"clients may be limited", "networkPolicy.clients[0].ipBlock.cidr=192.0.2.0/24,defaults.nodeSelector.pool=infra",
			[]string{"192.0.2.0/24", `{"pool":"infra"}`}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			manifests, err := render("a-name-as-long-as-helm-allows-for-one-of-its-releases", c.values)
			check(t, err)
			for _, text := range c.has {
				if !strings.Contains(manifests, text) {
					t.Errorf("it lacks %s", text)
				}
			}
			for _, text := range c.lacks {
				if strings.Contains(manifests, text) {
					t.Errorf("it has %s", text)
				}
			}
			_, err = r.try(strings.NewReader(manifests),
				r.kubectlWords("create", "--dry-run=server", "--warnings-as-errors", "-f", "-")...)
			check(t, err)
		})
	}

	t.Run("the HTTP port is published outside the cluster only on request", func(t *testing.T) {
		for values, want := range map[string]bool{
			"logLevel=info": true, "state.service.type=LoadBalancer": false, "state.service.type=NodePort": false,
			"state.service.type=LoadBalancer,state.publishHTTP=true": true,
		} {
			manifests, err := template("setpoint", values, "--dry-run=server", "--show-only", "templates/state.yaml")
			check(t, err)
			_, service, found := strings.Cut(manifests, "name: setpoint-api\n")
			service, _, _ = strings.Cut(service, "\n---")
			if !found || strings.Contains(service, "port: 7470") != want {
				t.Errorf("with %s, the API's Service is:\n%s", values, service)
			}
		}
	})

	t.Run("a rendering that cannot read the cluster generates no secret", func(t *testing.T) {
		const own = existing + "tls.existingSecrets.state=s,tls.existingSecrets.worker=w," +
			"tls.existingSecrets.provider=p,tls.existingSecrets.console=c"
		first, err := template("setpoint", own)
		check(t, err)
		if second, _ := template("setpoint", own); second != first || strings.Contains(first, "kind: Secret") {
			t.Error("with existing Secrets, it differs from one time to the next or has a Secret")
		}
		for values, want := range map[string]string{
			"logLevel=info": "secrets.existingSealKey, secrets.existingTokens, tls.existingSecrets, " +
				"postgres.existingSecret, nats.existingSecret",
			own + ",secrets.existingSealKey=": "secrets.existingSealKey",
			own + ",secrets.existingTokens=":  "secrets.existingTokens",
			own + ",postgres.existingSecret=": "postgres.existingSecret",
			own + ",nats.existingSecret=":     "nats.existingSecret",
			own + ",playground.enabled=true":  "playground.enabled=false",
			own + ",tls.enabled=false":        "secrets.existingSessionKey",
			existing + "tls.enabled=true":     "tls.existingSecrets",
		} {
			_, err := template("setpoint", values)
			if !strings.Contains(fmt.Sprint(err), "keep the Secrets yourself and set "+want) {
				t.Errorf("%s: got %v, want %q", values, err, want)
			}
		}
	})

	for values, want := range map[string]string{
		"worker.replica=3":                  "replica",
		"console.traceURL=jaeger:16686":     "traceURL",
		"logLevel=loud":                     "logLevel",
		"tls.existingSecrets.state=s":       "tls.existingSecrets.worker is empty",
		"tls.mutual=true,tls.enabled=false": "tls.mutual needs tls.enabled",
		"secrets.earlierSealKeys=true":      "needs secrets.existingSealKey",
		"providers.terraform.enabled=true":  "providers.terraform.plugins is empty",
	} {
		// The first line repeats the command, and with it the values.
		_, err := render("setpoint", values)
		if _, said, _ := strings.Cut(fmt.Sprint(err), "\n"); !strings.Contains(said, want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
}
