package httpserver

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/trace/noop"
	"google.golang.org/grpc/test/bufconn"

	"github.com/setpoint/setpoint/internal/platform/metrics"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/transport/guard"
	"github.com/setpoint/setpoint/services/state/internal/transport/inflight"
)

const (
	asAdmin = "Authorization: Bearer admin-token\r\n"
	// noResources is the use case's own answer to an empty apply, so it shows that a request was read and decoded.
	noResources = "there are no resources to apply"
)

// newConfig has no store, so it can serve only calls that are refused before they need one.
func newConfig() Config {
	return Config{
		Operations: control.New(control.Config{}).Operations(), Tracer: noop.Tracer{},
		Guard: &guard.Guard{
			Authenticator: identity.New(identity.Tokens{Admin: "admin-token", Worker: "worker-token"}, nil),
			Limiter:       inflight.New(),
			Explain:       func(err error) error { return err },
			Log:           slog.New(slog.DiscardHandler),
			Calls:         metrics.New().Calls(),
		},
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testServer is a server in memory.
type testServer struct {
	Config
	t        *testing.T
	listener *bufconn.Listener
}

func startServer(t *testing.T) testServer {
	s := testServer{Config: newConfig(), t: t, listener: bufconn.Listen(4 << 10)}
	returned := make(chan error, 1)
	go func() { returned <- Serve(t.Context(), s.listener, s.Config) }()
	t.Cleanup(func() { check(t, <-returned) })
	return s
}

// send writes text to a new connection.
func (s testServer) send(text string) net.Conn {
	s.t.Helper()
	conn, err := s.listener.Dial()
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, text)
	check(s.t, err)
	return conn
}

func head(line, headers string, length int) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: test\r\n%sContent-Length: %d\r\n\r\n", line, headers, length)
}

// expect reads an error from a connection, and returns its headers.
func expect(t *testing.T, conn net.Conn, status int, words string) http.Header {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	var body struct{ Error failure }
	check(t, json.NewDecoder(response.Body).Decode(&body))
	if response.StatusCode != status || !strings.Contains(body.Error.Message, words) {
		t.Errorf("got %s with %+v, want %d with %q", response.Status, body.Error, status, words)
	}
	return response.Header
}

func TestBadRequestGetsAnErrorThatNamesTheCause(t *testing.T) {
	s := startServer(t)
	const one = "/v1/namespaces/a/widgets/b"
	for _, c := range []struct {
		line, headers, body string
		status              int
		words               string
	}{
		{"POST /v1/apply", "", "", 400, noResources},
		{"POST /v1/apply", "", `{"resources":[{"knd":""}]}`, 400, "resources[0].knd: unknown field; did you mean kind?"},
		{"POST /v1/apply?validateOnly=true", "", "{}", 400, "give its options in the body"},
		{"POST /v1/apply", "Content-Encoding: gzip\r\n", "{}", 415, "uncompressed"},
		{"POST /v1/apply", "", "\uFEFF{\r\n}\r\n", 400, noResources},
		{"POST /v1/apply", "", "\xff\xfe{\x00}\x00", 400, "save or send it as UTF-8"},
		{"POST /v1/apply", "", `{"apiVersion":"v1","kind":"Secret"}`, 400, `send {"resources": [`},
		{"POST /v1/plan", "", `[{"apiVersion":"v1","kind":"Secret"}]`, 400, `send {"resources": [`},
		{"PATCH " + one, "", "\uFEFF [{}]", 400, jsonPatchType},
		{"POST /v1/aply", "", "{}", 404, "did you mean /v1/apply?"},
		{"GET /", "", "", 404, "/openapi.json"},
		{"GET /v1/apply", "", "", 405, "takes POST, not GET"},
		{"PUT " + one, "", "{}", 405, "POST /v1/apply"},
		{"POST " + one, "X-HTTP-Method-Override: DELETE\r\nContent-Type: application/x-www-form-urlencoded\r\n", "", 405, ""},
		{"DELETE /v1/namespaces/a/widgets", "", "", 405, "takes GET"},
		{"DELETE /v1/namespaces/a/widgets%2Fb", "", "", 405, "takes GET"},
		{"DELETE /v1/namespaces//widgets/b", "", "", 400, "the namespace in the path is empty"},
		{"DELETE /v1/namespaces/a/widgets/", "", "", 400, "the name in the path is empty"},
		{"DELETE " + one + "?dryRun=All", "", "", 400, "dryRun: unknown query parameter"},
		{"DELETE " + one + "?validateOnly=", "", "", 400, "validateOnly: must be true or false"},
		{"DELETE " + one + "?a=1;validateOnly=true", "", "", 400, "the query"},
		{"DELETE " + one + "?validateOnly=true&validateOnly=false", "", "", 400, "is given twice"},
		{"DELETE " + one, "", `{"validateOnly":true}`, 400, "takes no body"},
		{"PATCH " + one, "Content-Type: application/strategic-merge-patch+json\r\n", "{}", 415, mergePatchType},
		{"GET /v1/widgets?watch=maybe", "", "", 400, "true or false"},
		{"GET /v1/widgets?watch=true&health=HEALTH_READY", "", "", 400, "health: unknown query parameter"},
		{"GET /v1/widgets?labelSelector=%ff", "", "", 400, "is not UTF-8"},
		{"GET /v1/widgets/a,b?watch=true", "", "", 400, "is not the name of a resource"},
	} {
		t.Run(c.line, func(t *testing.T) {
			expect(t, s.send(head(c.line, asAdmin+c.headers, len(c.body))+c.body), c.status, c.words)
		})
	}
}

