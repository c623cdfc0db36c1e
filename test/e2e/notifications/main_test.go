// These tests cover Notifiers and the notifier service.
package notifications_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// hiddenPath is the secret part of each webhook's URL.
const hiddenPath = "/T0KEN-of-the-webhook"

func startNotifier(sp *e2e.Setpoint, env ...string) *stack.Process {
	sp.T.Helper()
	p, err := sp.Serve(sp.T.Context(), []string{"notifier"}, append([]string{
		"SETPOINT_ALLOWED_HOSTS=127.0.0.1", "SETPOINT_CONSOLE_URL=https://console.example",
		"SETPOINT_SETTLE_TIME=200ms", "SETPOINT_MESSAGE_INTERVAL=200ms", "SETPOINT_LEASE=2s",
	}, env...)...)
	sp.Must(err)
	return p
}

func webhookSecret(name, url string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {url: %q, key: s1gning}}\n",
		name, url)
}

// notifier returns a Notifier that takes its URL from the Secret of the same name.
func notifier(name, spec string) string {
	return e2e.Manifest("setpoint.dev/v1", "Notifier", name, "url: {$from: secret/"+name+", key: url}, "+spec)
}

func failing(name string) string {
	return e2e.Widget(name, "forProvider: {fail: {on: observe, class: terminal, message: the target is down}}")
}

func healthy(name string) string { return e2e.Widget(name, "forProvider: {}") }

// request is what a receiver was sent.
type request struct {
	header   http.Header
	body     string
	accepted bool

	ID, Text string
	Data     struct {
		Event     string
		Count     int
		Resources []struct{ Name string }
	}
}

// receiver is a webhook on loopback.
type receiver struct {
	sp  *e2e.Setpoint
	url string

	mu sync.Mutex
	// status is its answer. With zero, it gives none.
	status   int
	requests []request
}

func newReceiver(sp *e2e.Setpoint) *receiver {
	r := &receiver{sp: sp, status: http.StatusOK}
	server := httptest.NewServer(r)
	sp.T.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.url = server.URL + hiddenPath
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	body, err := io.ReadAll(in.Body)
	if err != nil {
		return // The sender was killed.
	}
	got := request{header: in.Header, body: string(body)}
	if err := json.Unmarshal(body, &got); err != nil || in.URL.Path != hiddenPath {
		r.sp.T.Errorf("a request for %s has the body %s", in.URL, body)
	}
	r.mu.Lock()
	status := r.status
	got.accepted = status == http.StatusOK
	r.requests = append(r.requests, got)
	r.mu.Unlock()
	if status == 0 {
		<-in.Context().Done()
		return
	}
	w.WriteHeader(status)
}

func (r *receiver) answer(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
}

func (r *receiver) all() []request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// accepted returns the CloudEvents that it has accepted, without the repeats of an id.
func (r *receiver) accepted() (events []request) {
	for _, got := range r.all() {
		if got.accepted && !slices.ContainsFunc(events, func(e request) bool { return e.ID == got.ID }) {
			events = append(events, got)
		}
	}
	return events
}

// await waits until the accepted CloudEvents have said exactly these lines, in any order.
func (r *receiver) await(want ...string) {
	r.sp.T.Helper()
	r.sp.Eventually("what was reported", strings.Join(slices.Sorted(slices.Values(want)), ", "), func() string {
		var lines []string
		for _, event := range r.accepted() {
			for _, resource := range event.Data.Resources {
				lines = append(lines, event.Data.Event+" "+resource.Name)
			}
		}
		slices.Sort(lines)
		return strings.Join(lines, ", ")
	})
}

func (r *receiver) awaitRequest() request {
	r.sp.T.Helper()
	r.sp.Eventually("whether a request has come", "true", func() string { return fmt.Sprint(len(r.all()) > 0) })
	return r.all()[0]
}
