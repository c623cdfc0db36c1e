//go:build compose || k8s

package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
)

// browser keeps cookies, and trusts the installation's authority alone.
func (in *installation) browser(t *testing.T, certificates ...tls.Certificate) *http.Client {
	t.Helper()
	jar, err := cookiejar.New(nil)
	check(t, err)
	cas := x509.NewCertPool()
	cas.AppendCertsFromPEM([]byte(in.ca))
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: cas, Certificates: certificates}, ForceAttemptHTTP2: true,
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Jar: jar, Transport: transport, Timeout: patience}
}

// checkConsole checks that the console shows the quickstart to the holder of a token, and to no one else.
func checkConsole(t *testing.T, browser *http.Client, base, token string) {
	t.Helper()
	const list, database = "/resources", "orders"
	page, err := visit(browser, base+list, nil)
	check(t, err)
	if strings.Contains(page, database) || !strings.Contains(page, "Sign in") {
		t.Errorf("a stranger sees:\n%s", page)
	}
	page, err = visit(browser, base+"/signin", url.Values{"token": {token}, "next": {list + "?q=order"}})
	check(t, err)
	if !strings.Contains(page, database) {
		t.Errorf("after signing in, the page is:\n%s", page)
	}
}

// visit returns the page that an address leads to. It sends the form, if there is one.
func visit(browser *http.Client, address string, form url.Values) (page string, err error) {
	var response *http.Response
	if form == nil {
		response, err = browser.Get(address)
	} else {
		response, err = browser.PostForm(address, form)
	}
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	return readAnswer(response)
}

// readAnswer returns the body of a successful response.
func readAnswer(response *http.Response) (string, error) {
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s\n%s", response.Request.URL, response.Status, text)
	}
	return string(text), err
}
