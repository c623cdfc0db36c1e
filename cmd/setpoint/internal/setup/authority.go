package setup

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/keyfile"
)

const (
	caFile   = "ca.crt"
	certFile = "tls.crt"
	keyFile  = "tls.key"

	year                = 365 * 24 * time.Hour
	authorityLifetime   = 20 * year
	certificateLifetime = 2 * year
	// clockSkew covers a virtual machine whose clock is ahead of its host's.
	clockSkew = time.Hour
)

// identity is the names and usage of a certificate. Every certificate is also valid for loopback, which health
// checks and published ports use.
type identity struct {
	names  []string
	client bool
}

// authority signs the certificates of one installation.
type authority struct {
	certificate *x509.Certificate
	key         crypto.PrivateKey
	// pem is the certificate alone.
	pem []byte
}

// openAuthority reads the CA, and creates it if it is missing. Its key and certificate are in one file, so that
// they always match.
func openAuthority(path string, now time.Time) (*authority, error) {
	if absent(path) {
		if err := makeAuthority(path, now); err != nil {
			return nil, err
		}
	}
	pair, err := tls.LoadX509KeyPair(path, path)
	if err != nil {
		return nil, err
	}
	if now.After(pair.Leaf.NotAfter) {
		return nil, fmt.Errorf("%s expired on %s", path, pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	return &authority{certificate: pair.Leaf, key: pair.PrivateKey, pem: encodeCertificate(pair.Leaf.Raw)}, nil
}

func makeAuthority(path string, now time.Time) error {
	key, text, err := newKey()
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Setpoint CA"}, NotBefore: now.Add(-clockSkew), NotAfter: now.Add(authorityLifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	return keyfile.Write(path, append(text, encodeCertificate(der)...), keyfile.Private)
}

// certify makes sure that dir has a key and a valid certificate. A renewal keeps the key, so a service that reads
// the two files during it never finds a mismatch.
func (a *authority) certify(dir string, id identity, now time.Time) error {
	key, err := openKey(filepath.Join(dir, keyFile))
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: id.names[0]}, NotBefore: now.Add(-clockSkew), NotAfter: now.Add(certificateLifetime),
		DNSNames:    append(slices.Clone(id.names), "localhost"),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage:    x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if id.client {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	old, err := tls.LoadX509KeyPair(filepath.Join(dir, certFile), filepath.Join(dir, keyFile))
	if err == nil && a.stillValid(old.Leaf, template, now) {
		return nil
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return err
	}
	return update(filepath.Join(dir, certFile), encodeCertificate(der))
}

func (a *authority) stillValid(old, wanted *x509.Certificate, now time.Time) bool {
	return old.CheckSignatureFrom(a.certificate) == nil && old.NotAfter.Sub(now) > certificateLifetime/2 &&
		slices.Equal(old.DNSNames, wanted.DNSNames) && slices.Equal(old.ExtKeyUsage, wanted.ExtKeyUsage)
}

// openKey reads a key, and replaces it if it is unusable. That is safe, because only its certificate depends on it.
func openKey(path string) (crypto.Signer, error) {
	text, _ := os.ReadFile(path)
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(crypto.Signer); ok {
			return key, nil
		}
	}
	key, text, err := newKey()
	if err != nil {
		return nil, err
	}
	return key, update(path, text)
}

func newKey() (key crypto.Signer, text []byte, err error) {
	if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
