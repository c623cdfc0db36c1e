package providertest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/setpoint/setpoint/internal/platform/bearer"
	"github.com/setpoint/setpoint/internal/platform/loop"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const (
	fakeToken  = "the-provider-token"
	fakeTarget = "warehouse"
	boxSchema  = `{"type": "object", "additionalProperties": false,
		"$defs": {"secret": {"type": "string", "x-setpoint-sensitive": true}}, "properties": {
		"size": {"type": "integer"}, "capacity": {"type": "integer"}, "label": {"type": "string"},
		"inside": {"type": "string", "x-setpoint-identity": true}, "code": {"$ref": "#/$defs/secret"}}}`
)

// fake is a provider of boxes. It implements the protocol directly, so that it can break the rules that the SDK
// enforces. It breaks the rule that flaw names.
type fake struct {
	pb.UnimplementedProviderServiceServer
	flaw    string
	foundBy pb.FoundBy
	// lag is how long a write takes, and then how long a new box is reported as absent.
	lag time.Duration
	// unstamped makes a target with no place for a stamp and no incarnations.
	unstamped bool
	// mayOverwrite is the trait. With or without it, a create takes over the box that has its label.
	mayOverwrite bool
	// afterCreate is called under the lock.
	afterCreate func(id string)

	mu         sync.Mutex
	boxes      map[string]*box
	operations map[string]*pb.Operation
	hints      chan string
	open       string // The operation whose call was last kept open.
	serial     int
	rotations  int
}

type box struct {
	boxSpec
	stamp, key, incarnation, pin string
	visible                      time.Time
	items                        int
}

type boxSpec struct {
	Size int `json:"size"`
	// Capacity is how many items are kept, if it is set. A negative one is refused.
	Capacity int    `json:"capacity,omitempty"`
	Label    string `json:"label,omitempty"`
	Inside   string `json:"inside,omitempty"`
	Code     string `json:"code,omitempty"`
}

func newFake(foundBy pb.FoundBy, flaw string) *fake {
	return &fake{
		flaw: flaw, foundBy: foundBy, boxes: map[string]*box{},
		operations: map[string]*pb.Operation{}, hints: make(chan string, 1000),
	}
}

func (f *fake) authorize(ctx context.Context, method string) error {
	switch token := bearer.Presented(ctx); {
	case token == fakeToken, f.flaw == "takes any token" && token != "",
		f.flaw == "lets anyone delete" && method == pb.ProviderService_Delete_FullMethodName:
		return nil
	default:
		return status.Error(codes.Unauthenticated, "wrong token")
	}
}

func (f *fake) Describe(context.Context, *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	k := &pb.Kind{
		ApiVersion: "boxes.example.com/v1", Kind: "Box", ForProviderSchema: boxSchema,
		AtProviderSchema: `{"type": "object", "properties": {"size": {"type": "integer"}}}`,
		Traits: &pb.Traits{
			FoundBy: f.foundBy, StampsAtomically: !f.unstamped, Grace: durationpb.New(f.lag), GeneratedSecrets: []string{"pin"},
		},
	}
	k.Traits.CreateMayOverwrite = f.mayOverwrite
	switch f.flaw {
	case "has an invalid schema":
		k.AtProviderSchema = `{"type": "nonsense"}`
	case "has a schema that needs a file":
		k.ForProviderSchema = `{"$ref": "other.json"}`
	case "has a rate limit of its own":
		return &pb.DescribeResponse{Kinds: []*pb.Kind{k}, ConfigSchema: `{"properties": {"rateLimit": {}}}`}, nil
	case "has no group":
		k.ApiVersion = "v1"
	case "does not say how external resources are found":
		k.Traits = nil
	}
	return &pb.DescribeResponse{
		Kinds: []*pb.Kind{k}, Watches: true, ConfigSchema: `{"properties": {"key": {"x-setpoint-sensitive": true}}}`,
	}, nil
}

func (f *fake) Observe(request *pb.ObserveRequest, stream pb.ProviderService_ObserveServer) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	response := &pb.ObserveResponse{}
	for i, r := range request.GetResources() {
		var spec boxSpec
		result := &pb.ObserveResult{Index: int32(i)}
		switch err := json.Unmarshal([]byte(r.GetForProvider()), &spec); {
		case err == nil:
			result.Result = &pb.ObserveResult_Observation{Observation: f.advise(f.observe(request.GetScope(), r, spec), spec)}
		case f.flaw == "fails a whole observation":
			return status.Error(codes.InvalidArgument, "bad JSON")
		case f.flaw == "skips a bad item":
			continue
		default:
			result.Result = &pb.ObserveResult_Error{Error: refusal("bad JSON").GetError()}
		}
		response.Results = append(response.Results, result)
		if f.flaw == "answers twice" && i > 0 {
			response.Results = append(response.Results, result)
		}
	}
	return stream.Send(response)
}

