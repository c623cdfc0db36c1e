package secure

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// lingerTime is how long a rejected client gets to read the reason.
	lingerTime = time.Second
	// alertRecord starts a TLS alert. No HTTP/2 server begins with this byte.
	alertRecord = 21
)

// Serves reports whether there is a certificate to listen with.
func (p Policy) Serves() bool { return p.pair != nil }

// GRPC adds TLS to a gRPC server's listener, if there is a certificate.
func (p Policy) GRPC(listener net.Listener) net.Listener {
	if !p.Serves() {
		return listener
	}
	return grpcListener{listener, p.serverConfig("h2")}
}

// HTTP adds TLS to an HTTP server's listener, if there is a certificate.
func (p Policy) HTTP(listener net.Listener) net.Listener {
	if !p.Serves() {
		return listener
	}
	return tls.NewListener(listener, p.serverConfig("h2", "http/1.1"))
}

// AnyClient returns the policy without its demand for client certificates.
func (p Policy) AnyClient() Policy {
	p.ClientCAFile, p.clientCAs = "", nil
	return p
}

func (p Policy) serverConfig(protocols ...string) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := &tls.Config{
			MinVersion: tls.VersionTLS12, NextProtos: protocols, Certificates: []tls.Certificate{*p.pair.Get()},
			// A resumed session would stay valid after its certificates were replaced.
			SessionTicketsDisabled: true,
		}
		if p.clientCAs != nil {
			config.ClientAuth = tls.RequireAndVerifyClientCert
			config.ClientCAs = p.clientCAs.Get()
		}
		return config, nil
	}}
}

type grpcListener struct {
	net.Listener
	config *tls.Config
}

func (l grpcListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &accepted{Conn: tls.Server(conn, l.config)}, nil
}

// accepted is a server-side connection that tells the client why its handshake failed.
type accepted struct {
	*tls.Conn
	greeting sync.Once
}

func (c *accepted) Read(b []byte) (int, error) {
	c.greeting.Do(c.greet)
	return c.Conn.Read(b)
}

func (c *accepted) Write(b []byte) (int, error) {
	c.greeting.Do(c.greet)
	return c.Conn.Write(b)
}

// greet runs the handshake. The Read or Write that follows returns its error.
func (c *accepted) greet() {
	err := c.Handshake()
	if err == nil {
		return
	}
	raw := c.NetConn()
	_ = raw.SetDeadline(time.Now().Add(lingerTime))
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		const fatal, unexpectedMessage = 2, 10
		_, _ = raw.Write([]byte{alertRecord, 3, 3, 0, 2, fatal, unexpectedMessage})
	}
	// Closing with input unread would reset the connection, and the alert with it.
	_, _ = io.Copy(io.Discard, raw)
}
