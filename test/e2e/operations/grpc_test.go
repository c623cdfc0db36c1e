package operations_test

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

const api = "setpoint.api.v1.ResourceService"

func grpcurl(sp *e2e.Setpoint, token string, args ...string) *exec.Cmd {
	sp.T.Helper()
	path, err := exec.LookPath("grpcurl")
	if err != nil {
		if path, err = exec.LookPath("../../../.tools/bin/grpcurl"); err != nil {
			sp.T.Fatal("grpcurl is not installed; make test installs it")
		}
	}
	flags := []string{"-plaintext", "-max-time", fmt.Sprint(e2e.Patience.Seconds())}
	if token != "" {
		flags = append(flags, "-H", "authorization: Bearer "+token)
	}
	return exec.CommandContext(sp.T.Context(), path, append(flags, args...)...)
}

func callAPI(sp *e2e.Setpoint, token string, args ...string) string {
	sp.T.Helper()
	out, _ := grpcurl(sp, token, args...).CombinedOutput() // A failure shows in the output.
	return string(out)
}

func TestGrpcurlWorksThroughReflection(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	address := sp.State.Address
	sp.Mentions(callAPI(sp, sp.AdminToken, address, "list"), api, "grpc.health.v1.Health")

	watch := grpcurl(sp, sp.AdminToken, "-d",
		fmt.Sprintf(`{"selector": {"kind": "widgets"}, "cursor": %q}`, sp.Revision()), address, api+"/Watch")
	stream, err := watch.StdoutPipe()
	sp.Must(err)
	sp.Must(watch.Start())
	defer func() {
		_ = watch.Process.Kill()
		_ = watch.Wait()
	}()

	const request = `{"resources": [{"apiVersion": "sim.setpoint.dev/v1", "kind": "Widget", "metadata": {"name": "curled"},
		"spec": "{\"forProvider\": {\"data\": {\"n\": 9007199254740993}}}"}]}`
	sp.Mentions(callAPI(sp, sp.AdminToken, "-d", request, address, api+"/Apply"), "OUTCOME_CREATED")
	var watched string
	for lines := bufio.NewScanner(stream); !strings.Contains(watched, "Available") && lines.Scan(); {
		watched += lines.Text()
	}
	sp.Mentions(watched, "CHANGE_TYPE_ADDED", "CHANGE_TYPE_MODIFIED", "curled", "Available")
	sp.Mentions(callAPI(sp, sp.AdminToken, "-d", `{"selector": {"kind": "Widget"}}`, address, api+"/List"),
		"curled", "9007199254740993")
	sp.Equal("the writes", sp.SimWrites("curled"), `create {"n":9007199254740993}`)

	sp.Mentions(callAPI(sp, sp.AdminToken, "-d", strings.Replace(request, `\"data`, `\"dta`, 1), address, api+"/Apply"),
		"InvalidArgument", "google.rpc.BadRequest", "resources[0].spec.forProvider.dta", "did you mean data?")
}

func TestEveryCallNeedsItsToken(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	adapter := sp.AddProvider("sim")
	for _, token := range []string{"", "a-wrong-token", sp.ProviderToken} {
		sp.Mentions(callAPI(sp, token, sp.State.Address, api+"/List"), "Unauthenticated")
		c, err := client.New(sp.State.Address, token)
		sp.Must(err)
		if _, err := c.List(t.Context(), &apiv1.ListRequest{}); status.Code(err) != codes.Unauthenticated {
			t.Errorf("a list with the token %q: %v, want UNAUTHENTICATED", token, err)
		}
		sp.Must(c.Close())
	}
	sp.Mentions(callAPI(sp, sp.WorkerToken, sp.State.Address, api+"/List"), "PermissionDenied")
	sp.Mentions(callAPI(sp, sp.AdminToken, sp.State.Address, "setpoint.worker.v1.WorkService/Claim"), "PermissionDenied")

	const describe = "setpoint.provider.v1.ProviderService/Describe"
	sp.Mentions(callAPI(sp, sp.ProviderToken, adapter.Address, describe), "Widget")
	for _, token := range []string{"", sp.AdminToken} {
		sp.Mentions(callAPI(sp, token, adapter.Address, describe), "Unauthenticated")
	}
}

func TestOneOfTwoWritersIsAborted(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	replica, err := sp.StartState(t.Context())
	sp.Must(err)
	second, err := client.New(replica.Address, sp.AdminToken)
	sp.Must(err)
	defer func() { _ = second.Close() }()
	sp.Apply(e2e.Widget("shared", "forProvider: {}"), "--wait")

	for round := range 20 {
		var writers sync.WaitGroup
		read := sp.Get("widget/shared")
		results := make([]error, 2)
		for i, c := range []*client.Client{sp.Client, second} {
			r := proto.CloneOf(read)
			r.Metadata.Labels = map[string]string{"writer": fmt.Sprint(round, "-", i)}
			writers.Go(func() { _, results[i] = c.Apply(t.Context(), &apiv1.ApplyRequest{Resources: []*apiv1.Resource{r}}) })
		}
		writers.Wait()
		winner := slices.Index(results, nil)
		if winner < 0 || status.Code(results[1-winner]) != codes.Aborted ||
			!errors.Is(results[1-winner], client.ErrConflict) {
			t.Fatalf("the writers got %v, want one to work and one ABORTED", results)
		}
		sp.Equal("the label", sp.Get("widget/shared").GetMetadata().GetLabels()["writer"], fmt.Sprint(round, "-", winner))
	}
}

func TestProbesFollowWhatAServiceNeeds(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	for _, p := range sp.Processes {
		if live, ready := p.Probe(t.Context(), "/healthz"), p.Probe(t.Context(), "/readyz"); live != http.StatusOK ||
			ready != http.StatusOK {
			t.Errorf("%s: /healthz is %d and /readyz is %d", p.LogFile, live, ready)
		}
	}
	probes := func(p int) func() string {
		return func() string {
			return fmt.Sprint(sp.Processes[p].Probe(t.Context(), "/healthz"), sp.Processes[p].Probe(t.Context(), "/readyz"))
		}
	}
	// Without the bus a worker can do nothing, but writes go on.
	sp.NATS.Stop()
	sp.Eventually("a worker's probes", "200 503", probes(1))
	sp.Equal("the state service's probes", probes(0)(), "200 200")
	sp.Apply(e2e.Widget("meanwhile", "forProvider: {data: {}}"))

	sp.Must(sp.StartNATS(t.Context(), "nats"))
	sp.Eventually("a worker's probes", "200 200", probes(1))
	sp.Eventually("the writes", "create {}", func() string { return sp.SimWrites("meanwhile") })
}