func (f *fake) find(r *pb.Resource) (string, *box) {
	for id, b := range f.boxes {
		byKey := r.GetExternalName() == "" && f.foundBy == pb.FoundBy_FOUND_BY_KEY && b.key != "" &&
			b.key == r.GetIdempotencyKey() && f.flaw != "ignores the key"
		guessed := r.GetExternalName() == "" && f.flaw == "takes any box for the resource's"
		if (id == r.GetExternalName() || byKey || guessed) && !time.Now().Before(b.visible) {
			return id, b
		}
	}
	return "", nil
}

func (f *fake) observe(scope *pb.Scope, r *pb.Resource, spec boxSpec) *pb.Observation {
	id, b := f.find(r)
	switch {
	case b == nil && f.flaw == "names no target for what is absent":
		return &pb.Observation{}
	case b == nil, f.flaw == "never sees a box",
		f.flaw == "needs the create's answer" && len(r.GetPrivateState()) == 0 && r.GetIdempotencyKey() != "":
		return &pb.Observation{Target: fakeTarget}
	}
	got := &pb.Observation{
		Target: fakeTarget, Exists: true, ExternalName: id, Stamp: b.stamp, Incarnation: b.incarnation,
		ConnectionDetails: map[string][]byte{"pin": []byte(b.pin)},
	}
	note := ""
	if b.Size != spec.Size {
		got.Differences = []*pb.Difference{{Path: "size", Desired: strconv.Itoa(spec.Size), Observed: strconv.Itoa(b.Size)}}
	}
	switch f.flaw {
	case "shows the time":
		note = time.Now().Format(time.TimeOnly)
	case "shows a sensitive field":
		note = b.Code
	case "shows a generated secret":
		got.Message = "the pin is " + b.pin
	case "shows the config":
		got.Message = scope.GetConfig()
	case "compares secrets aloud":
		if b.Code != spec.Code && spec.Code != "" {
			got.Differences = append(got.Differences, &pb.Difference{Path: "code", Desired: strconv.Quote(spec.Code)})
		}
	case "sees no difference":
		got.Differences = nil
	case "late-initialises what is declared":
		got.LateInit = `{"size": 1}`
	case "gives an identity only to what exists":
		got.Identity = "shelf/" + id
	case "is never available":
		got.Availability = pb.Availability_AVAILABILITY_CREATING
	}
	got.AtProvider = fmt.Sprintf(`{"name": %q, "size": %d, "note": %q}`, id, b.Size, note)
	if f.flaw == "shows a number as text" {
		got.AtProvider = `{"size": "1"}`
	}
	return got
}

// advise adds the parts of an observation that concern the next write.
func (f *fake) advise(got *pb.Observation, spec boxSpec) *pb.Observation {
	got.NameIsFree = f.mayOverwrite && f.flaw != "cannot look" &&
		(f.labelled(spec.Label) == "" || f.flaw == "calls every name free")
	refuses := spec.Capacity < 0 && (got.GetExists() || f.flaw != "refuses only what exists")
	if refuses || f.flaw == "refuses a sound spec" && spec.Size == 2 {
		got.Refusal = "no box can be like that"
	}
	b := f.boxes[got.GetExternalName()]
	if b == nil || b.Capacity == spec.Capacity {
		return got
	}
	d := &pb.Difference{Path: "capacity", Desired: strconv.Itoa(spec.Capacity), Observed: strconv.Itoa(b.Capacity)}
	if lost := b.overflow(spec.Capacity); lost > 0 {
		d.Destructive = true
		d.Loss = fmt.Sprintf("%d of %d items", lost, b.items)
	}
	switch f.flaw {
	case "never sees a loss":
		d.Destructive = false
	case "does not say what is lost":
		d.Loss = ""
	case "sees a loss in any box with items":
		d.Destructive, d.Loss = b.items > 0, "some"
	case "sees a loss in an empty box":
		d.Destructive = spec.Capacity == 1
		d.Loss = "some"
	case "observes the number of items":
		d.Observed = strconv.Itoa(b.items)
	case "names a secret as lost":
		d.Loss = b.Code
	}
	got.Differences = append(got.Differences, d)
	return got
}

func (b *box) overflow(capacity int) int {
	if capacity <= 0 {
		return 0
	}
	return max(b.items-capacity, 0)
}

// labelled returns the id of the box that has a label, if any.
func (f *fake) labelled(label string) string {
	for id, b := range f.boxes {
		if label != "" && b.Label == label {
			return id
		}
	}
	return ""
}

