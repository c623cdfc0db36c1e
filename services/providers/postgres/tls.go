package postgres

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/libs/provider"
)

// noCleartextPassword is the value of require_auth that refuses only to send the password as text.
const noCleartextPassword = "!password"

var (
	errCleartextPassword = errors.New("the server asks for the password as plain text, which is sent to another " +
		"machine only if sslMode says so; set sslMode to verify-full, or have the server use scram-sha-256")
	errNoTLS = errors.New("the server does not support TLS, so password hashes could be read on the network; " +
		"turn on ssl in the server, or set sslMode to disable if the network is trusted")
)

// requiresTLS reports whether the config itself asks for TLS.
func (c config) requiresTLS() bool {
	return c.SSLMode != "" && c.SSLMode != "disable" && c.SSLMode != "prefer"
}

// isLocal reports whether connections stay on the provider's own machine.
func (c config) isLocal() bool {
	return filepath.IsAbs(c.Host) || strings.EqualFold(c.Host, "localhost") || net.ParseIP(c.Host).IsLoopback()
}

func (c config) setTLS(conn *pgconn.Config) error {
	roots, err := c.roots()
	if err != nil {
		return provider.Terminal(err)
	}
	if c.PlainPasswords && (!c.requiresTLS() || filepath.IsAbs(c.Host)) {
		return provider.Terminal(errors.New("the ProviderConfig has plainPasswords, which are sent only over TLS; " +
			"set sslMode to require, verify-ca or verify-full, with a host that is not a Unix socket"))
	}
	if c.SSLMode == "disable" || filepath.IsAbs(c.Host) {
		return nil
	}
	conn.TLSConfig = &tls.Config{ServerName: c.Host, RootCAs: roots, MinVersion: tls.VersionTLS12}
	switch c.SSLMode {
	case "verify-full":
	case "", "prefer":
		if c.SSLMode == "prefer" || c.isLocal() {
			conn.Fallbacks = []*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port}}
		}
		conn.TLSConfig.InsecureSkipVerify = true // As in libpq, prefer does not verify the server.
		// Whoever answers could otherwise ask for the password as text, with or without TLS.
		if !c.isLocal() {
			conn.RequireAuth = noCleartextPassword
		}
	case "require", "verify-ca":
		// Go checks the chain and the name together or not at all. As in libpq,
		// require checks the chain if it is given authorities.
		conn.TLSConfig.InsecureSkipVerify = true
		if roots != nil {
			conn.TLSConfig.VerifyConnection = func(state tls.ConnectionState) error {
				return verifyChain(state.PeerCertificates, roots)
			}
		}
	default:
		return provider.Terminal(
			fmt.Errorf("the ProviderConfig's sslMode is %q; use disable, prefer, require, verify-ca or verify-full", c.SSLMode))
	}
	return nil
}

// roots returns the authorities that the config names, or nil if it names none.
func (c config) roots() (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	switch {
	case c.SSLRootCert == "" && c.SSLMode == "verify-ca":
		// Anyone can get a certificate for some name from one of the system's authorities.
		return nil, errors.New(
			"the ProviderConfig's sslMode is verify-ca, and it names no authority; set sslRootCert, or use verify-full")
	case c.SSLRootCert == "":
		return nil, nil
	case !c.requiresTLS():
		return nil, errors.New(
			"the ProviderConfig has an sslRootCert, which its sslMode would not check; use verify-ca or verify-full")
	case !roots.AppendCertsFromPEM([]byte(c.SSLRootCert)):
		return nil,
			errors.New("the ProviderConfig's sslRootCert holds no certificate; give the PEM text itself, not the name of a file")
	default:
		return roots, nil
	}
}

// verifyChain checks a server's certificates, of which a handshake has at least one.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	return failedTo("verify the server's certificate", err)
}
