package setup

import (
	"fmt"
	"net/url"
)

// mounted is where docker-compose.yml mounts a service's folder.
const mounted = "/secrets/"

// serviceFiles is the set of files that one service may read. Each service also gets the CA certificate.
type serviceFiles struct {
	folder string
	identity
	files map[string]string
}

// serviceFiles returns each service's files. The host names are those in docker-compose.yml.
func (v vault) serviceFiles() []serviceFiles {
	postgresURL := func(user, password, host string) string {
		return "postgres://" + url.UserPassword(user, password).String() + "@" + host + ":5432/" +
			user + "?sslmode=verify-full&sslrootcert=" + mounted + caFile
	}
	natsConfig := func(login string) string {
		return "http: 127.0.0.1:8222\nauthorization {" + login + "}\n"
	}
	busURL := "tls://" + url.UserPassword("setpoint", v.busPassword).String() + "@nats:4222"
	return []serviceFiles{
		{stateFolder, server("state"), map[string]string{
			sealKeyFile: v.sealKey, earlierSealKeysFile: v.earlierSealKeys,
			"admin-token": v.adminToken, "worker-token": v.workerToken, "notifier-token": v.notifierToken,
			"database-url": postgresURL("setpoint", v.storePassword, "postgres"), "nats-url": busURL,
		}},
		// Only the worker's certificate allows client authentication, so only workers can call providers.
		{"worker", identity{names: []string{"worker"}, client: true}, map[string]string{
			"worker-token": v.workerToken, "provider-token": v.providerToken, "nats-url": busURL,
		}},
		{"provider", server("provider", "provider-postgres", "provider-nats", "provider-kubernetes",
			"provider-compose", "provider-workloads", "provider-sim", "provider-terraform"),
			map[string]string{"provider-token": v.providerToken}},
		{"console", identity{}, map[string]string{"session-key": v.sessionKey}},
		{"notifier", server("notifier"), map[string]string{"notifier-token": v.notifierToken}},
		{"cli", identity{}, map[string]string{
			"admin-token": v.adminToken, "grafana-password": v.grafanaPassword,
			playgroundPostgresURLFile: postgresURL("postgres", v.playgroundSuperuser, "playground-postgres"),
			playgroundPasswordFile:    v.playgroundLogin,
			playgroundNATSURLFile:     "tls://" + url.User(v.playgroundNATS).String() + "@playground-nats:4222",
		}},
		{"postgres", server("postgres"), map[string]string{"password": v.storePassword}},
		{"nats", server("nats"), map[string]string{
			"nats.conf": natsConfig(fmt.Sprintf("user: setpoint, password: %q", v.busPassword)),
		}},
		{"playground-postgres", server("playground-postgres"), map[string]string{"password": v.playgroundSuperuser}},
		{"playground-nats", server("playground-nats"), map[string]string{
			"nats.conf": natsConfig(fmt.Sprintf("token: %q", v.playgroundNATS)),
		}},
		{"jaeger", server("jaeger"), nil},
		{"prometheus", identity{}, nil},
		{"grafana", identity{}, map[string]string{"password": v.grafanaPassword}},
	}
}

func server(names ...string) identity { return identity{names: names} }
