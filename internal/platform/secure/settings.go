// Package secure decides which connections have TLS, and keeps their certificates
// up to date.
//
// The files are read again for each new connection, so replacing them needs no
// restart, however it is done. Connections that are open stay as they are.
package secure

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net/netip"
	"strings"
)

// Client holds the TLS settings for outgoing connections. It has the same fields as client.Security, and converts
// to it.
type Client struct {
	TLS        bool   `yaml:"tls,omitempty"`
	CAFile     string `yaml:"tls-ca,omitempty"`
	CertFile   string `yaml:"tls-cert,omitempty"`
	KeyFile    string `yaml:"tls-key,omitempty"`
	ServerName string `yaml:"tls-server-name,omitempty"`
	Insecure   bool   `yaml:"insecure,omitempty"`
}

// Settings are those of a process that dials, listens, or does both with one certificate.
type Settings struct {
	Client
	ClientCAFile string
}

// Role says whether a process listens, and which services it dials. It is a bit set.
type Role int

// The roles, each of which has flags of its own.
const (
	Listens Role = 1 << iota
	DialsState
	DialsProviders
)

// Flags is a set of flags of the standard library, or of pflag.
type Flags interface {
	StringVar(p *string, name, value, usage string)
	BoolVar(p *bool, name string, value bool, usage string)
}

// Register adds the flags that a role needs.
func (s *Settings) Register(flags Flags, role Role) {
	flags.BoolVar(&s.Insecure, "insecure", false, "allow addresses other than loopback without TLS")
	flags.StringVar(&s.CertFile, "tls-cert", "", "a PEM `FILE` with the certificate to present")
	flags.StringVar(&s.KeyFile, "tls-key", "", "a PEM `FILE` with the key of --tls-cert")
	if role&Listens != 0 {
		flags.StringVar(&s.ClientCAFile, "tls-client-ca", "", "demand of clients a certificate from a CA in this PEM `FILE`")
	}
	if role&(DialsState|DialsProviders) != 0 {
		flags.BoolVar(&s.TLS, "tls", false, "dial with TLS also on loopback, trusting the system's CAs")
		flags.StringVar(&s.CAFile, "tls-ca", "", "dial with TLS, trusting only the CAs in this PEM `FILE`")
	}
	if role&DialsState != 0 {
		flags.StringVar(&s.ServerName, "tls-server-name", "",
			"the `NAME` in the state service's certificate (default: the host in its address)")
	}
}

// Policy is Settings whose files have been read. The zero Policy has no TLS on
// loopback, and elsewhere dials with the system's CAs and refuses to listen.
type Policy struct {
	Settings
	// Each is nil unless its files were named.
	pair           *Reloading[*tls.Certificate]
	cas, clientCAs *Reloading[*x509.CertPool]
	toProviders    bool
}

// Load reads the files, and fails unless all are good. log may be nil.
func (s Settings) Load(log *slog.Logger) (p Policy, err error) {
	p.Settings = s
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	if s.ClientCAFile != "" && s.CertFile == "" {
		return p, needs("tls-client-ca", "tls-cert")
	}
	if p.pair, err = LoadPair(log, "tls-cert", s.CertFile, "tls-key", s.KeyFile); err != nil {
		return p, err
	}
	if p.cas, err = LoadCAs(log, "tls-ca", s.CAFile); err != nil {
		return p, err
	}
	p.clientCAs, err = LoadCAs(log, "tls-client-ca", s.ClientCAFile)
	return p, err
}

// ToProviders returns the policy for dialling providers. It omits the server name, which is the state service's.
func (p Policy) ToProviders() Policy {
	p.ServerName, p.toProviders = "", true
	return p
}

// Loopback reports whether dialling a host stays on this machine. It resolves no name, so that a DNS server cannot
// turn TLS off.
func Loopback(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsUnspecified()
	}
	return host == "" || strings.EqualFold(host, "localhost")
}
