package webhook

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func allowing(t *testing.T, entries string) *Client {
	hosts, err := ParseHosts(strings.Fields(entries))
	if err != nil {
		t.Fatal(err)
	}
	return NewClient(hosts, false)
}

func reasonOf(p *Problem) string {
	if p == nil {
		return ""
	}
	return p.Reason
}

// Open makes no lookup and no connection.
func TestOnlyAllowedURLsAreOpened(t *testing.T) {
	for _, c := range []struct{ allowed, url, want string }{
		{"", "https://hooks.example/hidden", HostNotAllowed},
		{"", "http://127.0.0.1:8000/hidden", HostNotAllowed},
		{"hooks.example", "https://HOOKS.example./hidden\n", ""},
		{"hooks.example", "https://hooks.example@other.example/hidden", HostNotAllowed},
		{"hooks.example", "https://hooks.example.other.example/hidden", HostNotAllowed},
		{"hooks.example", "http://hooks.example/hidden", InvalidWebhook},
		{"hooks.example", "ftp://hooks.example/hidden", InvalidWebhook},
		{"hooks.example", "https://hooks.example/%hidden", InvalidWebhook},
		{"hooks.example:443", "https://hooks.example/hidden", ""},
		{"hooks.example:443", "https://hooks.example:8443/hidden", HostNotAllowed},
		{"*.corp.example", "https://chat.corp.example/hidden", ""},
		{"*.corp.example", "https://evilcorp.example/hidden", HostNotAllowed},
		{"chat.example=10.0.0.0/8", "https://10.0.0.1/hidden", HostNotAllowed},
		{"192.0.2.0/24", "https://192.0.2.7/hidden", ""},
		{"192.0.2.0/24", "https://hooks.example/hidden", HostNotAllowed},
		{"[::1]:8000", "http://[::1]:8000/hidden", ""},
	} {
		_, p := allowing(t, c.allowed).Open(c.url, nil)
		if reasonOf(p) != c.want || p != nil && strings.Contains(p.Message, "hidden") {
			t.Errorf("%q with %q allowed: got %+v, want %q", c.url, c.allowed, p, c.want)
		}
	}
}

func TestANameMustLeadToAPublicAddressOrItsOwnRange(t *testing.T) {
	hosts := allowing(t, "hooks.example chat.example=10.1.0.0/16 127.0.0.0/8").hosts
	for address, want := range map[string]string{
		"203.0.113.5": "hooks.example", "2001:db8::1": "hooks.example", "10.1.2.3": "chat.example",
		"10.2.0.1": "", "127.0.0.1": "", "::1": "", "0.0.0.0": "", "169.254.0.1": "", "100.64.0.1": "",
		"::ffff:192.168.0.1": "", "64:ff9b::a00:1": "", "fd00::1": "", "fe80::1%eth0": "",
	} {
		for _, host := range []string{"hooks.example", "chat.example"} {
			if p := hosts.checkAddress(host, "443", netip.MustParseAddr(address)); (p == nil) != (host == want) {
				t.Errorf("%s at %s: %v", host, address, p)
			}
		}
	}
}

func TestMalformedHostsAreRefused(t *testing.T) {
	for _, entry := range []string{"", "*", "https://hooks.example/hidden", "a.example=b", "10.0.0", "a.example:0"} {
		if _, err := ParseHosts([]string{entry}); err == nil || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q: %v", entry, err)
		}
	}
}

func TestPost(t *testing.T) {
	var calls atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer elsewhere.Close()
	untrusted := httptest.NewTLSServer(elsewhere.Config.Handler)
	defer untrusted.Close()
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hidden/moved" {
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
			return
		}
		w.Header().Set("Retry-After", "7")
		http.Error(w, r.URL.Path, http.StatusTooManyRequests)
	}))
	defer receiver.Close()
	for _, c := range []struct {
		allowed, url, words string
		retryAfter          time.Duration
	}{
		{"127.0.0.1", receiver.URL + "/hidden/moved", "no redirect is followed", 0},
		{"127.0.0.1", receiver.URL + "/hidden", "429 Too Many Requests", 7 * time.Second},
		{"127.0.0.1", untrusted.URL + "/hidden", "certificate", 0},
		{"localhost=192.0.2.0/24", strings.Replace(elsewhere.URL, "127.0.0.1", "localhost", 1) + "/hidden",
			"leads to an address that is not allowed", 0},
	} {
		w, p := allowing(t, c.allowed).Open(c.url, nil)
		if p != nil {
			t.Fatal(p)
		}
		p = w.Post(t.Context(), "id", "application/json", []byte("{}"))
		if p == nil || !strings.Contains(p.Message, c.words) || strings.Contains(p.Message, "hidden") ||
			p.RetryAfter != c.retryAfter || calls.Load() > 0 {
			t.Errorf("%s: got %+v, and %d calls elsewhere", c.url, p, calls.Load())
		}
	}
}

// The values are those with which the libraries of Standard Webhooks test themselves.
func TestSignatureIsThatOfStandardWebhooks(t *testing.T) {
	client := allowing(t, "hooks.example")
	w, p := client.Open("https://hooks.example", []byte("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw\n"))
	if p != nil {
		t.Fatal(p)
	}
	got := sign(w.key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`))
	if got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Errorf("got %s", got)
	}
	for _, key := range []string{"", "whsec_", "whsec_!"} {
		if _, p := client.Open("https://hooks.example", []byte(key)); reasonOf(p) != InvalidWebhook {
			t.Errorf("the key %q: %v", key, p)
		}
	}
}
