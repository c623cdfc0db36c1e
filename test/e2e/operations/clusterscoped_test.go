package operations_test

import (
	"context"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

const cloudVersion = "cloud.example/v1"

// clusterScopedProvider has a ProviderConfig that may also be written as a ClusterProviderConfig.
type clusterScopedProvider struct {
	providerv1.UnimplementedProviderServiceServer
}

func (clusterScopedProvider) Describe(
	context.Context, *providerv1.DescribeRequest,
) (*providerv1.DescribeResponse, error) {
	const schema = `{"type":"object","properties":{"host":{"type":"string"}}}`
	return &providerv1.DescribeResponse{
		Kinds: []*providerv1.Kind{{
			ApiVersion: cloudVersion, Kind: "Net", ForProviderSchema: schema, Config: cloudVersion,
			Traits: &providerv1.Traits{FoundBy: providerv1.FoundBy_FOUND_BY_NAME},
		}},
		Configs: []*providerv1.Config{{
			ApiVersion: cloudVersion, Schema: schema,
			Spellings: &providerv1.Spellings{Names: []*providerv1.OtherName{
				{ApiVersion: cloudVersion, Kind: "ClusterProviderConfig", ClusterScoped: true},
			}},
		}},
	}, nil
}

func TestCommandsFindAClusterProviderConfigFromAnyNamespace(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	sp.Must(err)
	server := grpc.NewServer()
	providerv1.RegisterProviderServiceServer(server, clusterScopedProvider{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	sp.Must(sp.Register(t.Context(), "cloud", listener.Addr().String()))

	file := e2e.Manifest(cloudVersion, "ClusterProviderConfig", "default", "host: cluster")
	mixed := file + e2e.Manifest(cloudVersion, "ClusterProviderConfig", "other, namespace: team", "host: other")
	sp.Apply(e2e.Manifest(cloudVersion, "ProviderConfig", "default", "host: namesake"))
	sp.Apply(mixed, "--wait")
	for _, c := range []struct{ command, want string }{
		{"wait --for=condition=Ready -f -", "other condition met"},
		{"wait --for=condition=Ready clusterproviderconfig/default -n team", "default condition met"},
		{"get -f - -o yaml", "host: cluster"},
		{"describe -f -", "host: cluster"},
		{`patch clusterproviderconfig/default -p {"spec":{"host":"patched"}}`, "patched"},
		{"history clusterproviderconfig/default", `"cluster" -> "patched"`},
		{"label -f - a=b", "other labeled"},
		{"get clusterproviderconfig -l a=b -o name", "/default"},
		{"tree clusterproviderconfig/other", "Available"},
		{"audit clusterproviderconfig/default", "setpoint-system"},
	} {
		sp.Mentions(sp.RunWithInput(mixed, strings.Fields(c.command)...), c.want)
	}
	sp.RunWithInput(file, "wait", "--for=condition=Ready", "-f", "-")
	sp.Mentions(sp.RunFailing(mixed, "wait", "--for=delete", "-f", "-", "--timeout", "0"), "0 of 2 deleted")
	for _, name := range []string{"clusterproviderconfig/other", "providerconfig.cloud/other"} {
		sp.Mentions(sp.RunFailing("", "move", name, "renamed", "-n", "setpoint-system", "--to-namespace", "team"),
			"cluster-scoped")
	}

	sp.RunWithInput(mixed, "delete", "-f", "-")
	sp.RunWithInput(mixed, "wait", "--for=delete", "-f", "-")
	sp.Equal("what is left", sp.Run("get", "providerconfig.cloud", "-A", "-o", "jsonpath={.items[*].spec.host}"),
		"namesake")
}
