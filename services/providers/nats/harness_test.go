package nats_test

import (
	"crypto/rand"
	"encoding/json"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/platform/rpc"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/nats"
)

const (
	retry    = pb.ErrorClass_ERROR_CLASS_RETRY
	terminal = pb.ErrorClass_ERROR_CLASS_TERMINAL
	unknown  = pb.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN

	stampKey = "setpoint.dev/uid"
)

type object = map[string]any

// rig is a provider with a config, and a client that sees what it has done.
type rig struct {
	t        *testing.T
	provider pb.ProviderServiceClient
	config   object
	node     *node
	js       jetstream.JetStream
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return rigAt(startNode(t, ""))
}

func rigAt(n *node) *rig {
	r := rigWith(n.t, object{"url": n.url()})
	r.node, r.js = n, n.client()
	return r
}

func rigWith(t *testing.T, config object) *rig {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	stopped := make(chan error, 1)
	go func() {
		stopped <- provider.Serve(t.Context(), listener, must(nats.New()), provider.ServeOptions{Token: "token"})
	}()
	conn := must(rpc.Dial(listener.Addr().String(), "token"))
	t.Cleanup(func() {
		_ = conn.Close()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return &rig{t: t, provider: pb.NewProviderServiceClient(conn), config: config}
}

// with returns the same provider with another config.
func (r *rig) with(config object) *rig {
	other := *r
	other.config = config
	return &other
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func expectError(t *testing.T, got *pb.Error, class pb.ErrorClass, words ...string) {
	t.Helper()
	if got.GetClass() != class {
		t.Errorf("got the error %v, want one of %v", got, class)
	}
	for _, word := range words {
		if !strings.Contains(got.GetMessage(), word) {
			t.Errorf("the error %q does not say %q", got.GetMessage(), word)
		}
	}
}

func (r *rig) stream(name string) jetstream.StreamConfig {
	return must(r.js.Stream(r.t.Context(), name)).CachedInfo().Config
}

func (r *rig) consumer(stream, name string) jetstream.ConsumerConfig {
	var info jetstream.ConsumerInfo
	r.api("CONSUMER.INFO."+stream+"."+name, "", &info)
	return info.Config
}

// api is for what the client library cannot say.
func (r *rig) api(endpoint, request string, response any) {
	r.t.Helper()
	answer := must(r.js.Conn().Request("$JS.API."+endpoint, []byte(request), patience)).Data
	if strings.Contains(string(answer), `"err_code"`) {
		r.t.Fatalf("%s: %s", endpoint, answer)
	}
	check(r.t, json.Unmarshal(answer, response))
}

// requests returns the subjects of the JetStream requests that are made during do.
func (r *rig) requests(do func()) (subjects []string) {
	conn := r.js.Conn()
	overheard := must(conn.SubscribeSync("$JS.API.>"))
	check(r.t, conn.Flush())
	do()
	check(r.t, conn.Flush())
	for left, _, _ := overheard.Pending(); left > 0; left-- {
		subjects = append(subjects, strings.TrimPrefix(must(overheard.NextMsg(patience)).Subject, "$JS.API."))
	}
	check(r.t, overheard.Unsubscribe())
	return subjects
}

func (r *rig) scope(kind string) *pb.Scope {
	return &pb.Scope{ApiVersion: "nats.setpoint.dev/v1", Kind: kind, Config: string(must(json.Marshal(r.config)))}
}

func (r *rig) observeAll(kind string, resources ...*pb.Resource) []*pb.ObserveResult {
	stream := must(r.provider.Observe(r.t.Context(), &pb.ObserveRequest{Scope: r.scope(kind), Resources: resources}))
	results := make([]*pb.ObserveResult, len(resources))
	for left := len(results); left > 0; {
		for _, result := range must(stream.Recv()).GetResults() {
			results[result.GetIndex()] = result
			left--
		}
	}
	return results
}

// target is the identity of what the config leads to.
func (r *rig) target() string {
	r.t.Helper()
	return r.thing("Stream", "any", `{}`).observe().GetTarget()
}

// failure is why the config leads nowhere.
func (r *rig) failure() *pb.Error { return r.thing("Stream", "any", `{}`).tryObserve().GetError() }

// thing is one resource, and what a worker would remember of it.
type thing struct {
	*rig
	*pb.Resource
	kind    string
	seen    *pb.Observation
	timeout time.Duration
}

func (r *rig) thing(kind, name, spec string) *thing {
	return &thing{rig: r, kind: kind, timeout: patience, Resource: &pb.Resource{Uid: rand.Text(), ExternalName: name, ForProvider: spec}}
}

func (th *thing) edit(spec string, removed ...string) *thing {
	th.ForProvider, th.Removed = spec, removed
	return th
}

func (th *thing) tryObserve() *pb.ObserveResult { return th.observeAll(th.kind, th.Resource)[0] }

func (th *thing) observe() *pb.Observation {
	th.t.Helper()
	result := th.tryObserve()
	if result.GetError() != nil {
		th.t.Fatalf("observe %s: %v", th.ExternalName, result.GetError())
	}
	th.seen = result.GetObservation()
	return th.seen
}

// observeAgain is observe for a provider that may not yet know that its connection is gone.
func (th *thing) observeAgain() *pb.Observation {
	th.t.Helper()
	eventually(th.t, "an observation", func() bool { return th.tryObserve().GetError() == nil })
	return th.observe()
}

// differing returns the paths that differ, with "!" after those that need a new thing.
func (th *thing) differing() string {
	th.t.Helper()
	var paths []string
	for _, d := range th.observe().GetDifferences() {
		if paths = append(paths, d.GetPath()); d.GetRequiresReplace() {
			paths[len(paths)-1] += "!"
		}
	}
	return strings.Join(paths, " ")
}

// send carries out a mutation that is based on the last observation.
func (th *thing) send(verb string) *pb.Operation {
	ctx, scope := th.t.Context(), th.scope(th.kind)
	m := []*pb.Mutation{{
		Resource: th.Resource, OperationId: rand.Text(), Deadline: timestamppb.New(time.Now().Add(th.timeout)),
		Target: th.seen.GetTarget(), Incarnation: th.seen.GetIncarnation(), Differences: th.seen.GetDifferences(),
	}}
	var results []*pb.MutationResult
	switch verb {
	case "create":
		results = must(must(th.provider.Create(ctx, &pb.CreateRequest{Scope: scope, Mutations: m})).Recv()).GetResults()
	case "update":
		results = must(must(th.provider.Update(ctx, &pb.UpdateRequest{Scope: scope, Mutations: m})).Recv()).GetResults()
	default:
		results = must(must(th.provider.Delete(ctx, &pb.DeleteRequest{Scope: scope, Mutations: m})).Recv()).GetResults()
	}
	op := results[0].GetOperation()
	eventually(th.t, "the end of the "+verb, func() bool {
		if op.GetRunning() != nil {
			op = must(th.provider.GetOperation(ctx, &pb.GetOperationRequest{OperationId: m[0].GetOperationId()})).GetOperation()
		}
		return op.GetRunning() == nil
	})
	return op
}

// try observes, and returns the error of a mutation.
func (th *thing) try(verb string) *pb.Error {
	th.t.Helper()
	th.observe()
	return th.send(verb).GetError()
}

// do is a whole pass that must have something to do, and leave nothing.
func (th *thing) do(verb string) *thing {
	th.t.Helper()
	if len(th.observe().GetDifferences()) == 0 && verb == "update" {
		th.t.Fatalf("%s has no difference from %s", th.ExternalName, th.ForProvider)
	}
	op := th.send(verb)
	if op.GetDone() == nil {
		th.t.Fatalf("%s %s: %v", verb, th.ExternalName, op)
	}
	after := th.observe()
	if after.GetExists() == (verb == "delete") || len(after.GetDifferences()) > 0 {
		th.t.Fatalf("after the %s of %s: %v", verb, th.ExternalName, after)
	}
	if verb == "create" && (after.GetStamp() != th.Uid || after.GetIncarnation() != op.GetDone().GetIncarnation()) {
		th.t.Fatalf("the create of %s gave %v, and then %v", th.ExternalName, op, after)
	}
	return th
}

// removeAllBut stops declaring every field but these, as an apply would.
func (th *thing) removeAllBut(kept string) *thing {
	var before, after object
	check(th.t, json.Unmarshal([]byte(th.ForProvider), &before))
	check(th.t, json.Unmarshal([]byte(kept), &after))
	var removed []string
	for name, value := range before {
		if after[name] == nil {
			removed = append(removed, name)
			members, _ := value.(object)
			for member := range members {
				removed = append(removed, name+"."+member)
			}
		}
	}
	return th.edit(kept, removed...)
}
