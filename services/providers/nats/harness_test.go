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

// api sends a raw request, for what the client library cannot express.
func (r *rig) api(endpoint, request string, response any) {
	r.t.Helper()
	answer := must(r.js.Conn().Request("$JS.API."+endpoint, []byte(request), waitTimeout)).Data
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
		subjects = append(subjects, strings.TrimPrefix(must(overheard.NextMsg(waitTimeout)).Subject, "$JS.API."))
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
	return r.resource("Stream", "any", `{}`).observe().GetTarget()
}

// failure returns the error of connecting with the config.
func (r *rig) failure() *pb.Error { return r.resource("Stream", "any", `{}`).tryObserve().GetError() }

// resource is a resource under test, with the state that a worker would keep for it.
type resource struct {
	*rig
	*pb.Resource
	kind    string
	seen    *pb.Observation
	timeout time.Duration
}

func (r *rig) resource(kind, name, spec string) *resource {
	return &resource{
		rig: r, kind: kind, timeout: waitTimeout,
		Resource: &pb.Resource{Uid: rand.Text(), ExternalName: name, ForProvider: spec},
	}
}

func (res *resource) edit(spec string, removed ...string) *resource {
	res.ForProvider, res.Removed = spec, removed
	return res
}

func (res *resource) tryObserve() *pb.ObserveResult { return res.observeAll(res.kind, res.Resource)[0] }

func (res *resource) observe() *pb.Observation {
	res.t.Helper()
	result := res.tryObserve()
	if result.GetError() != nil {
		res.t.Fatalf("observe %s: %v", res.ExternalName, result.GetError())
	}
	res.seen = result.GetObservation()
	return res.seen
}

// observeAgain is observe for a provider that may not yet know that its connection is gone.
func (res *resource) observeAgain() *pb.Observation {
	res.t.Helper()
	eventually(res.t, "an observation", func() bool { return res.tryObserve().GetError() == nil })
	return res.observe()
}

// differing returns the paths that differ, with "!" after those that need a replacement.
func (res *resource) differing() string {
	res.t.Helper()
	var paths []string
	for _, d := range res.observe().GetDifferences() {
		paths = append(paths, d.GetPath())
		if d.GetRequiresReplace() {
			paths[len(paths)-1] += "!"
		}
	}
	return strings.Join(paths, " ")
}

// send carries out a mutation that is based on the last observation.
func (res *resource) send(verb string) *pb.Operation {
	ctx, scope := res.t.Context(), res.scope(res.kind)
	m := []*pb.Mutation{{
		Resource: res.Resource, OperationId: rand.Text(), Deadline: timestamppb.New(time.Now().Add(res.timeout)),
		Target: res.seen.GetTarget(), Incarnation: res.seen.GetIncarnation(), Differences: res.seen.GetDifferences(),
	}}
	var results []*pb.MutationResult
	switch verb {
	case "create":
		results = must(must(res.provider.Create(ctx, &pb.CreateRequest{Scope: scope, Mutations: m})).Recv()).GetResults()
	case "update":
		results = must(must(res.provider.Update(ctx, &pb.UpdateRequest{Scope: scope, Mutations: m})).Recv()).GetResults()
	default:
		results = must(must(res.provider.Delete(ctx, &pb.DeleteRequest{Scope: scope, Mutations: m})).Recv()).GetResults()
	}
	op := results[0].GetOperation()
	eventually(res.t, "the end of the "+verb, func() bool {
		if op.GetRunning() != nil {
			op = must(res.provider.GetOperation(ctx, &pb.GetOperationRequest{OperationId: m[0].GetOperationId()})).GetOperation()
		}
		return op.GetRunning() == nil
	})
	return op
}

// try observes, and returns the error of a mutation.
func (res *resource) try(verb string) *pb.Error {
	res.t.Helper()
	res.observe()
	return res.send(verb).GetError()
}

// do observes and runs a mutation, which must have work to do, succeed and leave no difference.
func (res *resource) do(verb string) *resource {
	res.t.Helper()
	if len(res.observe().GetDifferences()) == 0 && verb == "update" {
		res.t.Fatalf("%s has no difference from %s", res.ExternalName, res.ForProvider)
	}
	op := res.send(verb)
	if op.GetDone() == nil {
		res.t.Fatalf("%s %s: %v", verb, res.ExternalName, op)
	}
	after := res.observe()
	if after.GetExists() == (verb == "delete") || len(after.GetDifferences()) > 0 {
		res.t.Fatalf("after the %s of %s: %v", verb, res.ExternalName, after)
	}
	if verb == "create" && (after.GetStamp() != res.Uid || after.GetIncarnation() != op.GetDone().GetIncarnation()) {
		res.t.Fatalf("the create of %s gave %v, and then %v", res.ExternalName, op, after)
	}
	return res
}

// removeAllBut stops declaring every field but these, as an apply would.
func (res *resource) removeAllBut(kept string) *resource {
	var before, after object
	check(res.t, json.Unmarshal([]byte(res.ForProvider), &before))
	check(res.t, json.Unmarshal([]byte(kept), &after))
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
	return res.edit(kept, removed...)
}
