package download

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	svchost "github.com/hashicorp/terraform-svchost"
)

const (
	maxDocumentBytes = 16 << 20
	// maxSilence is how long a server may send nothing. A slow download has no other time limit.
	maxSilence  = 30 * time.Second
	tokenPrefix = "TF_TOKEN_"
)

var errNotFound = errors.New("404 Not Found")

// client makes GET requests. As its own transport it sees each redirect, so its rules also hold for those.
type client struct {
	next http.RoundTripper
	// allowHTTP is for files that are verified afterwards.
	allowHTTP bool
	// token is sent only to host, and only over TLS.
	host  svchost.Hostname
	token string
}

// clientOf returns a client for the API of a registry or a mirror. As in OpenTofu, the files that the API points to are
// fetched without the token.
func (d *downloader) clientOf(host svchost.Hostname) client {
	c := client{next: d.Transport, host: host}
	toHost := strings.NewReplacer("__", "-", "_", ".")
	for _, variable := range d.Environment {
		name, value, _ := strings.Cut(variable, "=")
		if encoded, ok := strings.CutPrefix(name, tokenPrefix); ok && hostOf(toHost.Replace(encoded)) == host {
			c.token = strings.TrimSpace(value)
		}
	}
	return c
}

// hostOf returns HOST[:PORT] in the form in which hosts are compared.
func hostOf(text string) svchost.Hostname {
	if host, err := svchost.ForComparison(svchost.ForDisplay(text)); err == nil {
		return host
	}
	return svchost.Hostname(text)
}

func (c client) RoundTrip(request *http.Request) (*http.Response, error) {
	secure := request.URL.Scheme == "https"
	if !secure && !c.allowHTTP {
		return nil, fmt.Errorf("%s does not use HTTPS", shown(request.URL))
	}
	request = request.Clone(request.Context())
	// After a redirect it would have the previous URL, whose query may be a credential.
	request.Header.Del("Referer")
	if secure && c.token != "" && hostOf(request.URL.Host) == c.host {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return c.next.RoundTrip(request)
}

// decode reads a JSON document, and returns its URL after any redirects.
func (c client) decode(ctx context.Context, from *url.URL, document any) (*url.URL, error) {
	var text bytes.Buffer
	final, err := c.copy(ctx, &text, from, maxDocumentBytes)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text.Bytes(), document); err != nil {
		return nil, fmt.Errorf("%s is not the JSON that a registry or a mirror sends: %w", shown(from), err)
	}
	return final, nil
}

// copy writes what is at a URL, up to limit bytes, and returns the URL after any redirects.
func (c client) copy(ctx context.Context, to io.Writer, from *url.URL, limit int64) (_ *url.URL, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(maxSilence, func() { cancel(fmt.Errorf("the server sent nothing for %s", maxSilence)) })
	defer silence.Stop()
	defer func() {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err // The rest repeats the URL with its query.
		}
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			err = fmt.Errorf("read %s: %w", shown(from), err)
		}
	}()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: c}).Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, c.refusal(response.StatusCode)
	}
	size := response.ContentLength
	if size <= limit {
		size, err = io.Copy(io.MultiWriter(to, progress{silence}), io.LimitReader(response.Body, limit+1))
	}
	if size > limit {
		return nil, fmt.Errorf("it is larger than the %d bytes that are allowed", limit)
	}
	return response.Request.URL, err
}

func (c client) refusal(code int) error {
	status := fmt.Sprint(code, " ", http.StatusText(code))
	variable := tokenPrefix + strings.NewReplacer("-", "__", ".", "_").Replace(c.host.String())
	switch {
	case code == http.StatusNotFound:
		return errNotFound
	case c.host == "" || code != http.StatusUnauthorized && code != http.StatusForbidden:
		return errors.New(status)
	case c.token == "":
		return fmt.Errorf("%s; put a token in the variable %s", status, variable)
	default:
		return fmt.Errorf("%s; check the token in %s, which is sent only to %s", status, variable, c.host)
	}
}

// progress restarts a timer at each write.
type progress struct{ silence *time.Timer }

func (p progress) Write(data []byte) (int, error) {
	p.silence.Reset(maxSilence)
	return len(data), nil
}

// link resolves a URL that a document has in the named field.
func link(document *url.URL, field, reference string) (*url.URL, error) {
	target, err := document.Parse(reference)
	if err != nil || reference == "" {
		return nil, fmt.Errorf("%s has no valid %s", shown(document), field)
	}
	return target, nil
}

// shown returns a URL without the parts that may hold credentials.
func shown(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
