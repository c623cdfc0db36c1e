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

// thing is a resource, and what a worker's ledger would say about it.
type thing struct {
	*trial
	of       *subject
	kind     *kind
	resource *pb.Resource
	// absent is the observation from before its create, and seen the latest.
	absent, seen *pb.Observation
	incarnation  string
	// sent says that a create was sent and the thing has not been seen gone since.
	// Made says that the provider called that create done.
	sent, made bool
	// settles is when a create can no longer land unseen. It is zero after a refusal.
	settles time.Time
}

// randomName suits nearly any target: lower-case letters and digits, a letter first.
func randomName(k *kind) string {
	random := strings.ToLower(rand.Text())
	name := "sptest" + random[:12]
	if limit := int(k.traits.GetMaxExternalNameBytes()); limit > 0 && limit < len(name) {
		return "t" + random[:limit-1]
	}
	return name
}

// newThing returns a resource for which nothing has been sent.
func (t *trial) newThing(of *subject, spec map[string]any) *thing {
	th := &thing{trial: t, of: of, kind: of.kind, resource: &pb.Resource{
		Uid: uuid.NewString(), Namespace: "default", Name: randomName(of.kind), ForProvider: jsondoc.Encode(spec),
	}}
	if of.kind.byName() {
		th.resource.ExternalName = cmp.Or(of.externalName, th.resource.GetName())
	}
	t.things = append(t.things, th)
	return th
}

// twin returns another resource that aims at the same thing.
func (th *thing) twin() *thing {
	twin := th.newThing(th.of, nil)
	twin.absent, twin.resource.ForProvider = th.absent, th.resource.GetForProvider()
	if th.kind.byName() {
		twin.resource.ExternalName = th.resource.GetExternalName()
	}
	return twin
}

func (th *thing) String() string {
	return fmt.Sprintf("the %s %q", th.kind.name, cmp.Or(th.seen.GetIdentity(), th.resource.GetExternalName(), th.resource.GetName()))
}

func (th *thing) identity(got *pb.Observation) string {
	return cmp.Or(got.GetIdentity(), th.resource.GetExternalName(), got.GetExternalName())
}

// look observes the thing, and keeps what a worker would.
func (th *thing) look(ctx context.Context) (*pb.Observation, error) {
	got, err := th.observe(ctx, th.kind, th.resource)
	if err != nil {
		return nil, err
	}
	if th.absent != nil && got.GetTarget() != th.absent.GetTarget() {
		return nil, fmt.Errorf("observe: the target was %q and is now %q", th.absent.GetTarget(), got.GetTarget())
	}
	if th.seen = got; got.GetExists() && th.disowned() == nil {
		th.resource.AtProvider = got.GetAtProvider()
		th.resource.ExternalName = cmp.Or(th.resource.GetExternalName(), got.GetExternalName())
		th.incarnation = cmp.Or(got.GetIncarnation(), th.incarnation)
		if got.PrivateState != nil {
			th.resource.PrivateState = got.GetPrivateState()
		}
	}
	return got, nil
}

// disowned says why the thing that was last seen may not be of this trial's making.
// Every update and delete of a thing that exists has to get past it.
func (th *thing) disowned() error {
	got := th.seen
	stamped := slices.ContainsFunc(th.things, func(other *thing) bool { return other.resource.GetUid() == got.GetStamp() })
	// No one else could have come up with a name that holds one of ours.
	named := slices.ContainsFunc(th.things, func(other *thing) bool { return strings.Contains(th.identity(got), other.resource.GetName()) })
	switch {
	case !th.sent:
		return errors.New("no create was sent for it")
	case stamped:
		return nil
	case got.GetStamp() != "":
		return fmt.Errorf("it is stamped %q, which is not the resource's UID", got.GetStamp())
	case th.incarnation != "" && got.GetIncarnation() != "" && got.GetIncarnation() != th.incarnation:
		return fmt.Errorf("its incarnation is %q, and the one that was created is %q", got.GetIncarnation(), th.incarnation)
	case named:
		return nil
	case th.kind.byName() && th.identity(got) != th.identity(th.absent):
		return fmt.Errorf("its identity is %q, and was %q while it was absent", th.identity(got), th.identity(th.absent))
	case th.kind.traits.GetStampsAtomically():
		return errors.New("it has no stamp, and its kind stamps what it creates")
	case th.made || th.kind.byKey():
		return nil
	default:
		return errors.New("nothing shows that it came from the create that was sent")
	}
}

// mutation returns a write as a worker would send it after the latest observation.
func (th *thing) mutation() *pb.Mutation {
	return &pb.Mutation{
		Resource: proto.CloneOf(th.resource), OperationId: uuid.NewString(), Deadline: timestamppb.New(time.Now().Add(th.kind.timeout())),
		Target: th.absent.GetTarget(), Incarnation: th.seen.GetIncarnation(),
	}
}

// reserve gives the resource what a worker stores before a create.
func (th *thing) reserve() {
	th.resource.IdempotencyKey, th.resource.GeneratedSecrets = uuid.NewString(), map[string]string{}
	for _, name := range th.kind.traits.GetGeneratedSecrets() {
		th.resource.GeneratedSecrets[name] = rand.Text()
		th.secrets.add(th.resource.GetGeneratedSecrets()[name])
	}
}

