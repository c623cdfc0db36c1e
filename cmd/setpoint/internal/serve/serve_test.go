package serve

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

const (
	secret = "hunter2-hunter2"
	key    = "0123456789abcdef0123456789abcdef"
)

func clearVariables(t *testing.T) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "SETPOINT_") {
			t.Setenv(name, "")
		}
	}
}

// execute runs a command line with only the given variables set.
func execute(t *testing.T, root *cobra.Command, line string, variables ...string) (string, error) {
	clearVariables(t)
	for _, pair := range variables {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv("SETPOINT_"+name, value)
	}
	var out strings.Builder
	root.SetArgs(strings.Fields(line))
	root.SetOut(&out)
	root.SetErr(&out)
	// The context is already cancelled, so that a command that starts by mistake connects to nothing.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := root.ExecuteContext(ctx)
	return out.String(), err
}

func TestAMistakeNamesItsSettingAndNoSecret(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	good := []string{
		"DATABASE_URL=host=" + t.TempDir(), "NATS_URL=nats://127.0.0.1:0", "SERVER=127.0.0.1:0", "LISTEN=127.0.0.1:0",
		"ADMIN_TOKEN=" + secret, "WORKER_TOKEN=another-token", "PROVIDER_TOKEN=" + secret, "SEAL_KEY=" + key,
	}
	for _, c := range []struct{ name, line, variable, want string }{
		{"a missing setting", "state", "DATABASE_URL=", "needs --database-url or SETPOINT_DATABASE_URL"},
		{"a missing key", "state", "SEAL_KEY=", "--seal-key-file or SETPOINT_SEAL_KEY_FILE"},
		{"a missing provider token", "provider postgres", "PROVIDER_TOKEN=", "SETPOINT_PROVIDER_TOKEN"},
		{"two keys", "state", "SEAL_KEY_FILE=key", "keep one"},
		{"a short key", "state", "SEAL_KEY=" + secret, "SETPOINT_SEAL_KEY: the key has 15"},
		{"a broken URL", "state", "DATABASE_URL=postgres://me:" + secret + "%@:x", "SETPOINT_DATABASE_URL"},
		{"one token for two roles", "state", "WORKER_TOKEN=" + secret, "must differ"},
		{"a duration without a unit", "state", "POLL=5", `SETPOINT_POLL is "5"`},
		{"a poll that is too fast", "state", "POLL=1ms", "SETPOINT_POLL: it is 1ms"},
		{"a negative count", "worker", "SLOTS=-1", "SETPOINT_SLOTS"},
		{"a lease that is too short", "worker", "LEASE=1ms", "SETPOINT_LEASE"},
		{"a server with a scheme", "worker", "SERVER=http://127.0.0.1:0", "SETPOINT_SERVER"},
		{"a bad switch", "worker", "INSECURE=maybe", "true or false"},
		{"a bad log level", "worker", "LOG_LEVEL=loud", "SETPOINT_LOG_LEVEL"},
		{"a bad log format", "worker", "LOG_FORMAT=xml", "SETPOINT_LOG_FORMAT"},
		{"an address without a port", "provider sim", "HEALTH_LISTEN=127.0.0.1", "SETPOINT_HEALTH_LISTEN"},
		{"a token twice", "state", "ADMIN_TOKEN_FILE=token", "keep one"},
		{"an empty token file", "worker --worker-token-file " + os.DevNull, "POLL=",
			"SETPOINT_WORKER_TOKEN_FILE: " + os.DevNull + " is empty"},
		{"a missing URL file", "state --database-url-file " + missing, "POLL=", "SETPOINT_DATABASE_URL_FILE: open"},
		{"a certificate without a key", "state", "TLS_CERT=" + missing, "needs --tls-key"},
		{"a client CA without a certificate", "provider sim", "TLS_CLIENT_CA=" + missing, "needs --tls-cert"},
		{"a CA that is none", "worker", "TLS_CA=" + os.DevNull,
			"SETPOINT_TLS_CA: " + os.DevNull + " holds no PEM certificate"},
		{"credentials that are none", "worker", "NATS_CREDS=" + os.DevNull, "SETPOINT_NATS_CREDS"},
		{"a database that might have no TLS", "state",
			"DATABASE_URL=postgres://me:" + secret + "@db.invalid/store", "sslmode=verify-full"},
		{"a second database without TLS", "state", "DATABASE_URL=host=localhost,db.invalid sslmode=disable", "--insecure"},
		{"a bus without TLS", "worker", "NATS_URL=nats://me:" + secret + "@bus.invalid", "--insecure"},
		{"a broken bus URL", "state", "NATS_URL=nats://me:" + secret + "/x@127.0.0.1", "SETPOINT_NATS_URL"},
		{"a console without a server", "console", "SERVER=", "needs --server or SETPOINT_SERVER"},
		{"a trace URL that is a script", "console", "TRACE_URL=javascript:alert(1)", "SETPOINT_TRACE_URL"},
		{"a trace URL with a login", "console", "TRACE_URL=https://me:" + secret + "@jaeger.invalid", "SETPOINT_TRACE_URL"},
		{"a console for all without TLS", "console", "LISTEN=0.0.0.0:0", "--insecure"},
		{"an unknown service", "wroker --slots 1", "POLL=", "choose one of state, worker, provider"},
		{"no provider", "provider", "POLL=", "choose one of postgres, nats, kubernetes, compose, workloads, terraform, sim"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := execute(t, NewCommand(), c.line, append(good, c.variable)...)
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret) {
				t.Errorf("got %v, want %q and no secret", err, c.want)
			}
		})
	}
}

func TestMaintenanceRefusesARemoteDatabaseWithoutTLS(t *testing.T) {
	for _, command := range []func() *cobra.Command{NewMigrateCommand, NewRestoreCommand, NewRotateKeyCommand} {
		for setting, refused := range map[string]bool{"INSECURE=": true, "INSECURE=true": false} {
			_, err := execute(t, command(), "", "DATABASE_URL=postgres://db.invalid/store?sslmode=disable",
				"SEAL_KEY="+key, setting)
			if err == nil || strings.Contains(err.Error(), "pass --insecure") != refused {
				t.Errorf("%s with %s: got %v", command().Name(), setting, err)
			}
		}
	}
}

func TestAFlagWinsOverItsVariable(t *testing.T) {
	cmd := &cobra.Command{Run: func(*cobra.Command, []string) {}}
	poll := cmd.Flags().Duration("poll", 0, "")
	lease := cmd.Flags().Duration("long-lease", 0, "")
	_, err := execute(t, withVariables(cmd), "--poll 1s", "POLL=broken", "LONG_LEASE=2s")
	if err != nil || *poll != time.Second || *lease != 2*time.Second {
		t.Errorf("got %s, %s, %v", *poll, *lease, err)
	}
}

func TestAKeyFileGivenAsAFlagWinsOverTheKeyVariable(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	cmd := &cobra.Command{}
	keys := keyFlags{}
	flags := cmd.Flags()
	keys.register(flags)
	keys.key = strings.ToUpper(key)
	if err := os.WriteFile(file, []byte(key+"\r\n"), 0o600); err != nil || flags.Set("seal-key-file", file) != nil {
		t.Fatal(err)
	}
	if got, _, err := keys.read(cmd); got != key || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestHelpShowsTheVariableAndNotItsValue(t *testing.T) {
	out, err := execute(t, NewCommand(), "state --help", "ADMIN_TOKEN="+secret)
	if err != nil || !strings.Contains(out, "$SETPOINT_ADMIN_TOKEN") || strings.Contains(out, secret) {
		t.Errorf("got %v:\n%s", err, out)
	}
}
