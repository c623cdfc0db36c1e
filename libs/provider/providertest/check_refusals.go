package providertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// This file checks that a provider does not make the writes that it must refuse.

// checkTakenName sends a create for a second resource with the same name, unless Setpoint would hold that create.
func (t *caseRun) checkTakenName(ctx context.Context) error {
	res, err := t.existing(ctx)
	if err != nil {
		return err
	}
	if t.leavesNoTrace || len(res.seen.GetParts()) > 0 {
		return skip("resources may share the external resource")
	}
	before, err := res.refresh(ctx)
	if err != nil {
		return err
	}
	second := res.duplicate()
	second.reserve()
	if t.changed != nil {
		// With different values, a takeover is visible even if there is no stamp.
		if _, err := res.edit(ctx, t.changed); err == nil {
			second.resource.ForProvider = jsondoc.Encode(t.changed)
		}
	}
	advice := "it must fail, or the kind must set create_may_overwrite"
	if res.kind.traits.GetCreateMayOverwrite() {
		got, err := t.observe(ctx, res.kind, second.resource)
		if err != nil || got.GetExists() || !got.GetNameIsFree() {
			return err
		}
		advice = "its observation must not say name_is_free"
	}
	end, err := second.send(ctx, create, second.mutation())
	if err != nil {
		return err
	}
	if !res.kind.byName() && second.resource.GetExternalName() != res.resource.GetExternalName() {
		return res.unchangedByCreate(ctx, second, before, advice)
	}
	// The create could only have affected an existing external resource, so there is no late effect to wait for.
	second.effectDeadline = time.Time{}
	switch {
	case end.GetDone() != nil:
		return errors.New("a create of the same name for another resource worked; " + advice)
	case !refused(end):
		return fmt.Errorf("a create of a name that is taken left its outcome unknown, "+
			"so Setpoint could adopt someone else's external resource; class it as a refusal: %s", end.GetError().GetMessage())
	}
	if err := res.unchangedSince(ctx, before); err != nil {
		return fmt.Errorf("after a create that was refused, %w", err)
	}
	second.sent = false
	return nil
}

// unchangedByCreate checks that a create which returned another id, or none, left the first external resource
// unchanged.
func (res *testResource) unchangedByCreate(
	ctx context.Context, second *testResource, before *pb.Observation, advice string,
) error {
	if !second.created {
		// A target may reject a duplicate with an error whose outcome counts as unknown.
		second.effectDeadline = time.Time{}
	}
	if err := second.cleanUp(ctx); err != nil {
		return err
	}
	if err := res.unchangedSince(ctx, before); err != nil {
		return fmt.Errorf("a create for another resource took it over (%w); %s", err, advice)
	}
	return nil
}

// createAndDelete creates an external resource and deletes it. It returns the resource and both mutations.
func (t *caseRun) createAndDelete(ctx context.Context) (res *testResource, created, deleted *pb.Mutation, err error) {
	if res, err = t.newAbsent(ctx); err == nil {
		created, err = res.create(ctx)
	}
	if err == nil {
		deleted, err = res.delete(ctx)
	}
	return res, created, deleted, err
}

// checkRepeatedID undoes the first write before it repeats it, so that a second write is visible.
func (t *caseRun) checkRepeatedID(ctx context.Context) error {
	res, created, deleted, err := t.createAndDelete(ctx)
	if err != nil {
		return err
	}
	repeated := res.duplicate()
	repeated.resource = created.GetResource()
	if _, err := repeated.send(ctx, create, created); err != nil {
		return err
	}
	// The response is that of the first create, so it does not mean that the external resource exists now.
	repeated.resource.Owned = false
	repeated.incarnation = ""
	repeated.effectDeadline = time.Time{}
	if back, err := repeated.until(ctx, res.kind.grace(), (*pb.Observation).GetExists); back || err != nil {
		return cmp.Or(err, errors.New("a create was sent again with its operation id after the external resource had been "+
			"deleted, and made it again"))
	}
	repeated.sent = false
	if !res.kind.byName() {
		return nil
	}
	res.reserve()
	if _, err := res.create(ctx); err != nil {
		return fmt.Errorf("after its delete: %w", err)
	}
	return res.unchangedByWrite(ctx, remove, deleted,
		"a delete that was sent again with its operation id after the external resource had been made again")
}

func (t *caseRun) checkIncarnation(ctx context.Context) error {
	if !t.subject.kind.byName() {
		return skip("the target chooses the ids")
	}
	res, _, deleted, err := t.createAndDelete(ctx)
	if err != nil {
		return err
	}
	if deleted.GetIncarnation() == "" {
		return skip("the kind reports no incarnation")
	}
	res.reserve()
	if _, err := res.create(ctx); err != nil {
		return fmt.Errorf("after its delete: %w", err)
	}
	if res.seen.GetIncarnation() == deleted.GetIncarnation() {
		return fmt.Errorf("a new external resource has the incarnation %q of the one that was deleted",
			deleted.GetIncarnation())
	}
	m := res.mutation()
	m.Incarnation = deleted.GetIncarnation()
	return res.unchangedByWrite(ctx, remove, m, "a delete for an earlier external resource of the same name")
}

// unchangedByWrite sends a write that must leave the external resource unchanged, whatever the response is.
func (res *testResource) unchangedByWrite(ctx context.Context, v verb, m *pb.Mutation, what string) error {
	before, err := res.refresh(ctx)
	if err != nil {
		return err
	}
	if _, err := res.send(ctx, v, m); err != nil {
		return err
	}
	res.resource.Owned = true
	if err := res.unchangedSince(ctx, before); err != nil {
		return fmt.Errorf("after %s, %w", what, err)
	}
	return nil
}

func (t *caseRun) checkDeadline(ctx context.Context) error {
	// The deadline is far enough in the past to allow for clock skew.
	return t.checkRefusal(ctx, "whose deadline had passed", func(m *pb.Mutation) {
		m.Deadline = timestamppb.New(time.Now().Add(-time.Minute))
	})
}

func (t *caseRun) checkTarget(ctx context.Context) error {
	return t.checkRefusal(ctx, "for another target", func(m *pb.Mutation) { m.Target = "not " + m.GetTarget() })
}

// checkRefusal sends a create, an update and a delete, each changed by spoil so that the provider must refuse it.
func (t *caseRun) checkRefusal(ctx context.Context, description string, invalidate func(*pb.Mutation)) error {
	res, err := t.newAbsent(ctx)
	if err != nil {
		return err
	}
	attempt := func(v verb, m *pb.Mutation) error {
		before, err := res.refresh(ctx)
		if err != nil {
			return err
		}
		invalidate(m)
		if end, err := res.send(ctx, v, m); err != nil || end.GetDone() != nil {
			return cmp.Or(err, fmt.Errorf("the %s %s worked; it must fail", v, description))
		}
		if err := res.unchangedSince(ctx, before); err != nil {
			return fmt.Errorf("the %s %s failed, and yet %w", v, description, err)
		}
		return nil
	}
	if err := attempt(create, res.mutation()); err != nil {
		return err
	}
	if _, err := res.create(ctx); err != nil {
		return err
	}
	if t.updates {
		build, err := res.edit(ctx, t.changed)
		if err == nil {
			err = attempt(update, build())
		}
		if err != nil {
			return err
		}
	}
	return attempt(remove, res.mutation())
}
