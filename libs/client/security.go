package client

import "github.com/setpoint/setpoint/internal/platform/secure"

// Security configures TLS. By default a loopback address is dialled without TLS, and any other address with TLS
// and the system's CAs.
//
// The files are PEM, and are read again for each new connection.
type Security struct {
	// TLS turns TLS on for a loopback address too. So do CAFile and ServerName.
	TLS bool
	// CAFile holds the CAs to trust in place of the system's.
	CAFile string
	// CertFile and KeyFile are presented to a server that asks for a certificate.
	CertFile, KeyFile string
	// ServerName is the name that the server's certificate must have, if it differs from the address's host.
	ServerName string
	// Insecure sends the token to any address without TLS, unless another field is set.
	Insecure bool
}

// WithSecurity replaces the default TLS settings.
func WithSecurity(security Security) Option {
	return func(s *settings) { s.security = secure.Client(security) }
}
