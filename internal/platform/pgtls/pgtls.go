// Package pgtls applies Setpoint's rules about TLS to the store's Postgres URL.
package pgtls

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/internal/platform/secure"
)

// attempts lists the ways in which pgx would try to connect.
func attempts(config *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{
		{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig},
	}, config.Fallbacks...)
}

// Require refuses a config that could connect to another machine without TLS. With the default sslmode, that
// happens if the server, or an attacker in between, says that it has no TLS.
func Require(config *pgconn.Config) error {
	for _, a := range attempts(config) {
		network, _ := pgconn.NetworkAddress(a.Host, a.Port)
		if network == "tcp" && a.TLSConfig == nil && !secure.Loopback(a.Host) {
			return fmt.Errorf("%s is not a loopback address, and the URL does not demand TLS; "+
				"add sslmode=verify-full and sslrootcert=FILE, or pass --insecure if the network is trusted", a.Host)
		}
	}
	return nil
}

// FollowCAs makes a config that was parsed from url, and its copies, read sslrootcert
// again for each connection. pgx does so itself with sslcert and sslkey.
func FollowCAs(config *pgconn.Config, url string) {
	for i, a := range attempts(config) {
		if a.TLSConfig == nil || a.TLSConfig.RootCAs == nil ||
			a.TLSConfig.InsecureSkipVerify && a.TLSConfig.VerifyPeerCertificate == nil {
			continue // The mode checks nothing, or checks with the system's CAs.
		}
		v := &verifier{url: url, attempt: i}
		v.cas.Store(a.TLSConfig.RootCAs)
		if !a.TLSConfig.InsecureSkipVerify {
			v.name = a.TLSConfig.ServerName
		}
		a.TLSConfig.InsecureSkipVerify = true
		a.TLSConfig.VerifyPeerCertificate = nil
		a.TLSConfig.VerifyConnection = v.verify
	}
}

// verifier does the check of sslmode=verify-full or, without a name, of verify-ca.
type verifier struct {
	url, name string
	attempt   int
	// cas are the CAs that were last read successfully.
	cas atomic.Pointer[x509.CertPool]
}

func (v *verifier) verify(state tls.ConnectionState) error {
	if config, err := pgconn.ParseConfig(v.url); err == nil {
		now := attempts(config)
		if v.attempt < len(now) && now[v.attempt].TLSConfig != nil && now[v.attempt].TLSConfig.RootCAs != nil {
			v.cas.Store(now[v.attempt].TLSConfig.RootCAs)
		}
	}
	options := x509.VerifyOptions{DNSName: v.name, Roots: v.cas.Load(), Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := state.PeerCertificates[0].Verify(options); err != nil {
		return fmt.Errorf("%w; check the host and sslrootcert in --database-url", err)
	}
	return nil
}
