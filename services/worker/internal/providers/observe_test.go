package providers

import (
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/setpoint/setpoint/internal/platform/secure"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// cannedProvider answers with the observation that is listed under the resource's name.
type cannedProvider struct {
	providerv1.UnimplementedProviderServiceServer
	answers map[string]*providerv1.Observation
}

func (p cannedProvider) Observe(
	request *providerv1.ObserveRequest, stream providerv1.ProviderService_ObserveServer,
) error {
	answer := &providerv1.ObserveResult_Observation{Observation: p.answers[request.GetResources()[0].GetName()]}
	return stream.Send(&providerv1.ObserveResponse{Results: []*providerv1.ObserveResult{{Result: answer}}})
}

func TestAMalformedObservationIsAFailure(t *testing.T) {
	answers := map[string]*providerv1.Observation{
		"absent":  {Target: "here"},
		"present": {Target: "here", Exists: true, AtProvider: `{"size": 1}`},
		"spaced":  {Target: "here", Exists: true, AtProvider: "\r\n\t {}"},
		"null":    {Target: "here", Exists: true, AtProvider: "null"},
		"empty":   {},
		"list":    {Target: "here", Exists: true, Stamp: "another uid", AtProvider: `[1]`},
		"text":    {Target: "here", Exists: true, Stamp: "another uid", AtProvider: `"{}"`},
		"garbled": {Target: "here", Exists: true, Stamp: "another uid", AtProvider: `{"size":`},
	}
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	providerv1.RegisterProviderServiceServer(server, cannedProvider{answers: answers})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	pool := NewPool(t.Context(), "token", must(secure.Settings{}.Load(nil)))
	defer pool.Close()

	const noObject = "atProvider is not a JSON object"
	problems := map[string]string{"empty": "names no target", "garbled": noObject, "list": noObject, "text": noObject}
	for name := range answers {
		got := pool.Observe(Scope{address: listener.Addr().String()}, &providerv1.Resource{Name: name})
		problem := problems[name]
		if (got.Observation == nil) != (problem != "") || !strings.Contains(got.Error.GetMessage(), problem) {
			t.Errorf("%s: got %v, and want the error %q", name, got, problem)
		}
	}
}
