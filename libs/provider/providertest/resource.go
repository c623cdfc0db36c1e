package providertest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// testResource is an external resource under test, with the state that a worker's ledger would hold for it.
type testResource struct {
	*caseRun
	testCase *parsedCase
	kind     *kind
	resource *pb.Resource
	// absent is the observation from before its create, and seen the latest.
	absent, seen *pb.Observation
	incarnation  string
	// sent says that a create was sent, and that the external resource has not been seen to be deleted since. made
	// says that the provider reported that create as done.
	sent, created bool
	// effectDeadline is the time after which a create can no longer take effect unnoticed. It is zero after a refusal.
	effectDeadline time.Time
}

// randomName returns a name that almost any target accepts: lower-case letters and digits, starting with a letter.
func randomName(k *kind) string {
	random := strings.ToLower(rand.Text())
	name := "sptest" + random[:12]
	if limit := int(k.traits.GetMaxExternalNameBytes()); limit > 0 && limit < len(name) {
		return "t" + random[:limit-1]
	}
	return name
}

// newResource returns a resource for which nothing has been sent.
func (t *caseRun) newResource(of *parsedCase, spec map[string]any) *testResource {
	res := &testResource{caseRun: t, testCase: of, kind: of.kind, resource: &pb.Resource{
		Uid: uuid.NewString(), Namespace: "default", Name: randomName(of.kind), ForProvider: jsondoc.Encode(spec),
	}}
	if of.kind.byName() {
		res.resource.ExternalName = cmp.Or(of.externalName, res.resource.GetName())
	}
	t.resources = append(t.resources, res)
	return res
}

// duplicate returns a second resource for the same external resource.
func (res *testResource) duplicate() *testResource {
	twin := res.newResource(res.testCase, nil)
	twin.absent = res.absent
	twin.resource.ForProvider = res.resource.GetForProvider()
	if res.kind.byName() {
		twin.resource.ExternalName = res.resource.GetExternalName()
	}
	return twin
}

func (res *testResource) String() string {
	return fmt.Sprintf("the %s %q", res.kind.name,
		cmp.Or(res.seen.GetIdentity(), res.resource.GetExternalName(), res.resource.GetName()))
}

func (res *testResource) identity(got *pb.Observation) string {
	return cmp.Or(got.GetIdentity(), res.resource.GetExternalName(), got.GetExternalName())
}

// refresh observes the external resource, and records what a worker would record.
func (res *testResource) refresh(ctx context.Context) (*pb.Observation, error) {
	got, err := res.observe(ctx, res.kind, res.resource)
	if err != nil {
		return nil, err
	}
	if res.absent != nil && got.GetTarget() != res.absent.GetTarget() {
		return nil, fmt.Errorf("observe: the target was %q and is now %q", res.absent.GetTarget(), got.GetTarget())
	}
	res.seen = got
	if got.GetExists() && res.checkOwnership() == nil {
		res.resource.AtProvider = got.GetAtProvider()
		res.resource.ExternalName = cmp.Or(res.resource.GetExternalName(), got.GetExternalName())
		res.incarnation = cmp.Or(got.GetIncarnation(), res.incarnation)
		if got.PrivateState != nil {
			res.resource.PrivateState = got.GetPrivateState()
		}
	}
	return got, nil
}

// checkOwnership returns an error if the external resource that was last observed may not have been created by
// this trial. Every update and delete of an existing external resource must pass this check.
func (res *testResource) checkOwnership() error {
	got := res.seen
	stamped := slices.ContainsFunc(res.resources, func(other *testResource) bool {
		return other.resource.GetUid() == got.GetStamp()
	})
	// Nobody else could have chosen a name that contains one of our random names.
	named := slices.ContainsFunc(res.resources, func(other *testResource) bool {
		return strings.Contains(res.identity(got), other.resource.GetName())
	})
	switch {
	case !res.sent:
		return errors.New("no create was sent for it")
	case stamped:
		return nil
	case got.GetStamp() != "":
		return fmt.Errorf("it is stamped %q, which is not the resource's UID", got.GetStamp())
	case res.incarnation != "" && got.GetIncarnation() != "" && got.GetIncarnation() != res.incarnation:
		return fmt.Errorf("its incarnation is %q, and the one that was created is %q", got.GetIncarnation(), res.incarnation)
	case named:
		return nil
	case res.kind.byName() && res.identity(got) != res.identity(res.absent):
		return fmt.Errorf("its identity is %q, and was %q while it was absent", res.identity(got), res.identity(res.absent))
	case res.kind.traits.GetStampsAtomically():
		return errors.New("it has no stamp, and its kind stamps what it creates")
	case res.created || res.kind.byKey():
		return nil
	default:
		return errors.New("nothing shows that it came from the create that was sent")
	}
}

// mutation returns a write as a worker would send it after the latest observation.
func (res *testResource) mutation() *pb.Mutation {
	return &pb.Mutation{
		Resource: proto.CloneOf(res.resource), OperationId: uuid.NewString(),
		Deadline: timestamppb.New(time.Now().Add(res.kind.timeout())),
		Target:   res.absent.GetTarget(), Incarnation: res.seen.GetIncarnation(),
	}
}

// reserve gives the resource what a worker stores before a create.
func (res *testResource) reserve() {
	res.resource.IdempotencyKey = uuid.NewString()
	res.resource.GeneratedSecrets = map[string]string{}
	for _, name := range res.kind.traits.GetGeneratedSecrets() {
		res.resource.GeneratedSecrets[name] = rand.Text()
		res.secrets.add(res.resource.GetGeneratedSecrets()[name])
	}
}

