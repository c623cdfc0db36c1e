// Package registrytest serves one release of a Terraform plugin on loopback, as a registry and as a network mirror.
package registrytest

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"golang.org/x/mod/sumdb/dirhash"
)

// The release is acme/yard 1.2.3, and these are its names and its paths on the server.
const (
	Platform = runtime.GOOS + "_" + runtime.GOARCH
	Program  = "terraform-provider-yard_v1.2.3"

	DiscoveryPath = "/.well-known/terraform.json"
	VersionsPath  = "/v1/providers/acme/yard/versions"
	PackagePath   = "/v1/providers/acme/yard/1.2.3/download/" + runtime.GOOS + "/" + runtime.GOARCH
	ArchivePath   = "/files/" + archiveName
	ChecksumsPath = "/files/SHA256SUMS"
	SignaturePath = "/files/SHA256SUMS.sig"

	// MirroredHost is the registry that the mirror stands in for. It does not exist.
	MirroredHost      = "registry.invalid"
	MirrorIndexPath   = "/mirror/" + MirroredHost + "/acme/yard/index.json"
	MirrorVersionPath = "/mirror/" + MirroredHost + "/acme/yard/1.2.3.json"

	archiveName = "terraform-provider-yard_1.2.3_" + Platform + ".zip"
)

// Object is a JSON object.
type Object = map[string]any

// Server is a registry and a mirror, with TLS. It stops when the test ends.
type Server struct {
	*httptest.Server
	// Host is its HOST:PORT, Mirror is the mirror's URL, and CAFile has the certificate to trust.
	Host, Mirror, CAFile string
	// Archive is what was last published. ArchiveHash and FilesHash are its zh: and h1: hashes.
	Archive                []byte
	ArchiveHash, FilesHash string
	// Package is the registry's description of the archive. A test may edit it before the first request.
	Package Object

	t        testing.TB
	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	token    string
	requests []string
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Start serves an archive, signed with a new key.
func Start(t testing.TB, archive []byte) *Server {
	s := &Server{t: t, handlers: map[string]http.HandlerFunc{}, CAFile: filepath.Join(t.TempDir(), "ca.crt")}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	s.Host = s.Listener.Addr().String()
	s.Mirror = s.URL + "/mirror/"
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	check(t, os.WriteFile(s.CAFile, certificate, 0o600))

	s.ServeJSON(DiscoveryPath, Object{"providers.v1": "/v1/providers/"})
	s.ServeJSON(VersionsPath, Object{"versions": []Object{{"version": "1.2.3"}, {"version": "1.10.0"}}})
	s.ServeJSON(MirrorIndexPath, Object{"versions": Object{"1.2.3": Object{}, "1.10.0": Object{}}})
	s.Publish(archive, packet.Config{})
	return s
}

// Publish replaces the release's archive, and signs it with a new key that has the given settings.
func (s *Server) Publish(archive []byte, signing packet.Config) {
	checksum := fmt.Sprintf("%x", sha256.Sum256(archive))
	s.Archive, s.ArchiveHash = archive, "zh:"+checksum
	file := filepath.Join(s.t.TempDir(), archiveName)
	check(s.t, os.WriteFile(file, archive, 0o600))
	s.FilesHash, _ = dirhash.HashZip(file, dirhash.Hash1) // A damaged archive has none.

	checksums := fmt.Appendf(nil, "%064d  terraform-provider-yard_1.2.3_plan9_386.zip\n%s  %s\n", 0, checksum, archiveName)
	key, signature := Sign(s.t, checksums, signing)
	s.Package = Object{
		"protocols": []string{"6.0"}, "os": runtime.GOOS, "arch": runtime.GOARCH, "filename": archiveName,
		"download_url": ArchivePath, "shasums_url": ChecksumsPath, "shasums_signature_url": SignaturePath,
		"shasum": checksum, "signing_keys": Object{"gpg_public_keys": []Object{{"ascii_armor": key}}},
	}
	s.ServeJSON(PackagePath, s.Package)
	s.ServeFile(ArchivePath, archive)
	s.ServeFile(ChecksumsPath, checksums)
	s.ServeFile(SignaturePath, signature)
	s.ServeMirrored(ArchivePath, s.FilesHash)
}

// Sign returns a new public key in ASCII armor, and its detached signature of a document.
func Sign(t testing.TB, document []byte, config packet.Config) (key string, signature []byte) {
	config.Algorithm = packet.PubKeyAlgoEdDSA
	signer, err := openpgp.NewEntity("Acme", "", "releases@example.com", &config)
	check(t, err)
	var public, signed bytes.Buffer
	armored, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	check(t, err)
	check(t, signer.Serialize(armored))
	check(t, armored.Close())
	check(t, openpgp.DetachSign(&signed, signer, bytes.NewReader(document), &config))
	return public.String(), signed.Bytes()
}

// Zip returns an archive of files that are given as a name, its content, the next name, and so on.
func Zip(t testing.TB, files ...string) []byte {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for file := range slices.Chunk(files, 2) {
		content, err := writer.CreateHeader(&zip.FileHeader{Name: file[0]})
		check(t, err)
		_, err = io.WriteString(content, file[1])
		check(t, err)
	}
	check(t, writer.Close())
	return archive.Bytes()
}

// Handle replaces the answer for a path.
func (s *Server) Handle(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
}

// ServeFile serves bytes at a path.
func (s *Server) ServeFile(path string, content []byte) {
	s.Handle(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) })
}

// ServeJSON serves a document at a path.
func (s *Server) ServeJSON(path string, document Object) {
	s.Handle(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(document)
	})
}

// ServeMirrored sets what the mirror says about the archive.
func (s *Server) ServeMirrored(url string, hashes ...string) {
	s.ServeJSON(MirrorVersionPath, Object{"archives": Object{Platform: Object{"url": url, "hashes": hashes}}})
}

// RequireToken makes everything private but the files, which clients fetch without a token.
func (s *Server) RequireToken(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token = token
}

// Requests returns the path of each request so far, followed by its Authorization header if it had one.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	authorization := r.Header.Get("Authorization")
	s.mu.Lock()
	s.requests = append(s.requests, strings.TrimSpace(r.URL.Path+" "+authorization))
	handler, token := s.handlers[r.URL.Path], s.token
	s.mu.Unlock()
	switch {
	case token != "" && authorization != "Bearer "+token && !strings.HasPrefix(r.URL.Path, "/files/"):
		w.WriteHeader(http.StatusUnauthorized)
	case handler == nil:
		http.NotFound(w, r)
	default:
		handler(w, r)
	}
}
