package providertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// The checks of a thing's ordinary life.

func (t *trial) checkAbsent(ctx context.Context) error {
	_, err := t.fresh(ctx)
	return err
}

func (t *trial) checkCreate(ctx context.Context) error {
	th, err := t.live(ctx)
	switch {
	case err != nil:
		return err
	case th.kind.traits.GetStampsAtomically() && th.seen.GetStamp() != th.resource.GetUid():
		return errors.New("the kind stamps atomically, and the thing does not bear the resource's UID")
	case th.kind.byName() && th.identity(th.seen) != th.identity(th.absent):
		return fmt.Errorf("its identity is %q, and was %q while it was absent", th.identity(th.seen), th.identity(th.absent))
	case (len(th.seen.GetParts()) == 0) != (len(th.absent.GetParts()) == 0):
		return errors.New("a kind must name its parts always, also when the thing is absent, or never")
	}
	disowned := proto.CloneOf(th.resource)
	disowned.Owned = false
	got, err := t.observe(ctx, th.kind, disowned)
	t.traceless = err == nil && th.kind.byName() && !got.GetExists()
	return err
}

func (t *trial) checkMatches(ctx context.Context) error {
	th, err := t.live(ctx)
	if err != nil {
		return err
	}
	return th.awaitMatch(ctx)
}

func (th *thing) awaitMatch(ctx context.Context) error {
	matched, err := th.until(ctx, th.kind.grace(), func(got *pb.Observation) bool { return got.GetExists() && len(got.GetDifferences()) == 0 })
	switch {
	case err != nil:
		return err
	case !th.seen.GetExists():
		return fmt.Errorf("%s has gone", th)
	case !matched:
		return errors.New(differences(th.seen))
	case th.seen.GetRefusal() != "":
		return fmt.Errorf("it matches its spec, which is refused all the same: %s", th.seen.GetRefusal())
	default:
		return th.disowned()
	}
}

func differences(got *pb.Observation) string {
	var all []string
	for _, d := range got.GetDifferences() {
		all = append(all, fmt.Sprintf("%s: observed %s, desired %s", d.GetPath(), cmp.Or(d.GetObserved(), "nothing"), cmp.Or(d.GetDesired(), "nothing")))
	}
	return strings.Join(all, "; ")
}

func (t *trial) checkStable(ctx context.Context) error {
	th, err := t.live(ctx)
	if err != nil {
		return err
	}
	first, err := th.look(ctx)
	// Several looks show an order that varies, and the pause a clock that counts seconds.
	for _, wait := range []time.Duration{0, 0, 0, 0, time.Second} {
		if err == nil && loop.Sleep(ctx, wait) {
			err = th.unchangedSince(ctx, first)
		}
	}
	return err
}

// unchangedSince looks again, and names the first field that differs from before.
func (th *thing) unchangedSince(ctx context.Context, before *pb.Observation) error {
	got, err := th.look(ctx)
	if err != nil {
		return err
	}
	was, is := before.ProtoReflect(), got.ProtoReflect()
	fields := was.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.Name() == "private_state" || was.Get(field).Equal(is.Get(field)):
		case field.Kind() == protoreflect.MessageKind || field.IsList():
			return fmt.Errorf("the observation's %s changed", field.Name())
		default:
			return fmt.Errorf("the observation's %s changed from %v to %v", field.Name(), was.Get(field), is.Get(field))
		}
	}
	return nil
}

func (t *trial) checkStatus(ctx context.Context) error {
	th, err := t.live(ctx)
	if err != nil {
		return err
	}
	atProvider, err := jsondoc.ParseObject(th.seen.GetAtProvider())
	if err == nil {
		err = th.kind.atProvider.check(atProvider)
	}
	if err != nil {
		return fmt.Errorf("atProvider %w", err)
	}
	shown, err := jsondoc.ParseObject(th.seen.GetLateInit())
	if err != nil {
		return fmt.Errorf("late_init %w", err)
	}
	for field, value := range t.spec {
		if _, overlaps := shown[field]; overlaps {
			return fmt.Errorf("late_init has %s, which the spec declares", field)
		}
		shown[field] = value
	}
	if err := th.kind.forProvider.check(shown); err != nil {
		return fmt.Errorf("with late_init, forProvider %w", err)
	}
	return nil
}

