package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// The files of a run's folder that hold its credentials.
const (
	certFile  = "server.crt"
	keyFile   = "server.key"
	tokenFile = "token"
	usersFile = "users.csv"
)

// credentials let a client trust the API server, and the API server the client.
type credentials struct {
	roots *x509.CertPool
	token string
}

// writeCredentials makes a certificate for loopback and an administrator's token.
func writeCredentials(dir string) (credentials, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return credentials{}, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return credentials{}, err
	}
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return credentials{}, err
	}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	c := credentials{roots: x509.NewCertPool(), token: rand.Text()}
	c.roots.AppendCertsFromPEM(cert)

	write := func(name string, content []byte) error { return os.WriteFile(filepath.Join(dir, name), content, 0o600) }
	return c, errors.Join(
		write(certFile, cert),
		write(keyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})),
		write(tokenFile, []byte(c.token)),
		write(usersFile, []byte(c.token+",admin,admin,system:masters\n")),
	)
}
