package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
)

const widgetAPI = "/apis/" + widgetGroup + "/" + widgetVersion

// apiClient calls the API server over connections of its own. It leaves out client-go,
// whose encoding and decoding would take the cores from what is measured.
type apiClient struct {
	http       *http.Client
	url, token string
}

func (c *cluster) connect() *apiClient {
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: c.credentials.roots}, DisableCompression: true}
	return &apiClient{http: &http.Client{Transport: transport}, url: c.url, token: c.credentials.token}
}

// open returns the body of a successful response. Any other status is an error.
func (a *apiClient) open(ctx context.Context, method, path, contentType, body string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := a.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer func() { _ = response.Body.Close() }()
		reason, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reason)
	}
	return response.Body, nil
}

// get decodes the response into result, unless that is nil.
func (a *apiClient) get(ctx context.Context, path string, result any) error {
	body, err := a.open(ctx, http.MethodGet, path, "", "")
	if err != nil {
		return err
	}
	return consume(body, result)
}

func (a *apiClient) post(ctx context.Context, path, contentType, object string) error {
	body, err := a.open(ctx, http.MethodPost, path, contentType, object)
	if err != nil {
		return err
	}
	return consume(body, nil)
}

func consume(body io.ReadCloser, result any) error {
	defer func() { _ = body.Close() }()
	if result != nil {
		return json.NewDecoder(body).Decode(result)
	}
	_, err := io.Copy(io.Discard, body) // A connection is reused only once it is drained.
	return err
}

func (a *apiClient) createNamespace(ctx context.Context, name string) error {
	return a.post(ctx, "/api/v1/namespaces", "application/json",
		fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, name))
}

// createWidget sends the spec of about 300 bytes that Setpoint's side sends.
func (a *apiClient) createWidget(ctx context.Context, namespace string, serial int) error {
	return a.post(ctx, widgetsIn(namespace), "application/json", fmt.Sprintf(
		`{"apiVersion":"%s/%s","kind":"Widget","metadata":{"name":"%s-%d"},"spec":`+
			`{"forProvider":{"data":{"serial":%d,"colour":"blue","replicas":3,`+
			`"tags":{"env":"prod","team":"platform"},"notes":%q}}}}`,
		widgetGroup, widgetVersion, namespace, serial, serial, notes(serial)))
}

func widgetsIn(namespace string) string { return widgetAPI + "/namespaces/" + namespace + "/widgets" }

// notes fills a spec with letters that do not compress.
func notes(serial int) string {
	random, letters := rand.NewPCG(uint64(serial), 0), make([]byte, 180)
	for i := range letters {
		letters[i] = 'a' + byte(random.Uint64()%26)
	}
	return string(letters)
}
