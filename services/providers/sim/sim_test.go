package sim_test

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/platform/rpc"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/sim"
)

type rig struct {
	t      testing.TB
	client pb.ProviderServiceClient
	scope  *pb.Scope
}

func serve(t testing.TB, journal string) *rig {
	return serveWith(t, sim.Options{Journal: journal})
}

func serveWith(t testing.TB, options sim.Options) *rig {
	listener := bufconn.Listen(1 << 20)
	stopped := make(chan error)
	p := must(sim.New(options))
	go func() { stopped <- provider.Serve(t.Context(), listener, p, provider.ServeOptions{Token: "token"}) }()
	conn := must(rpc.Dial("passthrough:///memory", "token",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) })))
	t.Cleanup(func() {
		_ = conn.Close()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return &rig{
		t, pb.NewProviderServiceClient(conn), &pb.Scope{ApiVersion: "sim.setpoint.dev/v1", Kind: "Widget", Config: "{}"},
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func widget(name, spec string, removed ...string) *pb.Resource {
	return &pb.Resource{Uid: "uid-" + name, ExternalName: name, ForProvider: spec, Removed: removed}
}

func (r *rig) result(w *pb.Resource) *pb.ObserveResult {
	return must(must(r.client.Observe(r.t.Context(), &pb.ObserveRequest{
		Scope: r.scope, Resources: []*pb.Resource{w},
	})).Recv()).GetResults()[0]
}

func (r *rig) observe(w *pb.Resource) *pb.Observation { return r.result(w).GetObservation() }

func (r *rig) write(verb string, w *pb.Resource) *pb.Operation {
	return r.writeAfter(r.observe(w), verb, w)
}

func (r *rig) writeAfter(seen *pb.Observation, verb string, w *pb.Resource) *pb.Operation {
	ctx := r.t.Context()
	m := []*pb.Mutation{
		{
			Resource: w, OperationId: rand.Text(), Target: seen.GetTarget(),
			Incarnation: seen.GetIncarnation(), Differences: seen.GetDifferences(),
		},
	}
	switch verb {
	case "create":
		return must(must(r.client.Create(ctx, &pb.CreateRequest{Scope: r.scope, Mutations: m})).
			Recv()).GetResults()[0].GetOperation()
	case "update":
		return must(must(r.client.Update(ctx, &pb.UpdateRequest{Scope: r.scope, Mutations: m})).
			Recv()).GetResults()[0].GetOperation()
	default:
		return must(must(r.client.Delete(ctx, &pb.DeleteRequest{Scope: r.scope, Mutations: m})).
			Recv()).GetResults()[0].GetOperation()
	}
}

func TestOneUpdateClosesEveryDifference(t *testing.T) {
	r := serve(t, "")
	for i, c := range []struct{ spec, removed, want string }{
		{`{"data":{"n":9007199254740992}}`, "", `{"n":9007199254740992,"o":{"a":1,"b":2}}`},
		{`{"data":{"o":{"a":1}}}`, "data.n data.o.b", `{"o":{"a":1}}`},
		{`{"data":{"o":[null]}}`, "data.o.a data.o.b", `{"n":9007199254740993,"o":[null]}`},
		{`{"data":{}}`, "data.o.a data.o.b", `{"n":9007199254740993}`},
		{`{}`, "data.n data.o", `{}`},
		{`{}`, "data", `{}`},
	} {
		name := strconv.Itoa(i)
		r.write("create", widget(name, `{"data":{"n":9007199254740993,"o":{"a":1,"b":2}}}`))
		edited := widget(name, c.spec, strings.Fields(c.removed)...)
		if len(r.observe(edited).GetDifferences()) == 0 {
			t.Errorf("%v shows no difference", c)
		}
		r.write("update", edited)
		if got := r.observe(edited); got.GetAtProvider() != `{"data":`+c.want+`,"name":"`+name+`"}` ||
			len(got.GetDifferences()) > 0 {
			t.Errorf("%v left %v", c, got)
		}
	}
}

func TestTheJournalRecordsEveryWriteAndSurvivesAKill(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	r := serve(t, path)
	a := widget("a", `{"data":{"n":9007199254740993}}`)
	b := widget("b", `{}`)
	r.write("create", b)
	r.write("create", widget("a", `{}`))
	if op := r.write("create", a); !strings.Contains(op.GetError().GetMessage(), "already exists") {
		t.Errorf("a second create gave %v", op)
	}
	r.write("update", a)
	r.write("delete", b)
	r.write("delete", b)
	const want = `{"op":"create","target":"sim","name":"b","uid":"uid-b","data":{}}
{"op":"create","target":"sim","name":"a","uid":"uid-a","data":{}}
{"op":"refused","target":"sim","name":"a","uid":"uid-a","data":{"n":9007199254740993}}
{"op":"update","target":"sim","name":"a","uid":"uid-a","data":{"n":9007199254740993}}
{"op":"delete","target":"sim","name":"b","uid":"uid-b","data":{}}
`
	if got := string(must(os.ReadFile(path))); got != want {
		t.Fatalf("the journal is:\n%s", got)
	}

	if err := os.WriteFile(path, []byte(want+`{"op":"delete","target":"sim","na`), 0o600); err != nil {
		t.Fatal(err)
	}
	again := serve(t, path)
	if !proto.Equal(again.observe(a), r.observe(a)) || again.observe(b).GetExists() {
		t.Errorf("after a restart: %v and %v", again.observe(a), again.observe(b))
	}
	again.write("create", b)
	if got := serve(t, path).observe(b); got.GetIncarnation() != "3" {
		t.Errorf("a write after the torn line came back as %v", got)
	}
}

func TestAFileThatIsNoJournalIsLeftAlone(t *testing.T) {
	for _, text := range []string{"my notes", "my\nnotes\n"} {
		path := filepath.Join(t.TempDir(), "notes")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := sim.New(sim.Options{Journal: path}); err == nil || string(must(os.ReadFile(path))) != text {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestWidgetsAreToldApartByTargetAndIncarnation(t *testing.T) {
	r := serve(t, "")
	w := widget("a", `{}`)
	r.write("create", w)
	first := r.observe(w)
	r.write("delete", w)
	r.write("create", w)
	for _, verb := range []string{"update", "delete"} {
		if op := r.writeAfter(first, verb, w); op.GetError() == nil {
			t.Errorf("a stale %s gave %v", verb, op)
		}
	}
	r.scope.Config = `{"target":"other"}`
	if got := r.observe(w); got.GetExists() || got.GetTarget() != "other" {
		t.Errorf("in another target: %v", got)
	}
}

func TestFailuresComeAsAsked(t *testing.T) {
	r := serve(t, "")
	twice := widget("a", `{"password":"hunter2","fail":{"on":"create","message":"quota","times":2,"echoPassword":true}}`)
	for range 2 {
		if got := r.write("create", twice).GetError(); got.GetMessage() != "quota (password [redacted])" ||
			got.GetClass() != pb.ErrorClass_ERROR_CLASS_RETRY {
			t.Errorf("got %v", got)
		}
	}
	if op := r.write("create", twice); op.GetDone() == nil {
		t.Errorf("the third create gave %v", op)
	}
	unobservable := widget("a", `{"fail":{"on":"observe","class":"terminal"}}`)
	if got := r.result(unobservable); got.GetError().GetClass() != pb.ErrorClass_ERROR_CLASS_TERMINAL {
		t.Errorf("got %v", got)
	}
	lost := widget("b", `{"fail":{"on":"create","class":"unknown"}}`)
	if op := r.write("create", lost); op.GetError().GetClass() != pb.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN ||
		!r.observe(lost).GetExists() {
		t.Errorf("a lost answer: %v, and then %v", op, r.observe(lost))
	}
}

func TestASlowWidgetAppearsAndThenBecomesAvailable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, "")
		w := widget("a", `{"latency":"5s","readyAfter":"10s"}`)
		if op := r.write("create", w); op.GetRunning() == nil || r.observe(w).GetExists() {
			t.Errorf("got %v", op)
		}
		for _, want := range []pb.Availability{
			pb.Availability_AVAILABILITY_CREATING, pb.Availability_AVAILABILITY_AVAILABLE,
		} {
			time.Sleep(10 * time.Second)
			if got := r.observe(w); got.GetAvailability() != want {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	})
}

// BenchmarkFirstPass measures two observations and a create, in batches of 50.
func BenchmarkFirstPass(b *testing.B) {
	const batch = 50
	r := serve(b, "")
	for done := 0; done < b.N; done += batch {
		observe := &pb.ObserveRequest{Scope: r.scope}
		create := &pb.CreateRequest{Scope: r.scope}
		for i := range batch {
			w := widget(strconv.Itoa(done+i), `{"data":{"colour":"blue","serial":9007199254740993}}`)
			observe.Resources = append(observe.Resources, w)
			create.Mutations = append(create.Mutations, &pb.Mutation{Resource: w, OperationId: w.GetUid(), Target: "sim"})
		}
		drain(must(r.client.Observe(b.Context(), observe)))
		drain(must(r.client.Create(b.Context(), create)))
		drain(must(r.client.Observe(b.Context(), observe)))
	}
}

func drain[T any](stream grpc.ServerStreamingClient[T]) {
	for {
		if _, err := stream.Recv(); err != nil {
			return
		}
	}
}
