package secure

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// Credentials returns what gRPC dials a service with, given one HOST:PORT of it.
// Whether there is TLS is decided for each connection.
func (p Policy) Credentials(address string) credentials.TransportCredentials {
	return dialer{p, address}
}

// encrypts reports whether a connection has TLS. A certificate alone does not ask for
// it on loopback, since it may be there for a listener.
func (p Policy) encrypts(local bool) bool {
	return p.TLS || p.CAFile != "" || p.ServerName != "" || !local && (!p.Insecure || p.CertFile != "")
}

type dialer struct {
	Policy
	address string
}

func hostOf(authority string) string {
	if host, _, err := net.SplitHostPort(authority); err == nil {
		return host
	}
	return authority
}

// local reports whether a connection stays on this machine. It checks both the name and the socket, which may lead
// to a proxy.
func local(authority string, conn net.Conn) bool {
	remote, overTCP := conn.RemoteAddr().(*net.TCPAddr)
	return !overTCP || Loopback(remote.IP.String()) && Loopback(hostOf(authority))
}

func (d dialer) ClientHandshake(
	ctx context.Context, authority string, raw net.Conn,
) (net.Conn, credentials.AuthInfo, error) {
	h := &handshake{Policy: d.Policy, local: local(authority, raw)}
	if !d.encrypts(h.local) {
		conn, info, err := insecure.NewCredentials().ClientHandshake(ctx, authority, raw)
		return &dialled{Conn: conn, explain: explainPlain}, info, err
	}
	if d.ServerName != "" {
		authority = d.ServerName
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: d.cas.Get(), GetClientCertificate: h.certificate}
	conn, info, err := credentials.NewTLS(config).ClientHandshake(ctx, authority, raw)
	if err != nil {
		return nil, nil, h.explain(nil, err)
	}
	return &dialled{Conn: conn, explain: h.explain}, info, nil
}

func (dialer) ServerHandshake(net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return nil, nil, errors.New("these credentials only dial")
}

// Info chooses between the schemes http and https.
func (d dialer) Info() credentials.ProtocolInfo {
	if d.encrypts(Loopback(hostOf(d.address))) {
		return credentials.ProtocolInfo{SecurityProtocol: "tls"}
	}
	return insecure.NewCredentials().Info()
}

func (d dialer) Clone() credentials.TransportCredentials { return d }

func (dialer) OverrideServerName(string) error { return errors.ErrUnsupported }

// dialled is a connection that passes the server's first bytes to explain. With TLS 1.3, that is where the server
// rejects a client's certificate.
type dialled struct {
	net.Conn
	explain func(first []byte, err error) error
}

func (c *dialled) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if explain := c.explain; explain != nil {
		c.explain = nil
		err = explain(b[:n], err)
		if err != nil && errors.As(err, new(mismatch)) {
			return 0, err
		}
	}
	return n, err
}
