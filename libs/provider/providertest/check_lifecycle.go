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

// This file checks the normal lifecycle of an external resource.

func (t *caseRun) checkAbsent(ctx context.Context) error {
	_, err := t.newAbsent(ctx)
	return err
}

func (t *caseRun) checkCreate(ctx context.Context) error {
	res, err := t.existing(ctx)
	switch {
	case err != nil:
		return err
	case res.kind.traits.GetStampsAtomically() && res.seen.GetStamp() != res.resource.GetUid():
		return errors.New("the kind stamps atomically, and the external resource is not stamped with the resource's UID")
	case res.kind.byName() && res.identity(res.seen) != res.identity(res.absent):
		return fmt.Errorf("its identity is %q, and was %q while it was absent",
			res.identity(res.seen), res.identity(res.absent))
	case (len(res.seen.GetParts()) == 0) != (len(res.absent.GetParts()) == 0):
		return errors.New("a kind must name its parts always, also when the external resource is absent, or never")
	}
	unowned := proto.CloneOf(res.resource)
	unowned.Owned = false
	got, err := t.observe(ctx, res.kind, unowned)
	t.leavesNoTrace = err == nil && res.kind.byName() && !got.GetExists()
	return err
}

func (t *caseRun) checkMatches(ctx context.Context) error {
	res, err := t.existing(ctx)
	if err != nil {
		return err
	}
	return res.awaitMatch(ctx)
}

func (res *testResource) awaitMatch(ctx context.Context) error {
	matched, err := res.until(ctx, res.kind.grace(), func(got *pb.Observation) bool {
		return got.GetExists() && len(got.GetDifferences()) == 0
	})
	switch {
	case err != nil:
		return err
	case !res.seen.GetExists():
		return fmt.Errorf("%s has gone", res)
	case !matched:
		return errors.New(differences(res.seen))
	case res.seen.GetRefusal() != "":
		return fmt.Errorf("it matches its spec, which is refused all the same: %s", res.seen.GetRefusal())
	default:
		return res.checkOwnership()
	}
}

func differences(got *pb.Observation) string {
	var all []string
	for _, d := range got.GetDifferences() {
		all = append(all, fmt.Sprintf("%s: observed %s, desired %s", d.GetPath(),
			cmp.Or(d.GetObserved(), "nothing"), cmp.Or(d.GetDesired(), "nothing")))
	}
	return strings.Join(all, "; ")
}

func (t *caseRun) checkStable(ctx context.Context) error {
	res, err := t.existing(ctx)
	if err != nil {
		return err
	}
	first, err := res.refresh(ctx)
	// Repeated observations reveal an unstable order, and the pause reveals a timestamp in seconds.
	for _, wait := range []time.Duration{0, 0, 0, 0, time.Second} {
		if err == nil && loop.Sleep(ctx, wait) {
			err = res.unchangedSince(ctx, first)
		}
	}
	return err
}