func TestOnlyTheAuthorizationHeaderAuthenticatesAndNoOtherOriginIsAllowed(t *testing.T) {
	s := startServer(t)
	const page = "Origin: https://example.com\r\nCookie: token=admin-token\r\n"
	for line, status := range map[string]int{
		"GET /v1/widgets?token=admin-token": 401, "GET /openapi.json": 401, "OPTIONS /v1/apply": 405,
	} {
		header := expect(t, s.send(head(line, page, 0)), status, "")
		if header.Get("Access-Control-Allow-Origin") != "" || header.Get("Set-Cookie") != "" ||
			cmp.Or(header.Get("WWW-Authenticate"), header.Get("Allow")) == "" {
			t.Errorf("%s: got the headers %v", line, header)
		}
	}
}

func TestRequestIsRefusedBeforeItsBodyIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := startServer(t), time.Now()
		expect(t, s.send(head("POST /v1/apply", "", 100)), 401, "no token")
		expect(t, s.send(head("POST /v1/apply", "Authorization: Bearer worker-token\r\n", 100)), 403, "may not call")
		expect(t, s.send(head("POST /v1/apply", asAdmin, inflight.MaxRequestBytes+1)), 413, "32 MiB")
		expect(t, s.send(head("POST /v1/begin-sign-in", "", inflight.SmallRequest+1)), 413, "64 KiB")
		for {
			if _, err := s.Guard.Limiter.Admit(control.Writes); err != nil {
				break
			}
		}
		if header := expect(t, s.send(head("POST /v1/apply", asAdmin, 100)), 429, "writes"); header["Retry-After"] == nil {
			t.Errorf("got the headers %v", header)
		}
		expect(t, s.send(head("POST /v1/pause", asAdmin, 2)+"[]"), 400, "must be an object")
		if waited := time.Since(began); waited != 0 {
			t.Errorf("the server waited %s for the bodies", waited)
		}
	})
}

func TestClientThatSendsAllBeforeItReadsGetsTheRefusal(t *testing.T) {
	expect(t, startServer(t).send(head("POST /v1/apply", "", 1<<20)+strings.Repeat(" ", 1<<20)), 401, "no token")
}

func TestBodyOfUnknownSizeIsLimitedOverHTTP2Too(t *testing.T) {
	s, err := newServer(newConfig())
	check(t, err)
	web := httptest.NewUnstartedServer(s)
	web.EnableHTTP2 = true
	web.StartTLS()
	defer web.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, web.URL+"/v1/apply", endless{})
	check(t, err)
	request.Header.Set("Authorization", "Bearer admin-token")
	response, err := web.Client().Do(request)
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusRequestEntityTooLarge || response.ProtoMajor != 2 {
		t.Errorf("got %s over %s", response.Status, response.Proto)
	}
}

type endless struct{}

func (endless) Read(b []byte) (int, error) { return len(b), nil }

func TestStalledClientsBlockNoOthersAndAreDisconnected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		stalled := map[string]net.Conn{
			"before its request":   s.send(""),
			"in its headers":       s.send("POST /v1/apply HTTP/1.1\r\n"),
			"without a token":      s.send(head("POST /v1/apply", "", 100)),
			"on an unknown path":   s.send(head("POST /", "", 100)),
			"before its response":  s.send(head("GET /openapi.json", asAdmin, 0)),
			"after its first call": s.send(head("POST /v1/apply", asAdmin, 0)),
		}
		inBody := s.send(head("POST /v1/apply", asAdmin, 100) + "{")
		synctest.Wait()
		expect(t, s.send(head("POST /v1/apply", asAdmin, 2)+"{}"), 400, noResources)
		expect(t, inBody, 429, "did not arrive")
		stalled["in its body"] = inBody

		time.Sleep(time.Minute)
		for name, conn := range stalled {
			if _, err := conn.Write([]byte{' '}); err == nil {
				t.Errorf("the client that stalled %s is still connected", name)
			}
		}
	})
}

func TestEveryReasonHasItsStatus(t *testing.T) {
	for reason, want := range map[apiv1.ErrorReason]int{
		fault.Invalid: 400, fault.LimitExceeded: 400, fault.Unauthenticated: 401, fault.PermissionDenied: 403,
		fault.NotFound: 404, fault.Conflict: 409, fault.BeingDeleted: 409, fault.Protected: 409, fault.InUse: 409,
		fault.NotParked: 409, fault.NameTaken: 409, fault.CursorExpired: 410, fault.ProviderFailed: 424,
		fault.Overloaded: 429, fault.Internal: 500, fault.Unavailable: 503,
	} {
		got := newFailure(fault.New(reason, "no"))
		if got.status != want || "ERROR_REASON_"+got.Reason != reason.String() ||
			got.Retryable != (want == 429 || want == 503) {
			t.Errorf("%s: got %+v, want the status %d", reason, got, want)
		}
	}
}
