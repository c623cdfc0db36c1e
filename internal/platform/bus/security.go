package bus

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	neturl "net/url"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/setting"
)

// Security is what a connection needs beside its URL. The files are read again for
// each connection.
type Security struct {
	// CAFile and CertFile each ask for TLS, as the scheme tls:// does.
	CAFile, CertFile, KeyFile string
	// CredsFile holds a user's JWT and seed.
	CredsFile string
	// Insecure allows a server on another machine without TLS.
	Insecure bool
}

// Register adds the flags of the files.
func (s *Security) Register(flags secure.Flags) {
	flags.StringVar(&s.CAFile, "nats-ca", "", "connect to NATS with TLS, trusting only the CAs in this PEM `FILE`")
	flags.StringVar(&s.CertFile, "nats-cert", "", "a PEM `FILE` with the certificate to present to NATS")
	flags.StringVar(&s.KeyFile, "nats-key", "", "a PEM `FILE` with the key of --nats-cert")
	flags.StringVar(&s.CredsFile, "nats-creds", "", "a .creds `FILE` to log in to NATS with")
}

// Check returns the error that Connect would return for invalid settings.
func (s *Security) Check(url string) error {
	_, err := s.options(url, slog.New(slog.DiscardHandler))
	return err
}

func (s *Security) options(url string, log *slog.Logger) ([]nats.Option, error) {
	servers, err := parseURLs(url)
	if err != nil {
		return nil, setting.Invalid("nats-url", err)
	}
	pair, pairErr := secure.LoadPair(log, "nats-cert", s.CertFile, "nats-key", s.KeyFile)
	cas, casErr := secure.LoadCAs(log, "nats-ca", s.CAFile)
	if err := errors.Join(pairErr, casErr, s.checkCreds()); err != nil {
		return nil, err
	}
	var options []nats.Option
	if s.CredsFile != "" {
		options = append(options, nats.UserCredentials(s.CredsFile))
	}
	encrypted := pair != nil || cas != nil
	for _, server := range servers {
		encrypted = encrypted || server.Scheme == "tls" || server.Scheme == "wss"
	}
	if encrypted {
		var certificate nats.TLSCertHandler
		if pair != nil {
			certificate = func() (tls.Certificate, error) { return *pair.Get(), nil }
		}
		return append(options,
			nats.ClientTLSConfig(certificate, func() (*x509.CertPool, error) { return cas.Get(), nil })), nil
	}
	if s.Insecure {
		return options, nil
	}
	for _, server := range servers {
		if !secure.Loopback(server.Hostname()) {
			return nil, setting.Invalid("nats-url", unencryptedError(server.Hostname()))
		}
	}
	return append(options, nats.SetCustomDialer(loopbackDialer{})), nil
}

// parseURLs parses a list of URLs. Its errors quote no part of them, because that may be a password.
func parseURLs(list string) (servers []*neturl.URL, err error) {
	for url := range strings.SplitSeq(list, ",") {
		url = strings.TrimSpace(url)
		if url == "" {
			continue
		} else if !strings.Contains(url, "://") {
			url = "nats://" + url
		}
		server, err := neturl.Parse(url)
		if err != nil || server.Hostname() == "" || server.User == nil && strings.Contains(url, "@") {
			return nil, errors.New("it cannot be read; write it as nats://HOST:PORT or tls://USER:PASSWORD@HOST:PORT, " +
				"with special characters percent-encoded")
		}
		servers = append(servers, server)
	}
	if len(servers) == 0 {
		return nil, errors.New("no URL was given")
	}
	return servers, nil
}

func (s *Security) checkCreds() error {
	if s.CredsFile == "" {
		return nil
	}
	contents, err := os.ReadFile(s.CredsFile)
	if err != nil {
		return setting.Invalid("nats-creds", err)
	}
	if _, err := nkeys.ParseDecoratedUserNKey(contents); err != nil {
		return setting.Invalid("nats-creds",
			fmt.Errorf("%s is not a .creds file, with a user's JWT and seed: %w", s.CredsFile, err))
	}
	return nil
}

func unencryptedError(host string) error {
	return fmt.Errorf("%s is not a loopback address, and the URL does not demand TLS; "+
		"write it with tls:// or pass --nats-ca, or pass --insecure if the network is trusted", host)
}

// loopbackDialer dials only loopback addresses, even if a server advertises other members of its cluster.
type loopbackDialer struct{}

func (loopbackDialer) Dial(network, address string) (net.Conn, error) {
	if host, _, _ := net.SplitHostPort(address); !secure.Loopback(host) {
		return nil, unencryptedError(host)
	}
	return net.DialTimeout(network, address, nats.DefaultTimeout)
}

// refusal is a connection failure that retrying does not fix.
type refusal struct {
	cause  error
	advice string
}

func (r *refusal) Error() string { return r.cause.Error() + "; " + r.advice }

// adviceFor returns advice for an error about TLS or credentials, and "" for any other error.
func adviceFor(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return "check --nats-ca and the host in --nats-url"
	case errors.Is(err, nats.ErrSecureConnWanted):
		return "give the server a certificate, or use nats:// without --nats-ca and --nats-cert"
	case errors.Is(err, nats.ErrTLS) || strings.Contains(err.Error(), "remote error: tls"):
		return "if the server demands a client certificate, check --nats-cert and --nats-key"
	case errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthExpired) ||
		errors.Is(err, nats.ErrAuthRevoked):
		return "check --nats-creds, or the user and password or token in --nats-url"
	default:
		return ""
	}
}
