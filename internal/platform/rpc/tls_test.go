package rpc_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/testkit/certtest"
)

func load(t *testing.T, s secure.Settings, log *slog.Logger) secure.Policy {
	t.Helper()
	policy, err := s.Load(log)
	check(t, err)
	return policy
}

func mutual(v *certtest.Volume) secure.Settings {
	return secure.Settings{Client: secure.Client{CertFile: v.Cert, KeyFile: v.Key, CAFile: v.CA}, ClientCAFile: v.CA}
}

// connect makes one call on a new connection.
func connect(t *testing.T, address string, policy secure.Policy) error {
	t.Helper()
	conn, err := rpc.Peer{Address: address, Security: policy}.Dial()
	check(t, err)
	defer func() { _ = conn.Close() }()
	_, err = ping(t.Context(), conn)
	return err
}

func TestEndsThatDisagreeAboutTLSAreToldTheCauseAndTheFlag(t *testing.T) {
	ca := certtest.NewCA(t)
	good := certtest.Mount(t, ca.Issue("127.0.0.1", "state.test"))
	expired := certtest.Mount(t, ca.IssueExpired("127.0.0.1"))
	foreign := certtest.Mount(t, certtest.NewCA(t).Issue())
	plain, _ := serve(t, "127.0.0.1:0", secure.Policy{})
	open, _ := serve(t, "127.0.0.1:0", load(t, mutual(good), nil).AnyClient())
	strict, _ := serve(t, "127.0.0.1:0", load(t, mutual(good), nil))
	stale, _ := serve(t, "127.0.0.1:0", load(t, mutual(expired), nil))
	// To a client, a name is another machine.
	zone.Set("far.test", "127.0.0.1")
	far := func(address string) string { return "far.test:" + portOf(address) }
	with := func(v *certtest.Volume) secure.Client {
		return secure.Client{CAFile: good.CA, CertFile: v.Cert, KeyFile: v.Key}
	}
	for _, c := range []struct {
		name, address string
		client        secure.Client
		want          []string
	}{
		{"loopback needs no TLS", plain, secure.Client{}, nil},
		{"nor does localhost", "localhost:" + portOf(plain), secure.Client{}, nil},
		{"a listener's certificate does not turn it on there", plain,
			secure.Client{CertFile: good.Cert, KeyFile: good.Key}, nil},
		{"another machine gets no token in the clear", far(plain), secure.Client{},
			[]string{"does not speak TLS", "pass --insecure"}},
		{"nor in gRPC's syntax", "dns:///" + far(plain), secure.Client{}, []string{"does not speak TLS"}},
		{"unless that is said aloud", far(plain), secure.Client{Insecure: true}, nil},
		{"which does not undo a CA", far(plain), secure.Client{Insecure: true, CAFile: good.CA},
			[]string{"does not speak TLS", "leave out"}},
		{"TLS to a plain server", plain, secure.Client{TLS: true}, []string{"does not speak TLS", "--tls-cert"}},
		{"plain to a server with TLS", open, secure.Client{}, []string{"expects TLS", "--tls-ca"}},
		{"a known CA", open, secure.Client{CAFile: good.CA}, nil},
		{"the system's CAs", open, secure.Client{TLS: true}, []string{"system does not trust", "--tls-ca"}},
		{"another CA", open, secure.Client{CAFile: foreign.CA}, []string{"unknown CA", "--tls-ca"}},
		{"another name", far(open), secure.Client{CAFile: good.CA}, []string{
			"state.test, not far.test", "--tls-server-name",
		}},
		{"the name that is given", far(open), secure.Client{CAFile: good.CA, ServerName: "state.test"}, nil},
		{"a server that is out of date", stale, with(good), []string{"expired", "--tls-cert"}},
		{"a client certificate", strict, with(good), nil},
		{"none", strict, secure.Client{CAFile: good.CA}, []string{"demands a client certificate", "--tls-cert"}},
		{"one from another CA", strict, with(foreign), []string{"unknown certificate authority", "--tls-client-ca"}},
		{"one that is out of date", strict, with(expired), []string{"expired", "--tls-cert"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			err := connect(t, c.address, load(t, secure.Settings{Client: c.client}, nil))
			lacks := func(words string) bool { return !strings.Contains(secure.Mismatch(err), words) }
			if (err == nil) != (c.want == nil) || slices.ContainsFunc(c.want, lacks) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestFilesAreReloadedAndBadOnesIgnored(t *testing.T) {
	first := certtest.NewCA(t).Issue("127.0.0.1")
	second := certtest.NewCA(t).Issue("127.0.0.1")
	servers := certtest.Mount(t, first)
	clients := certtest.Mount(t, first)
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	t.Cleanup(func() { _ = logFile.Close() })
	address, _ := serve(t, "127.0.0.1:0", load(t, mutual(servers), slog.New(slog.NewTextHandler(logFile, nil))))
	client := load(t, mutual(clients), nil)

	for i, bad := range []certtest.Files{
		{Cert: second.Cert, Key: first.Key, CA: first.CA},
		{Cert: second.Cert[:len(second.Cert)/2], Key: second.Key, CA: first.CA},
		{Cert: first.Cert, Key: first.Key, CA: slices.Concat(second.CA, first.CA[:len(first.CA)/2])},
	} {
		servers.Swap(bad)
		check(t, connect(t, address, client))
		check(t, connect(t, address, client))
		log, err := os.ReadFile(logFile.Name())
		check(t, err)
		if strings.Count(string(log), "keeping the last good") != i+1 {
			t.Fatalf("after %d bad sets of files, the log is:\n%s", i+1, log)
		}
	}

	servers.Swap(second)
	if err := connect(t, address, client); !strings.Contains(secure.Mismatch(err), "unknown CA") {
		t.Errorf("before the client has the new CA: %v", err)
	}
	check(t, os.WriteFile(clients.CA, second.CA, 0o600)) // In place, this time.
	if err := connect(t, address, client); !strings.Contains(secure.Mismatch(err), "refused the client certificate") {
		t.Errorf("before the client has its new certificate: %v", err)
	}
	clients.Swap(second)
	check(t, connect(t, address, client))
}

func TestHealthHasTLSBeyondLoopbackAndAsksForNoCertificate(t *testing.T) {
	files := certtest.NewCA(t).Issue("127.0.0.1")
	certified := load(t, mutual(certtest.Mount(t, files)), nil)
	cas := x509.NewCertPool()
	cas.AppendCertsFromPEM(files.CA)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: cas}, DisableKeepAlives: true}}
	for _, c := range []struct {
		host, scheme string
		policy       secure.Policy
	}{
		{"127.0.0.1", "http", certified},
		{"0.0.0.0", "https", certified},
		{"0.0.0.0", "http", load(t, secure.Settings{Client: secure.Client{Insecure: true}}, nil)},
	} {
		listener, err := endpoint.ListenHealth(t.Context(), c.host+":0", c.policy)
		check(t, err)
		go func() {
			_ = endpoint.ServeHealth(t.Context(), listener, func(context.Context) error { return nil }, nil)
		}()
		response, err := client.Get(c.scheme + "://127.0.0.1:" + portOf(listener.Addr().String()) + "/readyz")
		check(t, err)
		_ = response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Errorf("%s on %s: got %s", c.scheme, c.host, response.Status)
		}
	}
	if _, err := endpoint.ListenHealth(t.Context(), "0.0.0.0:0", secure.Policy{}); err == nil ||
		!strings.Contains(err.Error(), "--tls-cert") {
		t.Errorf("with neither a certificate nor --insecure: %v", err)
	}
}
