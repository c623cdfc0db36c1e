package setup

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAProbePassesOnlyOn200FromATrustedServer(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/readyz" {
			http.Error(w, "the store is away", http.StatusServiceUnavailable)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := filepath.Join(t.TempDir(), caFile)
	check(t, os.WriteFile(ca, encodeCertificate(server.Certificate().Raw), 0o600))

	check(t, probe(t.Context(), server.URL+"/healthz", ca))
	for want, err := range map[string]error{
		"503 Service Unavailable: the store is away": probe(t.Context(), server.URL+"/readyz", ca),
		"failed to verify certificate":               probe(t.Context(), server.URL+"/healthz", ""),
		"--tls-ca":                                   probe(t.Context(), server.URL+"/healthz", ca+".missing"),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
