package client

import "github.com/setpoint/setpoint/internal/platform/secure"

// Security says how a connection is protected. By default a loopback address has no
// TLS, and any other has TLS with the system's CAs.
//
// The files are PEM, and are read again for each new connection.
type Security struct {
	// TLS asks for TLS on a loopback address too, as CAFile and ServerName do.
	TLS bool
	// CAFile holds the CAs to trust in place of the system's.
	CAFile string
	// CertFile and KeyFile are presented to a server that asks for a certificate.
	CertFile, KeyFile string
	// ServerName is what the server's certificate must name, if that is not the address's host.
	ServerName string
	// Insecure sends the token to any address without TLS, unless another field is set.
	Insecure bool
}

// WithSecurity replaces the default protection.
func WithSecurity(security Security) Option {
	return func(s *settings) { s.security = secure.Client(security) }
}