// unchangedSince observes again, and returns an error that names the first field that differs from before.
func (res *testResource) unchangedSince(ctx context.Context, before *pb.Observation) error {
	got, err := res.refresh(ctx)
	if err != nil {
		return err
	}
	was := before.ProtoReflect()
	is := got.ProtoReflect()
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

func (t *caseRun) checkStatus(ctx context.Context) error {
	res, err := t.existing(ctx)
	if err != nil {
		return err
	}
	atProvider, err := jsondoc.ParseObject(res.seen.GetAtProvider())
	if err == nil {
		err = res.kind.atProvider.check(atProvider)
	}
	if err != nil {
		return fmt.Errorf("atProvider %w", err)
	}
	shown, err := jsondoc.ParseObject(res.seen.GetLateInit())
	if err != nil {
		return fmt.Errorf("late_init %w", err)
	}
	for field, value := range t.spec {
		if _, overlaps := shown[field]; overlaps {
			return fmt.Errorf("late_init has %s, which the spec declares", field)
		}
		shown[field] = value
	}
	if err := res.kind.forProvider.check(shown); err != nil {
		return fmt.Errorf("with late_init, forProvider %w", err)
	}
	return nil
}

const errNoChange = skip("the case has no changed forProvider")

// edit observes the resource with another spec, and returns a function that builds the update.
func (res *testResource) edit(ctx context.Context, changed map[string]any) (func() *pb.Mutation, error) {
	before, err := res.refresh(ctx)
	if err != nil {
		return nil, err
	}
	edited := proto.CloneOf(res.resource)
	removed, rotated := compareSpecs("", res.spec, changed, res.kind.forProvider.sensitive(changed))
	edited.ForProvider = jsondoc.Encode(changed)
	edited.Removed = removed
	got, err := res.observe(ctx, res.kind, edited)
	switch {
	case err != nil:
		return nil, err
	case !got.GetExists() || res.identity(got) != res.identity(before) ||
		got.GetIncarnation() != before.GetIncarnation() || got.GetStamp() != before.GetStamp():
		return nil, errors.New("the changed forProvider leads to another external resource, which is left alone; " +
			"change another field")
	case len(got.GetDifferences())+len(rotated) == 0:
		return nil, errors.New("no difference is observed with the changed forProvider")
	}
	for _, d := range got.GetDifferences() {
		if d.GetRequiresReplace() {
			return nil, fmt.Errorf("the change to %s needs a new external resource; change a field that can be updated",
				d.GetPath())
		}
	}
	return func() *pb.Mutation {
		m := res.mutation()
		m.Resource.ForProvider = edited.GetForProvider()
		m.Resource.Removed = removed
		m.Differences = got.GetDifferences()
		m.Rotated = rotated
		return m
	}, nil
}

// update updates the case's external resource to the changed spec, and returns a function that builds that update.
func (t *caseRun) update(ctx context.Context) (*testResource, func() *pb.Mutation, error) {
	if t.changed == nil {
		return nil, nil, errNoChange
	}
	res, err := t.existing(ctx)
	if err != nil {
		return nil, nil, err
	}
	t.current = nil // It no longer has the spec that other checks start from.
	build, err := res.edit(ctx, t.changed)
	if err != nil {
		return nil, nil, err
	}
	return res, build, res.applyUpdate(ctx, build)
}

// applyUpdate sends an update, and waits until the external resource matches its new spec.
func (res *testResource) applyUpdate(ctx context.Context, build func() *pb.Mutation) error {
	m, err := res.write(ctx, update, build)
	if err != nil {
		return err
	}
	res.resource.ForProvider = m.GetResource().GetForProvider()
	res.resource.Removed = m.GetResource().GetRemoved()
	return cmp.Or(res.awaitAvailable(ctx), res.awaitMatch(ctx))
}

func (t *caseRun) checkUpdate(ctx context.Context) error {
	_, _, err := t.update(ctx)
	t.updates = err == nil
	return err
}

// A worker that did not get the response to an update may send it again, with the differences from an outdated
// observation.
func (t *caseRun) checkRepeatedUpdate(ctx context.Context) error {
	if t.changed != nil && !t.updates {
		return skip("the first update failed")
	}
	res, build, err := t.update(ctx)
	if err != nil {
		return err
	}
	end, err := res.send(ctx, update, build())
	if err != nil {
		return err
	}
	if end.GetDone() == nil && !refused(end) {
		return fmt.Errorf("update: %s", end.GetError().GetMessage())
	}
	return cmp.Or(res.awaitAvailable(ctx), res.awaitMatch(ctx))
}

func (t *caseRun) checkDelete(ctx context.Context) error {
	res, err := t.existing(ctx)
	if err == nil {
		t.current = nil
		_, err = res.delete(ctx)
	}
	return err
}

// Someone may delete an external resource between a worker's observation and its delete.
func (t *caseRun) checkDeleteGone(ctx context.Context) error {
	res, err := t.existing(ctx)
	if err != nil {
		return err
	}
	t.current = nil
	first, err := res.delete(ctx)
	if err != nil {
		return err
	}
	_, err = res.write(ctx, remove, func() *pb.Mutation {
		m := res.mutation()
		m.Resource = first.GetResource()
		m.Incarnation = first.GetIncarnation()
		return m
	})
	return err
}
