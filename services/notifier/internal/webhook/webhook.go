// Package webhook posts requests to the hosts that an admin has allowed, and to no others.
//
// It checks a URL's host before any lookup, and each address just before it connects. It follows no redirect and uses
// no proxy. A Problem never has a URL's path, query or login in it, nor any text from the receiver.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/version"
)

const (
	timeout        = 10 * time.Second
	maxAnswerBytes = 64 << 10
	// keyPrefix marks a signing key that is in base64.
	keyPrefix = "whsec_"
)

// The reasons of a Problem.
const (
	HostNotAllowed = "HostNotAllowed"
	InvalidWebhook = "InvalidWebhook"
	DeliveryFailed = "DeliveryFailed"
)

// Problem says why messages cannot be delivered, in words that anyone who can read the Notifier may see.
type Problem struct {
	Reason, Message string
	// RetryAfter is how long the receiver has asked to be left alone, or zero.
	RetryAfter time.Duration
}

func problem(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Message }

// Client makes the requests of all webhooks.
type Client struct {
	hosts    Hosts
	insecure bool
	http     *http.Client
}

// NewClient returns a client. Unless insecure is set, it uses plain HTTP only on loopback.
func NewClient(hosts Hosts, insecure bool) *Client {
	c := &Client{hosts: hosts, insecure: insecure}
	c.http = &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		// Messages are rare, and a new connection for each has its address checked anew.
		Transport: &http.Transport{DialContext: c.dial, DisableKeepAlives: true, MaxResponseHeaderBytes: maxAnswerBytes},
	}
	return c
}

func (c *Client) dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: timeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		address, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		if refusal := c.hosts.checkAddress(host, port, address.Addr()); refusal != nil {
			return refusal
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, hostPort)
}

// Webhook is a URL whose host is allowed, with its signing key.
type Webhook struct {
	client  *Client
	url     string
	key     []byte
	secrets []string
}

// Open checks a URL and a signing key, which is nil if requests are not to be signed. It makes no connection.
func (c *Client) Open(address string, signingKey []byte) (*Webhook, *Problem) {
	address = strings.TrimSpace(address)
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		return nil, problem(InvalidWebhook, "the value of spec.url is not a URL like https://HOST/PATH")
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	if refusal := c.hosts.checkHost(u.Hostname(), port); refusal != nil {
		return nil, refusal
	}
	if u.Scheme == "http" && !c.insecure && !secure.Loopback(u.Hostname()) {
		return nil, problem(InvalidWebhook, "the webhook's URL would be sent without encryption; use https, "+
			"or have an admin pass --insecure to the notifier service")
	}
	text := strings.TrimSpace(string(signingKey))
	w := &Webhook{client: c, url: address, key: []byte(text), secrets: []string{address, text}}
	if encoded, marked := strings.CutPrefix(text, keyPrefix); marked {
		w.key, err = base64.StdEncoding.DecodeString(encoded)
	}
	if err != nil || signingKey != nil && len(w.key) == 0 {
		return nil, problem(InvalidWebhook, "the value of spec.signingKey is empty, or is not base64 after %s", keyPrefix)
	}
	return w, nil
}

// Secrets returns the values that no message may contain.
func (w *Webhook) Secrets() []string { return w.secrets }

// Post sends one request, with the headers of Standard Webhooks. It returns nil if the receiver has accepted it.
func (w *Webhook) Post(ctx context.Context, id, contentType string, body []byte) *Problem {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return explain(err)
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("User-Agent", "setpoint/"+version.String())
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	if len(w.key) > 0 {
		request.Header.Set("Webhook-Signature", sign(w.key, id, timestamp, body))
	}
	response, err := w.client.http.Do(request)
	if err != nil {
		return explain(err)
	}
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // Only the status counts.
	_ = response.Body.Close()
	return judge(response)
}

func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func judge(response *http.Response) *Problem {
	code := response.StatusCode
	answer := strings.TrimSpace(strconv.Itoa(code) + " " + http.StatusText(code))
	p := problem(DeliveryFailed, "the webhook answered %s", answer)
	switch {
	case code/100 == 2:
		return nil
	case code/100 == 3:
		p.Message += ", and no redirect is followed; put the final URL in the Secret"
	case code/100 == 4 && code != http.StatusTooManyRequests:
		p.Message += "; check its URL, spec.format and spec.signingKey"
	}
	asked := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(asked, 10, 31); err == nil {
		p.RetryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(asked); err == nil {
		p.RetryAfter = time.Until(at)
	}
	return p
}

// explain names the type of an error. Its own text may quote the URL or the receiver's answer.
func explain(err error) *Problem {
	if refusal, refused := errors.AsType[*Problem](err); refused {
		return refusal
	}
	_, unresolved := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	cause := "the connection failed, or the answer was not HTTP"
	switch network, _ := errors.AsType[net.Error](err); {
	case unresolved:
		cause = "the name of its host cannot be resolved"
	case untrusted:
		cause = "its certificate has expired, is for another host, or is from a CA that the notifier service does not trust"
	case errors.Is(err, http.ErrSchemeMismatch):
		cause = "it does not speak TLS"
	case errors.Is(err, syscall.ECONNREFUSED):
		cause = "the connection was refused"
	case network != nil && network.Timeout():
		cause = "it did not answer within " + timeout.String()
	}
	return problem(DeliveryFailed, "cannot call the webhook: %s", cause)
}