// data accesses the boxes directly, as an application would.
func (f *fake) data() *Data {
	add := func(id string, items int) int {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.boxes[id].items += items
		return f.boxes[id].items
	}
	return &Data{
		Store: func(_ context.Context, id string) error { add(id, 3); return nil },
		Count: func(_ context.Context, id string) (int, error) { return add(id, 0), nil },
		Trims: `{"size": 1, "capacity": 1}`, Fits: `{"size": 1, "capacity": 3}`,
	}
}

func (f *fake) List(_ *pb.ListRequest, stream pb.ProviderService_ListServer) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	response := &pb.ListResponse{}
	for id, b := range f.boxes {
		found := &pb.Found{Target: fakeTarget, ExternalName: id, ForProvider: fmt.Sprintf(`{"size": %d}`, b.Size)}
		switch f.flaw {
		case "lists nothing":
			continue
		case "lists twice":
			response.Things = append(response.Things, found)
		case "lists another size":
			found.ForProvider = `{"size": 99}`
		}
		response.Things = append(response.Things, found)
	}
	return stream.Send(response)
}

func (f *fake) Watch(_ *pb.WatchRequest, stream pb.ProviderService_WatchServer) error {
	response := &pb.WatchResponse{Target: fakeTarget, Everything: f.flaw != "never says that it listens"}
	for stream.Send(response) == nil {
		select {
		case id := <-f.hints:
			response = (&pb.WatchResponse{Target: fakeTarget, Hints: []*pb.Hint{{Kind: "Box", Identity: id}}})
			if f.flaw == "hints at another external resource" {
				response.Hints[0].Identity = "another"
			}
		case <-stream.Context().Done():
			return nil
		}
	}
	return nil
}

func (f *fake) GetOperation(_ context.Context, request *pb.GetOperationRequest) (*pb.GetOperationResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	state := f.operations[request.GetOperationId()]
	if state == nil && request.GetOperationId() == f.open {
		state = &pb.Operation{State: &pb.Operation_Running{Running: &pb.Running{}}}
	}
	return &pb.GetOperationResponse{Operation: state}, nil
}

func (f *fake) Create(request *pb.CreateRequest, stream grpc.ServerStreamingServer[pb.CreateResponse]) error {
	write := f.create
	if strings.HasSuffix(f.flaw, "when it is cut off") &&
		f.cutOff(stream.Context(), request.GetMutations()[0].GetOperationId()) {
		write = f.createCutOff
	}
	return stream.Send(&pb.CreateResponse{Results: f.mutate(create, request.GetMutations(), write)})
}

// cutOff keeps a call open for a while, and reports whether its caller hung up.
func (f *fake) cutOff(ctx context.Context, id string) bool {
	f.mu.Lock()
	f.open = id
	f.mu.Unlock()
	return !loop.Sleep(ctx, time.Second)
}

func (f *fake) createCutOff(m *pb.Mutation, spec boxSpec) *pb.Operation {
	switch f.flaw {
	case "creates twice when it is cut off":
		f.create(m, spec)
		return f.create(m, spec)
	case "denies its create when it is cut off":
		f.create(m, spec)
	case "does not know what it did when it is cut off":
		return &pb.Operation{State: &pb.Operation_Error{Error: &pb.Error{Message: "cancelled"}}}
	}
	return refusal("cancelled")
}

func (f *fake) Update(request *pb.UpdateRequest, stream grpc.ServerStreamingServer[pb.UpdateResponse]) error {
	return stream.Send(&pb.UpdateResponse{Results: f.mutate(update, request.GetMutations(), f.update)})
}

func (f *fake) Delete(request *pb.DeleteRequest, stream grpc.ServerStreamingServer[pb.DeleteResponse]) error {
	return stream.Send(&pb.DeleteResponse{Results: f.mutate(remove, request.GetMutations(), f.delete)})
}

func (f *fake) mutate(
	v verb, mutations []*pb.Mutation, write func(*pb.Mutation, boxSpec) *pb.Operation,
) (results []*pb.MutationResult) {
	f.mu.Lock()
	defer f.mu.Unlock()
	description := false
	for i, m := range mutations {
		var spec boxSpec
		id := m.GetOperationId()
		err := json.Unmarshal([]byte(m.GetResource().GetForProvider()), &spec)
		switch {
		case f.operations[id] != nil && f.flaw != "repeats "+string(v):
		case err != nil && f.flaw == "quotes what it cannot read":
			f.operations[id] = refusal("cannot read " + m.GetResource().GetForProvider())
		case err != nil, description && f.flaw == "gives up after a bad item":
			f.operations[id] = refusal("bad JSON")
			description = true
		case time.Now().After(m.GetDeadline().AsTime()) && f.flaw != "ignores the deadline of "+string(v):
			f.operations[id] = refusal("too late")
		case m.GetTarget() != fakeTarget && f.flaw == "writes before it checks the target":
			write(m, spec)
			f.operations[id] = refusal("another target")
		case m.GetTarget() != fakeTarget && f.flaw != "ignores the target of "+string(v):
			f.operations[id] = refusal("another target")
		case f.lag > 0:
			f.operations[id] = &pb.Operation{State: &pb.Operation_Running{Running: &pb.Running{}}}
			time.AfterFunc(f.lag, func() {
				f.mu.Lock()
				defer f.mu.Unlock()
				f.operations[id] = write(m, spec)
			})
		default:
			f.operations[id] = write(m, spec)
		}
		results = append(results, &pb.MutationResult{Index: int32(i), Operation: f.operations[id]})
	}
	return results
}

