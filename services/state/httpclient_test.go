package state_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tidwall/gjson"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/services/state/internal/transport/plainjson"
)

// httpClient calls the HTTP API, and checks each call and its answer against the server's OpenAPI document.
type httpClient struct {
	p        *controlPlane
	token    string
	client   *http.Client
	document *openapi3.T
}

func (p *controlPlane) overHTTP() httpClient {
	p.t.Helper()
	c := httpClient{p: p, token: adminToken, client: &http.Client{Transport: &http.Transport{}}}
	p.t.Cleanup(c.client.CloseIdleConnections)
	text, err := io.ReadAll(c.open("GET /openapi.json", "").body)
	check(p.t, err)
	c.document, err = openapi3.NewLoader().LoadFromData(text)
	check(p.t, err)
	return c
}

func (c httpClient) withToken(secret string) httpClient {
	c.token = secret
	return c
}

// answer is a response whose body has yet to be read.
type answer struct {
	t      *testing.T
	status int
	body   *bufio.Reader
	schema *openapi3.Schema
	close  func() error
}

// open sends a request such as "GET /v1/widgets". Headers alternate between names and values.
func (c httpClient) open(line, body string, headers ...string) answer {
	t := c.p.t
	t.Helper()
	method, target, _ := strings.Cut(line, " ")
	url := "http://" + c.p.config.HTTP.Addr().String() + target
	request, err := http.NewRequestWithContext(c.p.ctx, method, url, strings.NewReader(body))
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+c.token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.client.Do(request)
	check(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	a := answer{t: t, status: response.StatusCode, body: bufio.NewReader(response.Body), close: response.Body.Close}
	if c.document == nil {
		return a
	}
	operation := c.operation(method, request.URL.Path)
	for name := range request.URL.Query() {
		if operation.Parameters.GetByInAndName("query", name) == nil {
			t.Errorf("%s: the parameter %s is not described", line, name)
		}
	}
	described := operation.Responses.Status(a.status)
	if described == nil {
		described = operation.Responses.Default()
	}
	a.schema = described.Value.Content[response.Header.Get("Content-Type")].Schema.Value
	return a
}

func (c httpClient) operation(method, path string) *openapi3.Operation {
	c.p.t.Helper()
	item := c.document.Paths.Value(path)
	for template, other := range c.document.Paths.Map() {
		if item == nil && strings.Contains(template, "{") &&
			regexp.MustCompile("^"+regexp.MustCompile(`{\w+}`).ReplaceAllString(template, "[^/]+")+"$").MatchString(path) {
			item = other
		}
	}
	if item == nil || item.GetOperation(method) == nil {
		c.p.t.Fatalf("%s %s is not described", method, path)
	}
	return item.GetOperation(method)
}

// next returns the body, or the next line of a stream.
func (a answer) next() gjson.Result {
	a.t.Helper()
	line, err := a.body.ReadString('\n')
	check(a.t, err)
	var value any
	check(a.t, json.Unmarshal([]byte(line), &value))
	check(a.t, a.schema.VisitJSON(value))
	return gjson.Parse(line)
}

// expect sends a request, checks the status, and returns the body.
func (c httpClient) expect(status int, line, body string, headers ...string) gjson.Result {
	c.p.t.Helper()
	a := c.open(line, body, headers...)
	got := a.next()
	if a.status != status {
		c.p.t.Fatalf("%s: got %d, want %d: %s", line, a.status, status, got.Raw)
	}
	return got
}

// call calls a method at the path that the document gives it, and returns the error as gRPC would.
func (c httpClient) call(method string, request proto.Message) error {
	c.p.t.Helper()
	body, err := plainjson.Marshal(request)
	check(c.p.t, err)
	for path, item := range c.document.Paths.Map() {
		if item.Post == nil || item.Post.OperationID != method {
			continue
		}
		a := c.open("POST "+path, string(body))
		failure := a.next().Get("error")
		check(c.p.t, a.close())
		if a.status == http.StatusOK {
			return nil
		}
		s := grpcstatus.New(codes.Code(code.Code_value[failure.Get("code").Str]), failure.Get("message").Str)
		s, err := s.WithDetails(&errdetails.ErrorInfo{Domain: "setpoint.dev", Reason: failure.Get("reason").Str})
		check(c.p.t, err)
		return s.Err()
	}
	c.p.t.Fatalf("%s is not described", method)
	return nil
}
