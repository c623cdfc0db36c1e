package secure

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/setpoint/setpoint/internal/platform/setting"
)

// Reloading is a value that is parsed from files, and parsed again when they change.
type Reloading[T any] struct {
	paths []string
	parse func(contents [][]byte) (T, error)
	log   *slog.Logger

	mu    sync.Mutex
	value T
	// parsed is the file contents that value came from. problem is the error of the last reload, if it failed.
	parsed  [][]byte
	problem string
}

// Get returns the newest valid value. If r is nil, it returns the zero value.
func (r *Reloading[T]) Get() (value T) {
	if r == nil {
		return value
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch changed, err := r.reload(); {
	case err == nil && (changed || r.problem != ""):
		r.problem = ""
		r.log.Info("reloaded TLS files", "files", r.paths)
	case err != nil && err.Error() != r.problem:
		r.problem = err.Error()
		r.log.Warn("cannot reload TLS files; keeping the last good ones", "files", r.paths, "error", err)
	}
	return r.value
}

// reload compares the files' contents, because neither the modification time nor the inode reveals every change.
func (r *Reloading[T]) reload() (changed bool, err error) {
	contents := make([][]byte, len(r.paths))
	for i, path := range r.paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return false, err
		}
	}
	if slices.EqualFunc(contents, r.parsed, bytes.Equal) {
		return false, nil
	}
	value, err := r.parse(contents)
	if err != nil {
		return false, err
	}
	r.value, r.parsed = value, contents
	return true, nil
}

// LoadPair reads a certificate and its key. The flag names are for error messages. It returns nil if neither file
// is named.
func LoadPair(log *slog.Logger, certFlag, certFile, keyFlag, keyFile string) (*Reloading[*tls.Certificate], error) {
	switch {
	case certFile == "" && keyFile == "":
		return nil, nil
	case keyFile == "":
		return nil, needs(certFlag, keyFlag)
	case certFile == "":
		return nil, needs(keyFlag, certFlag)
	}
	r := &Reloading[*tls.Certificate]{paths: []string{certFile, keyFile}, log: log,
		parse: func(contents [][]byte) (*tls.Certificate, error) {
			if _, err := certificates(certFile, contents[0]); err != nil {
				return nil, err
			}
			pair, err := tls.X509KeyPair(contents[0], contents[1])
			if err != nil {
				return nil, fmt.Errorf("%s is not the key of %s: %w", keyFile, certFile, err)
			}
			return &pair, nil
		}}
	if _, err := r.reload(); err != nil {
		return nil, fmt.Errorf("use --%s and --%s: %w", certFlag, keyFlag, err)
	}
	return r, nil
}

// LoadCAs reads a bundle of CAs. The flag name is for error messages. It returns nil if no file is named.
func LoadCAs(log *slog.Logger, flag, file string) (*Reloading[*x509.CertPool], error) {
	if file == "" {
		return nil, nil
	}
	r := &Reloading[*x509.CertPool]{paths: []string{file}, log: log,
		parse: func(contents [][]byte) (*x509.CertPool, error) {
			found, err := certificates(file, contents[0])
			pool := x509.NewCertPool()
			for _, certificate := range found {
				pool.AddCert(certificate)
			}
			return pool, err
		}}
	if _, err := r.reload(); err != nil {
		return nil, setting.Invalid(flag, err)
	}
	return r, nil
}

// certificates parses a PEM bundle. It refuses a truncated file, of which the standard library would use the first
// part.
func certificates(path string, text []byte) (found []*x509.Certificate, err error) {
	block, rest := pem.Decode(text)
	for ; block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		found = append(found, certificate)
	}
	switch {
	case bytes.Contains(rest, []byte("-----BEGIN")) || bytes.HasPrefix(bytes.TrimSpace(rest), []byte("-")):
		return nil, errors.New(path + " ends in the middle of a PEM block")
	case len(found) == 0:
		return nil, errors.New(path + " holds no PEM certificate")
	default:
		return found, nil
	}
}

func needs(flag, other string) error {
	return setting.Invalid(flag, fmt.Errorf("it also needs %s", setting.Name(other)))
}
