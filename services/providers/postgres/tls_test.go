package postgres_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

type credential struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// issue returns a server's credential for an address, or else an authority's. A nil
// issuer signs itself.
func issue(issuer *credential, address net.IP) *credential {
	c := &credential{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	c.certificate = &x509.Certificate{
		Subject: pkix.Name{CommonName: unique("subject")}, NotBefore: time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(time.Hour),
		BasicConstraintsValid: true, IsCA: address == nil,
	}
	if address != nil {
		c.certificate.IPAddresses = []net.IP{address}
	}
	if issuer == nil {
		issuer = c
	}
	c.certificate = must(x509.ParseCertificate(
		must(x509.CreateCertificate(rand.Reader, c.certificate, issuer.certificate, c.key.Public(), issuer.key))))
	return c
}

func (c *credential) pem() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.certificate.Raw}))
}

// enableTLS gives the server a certificate for its address, by way of an
// intermediate authority, and returns the root.
func (r *rig) enableTLS() *credential {
	root := issue(nil, nil)
	intermediate := issue(root, nil)
	server := issue(intermediate, net.ParseIP(r.url.Hostname()))
	for file, text := range map[string]string{
		"server.key": string(pem.EncodeToMemory(&pem.Block{
			Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(server.key)),
		})),
		"server.crt": server.pem() + intermediate.pem(),
	} {
		// The server writes the files, since it takes only a key that is its own.
		path := filepath.Join(r.query("current_setting('data_directory')"), file)
		r.exec("COPY (SELECT string_to_table('" + text + "', E'\\n')) TO '" + path + "'")
		if err := os.Chmod(path, 0o600); err != nil {
			r.t.Fatal(err)
		}
	}
	r.exec("ALTER SYSTEM SET ssl = on")
	r.exec("SELECT pg_reload_conf()")
	r.await("on", "current_setting('ssl')")
	return root
}

func TestSSLModesMeanWhatTheySay(t *testing.T) {
	t.Parallel()
	r := rigAt(t, pgtest.Server(t, nil).URL("postgres"))
	role := r.resource("Role", "app", `{}`)
	r.config["sslMode"] = "require"
	expectError(t, role.tryObserve().GetError(), retry, "TLS")

	root := r.enableTLS()
	for _, mode := range []string{"require", "prefer", "disable"} {
		r.config["sslMode"] = mode
		role.observe()
	}
	r.expectQuery("true true false", "SELECT string_agg(ssl::text, ' ' ORDER BY backend_start) FROM pg_stat_ssl JOIN "+
		"pg_stat_activity USING (pid) WHERE usename = $1", r.login)
	r.config["sslMode"] = "verify-full"
	expectError(t, role.tryObserve().GetError(), retry, "certificate")

	for _, mode := range []string{"require", "verify-ca", "verify-full"} {
		r.config["sslMode"], r.config["sslRootCert"] = mode, issue(nil, nil).pem()
		expectError(t, role.tryObserve().GetError(), retry, "unknown authority")
		r.config["sslRootCert"] = issue(nil, nil).pem() + root.pem()
		r.resource("Schema", unique("sales"),
			`{"database":"`+r.resource("Database", unique("db"), `{}`).do("create").ExternalName+`"}`).do("create")
	}

	// The same server, by a name that its certificate lacks.
	r.config["host"] = "localhost"
	expectError(t, role.tryObserve().GetError(), retry, "localhost", "certificate")
	r.config["sslMode"] = "verify-ca"
	role.do("create")
}

func TestTLSSettingsThatWouldVerifyNothingAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, c := range []struct{ mode, authority, words string }{
		{"verify-ca", "", "set sslRootCert"},
		{"prefer", issue(nil, nil).pem(), "would not check"},
		{"verify-full", "root.crt", "PEM text"},
	} {
		r.config["sslMode"], r.config["sslRootCert"] = c.mode, c.authority
		expectError(t, r.resource("Role", "app", `{}`).tryObserve().GetError(), terminal, c.words)
	}
}
