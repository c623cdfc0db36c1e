// Package certtest makes certificates for tests, and mounts them as Kubernetes does.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// CA signs certificates.
type CA struct {
	// PEM is its own certificate.
	PEM []byte

	t           testing.TB
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// Files are a certificate, its key and the CAs to trust, as PEM.
type Files struct{ Cert, Key, CA []byte }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// NewCA returns a CA that nothing trusts yet.
func NewCA(t testing.TB) *CA {
	ca := &CA{t: t}
	ca.certificate = &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	ca.PEM, ca.key = ca.sign(ca.certificate, time.Hour)
	return ca
}

// sign has a CA without a key sign its own certificate.
func (ca *CA) sign(template *x509.Certificate, left time.Duration) ([]byte, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(ca.t, err)
	signer := ca.key
	if signer == nil {
		signer = key
	}
	template.Subject = pkix.Name{CommonName: rand.Text()}
	template.NotBefore = time.Now().Add(-2 * time.Hour)
	template.NotAfter = time.Now().Add(left)
	der, err := x509.CreateCertificate(rand.Reader, template, ca.certificate, &key.PublicKey, signer)
	check(ca.t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key
}

// Issue returns the files of a server and client that has these names and IP addresses, and trusts ca.
func (ca *CA) Issue(hosts ...string) Files { return ca.issue(time.Hour, hosts) }

// IssueExpired is Issue for a certificate that has run out.
func (ca *CA) IssueExpired(hosts ...string) Files { return ca.issue(-time.Hour, hosts) }

func (ca *CA) issue(left time.Duration, hosts []string) Files {
	template := &x509.Certificate{
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	certificate, key := ca.sign(template, left)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	check(ca.t, err)
	return Files{Cert: certificate, Key: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), CA: ca.PEM}
}

// Volume has the paths of Files. As in a Kubernetes volume, each is a symlink that goes through the symlink ..data.
type Volume struct {
	Cert, Key, CA string

	t   testing.TB
	dir string
}

// Mount returns a volume that holds files.
func Mount(t testing.TB, files Files) *Volume {
	dir := t.TempDir()
	v := &Volume{
		Cert: filepath.Join(dir, "tls.crt"), Key: filepath.Join(dir, "tls.key"),
		CA: filepath.Join(dir, "ca.crt"), t: t, dir: dir,
	}
	for _, path := range []string{v.Cert, v.Key, v.CA} {
		check(t, os.Symlink(filepath.Join("..data", filepath.Base(path)), path))
	}
	v.Swap(files)
	return v
}

// Swap replaces all the files at once.
func (v *Volume) Swap(files Files) {
	version, err := os.MkdirTemp(v.dir, "..")
	check(v.t, err)
	for path, contents := range map[string][]byte{v.Cert: files.Cert, v.Key: files.Key, v.CA: files.CA} {
		check(v.t, os.WriteFile(filepath.Join(version, filepath.Base(path)), contents, 0o600))
	}
	next := filepath.Join(v.dir, "..data_tmp")
	check(v.t, os.Symlink(filepath.Base(version), next))
	check(v.t, os.Rename(next, filepath.Join(v.dir, "..data")))
}