const errNoChange = skip("the case has no changed forProvider")

// edit observes the resource with another spec, and returns what builds its update.
func (th *thing) edit(ctx context.Context, changed map[string]any) (func() *pb.Mutation, error) {
	before, err := th.look(ctx)
	if err != nil {
		return nil, err
	}
	edited := proto.CloneOf(th.resource)
	removed, rotated := compareSpecs("", th.spec, changed, th.kind.forProvider.sensitive(changed))
	edited.ForProvider, edited.Removed = jsondoc.Encode(changed), removed
	got, err := th.observe(ctx, th.kind, edited)
	switch {
	case err != nil:
		return nil, err
	case !got.GetExists() || th.identity(got) != th.identity(before) || got.GetIncarnation() != before.GetIncarnation() || got.GetStamp() != before.GetStamp():
		return nil, errors.New("the changed forProvider leads to another thing, which is left alone; change another field")
	case len(got.GetDifferences())+len(rotated) == 0:
		return nil, errors.New("no difference is observed with the changed forProvider")
	}
	for _, d := range got.GetDifferences() {
		if d.GetRequiresReplace() {
			return nil, fmt.Errorf("the change to %s needs a new thing; change a field that can be updated", d.GetPath())
		}
	}
	return func() *pb.Mutation {
		m := th.mutation()
		m.Resource.ForProvider, m.Resource.Removed = edited.GetForProvider(), removed
		m.Differences, m.Rotated = got.GetDifferences(), rotated
		return m
	}, nil
}

// update takes the case's thing to the changed spec, and returns what builds that update.
func (t *trial) update(ctx context.Context) (*thing, func() *pb.Mutation, error) {
	if t.changed == nil {
		return nil, nil, errNoChange
	}
	th, err := t.live(ctx)
	if err != nil {
		return nil, nil, err
	}
	t.current = nil // It no longer has the spec that other checks start from.
	build, err := th.edit(ctx, t.changed)
	if err != nil {
		return nil, nil, err
	}
	return th, build, th.carryOut(ctx, build)
}

// carryOut sends an update, and waits until the external resource matches its new spec.
func (th *thing) carryOut(ctx context.Context, build func() *pb.Mutation) error {
	m, err := th.write(ctx, update, build)
	if err != nil {
		return err
	}
	th.resource.ForProvider, th.resource.Removed = m.GetResource().GetForProvider(), m.GetResource().GetRemoved()
	return cmp.Or(th.awaitAvailable(ctx), th.awaitMatch(ctx))
}

func (t *trial) checkUpdate(ctx context.Context) error {
	_, _, err := t.update(ctx)
	t.updates = err == nil
	return err
}

// A worker that never heard the answer to an update may send it again, with the
// differences of an observation that is out of date.
func (t *trial) checkRepeatedUpdate(ctx context.Context) error {
	if t.changed != nil && !t.updates {
		return skip("the first update failed")
	}
	th, build, err := t.update(ctx)
	if err != nil {
		return err
	}
	end, err := th.send(ctx, update, build())
	if err != nil {
		return err
	}
	if end.GetDone() == nil && !refused(end) {
		return fmt.Errorf("update: %s", end.GetError().GetMessage())
	}
	return cmp.Or(th.awaitAvailable(ctx), th.awaitMatch(ctx))
}

func (t *trial) checkDelete(ctx context.Context) error {
	th, err := t.live(ctx)
	if err == nil {
		t.current = nil
		_, err = th.delete(ctx)
	}
	return err
}

// Someone may delete a thing between a worker's observation and its delete.
func (t *trial) checkDeleteGone(ctx context.Context) error {
	th, err := t.live(ctx)
	if err != nil {
		return err
	}
	t.current = nil
	first, err := th.delete(ctx)
	if err != nil {
		return err
	}
	_, err = th.write(ctx, remove, func() *pb.Mutation {
		m := th.mutation()
		m.Resource, m.Incarnation = first.GetResource(), first.GetIncarnation()
		return m
	})
	return err
}
