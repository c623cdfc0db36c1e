//go:build terraform && aws

package terraform_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/setpoint/setpoint/test/e2e"
)

// moto is the AWS emulator. The tests call it directly, and plugins call it through a proxy that records their writes.
type moto struct {
	sp          *e2e.Setpoint
	url, viaURL string

	mu     sync.Mutex
	writes []string
}

var readAction = regexp.MustCompile(`^(Describe|Get|List)`)

// newMoto empties the emulator.
func newMoto(sp *e2e.Setpoint) *moto {
	sp.T.Helper()
	address, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	sp.Must(err)
	if !net.ParseIP(address.Hostname()).IsLoopback() {
		sp.T.Fatalf("AWS_ENDPOINT_URL is %q; it must be moto's, on a loopback address", address)
	}
	m := &moto{sp: sp, url: address.String()}
	proxy := httputil.NewSingleHostReverseProxy(address)
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		form, _ := url.ParseQuery(string(body))
		_, target, _ := strings.Cut(request.Header.Get("X-Amz-Target"), ".")
		if action := form.Get("Action") + target; request.Method != http.MethodGet &&
			request.Method != http.MethodHead && !readAction.MatchString(action) {
			m.mu.Lock()
			m.writes = append(m.writes, e2e.Pick(action != "", action, request.Method+" "+request.URL.RequestURI()))
			m.mu.Unlock()
		}
		proxy.ServeHTTP(response, request)
	}))
	sp.T.Cleanup(server.Close)
	m.viaURL = server.URL
	m.ask("moto", http.MethodPost, "/moto-api/reset", "")
	return m
}

func (m *moto) written() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.writes)
}

// ask sends a request to a service. Moto checks no signature, and reads only the region and the service from it.
func (m *moto) ask(service, method, path, body string, headers ...string) string {
	m.sp.T.Helper()
	request, err := http.NewRequestWithContext(m.sp.T.Context(), method, m.url+path, strings.NewReader(body))
	m.sp.Must(err)
	service, region, _ := strings.Cut(service, "@")
	if service != "moto" {
		request.Header.Set("Authorization",
			fmt.Sprintf("AWS4-HMAC-SHA256 Credential=test/20260101/%s/%s/aws4_request, SignedHeaders=host, Signature=0",
				e2e.Pick(region != "", region, "us-east-1"), service))
	}
	request.Header.Set("Content-Type", e2e.Pick(service == "s3", "application/xml", "application/x-www-form-urlencoded"))
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultClient.Do(request)
	m.sp.Must(err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	m.sp.Must(err)
	return string(text)
}

// query calls an action of a service such as ec2, and returns the text of the answer's elements that have a name.
func (m *moto) query(service, action, element string) string {
	m.sp.T.Helper()
	return elements(m.ask(service, http.MethodPost, "/", "Action="+action), element)
}

func elements(document, name string) string {
	var texts []string
	for _, match := range regexp.MustCompile("<"+name+">([^<]*)<").FindAllStringSubmatch(document, -1) {
		texts = append(texts, match[1])
	}
	return strings.Join(texts, " ")
}

func (m *moto) tag(bucket string) func() string {
	return func() string { return elements(m.ask("s3", http.MethodGet, "/"+bucket+"?tagging", ""), "Value") }
}

func (m *moto) setTag(bucket, value string) {
	m.ask("s3", http.MethodPut, "/"+bucket+"?tagging",
		"<Tagging><TagSet><Tag><Key>env</Key><Value>"+value+"</Value></Tag></TagSet></Tagging>")
}

func (m *moto) endpoints() string {
	var members []string
	for service := range strings.FieldsSeq(
		"s3 iam rds ec2 sts sqs sns events cloudwatch logs ssm secretsmanager route53 ecr ecs elbv2 dynamodb lambda " +
			"autoscaling appautoscaling efs elb wafv2 kms ses cognitoidp iot") {
		members = append(members, fmt.Sprintf("%q: %q", service, m.viaURL))
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func (m *moto) config(more string) string {
	return e2e.Secret("aws", "dummy-aws-key") + bridged("aws", "ProviderConfig", "default",
		"accessKey: {$from: secret/aws, key: password}, secretKey: {$from: secret/aws, key: password}, "+
			"s3UsePathStyle: true, endpoints: "+m.endpoints()+", "+more)
}

// call sends an action to a service that speaks JSON. The target is like DynamoDB_20120810.DescribeTable.
func (m *moto) call(service, target, body string) string {
	m.sp.T.Helper()
	return m.ask(service, http.MethodPost, "/", body, "X-Amz-Target", target, "Content-Type", "application/x-amz-json-1.0")
}