// confirmAbsent must be called before any create. It observes without an idempotency key, and then with one.
func (res *testResource) confirmAbsent(ctx context.Context) error {
	for _, next := range []func(){res.reserve, func() { res.absent = res.seen }} {
		got, err := res.refresh(ctx)
		if err != nil {
			return err
		}
		if got.GetExists() {
			return fmt.Errorf("%s is said to exist before any create; it is left alone", res)
		}
		next()
	}
	return nil
}

// record records the result of a mutation. end is nil if the result is unknown.
func (res *testResource) record(v verb, m *pb.Mutation, end *pb.Operation) {
	done := end.GetDone()
	if done != nil && done.PrivateState != nil {
		res.resource.PrivateState = done.GetPrivateState()
	}
	switch {
	case v == create && done != nil:
		res.sent, res.created = true, true
		res.effectDeadline = time.Now().Add(res.kind.grace())
		res.resource.ExternalName = cmp.Or(res.resource.GetExternalName(), done.GetExternalName())
		res.resource.Owned = true
		res.incarnation = done.GetIncarnation()
	case v == create && refused(end):
		res.sent = true
	case v == create:
		res.sent = true
		res.effectDeadline = m.GetDeadline().AsTime().Add(res.kind.grace())
	case v == remove && done != nil:
		res.resource.Owned = false
		res.effectDeadline = time.Time{}
	}
}

// send sends a mutation once, and returns its result even if that is a failure.
func (res *testResource) send(ctx context.Context, v verb, m *pb.Mutation) (*pb.Operation, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if v != create && res.seen.GetExists() {
		if err := res.checkOwnership(); err != nil {
			return nil, fmt.Errorf("%s is left alone: %w", res, err)
		}
	}
	ends, err := res.mutateAll(ctx, res.kind, v, m)
	res.record(v, m, ends[0])
	return ends[0], err
}

// write sends a mutation that should succeed, with retries, and returns the attempt that succeeded.
func (res *testResource) write(ctx context.Context, v verb, build func() *pb.Mutation) (*pb.Mutation, error) {
	for attempt := 1; ; attempt++ {
		m := build()
		end, err := res.send(ctx, v, m)
		switch {
		case err != nil:
			return nil, err
		case end.GetDone() != nil && res.resource.GetExternalName() == "":
			return nil, fmt.Errorf("%s: it is done, and does not say which id the external resource got", v)
		case end.GetDone() != nil:
			return m, nil
		case !res.mayRetry(ctx, end.GetError(), attempt):
			return nil, fmt.Errorf("%s: %s", v, end.GetError().GetMessage())
		}
	}
}

// until observes the external resource until holds returns true. It returns false if limit passes first.
func (res *testResource) until(
	ctx context.Context, limit time.Duration, holds func(*pb.Observation) bool,
) (bool, error) {
	return poll(ctx, limit, func() (bool, error) {
		got, err := res.refresh(ctx)
		return err == nil && holds(got), err
	})
}

// create creates the external resource, waits until it is available, and returns the mutation.
func (res *testResource) create(ctx context.Context) (*pb.Mutation, error) {
	if res.absent == nil {
		if err := res.confirmAbsent(ctx); err != nil {
			return nil, err
		}
	}
	m, err := res.write(ctx, create, res.mutation)
	if err != nil {
		return nil, err
	}
	return m, res.awaitAvailable(ctx)
}

func (res *testResource) awaitAvailable(ctx context.Context) error {
	if there, err := res.until(ctx, res.kind.grace(), (*pb.Observation).GetExists); !there {
		return cmp.Or(err, fmt.Errorf("%s was created and is absent after the kind's grace of %s", res, res.kind.grace()))
	}
	if err := res.checkOwnership(); err != nil {
		return fmt.Errorf("%s cannot be recognised as the one that was created: %w", res, err)
	}
	available := func(got *pb.Observation) bool {
		return got.GetExists() && got.GetAvailability() <= pb.Availability_AVAILABILITY_AVAILABLE
	}
	if available(res.seen) {
		return nil
	}
	if ok, err := res.until(ctx, res.Patience, available); !ok {
		return cmp.Or(err, fmt.Errorf("%s is not available after %s: %s", res, res.Patience, res.seen.GetMessage()))
	}
	return nil
}

// delete deletes the external resource, waits until it is gone, and returns the mutation.
func (res *testResource) delete(ctx context.Context) (*pb.Mutation, error) {
	m, err := res.write(ctx, remove, res.mutation)
	if err != nil {
		return nil, err
	}
	absent := func(got *pb.Observation) bool { return !got.GetExists() }
	if gone, err := res.until(ctx, res.kind.grace()+res.Patience, absent); !gone {
		return nil, cmp.Or(err, fmt.Errorf("%s still exists after its delete", res))
	}
	res.sent = false
	res.created = false
	res.incarnation = ""
	return m, nil
}

// cleanUp deletes whatever the creates that were sent for this resource have created.
func (res *testResource) cleanUp(ctx context.Context) error {
	if !res.sent {
		return nil
	}
	if res.resource.GetExternalName() == "" && !res.kind.byKey() &&
		(res.created || time.Now().Before(res.effectDeadline)) {
		return errors.New("its create gave no id to find it by")
	}
	there, err := res.until(ctx, time.Until(res.effectDeadline), (*pb.Observation).GetExists)
	switch {
	case err != nil:
		return err
	case there:
		_, err = res.delete(ctx)
		return err
	case res.resource.GetOwned() && res.testCase.externalName == "" && res.kind.byName() && res.absent.GetIdentity() == "":
		// The provider's Observe may be wrong, and nobody else can have this random name, so delete it anyway.
		_, err = res.write(ctx, remove, res.mutation)
	}
	res.sent = err != nil
	return err
}
