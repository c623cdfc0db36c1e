package provider_test

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/internal/platform/rpc"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/monitoring"
	"github.com/setpoint/setpoint/libs/provider"
)

// These variables make the test binary run as the example provider.
const (
	asExample      = "PROVIDER_TEST_RUN_EXAMPLE"
	withMonitoring = "PROVIDER_TEST_MONITORING"
)

func TestMain(m *testing.M) {
	if os.Getenv(withMonitoring) != "" {
		provider.Main(must(newNotes()), monitoring.Enable)
		return
	}
	if os.Getenv(asExample) != "" {
		Example()
		return
	}
	goleak.VerifyTestMain(m)
}

func listen(t *testing.T) net.Listener {
	return must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
}

func TestOnlyProbesNeedNoToken(t *testing.T) {
	listener := listen(t)
	health := listen(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error)
	go func() {
		stopped <- provider.Serve(ctx, listener, must(newNotes()), provider.ServeOptions{Token: "token", Health: health})
	}()
	for token, want := range map[string]codes.Code{
		"": codes.Unauthenticated, "wrong": codes.Unauthenticated, "token": codes.OK,
	} {
		conn := must(rpc.Dial(listener.Addr().String(), token))
		client := pb.NewProviderServiceClient(conn)
		_, unary := client.Describe(ctx, &pb.DescribeRequest{})
		_, streamed := must(client.Observe(ctx, &pb.ObserveRequest{Resources: []*pb.Resource{{}}})).Recv()
		_, probe := healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{})
		if status.Code(unary) != want || status.Code(streamed) != want || probe != nil {
			t.Errorf("with the token %q: %v, %v, %v", token, unary, streamed, probe)
		}
		_ = conn.Close()
	}
	for _, path := range []string{"/healthz", "/readyz"} {
		response, err := http.DefaultClient.Do(
			must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+health.Addr().String()+path, nil)))
		if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
			t.Errorf("%s: %v, %v", path, response, err)
		}
	}
	stop()
	if err := <-stopped; err != nil {
		t.Error(err)
	}
}

func TestServeReturnsWhenItsListenerFails(t *testing.T) {
	listener := listen(t)
	_ = listener.Close()
	if provider.Serve(t.Context(), listener, must(newNotes()), provider.ServeOptions{Token: "token"}) == nil {
		t.Error("it returned nil")
	}
}

func example(t *testing.T, token string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), args...)
	cmd.Env = []string{asExample + "=1", "SETPOINT_PROVIDER_TOKEN=" + token}
	return cmd
}

func TestMainNeedsAToken(t *testing.T) {
	if out, err := example(t, "").CombinedOutput(); err == nil || !strings.Contains(string(out), "--provider-token") {
		t.Errorf("got %v: %s", err, out)
	}
}

func TestTheExampleWorksAsAProgram(t *testing.T) {
	cmd := example(t, "token", "--listen", "127.0.0.1:0", "--health-listen", "127.0.0.1:0")
	log := bufio.NewReader(must(cmd.StderrPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var listening struct{ Address, Health string }
	if err := json.Unmarshal(must(log.ReadBytes('\n')), &listening); err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(
		must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+listening.Health+"/readyz", nil)))
	if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
		t.Errorf("the health address in the log, %q: %v, %v", listening.Health, response, err)
	}
	conn := must(rpc.Dial(listening.Address, "token"))
	defer func() { _ = conn.Close() }()

	folder := t.TempDir()
	r := &rig{t: t, client: pb.NewProviderServiceClient(conn), scope: &pb.Scope{
		ApiVersion: "notes.example.com/v1", Kind: "Note", Config: string(must(json.Marshal(Config{folder}))),
	}}
	note := resource("todo")
	note.ForProvider = `{"text":"milk"}`
	m := mutationOf(note)
	m.Target = r.observe(note)[0].GetObservation().GetTarget()
	if op := r.create(m)[0]; op.GetDone() == nil || string(must(os.ReadFile(filepath.Join(folder, "todo")))) != "milk" {
		t.Errorf("got %v", op)
	}
	note.ForProvider = `{}`
	note.Removed = []string{"text"}
	if got := r.observe(note)[0].GetObservation().GetDifferences(); len(got) != 1 || got[0].GetDesired() != `""` {
		t.Errorf("a removed text differs by %v", got)
	}

	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}

func TestTheDocsShowTheExampleThatIsCompiled(t *testing.T) {
	source := string(must(os.ReadFile("example_test.go"))) + string(must(os.ReadFile("conformance_test.go")))
	for _, rest := range strings.Split(string(must(os.ReadFile("../../docs/guides/providers.md"))), "```go\n")[1:] {
		if code, _, _ := strings.Cut(rest, "```"); !strings.Contains(source, code) {
			t.Errorf("no compiled file has:\n%s", code)
		}
	}
}

func TestAnIncompleteKindIsRefusedAtOnce(t *testing.T) {
	for words, spoil := range map[string]func(*rig){
		"group/version": func(r *rig) { r.kind.APIVersion = "v1" },
		"FoundBy":       func(r *rig) { r.kind.Traits.FoundBy = 0 },
		"Observe":       func(r *rig) { r.kind.Observe = nil },
		"Delete":        func(r *rig) { r.kind.Delete = nil },
	} {
		r := newRig(t)
		spoil(r)
		if _, err := r.provider(); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("without %s: %v", words, err)
		}
	}
	_, err := provider.New(provider.Definition[Config, Folder]{
		Connect: func(context.Context, Config) (Folder, error) { return Folder{}, nil },
		Kinds:   []provider.AnyKind[Folder]{provider.Kind[Folder, gadgetSpec, gadgetSpec]{}},
	})
	if err == nil || !strings.Contains(err.Error(), "status is public") {
		t.Errorf("with a secret in its status: %v", err)
	}
}