// confirmAbsent must come before any create. It looks without a key and with one.
func (th *thing) confirmAbsent(ctx context.Context) error {
	for _, next := range []func(){th.reserve, func() { th.absent = th.seen }} {
		got, err := th.look(ctx)
		if err != nil {
			return err
		}
		if got.GetExists() {
			return fmt.Errorf("%s is said to exist before any create; it is left alone", th)
		}
		next()
	}
	return nil
}

// record takes in how a mutation ended, which is nil if that is not known.
func (th *thing) record(v verb, m *pb.Mutation, end *pb.Operation) {
	done := end.GetDone()
	if done != nil && done.PrivateState != nil {
		th.resource.PrivateState = done.GetPrivateState()
	}
	switch {
	case v == create && done != nil:
		th.sent, th.made, th.settles = true, true, time.Now().Add(th.kind.grace())
		th.resource.ExternalName = cmp.Or(th.resource.GetExternalName(), done.GetExternalName())
		th.resource.Owned, th.incarnation = true, done.GetIncarnation()
	case v == create && refused(end):
		th.sent = true
	case v == create:
		th.sent, th.settles = true, m.GetDeadline().AsTime().Add(th.kind.grace())
	case v == remove && done != nil:
		th.resource.Owned, th.settles = false, time.Time{}
	}
}

// send makes one attempt at a mutation, whatever its answer.
func (th *thing) send(ctx context.Context, v verb, m *pb.Mutation) (*pb.Operation, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if v != create && th.seen.GetExists() {
		if err := th.disowned(); err != nil {
			return nil, fmt.Errorf("%s is left alone: %w", th, err)
		}
	}
	ends, err := th.mutateAll(ctx, th.kind, v, m)
	th.record(v, m, ends[0])
	return ends[0], err
}

// write carries out a mutation that should work, and returns the attempt that did.
func (th *thing) write(ctx context.Context, v verb, build func() *pb.Mutation) (*pb.Mutation, error) {
	for attempt := 1; ; attempt++ {
		m := build()
		end, err := th.send(ctx, v, m)
		switch {
		case err != nil:
			return nil, err
		case end.GetDone() != nil && th.resource.GetExternalName() == "":
			return nil, fmt.Errorf("%s: it is done, and does not say which id the thing got", v)
		case end.GetDone() != nil:
			return m, nil
		case !th.mayRetry(ctx, end.GetError(), attempt):
			return nil, fmt.Errorf("%s: %s", v, end.GetError().GetMessage())
		}
	}
}

// until looks at the thing until holds does, and reports false if limit passed first.
func (th *thing) until(ctx context.Context, limit time.Duration, holds func(*pb.Observation) bool) (bool, error) {
	return within(ctx, limit, func() (bool, error) {
		got, err := th.look(ctx)
		return err == nil && holds(got), err
	})
}

// create makes the thing, waits until it is available, and returns what was sent.
func (th *thing) create(ctx context.Context) (*pb.Mutation, error) {
	if th.absent == nil {
		if err := th.confirmAbsent(ctx); err != nil {
			return nil, err
		}
	}
	m, err := th.write(ctx, create, th.mutation)
	if err != nil {
		return nil, err
	}
	return m, th.awaitAvailable(ctx)
}

func (th *thing) awaitAvailable(ctx context.Context) error {
	if there, err := th.until(ctx, th.kind.grace(), (*pb.Observation).GetExists); !there {
		return cmp.Or(err, fmt.Errorf("%s was created and is absent after the kind's grace of %s", th, th.kind.grace()))
	}
	if err := th.disowned(); err != nil {
		return fmt.Errorf("%s cannot be recognised as the one that was created: %w", th, err)
	}
	available := func(got *pb.Observation) bool {
		return got.GetExists() && got.GetAvailability() <= pb.Availability_AVAILABILITY_AVAILABLE
	}
	if available(th.seen) {
		return nil
	}
	if ok, err := th.until(ctx, th.Patience, available); !ok {
		return cmp.Or(err, fmt.Errorf("%s is not available after %s: %s", th, th.Patience, th.seen.GetMessage()))
	}
	return nil
}

// delete removes the thing, waits until it has gone, and returns what was sent.
func (th *thing) delete(ctx context.Context) (*pb.Mutation, error) {
	m, err := th.write(ctx, remove, th.mutation)
	if err != nil {
		return nil, err
	}
	if gone, err := th.until(ctx, th.kind.grace()+th.Patience, func(got *pb.Observation) bool { return !got.GetExists() }); !gone {
		return nil, cmp.Or(err, fmt.Errorf("%s still exists after its delete", th))
	}
	th.sent, th.made, th.incarnation = false, false, ""
	return m, nil
}

// discard deletes whatever came of the creates that were sent for the thing.
func (th *thing) discard(ctx context.Context) error {
	if !th.sent {
		return nil
	}
	if th.resource.GetExternalName() == "" && !th.kind.byKey() && (th.made || time.Now().Before(th.settles)) {
		return errors.New("its create gave no id to find it by")
	}
	there, err := th.until(ctx, time.Until(th.settles), (*pb.Observation).GetExists)
	switch {
	case err != nil:
		return err
	case there:
		_, err = th.delete(ctx)
		return err
	case th.resource.GetOwned() && th.of.externalName == "" && th.kind.byName() && th.absent.GetIdentity() == "":
		// The observation may be what is broken, and this name can be no one else's.
		_, err = th.write(ctx, remove, th.mutation)
	}
	th.sent = err != nil
	return err
}
