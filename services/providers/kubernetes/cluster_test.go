package kubernetes

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/setpoint/setpoint/libs/provider"
)

// These tests cover the answers and the races that a real cluster does not produce on demand.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scriptedServer has the namespace shop, and leaves every other request to a handler.
type scriptedServer struct {
	*cluster
	dir          string
	namespaceUID atomic.Value
}

// serve starts a scriptedServer, and connects to it as a Pod would.
func serve(t *testing.T, handle http.HandlerFunc) *scriptedServer {
	s := &scriptedServer{dir: t.TempDir()}
	s.namespaceUID.Store("first")
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/v1/namespaces/shop" {
			_, _ = fmt.Fprintf(w, `{"metadata": {"uid": %q}}`, s.namespaceUID.Load())
		} else {
			handle(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.write(t, "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	s.write(t, "token", "first-token")
	host, port, err := net.SplitHostPort(server.Listener.Addr().String())
	check(t, err)
	l, err := inClusterLogin(host, port, s.dir)
	check(t, err)
	s.cluster, err = dial(t.Context(), l, "shop")
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

func (s *scriptedServer) write(t *testing.T, name, text string) {
	check(t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func answerNotFound(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, `{"kind": "Status", "code": 404, "message": "not found", "details": {"name": "app"}}`, 404)
}

func mutation(differences ...provider.Difference) *provider.Mutation[configMapSpec] {
	m := &provider.Mutation[configMapSpec]{Incarnation: "observed", Differences: differences}
	m.UID = "ours"
	m.ExternalName = "app"
	m.Spec = configMapSpec{objectSpec{Namespace: "shop"}, values{"a": "1"}}
	return m
}

func TestOnlyTheAPIServerCanSayThatAnObjectIsAbsent(t *testing.T) {
	t.Parallel()
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch filepath.Base(r.URL.Path) {
		case "proxy":
			http.Error(w, "a private page", http.StatusNotFound)
		case "path":
			http.Error(w, `{"kind": "Status", "code": 404, "message": "no such path"}`, http.StatusNotFound)
		case "redirect":
			http.Redirect(w, r, "absent", http.StatusTemporaryRedirect)
		case "page":
			_, _ = io.WriteString(w, "a private page")
		default:
			answerNotFound(w, r)
		}
	})
	for name, want := range map[string]string{
		"absent": "<nil>", "proxy": "status 404", "path": "no such path", "redirect": "status 307",
		"page": "not a Kubernetes object", "../absent": "not a valid name",
	} {
		_, err := s.get(t.Context(), address{"secrets", "shop", name})
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "private") {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestAnotherClusterAtTheSameAddressIsNoticed(t *testing.T) {
	t.Parallel()
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			t.Error("an object was created in the other cluster")
		}
		answerNotFound(w, r)
	})
	s.namespaceUID.Store("second")
	kind, m := configMapKind(), mutation()
	_, observeErr := kind.ObserveBatch(t.Context(), s.cluster, []*provider.Resource[configMapSpec]{&m.Resource})
	_, createErr := kind.Create(t.Context(), s.cluster, m)
	deleteErr := kind.Delete(t.Context(), s.cluster, m)
	for verb, err := range map[string]error{"observe": observeErr, "create": createErr, "delete": deleteErr} {
		if !errors.Is(err, provider.ErrTargetChanged) {
			t.Errorf("%s: got %v", verb, err)
		}
	}
}

func TestARenewedTokenOfThePodIsUsed(t *testing.T) {
	t.Parallel()
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer second-token" {
			t.Errorf("got %q", got)
		}
		answerNotFound(w, r)
	})
	s.write(t, "token", "second-token\n")
	_, err := s.get(t.Context(), address{"secrets", "shop", "app"})
	check(t, err)
}

func TestAnUpdateWritesOnlyOverWhatWasObserved(t *testing.T) {
	t.Parallel()
	harmless := provider.Difference{Path: "data.a"}
	approvedAt := func(version string) provider.Difference {
		return provider.Difference{Path: "data.a", Destructive: true, LossID: version}
	}
	for _, c := range []struct {
		name, uid      string
		difference     provider.Difference
		patch, failure string
	}{
		{"an approved value is replaced, on condition that it is still there", "observed", approvedAt("7"),
			`{"metadata":{"uid":"observed","resourceVersion":"7"},"data":{"a":"1"}}`, "<nil>"},
		{"a value that came after the observation stays", "observed", harmless, "", "needs consent"},
		{"a value that came after the approval stays", "observed", approvedAt("6"), "", "needs consent"},
		{"a namesake is left alone", "another", approvedAt("7"), "", "deleted or replaced"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var patch atomic.Value
			patch.Store("")
			s := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if sent, _ := io.ReadAll(r.Body); r.Method != http.MethodGet {
					patch.Store(strings.TrimSpace(string(sent)))
				}
				_, _ = fmt.Fprintf(w, `{"metadata": {"uid": %q, "resourceVersion": "7"}, "data": {"a": "theirs"}}`, c.uid)
			})
			_, err := configMapKind().Update(t.Context(), s.cluster, mutation(c.difference))
			if patch.Load() != c.patch || !strings.Contains(fmt.Sprint(err), c.failure) {
				t.Errorf("sent %q and got %v, want %q and %q", patch.Load(), err, c.patch, c.failure)
			}
		})
	}
}
