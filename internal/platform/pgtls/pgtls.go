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
	return append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

// Require refuses a config that could reach another machine without TLS, as it does
// with no sslmode if the server, or anyone on the way, says that there is none.
func Require(config *pgconn.Config) error {
	for _, a := range attempts(config) {
		if network, _ := pgconn.NetworkAddress(a.Host, a.Port); network == "tcp" && a.TLSConfig == nil && !secure.Loopback(a.Host) {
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
		if a.TLSConfig == nil || a.TLSConfig.RootCAs == nil || a.TLSConfig.InsecureSkipVerify && a.TLSConfig.VerifyPeerCertificate == nil {
			continue // The mode checks nothing, or checks with the system's CAs.
		}
		v := &verifier{url: url, attempt: i}
		if v.cas.Store(a.TLSConfig.RootCAs); !a.TLSConfig.InsecureSkipVerify {
			v.name = a.TLSConfig.ServerName
		}
		a.TLSConfig.InsecureSkipVerify, a.TLSConfig.VerifyPeerCertificate, a.TLSConfig.VerifyConnection = true, nil, v.verify
	}
}

// verifier does the check of sslmode=verify-full or, without a name, of verify-ca.
type verifier struct {
	url, name string
	attempt   int
	// cas are the last that could be read.
	cas atomic.Pointer[x509.CertPool]
}

func (v *verifier) verify(state tls.ConnectionState) error {
	if config, err := pgconn.ParseConfig(v.url); err == nil {
		if now := attempts(config); v.attempt < len(now) && now[v.attempt].TLSConfig != nil && now[v.attempt].TLSConfig.RootCAs != nil {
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