func refusal(message string) *pb.Operation {
	return &pb.Operation{
		State: &pb.Operation_Error{Error: &pb.Error{Class: pb.ErrorClass_ERROR_CLASS_TERMINAL, Message: message}},
	}
}

func done(d *pb.Done) *pb.Operation { return &pb.Operation{State: &pb.Operation_Done{Done: d}} }

func (f *fake) create(m *pb.Mutation, spec boxSpec) *pb.Operation {
	f.serial++
	r := m.GetResource()
	id := cmp.Or(r.GetExternalName(), "box-"+strconv.Itoa(f.serial))
	if taken := f.labelled(spec.Label); taken != "" && f.flaw == "gives a label's box a new id" {
		delete(f.boxes, taken)
	} else if taken != "" {
		id = taken
	}
	switch old := f.boxes[id]; {
	case spec.Inside != "" && f.boxes[spec.Inside] == nil:
		return refusal("there is no box to put it in")
	case old == nil, f.flaw == "takes a name over", spec.Label != "" && f.flaw != "refuses a label that is taken":
	case f.flaw == "is vague about a name that is taken":
		return &pb.Operation{State: &pb.Operation_Error{Error: &pb.Error{Message: "exists"}}}
	case f.flaw == "writes to a name that it calls taken":
		old.Size = spec.Size
		return refusal("exists")
	default:
		return refusal("exists")
	}
	b := &box{
		boxSpec: spec, key: r.GetIdempotencyKey(), pin: r.GetGeneratedSecrets()["pin"], visible: time.Now().Add(f.lag),
	}
	if !f.unstamped {
		b.stamp = r.GetUid()
		b.incarnation = strconv.Itoa(f.serial)
	}
	switch f.flaw {
	case "does not stamp":
		b.stamp = ""
	case "creates another size":
		b.Size += 10
	case "reuses incarnations":
		b.incarnation = "1"
	}
	f.boxes[id] = b
	f.hints <- id
	if f.afterCreate != nil {
		f.afterCreate(id)
	}
	return done(&pb.Done{ExternalName: id, Incarnation: b.incarnation, PrivateState: []byte("receipt")})
}

func (f *fake) update(m *pb.Mutation, spec boxSpec) *pb.Operation {
	b := f.boxes[m.GetResource().GetExternalName()]
	announced := slices.ContainsFunc(m.GetDifferences(), (*pb.Difference).GetDestructive)
	switch lost := b.overflow(spec.Capacity); {
	case lost > 0 && !announced && f.flaw == "gives up on late items":
		return refusal("there are items now")
	case lost > 0 && !announced && f.flaw != "does not look again":
		return &pb.Operation{
			State: &pb.Operation_Error{Error: &pb.Error{Class: pb.ErrorClass_ERROR_CLASS_RETRY, Message: "there are items now"}},
		}
	case f.flaw == "drops an item at every update":
		b.items -= max(lost, min(b.items, 1))
	case f.flaw != "never removes an item":
		b.items -= lost
	}
	b.Capacity = spec.Capacity
	switch f.flaw {
	case "updates nothing":
	case "updates by a step":
		b.Size++
	default:
		b.Size = spec.Size
	}
	if len(m.GetRotated()) == 1 && m.GetRotated()[0] == "code" {
		b.Code = spec.Code
		f.rotations++
	}
	return done(&pb.Done{})
}

func (f *fake) delete(m *pb.Mutation, spec boxSpec) *pb.Operation {
	id := m.GetResource().GetExternalName()
	for _, other := range f.boxes {
		if other.Inside == id {
			return refusal("it is not empty")
		}
	}
	switch b := f.boxes[id]; {
	case spec.Capacity < 0 && f.flaw == "refuses a delete too":
		return refusal("no box can be like that")
	case b == nil && f.flaw == "fails to delete what is gone":
		return refusal("no such box")
	case b != nil && m.GetIncarnation() != "" && m.GetIncarnation() != b.incarnation &&
		f.flaw != "ignores the incarnation":
		return refusal("another box")
	case f.flaw != "deletes nothing":
		delete(f.boxes, id)
	}
	return done(&pb.Done{})
}
