package console_test

import (
	"bufio"
	"context"
	"encoding/json"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// visitor is a browser without scripts, which follows no redirect.
type visitor struct {
	t      testing.TB
	url    string
	client *http.Client
	header http.Header
}

func (p *plane) stranger() visitor {
	jar, err := cookiejar.New(nil)
	check(p.t, err)
	c := &http.Client{
		Jar: jar, Transport: &http.Transport{}, CheckRedirect: func(*http.Request, []*http.Request) error {
			return http.ErrUseLastResponse
		},
	}
	p.t.Cleanup(c.CloseIdleConnections)
	return visitor{p.t, p.url, c, http.Header{}}
}

func (p *plane) signedIn(token string) visitor {
	p.t.Helper()
	v := p.stranger()
	v.post("/signin", url.Values{"token": {token}}).is(http.StatusSeeOther)
	return v
}

// with returns the visitor with one more header on its requests.
func (v visitor) with(name, value string) visitor {
	v.header = v.header.Clone()
	v.header.Set(name, value)
	return v
}

func (v visitor) open(ctx context.Context, method, path string, form url.Values) *http.Response {
	v.t.Helper()
	request, err := http.NewRequestWithContext(ctx, method, v.url+path, strings.NewReader(form.Encode()))
	check(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	maps.Copy(request.Header, v.header)
	response, err := v.client.Do(request)
	check(v.t, err)
	return response
}

func (v visitor) do(method, path string, form url.Values) answer {
	v.t.Helper()
	response := v.open(v.t.Context(), method, path, form)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	check(v.t, err)
	return answer{v.t, method + " " + path, response.StatusCode, response.Header, string(body)}
}

func (v visitor) get(path string) answer { return v.do(http.MethodGet, path, nil) }

func (v visitor) post(path string, form url.Values) answer { return v.do(http.MethodPost, path, form) }

// proof returns what the visitor's own pages put in their forms.
func (v visitor) proof() string { return v.get("/").find(`name="csrf" value="([^"]+)"`) }

type update struct {
	HTML, Trouble string
	SignedOut     bool
}

// follow opens a page's live stream. What it returns reads on until an update is as wanted.
func (v visitor) follow(path string) (until func(what string, wanted func(update) bool) update) {
	ctx, cancel := context.WithTimeout(v.t.Context(), 2*patience)
	response := v.with("Accept", "text/event-stream").open(ctx, http.MethodGet, path, nil)
	v.t.Cleanup(func() {
		cancel()
		_ = response.Body.Close()
	})
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, 1<<20)
	return func(what string, wanted func(update) bool) update {
		v.t.Helper()
		for lines.Scan() {
			var u update
			if lines.Text() == "" {
				continue
			}
			check(v.t, json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data: ")), &u))
			if wanted(u) {
				return u
			}
		}
		v.t.Fatalf("the stream of %s ended before %s: %v", path, what, lines.Err())
		return update{}
	}
}

func showing(words string) func(update) bool {
	return func(u update) bool { return strings.Contains(textOf(u.HTML), words) }
}

type answer struct {
	t       testing.TB
	request string
	status  int
	header  http.Header
	html    string
}

// textOf returns about what a person would read.
func textOf(markup string) string {
	inline := regexp.MustCompile(`</?(a|span)\b[^>]*>`).ReplaceAllString(markup, "")
	return strings.Join(
		strings.Fields(html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(inline, " "))), " ")
}

func (a answer) is(status int) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%s answered %d, want %d:\n%s", a.request, a.status, status, textOf(a.html))
	}
	return a
}

func (a answer) says(phrases ...string) answer {
	a.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(textOf(a.html), phrase) {
			a.t.Errorf("%s does not say %q:\n%s", a.request, phrase, textOf(a.html))
		}
	}
	return a
}

// lacks looks in all of the markup.
func (a answer) lacks(phrases ...string) answer {
	a.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(a.html, phrase) {
			a.t.Errorf("%s holds %q:\n%s", a.request, phrase, textOf(a.html))
		}
	}
	return a
}

func (a answer) leadsTo(location string) answer {
	a.t.Helper()
	if got := a.is(http.StatusSeeOther).header.Get("Location"); got != location {
		a.t.Errorf("%s leads to %q, want %q", a.request, got, location)
	}
	return a
}

// find returns the first group of a pattern in the markup.
func (a answer) find(pattern string) string {
	a.t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(a.html)
	if found == nil {
		a.t.Fatalf("%s has no %s:\n%s", a.request, pattern, a.html)
	}
	return html.UnescapeString(found[1])
}
